"""Figures of forecasts: fans, and the backtests by step."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from prudent.forecasting.fans import Band, Fan
from prudent.forecasting.verdict import LEVEL, ForecastVerdict
from prudent.report import canvas as style
from prudent.report.canvas import BLUE, INK, MUTED, ORANGE, add_legend, canvas


def plot_fan(fan: Fan, target: str | None = None) -> Figure:
    """A series' history, with the median and the 80% and 95% intervals of its forecasts."""
    with canvas("", target or "", height=2.9) as (figure, axes):
        entries = [(axes.plot(fan.times, fan.values, color=INK, linewidth=1)[0], "History")]
        for band, name, shade in (
            (fan.backtest, "Backtest", ORANGE),
            (fan.forecast, "Forecast", BLUE),
        ):
            if band is not None:
                entries.append((_draw_band(axes, band, shade), name))
        if fan.times.dtype.kind == "M":
            locator: Any = axes.xaxis.get_major_locator()
            locator.minticks, locator.maxticks = 3, dict.fromkeys(locator.maxticks, 6)
        add_legend(figure, entries)
    return figure


def plot_step_coverage(verdict: ForecastVerdict) -> Figure:
    """How often the 80% interval held the outcome, at each step ahead."""
    steps, shares = zip(*((each.step, each.covered) for each in verdict.steps), strict=True)
    with canvas("Steps ahead", "Outcomes inside") as (figure, axes):
        ends = [share.lower for share in shares], [share.upper for share in shares]
        axes.fill_between(steps, *ends, color=BLUE, alpha=0.18, lw=0)
        axes.plot(steps, [share.value for share in shares], "o-", color=BLUE, linewidth=1.1)
        axes.set_ylim(0, 1.02)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        style.reference_line(axes, "across", LEVEL)
        style.in_percent(axes.yaxis)
    return figure


def plot_step_scores(verdict: ForecastVerdict) -> Figure:
    """The score at each step ahead, beside the seasonal naive rule's."""
    steps = [each.step for each in verdict.steps]
    with canvas("Steps ahead", "Scaled CRPS") as (figure, axes):
        (own,) = axes.plot(steps, [each.score for each in verdict.steps], "o-", color=BLUE)
        (rule,) = axes.plot(steps, [each.naive for each in verdict.steps], "s--", color=MUTED)
        axes.set_ylim(bottom=0)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        add_legend(figure, [(own, "Model"), (rule, "Seasonal naive")])
    return figure


def _draw_band(axes: Axes, band: Band, shade: str) -> Any:
    lowest, low, median, high, highest = band.quantiles.T
    single = len(median) == 1
    for ends in (lowest, highest), (low, high):
        draw: Any = axes.vlines if single else axes.fill_between
        draw(band.times, *ends, color=shade, alpha=0.2, linewidth=6 * single)
    return axes.plot(band.times, median, "o" if single else "-", color=shade, linewidth=1.4)[0]
