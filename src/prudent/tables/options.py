"""Options for reading a file, and the dialect in which one is written."""

import codecs
from collections.abc import Collection
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from prudent.errors import TableError

SEPARATORS = (",", ";", "\t", "|")


@dataclass(frozen=True)
class Reading:
    """Settles what a file leaves ambiguous. Whatever is not given is inferred.

    Attributes
    ----------
    sheet : str, optional
        The workbook's sheet, by name or by number from 1.
    decimal : {".", ","}, optional
        The decimal mark. The other is then the thousands mark.
    date_format : str, optional
        How dates are written, such as %d/%m/%Y.
    skip : int, optional
        How many lines are above the header.
    encoding : str, optional
        The text encoding, such as utf-8 or cp1252.
    separator : {",", ";", "\\t", "|"}, optional
        The delimiter of a text table.
    category : collection of str, optional
        Columns of codes, such as postcodes, that are categories whatever they look like.
    query : str, optional
        A SELECT that gives the rows of a database, in place of a table's name.
    """

    sheet: str | None = None
    decimal: Literal[".", ","] | None = None
    date_format: str | None = None
    skip: int | None = None
    encoding: str | None = None
    separator: str | None = None
    _: KW_ONLY
    category: Collection[str] = ()
    query: str | None = None

    def __post_init__(self) -> None:
        names = [self.category] if isinstance(self.category, str) else self.category
        object.__setattr__(self, "category", tuple(names if names is not None else ()))
        if self.separator in ("tab", "\\t"):  # a tab is hard to type in a shell
            object.__setattr__(self, "separator", "\t")
        if self.separator not in (None, *SEPARATORS):
            raise TableError(f"The separator is ',', ';', '|' or tab, not {self.separator!r}.")
        if self.decimal not in (None, ".", ","):
            raise TableError(f"The decimal mark is '.' or ',', not {self.decimal!r}.")
        if self.skip is not None and self.skip < 0:
            raise TableError(f"Cannot skip {self.skip} lines. Give 0 or more.")
        if self.date_format is not None and "%" not in self.date_format:
            raise TableError(
                f"The date format {self.date_format!r} has no % codes. Write one like %d/%m/%Y."
            )
        try:
            "a".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise TableError(
                f"There is no encoding {self.encoding!r}. Try utf-8, cp1252 or utf-16."
            ) from None


@dataclass(frozen=True)
class Dialect:
    """How a text table is written. `marked` asks for the byte-order mark that Excel needs."""

    separator: str = ","
    decimal: str = "."
    marked: bool = False
