"""Turns a forecaster's backtests into the evaluation set of a verdict."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from prudent.data import Roles
from prudent.decisions import Costs, prediction_table
from prudent.decisions.costs import as_costs
from prudent.distributions import Distribution
from prudent.errors import CostsError
from prudent.estimators.predictor import FitRecord
from prudent.evaluation.observations import Observation, RowValues
from prudent.evaluation.verdict.assembly import build_verdict
from prudent.evaluation.verdict.eval_set import SAMPLE_ROWS, EvalSet
from prudent.evaluation.verdict.parts import MemberWeight, Score
from prudent.evaluation.verdict.result import Verdict
from prudent.forecasting.backtests import MIN_ORIGINS, Backtest
from prudent.forecasting.fans import draw_fans
from prudent.forecasting.history import History, Rows
from prudent.forecasting.naive import AVERAGE, NAIVE
from prudent.forecasting.panel import Panel
from prudent.forecasting.past import nan_mean
from prudent.forecasting.verdict import LEVEL, ForecastVerdict, StepScore
from prudent.formulas.columns import read_columns
from prudent.formulas.formula import OUTCOME, QUANTITY
from prudent.numerics.arrays import Floats, Ints
from prudent.numerics.levels import LEVELS
from prudent.outcomes import Number
from prudent.phrases import counted, listed, percent
from prudent.prediction import Prediction
from prudent.tables.frames import match_column
from prudent.validation.estimates import Estimate, share_estimates
from prudent.validation.scores import pit

_MIN_BLOCKS = 6
_MIN_WEIGHT = 0.005


class _Judged:
    """The backtest's steps, or its totals, whose outcomes are known.

    Attributes
    ----------
    windows, steps : where each row is in the backtest
    own, others : each row's scaled CRPS, of the model and of each simple rule
    """

    def __init__(self, backtest: Backtest, panel: Panel, history: History, total: bool) -> None:
        actual, quantiles, kind = backtest.actual, backtest.quantiles, history.assumed.kind
        if total:
            actual, quantiles = actual.sum(1, keepdims=True), backtest.totals[:, None]
        known = ~np.isnan(actual)
        self.windows, self.steps = np.nonzero(known)
        self.series, self.origins = backtest.series[self.windows], backtest.origins[self.windows]

        def gaussian(rule: Floats) -> Distribution:
            centre, deviation = rule[..., 0], rule[..., 1]
            if total:
                centre, deviation = centre.sum(1, keepdims=True), rule[:, :1, 2]
            knots = centre[known, None] + deviation[known, None] * special.ndtri(LEVELS)
            return kind.distribution(LEVELS, knots)

        rules = {NAIVE: backtest.naive, AVERAGE: backtest.average}
        baselines = {name: gaussian(rule) for name, rule in rules.items() if rule is not None}
        y, belief = actual[known], kind.distribution(LEVELS, quantiles[known])
        scale = _scales(history)[self.series] * (backtest.actual.shape[1] if total else 1)
        self.own = belief.crps(y) / scale
        self.others = {name: each.crps(y) / scale for name, each in baselines.items()}
        self.best = min(baselines, key=lambda name: self.others[name].mean())
        self.cases = EvalSet(
            panel.table(self.series, self.origins + self.steps, history.known),
            Prediction.of(belief),
            Observation(y),
            belief,
            baselines[self.best],
            np.ones(len(y)),
            *clusterings(self.series, self.origins, self.steps, self.windows),
            rounds=self.origins,
            baselines=baselines,
        ).with_stronger_blocks()

    def score(self, rule: str) -> Score:
        other, rows = self.others[rule], self.cases.rows
        model, gain = (rows.estimate(RowValues(each)) for each in (self.own, other - self.own))
        return Score.of("scaled CRPS", model, float(other.mean()), gain)

    def coverage(self, cells: Ints) -> dict[int, Estimate]:
        """For the rows of each cell, the share inside the interval."""
        cases = self.cases
        inside = 1.0 * (np.abs(pit(cases.belief, cases.outcome) - 0.5) <= LEVEL / 2)
        return share_estimates(inside, cells, cases.weights, cases.blocks)

    def by_step(self) -> tuple[StepScore, ...]:
        covered = self.coverage(self.steps)
        scores = pd.DataFrame({"own": self.own, "naive": self.others[NAIVE]})
        means = scores.groupby(self.steps).mean().itertuples()
        return tuple(StepScore(step + 1, own, naive, covered[step]) for step, own, naive in means)


def clusterings(
    series: Ints, origins: Ints, steps: Ints, windows: Ints
) -> tuple[Ints, Ints | None]:
    """Errors go together within a series' windows, and across series at one time."""
    many = len(np.unique(series)) >= _MIN_BLOCKS
    times: Ints = origins + steps
    count = len(np.unique(origins))
    # Cutting so few windows into stretches would count one shared shock several times.
    if count >= _MIN_BLOCKS or 1 < count < MIN_ORIGINS or not steps.any():
        times = origins
    else:
        times = (times - times.min()) * _MIN_BLOCKS // (np.ptp(times) + 1)
    within, across = (pd.factorize(each)[0] for each in (series if many else windows, times))
    return within, across if across.any() else None


def _scales(history: History) -> Floats:
    """Each series' mean seasonal change, or else its mean step; infinite if it never changed."""
    season, values = history.cycle, history.values
    changes = np.nan_to_num(nan_mean(np.abs(values[:, season:] - values[:, :-season]).T))
    steps = np.nan_to_num(nan_mean(np.abs(np.diff(values)).T))
    scale = np.where(changes > 0, changes, steps)
    return np.where(scale > 0, scale, np.inf)


