"""Figures of a model itself: its members, its columns, its predictions and its decisions."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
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
    canvas,
    colour,
    dots,
    in_percent,
    key,
    line_style,
    listing,
    point_style,
    shares_by_name,
)

MOST_COLUMNS = 15


def plot_members(verdict: Verdict) -> Figure:
    """Each member's weight in the blend."""
    if not verdict.members:
        raise PrudentError("This verdict is of a single model, which has no members to draw.")
    return shares_by_name({member.name: member.weight for member in verdict.members}, "Weight")


def plot_importance(verdict: Verdict) -> Figure:
    """How much worse the held-out score is without each column, for up to fifteen."""
    shown = verdict.importance[:MOST_COLUMNS]
    if not shown:
        raise PrudentError("This verdict has no importances. Evaluate with importance=True.")
    places, losses = range(len(shown)), [entry.loss for entry in shown]
    label = f"Rise in {verdict.scores[0].name}"
    with listing([entry.column for entry in shown], label) as (figure, axes):
        shades = [BLUE if loss.lower > 0 else "#b9c2cb" for loss in losses]
        axes.barh(places, [loss.value for loss in losses], 0.62, color=shades)
        ends = np.array([(loss.lower, loss.upper) for loss in losses])
        axes.hlines(places, *ends.T, color=INK, linewidth=1)
        axes.axvline(0, color=MUTED, linewidth=1)
    return figure


def plot_dependence(dependence: pd.DataFrame) -> Figure:
    """The result of `partial_dependence`: class probabilities, or the mean within quantiles."""
    chances = [name for name in dependence if name.startswith("p_")]
    levels = sorted((name for name in dependence if name.startswith("q_")), key=_level)
    if not chances and "mean" not in dependence:
        raise PrudentError("Pass the frame that partial_dependence returns.")
    column, outcome = str(dependence.index.name), "Probability" if chances else "Outcome"
    bands = list(zip(levels[: len(levels) // 2], reversed(levels), strict=False))
    if dependence.index.dtype.kind not in "iufM":
        with listing(list(map(str, dependence.index)), outcome) as (figure, axes):
            _by_level(figure, axes, dependence, chances, bands)
        return figure
    dependence = dependence.sort_index()
    with canvas(column, outcome) as (figure, axes):
        entries: list[tuple[object, str]] = []
        for index, name in enumerate(chances or ["mean"]):
            (line,) = axes.plot(dependence.index, dependence[name], **line_style(index))
            entries.append((line, name.removeprefix("p_")))
        for depth, (low, high) in enumerate(bands):
            shade = _tint(BLUE, 0.16 + 0.3 * depth / len(bands))
            band = axes.fill_between(dependence.index, dependence[low], dependence[high], fc=shade)
            entries.append((band, _span(low, high)))
        if chances:
            axes.set_ylim(-0.02, 1.02)
            in_percent(axes.yaxis)
        key(figure, entries)
    return figure


def plot_regions(regions: Regions) -> Figure:
    """The action taken at each point of a plane, under the rows. A rejected zone is hatched."""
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
            rows.append((dots(axes, x, y, len(regions.codes), **point_style(code)), label))
        axes.grid(False)
        key(figure, [*zones, *rows], room=24)
    return figure


def _by_level(
    figure: Figure,
    axes: Axes,
    dependence: pd.DataFrame,
    chances: list[str],
    bands: list[tuple[str, str]],
) -> None:
    places, axes.use_sticky_edges = np.arange(len(dependence)), False
    entries: list[tuple[object, str]] = []
    for index, name in enumerate(chances or ["mean"]):
        (line,) = axes.plot(dependence[name], places, ls="none", ms=6, **point_style(index))
        entries.append((line, name.removeprefix("p_")))
    for depth, (low, high) in enumerate(bands):
        shade = _tint(BLUE, 0.16 + 0.3 * depth / len(bands))
        widths = dependence[high] - dependence[low]
        bars = axes.barh(places, widths, 0.55, left=dependence[low], color=shade)
        entries.append((bars, _span(low, high)))
    if chances:
        axes.set_xlim(-0.03, 1.03)
        in_percent(axes.xaxis)
    key(figure, entries)


def _level(name: str) -> float:
    return float(name.removeprefix("q_"))


def _span(low: str, high: str) -> str:
    return f"{100 * _level(low):g}–{100 * _level(high):g}%"


def _tint(shade: str, strength: float) -> tuple[float, float, float]:
    red, green, blue = 1 - strength * (1 - np.array(to_rgb(shade)))
    return red, green, blue
