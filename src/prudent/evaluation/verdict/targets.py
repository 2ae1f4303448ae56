"""The targets after the first, and the causes of an ending: actual against expected."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from prudent.decisions.joint.prediction import CauseJoint, Joint
from prudent.distributions import Categorical
from prudent.evaluation.observations import RowValues
from prudent.evaluation.verdict.eval_set import EvalSet, Scenarios
from prudent.evaluation.verdict.parts import Balance, Score
from prudent.evaluation.verdict.wording import interval
from prudent.numerics.arrays import Floats
from prudent.outcomes import outcome_of
from prudent.phrases import number, percent
from prudent.validation.estimates import Estimate
from prudent.validation.survival import LAST_LEVEL

_CLASSES_SHOWN = 6


@dataclass(frozen=True)
class TargetChecks:
    """`dependence` is the joint log score's gain over taking the targets as independent.

    It is None for causes. `unseen` is the share of the rows that lack some target.
    """

    balances: tuple[Balance, ...]
    scores: tuple[Score, ...] = ()
    dependence: Estimate | None = None
    unseen: float = 0.0

    def sentences(self) -> Iterator[str]:
        for each in self.balances:
            shown = number if each.label is None else percent
            what = f"{each.target!r} was {each.label} in"
            what = f"The mean {each.target!r} was" if each.label is None else what
            way = "low" if each.gap.value > 0 else "high"
            finding = f", so its forecasts run too {way}" if each.off else ""
            yield (
                f"{what} {shown(each.actual)}{'' if each.label is None else ' of the rows'}, "
                f"against {shown(each.expected)} expected{finding}."
            )
        for score in self.scores:
            own, guess = number(score.model.value), number(score.guess or 0)
            yield f"The {score.name} is {own}, against {guess} for guessing."
        if (gain := self.dependence) and abs(gain.value) > 1e-9:
            yield (
                f"Allowing for the targets' dependence lowers their joint log loss by "
                f"{number(gain.value)} ({interval(gain)})."
            )
        if self.unseen:
            yield (
                f"{percent(self.unseen).capitalize()} of the rows lack a target, and its forecast "
                "stands in for it in any cost."
            )


def check_targets(cases: EvalSet) -> TargetChecks | None:
    joint = cases.prediction
    if not isinstance(joint, Joint) or joint.seen is None:
        return None
    if isinstance(joint, CauseJoint):
        return TargetChecks(tuple(_causes(cases, joint, joint.seen[1])))
    balances, scores = [], []
    for (name, every), seen in list(zip(joint.targets.items(), joint.seen, strict=True))[1:]:
        if len(rows := np.flatnonzero(~np.isnan(seen))) < 2:
            continue
        some, belief, y = cases[rows], every[rows], seen[rows]
        if isinstance(belief, Categorical):
            chances, y = belief.probabilities, belief.labels[y.astype(np.intp)]
            shown = np.argsort(-chances.sum(axis=0))[int(chances.shape[1] == 2) : _CLASSES_SHOWN]
            for label, expected in zip(belief.labels[shown], chances.T[shown], strict=True):
                balances.append(_balance(some, name, str(label), 1.0 * (y == label), expected))
        else:
            possible = Scenarios.of(belief, len(rows)).outcomes
            balances.append(_balance(some, name, None, y, belief.mean(), possible))
        kind = outcome_of(belief)
        own, guess = (kind.loss(b, y) for b in (belief, kind.baseline(belief, y, some.weights)[0]))
        model, gain = some.rows.student(own), some.rows.student(guess - own)
        scores.append(Score.of(f"{kind.loss_name} of {name!r}", model, some.mean(guess), gain))
    gains = joint.dependence_gain()
    whole = ~np.isnan(gains)
    dependence = cases.rows[whole].student(gains[whole]) if whole.sum() > 1 else None
    return TargetChecks(tuple(balances), tuple(scores), dependence, cases.mean(~whole))


def _causes(cases: EvalSet, joint: CauseJoint, codes: Floats) -> Iterator[Balance]:
    """A row's expected endings of a cause are that cause's hazard, up to when it was last seen."""
    belief, y = joint.reference, cases.outcome
    hazards = -np.log1p(-np.minimum(belief.cdf(ends := joint.period_ends(y)), LAST_LEVEL))
    # A whole last step counts half, as on average a row that ended in it outlasted half its hazard.
    step = hazards[-1] + np.log1p(-np.minimum(belief.cdf(y) - belief.mass(y), LAST_LEVEL))
    hazards -= (ends == y) * ~np.isnan(codes) * step / 2
    for code, expected in enumerate(joint.by_cause(hazards).T):
        label = str(joint.causes[code])
        yield _balance(cases, joint.names[1], label, 1.0 * (codes == code), expected)


def _balance(
    cases: EvalSet,
    target: str,
    label: str | None,
    actual: Floats,
    expected: Floats,
    possible: Floats | None = None,
) -> Balance:
    gaps = RowValues(actual - expected, None if possible is None else possible - expected)
    scale = cases.mean(np.abs(expected))
    return Balance.of(label, cases.mean(actual), cases.rows.estimate(gaps), scale, 2, target=target)
