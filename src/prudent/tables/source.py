"""A table in a file, a database or a frame, read whole or in batches."""

import copy
import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Callable, Collection, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, Self, TypeAlias

import pandas as pd

from prudent.errors import TableError, suggest
from prudent.tables.atomic import as_path
from prudent.tables.cells import Spelling
from prudent.tables.conventions import Conventions
from prudent.tables.converter import BatchConverter
from prudent.tables.databases.addresses import database_address
from prudent.tables.databases.base import Address
from prudent.tables.databases.spool import Spool
from prudent.tables.databases.sqlite import SQLite
from prudent.tables.decision_log import LoggedDecisions
from prudent.tables.formats.delimited import Delimited
from prudent.tables.formats.footer import checked_for_totals
from prudent.tables.formats.in_memory import InMemory
from prudent.tables.formats.parquet import Parquet
from prudent.tables.formats.picture_folder import PictureFolder, holds_pictures
from prudent.tables.formats.records import JsonLines
from prudent.tables.formats.text import TextFile
from prudent.tables.formats.workbook import Sheet
from prudent.tables.frames import as_frame, batch_rows, check_names
from prudent.tables.options import Dialect, Reading
from prudent.tables.schema import Schema
from prudent.tables.words import spell, unescaped_name
from prudent.tables.zones import without_zones

_ByProgram: TypeAlias = InMemory | LoggedDecisions | Parquet | PictureFolder | Spool
Reader: TypeAlias = _ByProgram | Delimited | JsonLines | Sheet

