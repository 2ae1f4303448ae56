"""Predicted survival against Kaplan–Meier by risk group."""

from collections.abc import Callable

import numpy as np

from prudent.distributions import Distribution, QuantileTable
from prudent.evaluation.verdict.classes import quantile_bins
from prudent.evaluation.verdict.eval_set import EvalSet
from prudent.evaluation.verdict.parts import Censoring, SurvivalCurve
from prudent.numerics.arrays import Bools, Floats
from prudent.validation.estimates import Z_95
from prudent.validation.survival import FollowUp, kaplan_meier

_GUESS_LEVELS = (np.arange(200) + 0.5) / 200
_JUMP = 1e-6
_GROUP_ROWS, _MAX_GROUPS = 60, 4
_CURVE_POINTS = 100
_MIN_AT_RISK = 5  # with fewer, a Kaplan–Meier curve is noise


def kaplan_meier_guess(
    followed: Floats, censored: Bools, weights: Floats
) -> Callable[[Floats], Distribution]:
    """Gives the Kaplan–Meier distribution of these times, counted from any rows' origins."""
    curve = kaplan_meier(followed, ~censored, weights)
    reached = 1 - curve.survival[-1]
    # The levels are spent where the curve has any, however few rows ended.
    levels = _GUESS_LEVELS * reached
    knots = curve.times[np.searchsorted(1 - curve.survival, levels)]
    if reached < 1:
        # What the curve never reaches goes past every horizon, where no score looks.
        levels = np.r_[levels, reached + (1 - reached) * np.array([0, _JUMP, 0.5])]
        far = curve.times[-1] + np.ptp(curve.times) + np.abs(curve.times[-1]) * _JUMP
        knots = np.r_[knots, knots[-1], far, far]
    return lambda origin: QuantileTable(levels, knots + (origin[:, None] if origin.any() else 0))


def check_censoring(cases: EvalSet, share: float) -> Censoring:
    """`share` of all the rows are censored, of which `cases` may be a sample."""
    rows = cases.follow_up
    assert rows is not None
    count = int(np.clip(len(cases) // _GROUP_ROWS, 1, _MAX_GROUPS))
    groups, _ = quantile_bins(cases.belief.median() - rows.origin, cases.weights, count)
    members = (np.flatnonzero(groups == group) for group in np.unique(groups))
    return Censoring(
        share,
        past_horizon=min(cases.mean(rows.past_horizon * rows.inverse_chance), 1.0),
        tracks_forecast=rows.model.by_level,
        since_entry=bool(rows.origin.any()),
        survival=tuple(_survival(rows[each], cases.weights[each]) for each in members),
    )


def _survival(rows: FollowUp, weights: Floats) -> SurvivalCurve:
    followed = rows.y - rows.origin
    curve = kaplan_meier(followed, ~rows.censored, weights)
    seen = np.sort(followed)[: max(len(followed) - _MIN_AT_RISK, 1)]
    times = np.unique(np.quantile(seen, np.linspace(0, 1, _CURVE_POINTS), method="inverted_cdf"))
    # Ederer's second method chains the forecasts of the rows still at risk, so it follows the
    # Kaplan–Meier curve of a sound model even where censoring depends on the inputs.
    surviving = rows.belief.sf(times[:, None] + rows.origin)
    before = np.concatenate([np.ones((1, len(followed))), surviving[:-1]])
    chances = np.divide(surviving, before, out=np.zeros(before.shape), where=before > 0)
    at_risk = weights * (followed > np.r_[-np.inf, times[:-1]][:, None])
    predicted = np.cumprod(np.average(chances, axis=1, weights=at_risk), dtype=float)
    at = np.searchsorted(curve.times, times)
    observed, reach = curve.survival[at], Z_95 * np.sqrt(curve.variance[at])
    lower, upper = np.clip([observed - reach, observed + reach], 0, 1)
    return SurvivalCurve(float(weights.sum()), times, predicted, observed, lower, upper)
