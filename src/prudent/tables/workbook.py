"""Reads one sheet of a workbook."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from prudent.errors import TableError, suggest, warn
from prudent.tables.header import HEAD_ROWS, find_header
from prudent.tables.options import Reading
from prudent.tables.words import caseless, spell


class Sheet:
    """A sheet's cells with the types that the workbook gives them. It is held in memory."""

    separator = None

    def __init__(self, path: Path, name: str, reading: Reading) -> None:
        from python_calamine import CalamineError, CalamineWorkbook

        try:
            with path.open("rb") as file:
                book = CalamineWorkbook.from_filelike(file)
            sheet = _choose(book, name, reading.sheet)
            # Keeping the empty area keeps the rows' numbers as Excel shows them.
            rows = sheet.to_python(skip_empty_area=False)
        except BaseException as error:
            # A date out of all range makes calamine panic, with an error that cannot be imported.
            if not isinstance(error, CalamineError) and type(error).__name__ != "PanicException":
                raise
            raise TableError(
                f"Cannot read {name} as a workbook ({error}). Save it again as .xlsx, "
                "without a password; unpack a zip archive first."
            ) from error
        header = find_header(rows[: HEAD_ROWS + (reading.skip or 0)], reading.skip, name)
        grid = np.array(rows[header:], dtype=object)
        # A cell merged downwards applies to all its rows, but calamine fills only the first.
        for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
            if header < top < len(rows) and left < grid.shape[1]:
                grid[top - header : bottom - header + 1, left] = rows[top][left]
        filled = np.frompyfunc(lambda cell: bool(str(cell).strip()), 1, 1)(grid).astype(bool)
        grid[grid == ""] = None
        lines, columns = np.flatnonzero(filled.any(axis=1))[1:], filled.any(axis=0)
        self.headers = [
            cell if isinstance(cell, str) else "" if cell is None else spell(cell)
            for cell in grid[0, columns]
        ]
        # A workbook stores every number as a float.
        body = np.frompyfunc(_whole, 1, 1)(grid[lines][:, columns])
        index = pd.Index(header + 1 + lines, name="line")
        self._cells = pd.DataFrame(body, index, self.headers, dtype=object)
        self.rows = len(lines)

    def chunks(self, rows: int) -> Iterator[pd.DataFrame]:
        for start in range(0, self.rows, rows):
            yield self._cells.iloc[start : start + rows]


def _whole(cell: Any) -> Any:
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15 else cell


def _choose(book: Any, name: str, sheet: str | None) -> Any:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    sheets = [entry for entry in book.sheets_metadata if entry.typ == SheetTypeEnum.WorkSheet]
    titles = [entry.name for entry in sheets]
    if sheet is not None:
        known = {str(i + 1): title for i, title in enumerate(titles)}
        known |= {caseless(title): title for title in titles}
        if caseless(sheet) not in known:
            raise TableError(f"{name} has no sheet {sheet!r}. {suggest(sheet, titles)}")
        return book.get_sheet_by_name(known[caseless(sheet)])
    shown = [entry.name for entry in sheets if entry.visible == SheetVisibleEnum.Visible]
    filled = [found for found in map(book.get_sheet_by_name, shown) if found.height]
    if not filled:
        raise TableError(f"{name} is empty. It needs a header of column names, and rows below.")
    tables = [found for found in filled if found.height > 1 and found.width > 1] or filled
    if len(tables) > 1:
        raise TableError(
            f"{name} has tables on the sheets {', '.join(repr(found.name) for found in tables)}. "
            "Choose one with --sheet (in Python, read_table's sheet=)."
        )
    if len(filled) > 1:
        warn(f"{name}: the sheet {tables[0].name!r} is read. Choose another with --sheet.")
    return tables[0]
