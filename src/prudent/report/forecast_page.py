"""The page of `forecast`."""

from collections.abc import Sequence

from prudent.forecasting import Forecast, ForecastVerdict
from prudent.forecasting.verdict import LEVEL, Fan
from prudent.phrases import number, percent
from prudent.report.forecast_figures import plot_fan, plot_step_coverage, plot_step_scores
from prudent.report.model_figures import plot_members
from prudent.report.page import Page, Panel, Section, Tile


def forecast_page(found: Forecast | ForecastVerdict) -> Page:
    verdict, notes = (found.verdict, found.notes) if isinstance(found, Forecast) else (found, [])
    naive = "against {} for the seasonal naive rule"
    score, costs = verdict.score, verdict.costs
    tiles = [
        Tile("Scaled CRPS", number(score.model.value), naive.format(number(score.guess or 0))),
        Tile(f"{LEVEL:.0%} intervals held", percent(verdict.covered.value), "of the outcomes"),
    ]
    method = [Panel("How the table was read", "", lines=notes)] if notes else []
    if costs:
        name, sign = ("Profit", -1) if costs.realised < 0 else ("Cost", 1)
        remark = naive.format(number(sign * costs.saving.cost))
        tiles.insert(0, Tile(f"{name} a row", number(sign * costs.realised), remark))
        method.append(Panel("The costs", "", lines=costs.description))

    def fans(chosen: Sequence[Fan], which: str) -> list[Panel]:
        how = f"The median, in its 80% and 95% intervals. The backtest is the series' {which}."
        return [Panel(fan.name, how, plot_fan(fan, verdict.target)) for fan in chosen]

    backtests = [
        Panel("Score by step", "Lower is better.", plot_step_scores(verdict)),
        Panel("Coverage by step", "It should lie on the dashed line.", plot_step_coverage(verdict)),
        Panel("Members", "Their weights, learnt from backtests.", plot_members(verdict)),
    ]
    return Page(
        kind="forecasting",
        title=f"Forecasts of {verdict.target}" if verdict.target else "Forecasts",
        tiles=tiles,
        sentences=verdict.sentences(),
        warnings=verdict.warnings,
        sections=[
            Section("The largest series", fans(verdict.largest, "latest")),
            Section("The worst series, against the naive rule", fans(verdict.worst, "worst")),
            Section("The backtests", backtests),
            Section("What was assumed", method),
        ],
    )
