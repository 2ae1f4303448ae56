"""Figures of the structure in a table."""

from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from prudent.errors import PrudentError
from prudent.exploration.result import Exploration, Pairs
from prudent.numerics.arrays import Ints
from prudent.report.canvas import (
    BLUE,
    INK,
    ORANGE,
    add_legend,
    blank_figure,
    canvas,
    category_canvas,
    in_percent,
    label_text,
    line_style,
    point_style,
    scatter,
)

MAX_LINKS = 12
MAX_COMPONENTS = 20
MAX_LOADED_COMPONENTS = 5


def plot_pairs(exploration: Exploration) -> Figure:
    """Up to four columns of numbers against each other, with each one's density on the diagonal."""
    pairs = exploration.pairs
    if not (count := len(pairs.columns)):
        raise PrudentError("A pair plot needs a column of numbers, and this table has none.")
    side = max(1.45 * count + 0.3, 4.6)
    with blank_figure(0.92 * side if count > 1 else 3.3, side) as figure:
        # The layout takes no account of how far the last column's name reaches.
        figure.set_layout_engine("constrained", rect=(0, 0, 0.97, 1))
        grid = figure.add_gridspec(count, count)
        for row, column in product(range(count), repeat=2):
            if column > row:
                continue
            axes = figure.add_subplot(grid[row, column], xlim=pairs.grids[column, [0, -1]])
            handles = _pair(axes, pairs, row, column)
            _edge_labels(axes, pairs, row, column, room=max(54 // count, 18))
            if row == count - 1 and column == 0 and len(pairs.groups) > 1:
                add_legend(figure, list(zip(handles, pairs.groups, strict=True)), room=30)
    return figure


def plot_information(exploration: Exploration) -> Figure:
    """Mutual information with the target, or without one, between pairs of columns."""
    links = exploration.links[:MAX_LINKS]
    names = [one.column if exploration.target else f"{one.column} · {one.other}" for one in links]
    with category_canvas(names, "Mutual information (nats)", room=32) as (figure, axes):
        axes.barh(range(len(links)), [link.information for link in links], 0.62, color=BLUE)
        axes.set_xlim(0, max(axes.get_xlim()[1], 0.1))
    return figure


def plot_clusters(exploration: Exploration) -> Figure:
    """Rows on their first two principal components, by cluster, with the most unusual ringed."""
    rows = exploration.rows.iloc[exploration.pairs.positions]
    shares = [*exploration.variance, 0, 0]
    across, up = (f"pc{place + 1} ({shares[place]:.0%} of the variance)" for place in range(2))
    with canvas(across, up, height=3.8) as (figure, axes):
        entries = _by_cluster(axes, rows[["pc1", "pc2"]], rows["cluster"].to_numpy())
        unusual = exploration.rows.iloc[[one.position for one in exploration.oddities]]
        _by_cluster(axes, unusual[["pc1", "pc2"]], unusual["cluster"].to_numpy())
        (rings,) = axes.plot(
            unusual["pc1"], unusual["pc2"], "o", ms=9, mfc="none", mec=INK, mew=0.7
        )
        add_legend(figure, [*entries, (rings, "most unusual")])
    return figure


def plot_embedding(exploration: Exploration) -> Figure:
    """A t-SNE map of a sample of the rows, by cluster."""
    if (points := exploration.embedding).empty:
        raise PrudentError("A t-SNE map needs ten rows that vary in two directions or more.")
    clusters = exploration.rows["cluster"].to_numpy()[points.index]
    with canvas(height=3.8) as (figure, axes):
        entries = _by_cluster(axes, points[["x", "y"]], clusters)
        axes.set(xticks=[], yticks=[])
        axes.spines[:].set_visible(False)
        add_legend(figure, entries)
    return figure


def plot_loadings(exploration: Exploration) -> Figure:
    """The correlations of the first components with the columns that they explain best."""
    loadings = exploration.loadings.iloc[:, :MAX_LOADED_COMPONENTS]
    if loadings.empty:
        raise PrudentError("Loadings need a column of numbers, and this table has none.")
    best = loadings.loc[(loadings**2).sum(axis=1).nlargest(MAX_LINKS).index]
    best = best.iloc[np.argsort(best.abs().to_numpy().argmax(axis=1), kind="stable")]
    with category_canvas(list(best.index), "") as (figure, axes):
        shades = LinearSegmentedColormap.from_list("signed", [ORANGE, "white", "#56b4e9"])
        edges = (np.arange(size + 1) - 0.5 for size in best.shape[::-1])
        axes.pcolormesh(*edges, best, cmap=shades, vmin=-1, vmax=1, edgecolors="white")
        for (row, column), value in np.ndenumerate(best.to_numpy().round(2) + 0.0):
            axes.text(column, row, f"{value:.2f}", ha="center", va="center", size=9)
        axes.set_xticks(range(best.shape[1]), best.columns)
        axes.tick_params(length=0)
        axes.grid(False)
        axes.spines["bottom"].set_visible(False)
    return figure


def plot_cluster_count(exploration: Exploration) -> Figure:
    """The BIC of mixtures with each count of clusters that was tried."""
    bic, chosen = exploration.bic, exploration.models["mixture"].n_components_
    with canvas("Clusters", "BIC, less the best", height=3.8) as (figure, axes):
        least = min(bic.values())
        (line,) = axes.plot(list(bic), np.array(list(bic.values())) - least, "o-", color=BLUE)
        (best,) = axes.plot(chosen, bic[chosen] - least, "D", color=ORANGE, markersize=7)
        axes.set_xticks(list(bic))
        axes.yaxis.set_major_formatter("{x:,g}")
        add_legend(figure, [(line, "Tried"), (best, "Chosen")])
    return figure


def plot_variance(exploration: Exploration) -> Figure:
    """The share of variance along each of the first twenty principal components."""
    shares = exploration.variance[:MAX_COMPONENTS]
    places = np.arange(1, len(shares) + 1)
    with canvas("Principal component", "Share of variance") as (figure, axes):
        entries = []
        signal = places <= exploration.dimension
        for part, shade, name in (signal, BLUE, "Stands out"), (~signal, "#b9c2cb", "Like noise"):
            if part.any():
                entries.append((axes.bar(places[part], shares[part], 0.7, color=shade), name))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.set_xlim(0.4, len(shares) + 0.6)
        axes.grid(False, axis="x")
        in_percent(axes.yaxis)
        add_legend(figure, entries)
    return figure


def _by_cluster(axes: Axes, points: pd.DataFrame, clusters: Ints) -> list[tuple[object, str]]:
    """Draws two columns against each other, and gives the legend's entries."""
    parts = ((code, *points.to_numpy()[clusters == code].T) for code in np.unique(clusters))
    return [
        (scatter(axes, x, y, len(points), **point_style(c)), f"cluster {c}") for c, x, y in parts
    ]


def _pair(axes: Axes, pairs: Pairs, row: int, column: int) -> list[object]:
    handles: list[object] = []
    for code in range(len(pairs.groups)):
        if row == column:
            grid, density = pairs.grids[row], pairs.densities[row, code]
            style = line_style(code)
            axes.fill_between(grid, density, color=style["color"], alpha=0.12, linewidth=0)
            handles += axes.plot(grid, density, linewidth=1.2, **style)
        else:
            x, y = pairs.values[pairs.codes == code][:, [column, row]].T
            # Smaller groups go on top.
            style = {"zorder": 2 + 1 / (len(x) + 1), **point_style(code)}
            handles.append(scatter(axes, x, y, len(pairs.codes), size=3.6, **style))
    axes.set_ylim(*((0, None) if row == column else pairs.grids[row, [0, -1]]))
    return handles


def _edge_labels(axes: Axes, pairs: Pairs, row: int, column: int, room: int) -> None:
    """Scales along the left and the bottom only. A density's height has none."""
    lowest = row == len(pairs.columns) - 1
    for axis, place, shown in (axes.xaxis, column, lowest), (axes.yaxis, row, column == 0 < row):
        axis.set_major_locator(MaxNLocator(3))
        if np.ptp(pairs.grids[place]) > 8000:
            axis.set_major_formatter(EngFormatter(sep=""))
        axis.set_tick_params(labelsize=9, label1On=shown, tick1On=shown)
        if shown:
            axis.set_label_text(label_text(pairs.columns[place], room), size=9)
    if row == column:
        axes.set_yticks([])
        axes.spines["left"].set_visible(False)
    if row == 0 and not lowest:
        axes.set_ylabel(label_text(pairs.columns[0], room), size=9)
