"""Figures of what a verdict's decisions cost."""

import numpy as np
from matplotlib.figure import Figure

from prudent.errors import PrudentError
from prudent.evaluation.verdict import Verdict
from prudent.evaluation.verdict.parts import CostChecks
from prudent.report.canvas import (
    BLUE,
    MUTED,
    ORANGE,
    add_legend,
    canvas,
    category_canvas,
    in_percent,
    reference_line,
    share_bars,
)

MAX_LINES = 16


def plot_actions(verdict: Verdict) -> Figure:
    """The share of rows given each action, or a histogram of the quantities chosen."""
    costs = _costs(verdict)
    if chosen := costs.quantities:
        with canvas("Quantity chosen", "Share of rows") as (figure, axes):
            axes.stairs(chosen.shares, chosen.edges, fill=True, color=BLUE, alpha=0.85)
            in_percent(axes.yaxis)
        return figure
    uses = sorted(costs.actions, key=lambda use: -use.share)[:MAX_LINES]
    return share_bars({use.action: use.share for use in uses}, "Share of rows")


def plot_threshold(verdict: Verdict) -> Figure:
    """The forecast and realised cost of using one threshold for all rows."""
    curve = _costs(verdict).threshold
    with canvas(curve.axis[:1].upper() + curve.axis[1:], "Cost per row") as (figure, axes):
        (realised,) = axes.plot(curve.thresholds, curve.realised, color=BLUE, zorder=3)
        (forecast,) = axes.plot(curve.thresholds, curve.forecast, "--", color=ORANGE)
        policy = reference_line(axes, "across", curve.policy)
        add_legend(
            figure, [(realised, "Realised"), (forecast, "Forecast"), (policy, "Least-cost actions")]
        )
    return figure


def plot_sensitivity(verdict: Verdict) -> Figure:
    """The saving over the best constant action when each cost is halved or doubled.

    Of many changes, those that move the saving most are shown.
    """
    costs = _costs(verdict)
    usual = costs.savings[0].saving.value
    moves = np.array([change.saving - usual for change in costs.sensitivity])
    shown = np.sort(np.argsort(-np.abs(moves), kind="stable")[:MAX_LINES])
    names = [costs.sensitivity[index].change.removeprefix("cost of ") for index in shown]
    with category_canvas(names, "Saving per row", room=30) as (figure, axes):
        colours = [BLUE if move > 0 else ORANGE for move in moves[shown]]
        axes.use_sticky_edges = False
        axes.barh(range(len(names)), moves[shown], 0.62, left=usual, color=colours)
        axes.axvline(usual, color=MUTED, linewidth=1)
    return figure


def _costs(verdict: Verdict) -> CostChecks:
    if verdict.costs is None:
        raise PrudentError("This verdict has no costs to draw. Evaluate a Policy, or pass costs.")
    return verdict.costs
