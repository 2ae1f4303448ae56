"""The sections of a verdict's page on groups, and on comparisons with other rules."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from prudent.evaluation.review import tables
from prudent.evaluation.review.parts import Breakdown
from prudent.evaluation.verdict import Verdict
from prudent.report.canvas import BLUE, category_canvas
from prudent.report.page import Grid, Panel, Section

_DRAWN_GROUPS = 24
_INTERVALS = "95% intervals are in brackets."


def review_sections(verdict: Verdict) -> Iterator[Section]:
    compared = [table for each in verdict.comparisons for table in tables.of_comparison(each)]
    how = f"Who would be treated differently, and what the model saves on them. {_INTERVALS}"
    yield Section("Against other rules", [_panel(table, how) for table in compared])
    for breakdown in verdict.groups:
        panels = [_panel(table, _INTERVALS) for table in tables.of_breakdown(breakdown)]
        yield Section(f"By {breakdown.column}", [_figure_panel(breakdown), *panels])


def _panel(table: tables.TextTable, how: str) -> Panel:
    return Panel(table.title, how, grid=Grid(table.header, table.rows, table.words))


def _figure_panel(breakdown: Breakdown) -> Panel:
    first = breakdown.groups[0]
    field, name = "absolute_error", "Mean absolute error"
    if first.cost or first.error_rate:
        field, name = ("cost", "Cost per row") if first.cost else ("error_rate", "Error rate")
    how = (
        "Lines are 95% intervals. Groups may differ in their true risk, so a gap here is a reason "
        "to look closer, and no proof of unfair treatment."
    )
    return Panel(f"{name}, by {breakdown.column}", how, _intervals(breakdown, field, name))


def _intervals(breakdown: Breakdown, field: str, name: str) -> Figure:
    largest = sorted(breakdown.groups, key=lambda group: -group.rows)[:_DRAWN_GROUPS]
    groups = [group for group in breakdown.groups if group in largest]
    estimates = [getattr(group, field) for group in groups]
    value, lower, upper = np.array([(each.value, each.lower, each.upper) for each in estimates]).T
    with category_canvas([group.name for group in groups], name) as (figure, axes):
        known = np.flatnonzero(np.isfinite(upper - lower))
        axes.hlines(known, lower[known], upper[known], color=BLUE, linewidth=1.4)
        axes.plot(value, range(len(groups)), "o", color=BLUE)
    return figure
