"""Frozen SciPy distributions as prudent's."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit

from prudent.distributions.base import Distribution, ignore_float_errors
from prudent.distributions.checks import numbers
from prudent.distributions.counts import NegativeBinomial, Poisson
from prudent.distributions.lattice import Lattice
from prudent.distributions.location_scale import Normal, StudentT
from prudent.distributions.point_mass import PointMass
from prudent.errors import PrudentError
from prudent.numerics.arrays import Floats

# The tanh–sinh rule on (0, 1), whose nodes crowd towards 0, where a quantile function is singular.
_STEPS = np.arange(-4, 3.1, 0.2)
_NODES = expit(np.pi * np.sinh(_STEPS))
_WEIGHTS = 0.2 * np.pi * np.cosh(_STEPS) * _NODES * (1 - _NODES)
# Their tails fall as a power, so SciPy would sum billions of terms to reach a far quantile.
_TOO_LONG = ("zipf", "yulesimon", "betanbinom")
# These have closed forms here. The counts have them only when not shifted.
_OWN: dict[str, Callable[..., Distribution]] = {
    "norm": Normal,
    "t": StudentT,
    "poisson": lambda mu, loc: Poisson(mu),
    "nbinom": lambda n, p, loc: NegativeBinomial(n * (1 - p) / p, n),
}


def as_distribution(belief: Any) -> Distribution:
    """One of prudent's distributions, from one of them or from a frozen SciPy distribution.

    A parameter is one number or has one for each row, as in ``scipy.stats.gamma(2, scale=scales)``.
    """
    if isinstance(belief, Distribution):
        return belief
    from scipy import stats

    if hasattr(belief, "icdf") and type(belief).__module__.startswith("scipy."):
        return _random_variable(belief, stats.Normal)
    if isinstance(belief, stats.rv_histogram) or hasattr(belief, "xk"):
        belief = belief()
    family = getattr(belief, "dist", belief)
    if family is belief or not isinstance(family, stats.rv_continuous | stats.rv_discrete):
        raise PrudentError(
            f"This needs a distribution, not a {type(belief).__name__}. Use predict_dist, wrap "
            "probabilities as Categorical(probabilities, labels), or give a frozen SciPy "
            "distribution of one variable, such as scipy.stats.gamma(2, scale=3)."
        )
    discrete, parameters = isinstance(family, stats.rv_discrete), _parameters(belief)
    if hasattr(family, "xk"):
        from prudent.distributions.mixture import Mixture  # which converts its components here

        return Mixture(family.pk, [PointMass(value + parameters["loc"]) for value in family.xk])
    if family.name in _OWN and type(family).__module__.startswith("scipy."):
        if not discrete:
            return _OWN[family.name](**{"scale": 1.0} | parameters)
        if not parameters["loc"].any():
            return _OWN[family.name](**parameters)
    if discrete and (family.name in _TOO_LONG or (parameters["loc"] % 1).any()):
        raise PrudentError(
            f"SciPy's {family.name} cannot be summed here: a discrete distribution needs a whole "
            "loc and a tail that falls faster than a power. Give its quantiles as a QuantileTable."
        )
    return (SciPyDiscrete if discrete else SciPyContinuous)(family, parameters)


def _random_variable(variable: Any, normal: type[Any]) -> Normal:
    """SciPy's newer classes give no way to select rows, so only the Gaussian's are read."""
    if not isinstance(variable, normal):
        raise PrudentError(
            f"Of SciPy's random variables only Normal can be used, not {type(variable).__name__}. "
            "Give the frozen form, such as scipy.stats.gamma(2, scale=3), or give its quantiles "
            "as QuantileTable(levels, X.icdf(levels[:, None]).T)."
        )
    return Normal(variable.mean(), variable.standard_deviation())


def _parameters(frozen: Any) -> dict[str, Floats]:
    """The parameters by name, each of shape (rows,)."""
    names = [*(frozen.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
    given = {"loc": 0.0} | dict(zip(names, frozen.args, strict=False)) | frozen.kwds
    arrays = {name: np.atleast_1d(numbers(values, name)) for name, values in given.items()}
    lengths = {values.shape for values in arrays.values()} - {(1,)}
    if (
        len(lengths) > 1
        or any(len(shape) > 1 for shape in lengths)
        or frozen.dist.name == "poisson_binom"
    ):
        raise PrudentError(
            f"Each parameter of SciPy's {frozen.dist.name} must be one number, or one per row."
        )
    parameters = dict(zip(arrays, np.broadcast_arrays(*arrays.values()), strict=True))
    with np.errstate(invalid="ignore"):
        invalid = np.isnan(frozen.dist.support(**parameters)[0])
    if (invalid := invalid | ~np.isfinite(parameters["loc"] * parameters.get("scale", 1))).any():
        row = int(invalid.argmax())
        shown = ", ".join(f"{name}={values[row]:g}" for name, values in parameters.items())
        raise PrudentError(f"Row {row}: SciPy's {frozen.dist.name} is not defined for {shown}.")
    return parameters


class _Frozen(Distribution):
    _per_row = ("parameters",)
    _shared = ("family", "names")

    def __init__(self, family: Any, parameters: dict[str, Floats]) -> None:
        self.family, self.names = family, tuple(parameters)
        self.parameters = np.column_stack(list(parameters.values()))

    def mean(self) -> Floats:
        return self._call("mean")

    def var(self) -> Floats:
        return self._call("var")

    @ignore_float_errors
    def _call(self, method: str, *points: Floats) -> Any:
        parameters = dict(zip(self.names, self.parameters.T, strict=True))
        return getattr(self.family, method)(*points, **parameters)

    def _ppf(self, level: Floats) -> Floats:
        # SciPy puts a discrete distribution's level 0 one below its support.
        return np.where(level == 0, self._call("support")[0], self._call("ppf", level))

    def _kind(self) -> str:
        return f"{type(self).__name__}({self.family.name})"


class SciPyContinuous(_Frozen):
    def _cdf(self, y: Floats) -> Floats:
        return self._call("cdf", y)

    def _sf(self, y: Floats) -> Floats:
        return self._call("sf", y)

    def _log_density(self, y: Floats) -> Floats:
        return np.where(np.isinf(y), -np.inf, self._call("logpdf", y))

    def _partial_mean(self, threshold: Floats) -> Floats:
        return self._in_blocks(SciPyContinuous._excess, len(_NODES), threshold)

    def _excess(self, threshold: Floats) -> Floats:
        """By quadrature of the quantile function over the nearer tail, where it has no kink."""
        parameters = dict(zip(self.names, self.parameters.T, strict=True))
        below, above = self._cdf(threshold), self._sf(threshold)
        excess, mean = np.zeros(above.shape), self.mean()
        for method, mass, rows in ("isf", above, above < 0.5), ("ppf", below, above >= 0.5):
            own = {name: np.broadcast_to(p, rows.shape)[rows] for name, p in parameters.items()}
            points = getattr(self.family, method)(_NODES[:, None] * mass[rows], **own)
            distances = np.abs(points - np.broadcast_to(threshold, rows.shape)[rows])
            excess[rows] = mass[rows] * (_WEIGHTS @ np.nan_to_num(distances, posinf=0))
        excess += np.where(above < 0.5, 0, mean - threshold)
        return np.where(np.isfinite(mean), excess, np.inf)


class SciPyDiscrete(_Frozen, Lattice):
    def _cdf(self, y: Floats) -> Floats:
        return self._call("cdf", np.floor(y))

    def _sf(self, y: Floats) -> Floats:
        return self._call("sf", np.floor(y))

    def _log_pmf(self, y: Floats) -> Floats:
        return self._call("logpmf", y)
