"""Reads a file that was given to the page, and writes its results as `prudent decide` does."""

import hashlib
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path

import pandas as pd

from prudent.errors import PrudentError
from prudent.server.bodies import MAX_ROWS, Record
from prudent.server.fields import Fields, as_json
from prudent.server.refusal import RequestError
from prudent.tables import Reading, Schema, Source
from prudent.tables.frames import match_column
from prudent.tables.notes import gathering
from prudent.tables.source import Batch
from prudent.tables.writing import appending

_CALLED = "The file"


def read_cases(content: bytes, reading: Reading, fields: Fields) -> Record:
    """The rows, with the fields typed as the command line would and the rest as written."""
    with _opened(content, reading) as (source, notes):
        frame = _cases(source, fields).frame
    # Recording under this key makes sure that a file is recorded once.
    return _reply(frame, notes) | {"key": f"file-{hashlib.sha256(content).hexdigest()}"}


def read_any(content: bytes, reading: Reading) -> Record:
    """The rows of any table, such as one of outcomes: typed, and also as `written`."""
    with _opened(content, reading) as (source, notes):
        frame = source.read(Schema(())).frame
        written = source.read(ignore=source.names).frame
    return _reply(frame, notes) | {"written": as_json(written.to_dict("records"))}


def with_results(
    content: bytes,
    reading: Reading,
    fields: Fields,
    decide: Callable[[pd.DataFrame], pd.DataFrame],
    ending: str,
) -> bytes:
    """The file's rows with their results appended, in the format that has this ending."""
    with _opened(content, reading) as (source, _):
        batch = _cases(source, fields)
        return appended(source, batch.cells, decide(batch.frame), ending)


def appended(source: Source, cells: pd.DataFrame, results: pd.DataFrame, ending: str) -> bytes:
    with tempfile.TemporaryDirectory(prefix="prudent-") as folder:
        output = Path(folder) / f"results.{ending}"
        with appending(source, output) as writer:
            writer.write(cells, results)
        return output.read_bytes()


@contextmanager
def _opened(content: bytes, reading: Reading) -> Iterator[tuple[Source, list[str]]]:
    """The file as a source. The list is filled with the notes on reading it when the block ends."""
    notes: list[str] = []
    with tempfile.TemporaryDirectory(prefix="prudent-") as folder, gathering() as gathered:
        path = Path(folder) / "upload"
        path.write_bytes(content)
        try:
            source = Source(path, reading)
            _check_length(source)
            yield source, notes
        except RequestError:
            raise
        except PrudentError as error:
            raise RequestError(str(error).replace(str(path), _CALLED)) from None
        notes += [note.replace(str(path), _CALLED) for note in gathered.values()]


def _check_length(source: Source) -> None:
    count = 0
    for cells in source.chunks():
        count += len(cells)
        if count > MAX_ROWS:
            raise RequestError(
                f"The file has over {MAX_ROWS:,} rows. Split it into smaller files.",
                status=HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
            )


def _cases(source: Source, fields: Fields) -> Batch:
    found = {match_column(name, source.names) for name in fields.columns}
    schema = fields.schema.without_absent(fields.optional, source.names)
    return source.read(schema, ignore=set(source.names) - found)


def _reply(frame: pd.DataFrame, notes: list[str]) -> Record:
    """`lines` are the file's own line numbers; in a format with no lines, the rows' from 1."""
    lines = frame.index if frame.index.name == "line" else range(1, len(frame) + 1)
    return {
        "rows": as_json(frame.to_dict("records")),
        "notes": notes,
        "columns": list(frame.columns),
        "lines": as_json(list(lines)),
    }
