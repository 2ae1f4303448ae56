"""Figures of an explanation's Shapley values."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from prudent.errors import PrudentError
from prudent.explanation.result import Explanation
from prudent.numerics.settings import check_whole
from prudent.phrases import counted, number
from prudent.report.canvas import BLUE, MUTED, ORANGE, category_canvas

_MAX_BARS = 10


def plot_contributions(explanation: Explanation, row: int | None = None) -> Figure:
    """A waterfall from the baseline to the value of the row at this position.

    Without a row, each column's mean absolute contribution over all the rows.
    """
    if row is None:
        return _mean_sizes(explanation.importance.head(_MAX_BARS))
    check_whole("row", row, 0)
    if row >= len(explanation.value):
        raise PrudentError(f"row is a position below {len(explanation.value)}, not {row}.")
    amounts = explanation.contributions.iloc[row].sort_values(key=abs, ascending=False)
    shown, rest = amounts.iloc[: _MAX_BARS - 1], amounts.iloc[_MAX_BARS - 1 :]
    names, steps = [explanation.facts(row)[name] for name in shown.index], shown.to_numpy()
    if len(rest):
        names, steps = [*names, counted(len(rest), "other column")], np.r_[steps, rest.sum()]
    baseline, subject = explanation.baseline.iloc[row], explanation.records()[row]["explains"]
    with category_canvas(names, subject.removeprefix("the ")) as (figure, axes):
        axes.use_sticky_edges = False
        starts, colours = baseline + np.cumsum(steps) - steps, np.where(steps > 0, BLUE, ORANGE)
        bars = axes.barh(range(len(steps)), steps, 0.62, left=starts, color=colours)
        axes.bar_label(
            bars, [f"+{number(s)}" if s > 0 else number(s) for s in steps], padding=3, size=8.5
        )
        axes.axvline(baseline, color=MUTED, linewidth=1, linestyle=(0, (3, 3)))
        axes.axvline(explanation.value.iloc[row], color=MUTED, linewidth=1, zorder=0.9)
        axes.margins(x=0.25)
    return figure


def _mean_sizes(sizes: pd.Series) -> Figure:
    with category_canvas(list(sizes.index), "Mean size of contribution") as (figure, axes):
        axes.barh(range(len(sizes)), sizes, 0.62, color=BLUE)
    return figure
