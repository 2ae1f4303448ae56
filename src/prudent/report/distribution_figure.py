"""A figure of any predictive distribution."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from prudent.distributions import Categorical, Distribution
from prudent.errors import PrudentError
from prudent.numerics.arrays import Floats
from prudent.report.canvas import (
    add_legend,
    canvas,
    category_canvas,
    colour,
    in_percent,
    line_style,
    point_style,
)

MAX_ROWS = 6
MAX_CLASSES = 15
_MAX_STEMS = 60  # more are easier to read as a curve


def plot_distribution(belief: Distribution, names: Sequence[str] | None = None) -> Figure:
    """The first six rows' distributions: bars for classes, stems for atoms, curves for densities.

    Parameters
    ----------
    belief : Distribution
        Index it to pick other rows.
    names : sequence of str, optional
        What to call each row in the legend.
    """
    if not len(belief) or (names is not None and len(names) != len(belief)):
        raise PrudentError("Give a distribution with at least one row, and one name for each.")
    belief = belief[:MAX_ROWS]
    if names is None:
        names = [f"row {row}" for row in range(len(belief))] if len(belief) > 1 else []
    if isinstance(belief, Categorical):
        return _classes(belief, names)
    lows, highs = belief.interval(0.995)
    with canvas("Outcome") as (figure, axes):
        rows = [belief[row] for row in range(len(belief))]
        atoms = [_atoms(row) for row in rows]
        smooth = [masses.sum() < 0.98 for _, masses in atoms]
        # Mass and density have different units, so a mixture of them needs two scales.
        mixed = any(smooth) and any(len(values) for values, _ in atoms)
        stems = axes.twinx() if mixed else axes
        handles = []
        for index, (row, (values, masses)) in enumerate(zip(rows, atoms, strict=True)):
            stems.vlines(values, 0, masses, color=colour(index), alpha=0.5, linewidth=1.2)
            (handle,) = stems.plot(values, masses, ls="none", clip_on=False, **point_style(index))
            if smooth[index]:
                handle = _density(axes, row, lows[index], highs[index], values, index)
            handles.append(handle)
        axes.set_ylabel("Density")
        if mixed or not any(smooth):
            stems.set(ylabel="Probability of exact values" if mixed else "Probability")
            stems.set_ylim(bottom=0)
            stems.grid(not mixed)
            in_percent(stems.yaxis)
        axes.set_ylim(bottom=0)
        add_legend(figure, list(zip(handles, names, strict=False)))
    return figure


def _classes(belief: Categorical, names: Sequence[str]) -> Figure:
    shown = np.sort(np.argsort(-belief.probabilities.max(axis=0), kind="stable")[:MAX_CLASSES])
    labels = [str(label) for label in belief.labels[shown]]
    with category_canvas(labels, "Probability") as (figure, axes):
        figure.set_figheight(figure.get_figheight() + 0.1 * (len(belief) - 1) * len(shown))
        thickness, bars = 0.72 / len(belief), []
        for index, probabilities in enumerate(belief.probabilities[:, shown]):
            values = np.arange(len(shown)) + thickness * (index - (len(belief) - 1) / 2)
            bars.append(axes.barh(values, probabilities, thickness, color=colour(index)))
        axes.set_xlim(0, 1)
        in_percent(axes.xaxis)
        add_legend(figure, list(zip(bars, names, strict=False)))
    return figure


def _atoms(row: Distribution) -> tuple[Floats, Floats]:
    """The point masses and their probabilities; none if there are too many for stems."""
    values = np.unique(row.ppf(np.linspace(0.001, 0.999, 999)))
    masses = row.mass(values)
    kept = (masses > 0) & (np.count_nonzero(masses) <= _MAX_STEMS)
    return values[kept], masses[kept]


def _density(
    axes: Axes, row: Distribution, low: float, high: float, atoms: Floats, index: int
) -> Any:
    edges = np.linspace(low, high, 81)
    if row.mass(row.median())[0] > 0 and not len(atoms):
        # Bins over whole numbers must each hold as many of them.
        edges = np.arange(low - 0.5, high + 1, np.ceil((high - low) / 80))
    below = row.cdf(edges) - (atoms <= edges[:, None]) @ row.mass(atoms)
    middles, heights = (edges[1:] + edges[:-1]) / 2, np.diff(below) / np.diff(edges)
    axes.fill_between(middles, heights, color=colour(index), alpha=0.1, linewidth=0)
    return axes.plot(middles, heights, **line_style(index))[0]
