"""Scores a `Backtest`, and prices its decisions, against the seasonal naive rule."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from prudent.decisions import Costs, decide, prediction_table
from prudent.decisions.costs import as_costs
from prudent.distributions import Distribution
from prudent.errors import CostsError, PrudentWarning
from prudent.evaluation.verdict.parts import MemberWeight, Saving, Score
from prudent.forecasting.backtests import LEAST_ORIGINS, Backtest
from prudent.forecasting.fans import draw_fans
from prudent.forecasting.history import History, Rows
from prudent.forecasting.panel import Panel
from prudent.forecasting.past import nan_mean
from prudent.forecasting.verdict import LEVEL, RULE, DecisionCosts, ForecastVerdict, StepScore
from prudent.numerics.arrays import Floats, Ints
from prudent.numerics.levels import LEVELS
from prudent.outcomes import Number
from prudent.phrases import counted, percent
from prudent.tables.frames import match_column
from prudent.validation import estimates
from prudent.validation.estimates import Estimate, mean_estimate
from prudent.validation.scores import pit

_LEAST_BLOCKS = 6
_LEAST_WEIGHT = 0.005


class _Cases:
    """The backtest's steps, or its totals, whose outcomes are known."""

    def __init__(self, backtest: Backtest, history: History, total: bool) -> None:
        actual, naive, quantiles = backtest.actual, backtest.naive, backtest.quantiles
        centre, deviation = naive[..., 0], naive[..., 1]
        if total:
            actual, centre = actual.sum(1, keepdims=True), centre.sum(1, keepdims=True)
            deviation, quantiles = naive[:, :1, 2], backtest.totals[:, None]
        self.known = ~np.isnan(actual)
        self.windows, self.steps = np.nonzero(self.known)
        self.series, self.origins = backtest.series[self.windows], backtest.origins[self.windows]
        self.y, self.kind = actual[self.known], history.assumed.kind
        self.quantiles, self.rule = quantiles, (centre, deviation)
        own, rule = self.beliefs(self.known)
        season, values = history.assumed.season, history.values
        changes = np.nan_to_num(nan_mean(np.abs(values[:, season:] - values[:, :-season]).T))
        steps = np.nan_to_num(nan_mean(np.abs(np.diff(values)).T))
        scale = np.where(changes > 0, changes, steps)[self.series]
        scale = np.where(scale > 0, scale, np.inf) * (backtest.actual.shape[1] if total else 1)
        self.score, self.naive = own.crps(self.y) / scale, rule.crps(self.y) / scale
        self.inside = 1.0 * (np.abs(pit(own, self.y) - 0.5) <= LEVEL / 2)

    def beliefs(self, rows: Any) -> tuple[Distribution, Distribution]:
        """The model's and the naive rule's."""
        centre, deviation = (each[rows].reshape(-1, 1) for each in self.rule)
        both = (
            self.quantiles[rows].reshape(-1, len(LEVELS)),
            centre + deviation * special.ndtri(LEVELS),
        )
        return self.kind.distribution(LEVELS, both[0]), self.kind.distribution(LEVELS, both[1])

    def clusterings(self) -> list[Ints]:
        """Errors go together within a series' windows, and across series at one time."""
        many = len(np.unique(self.series)) >= _LEAST_BLOCKS
        times: Ints = self.origins + self.steps
        if len(np.unique(self.origins)) >= _LEAST_BLOCKS or not self.steps.any():
            times = self.origins
        else:
            times = (times - times.min()) * _LEAST_BLOCKS // (np.ptp(times) + 1)
        found = [pd.factorize(each)[0] for each in (self.series if many else self.windows, times)]
        return found[: 1 + (found[1].max() > 0)]

    def estimate(self, values: Floats) -> Estimate:
        """With the wider of the two cluster-robust intervals."""
        found = (mean_estimate(values, None, blocks) for blocks in self.clusterings())
        return max(found, key=lambda each: each.upper - each.lower)


