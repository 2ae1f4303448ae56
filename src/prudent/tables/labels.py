"""Matches values to the labels of classes or categories."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from prudent.numerics.arrays import Ints, Labels
from prudent.tables.words import GAPS, caseless, category_key, distinct, per_row, spell

GAP, UNKNOWN = -1, -2
COMMON_FROM = 10
"""A level or a word is stored in clear only if this many rows have it."""

_CONCEALED = "rare level "
_FEW_CATEGORIES = 200
_PLAIN_NUMBER = re.compile(r"[+-]?[0-9]{1,18}([.,][0-9]{1,18})?")
_EITHER_MARK = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")


def match_labels(values: Any, labels: Sequence[Any] | Labels) -> Ints:
    """Each value's position in `labels`: -1 for a gap, -2 for a value that is not among them.

    An exact match comes first. Failing that, letter case and stray spaces are ignored, and so
    is the type: 1, 1.0 and "1" are one label, as are True and "true". "1,000" is never 1,
    and text whose mark could make it either of two labels is neither.

    Parameters
    ----------
    values : array-like of shape (rows,)
    labels : sequence of shape (labels,)

    Returns
    -------
    ndarray of shape (rows,)
    """
    return Matcher(labels).codes(values)


def digest(text: str) -> str:
    """A hash by which the text can be recognised, but not read."""
    return hashlib.blake2b(text.encode(errors="backslashreplace"), digest_size=6).hexdigest()


def is_concealed(label: Any) -> bool:
    return isinstance(label, str) and label.startswith(_CONCEALED)


def concealed_labels(labels: Sequence[str], places: Sequence[int]) -> dict[str, str]:
    """For the labels at these places, names that hide them and still match the same values."""
    sharing, hidden = Counter(map(_canonical, labels)), {}
    for label in (labels[place] for place in places if not is_concealed(labels[place])):
        form = _canonical(label)
        hidden[label] = _CONCEALED + digest(form if sharing[form] == 1 else label)
    return hidden


class Matcher:
    """`match_labels` with the look-up tables kept between calls."""

    def __init__(self, labels: Sequence[Any] | Labels) -> None:
        self._exact = {label: position for position, label in enumerate(labels)}
        self._concealed = {
            label.removeprefix(_CONCEALED): position
            for label, position in self._exact.items()
            if is_concealed(label)
        }
        self._latest: tuple[pd.Index | None, Ints] = None, np.empty(0, np.intp)

    def codes(self, values: Any) -> Ints:
        if not isinstance(values, pd.Series | pd.Index | np.ndarray):
            values = pd.Series(list(values), dtype=object)
        if isinstance(dtype := values.dtype, pd.CategoricalDtype) and (
            len(dtype.categories) <= max(len(values), _FEW_CATEGORIES)
        ):
            return self._of_categories(dtype.categories)[values.array.codes]
        codes, found = distinct(values)
        return per_row(np.array([self.find(value) for value in found], dtype=np.intp), codes, GAP)

    def _of_categories(self, categories: pd.Index) -> Ints:
        """Each category's code, then a gap's. Rows cut from one frame share their categories."""
        known, codes = self._latest
        if known is not categories:
            codes = np.array([*map(self.find, np.asarray(categories, dtype=object)), GAP], np.intp)
            self._latest = categories, codes
        return codes

    def find(self, value: Any) -> int:
        if value in self._exact:
            return self._exact[value]
        for form in (spell, _canonical) if self._concealed else ():
            if (hashed := digest(form(value))) in self._concealed:
                return self._concealed[hashed]
        for form, table in zip(_FORMS, self._by_form, strict=True):
            if (position := table.get(form(value), UNKNOWN)) != UNKNOWN:
                return UNKNOWN if form is _canonical and _fits_two(value, table) else position
        return GAP if caseless(value) in GAPS else UNKNOWN

    @cached_property
    def _by_form(self) -> list[dict[str, int]]:
        tables: list[dict[str, int]] = [{} for _ in _FORMS]
        for form, table in zip(_FORMS, tables, strict=True):
            for label, position in self._exact.items():
                # A form that two labels share cannot choose between them.
                key = form(label)
                table[key] = UNKNOWN if key in table else position
        return tables


def _canonical(value: Any) -> str:
    word = _bare(value)
    # With a comma, these are whole thousands far more often than a whole number with decimals.
    if word.endswith(",000") and _EITHER_MARK.fullmatch(word):
        return _number(word, mark="")
    if _PLAIN_NUMBER.fullmatch(word):
        return _number(word, mark=".")
    return {"true": "1", "false": "0"}.get(word, word)


def _fits_two(value: Any, table: dict[str, int]) -> bool:
    """Whether it is one label with a decimal mark, and another with a thousands mark."""
    either = isinstance(value, str) and _EITHER_MARK.fullmatch(word := _bare(value))
    return bool(either) and all(_number(word, mark) in table for mark in ("", "."))


def _bare(value: Any) -> str:
    return category_key(value).strip('"')


def _number(word: str, mark: str) -> str:
    return format(Decimal(re.sub("[.,]", mark, word)).normalize(), "f")


_FORMS = (spell, caseless, _canonical)
