"""Opens a text file, gzipped or not. chardet names its encoding, unless the user has."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from prudent.errors import TableError
from prudent.tables.cells import AmbiguityError
from prudent.tables.notes import note

HEAD_BYTES = 2**21

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# Given more code pages, chardet takes a few accents for a rare one, and £ for a Cyrillic letter.
_USUAL = (*_UNICODE, "cp1252", "cp932", "gb18030")
# In these, whole words lie beyond ASCII. chardet is shown just those words, as the English and the
# numbers around them would outvote them.
_SCRIPTS = (
    *_USUAL,
    "cp1251",
    "koi8-r",
    "cp866",
    "cp949",
    "big5",
    "cp874",
    "cp1253",
    "cp1255",
    "cp1256",
)
_WORD = re.compile(rb"[\x80-\xff]{2}[\x40-\xff]*")
_ASCII = bytes(range(128))
_MIN_CONFIDENCE = 0.05


class TextFile:
    def __init__(self, path: Path, name: str, encoding: str | None, gzipped: bool) -> None:
        import chardet

        self.path, self.name, self._opener = path, name, gzip.open if gzipped else open
        with self._open("rb") as file:
            head = b"" if encoding else file.read(HEAD_BYTES)
        words = [] if b"\0" in head else _WORD.findall(head)
        mostly = 2 * sum(map(len, words)) > len(head.translate(None, _ASCII))
        # Western words may have two accents in a row, but hardly three.
        foreign = mostly and any(word[2:3] >= b"\x80" for word in words)
        sample, choices = (b" ".join(dict.fromkeys(words)), _SCRIPTS) if foreign else (head, _USUAL)
        found = chardet.detect(sample, max_bytes=HEAD_BYTES, include_encodings=choices)
        if foreign and found["confidence"] < _MIN_CONFIDENCE:
            raise AmbiguityError(
                f"{name} is not UTF-8, and has too few words to tell its encoding by. Name that "
                "with --encoding, such as cp1251 or cp949, or save the file as UTF-8."
            )
        self.encoding = (encoding or found["encoding"] or "utf-8").lower().replace("ascii", "utf-8")
        if not encoding and self.encoding not in _UNICODE:
            note(
                f"{name} encoding",
                f"{name} is read as {self.encoding}. If letters look wrong, give --encoding.",
            )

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
