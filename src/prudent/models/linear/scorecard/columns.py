"""One column of a scorecard: its bins, their points and their names."""

from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Annotated, Self

import numpy as np

from prudent.features.coded import Coded
from prudent.models.linear.scorecard.bins import FineClasses, fine_class
from prudent.numerics.arrays import Floats, Ints, Shape


@dataclass(frozen=True)
class ScoredColumn:
    """`points` and `rows` have an entry for each class, in the order of `FineClasses`.

    `source` is the column's place among the coded ones, and `labels` name the classes.
    """

    name: str
    source: int
    cuts: Annotated[Floats, Shape("cuts")] | None
    codes: Annotated[Ints, Shape("levels")]
    labels: tuple[str, ...]
    points: Annotated[Ints, Shape("classes")]
    rows: Annotated[Floats, Shape("classes")]

    def __post_init__(self) -> None:
        classes = 2 + len(self.codes if self.cuts is None else self.cuts)
        if not classes == len(self.labels) == len(self.points) or self.points.min() < 0:
            raise ValueError("each range or level of a scorecard needs a name and points from 0")

    @classmethod
    def of(cls, coded: Coded, source: int, fine: FineClasses, points: Ints) -> Self:
        """With neighbouring ranges joined where their points are the same."""
        cuts, rows, values = fine.cuts, fine.rows, coded.values[:, source]
        if cuts is None:
            labels = [*(coded.levels[source][code] for code in fine.codes), "any other"]
        else:
            changes = np.flatnonzero(np.diff(points[:-1]))
            starts = np.concatenate([[0], changes + 1, [len(points) - 1]])
            cuts, points, rows = cuts[changes], points[starts], np.add.reduceat(rows, starts)
            flag = len(cuts) == 1 and np.isin(values[~np.isnan(values)], (0, 1)).all()
            labels = ["no (0)", "yes (1)"] if flag else _ranges(cuts)
        return cls(
            coded.names[source], source, cuts, fine.codes, (*labels, "missing"), points, rows
        )

    def points_of(self, values: Floats) -> Ints:
        return self.points[fine_class(values, self.cuts, self.codes)]

    def rows_like(self, values: Floats) -> Floats:
        """How many training rows were in each value's bin."""
        return np.bincount(self.points, self.rows).astype(float)[self.points_of(values)]

    def bins(self) -> list[tuple[str, int, float]]:
        """Each bin's name, points and training rows: ranges in order, and levels by points."""
        order = np.argsort(self.points, kind="stable").tolist()
        if self.cuts is not None:
            # Gaps are listed after a range that has their points, or else last.
            *order, gap = range(len(order))
            order.insert(self.points.tolist().index(self.points[gap]) + 1, gap)
        groups = (list(group) for _, group in groupby(order, self.points.__getitem__))
        return [
            (
                "; ".join(self.labels[at] for at in own),
                int(self.points[own[0]]),
                self.rows[own].sum(),
            )
            for own in groups
        ]


def _ranges(cuts: Floats) -> list[str]:
    if not len(cuts):
        return ["any number"]
    ends = [np.format_float_positional(cut, trim="-") for cut in cuts]
    between = [f"{low} to under {high}" for low, high in pairwise(ends)]
    return [f"under {ends[0]}", *between, f"{ends[-1]} or more"]
