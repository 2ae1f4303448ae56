"""A summary of each column by itself."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from prudent.numerics.arrays import Floats, Labels
from prudent.tables import Column
from prudent.workflows.verdict.wording import number, percent

_BARS = 16


@dataclass(frozen=True)
class ColumnSummary:
    """One column at a glance.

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


def summarise(column: Column, values: Labels) -> ColumnSummary:
    """`values` are as `Schema.arrays` gives them."""
    seen = values[~gaps_in(column, values)]
    counts = pd.Series(seen).value_counts()
    statistics: dict[str, float] = {}
    typical, shape = "", counts.to_numpy()[:_BARS]
    if len(seen) and column.kind in ("number", "date"):
        quantiles = np.quantile(seen, [0, 0.25, 0.5, 0.75, 1]).tolist()
        least, median, most = (spelt(column, value) for value in quantiles[::2])
        typical = f"{median} ({least} to {most})" if len(counts) > 1 else median
        shape = _histogram(seen)
        if column.kind == "number":
            names = ["min", "lower_quartile", "median", "upper_quartile", "max", "mean", "std"]
            figures = [*quantiles, float(seen.mean()), float(seen.std())]
            statistics = dict(zip(names, figures, strict=True))
    elif column.kind != "text":
        commonest = counts.iloc[:3].items()
        typical = ", ".join(f"{spelt(column, one)} {percent(n / len(seen))}" for one, n in commonest)
    return ColumnSummary(
        name=column.name,
        kind=column.kind,
        missing=1 - len(seen) / len(values),
        distinct=len(counts),
        typical=typical,
        statistics=statistics,
        shape=tuple((shape / len(values)).tolist()),
        left_out=_reason_to_leave(column, seen, len(counts)),
    )


def gaps_in(column: Column, values: Labels) -> Labels:
    if column.kind == "text":
        return values == ""
    return values < 0 if column.kind == "category" else np.isnan(values)


def spelt(column: Column, value: float) -> str:
    """One of a column's array values, as a reader knows it."""
    if column.kind == "category":
        level = column.levels[int(value)]
        return level if len(level) <= 40 else f"{level[:39]}…"
    if column.kind == "boolean":
        return "true" if value else "false"
    if column.kind == "date":
        return str(np.datetime64(round(value * 1440), "m")).replace("T", " ").removesuffix(" 00:00")
    # A year has no thousands mark.
    return f"{value:.0f}" if value == round(value) and abs(value) < 1e4 else number(value)


def _histogram(values: Floats) -> Floats:
    offsets = values - values.min()
    span = offsets.max()
    if (offsets == np.rint(offsets)).all() and span < 1e9:
        # Each bar takes as many whole numbers, or the bars would make a comb.
        return np.bincount((offsets // np.ceil((span + 1) / _BARS)).astype(int))
    return np.histogram(offsets / span, _BARS)[0]


def _reason_to_leave(column: Column, seen: Labels, distinct: int) -> str | None:
    if distinct < 2:
        return "has one value" if distinct else "is empty"
    if column.kind == "text":
        return "is free text"
    if column.kind == "category" and distinct > max(len(seen) / 2, 10):
        return "names the rows"
    if column.kind == "number" and distinct == len(seen) > 20 and (abs(np.diff(seen)) == 1).all():
        return "numbers the rows"
    return None
