"""Opens a text file, gzipped or not. chardet names its encoding, unless the user has."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import filterfalse, islice
from pathlib import Path
from typing import Any

from prudent.errors import TableError
from prudent.tables.notes import note

HEAD_BYTES = 2**21

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_CODE_PAGES = (
    *("cp1252", "cp1250", "cp1254", "cp1257", "cp1251", "koi8-r", "cp866", "cp1253", "cp1255"),
    *("cp1256", "cp874", "cp932", "gb18030", "cp949", "big5hkscs"),
)
# A few accents or signs fit many code pages this closely, and the Western one is the commonest.
_WESTERN, _CLOSE_SHARE, _CLOSE_MARGIN = "cp1252", 0.8, 0.015
_TELLING_LINES = 1000
_BETWEEN_WORDS = re.compile(rb"[\0-/:-?]+")


class TextFile:
    def __init__(self, path: Path, name: str, encoding: str | None, gzipped: bool) -> None:
        import chardet

        self.path, self.name, self._opener = path, name, gzip.open if gzipped else open
        with self._open("rb") as file:
            head = b"" if encoding else file.read(HEAD_BYTES)
        found = chardet.detect_all(
            _telling_part(head),
            ignore_threshold=True,
            include_encodings=_UNICODE + _CODE_PAGES,
            compat_names=False,
        )
        least = _CLOSE_SHARE * found[0]["confidence"] - _CLOSE_MARGIN
        close = [each["encoding"] or "utf-8" for each in found if each["confidence"] >= least]
        best, *others = sorted(close, key=lambda page: page != _WESTERN)
        self.encoding = (encoding or best).lower().replace("ascii", "utf-8")
        if not encoding and self.encoding not in _UNICODE:
            doubt = f", though it could be {' or '.join(others[:2])}" if others else ""
            note(
                f"{name} encoding",
                f"{name} is read as {best}{doubt}. If letters look wrong, give --encoding.",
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


def _telling_part(head: bytes) -> bytes:
    """The words that are not ASCII, which a table's English and numbers would outvote."""
    if b"\0" in head:  # UTF-16 and UTF-32 cannot be cut at single bytes.
        return head
    lines = islice(filterfalse(bytes.isascii, head.splitlines()), _TELLING_LINES)
    words = _BETWEEN_WORDS.split(b",".join(lines))
    return b",".join(word for word in dict.fromkeys(words) if not word.isascii())
