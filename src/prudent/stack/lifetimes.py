"""The model of a censored outcome: a mixture of hazard models on two time scales.

One scale is the same for all rows, and follows heaps in the recorded times. The other moves with
each row, and suits an outcome that the columns place closely, such as demand.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from scipy.special import softmax

from prudent.data import Dataset
from prudent.distributions import Distribution, concatenate
from prudent.distributions.lifetime import Lifetime
from prudent.features.coded import Coded
from prudent.lifetimes.entry import as_entry
from prudent.lifetimes.inversion import FINE_LEVELS, CumulativeHazard, mixed, remaining_quantiles
from prudent.lifetimes.spans import Spans, Support
from prudent.numerics.arrays import Floats, Shape, random_rows, row_blocks
from prudent.stack.defaults import choose_members
from prudent.stack.hazards import Curves, HazardFit, HazardModel, ScaledRows
from prudent.stack.members import Member, TrainingSet
from prudent.stack.summary import CrossFitted
from prudent.stack.time_scale import TimeScale
from prudent.validation.survival import follow_up

_SHARES = np.linspace(0.025, 0.975, 39)
_NEGLIGIBLE_SHARE = 0.06
_ROWS_FOR_MEMBER_SCORES = 500
_BISECTIONS = 20


@dataclass(frozen=True)
class LifetimeBlend:
    """The first of the `models` has all the members; any other, the linear one alone."""

    support: Support
    models: list[HazardModel]
    shares: Annotated[Floats, Shape("models")]

    def __post_init__(self) -> None:
        if not self.models or len(self.models) != len(self.shares):
            raise ValueError("each hazard model needs a share")

    @property
    def members(self) -> dict[str, Member]:
        return self.models[0].blend.members

    @property
    def weights(self) -> Floats:
        return self.models[0].blend.pool.weights

    @property
    def last_seen(self) -> float:
        return float(self.support.outcome(np.array(self.models[0].scale.last)))

    @property
    def tail(self) -> str:
        return self.models[int(self.shares.argmax())].scale.parametric.family

    def belief(self, coded: Coded, survived: Floats | None) -> Distribution:
        entry = np.full(len(coded), -np.inf) if survived is None else as_entry(survived)
        return self.from_curves([model.curves(coded) for model in self.models], entry)

    def epistemic_share(self, coded: Coded, survived: Floats | None) -> Floats:
        # As for a Gaussian, whose mutual information is -log(1 - share) / 2.
        return -np.expm1(-2 * self.models[0].doubt(coded))

    def from_curves(self, curves: Sequence[Curves], entry: Floats) -> Distribution:
        def block(rows: slice) -> Distribution:
            some = [each[rows] for each in curves]
            ends = self._ends(some[int(self.shares.argmax())])
            return self.from_hazard(mixed(some, self.shares), entry[rows], ends)

        return concatenate(map(block, row_blocks(len(entry), len(FINE_LEVELS))))

    def from_hazard(self, hazard: CumulativeHazard, entry: Floats, last: Any) -> Distribution:
        start, unit = self.support.start(entry), self.models[0].scale.parametric.unit
        quantiles = remaining_quantiles(hazard, start, unit)
        return Lifetime(self.support.distribution(FINE_LEVELS, quantiles, start), start, last)

    def _ends(self, curves: Curves) -> Floats:
        """The outcome at which each row would have got further along the scale than any did."""
        model = curves.model
        end = np.full((len(curves.location), 1), model.scale.last)
        if model.scale.regression:
            for halving in range(1, _BISECTIONS):
                step = model.scale.last / 2**halving
                end -= step * (curves.on_scale(end - step) > model.reach)
        return self.support.outcome(end[:, 0])


def learn_lifetimes(
    members: Any, training: TrainingSet, data: Dataset, whole: bool
) -> tuple[LifetimeBlend, CrossFitted]:
    """In `data`, a censored row's outcome is more than its target."""
    held, weights = training.folds.held, training.weights
    censored = np.zeros(len(data), dtype=bool) if data.censored is None else data.censored
    entry = np.full(len(data), -np.inf) if data.entry is None else data.entry
    support = Support.of(data.target, censored, whole)
    spans = support.spans(data.target, censored, entry)
    boosts = members is None or "boosting" in choose_members(members, training.coded, len(data), 2)
    booster = choose_members(["boosting"], training.coded, len(data), None) if boosts else {}
    marginal = ScaledRows(training, spans, *TimeScale.marginal(spans, weights, whole))
    conditional = ScaledRows(
        training, spans, *TimeScale.conditional(spans, training, whole, booster)
    )
    scales = [(rows, rows.fit(["linear"])) for rows in (marginal, conditional)]
    scales.sort(key=lambda pair: -weights[held] @ _log_likelihood(pair[1].curves, spans[held]))
    (better, main), (_, other) = scales
    if not (isinstance(members, list) and members == ["linear"]):
        main = better.fit(members)
    curves, shares = _mixture(main, other, spans[held], weights[held])
    blend = LifetimeBlend(support, [each.model for each in curves], shares)
    belief = blend.from_curves(curves, entry[held])

    def guess_for(entry: Floats) -> Distribution:
        parts = []
        for train, test in training.folds.pairs:
            times, rows = np.unique(entry[np.searchsorted(held, test)], return_inverse=True)
            parts.append(blend.from_hazard(marginal.baseline(train), times, blend.last_seen)[rows])
        tests = np.concatenate([test for _, test in training.folds.pairs])
        return concatenate(parts)[np.argsort(tests)]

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

    def given_entry(entry: Floats) -> tuple[Distribution, Distribution]:
        return blend.from_curves(curves, entry), guess_for(entry)

    guess = guess_for(entry[held])
    return blend, CrossFitted(belief, guess, followed.crps, alone, main.tried, given_entry)


def _log_likelihood(hazard: CumulativeHazard, spans: Spans) -> Floats:
    return spans.through(hazard).log_likelihood()


def _mixture(
    main: HazardFit, other: HazardFit, spans: Spans, weights: Floats
) -> tuple[list[Curves], Floats]:
    """The posterior mean of the two models' shares, given their held-out likelihoods."""
    first, second = (_log_likelihood(fit.curves, spans)[:, None] for fit in (main, other))
    likelihood = weights @ np.logaddexp(first + np.log(_SHARES), second + np.log1p(-_SHARES))
    share = float(softmax(likelihood) @ _SHARES)
    if share > 1 - _NEGLIGIBLE_SHARE:
        return [main.curves], np.ones(1)
    return [main.curves, other.curves], np.array([share, 1 - share])
