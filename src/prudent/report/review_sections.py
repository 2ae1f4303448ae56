"""The sections of a verdict's page on groups, and on comparisons with other rules."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from prudent.evaluation.review import tables, wording
from prudent.evaluation.review.parts import Breakdown
from prudent.evaluation.verdict import Verdict
from prudent.report.canvas import BLUE, category_canvas
from prudent.report.page import Grid, Panel, Section

_DRAWN_GROUPS = 24
_INTERVALS = "95% intervals are in brackets."


def review_sections(verdict: Verdict) -> Iterator[Section]:
    how = f"Who would be treated differently, and what the model saves on them. {_INTERVALS}"
    panels = []
    for each in verdict.claimed:
        where = f" {wording.contrast(each.most_changed)}" if each.most_changed else ""
        panels += [_panel(table, how + where) for table in tables.of_comparison(each)]
    yield Section("Against other rules", panels)
    for breakdown in verdict.groups:
        findings = Panel("Findings", "", lines=list(wording.of_breakdown(breakdown, verbose=True)))
        panels = [_panel(each, _INTERVALS) for each in tables.of_breakdown(breakdown, verbose=True)]
        yield Section(f"By {breakdown.column}", [findings, _figure_panel(breakdown), *panels])


def _panel(table: tables.TextTable, how: str) -> Panel:
    return Panel(table.title, how, grid=Grid(table.header, table.rows, table.words))


def _figure_panel(breakdown: Breakdown) -> Panel:
    first = breakdown.groups[0]
    name = "Error rate" if first.error_rate else "Mean absolute error"
    if first.cost:
        name = "Profit per row" if breakdown.has_profits else "Cost per row"
    how = (
        "Lines are 95% intervals. Groups may differ in their true risk, so a gap here is a reason "
        "to look closer, and no proof of unfair treatment."
    )
    return Panel(f"{name}, by {breakdown.column}", how, _intervals(breakdown, name))


def _intervals(breakdown: Breakdown, name: str) -> Figure:
    largest = sorted(breakdown.groups, key=lambda group: -group.rows)[:_DRAWN_GROUPS]
    groups = [group for group in breakdown.groups if group in largest]
    found = (group.cost or group.error_rate or group.absolute_error for group in groups)
    estimates = [-each if breakdown.has_profits else each for each in found if each]
    value, lower, upper = np.array([(each.value, each.lower, each.upper) for each in estimates]).T
    with category_canvas([group.name for group in groups], name) as (figure, axes):
        known = np.flatnonzero(np.isfinite(upper - lower))
        axes.hlines(known, lower[known], upper[known], color=BLUE, linewidth=1.4)
        axes.plot(value, range(len(groups)), "o", color=BLUE)
    return figure
