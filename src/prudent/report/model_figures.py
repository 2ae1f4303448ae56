"""Figures of a model itself: its members, its columns, its predictions and its decisions."""

import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap, to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from prudent.errors import PrudentError
from prudent.evaluation.verdict import Verdict
from prudent.policy.regions import Regions
from prudent.report.canvas import (
    BLUE,
    INK,
    MUTED,
    add_legend,
    canvas,
    category_canvas,
    colour,
    in_percent,
    line_style,
    point_style,
    scatter,
    share_bars,
)

MAX_COLUMNS = 15


def plot_members(verdict: Verdict) -> Figure:
    """Each member's weight in the blend."""
    if not verdict.members:
        raise PrudentError("This verdict is of a single model, which has no members to draw.")
    return share_bars({member.name: member.weight for member in verdict.members}, "Weight")


def plot_importance(verdict: Verdict) -> Figure:
    """Permutation importance: the rise in held-out loss for each of up to fifteen columns."""
    shown = verdict.importance[:MAX_COLUMNS]
    if not shown:
        raise PrudentError("This verdict has no importances. Evaluate with importance=True.")
    places, losses = range(len(shown)), [entry.loss for entry in shown]
    label = f"Rise in {verdict.scores[0].name}"
    with category_canvas([entry.column for entry in shown], label, room=40) as (figure, axes):
        shades = [BLUE if loss.lower > 0 else "#b9c2cb" for loss in losses]
        axes.barh(places, [loss.value for loss in losses], 0.62, color=shades)
        ends = np.array([(loss.lower, loss.upper) for loss in losses])
        axes.hlines(places, *ends.T, color=INK, linewidth=1)
        axes.axvline(0, color=MUTED, linewidth=1)
    return figure


def plot_dependence(dependence: pd.DataFrame) -> Figure:
    """A partial dependence plot: class probabilities, or the mean within bands of quantiles."""
    classes = [name for name in dependence if name.startswith("p_")]
    levels = sorted((name for name in dependence if name.startswith("q_")), key=_level)
    if not classes and "mean" not in dependence:
        raise PrudentError("Pass the frame that partial_dependence returns.")
    column, outcome = str(dependence.index.name), "Probability" if classes else "Outcome"
    bands = list(zip(levels[: len(levels) // 2], reversed(levels), strict=False))
    numeric = dependence.index.dtype.kind in "iufM"
    table = dependence.sort_index() if numeric else dependence.reset_index(drop=True)
    names = list(map(str, dependence.index))
    with canvas(column, outcome) if numeric else category_canvas(names, outcome) as (figure, axes):
        axes.use_sticky_edges = numeric
        entries: list[tuple[object, str]] = []
        for index, name in enumerate(classes or ["mean"]):
            if numeric:
                (line,) = axes.plot(table.index, table[name], **line_style(index))
            else:
                (line,) = axes.plot(table[name], table.index, ls="none", ms=6, **point_style(index))
            entries.append((line, name.removeprefix("p_")))
        for depth, (low, high) in enumerate(bands):
            shade = _tint(BLUE, 0.16 + 0.3 * depth / len(bands))
            band = (
                axes.fill_between(table.index, table[low], table[high], fc=shade)
                if numeric
                else axes.barh(table.index, table[high] - table[low], 0.55, table[low], color=shade)
            )
            entries.append((band, f"{100 * _level(low):g}–{100 * _level(high):g}%"))
        if classes:
            (axes.set_ylim if numeric else axes.set_xlim)(-0.03, 1.03)
            in_percent(axes.yaxis if numeric else axes.xaxis)
        add_legend(figure, entries)
    return figure


def plot_regions(regions: Regions) -> Figure:
    """Decision regions on two columns, with the rows on top. The reject region is hatched."""
    named = [action for action in regions.actions if action not in regions.labels]
    order = [*regions.labels, *named]
    fills = [
        _tint(MUTED if action in regions.rejecting else colour(order.index(action)), 0.2)
        for action in regions.actions
    ]
    with canvas(*regions.columns, height=4.6, width=5.4) as (figure, axes):
        shades = ListedColormap(fills)
        axes.pcolormesh(
            regions.x, regions.y, regions.chosen, cmap=shades, clim=(-0.5, len(fills) - 0.5)
        ).set_rasterized(True)
        zones = []
        for index in np.unique(regions.chosen):
            action = regions.actions[index]
            hatch = "///" if action in regions.rejecting else None
            if hatch:
                inside = regions.chosen == index
                zone = axes.contourf(regions.x, regions.y, inside, [0.5, 2], colors="none")
                zone.set(hatch=hatch, edgecolor="#9aa5b0", linewidth=0, rasterized=True)
            zones.append(
                (Patch(fc=fills[index], ec="#9aa5b0", lw=0, hatch=hatch), f"choose {action}")
            )
        rows = []
        for code, label in enumerate(regions.labels):
            x, y = regions.points[regions.codes == code].T
            rows.append((scatter(axes, x, y, len(regions.codes), **point_style(code)), label))
        axes.grid(False)
        add_legend(figure, [*zones, *rows], room=24)
    return figure


def _level(name: str) -> float:
    return float(name.removeprefix("q_"))


def _tint(shade: str, strength: float) -> tuple[float, float, float]:
    red, green, blue = 1 - strength * (1 - np.array(to_rgb(shade)))
    return red, green, blue
