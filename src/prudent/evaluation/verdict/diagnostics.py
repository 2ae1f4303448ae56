"""The warnings of a verdict."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from scipy import special

from prudent.decisions import Costs
from prudent.decisions.potential import action_places
from prudent.distributions import PointMass
from prudent.estimators.predictor import FitRecord
from prudent.evaluation.observations import Logged
from prudent.evaluation.verdict import effect_wording, wording
from prudent.evaluation.verdict.classes import classes_to_show
from prudent.evaluation.verdict.eval_set import EvalSet
from prudent.evaluation.verdict.parts import BaseRateShift
from prudent.evaluation.verdict.result import Verdict
from prudent.phrases import number, percent
from prudent.validation.estimates import FALSE_ALARM_RATE, compare_shares, miscalibrated

_FEW_ROWS, _FEW_BLOCKS = 50, 10  # with fewer, the standard errors are themselves unreliable
_FLAGGED_SHARE = 0.05  # above the share of ordinary rows that are flagged as novel


def verdict_warnings(verdict: Verdict, sample: EvalSet, stated: Costs | None) -> Iterator[str]:
    if verdict.costs and verdict.costs.leaks:
        yield wording.leaks(verdict.costs.leaks)
    if verdict.rows < _FEW_ROWS:
        yield f"With only {verdict.rows} to evaluate on, every figure here is rough."
    elif sample.blocks is not None and (blocks := len(np.unique(sample.blocks))) < _FEW_BLOCKS:
        yield f"The intervals rest on only {blocks} groups or periods, so they are rough."
    if isinstance(sample.belief, PointMass):
        yield "The model predicts a point, not a distribution, so its intervals have no width."
    if any(np.isinf(score.model.value) for score in verdict.scores):
        yield "Some outcomes were ones to which the model gave a probability of 0."
    if (costs := verdict.costs) and costs.unobserved:
        yield wording.unknown_cost(costs)
    if costs and costs.surprising and not costs.leaks:
        gap = costs.surprise.value
        advice = f"Plan on the realised {'profit' if costs.realised.value < 0 else 'cost'}."
        if costs.unobserved:
            advice = "What censoring hides may widen the gap."
        verb, more = ("make", gap < 0) if costs.realised.value < 0 else ("cost", gap > 0)
        yield (
            f"The decisions {verb} {number(abs(gap))} a row {'more' if more else 'less'} than "
            f"forecast, which chance is unlikely to explain. {advice}"
        )
    if verdict.effects:
        yield from effect_wording.warnings(verdict.effects, verdict.rows, _unpriced(sample, stated))
    if (worst := verdict.worst_segment) and worst.alarming:
        figures = worst.rows, worst.observed, worst.forecast
        yield wording.take_care(worst.description, worst.event, *figures)
    if shift := verdict.base_rate_shift:
        yield (
            f"{percent(shift.fresh)} of these rows are {shift.label}, against "
            f"{percent(shift.trained)} in training. If that will last, give the new base rate when "
            "deciding."
        )
    if verdict.unlike:
        reasons = Counter(status for status in sample.belief.status if status != "ok")
        yield (
            f"{percent(verdict.unlike)} of the rows are unlike those that the model was fitted on. "
            f"The commonest reason is: {max(reasons, key=reasons.__getitem__, default='unknown')}."
        )


def unlike_share(flagged: int, rows: int) -> float | None:
    """The share of rows whose status is not ok, unless chance explains it."""
    by_chance = special.betainc(max(flagged, 1), rows - flagged + 1, _FLAGGED_SHARE)
    return flagged / rows if by_chance < FALSE_ALARM_RATE else None


def _unpriced(sample: EvalSet, costs: Costs | None) -> list[str]:
    """The actions that the log shows and the costs leave out."""
    if costs is None or not isinstance(sample.observation, Logged):
        return []
    actions, taken = sample.prediction.actions, sample.observation.assignment.taken
    return [str(actions[place]) for place in np.setdiff1d(taken, action_places(costs, actions))]


def base_rate_shift(sample: EvalSet, record: FitRecord) -> BaseRateShift | None:
    if record.actions or not sample.of_classes or (belief := sample.classes).base_rate is None:
        return None
    shown, one_cell = classes_to_show(sample), np.zeros(len(sample), dtype=np.intp)
    # The share in training has a sampling error of its own, which these rows must outweigh too.
    trained = record.summary.rows if record.summary else np.inf
    weights = sample.weights / (1 + sample.weights.sum() / trained)
    for index in shown:
        happened = (sample.codes == index).astype(float)
        usual = np.full(len(sample), belief.base_rate[index])
        shares = compare_shares(happened, usual, one_cell, weights, sample.blocks)
        if miscalibrated(shares, len(shown))[0]:
            label = str(belief.labels[index])
            return BaseRateShift(label, float(shares.observed[0]), float(usual[0]))
    return None