_GZIP, _WORKBOOKS = b"\x1f\x8b", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_MARKUP = ("<!doctype", "<html", "<?xml", "<table", "<meta", "<style")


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
    query: str | None = None,
) -> pd.DataFrame:
    """Read a table, with its numbers, dates, booleans and gaps typed.

    Parameters
    ----------
    path : str or path
        CSV, TSV or JSON Lines (gzipped or not), Parquet, a folder of Parquet, a workbook, a folder
        of pictures with a subfolder for each label, or "-" for standard input. A database's table
        is "shop.sqlite#orders" or "postgresql://host/shop#orders".
    schema : Schema, optional
        A fitted model's `schema_`. Its columns must be there, and are typed as at fit.
    ignore : collection of str
        Columns to keep exactly as they are written.
    category : collection of str
        Columns of codes, such as postcodes, to be given pandas' `category` dtype.
    sheet, decimal, date_format, skip, encoding, separator : optional
        Settle what the file leaves ambiguous; see `Reading`.
    query : str, optional
        A SELECT that gives the rows of a database, in place of a table's name.

    Raises
    ------
    TableError
        If the file cannot be read in just one way. The message names the cell and the remedy.
    """
    reading = Reading(
        sheet, decimal, date_format, skip, encoding, separator, category=category, query=query
    )
    as_path(path, "The table to read")  # which refuses a frame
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
    path : str, path or DataFrame
        As for `read_table`. Standard input, pipes and a database's rows are copied to a temporary
        file.
    reading : Reading, optional

    Attributes
    ----------
    names : list of str
        The columns' names, without stray spaces.
    added : list of str
        The last of `names`, if they are worked out from the others. They are not written back.
    rows : int or None
        How many rows there are, if the format says so.
    places : list of str
        The files and databases that it is read from, which no output may replace.
    """

    def __init__(
        self, path: str | os.PathLike[str] | pd.DataFrame, reading: Reading | None = None
    ) -> None:
        self.reading = reading or Reading()
        self.reader: Reader
        self.places: list[str] = []
        if isinstance(path, pd.DataFrame):
            self.path, self.name, self.reader = Path("-"), "The table", InMemory(as_frame(path))
        else:
            self.path, self.places = as_path(path, "The table to read"), [os.fspath(path)]
            self.name = "Standard input" if str(path) == "-" else str(path)
            try:
                self.reader = self._open(database_address(path))
            except OSError as error:
                raise TableError(f"Cannot read {self.name}: {error.strerror or error}.") from error
        self._escaped = isinstance(self.reader, Delimited)
        headers = map(unescaped_name, self.reader.headers) if self._escaped else self.reader.headers
        self.names = [spell(name) or f"column {place}" for place, name in enumerate(headers, 1)]
        check_names(self.names)
        self.rows: int | None = self.reader.rows
        self.batch_rows = batch_rows(len(self.names))
        self.added: list[str] = []
        self._add: Callable[[pd.DataFrame], pd.DataFrame] | None = None
        self._narrow: Source | None = None
        self._checked = isinstance(self.reader, _ByProgram)

    def widened(
        self,
        names: list[str],
        add: Callable[[pd.DataFrame], pd.DataFrame],
        category: Collection[str],
        places: list[str],
    ) -> Self:
        """This table with further columns, which `add` works out from each batch's cells.

        `category` names those of them that are categories, and `places` says what `add` reads.
        """
        wider = copy.copy(self)
        for cached in ("_first", "_conventions"):
            vars(wider).pop(cached, None)
        wider.names, wider.added, wider._add = [*self.names, *names], names, add
        check_names(wider.names)
        wider.reading = replace(self.reading, category=[*self.reading.category, *category])
        wider.places, wider.dialect = [*self.places, *places], self.dialect
        wider._narrow = self  # whose temporary file lasts only as long as it does
        return wider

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
        orders = self.reader.orders if isinstance(self.reader, Parquet) else {}
        # A model's own type for a column outranks the file's.
        known = schema.find(self.names) if schema else []
        orders = {n: order for n, order in orders.items() if n in self.names and n not in known}
        converter = BatchConverter.from_sample(
            cells, conventions, schema, only, ignore, [*category, *orders], folder, self._escaped
        )
        return replace(converter, orders=orders)

    def chunks(self) -> Iterator[pd.DataFrame]:
        """The cells as written, in batches of at least one row."""
        return map(self._widen, self.own_chunks())

    def own_chunks(self) -> Iterator[pd.DataFrame]:
        """As `chunks`, without the `added` columns."""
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

    def _widen(self, cells: pd.DataFrame) -> pd.DataFrame:
        return pd.concat([cells, self._add(cells)], axis=1) if self._add else cells

    def _chunks(self) -> Iterator[pd.DataFrame]:
        chunks = filter(len, self.reader.chunks(self.batch_rows))
        if (first := next(chunks, None)) is None:
            raise TableError(f"{self.name} has a header but no rows. Add at least one below it.")
        yield first
        yield from chunks

    @cached_property
    def _first(self) -> pd.DataFrame:
        return self._widen(next(self._chunks()))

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
            point_by_default=commas or isinstance(self.reader, _ByProgram | JsonLines),
        )

    @cached_property
    def _folder(self) -> Path:
        """Where relative paths in the table start from. For a pipe, that is the working folder."""
        if isinstance(self.reader, PictureFolder):
            return self.path.absolute()
        on_disk = self.path.is_dir() or (self.path.is_file() and self.path.parts[1:2] != ("dev",))
        return self.path.absolute().parent if on_disk else Path().absolute()

    def _open(self, address: Address | None) -> Reader:
        if address is None:
            path = self._on_disk()
            # What came through a pipe may be a database too.
            address = database_address(path)
            if address is None:
                return _open_file(path, self.name, self.reading)
        database, whole = address.database, not (address.table or self.reading.query)
        if whole and isinstance(database, SQLite) and database.is_decision_log():
            return LoggedDecisions(database.path, self.name)
        return address.read(self.reading.query)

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
                with tempfile.NamedTemporaryFile(prefix="prudent-", delete=False) as kept:
                    weakref.finalize(self, Path(kept.name).unlink, missing_ok=True)
                    shutil.copyfileobj(pipe, kept)
            except OSError as error:
                raise TableError(
                    f"{self.name} cannot be written to a temporary file: {error.strerror or error}."
                    " Name a file instead, or set TMPDIR to a folder with more room."
                ) from error
        return Path(kept.name)


def _open_file(path: Path, name: str, reading: Reading) -> Reader:
    """The reader for what the file holds, whatever its name says."""
    if reading.query:
        raise TableError(f"{name} is not a database, so it takes no query. Leave out --query.")
    if path.is_dir():
        return PictureFolder(path) if holds_pictures(path) else Parquet(path)
    with path.open("rb") as file:
        start = file.read(5)
    if start[:5] == b"PAR1\x15" or (start[:4] == b"PAR1" and path.suffix.lower() == ".parquet"):
        return Parquet(path)
    if start[:4] in _WORKBOOKS:
        return Sheet(path, name, reading)
    text = TextFile(path, name, reading.encoding, start.startswith(_GZIP))
    with text.open() as lines:
        opening = "".join(lines.read(200).split())
    if opening.lower().startswith(_MARKUP):
        raise TableError(
            f"{name} is a web page or XML, as some programs' .xls exports are. Open it in a "
            "spreadsheet, and save it as .xlsx or CSV."
        )
    if opening.startswith(('{"', '[{"')) or {".jsonl", ".ndjson"} & set(path.suffixes[-2:]):
        return JsonLines(text)
    return Delimited(text, reading)
