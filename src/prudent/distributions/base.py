"""The interface of every distribution, with defaults by quadrature."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from prudent.distributions.checks import check_kind, numbers, require
from prudent.distributions.rows import Rows
from prudent.errors import PrudentError
from prudent.numerics.arrays import Floats, Labels
from prudent.numerics.quadrature import average_over_levels
from prudent.numerics.search import climb
from prudent.numerics.settings import check_seed, check_whole

# Infinities are ordinary here (the log of no mass, the end of a support), not worth a warning.
ignore_float_errors = np.errstate(divide="ignore", invalid="ignore", over="ignore")

_MODE_LEVELS = np.r_[1e-9, 1e-4, np.linspace(0.005, 0.995, 45), 1 - 1e-4, 1 - 1e-9][:, None]


class Distribution(Rows):
    """One probability distribution for each row of a table.

    An argument `y` is a scalar, one value per row, or any array whose last axis is the rows; a
    distribution of one row broadcasts against any array. Results have shape (rows,), or that of
    the broadcast. NaN in gives NaN out.

    A subclass supplies `_cdf`, `_ppf`, and `_log_density` or `_log_mass` or both. The rest then
    comes from quadrature, until the subclass overrides it with a closed form.
    """

    def log_prob(self, y: ArrayLike) -> Floats:
        """The log of the mass at `y` where there is an atom, and of the density elsewhere."""
        return self._at(self._log_prob, y)

    def mass(self, y: ArrayLike) -> Floats:
        """P(Y = y): the size of the atom at `y`, which is 0 where there is only density."""
        return np.exp(self._at(self._log_mass, y))

    def cdf(self, y: ArrayLike) -> Floats:
        """P(Y ≤ y)."""
        return self._at(self._cdf, y)

    def sf(self, y: ArrayLike) -> Floats:
        """P(Y > y), accurate also where it is tiny."""
        return self._at(self._sf, y)

    def ppf(self, level: ArrayLike) -> Floats:
        """The least value whose `cdf` reaches `level`. Levels 0 and 1 give the support's ends."""
        levels = numbers(level, "A level")
        require(~((levels < 0) | (levels > 1)), levels, "A level must lie between 0 and 1")
        return self._at(self._ppf, levels)

    def quantiles(self, levels: ArrayLike) -> Floats:
        """Every row's quantiles at every level, shape (rows, levels)."""
        column = numbers(levels, "Levels").reshape(-1, 1)
        return self._in_blocks(Distribution.ppf, len(column) // 4, column).T

    def median(self) -> Floats:
        """The quantile at one half."""
        return self.ppf(0.5)

    def interval(self, confidence: float = 0.9) -> tuple[Floats, Floats]:
        """The lower and upper ends of the central interval that holds this much probability."""
        check_kind("confidence", confidence, Real, "a share such as 0.9")
        if not 0 <= confidence <= 1:
            raise PrudentError(f"An interval holds a share such as 0.9, not {confidence:g}.")
        lower, upper = self.quantiles([(1 - confidence) / 2, (1 + confidence) / 2]).T
        return lower, upper

    def sample(self, n: int = 1, rng: np.random.Generator | int | None = None) -> Labels:
        """Independent draws, shape (n, rows). `rng` is a generator or a seed."""
        return self.ppf(generator_for(n, rng).uniform(2.0**-54, 1, (n, len(self))))

    def mean(self) -> Floats:
        """E[Y]."""
        return self.expect(lambda y: y)

    def var(self) -> Floats:
        """E[(Y − E[Y])²]."""
        mean = self.mean()
        return self.expect(lambda y: (y - mean) ** 2)

    def std(self) -> Floats:
        """The standard deviation."""
        return np.sqrt(self.var())

    @ignore_float_errors
    def mode(self) -> Labels:
        """The heaviest atom or, where there is none, the highest point of the density."""
        return self._in_blocks(type(self)._search_mode, 64)

    def entropy(self) -> Floats:
        """−E[log_prob(Y)] in nats: the discrete entropy of atoms, the differential of a density."""
        # Far out, rounding can put a node just past the support, where it has no weight.
        return -self.expect(lambda y: np.nan_to_num(self._log_prob(y), posinf=0, neginf=0))

    @ignore_float_errors
    def expect(self, function: Callable[[Any], ArrayLike]) -> Floats:
        """E[function(Y)], by summation or adaptive quadrature that reaches far into the tails.

        `function` is called several times with outcomes of shape (nodes, rows), and works
        elementwise, so it may also use arrays with one value per row.
        """
        check_kind("function", function, Callable, "a function of the outcome")

        def evaluate(y: Labels) -> Floats:
            return np.broadcast_arrays(np.asarray(function(y), dtype=np.float64), y)[0]

        return self._expect(evaluate)

    def partial_mean(self, threshold: ArrayLike) -> Floats:
        """E[max(Y − threshold, 0)]: the expected excess."""

        def excess(t: Floats) -> Floats:
            return np.where(np.isinf(t), np.maximum(-t, 0), np.maximum(self._partial_mean(t), 0))

        return self._at(excess, threshold)

    def crps(self, y: ArrayLike) -> Floats:
        """The continuous ranked probability score of outcome `y`, in its units. Less is better."""

        def score(y: Floats) -> Floats:
            spread = self._half_mean_difference()
            infinite = np.isinf(y) | np.isinf(spread)
            return np.where(infinite, np.inf, np.maximum(self._expected_distance(y) - spread, 0))

        return self._at(score, y)

    @ignore_float_errors
    def _at(self, function: Callable[[Floats], Floats], y: ArrayLike) -> Floats:
        points = np.atleast_1d(numbers(y, "Outcomes"))
        self._check_length(points)
        gaps = np.isnan(points)
        if gaps.any():
            return np.where(gaps, np.nan, function(np.where(gaps, 0.5, points)))
        return function(points)

    def _check_length(self, points: Labels) -> None:
        if len(self) != 1 and points.shape[-1] not in {1, len(self)}:
            raise PrudentError(
                f"Got {points.shape[-1]} values for {len(self)} rows. Give one value, or one per "
                "row; to try several values on every row, give them the shape (values, 1)."
            )

    def _cdf(self, y: Floats) -> Floats:
        raise NotImplementedError

    def _ppf(self, level: Floats) -> Floats:
        raise NotImplementedError

    def _sf(self, y: Floats) -> Floats:
        return 1 - self._cdf(y)

    def _log_cdf(self, y: Floats) -> Floats:
        return np.log(self._cdf(y))

    def _log_sf(self, y: Floats) -> Floats:
        return np.log(self._sf(y))

    def _log_mass(self, y: Floats) -> Floats:
        return np.full(np.broadcast_shapes(y.shape, (len(self),)), -np.inf)

    def _log_density(self, y: Floats) -> Floats:
        return np.full(np.broadcast_shapes(y.shape, (len(self),)), -np.inf)

    def _log_prob(self, y: Floats) -> Floats:
        log_mass = self._log_mass(y)
        return np.where(log_mass > -np.inf, log_mass, self._log_density(y))

    def _expect(self, function: Callable[[Floats], Floats]) -> Floats:
        return average_over_levels(lambda level: function(self._ppf(level)))

    def _partial_mean(self, threshold: Floats) -> Floats:
        if len(self) == 1:
            flat = threshold.ravel()
            return self._expect(lambda y: np.maximum(y - flat, 0)).reshape(threshold.shape)
        if threshold.ndim > 1:
            return np.stack([self._partial_mean(each) for each in threshold])
        return self._expect(lambda y: np.maximum(y - threshold, 0))

    def _expected_distance(self, y: Floats) -> Floats:
        """E|Y − y|."""
        return 2 * self._partial_mean(y) + (y - self.mean())

    def _half_mean_difference(self) -> Floats:
        """Half of Gini's mean difference E|Y − Y′|, which is the integral of F(1 − F)."""
        centre = self.median()
        return self._expect(
            lambda y: (y - centre) * (2 * self._cdf(y) - np.exp(self._log_mass(y)) - 1)
        )

    def _mode_candidates(self) -> Floats:
        """Points (n, rows) that include the heavy atoms and come near the density's peak."""
        return self._ppf(_MODE_LEVELS)

    def _search_mode(self) -> Floats:
        points = np.sort(self._mode_candidates(), axis=0)
        log_mass = self._log_mass(points)
        heaviest = np.take_along_axis(points, log_mass.argmax(axis=0)[None], axis=0)[0]
        has_atom = log_mass.max(axis=0) > -np.inf
        if has_atom.all():
            return heaviest
        return np.where(has_atom, heaviest, climb(self._log_density, points))

    def _summary(self) -> dict[str, Labels]:
        low, median, high = self.quantiles([0.05, 0.5, 0.95]).T
        return {"mean": self.mean(), "std": self.std(), "5%": low, "median": median, "95%": high}


def generator_for(n: int, rng: np.random.Generator | int | None) -> np.random.Generator:
    """The generator for `n` draws, with both arguments of `sample` checked."""
    check_whole("n", n, 0)
    check_seed("rng", rng)
    return np.random.default_rng(rng)


def weighted(weights: Floats, values: Floats) -> Floats:
    """Their product, with 0 × ∞ taken as 0."""
    return weights * np.where(weights > 0, values, 0)
