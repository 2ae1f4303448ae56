"""The errors and warnings that prudent raises on purpose."""

import difflib
import warnings
from collections.abc import Hashable, Iterable
from typing import Self

__all__ = [
    "ClusterError",
    "CostsError",
    "ModelFileError",
    "PrudentError",
    "PrudentWarning",
    "TableError",
]


class PrudentError(ValueError):
    """A mistake in what was given. The message says what is wrong, where, and how to mend it.

    Attributes
    ----------
    row, column : the index label and the column of the cell at fault, where one is
    """

    row: Hashable | None = None
    column: str | None = None

    def at(self, row: Hashable, column: Hashable | None = None) -> Self:
        self.row, self.column = row, None if column is None else str(column)
        return self


class TableError(PrudentError):
    """A table cannot be read, typed or written as asked."""


class CostsError(PrudentError):
    """Costs are malformed, do not match the outcome, or set impossible limits."""


class ModelFileError(PrudentError):
    """A model cannot be saved, or a model file is damaged or too new."""


class ClusterError(PrudentError):
    """A cluster cannot be reached."""


class PrudentWarning(UserWarning):
    """The result stands, but deserves a second look."""


def warn(message: str) -> None:
    warnings.warn(message, PrudentWarning, stacklevel=3)


def suggest(name: object, known: Iterable[object], otherwise: str | None = None) -> str:
    """A sentence to end an error with: the nearest known name, else `otherwise` or the choices."""
    by_folded = {str(option).casefold(): str(option) for option in known}
    if nearest := difflib.get_close_matches(str(name).casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    if otherwise is not None:
        return otherwise
    shown = ", ".join(repr(option) for option in list(by_folded.values())[:12])
    more = f" and {len(by_folded) - 12} more" if len(by_folded) > 12 else ""
    return f"The choices are {shown}{more}." if shown else "There are none to choose from."
