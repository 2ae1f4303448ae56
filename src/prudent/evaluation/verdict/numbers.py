"""The probability integral transform (PIT), and the coverage of prediction intervals."""

from dataclasses import replace

import numpy as np

from prudent.evaluation.verdict.eval_set import LEVEL, EvalSet
from prudent.evaluation.verdict.parts import Coverage, NumberChecks
from prudent.numerics.arrays import Floats
from prudent.validation.estimates import GAPS, Estimate, Shares, compare_shares, miscalibrated
from prudent.validation.scores import pit

_INTERVALS = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99])
_QUANTILES = np.array([0.05, 0.25, 0.5, 0.75, 0.95])


def check_numbers(
    cases: EvalSet, covered: Estimate, promised: float, width: float, seed: int
) -> NumberChecks:
    """The three figures are over all rows, of which `cases` may be a sample."""
    bins = 20 if len(cases) >= 1000 else 10
    if cases.follow_up is None:
        uniform, weights = pit(cases.belief, cases.outcome, seed), cases.weights
    else:
        # One jitter serves all of a row's points, so that equal points cancel as they should.
        uniform = np.array([pit(cases.belief, points, seed) for points in cases.pseudo.points])
        weights = cases.pseudo.weights * cases.weights
    counts = np.maximum(np.histogram(uniform, bins, range=(0, 1), weights=weights)[0], 0)
    within = _shares_between(uniform, (1 - _INTERVALS) / 2, (1 + _INTERVALS) / 2, cases)
    # Central intervals can cover well while the whole distribution sits too high or too low.
    below = _shares_between(uniform, 0 * _QUANTILES, _QUANTILES, cases)
    checks = len(_INTERVALS) + len(_QUANTILES)
    widest = max(_widest_gap(shares, cases.overstatement) for shares in (within, below))
    covered = _exact_interval(covered, cases)
    unobserved = 0.0
    if cases.follow_up is not None:
        inside = cases.values(cases.covers, lambda: cases.interval_ends)
        covered, unobserved = cases.rows.widened(covered, inside), cases.rows.unobserved(inside)
    return NumberChecks(
        pit=counts / counts.sum(),
        coverage=Coverage(_INTERVALS.copy(), within.observed, within.lower, within.upper),
        level=LEVEL,
        promised=promised,
        covered=covered,
        width=width,
        sound=not (miscalibrated(within, checks).any() or miscalibrated(below, checks).any()),
        conclusive=bool(widest <= GAPS[1]),
        unobserved=unobserved,
    )


def _exact_interval(share: Estimate, cases: EvalSet) -> Estimate:
    """Widened to Clopper–Pearson's, as Student's interval has no width where every row agrees."""
    value = np.clip([share.value], 0, 1)
    trials = np.array([cases.weights.sum() if cases.blocks is None else len(set(cases.blocks))])
    if share.standard_error > 0 and 0 < value[0] < 1:
        trials = np.maximum(value * (1 - value) / share.standard_error**2, 1)
    exact = compare_shares(value, value, np.zeros(1, dtype=np.intp), trials)
    lower, upper = np.clip([min(share.lower, *exact.lower), max(share.upper, *exact.upper)], 0, 1)
    return Estimate(float(value[0]), share.standard_error, float(lower), float(upper))


def _widest_gap(shares: Shares, overstatement: float) -> float:
    """The largest gap that the intervals do not rule out."""
    ends = shares.observed + overstatement * ([shares.lower, shares.upper] - shares.observed)
    return float(np.abs(ends - shares.forecast).max())


def _shares_between(uniform: Floats, lows: Floats, highs: Floats, cases: EvalSet) -> Shares:
    """How often the PIT fell in each range. Past the horizon, intervals allow for any outcome."""
    inside = [
        ((low <= uniform) & (uniform <= high)) * 1.0 for low, high in zip(lows, highs, strict=True)
    ]
    rows = cases.follow_up
    shares = cases.compare_shares(
        np.concatenate(inside if rows is None else list(map(cases.pseudo.combine, inside))),
        np.repeat(highs - lows, len(cases)),
        np.repeat(np.arange(len(lows)), len(cases)),
        np.tile(cases.weights, len(lows)),
        None if cases.blocks is None else np.tile(cases.blocks, len(lows)),
    )
    if rows is None:
        return shares
    hidden = rows.past_horizon * rows.inverse_chance * cases.weights / cases.weights.sum()
    imputed = np.array(list(map(cases.pseudo.imputed, inside))) @ hidden
    possible = (cases.belief.cdf(rows.y) < highs[:, None]) @ hidden
    lower, upper = np.clip([shares.lower - imputed, shares.upper + possible - imputed], 0, 1)
    return replace(shares, lower=lower, upper=upper)
