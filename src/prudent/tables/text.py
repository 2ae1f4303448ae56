"""Opens a text file, whatever its encoding and compression."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from prudent.errors import TableError, warn

HEAD_BYTES = 2**21
GZIP = b"\x1f\x8b"

# Given more code pages, chardet takes a few accents for a rare one, and £ for a Cyrillic letter.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp932", "gb18030"),
)


@dataclass(frozen=True)
class TextFile:
    path: Path
    name: str
    encoding: str
    compressed: bool

    @classmethod
    def detect(cls, path: Path, name: str, encoding: str | None) -> "TextFile":
        import chardet

        with path.open("rb") as file:
            compressed = file.read(2) == GZIP
        if encoding is None:
            with cls(path, name, "utf-8", compressed).bytes() as file:
                head = file.read(HEAD_BYTES)
            found = chardet.detect(head, max_bytes=HEAD_BYTES, include_encodings=_ENCODINGS)
            if found["encoding"] is None:
                raise TableError(
                    f"{name} is not text, Parquet or a workbook. If it is text, name its encoding "
                    "with --encoding, such as utf-16-le."
                )
            encoding = found["encoding"].lower().replace("ascii", "utf-8")
            if not encoding.startswith("utf"):
                warn(f"{name} is read as {encoding}. If letters look wrong, give --encoding.")
        return cls(path, name, encoding, compressed)

    @contextmanager
    def bytes(self) -> Iterator[IO[bytes]]:
        try:
            with gzip.open(self.path) if self.compressed else self.path.open("rb") as file:
                yield file  # type: ignore[misc]
        except UnicodeError as error:
            raise self.wrong_encoding() from error
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise TableError(f"{self.name} is cut short or damaged. Copy it again.") from error

    @contextmanager
    def open(self) -> Iterator[IO[str]]:
        """The text, with no byte-order mark and each line's ending as written."""
        codec = "utf-8-sig" if self.encoding.lower() in ("utf-8", "utf8") else self.encoding
        with self.bytes() as file:
            yield io.TextIOWrapper(file, codec, newline="")

    def wrong_encoding(self) -> TableError:
        return TableError(
            f"{self.name} is not {self.encoding} text throughout. Name its encoding with "
            "--encoding, such as cp1252 for a file saved on Windows, or save it as UTF-8."
        )
