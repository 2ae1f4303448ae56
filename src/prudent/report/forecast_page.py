"""The page of `forecast`: any verdict's, after the fans and the backtests by step."""

from collections.abc import Sequence
from dataclasses import replace

from prudent.forecasting import Forecast, ForecastVerdict
from prudent.forecasting.fans import Fan
from prudent.report.forecast_figures import plot_fan, plot_step_coverage, plot_step_scores
from prudent.report.page import Page, Panel, Section
from prudent.report.verdict_page import verdict_page


def forecast_page(found: Forecast | ForecastVerdict) -> Page:
    verdict, notes = (found.verdict, found.notes) if isinstance(found, Forecast) else (found, [])

    def fans(chosen: Sequence[Fan], which: str) -> list[Panel]:
        how = f"The median, in its 80% and 95% intervals. The backtest is the series' {which}."
        return [Panel(fan.name, how, plot_fan(fan, verdict.target)) for fan in chosen]

    by_step = [
        Panel("Score by step", "Lower is better.", plot_step_scores(verdict)),
        Panel("Coverage by step", "It should lie on the dashed line.", plot_step_coverage(verdict)),
    ]
    page = verdict_page(verdict, None)
    sections = [
        Section("The largest series", fans(verdict.largest, "latest")),
        Section("The worst series, against the naive rule", fans(verdict.worst, "worst")),
        Section("The backtests", by_step),
        *page.sections,
        Section("What was assumed", [Panel("The table", "", lines=notes)] if notes else []),
    ]
    title = f"Forecasts of {verdict.target}" if verdict.target else "Forecasts"
    return replace(page, title=title, sections=sections)
