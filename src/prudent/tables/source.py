"""A table on disk or on standard input, read whole or in batches."""

import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Collection, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, TypeAlias

import pandas as pd

from prudent.errors import TableError, suggest
from prudent.tables.atomic import as_path
from prudent.tables.cells import Spelling
from prudent.tables.conventions import Conventions
from prudent.tables.converter import BatchConverter
from prudent.tables.decision_log import SQLITE, LoggedDecisions
from prudent.tables.formats.delimited import Delimited
from prudent.tables.formats.footer import checked_for_totals
from prudent.tables.formats.parquet import Parquet
from prudent.tables.formats.picture_folder import PictureFolder, holds_pictures
from prudent.tables.formats.records import JsonLines
from prudent.tables.formats.text import TextFile
from prudent.tables.formats.workbook import Sheet
from prudent.tables.frames import check_names
from prudent.tables.options import Dialect, Reading
from prudent.tables.schema import Schema
from prudent.tables.words import spell
from prudent.tables.zones import without_zones

Reader: TypeAlias = Delimited | LoggedDecisions | Parquet | PictureFolder | JsonLines | Sheet

_BATCH_CELLS = 2**19
_WITHOUT_TOTALS = (LoggedDecisions, Parquet, PictureFolder)
_GZIP, _WORKBOOKS = b"\x1f\x8b", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(
    path: str | os.PathLike[str],
    schema: Schema | None = None,
    *,
    ignore: Collection[str] = (),
    category: Collection[str] = (),
    sheet: str | None = None,
    decimal: Literal[".", ","] | None = None,
    date_format: str | None = None,
    skip: int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
) -> pd.DataFrame:
    """Read a table, with its numbers, dates, booleans and gaps typed.

    Parameters
    ----------
    path : str or path
        CSV, TSV or JSON Lines (gzipped or not), Parquet, a folder of Parquet, a workbook, a folder
        of pictures with a subfolder for each label, or "-" for standard input.
    schema : Schema, optional
        A fitted model's `schema_`. Its columns must be there, and are typed as at fit.
    ignore : collection of str
        Columns to keep exactly as they are written.
    category : collection of str
        Columns of codes, such as postcodes, to be given pandas' `category` dtype.
    sheet, decimal, date_format, skip, encoding, separator : optional
        Settle what the file leaves ambiguous; see `Reading`.

    Raises
    ------
    TableError
        If the file cannot be read in just one way. The message names the cell and the remedy.
    """
    reading = Reading(sheet, decimal, date_format, skip, encoding, separator, category=category)
    ignored = [ignore] if isinstance(ignore, str) else ignore
    frame = Source(path, reading).read(schema, ignore=ignored).frame
    return without_zones(frame.reset_index(drop=True))


@dataclass(frozen=True)
class Batch:
    """Some rows, indexed by line: typed in `frame`, and as written in `cells`."""

    frame: pd.DataFrame
    cells: pd.DataFrame