def judge(
    backtest: Backtest,
    panel: Panel,
    history: History,
    costs: Costs | None,
    total: bool,
    target: str | None,
    weights: dict[str, float],
    horizon: int,
) -> ForecastVerdict:
    steps, notes = _Judged(backtest, panel, history, False), []
    if total and np.isnan(backtest.actual).any(axis=1).all():
        notes.append("Every backtest has a gap, so the steps are judged in place of their totals.")
        total = False
    judged = _Judged(backtest, panel, history, True) if total else steps
    cases, record = judged.cases, FitRecord(Roles(target), history.assumed.kind)

    def shared(cases: EvalSet, costs: Costs | None) -> Verdict:
        split = "Each forecast saw nothing past its origin, and any limits hold at each origin."
        sample = cases.sample(SAMPLE_ROWS, 0)
        return build_verdict(
            record,
            [cases],
            sample,
            costs,
            rows=len(cases),
            target=target,
            fresh=False,
            split=split,
            seed=0,
        )

    if costs is None:
        verdict = shared(cases, None)
    else:
        costs = as_costs(costs).for_outcome(None)
        # A limit is for one origin's forecasts of all the series, of which these may be a sample.
        active = history.active[:, np.unique(judged.origins) - panel.start - 1].sum(axis=0).mean()
        scaled = costs.scaled(len(cases), max(round(active * (judged.steps.max() + 1)), 1))
        try:
            verdict = shared(_as_in_the_past(cases, costs, list(panel.attributes), notes), scaled)
            assert verdict.costs
            checks = replace(verdict.costs, description=tuple(costs.describe()))
            verdict = replace(verdict, costs=checks)
        except CostsError as problem:
            verdict = shared(cases, None)
            notes.append(f"The decisions could not be backtested: {problem}")
    origins = len(np.unique(judged.origins))
    verdict = replace(
        verdict,
        scores=(judged.score(judged.best), *verdict.scores),
        baseline=judged.best,
        members=tuple(MemberWeight(n, w, None) for n, w in weights.items() if w >= _MIN_WEIGHT),
        warnings=(*verdict.warnings, *notes, *_doubts(backtest, origins, horizon)),
    )
    losses = np.bincount(steps.windows, steps.own - steps.others[NAIVE], len(backtest.series))
    largest, worst = draw_fans(backtest, panel, history, losses.astype(float))
    return ForecastVerdict(
        **vars(verdict),
        total=total,
        series=len(np.unique(judged.series)),
        origins=origins,
        score=judged.score(NAIVE),
        covered=judged.coverage(0 * judged.steps)[0],
        steps=steps.by_step(),
        largest=largest,
        worst=worst,
    )


def _doubts(backtest: Backtest, origins: int, horizon: int) -> Iterator[str]:
    if (length := backtest.actual.shape[1]) < horizon:
        yield (
            f"The history is so short that the backtests reach only {counted(length, 'step')} "
            f"ahead, of the {horizon} forecast."
        )
    if origins < MIN_ORIGINS:
        yield f"The history has room for backtests from only {counted(origins, 'origin')}."
    if backtest.censored.any():
        yield (
            f"{percent(backtest.censored.mean()).capitalize()} of the backtests' outcomes are "
            "censored, and were drawn from the forecasts above their bounds. So these figures hold "
            "only if the model is right about what censoring hides."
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
    results = pd.concat([pd.DataFrame(columns), summary], axis=1)
    keys = panel.table(rows.series, rows.target)
    keys.columns = [f"{name} (input)" if name in results else name for name in keys]
    return pd.concat([keys, results], axis=1)


def _as_in_the_past(cases: EvalSet, costs: Costs, fixed: list[str], notes: list[str]) -> EvalSet:
    """The rows without today's stock, which is among the `fixed` columns. It adds to `notes`."""
    table = cases.data
    for name in costs.columns:
        if (found := match_column(name, table.columns)) is None or table[found].isna().any():
            raise CostsError(f"the costs use {name!r}, whose past values the model lacks.")
    used = filter(None, (match_column(name, fixed) for name in costs.columns))
    if stock := [name for name in used if _is_stock(name, costs, table)]:
        cases = replace(cases, data=table.assign(**dict.fromkeys(stock, 0.0)))
        notes.append(
            f"The backtests take {listed(list(map(repr, stock)))} as 0, since today's stock was "
            "not there in the past. To carry stock from period to period, use `prudent order`."
        )
    return cases


def _is_stock(name: str, costs: Costs, table: pd.DataFrame) -> bool:
    """Whether one more of this column moves a kink of the cost as one more of the quantity does."""
    if not costs.quantity or table[name].dtype.kind not in "iuf":
        return False
    now, more = (
        read_columns(costs.inputs, each, len(table))
        for each in (table, table.assign(**{name: table[name] + 1}))
    )
    one = np.ones(1)
    for switch in costs.quantity.loss.switches:
        if switch.uses(QUANTITY) and switch.uses(OUTCOME):
            ordered = switch(now, quantity=2 * one, outcome=one)
            stocked = switch(more, quantity=one, outcome=one)
            if (
                np.allclose(ordered, stocked)
                and (ordered != switch(now, quantity=one, outcome=one)).all()
            ):
                return True
    return False
