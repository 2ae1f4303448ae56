"""The model of a censored outcome: a mixture of hazard models on two time scales.

One scale is the same for all rows, and follows heaps in the recorded times. The other moves with
each row, and suits an outcome that the columns place closely, such as demand.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
from scipy.special import softmax

from prudent.blend.choosing import choose_members, counterparts
from prudent.blend.members import Member, TrainingSet
from prudent.blend.size import Size
from prudent.blend.summary import CrossFitted
from prudent.data import Dataset
from prudent.data.dataset import take
from prudent.distributions import Distribution, concatenate
from prudent.distributions.lifetime import Lifetime
from prudent.features.coded import Coded
from prudent.numerics.arrays import Floats, Ints, random_rows, row_blocks
from prudent.reductions.base import Reduction
from prudent.reductions.lifetimes.entry import as_entry
from prudent.reductions.lifetimes.hazards import Curves, HazardFit, HazardModel, ScaledRows
from prudent.reductions.lifetimes.inversion import (
    FINE_LEVELS,
    CumulativeHazard,
    remaining_quantiles,
    spliced,
)
from prudent.reductions.lifetimes.spans import Spans, Support
from prudent.reductions.lifetimes.time_scale import TimeScale
from prudent.validation.survival import follow_up

Leader: TypeAlias = Literal["marginal", "conditional"]

_SHARES = np.linspace(0.005, 0.995, 100)
_LEADING_SHARE = 0.75  # from which the conditional model is worth all the members too
_ROWS_FOR_MEMBER_SCORES = 500


@dataclass(frozen=True)
class LifetimeBlend:
    """A mixture, up to where rows like each one were seen; then the `conditional` model alone.

    Attributes
    ----------
    share : the conditional model's weight in the mixture
    leader : the model whose members are reported
    """

    support: Support
    marginal: HazardModel
    conditional: HazardModel
    share: float
    leader: Leader

    def __post_init__(self) -> None:
        if not 0 < self.share < 1:
            raise ValueError("each hazard model needs a share")

    @property
    def leading(self) -> HazardModel:
        return self.marginal if self.leader == "marginal" else self.conditional

    @property
    def members(self) -> dict[str, Member]:
        return self.leading.blend.members

    @property
    def weights(self) -> Floats:
        return self.leading.blend.pool.weights

    @property
    def last_seen(self) -> float:
        return float(self.support.outcome(np.array(self.marginal.scale.last)))

    @property
    def tail(self) -> str:
        return self.conditional.scale.parametric.family

    def belief(self, coded: Coded, survived: Floats | None) -> Distribution:
        entry = np.full(len(coded), -np.inf) if survived is None else as_entry(survived)
        return self.from_curves(self.marginal.curves(coded), self.conditional.curves(coded), entry)

    def epistemic_share(self, coded: Coded, survived: Floats | None) -> Floats:
        # As for a Gaussian, whose mutual information is -log(1 - share) / 2.
        return -np.expm1(-2 * self.leading.doubt(coded))

    def from_curves(self, marginal: Curves, conditional: Curves, entry: Floats) -> Distribution:
        def block(rows: slice) -> Distribution:
            own = conditional[rows]
            knee = own.reaching(self.conditional.periods.knots[-1])
            hazard = spliced(marginal[rows], own, self.share, knee)
            last = self.support.outcome(own.reaching(self.conditional.reach))
            return self.from_hazard(hazard, entry[rows], last)

        return concatenate(map(block, row_blocks(len(entry), len(FINE_LEVELS))))

    def from_hazard(self, hazard: CumulativeHazard, entry: Floats, last: Any) -> Distribution:
        start = self.support.start(entry)
        quantiles = remaining_quantiles(hazard, start, self.marginal.scale.parametric.unit)
        remaining = self.support.distribution(FINE_LEVELS, quantiles, start)
        return Lifetime(remaining, start * self.support.step, last)


@dataclass(frozen=True)
class Hazards(Reduction[LifetimeBlend]):
    """In the data, a censored row's outcome is more than its target."""

    whole: bool

    def learn(self, training: TrainingSet, data: Dataset) -> tuple[LifetimeBlend, CrossFitted]:
        y, held, weights = training.target, training.folds.held, training.weights
        censored = np.zeros(len(y), dtype=bool) if data.censored is None else data.censored
        entry = np.full(len(y), -np.inf) if data.entry is None else data.entry
        support = Support.of(y, censored, self.whole)
        spans = support.spans(y, censored, entry)
        marginal = ScaledRows(training, spans, *TimeScale.marginal(spans, weights, support.whole))
        fits, share, leader = self._fit_both(marginal, support.whole)
        first, second = (fit.curves for fit in fits)
        blend = LifetimeBlend(support, first.model, second.model, share, leader)

        def guess_for(places: Ints, entry: Floats) -> Distribution:
            parts, order = [], []
            for train, test in training.folds.pairs:
                if len(own := np.flatnonzero(np.isin(held[places], test))):
                    times, rows = np.unique(entry[own], return_inverse=True)
                    baseline = marginal.baseline(train)
                    parts.append(blend.from_hazard(baseline, times, blend.last_seen)[rows])
                    order.append(own)
            return concatenate(parts)[np.argsort(np.concatenate(order))]

        belief = blend.from_curves(first, second, entry[held])
        followed = follow_up(belief, y[held], censored[held], weights[held], take(data.entry, held))
        scores, alone, main = followed.crps(belief), {}, fits[leader == "conditional"]
        # Each member is scored by its paired difference from the blend, on a sample.
        some = np.flatnonzero(weights[held])
        some = some[random_rows(len(some), _ROWS_FOR_MEMBER_SCORES, training.seed)]
        for name, each in main.members.items():
            own = followed[some].crps(blend.from_hazard(each[some], entry[held[some]], 0))
            difference = np.average(own - scores[some], weights=weights[held[some]])
            alone[name] = float(np.average(scores, weights=weights[held]) + difference)
        guess = guess_for(np.arange(len(held)), entry[held])
        found = CrossFitted(belief, guess, followed.crps, alone, main.tried)

        def given_entry(places: Ints, entry: Floats) -> CrossFitted:
            later = blend.from_curves(first[places], second[places], entry)
            return replace(found, belief=later, guess=guess_for(places, entry))

        return blend, replace(found, given_entry=given_entry)

    def _fit_both(self, marginal: ScaledRows, whole: bool) -> tuple[list[HazardFit], float, Leader]:
        """The marginal and the conditional model, the second's share, and the one that leads."""
        training, spans, members = marginal.training, marginal.spans, counterparts(self.members)
        first = marginal.fit(members)
        if training.monotone:
            # Only on a scale that all rows share do lower hazards make every quantile longer.
            return [first, first], 0.5, "marginal"
        coded, held, rows = training.coded, training.folds.held, int((training.weights > 0).sum())
        wide, booster = Size.of(coded).is_wide, {}
        if (members is None and not wide) or "boosting" in choose_members(members, coded, rows, 2):
            booster = choose_members(["boosting"], coded, rows, None, training.effort)
        scale = TimeScale.conditional(spans, training, whole, booster)
        conditional, linear = ScaledRows(training, spans, *scale), ["softmax" if wide else "linear"]
        second = conditional.fit(linear)
        share = _share_of_second(first, second, spans[held], training.weights[held])
        if share <= _LEADING_SHARE:
            return [first, second], share, "marginal"
        if members != linear:
            second = conditional.fit(members)
            share = _share_of_second(first, second, spans[held], training.weights[held])
        return [first, second], share, "conditional"


def _log_likelihood(fit: HazardFit, spans: Spans) -> Floats:
    return spans.through(fit.curves).log_likelihood()


def _share_of_second(first: HazardFit, second: HazardFit, spans: Spans, weights: Floats) -> float:
    """The posterior mean of its weight in a mixture, given the held-out likelihoods."""
    one, other = (_log_likelihood(fit, spans)[:, None] for fit in (first, second))
    likelihood = weights @ np.logaddexp(one + np.log1p(-_SHARES), other + np.log(_SHARES))
    prior = np.log(_SHARES * (1 - _SHARES))  # Beta(2, 2)
    return float(softmax(likelihood + prior) @ _SHARES)
