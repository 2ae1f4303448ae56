"""Univariate summaries of columns."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from prudent.diagnostics.screening import identifies
from prudent.numerics.arrays import Bools, Floats, Ints, Labels
from prudent.phrases import first_few, listed, number, percent
from prudent.tables import Column
from prudent.tables.dates import clock_time, from_days

_NAMED = 8  # columns in one sentence
_BARS = 16  # of a histogram that fits in a table's cell


@dataclass(frozen=True, eq=False)
class Variable:
    """A column's type with its `values`, as `Schema.arrays` gives them."""

    column: Column
    values: Labels

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def ordered(self) -> bool:
        return self.column.kind in ("number", "date")

    def __getitem__(self, rows: Ints | Bools) -> Self:
        return replace(self, values=self.values[rows])

    def gaps(self) -> Bools:
        if self.column.kind == "text":
            return self.values == ""
        return self.values < 0 if self.column.kind == "category" else np.isnan(self.values)

    def known(self) -> Labels:
        return self.values[~self.gaps()]

    def typed(self) -> pd.Series:
        """The values with their type declared, so that no sample of them is read otherwise."""
        match self.column.kind:
            case "category":
                return pd.Series(pd.Categorical.from_codes(self.values, self.column.levels))
            case "date":
                return pd.Series(from_days(self.values))
            case "boolean":
                return pd.Series(self.values, dtype="boolean")
        return pd.Series(self.values)

    def formatted(self, value: float) -> str:
        """One of the values as text."""
        match self.column.kind:
            case "category" | "text":
                word = value if isinstance(value, str) else self.column.levels[int(value)]
                return word if len(word) <= 40 else f"{word[:39]}…"
            case "boolean":
                return "true" if value else "false"
            case "number" if self.column.time_of_day:
                return clock_time(round(value * 60) / 60)
            case "date":
                moment = str(np.datetime64(round(value * 1440), "m"))
                return moment.replace("T", " ").removesuffix(" 00:00")
        # A year has no thousands mark.
        return f"{value:.4g}" if 1e-3 <= abs(value) < 9999.5 else number(value)


@dataclass(frozen=True)
class ColumnSummary:
    """The summary statistics of one column.

    Attributes
    ----------
    missing : float
        The share of rows with a gap.
    typical : str
        In words: the median and range, or the commonest values.
    statistics : dict
        For numbers: min, lower_quartile, median, upper_quartile, max, mean and std.
    shape : tuple of float
        The shares of rows in equal bins, or at the commonest values.
    left_out : str or None
        Why the column plays no part in the search for structure.
    """

    name: str
    kind: str
    missing: float
    distinct: int
    typical: str
    statistics: dict[str, float]
    shape: tuple[float, ...]
    left_out: str | None


def summarise(variable: Variable) -> ColumnSummary:
    column, values, seen = variable.column, variable.values, variable.known()
    counts = pd.Series(seen).value_counts()
    statistics: dict[str, float] = {}
    typical, shape = "", counts.to_numpy()[:_BARS]
    if len(seen) and variable.ordered:
        # Halfway between two days would show a time that the column never had.
        method: Literal["lower", "linear"] = "lower" if column.kind == "date" else "linear"
        quantiles = np.quantile(seen, [0, 0.25, 0.5, 0.75, 1], method=method).tolist()
        least, median, most = map(variable.formatted, quantiles[::2])
        typical = f"{median} ({least} to {most})" if len(counts) > 1 else median
        shape = _histogram(seen)
        if column.kind == "number":
            names = ["min", "lower_quartile", "median", "upper_quartile", "max", "mean", "std"]
            figures = [*quantiles, float(seen.mean()), float(seen.std())]
            statistics = dict(zip(names, figures, strict=True))
    elif column.kind != "text":
        shares = counts.iloc[:3] / len(seen)
        typical = ", ".join(f"{variable.formatted(one)} {percent(p)}" for one, p in shares.items())
    return ColumnSummary(
        name=column.name,
        kind="picture" if column.picture else column.kind,
        missing=1 - len(seen) / len(values),
        distinct=len(counts),
        typical=typical,
        statistics=statistics,
        shape=tuple((shape / len(values)).tolist()),
        left_out=_reason_to_exclude(column, seen, len(counts)),
    )


def _histogram(values: Floats) -> Ints:
    offsets = values - values.min()
    span = offsets.max()
    if (offsets == np.rint(offsets)).all() and span < 1e9:
        # Each bar takes as many whole numbers, or their heights would alternate.
        return np.bincount((offsets // np.ceil((span + 1) / _BARS)).astype(int))
    return np.histogram(offsets / span, _BARS)[0]


def some_of(names: list[str]) -> str:
    return first_few(names, _NAMED) if len(names) > _NAMED else listed(names)


def is_identifier(column: Column, seen: Labels) -> bool:
    """Whether this is a category whose values seldom recur."""
    return column.kind == "category" and len(np.unique(seen)) > max(len(seen) / 2, 10)


def _reason_to_exclude(column: Column, seen: Labels, distinct: int) -> str | None:
    if distinct < 2:
        return "one value" if distinct else "empty"
    if is_identifier(column, seen):
        return "an identifier" if distinct == len(seen) else "too many values"
    if column.kind == "number" and identifies(column, seen):
        return "a row number"
    return None
