"""The matplotlib style and drawing functions that all figures share, and their export to SVG."""

import io
import re
import unicodedata
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any, Literal

import numpy as np
from matplotlib import font_manager, style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from prudent.phrases import percent

INK, MUTED, FAINT = "#1f2933", "#66727f", "#e4e8ec"
# Okabe and Ito's colours, which stay apart with colour blindness. Dashes and markers do the same
# job on a printer without colour.
BLUE, ORANGE, GREEN, RED = "#0072b2", "#e69f00", "#009e73", "#d55e00"
_COLOURS = (BLUE, ORANGE, GREEN, "#cc79a7", RED, "#56b4e9", "#3d3d3d", "#9a8f3c")
_MARKERS = "os^DvPX"
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))

WIDTH = 4.6
"""In inches. At this width, text keeps its size both on a phone and two abreast on a page."""

_STYLE = {
    "axes.axisbelow": True,
    "axes.edgecolor": "#aab3bc",
    "axes.formatter.limits": (-4, 7),
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.labelcolor": INK,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "date.converter": "concise",
    "font.size": 10,
    "grid.color": FAINT,
    "grid.linewidth": 0.7,
    "legend.columnspacing": 1.2,
    "legend.frameon": False,
    "legend.handlelength": 1.6,
    "legend.handletextpad": 0.5,
    "lines.linewidth": 1.8,
    "lines.markersize": 4.5,
    "text.color": INK,
    **{f"{axis}tick.color": "#aab3bc" for axis in "xy"},
    **{f"{axis}tick.labelcolor": "#47535f" for axis in "xy"},
}
_CJK_FONTS = ("Noto Sans CJK JP", "Hiragino Sans", "Yu Gothic", "Microsoft YaHei")
# More points than the first overlap; more than the second make the SVG large.
_OPAQUE_POINTS, _VECTOR_POINTS = 150, 400


class NotebookFigure(Figure):
    """A figure that shows itself in a notebook without pyplot."""

    def _repr_svg_(self) -> str:
        return as_svg(self)


@contextmanager
def blank_figure(height: float, width: float = WIDTH) -> Iterator[Figure]:
    """An empty figure. Draw inside the block, where no setting of the user's applies."""
    with _style():
        yield NotebookFigure((width, height), layout="constrained")


@contextmanager
def canvas(
    xlabel: str = "", ylabel: str = "", height: float = 3.3, width: float = WIDTH
) -> Iterator[tuple[Figure, Axes]]:
    """A `blank_figure` with one pair of labelled axes."""
    with blank_figure(height, width) as figure:
        axes = figure.add_subplot()
        axes.set(xlabel=label_text(xlabel, 54), ylabel=label_text(ylabel, 36))
        axes.locator_params(nbins=6)
        yield figure, axes


@contextmanager
def category_canvas(
    names: Sequence[str], xlabel: str, room: int = 24
) -> Iterator[tuple[Figure, Axes]]:
    """A `canvas` with a categorical y axis: the names at y = 0, 1, … from the top."""
    with canvas(xlabel, height=0.85 + 0.29 * max(len(names), 2)) as (figure, axes):
        axes.set_yticks(range(len(names)), [label_text(name, room) for name in names])
        axes.set_ylim(max(len(names), 1) - 0.4, -0.6)
        axes.locator_params("x", nbins=4)
        axes.tick_params("y", length=0, labelcolor=INK)
        axes.grid(False, axis="y")
        axes.spines["left"].set_visible(False)
        yield figure, axes


def share_bars(shares: Mapping[str, float], xlabel: str) -> Figure:
    """A horizontal bar chart of shares, each labelled with its percentage."""
    with category_canvas(list(shares), xlabel) as (figure, axes):
        bars = axes.barh(range(len(shares)), list(shares.values()), 0.62, color=BLUE)
        axes.bar_label(bars, [percent(share) for share in shares.values()], padding=4)
        axes.set_xlim(0, 1.2 * max(shares.values()) or 1)
        axes.set_xticks([])
        axes.spines["bottom"].set_visible(False)
    return figure


