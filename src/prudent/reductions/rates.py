"""The model of a count or an amount whose mean is proportional to an exposure."""

from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from typing import Annotated, Any, Self

import numpy as np

from prudent import models
from prudent.blend.choosing import choose_members
from prudent.blend.defaults import MemberSpec
from prudent.blend.folds import cross_fit
from prudent.blend.means import fit_means, mean_of, member_means
from prudent.blend.members import Member, TrainingSet
from prudent.blend.monotone import obeying
from prudent.blend.summary import CrossFitted
from prudent.data import Dataset
from prudent.distributions import Distribution, Mixture, NegativeBinomial, PointMass
from prudent.distributions.affine import Affine
from prudent.features.coded import Coded
from prudent.numerics.arrays import Floats, Shape
from prudent.numerics.negative_binomial import fit_negative_binomial
from prudent.reductions.base import Reduction
from prudent.reductions.hurdle import AmountBlend, Hurdle

_MIN_RATE = 1e-3  # of the overall one, as a member with no log link may predict 0 or less
_MIN_UNIT = 1e-4  # of the mean amount, for one that the exposure all but determines
# Prior standard deviations: of one member's weight, and of their sum.
_WEIGHT_SD, _SUM_SD = 0.3, 0.05
_LOG_DISPERSION_LIMITS = (-7.0, 14.0)


@dataclass(frozen=True)
class Overdispersion:
    """A negative binomial whose dispersion is `at_unit` × exposure ** `power`.

    The power is 0 if rows differ in rate for good, and 1 if their stretches are independent.
    """

    at_unit: float
    power: float

    @classmethod
    def learn(cls, y: Floats, mean: Floats, exposure: Floats, weights: Floats) -> Self:
        design = np.column_stack([np.ones(len(y)), np.log(exposure)])
        limits = [_LOG_DISPERSION_LIMITS, (0, 1)]
        found = fit_negative_binomial(y, weights, mean, design, [1, 0.5], limits)
        return cls(float(np.exp(found[0])), float(found[1]))

    def __call__(self, mean: Floats, exposure: Floats) -> Distribution:
        return NegativeBinomial(mean, self.at_unit * exposure**self.power)


@dataclass(frozen=True)
class RateBlend:
    """The members predict a rate, and `shape` gives the distribution about the mean.

    Attributes
    ----------
    unit_exposure, unit_outcome : in which the members work
    overall : the rate of all the training rows, in those units
    shape : for an amount, a blend that also sees the exposure, to be rescaled to the mean
    monotone : the constrained columns, which that blend does not see, so that they only scale it
    """

    members: dict[str, Member]
    weights: Annotated[Floats, Shape("members")]
    unit_exposure: float
    unit_outcome: float
    overall: float
    shape: Overdispersion | AmountBlend
    monotone: list[str] = field(default_factory=list)

    def belief(self, coded: Coded, exposure: Floats | None) -> Distribution:
        assert exposure is not None
        # A row with no exposure is priced as a typical one, and then given no weight.
        none = exposure == 0
        exposure = np.where(none, 1, exposure / self.unit_exposure)
        mean = self.unit_outcome * exposure * self._blended(self._rates(coded))
        if isinstance(self.shape, Overdispersion):
            return self.shape(mean * ~none, exposure)
        belief = _with_mean(self.shape.belief(_shape_inputs(coded, exposure, self.monotone)), mean)
        return (
            Mixture(np.column_stack([none, ~none]), [PointMass(0), belief])
            if none.any()
            else belief
        )

    def epistemic_share(self, coded: Coded, exposure: Floats | None) -> Floats:
        assert exposure is not None
        rates, shares = self._rates(coded), self.weights / (self.weights.sum() or 1)
        doubt = (rates - self._blended(rates)[:, None]) ** 2 @ shares
        for share, member in zip(shares, self.members.values(), strict=True):
            doubt += share * np.mean([model.doubt(coded) for model in member.models], axis=0)
        doubt *= (self.unit_outcome * exposure / self.unit_exposure) ** 2
        return -np.expm1(-doubt / np.maximum(self.belief(coded, exposure).var(), 1e-300))

    def _rates(self, coded: Coded) -> Floats:
        return member_means(self.members, partial(_rate_of, self.overall), coded)

    def _blended(self, rates: Floats) -> Floats:
        return _blended(rates, self.weights, self.overall)


