"""Splits CSV text into cells. Arrow's parser does all of it, so one set of rules applies."""

import re
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)")
_OPEN_CHARACTERS = 10_000  # A longer open cell is likelier a \" that was not understood.


def parse(
    text: str, separator: str, width: int, *, last: bool = False
) -> tuple[pa.Table, dict[int, list[str]], str]:
    """The rows of `width` cells; the others, by position; and a final row left open by a quote.

    Empty lines count as rows, so that a position gives a line number. Unless the text is the
    `last` of its file, a cell may go on beyond it.
    """
    written = text if text.endswith(("\n", "\r")) else f"{text}\n"
    text = _as_rfc_4180(written, separator, last)
    # This makes a row that is too wide: on its own, or as the end of a row whose quote it closes.
    sentinel = 'x"' + separator * width
    table, (*uneven, end) = _read(text + sentinel, separator, width)
    by_width: dict[int, list[Any]] = {}
    for row in uneven:
        by_width.setdefault(row.actual_columns, []).append(row)
    cells: dict[int, list[str]] = {}
    for count, rows in by_width.items():
        found, _ = _read("".join(f"{row.text}\n" for row in rows), separator, count)
        columns = (column.to_numpy() for column in found.columns)
        cells |= {row.number - 1: values for row, *values in zip(rows, *columns, strict=True)}
    if (unclosed := end.text.removesuffix(sentinel)) and text != written:
        # It goes back as it was written, since only the whole row shows which rule it follows.
        unclosed = "".join(_LINE.findall(written)[-len(_LINE.findall(unclosed)) :])
    return table, dict(sorted(cells.items())), unclosed


def split_rows(text: str, separator: str) -> list[list[str]]:
    """The complete rows of a short text, whatever their widths."""
    table, uneven, _ = parse(text, separator, 1)
    single = iter(table[0].to_pylist())
    return [uneven.get(i) or [next(single)] for i in range(len(table) + len(uneven))]


def _read(text: str, separator: str, width: int) -> tuple[pa.Table, list[Any]]:
    data, names, uneven = text.encode(), [str(i) for i in range(width)], []

    def set_aside(row: Any) -> str:
        uneven.append(row)
        return "skip"

    table = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
        csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    return table, uneven


def _as_rfc_4180(text: str, separator: str, last: bool) -> str:
    r"""In rows that break the standard, turn \" into "" and drop spaces before an opening quote."""
    if '"' not in text or not ('\\"' in text or ' "' in text):
        return text
    ends = rf"{separator}\r\n"
    cell = rf'(?:"(?:[^"]++|"")*+"|[^"{ends}]*+)'
    # RE2 is several times as fast, and needs no possessive quantifiers to run in linear time.
    whole = rf"\A(?:{cell}[{ends}])*\z".replace("++", "").replace("*+", "*")
    if pc.match_substring_regex(pa.scalar(text.encode(), pa.large_binary()), whole).as_py():
        return text
    standard = rf"(?<![^\r\n])(?:{cell}(?:[{separator}]{cell})*+[\r\n])++"
    if not last:
        # A row that keeps to the standard as far as this batch goes may go on doing so.
        begun = rf'(?:{cell}[{separator}])*+"(?:[^"]|""){{0,{_OPEN_CHARACTERS}}}+\Z'
        standard += rf"|(?<![^\r\n]){begun}"
    close = rf'"(?= *[{ends}])' + ("" if last else r"|\Z")
    loose = rf'(?<![^{ends}]) *+("(?:[^"\\]++|\\.|"")*+(?:{close}))'

    def rewrite(found: re.Match[str]) -> str:
        if '\\"' not in (found[1] or ""):
            return found[1] or found[0]
        return re.sub(r'\\([\\"])', lambda pair: pair[1].replace('"', '""'), found[1])

    return re.sub(f"{standard}|{loose}", rewrite, text, flags=re.DOTALL)
