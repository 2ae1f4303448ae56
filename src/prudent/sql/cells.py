"""Reads a row's cells in SQL as prudent reads them: gaps, spellings of a level, true and false."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from prudent.features.codes import CategoryCode
from prudent.features.encoder import Encoder
from prudent.numerics.arrays import Floats
from prudent.sql.query import Query, among, case, column, number, refuse
from prudent.tables import Column
from prudent.tables.frames import match_column
from prudent.tables.labels import GAP, UNKNOWN, is_concealed, match_labels
from prudent.tables.words import CATEGORY_GAPS, GAPS, spell

_TRUE, _FALSE = ("true", "t", "yes", "y", "1", "1.0"), ("false", "f", "no", "n", "0", "0.0")


class Cells:
    """`data` has any rows that show how levels are spelt."""

    def __init__(self, query: Query, encoder: Encoder, data: pd.DataFrame | None) -> None:
        self.query, self.encoder, self.data = query, encoder, data
        self._columns = {each.name: each for each in encoder.schema.columns}

    def is_category(self, source: int) -> bool:
        return self._column_of(source).kind == "category"

    def coded_number(self, source: int) -> str:
        """A coded column that is no category, with NULL for a gap."""
        return self.number(self._column_of(source).name)

    def number(self, name: str) -> str:
        """NULL for a gap. A row with other text gets no answer, as SQLite would make it 0."""
        known = self._known(name)
        name = known.name if known else name
        word = f"lower({self._text(name)})"
        if known and known.kind == "boolean":
            value = self.query.let(case([(among(word, _TRUE), "1"), (among(word, _FALSE), "0")]))
        else:
            plain = (
                f"ltrim({word}, '0123456789.e+-') = '' AND trim({word}, '.e+-') <> '' "
                f"AND {word} NOT LIKE '%.%.%' AND replace({word}, 'e-', 'e') NOT LIKE '_%-%'"
            )
            cell = self.query.read(column(name))
            value = self.query.let(case([(plain, f"CAST({cell} AS DOUBLE PRECISION)")]))
        self.query.checks[f"{value} IS NOT NULL OR {among(word, GAPS)}"] = None
        return value

    def equals(self, name: str, wanted: str) -> str:
        """1 where the cell is this text and 0 where it is not, with NULL for a gap."""
        known = self._known(name)
        if known and known.kind == "boolean":
            truth = known.array(pd.Series([wanted]))[0]
            return self.query.let(f"1.0 - abs({self.number(name)} - {number(truth)})")

        def values(words: list[str]) -> Floats:
            gaps = [spell(word) in CATEGORY_GAPS for word in words]
            return np.where(gaps, np.nan, match_labels(words, [wanted]) == 0)

        return self._by_text(known.name if known else name, [wanted], values, 0.0)

    def by_level(self, source: int, function: Callable[[Floats], Floats]) -> str:
        """A function of coded rows (rows, coded columns) that reads only this category."""
        own, layout = self._column_of(source), self.encoder.layout
        code = self.encoder.codes[self.encoder.schema.names.index(own.name)]
        assert isinstance(code, CategoryCode)
        # In this order, a code is also its own position.
        block = code.encode(np.array([*range(len(own.levels)), UNKNOWN, GAP]))
        rows, first = np.full((len(block), len(layout.names)), np.nan), layout.sources()[source]
        rows[:, first : first + block.shape[1]] = block
        by_code = np.asarray(function(rows), dtype=float)
        names = [level for level in own.levels if not is_concealed(level)] + self._seen(own.name)
        needed = np.flatnonzero(by_code[: len(own.levels)] != by_code[UNKNOWN])
        if hidden := len(np.setdiff1d(needed, own.array(pd.Series(names, dtype=object)))):
            refuse(
                f"the rare levels of {own.name!r}: the model file conceals the names of {hidden:,} "
                "that change the answer",
                "Give the training table as --data (data= in Python). The query will name them.",
            )

        def values(words: list[str]) -> Floats:
            return by_code[own.array(pd.Series(words, dtype=object))]

        return self._by_text(own.name, names, values, by_code[UNKNOWN])

    def _by_text(
        self, name: str, names: list[str], values: Callable[[list[str]], Floats], other: float
    ) -> str:
        """`values` gives prudent's own reading of each spelling, and any other has `other`."""
        cell = self._text(name)
        # A database may spell the level 1 as 1.0 or as true.
        numbers = [f"{each}.0" for each in names if each.lstrip("-").isdigit()]
        words = sorted(
            {*names, *numbers, *(each.upper() for each in names), *GAPS, *_TRUE, *_FALSE}
        )
        lowered = [word.lower() for word in words]
        exact, loose = (list(map(_literal, values(each))) for each in (words, lowered))
        # SQLite knows the case of ASCII letters only.
        special = [
            (word, own)
            for word, own, usual in zip(words, exact, loose, strict=True)
            if own != usual
            or (not word.isascii() and word != word.lower() and own != _literal(other))
        ]
        usual = [pair for pair in zip(lowered, loose, strict=True) if pair[1] != _literal(other)]
        branches = [*_grouped(cell, special), *_grouped(f"lower({cell})", usual)]
        return self.query.let(case(branches, _literal(other)))

    def _text(self, name: str) -> str:
        return self.query.read(f"trim(COALESCE(CAST({column(name)} AS TEXT), ''))")

    def _seen(self, name: str) -> list[str]:
        found = None if self.data is None else match_column(name, self.data.columns)
        if self.data is None or found is None:
            return []
        return [spell(value) for value in self.data[found].dropna().unique()]

    def _known(self, name: str) -> Column | None:
        return self._columns.get(match_column(name, self._columns) or "")

    def _column_of(self, source: int) -> Column:
        layout = self.encoder.layout
        first = layout.sources()[source]
        own = self._columns.get(layout.names[first]) if first >= 0 else None
        if own is None or own.kind in ("date", "text") or own.time_of_day:
            refuse(
                f"the column {layout.names[source]!r}, which comes from a date, a time, free text "
                "or a picture",
                "Leave it out with --ignore, or give it as a number or a category.",
            )
        return own


def _literal(value: float) -> str:
    return "NULL" if np.isnan(value) else number(value)


def _grouped(cell: str, pairs: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """A branch for each value, from pairs of a word and its value."""
    words: dict[str, set[str]] = {}
    for word, value in pairs:
        words.setdefault(value, set()).add(word)
    return [(among(cell, own), value) for value, own in words.items()]