@dataclass(frozen=True)
class Rates(Reduction[RateBlend]):
    """`inner` learns the shape of an amount about its mean."""

    inner: Hurdle

    def learn(self, training: TrainingSet, data: Dataset) -> tuple[RateBlend, CrossFitted]:
        """Every exposure is above 0, and some outcome is. Unlabelled rows teach only the rate."""
        exposure, outcome, ways = data.exposure, self.inner.outcome, training.monotone
        assert exposure is not None
        y, weights, folds = training.target, training.weights, training.folds
        held = folds.held
        unit_exposure = float(np.average(exposure, weights=weights))
        exposure, level = exposure / unit_exposure, float(np.average(y, weights=weights))
        # An amount is counted in units that make its variance about its mean: a quasi-Poisson fit.
        pearson = np.average((y - level * exposure) ** 2 / (level * exposure), weights=weights)
        unit = 1.0 if outcome.whole else max(float(pearson), _MIN_UNIT * level)
        rows, overall = int(np.count_nonzero(weights)), level / unit
        specs = choose_members(self.members, training.coded, rows, None, training.effort)
        specs = obeying(specs, ways, classes=False)
        if "linear" in specs and not ways:
            specs["linear"] = MemberSpec(models.PoissonRegressor())
        if self.members is None:
            specs.pop("forest", None)  # Its leaves are too small for a rate of rare events.
        rated = replace(training, target=y / unit / exposure, weights=weights * exposure)
        rated = rated if outcome.whole else rated.with_half_the_time()
        fitted, rates = fit_means(specs, rated, partial(_rate_of, overall))
        shares, blended = cross_fit(
            lambda rows: _poisson_weights(
                rates[rows], rated.target[held[rows]], rated.weights[held[rows]], overall
            ),
            lambda shares, rows: _blended(rates[rows], shares, overall),
            folds.blending,
            training.n_jobs,
        )
        flat = np.empty(len(held))
        for train, test in folds.pairs:
            rate = np.average(rated.target[train], weights=rated.weights[train])
            flat[np.searchsorted(held, test)] = max(rate, _MIN_RATE * overall)
        span = unit * exposure[held]
        shape: Overdispersion | AmountBlend
        if outcome.whole:
            shape, plain = (
                Overdispersion.learn(y[held], span * rate, exposure[held], weights[held])
                for rate in (blended, flat)
            )
            about, guess = (
                partial(shape, exposure=exposure[held]),
                plain(span * flat, exposure[held]),
            )
        else:
            inputs = _shape_inputs(training.coded, exposure, list(ways))
            amounts = replace(training.unconstrained(), coded=inputs, unlabelled=None)
            shape, found = self.inner.learn(amounts, data)
            # The guess knows the exposure too, or that alone would pass for skill.
            alone = replace(amounts, coded=Coded.of_numbers(np.log(exposure)[:, None]))
            plain_belief = Hurdle(["linear", "splines"], outcome).learn(alone, data)[1].belief
            about, guess = partial(_with_mean, found.belief), _with_mean(plain_belief, span * flat)

        def score(belief: Distribution) -> Floats:
            return belief.crps(y[held])

        scores = {
            name: float(np.average(score(about(span * rate)), weights=weights[held]))
            for name, rate in zip(fitted, rates.T, strict=True)
        }
        kept = dict(compress(fitted.items(), shares > 0))
        blend = RateBlend(kept, shares[shares > 0], unit_exposure, unit, overall, shape, list(ways))
        return blend, CrossFitted(about(span * blended), guess, score, scores, list(specs))


def _rate_of(overall: float, model: Any, role: Any, coded: Coded) -> Floats:
    return np.maximum(mean_of(model, role, coded, overall), _MIN_RATE * overall)


def _blended(rates: Floats, weights: Floats, overall: float) -> Floats:
    """Weight that is left over, or overspent, goes to the overall rate."""
    return np.maximum(overall + (rates - overall) @ weights, _MIN_RATE * overall)


def _poisson_weights(rates: Floats, y: Floats, weights: Floats, overall: float) -> Floats:
    """Stacking by the Poisson likelihood, with a prior that favours the members that do best."""
    from scipy.optimize import minimize

    if not rates.size:
        return np.zeros(rates.shape[1])
    losses = weights @ (rates - y[:, None] * np.log(rates))
    prior = 1 / (1 + losses - losses.min())
    prior /= prior.sum()

    def objective(shares: Floats) -> tuple[float, Floats]:
        mean, offset = _blended(rates, shares, overall), shares - prior
        slope = offset / _WEIGHT_SD**2 + offset.sum() / _SUM_SD**2
        loss = weights @ (mean - y * np.log(mean)) - losses.min() + offset @ slope / 2
        return loss, (weights * (1 - y / mean)) @ (rates - overall) + slope

    return minimize(objective, prior, jac=True, bounds=[(0, None)] * len(prior)).x


def _with_mean(belief: Distribution, mean: Floats) -> Distribution:
    own = belief.mean()
    return Affine(belief, 0, np.divide(mean, own, out=np.ones(len(own)), where=own > 0))


def _shape_inputs(coded: Coded, exposure: Floats, blanked: list[str]) -> Coded:
    if blanked:
        hidden = np.isin(coded.sources(), [coded.names.index(name) for name in blanked])
        coded = replace(coded, values=np.where(hidden, 0, coded.values))
    return coded.with_column("log exposure", np.log(exposure))