def judge(
    backtest: Backtest,
    panel: Panel,
    history: History,
    costs: Any,
    total: bool,
    target: str | None,
    weights: dict[str, float],
    horizon: int,
) -> ForecastVerdict:
    steps, notes = _Cases(backtest, history, False), []
    if total and np.isnan(backtest.actual).any(axis=1).all():
        notes.append("Every backtest has a gap, so the steps are judged in place of their totals.")
        total = False
    cases = _Cases(backtest, history, True) if total else steps
    ones, priced = np.ones(len(cases.y)), None
    shares = [
        estimates.compare_shares(cases.inside, LEVEL * ones, 0 * cases.steps, ones, blocks)
        for blocks in cases.clusterings()
    ]
    widest = max(shares, key=lambda each: each.upper[0] - each.lower[0])
    covered = widest.observed[0], cases.estimate(cases.inside).standard_error
    if costs is not None:
        costs = as_costs(costs).for_outcome(None)
        try:
            priced = _price(costs, cases, backtest, panel, history)
        except CostsError as problem:
            notes.append(f"The decisions could not be backtested: {problem}")
    if (length := backtest.actual.shape[1]) < horizon:
        notes.append(
            f"The history is so short that the backtests reach only {counted(length, 'step')} "
            f"ahead, of the {horizon} forecast."
        )
    if (origins := len(np.unique(cases.origins))) < LEAST_ORIGINS:
        notes.append(
            f"The history has room for backtests from only {counted(origins, 'origin')}, so "
            "these figures and their intervals are rough."
        )
    if backtest.censored.any():
        notes.append(
            f"{percent(backtest.censored.mean()).capitalize()} of the backtests' outcomes are "
            "censored, and were drawn from the forecasts above their bounds. So these figures hold "
            "only if the model is right about what censoring hides."
        )
    gain = cases.estimate(cases.naive - cases.score)
    losses: Any = np.bincount(steps.windows, steps.score - steps.naive, len(backtest.series))
    return ForecastVerdict(
        target,
        total,
        len(cases.y),
        len(np.unique(cases.series)),
        origins,
        Score.of("scaled CRPS", cases.estimate(cases.score), float(cases.naive.mean()), gain),
        Estimate(*map(float, (*covered, widest.lower[0], widest.upper[0]))),
        not estimates.miscalibrated(widest, 1)[0],
        _by_step(steps),
        priced,
        tuple(MemberWeight(name, w, None) for name, w in weights.items() if w >= _LEAST_WEIGHT),
        tuple(notes),
        *draw_fans(backtest, panel, history, losses),
    )


def backtest_table(panel: Panel, backtest: Backtest, kind: Number) -> pd.DataFrame:
    rows = Rows.of_windows(backtest.series, backtest.origins, backtest.actual.shape[1])
    belief = kind.distribution(LEVELS, backtest.quantiles.reshape(-1, len(LEVELS)))
    columns = {
        "origin": panel.stamps(rows.origin - 1),
        "step": rows.step,
        "actual": np.where(backtest.censored, np.nan, backtest.actual).ravel(),
        "naive": backtest.naive[..., 0].ravel(),
    }
    summary = prediction_table(belief, LEVEL).drop(columns="status")
    return pd.concat(
        [panel.table(rows.series, rows.target), pd.DataFrame(columns), summary], axis=1
    )


def _by_step(cases: _Cases) -> tuple[StepScore, ...]:
    many = len(np.unique(cases.origins)) >= _LEAST_BLOCKS
    blocks = pd.factorize(cases.origins if many else cases.series)[0]
    covered = estimates.share_estimates(cases.inside, cases.steps, np.ones(len(cases.y)), blocks)
    means = pd.DataFrame({"own": cases.score, "naive": cases.naive}).groupby(cases.steps).mean()
    return tuple(
        StepScore(step + 1, own, naive, covered[step]) for step, own, naive in means.itertuples()
    )


def _price(
    costs: Costs, cases: _Cases, backtest: Backtest, panel: Panel, history: History
) -> DecisionCosts:
    """Each origin's rows are decided together, with their share of any budget or limit."""
    steps = cases.known.shape[1]
    rows = Rows.of_windows(backtest.series, backtest.origins, steps)
    table = panel.table(rows.series, rows.target, history.known)
    for name in costs.columns:
        if (found := match_column(name, table.columns)) is None or table[found].isna().any():
            raise CostsError(f"the costs use {name!r}, whose past values the model lacks.")
    spent, expected = np.zeros((2, *cases.known.shape)), np.zeros(cases.known.shape)
    outcomes = np.zeros(cases.known.shape)
    outcomes[cases.known] = cases.y
    for origin in np.unique(backtest.origins):
        own = backtest.origins == origin
        active = int(history.active[:, origin - panel.start - 1].sum())
        share = costs.scaled(int(own.sum()) * steps, max(active, int(own.sum())) * steps)
        data = table[np.repeat(own, steps)]
        for cost, belief in zip(spent[::-1], cases.beliefs(own)[::-1], strict=True):
            with warnings.catch_warnings(action="ignore", category=PrudentWarning):
                chosen = decide(belief, share, data)
            choice = chosen["quantity" if costs.quantity else "action"]
            cost[own] = share.realised(choice, outcomes[own].ravel(), data).reshape(-1, steps)
        expected[own] = chosen["expected_cost"].to_numpy().reshape(-1, steps)
    ours, naive = spent[:, cases.known]
    saving = Saving(f"{RULE} with its own safety stock", naive.mean(), cases.estimate(naive - ours))
    described = tuple(costs.describe())
    return DecisionCosts(described, ours.mean(), expected[cases.known].mean(), saving)
