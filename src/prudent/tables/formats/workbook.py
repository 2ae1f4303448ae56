"""Reads one sheet of a workbook."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

import numpy as np
import pandas as pd

from prudent.errors import TableError, suggest
from prudent.tables.cells import AmbiguityError
from prudent.tables.formats.footer import without_footnotes
from prudent.tables.formats.header import HEAD_ROWS, extent, find_header
from prudent.tables.formats.sheet_checks import check_extent, check_formulas
from prudent.tables.notes import note
from prudent.tables.options import Reading
from prudent.tables.words import caseless, spell


class Sheet:
    """A sheet's cells with the types that the workbook gives them. It is held in memory."""

    separator = None

    def __init__(self, path: Path, name: str, reading: Reading) -> None:
        sheet, rows = _load(path, name, reading.sheet)
        head = [
            rows.get(i, []) for i in range(HEAD_ROWS + min(reading.skip or 0, max(rows, default=0)))
        ]
        header = find_header(head, reading.skip, name)
        lines = np.array([line for line in rows if line >= header])
        grid = np.array([rows[line] for line in lines], dtype=object)
        # A cell merged downwards applies to all its rows, but calamine fills only the first.
        for (top, left), (bottom, _) in _merged_ranges(sheet):
            if top > header and top in rows and left < grid.shape[1]:
                grid[slice(*np.searchsorted(lines, [top, bottom + 1])), left] = rows[top][left]
        filled = np.frompyfunc(lambda cell: bool(str(cell).strip()), 1, 1)(grid).astype(bool)
        grid[grid == ""] = None
        grid = grid[:, filled.any(axis=0)]
        self.headers = [
            cell if isinstance(cell, str) else "" if cell is None else spell(cell)
            for cell in grid[0]
        ]
        # A workbook stores every number as a float.
        body = np.frompyfunc(_whole, 1, 1)(grid[1:])
        cells = pd.DataFrame(body, pd.Index(lines[1:] + 1, name="line"), self.headers, dtype=object)
        if len(self.headers) == 1:  # an empty cell is then a row with a gap
            every = pd.RangeIndex(header + 2, lines[-1] + 2, name="line")
            cells = cells.reindex(every).astype(object).where(lambda found: found.notna(), None)
        self._cells = [*without_footnotes([cells], name), cells][0]
        self.rows = len(self._cells)

    def chunks(self, rows: int) -> Iterator[pd.DataFrame]:
        for start in range(0, self.rows, rows):
            yield self._cells.iloc[start : start + rows]


def _load(path: Path, name: str, wanted: str | None) -> tuple[Any, dict[int, list[Any]]]:
    """The sheet, and its rows that hold something, by their position from the top."""
    from python_calamine import (
        CalamineError,
        CalamineWorkbook,
        MergedCellsNotSupported,
        PasswordError,
    )

    def open_sheet(title: str) -> Any:
        check_extent(path, name, title)
        try:
            return book.get_sheet_by_name(title, load_merged_cells=True)
        except MergedCellsNotSupported:  # in .ods
            return book.get_sheet_by_name(title, load_merged_cells=False)

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        sheet = _choose(book, open_sheet, name, wanted)
        check_formulas(path, name, sheet.name)
        margin = [""] * sheet.start[1] if sheet.height else []
        return sheet, {
            line: margin + row
            for line, row in enumerate(sheet.iter_rows() if sheet.height else ())
            if row.count("") < len(row) and extent(row)
        }
    except PasswordError as error:
        raise TableError(f"{name} has a password. Save a copy without one.") from error
    except BaseException as error:
        # A date out of all range makes calamine panic, with an error that cannot be imported.
        if not isinstance(error, CalamineError) and type(error).__name__ != "PanicException":
            raise
        # A workbook with a password is wrapped in the container of the old .xls format.
        hint = (
            "unpack any other zip archive first" if is_zipfile(path) else "leave off any password"
        )
        raise TableError(
            f"Cannot read {name} as a workbook ({error}). Save it again as .xlsx; {hint}."
        ) from error


def _merged_ranges(sheet: Any) -> list[Any]:
    from python_calamine import MergedCellsNotSupported

    try:
        return list(sheet.merged_cell_ranges)
    except MergedCellsNotSupported:
        return []


def _whole(cell: Any) -> Any:
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15 else cell


def _choose(book: Any, open_sheet: Callable[[str], Any], name: str, sheet: str | None) -> Any:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    sheets = [entry for entry in book.sheets_metadata if entry.typ == SheetTypeEnum.WorkSheet]
    titles = [entry.name for entry in sheets]
    if sheet is not None:
        known = {str(i + 1): title for i, title in enumerate(titles)}
        known |= {caseless(title): title for title in titles}
        if caseless(sheet) not in known:
            raise TableError(f"{name} has no sheet {sheet!r}. {suggest(sheet, titles)}")
        return open_sheet(known[caseless(sheet)])
    shown = [entry.name for entry in sheets if entry.visible == SheetVisibleEnum.Visible]
    filled = [found for found in map(open_sheet, shown) if found.height]
    if not filled:
        raise TableError(f"{name} is empty. It needs a header of column names, and rows below.")
    tables = [found for found in filled if found.height > 1 and found.width > 1] or filled
    if len(tables) > 1:
        raise AmbiguityError(
            f"{name} has tables on the sheets {', '.join(repr(found.name) for found in tables)}. "
            "Choose one with --sheet (in Python, read_table's sheet=)."
        )
    if len(filled) > 1:
        note(
            f"{name} sheet",
            f"{name}: the sheet {tables[0].name!r} is read. Choose another with --sheet.",
        )
    return tables[0]