def label_text(text: object, room: int = 24) -> str:
    """A user's text as a label: one line, at most `room` characters wide, with mathtext escaped."""
    line = " ".join(re.sub(r"[\x00-\x1f\x7f]", " ", str(text)).split())
    widths = np.cumsum([1 + (unicodedata.east_asian_width(char) in "WF") for char in line])
    if line and widths[-1] > room:
        # Names that share a start tend to differ at the end, so the middle goes.
        start, end = np.searchsorted(widths, [room * 2 // 3, widths[-1] - room // 3 + 2])
        line = f"{line[: start + 1]}…{line[end + 1 :]}"
    return line.replace("$", r"\$")


def line_style(index: int) -> dict[str, Any]:
    return {"color": colour(index), "linestyle": _DASHES[index % len(_DASHES)]}


def point_style(index: int) -> dict[str, Any]:
    return {"color": colour(index), "marker": _MARKERS[index % len(_MARKERS)]}


def colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def scatter(axes: Axes, x: Any, y: Any, total: int, size: float = 4.5, **options: Any) -> Artist:
    """A scatter plot. As the `total` on the axes grows, points shrink, fade and are rasterised."""
    thinning = min(1.0, _OPAQUE_POINTS / max(total, 1))
    (points,) = axes.plot(
        x,
        y,
        linestyle="none",
        markersize=size * max(thinning**0.25, 0.5),
        markeredgewidth=0,
        alpha=0.35 + 0.45 * thinning**0.5,
        rasterized=total > _VECTOR_POINTS,
        **{"marker": "o", **options},
    )
    return points


def reference_line(axes: Axes, way: Literal["across", "up", "diagonal"], at: float = 0) -> Artist:
    """A dashed grey reference line."""
    line: dict[str, Any] = {"color": MUTED, "linewidth": 1, "linestyle": (0, (3, 3)), "zorder": 1.8}
    if way == "diagonal":
        return axes.axline((0, 0), slope=1, **line)
    return axes.axhline(at, **line) if way == "across" else axes.axvline(at, **line)


def add_legend(figure: Figure, entries: Sequence[tuple[Any, str]], room: int = 34) -> None:
    """A legend above the axes, where it hides nothing, in as few lines as fit."""
    if not entries:
        return
    names = [label_text(name, room) for _, name in entries]
    letters = figure.get_figwidth() * 12.5
    columns = next(
        count
        for count in range(len(names), 0, -1)
        if count == 1
        or sum(max(map(len, part)) + 6 for part in np.array_split(names, count)) <= letters
    )
    # The names go in afterwards, since matplotlib drops those that start with an underscore.
    legend = figure.legend(
        [handle for handle, _ in entries],
        ["-"] * len(names),
        loc="outside upper left",
        ncols=columns,
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)
    for handle in legend.legend_handles:
        if hasattr(handle, "set_markersize") and handle is not None:
            handle.set(markersize=5.5, alpha=1)


def in_percent(*axes: Axis) -> None:
    for axis in axes:
        axis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")


def as_svg(figure: Figure, name: str = "") -> str:
    """An `svg` element whose text is real text, so that a browser can render any writing system.

    Figures with different names share no id, so they can stand on one page.
    """
    buffer = io.StringIO()
    with (
        _style({"svg.fonttype": "none", "svg.hashsalt": name}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
        blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(buffer, format="svg", dpi=170, metadata=blank, facecolor="white")
    svg = buffer.getvalue()
    return re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])


def _style(*more: dict[str, Any]) -> AbstractContextManager[None]:
    return style.context(["default", _STYLE, {"font.family": _fonts()}, *more])


@cache
def _fonts() -> list[str]:
    installed = set(font_manager.fontManager.get_font_names())
    return ["DejaVu Sans", *(name for name in _CJK_FONTS if name in installed), "sans-serif"]
