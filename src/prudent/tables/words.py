"""Normalises the text of cells: letter case, stray spaces, and the words for a gap."""

import re
import unicodedata
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from prudent.numerics.arrays import Bools, Ints, Labels

_SHEET_ERRORS = (
    *("#n/a", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
    *("#spill!", "#calc!"),
)
_DASHES = ("-", "--", "–", "—", "'-")
_BLANKS = ("", "na", "n/a", "n.a.", "nan", "null", "<na>", "\\n", "?", ".", *_DASHES)

CATEGORY_GAPS = frozenset(
    spelling for word in _BLANKS + _SHEET_ERRORS for spelling in (word, word.upper())
) | {"NaN", "NaT", "Null"}
"""Gaps among categories, spelt exactly: 'Na' is an element, and 'none' an answer."""

GAPS = frozenset(
    (*_BLANKS, *_SHEET_ERRORS, "nat", "none", "nil", "missing", "unknown", "(blank)", "..", "...")
)
"""Gaps among numbers, dates and booleans, after `caseless`."""

UNSPACED = r"\u0e00-\u0eff\u0f00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
"""The letters of scripts that put no space between words, for a class in a regular expression."""

SHORT = 2000
"""For a column of up to this many cells, a call to Arrow costs more than its work on them."""

ESCAPED = r"^'(\s*[=+\-@])"
"""The start of a CSV cell that a leading ' keeps a spreadsheet from running as a formula."""

_FIRST_CELLS = 500
_PLAIN_GAPS, _NULL = pc.SetLookupOptions(pa.array(["", "NA"])), pa.scalar(None)


def spell(value: Any) -> str:
    """A value as text, in NFC and with single spaces; 1.0 is '1'."""
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if isinstance(value, str):
        # Fixed-width exports pad with NUL, which NumPy drops from text and pandas keeps.
        text = unicodedata.normalize("NFC", value).replace("\u200b", "").replace("\0", " ")
        return " ".join(text.split())
    if isinstance(value, float | np.floating) and value.is_integer() and abs(float(value)) < 1e16:
        return str(int(value))
    return str(value)


def caseless(value: Any) -> str:
    """Unicode caseless matching: two spellings of one word have the same key."""
    return unicodedata.normalize("NFKC", spell(value)).casefold()


def category_key(value: Any) -> str:
    """What spellings of one category share: all but letter case, spacing and a final point."""
    return caseless(value).removesuffix(".")


def is_text(array: pa.Array) -> bool:
    return bool(pa.types.is_string(array.type) or pa.types.is_large_string(array.type))


def cast_text(text: Any, to: pa.DataType) -> Labels | None:
    """The fast path: Arrow's own cast, or None unless every cell is as a program would write it."""
    if text is None:
        return None
    if len(text) > SHORT:
        # Arrow takes as long to fail as to succeed, so a few cells go first.
        if (first := cast_text(text[:_FIRST_CELLS], to)) is None:
            return None
        if not np.isnan(first).any():  # Looking for gaps takes half as long as the cast.
            with suppress(pa.ArrowInvalid):
                return text.cast(to).to_numpy(zero_copy_only=False).copy()
    gaps = pc.call_function("is_in", [text], _PLAIN_GAPS)
    with suppress(pa.ArrowInvalid):
        values = pc.call_function("if_else", [gaps, _NULL, text]).cast(to)
        return values.to_numpy(zero_copy_only=False).copy()
    return None


def matches(text: pa.Array, pattern: str) -> Bools:
    return pc.match_substring_regex(text, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def may_hold(text: pa.Array | pa.ChunkedArray, letters: str) -> bool:
    """A quick look through a column's bytes, which spares most columns a search cell by cell."""
    stored = (chunk.buffers()[2] for chunk in getattr(text, "chunks", [text]))
    contents = [buffer.to_pybytes() for buffer in stored if buffer]
    return any(letter.encode() in content for content in contents for letter in letters)


def unescaped_name(name: str) -> str:
    return re.sub(ESCAPED, r"\1", name)


def unescaped(cells: pd.Series) -> pd.Series:
    """A text file's column without the marks that were put before what looks like a formula."""
    if not isinstance(cells.dtype, pd.ArrowDtype) or not is_text(text := pa.array(cells)):
        return cells
    if not may_hold(text, "'"):
        return cells
    bare = pc.replace_substring_regex(text, ESCAPED, r"\1")
    return pd.Series(bare, cells.index, cells.dtype, cells.name)


def distinct(values: Any) -> tuple[Ints, Labels]:
    """Each value's position among the distinct values (-1 for a gap), and those values.

    Cells are interpreted once per distinct value, which keeps Python loops off the rows.
    """
    values = values.values if isinstance(values, pd.Series | pd.Index) else values
    try:
        codes, found = pd.factorize(values)
    except TypeError:  # lists and dicts in cells cannot be hashed
        codes, found = pd.factorize(pd.Series(values).map(str, na_action="ignore").values)
    return codes, np.asarray(found, dtype=object)


def per_row(per_value: Any, codes: Ints, gap: Any) -> Labels:
    """Undo `distinct`: one entry per row from one entry per distinct value."""
    return np.append(per_value, np.array([gap], dtype=per_value.dtype))[codes]


def locate(cells: pd.Series, position: int) -> str:
    """Where a cell is, for a message: by line if it came from a file, else by row label."""
    unit = "line" if cells.index.name == "line" else "row"
    return f"Column {str(cells.name)!r}, {unit} {cells.index[position]}"
