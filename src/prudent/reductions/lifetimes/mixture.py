"""The model of a censored outcome: a mixture of hazard models on two time scales.

One scale is the same for all rows, and follows heaps in the recorded times. The other moves with
each row, and suits an outcome that the columns place closely, such as demand.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import softmax

from prudent.blend.choosing import choose_members, counterparts
from prudent.blend.members import Member, TrainingSet
from prudent.blend.size import Size
from prudent.blend.summary import CrossFitted
from prudent.data import Dataset
from prudent.distributions import Distribution, concatenate
from prudent.distributions.lifetime import Lifetime
from prudent.features.coded import Coded
from prudent.numerics.arrays import Floats, Ints, random_rows, row_blocks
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
    leader: Literal["marginal", "conditional"]

    def __post_init__(self) -> None:
        if not 0 < self.share < 1:
            raise ValueError("each hazard model needs a share")

    @property
    def members(self) -> dict[str, Member]:
        return getattr(self, self.leader).blend.members

    @property
    def weights(self) -> Floats:
        return getattr(self, self.leader).blend.pool.weights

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
        return -np.expm1(-2 * getattr(self, self.leader).doubt(coded))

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


def learn_lifetimes(
    members: Any, training: TrainingSet, data: Dataset, whole: bool
) -> tuple[LifetimeBlend, CrossFitted]:
    """In `data`, a censored row's outcome is more than its target."""
    held, weights = training.folds.held, training.weights
    censored = np.zeros(len(data), dtype=bool) if data.censored is None else data.censored
    entry = np.full(len(data), -np.inf) if data.entry is None else data.entry
    support = Support.of(data.target, censored, whole)
    spans, whole = support.spans(data.target, censored, entry), support.whole
    members = counterparts(members)
    wide = Size.of(training.coded).is_wide
    usual = members is None and not wide
    boosts = usual or "boosting" in choose_members(members, training.coded, len(data), 2)
    booster = choose_members(["boosting"], training.coded, len(data), None) if boosts else {}
    marginal = ScaledRows(training, spans, *TimeScale.marginal(spans, weights, whole))
    conditional = ScaledRows(
        training, spans, *TimeScale.conditional(spans, training, whole, booster)
    )
    linear = ["softmax" if wide else "linear"]
    main, other = marginal.fit(members), conditional.fit(linear)
    share = _share_of_second(main, other, spans[held], weights[held])
    leader: Literal["marginal", "conditional"] = "marginal"
    first, second = main.curves, other.curves
    if share > _LEADING_SHARE:
        other = other if members == linear else conditional.fit(members)
        share, leader = _share_of_second(main, other, spans[held], weights[held]), "conditional"
        main, second = other, other.curves
    blend = LifetimeBlend(support, first.model, second.model, share, leader)
    belief = blend.from_curves(first, second, entry[held])

    def guess_for(places: Ints, entry: Floats) -> Distribution:
        parts, order = [], []
        for train, test in training.folds.pairs:
            if len(own := np.flatnonzero(np.isin(held[places], test))):
                times, rows = np.unique(entry[own], return_inverse=True)
                baseline = marginal.baseline(train)
                parts.append(blend.from_hazard(baseline, times, blend.last_seen)[rows])
                order.append(own)
        return concatenate(parts)[np.argsort(np.concatenate(order))]

    followed = follow_up(
        belief,
        data.target[held],
        censored[held],
        weights[held],
        None if data.entry is None else entry[held],
    )
    scores, alone = followed.crps(belief), {}
    # Each member is scored by its paired difference from the blend, on a sample.
    some = random_rows(len(held), _ROWS_FOR_MEMBER_SCORES, training.seed)
    for name, each in main.members.items():
        own = followed[some].crps(blend.from_hazard(each[some], entry[held[some]], 0))
        difference = np.average(own - scores[some], weights=weights[held[some]])
        alone[name] = float(np.average(scores, weights=weights[held]) + difference)

    def given_entry(places: Ints, entry: Floats) -> tuple[Distribution, Distribution]:
        return blend.from_curves(first[places], second[places], entry), guess_for(places, entry)

    guess = guess_for(np.arange(len(held)), entry[held])
    return blend, CrossFitted(belief, guess, followed.crps, alone, main.tried, given_entry)


def _log_likelihood(fit: HazardFit, spans: Spans) -> Floats:
    return spans.through(fit.curves).log_likelihood()


def _share_of_second(first: HazardFit, second: HazardFit, spans: Spans, weights: Floats) -> float:
    """The posterior mean of its weight in a mixture, given the held-out likelihoods."""
    one, other = (_log_likelihood(fit, spans)[:, None] for fit in (first, second))
    likelihood = weights @ np.logaddexp(one + np.log1p(-_SHARES), other + np.log(_SHARES))
    prior = np.log(_SHARES * (1 - _SHARES))  # Beta(2, 2)
    return float(softmax(likelihood + prior) @ _SHARES)
