"""Reads the bytes of a file that was dropped on the page into rows for the other routes."""

import tempfile
from http import HTTPStatus
from pathlib import Path

from prudent.errors import PrudentError
from prudent.server.fields import MAX_ROWS, Fields, Record, as_json
from prudent.server.refusal import RequestError
from prudent.tables import Source
from prudent.tables.frames import match_column
from prudent.tables.notes import gathering


def read_upload(content: bytes, fields: Fields) -> Record:
    """The rows, with the fields typed as the command line would and the rest as written."""
    with tempfile.TemporaryDirectory(prefix="prudent-") as folder, gathering() as notes:
        path = Path(folder) / "upload"
        path.write_bytes(content)
        try:
            rows = _rows(Source(path), fields)
        except RequestError:
            raise
        except PrudentError as error:
            raise RequestError(str(error).replace(str(path), "The file")) from None
        reworded = [note.replace(str(path), "The file") for note in notes.values()]
    return {"rows": as_json(rows), "notes": reworded}


def _rows(source: Source, fields: Fields) -> list[Record]:
    count = 0
    for cells in source.chunks():
        if (count := count + len(cells)) > MAX_ROWS:
            raise RequestError(
                f"The file has over {MAX_ROWS:,} rows. Use `prudent decide` for it.",
                status=HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
            )
    found = {match_column(name, source.names) for name in fields.columns}
    schema = fields.schema.without_absent(filter(None, fields.optional), source.names)
    return source.read(schema, ignore=set(source.names) - found).frame.to_dict("records")
