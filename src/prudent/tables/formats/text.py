"""Opens a text file, gzipped or not. chardet names its encoding, unless the user has."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from prudent.errors import TableError, warn

HEAD_BYTES = 2**21

# Given more code pages, chardet takes a few accents for a rare one, and £ for a Cyrillic letter.
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_ENCODINGS = (*_UNICODE, "cp1252", "cp932", "gb18030")


class TextFile:
    def __init__(self, path: Path, name: str, encoding: str | None, gzipped: bool) -> None:
        import chardet

        self.path, self.name, self._opener = path, name, gzip.open if gzipped else open
        with self._open("rb") as file:
            head = b"" if encoding else file.read(HEAD_BYTES)
        found = chardet.detect(head, max_bytes=HEAD_BYTES, include_encodings=_ENCODINGS)["encoding"]
        self.encoding = (encoding or found or "utf-8").lower().replace("ascii", "utf-8")
        if not encoding and self.encoding not in _UNICODE:
            warn(f"{name} is read as {self.encoding}. If letters look wrong, give --encoding.")

    def open(self) -> Any:
        """The text, with no byte-order mark and each line's ending as written."""
        codec = "utf-8-sig" if self.encoding in ("utf-8", "utf8") else self.encoding
        return self._open("rt", encoding=codec, newline="")

    @contextmanager
    def _open(self, mode: str, **settings: Any) -> Iterator[Any]:
        try:
            with self._opener(self.path, mode, **settings) as file:
                yield file
        except UnicodeError as error:
            raise TableError(
                f"{self.name} is not Parquet, a workbook or {self.encoding} text throughout. If it "
                "is text, name its encoding with --encoding, such as cp1252, or save it as UTF-8."
            ) from error
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise TableError(f"{self.name} is cut short or damaged. Copy it again.") from error