class Source:
    """A table that can be read any number of times, in bounded memory.

    Parameters
    ----------
    path : str or path
        As for `read_table`. Standard input and pipes are copied to a temporary file.
    reading : Reading, optional

    Attributes
    ----------
    names : list of str
        The columns' names, without stray spaces.
    rows : int or None
        How many rows there are, if the format says so.
    """

    def __init__(self, path: str | os.PathLike[str], reading: Reading | None = None) -> None:
        self.path, self.reading = as_path(path, "The table to read"), reading or Reading()
        self.name = "Standard input" if str(path) == "-" else str(path)
        try:
            self.reader = _open(self._on_disk(), self.name, self.reading)
        except OSError as error:
            raise TableError(f"Cannot read {self.name}: {error.strerror or error}.") from error
        headers = enumerate(self.reader.headers, 1)
        self.names = [spell(header) or f"column {place}" for place, header in headers]
        check_names(self.names)
        self.rows: int | None = self.reader.rows
        self.batch_rows = batch_rows(len(self.names))
        self._checked = isinstance(self.reader, _WITHOUT_TOTALS)

    def read(
        self,
        schema: Schema | None = None,
        *,
        only: Collection[str] | None = None,
        ignore: Collection[str] = (),
    ) -> Batch:
        """The whole table, with types inferred from every row.

        Parameters
        ----------
        schema : Schema, optional
            Columns that must be there, and their types.
        only : collection of str, optional
            The columns that the frame needs beside the schema's; by default, all.
        ignore : collection of str
            Columns that the frame keeps as they are written.
        """
        cells = pd.concat(self.chunks())
        return Batch(self.converter(schema, only, ignore, cells).frame(cells), cells)

    def batches(
        self, schema: Schema | None = None, *, only: Collection[str] | None = None
    ) -> Iterator[Batch]:
        """As `read`, about `batch_rows` at a time. Inferred types come from the first."""
        converter = self.converter(schema, only=only)
        for cells in self.chunks():
            yield Batch(converter.frame(cells), cells)

    def converter(
        self,
        schema: Schema | None = None,
        only: Collection[str] | None = None,
        ignore: Collection[str] = (),
        sample: pd.DataFrame | None = None,
    ) -> BatchConverter:
        """A converter that gives each batch the column types of `sample`, or of the first batch."""
        cells = (self._first if sample is None else sample).set_axis(self.names, axis=1)
        conventions = self._conventions if sample is None else self._conventions_of(cells)
        category, folder = self.reading.category, str(self._folder)
        return BatchConverter.from_sample(
            cells, conventions, schema, only, ignore, category, folder
        )

    def chunks(self) -> Iterator[pd.DataFrame]:
        """The cells as written, in batches of at least one row."""
        if self._checked:
            yield from self._chunks()
        else:
            mark = "," if self.reader.separator == ";" else "."
            spelling = replace(self._stated, usual_decimal=mark)
            yield from checked_for_totals(self._chunks, self.name, spelling)
            self._checked = True

    @cached_property
    def dialect(self) -> Dialect:
        """How to write a text table so that it opens wherever this one does."""
        if not isinstance(self.reader, Delimited):
            return Dialect()
        decimal = self._conventions.decimal(self.names)
        return Dialect(self.reader.separator, decimal, self.reader.file.encoding != "utf-8")

    def _chunks(self) -> Iterator[pd.DataFrame]:
        chunks = filter(len, self.reader.chunks(self.batch_rows))
        if (first := next(chunks, None)) is None:
            raise TableError(f"{self.name} has a header but no rows. Add at least one below it.")
        yield first
        yield from chunks

    @cached_property
    def _first(self) -> pd.DataFrame:
        return next(self._chunks())

    @cached_property
    def _conventions(self) -> Conventions:
        return self._conventions_of(self._first.set_axis(self.names, axis=1))

    def _conventions_of(self, cells: pd.DataFrame) -> Conventions:
        return Conventions(cells, self._stated, self.reader.separator)

    @property
    def _stated(self) -> Spelling:
        # Where commas separate the cells, or a program wrote the file, the decimal mark is a point.
        commas = self.reader.separator == "," and len(self.names) > 1
        return Spelling(
            self.reading.decimal,
            self.reading.date_format,
            point_by_default=commas
            or isinstance(self.reader, LoggedDecisions | Parquet | JsonLines),
        )

    @cached_property
    def _folder(self) -> Path:
        """Where relative paths in the table start from. For a pipe, that is the working folder."""
        if isinstance(self.reader, PictureFolder):
            return self.path.absolute()
        on_disk = self.path.is_dir() or (self.path.is_file() and self.path.parts[1:2] != ("dev",))
        return self.path.absolute().parent if on_disk else Path().absolute()

    def _on_disk(self) -> Path:
        piped = str(self.path) == "-"
        if not piped and not self.path.exists():
            beside = [file.name for file in self.path.parent.glob("*")]
            hint = suggest(self.path.name, beside, "Check the path.")
            raise TableError(f"There is no file {self.name}. {hint}")
        if not piped and (self.path.is_file() or self.path.is_dir()):
            return self.path
        with nullcontext(sys.stdin.buffer) if piped else self.path.open("rb") as pipe:
            try:
                with tempfile.NamedTemporaryFile(prefix="prudent-", delete=False) as copy:
                    weakref.finalize(self, Path(copy.name).unlink, missing_ok=True)
                    shutil.copyfileobj(pipe, copy)
            except OSError as error:
                raise TableError(
                    f"{self.name} cannot be written to a temporary file: {error.strerror or error}."
                    " Name a file instead, or set TMPDIR to a folder with more room."
                ) from error
        return Path(copy.name)


def batch_rows(columns: int) -> int:
    """How many rows make a batch of a few megabytes."""
    return max(200, _BATCH_CELLS // max(columns, 16))


def _open(path: Path, name: str, reading: Reading) -> Reader:
    """The reader for what the file holds, whatever its name says."""
    if path.is_dir():
        return PictureFolder(path) if holds_pictures(path) else Parquet(path)
    with path.open("rb") as file:
        start = file.read(len(SQLITE))
    if start[:5] == b"PAR1\x15" or (start[:4] == b"PAR1" and path.suffix.lower() == ".parquet"):
        return Parquet(path)
    if start == SQLITE:
        return LoggedDecisions(path, name)
    if start[:4] in _WORKBOOKS:
        return Sheet(path, name, reading)
    text = TextFile(path, name, reading.encoding, start.startswith(_GZIP))
    with text.open() as lines:
        opening = "".join(lines.read(200).split())
    if opening.startswith(('{"', '[{"')) or {".jsonl", ".ndjson"} & set(path.suffixes[-2:]):
        return JsonLines(text)
    return Delimited(text, reading)
