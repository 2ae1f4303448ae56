"""How results show themselves in a notebook: sentences and tables, as HTML with no script."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from html import escape
from typing import Any

from prudent.phrases import counted

_MAX_ROWS, _MAX_COLUMNS, _MAX_LETTERS = 20, 12, 200
_POSITIVE, _NEGATIVE = "#5aa3cd", "#e9a06b"  # both can be seen on a light theme and a dark one
_BAR = (
    '<div style="width:10em">'
    '<div style="height:1em;margin-left:{:.1%};width:{:.1%};background:{}"></div></div>'
)


@dataclass(frozen=True)
class Listing:
    """A table of `columns` by name, such as a frame. The one named by `bars` is also drawn."""

    caption: str
    columns: Mapping[Any, Iterable[Any]]
    bars: str | None = None

    @classmethod
    def of(
        cls, caption: str, rows: Iterable[Mapping[str, Any]], bars: str | None = None
    ) -> "Listing":
        """From one mapping for each row."""
        rows = list(rows)
        return cls(
            caption, {name: [row[name] for row in rows] for name in rows[0]} if rows else {}, bars
        )

    def html(self) -> str:
        given = [(name, list(cells)) for name, cells in self.columns.items()]
        if not given or not (rows := len(given[0][1])):
            return ""
        columns = []
        for name, cells in given[:_MAX_COLUMNS]:
            side = "left" if any(isinstance(cell, str) for cell in cells) else "right"
            texts = [str(name), *map(_text, cells[:_MAX_ROWS])]
            columns.append([(side, escape(text)) for text in texts])
            if name == self.bars:
                columns.append([("left", bar) for bar in ["", *_bars(cells[:_MAX_ROWS])]])
        header, *body = zip(*columns, strict=True)
        hidden = {"more row": rows - _MAX_ROWS, "more column": len(given) - _MAX_COLUMNS}
        more = " and ".join(counted(count, noun) for noun, count in hidden.items() if count > 0)
        return (
            f"<p><b>{escape(self.caption)}</b>{more and f' ({more} not shown)'}</p>"
            f'<table style="margin-left:0"><thead>{_line(header, "th")}</thead>'
            f"<tbody>{''.join(_line(cells, 'td') for cells in body)}</tbody></table>"
        )


class Displayed:
    """Gives a class its notebook display: its `sentences()`, unless `_display` says otherwise."""

    def _display(self: Any) -> Iterable[str | Listing]:
        return self.sentences()

    def _repr_html_(self) -> str:
        return as_html(self._display())


def as_html(parts: Iterable[str | Listing]) -> str:
    body = "".join(f"<p>{escape(p)}</p>" if isinstance(p, str) else p.html() for p in parts)
    # Or MathJax would typeset whatever stands between two dollar signs in a user's text.
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def format_cell(value: Any) -> str:
    """A table cell: four significant digits, and empty for a missing value."""
    if not isinstance(value, float) or math.isnan(value):
        return "" if value is None or isinstance(value, float) else str(value)
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"


def _text(cell: Any) -> str:
    return text if len(text := format_cell(cell)) <= _MAX_LETTERS else f"{text[:_MAX_LETTERS]}…"


def _bars(cells: list[Any]) -> list[str]:
    values = [0.0 if cell is None or not math.isfinite(cell) else float(cell) for cell in cells]
    low = min(0.0, *values)
    span = max(0.0, *values) - low or 1.0
    return [
        _BAR.format(
            (min(value, 0) - low) / span,
            abs(value) / span,
            _NEGATIVE if value < 0 else _POSITIVE,
        )
        for value in values
    ]


def _line(cells: Iterable[tuple[str, str]], tag: str) -> str:
    inner = "".join(f'<{tag} style="text-align:{side}">{html}</{tag}>' for side, html in cells)
    return f"<tr>{inner}</tr>"
