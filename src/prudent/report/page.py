"""The elements of a report page, and their rendering as HTML."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import jinja2
from markupsafe import Markup
from matplotlib.figure import Figure

from prudent.report.canvas import WIDTH, as_svg


@dataclass(frozen=True)
class Thumbnail:
    """A small JPEG in base 64, and its file's name."""

    jpeg: str
    name: str


@dataclass(frozen=True)
class Grid:
    """A table. The first `words` columns are aligned left, and the rest right as numbers.

    A cell is text, a thumbnail, or the heights from 0 to 1 of a sparkline histogram.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[str | Thumbnail | Sequence[float]]]
    words: int = 1


@dataclass(frozen=True)
class Panel:
    """A title, a line on how to read it, and a figure, a table or a list of sentences."""

    title: str
    how: str
    figure: Figure | None = None
    grid: Grid | None = None
    lines: Sequence[str] = ()

    @property
    def wide(self) -> bool:
        if self.figure is not None:
            return self.figure.get_figwidth() > WIDTH
        return self.grid is not None and len(self.grid.header) > 4

    @property
    def svg(self) -> Markup:
        # matplotlib has escaped every piece of text within.
        return Markup(as_svg(self.figure, self.title) if self.figure else "")


@dataclass(frozen=True)
class Section:
    title: str
    panels: Sequence[Panel]


@dataclass(frozen=True)
class Tile:
    """One headline figure."""

    name: str
    value: str
    remark: str = ""


@dataclass(frozen=True)
class Page:
    """The answer first, then the evidence. Sentences that are also `warnings` show only there."""

    kind: str
    title: str
    tiles: Sequence[Tile]
    sentences: Sequence[str]
    warnings: Sequence[str]
    sections: Sequence[Section]

    def html(self) -> str:
        return _template().render(page=self)


@cache
def _template() -> jinja2.Template:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("prudent.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    ).get_template("page.html")
