"""Members for a table of many columns or classes, and the usual ones that it cannot afford."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from prudent.errors import TableError
from prudent.features.coded import Coded
from prudent.features.expansion import MAX_INDICATORS
from prudent.models.base import MAX_PAIRED_COLUMNS, Model
from prudent.models.trees.boosting import BoostingClassifier, BoostingRegressor
from prudent.models.trees.forest import ForestClassifier, ForestRegressor
from prudent.models.wide.columns import ColumnClassifier, ColumnRegressor
from prudent.models.wide.screened import ScreenedClassifier, ScreenedRegressor
from prudent.numerics.arrays import random_rows

MAX_WIDTH = 100_000
"""Numbers, and levels of categories, in all."""

MANY_COLUMNS, MANY_CLASSES = 100, 50
SIZE_NEEDS = {
    **dict.fromkeys(
        ("ridge", "unscaled-ridge", "sparse", "screened-forest", "screened-boosting"),
        f"more than {MANY_COLUMNS} columns",
    ),
    "softmax": f"classes, and more than {MANY_COLUMNS} columns or {MANY_CLASSES} classes",
}

# The usual members cost the square or the cube of the width. Past this one they need so many rows
# for each column to repay that.
_COSTLY_WIDTH, _ROWS_TO_REPAY = 500, 4
_COSTLY_LEVELS = 1000  # Likewise, where it is the levels of categories that make the width.
_MAX_CELLS, _MAX_SCORES = 100_000_000, 10_000_000  # Rows × width, and rows × classes.
_MAX_GRAM_SIDE = 4000  # An eigendecomposition of this size takes some seconds.
_MAX_COVARIANCES = 4_000_000  # Classes × width², for a model with a matrix for each class.
# The covariance of a least-squares fit to indicators needs few classes, and rows for each.
_FEW_CLASSES, _ROWS_IN_CLASS = 20, 10
_ROWS_IN_CLASS_FOR_NETWORK = 30  # With fewer it takes most of the time and earns no weight.
_UNLIKE_SCALES = 1.5  # The ratio of the outer deciles of the columns' deviations.
_SCREENED_COLUMNS, _ROWS_FOR_SCREENED_BOOSTING = (20, 300), 200
_FOREST_SCORES = 3_000_000  # Rows × classes: a forest holds each class's share in each node.


@dataclass(frozen=True)
class Size:
    """`width` counts numbers, and the levels that get an indicator. A number has no `classes`."""

    rows: int
    columns: int
    width: int
    classes: int

    @classmethod
    def of(cls, coded: Coded, classes: int | None = None) -> Self:
        width = sum(len(each) or 1 for each in coded.levels if len(each) <= MAX_INDICATORS)
        return cls(len(coded), len(coded.names), width, classes or 0)

    def check(self) -> None:
        if self.width > MAX_WIDTH:
            raise TableError(
                f"The table has {self.width:,} columns, counting each level of a category, and the "
                f"limit is {MAX_WIDTH:,}. Keep those that vary most, or check that rows and "
                "columns are not swapped."
            )

    @property
    def is_wide(self) -> bool:
        """Whether no usual member is worth its time."""
        few_rows = self.rows < _ROWS_TO_REPAY * self.columns
        return self.columns > (_COSTLY_WIDTH if few_rows else MAX_PAIRED_COLUMNS)

    def affords(self, member: str) -> bool:
        """Whether one of the usual members may be fitted by default."""
        if self.is_wide:
            return False
        if member in ("gaussian", "quadratic"):
            return self.classes * self.columns**2 <= _MAX_COVARIANCES
        if member.endswith("network") and self.classes > MANY_CLASSES:
            return self.rows >= _ROWS_IN_CLASS_FOR_NETWORK * self.classes
        paired = _COSTLY_LEVELS if self.rows < self.width else MAX_PAIRED_COLUMNS
        if member in ("linear", "gp") and self.width > paired:
            return False
        if member == "linear":
            squares = self.classes * self.width**2 if self.classes > _FEW_CLASSES else 0
            # Averaging over its posterior costs the square of the classes, for each row.
            return squares <= _MAX_COVARIANCES and self.classes <= MANY_CLASSES
        return True


def sized_members(coded: Coded, size: Size) -> Iterator[tuple[str, Model, bool, int]]:
    """Each member that the size allows: its name, model, whether by default, and most rows."""
    rows = min(_MAX_CELLS // max(size.width, 1), _MAX_SCORES // max(size.classes, 1))
    needed = not size.affords("linear")
    wanted = needed or size.columns > max(MANY_COLUMNS, size.rows / 2)
    linear = ColumnClassifier if size.classes else ColumnRegressor
    many_columns = size.width > MANY_COLUMNS
    if size.classes and (many_columns or needed):
        # A member for text reads the other columns too.
        yield "softmax", linear("softmax"), wanted and not (coded.texts or coded.vectors), rows
    if many_columns:
        most = min(rows, _MAX_GRAM_SIDE) if size.width > _MAX_GRAM_SIDE else rows
        few = wanted and size.classes <= np.clip(size.rows // _ROWS_IN_CLASS, 2, _FEW_CLASSES)
        yield "ridge", linear("ridge"), few, most
        yield "unscaled-ridge", linear("unscaled-ridge"), few and _scales_differ(coded), most
        yield "sparse", linear("sparse"), wanted and size.classes <= _FEW_CLASSES, rows
        yield from _screened(size, rows)
    if size.classes > MANY_CLASSES:
        forest = ForestClassifier(20, 3, min(0.35, 8 / size.columns))
        summaries_alone = coded.summaries().all()
        worth = size.columns <= MANY_COLUMNS and not summaries_alone
        yield "forest", forest, worth, _FOREST_SCORES // size.classes


def _screened(size: Size, rows: int) -> Iterator[tuple[str, Model, bool, int]]:
    columns = int(np.clip(size.rows // 20, *_SCREENED_COLUMNS))
    screened = ScreenedClassifier if size.classes else ScreenedRegressor
    forest = (ForestClassifier if size.classes else ForestRegressor)(60, 3, 0.35)
    boosting = (BoostingClassifier if size.classes else BoostingRegressor)(
        leaves=int(np.clip(size.rows**0.5 / 5, 4, 63)), rate=0.1, most_rounds=300
    )
    worth = size.is_wide and size.classes <= MANY_CLASSES
    yield "screened-forest", screened(forest, columns), worth, rows
    worth &= size.rows >= _ROWS_FOR_SCREENED_BOOSTING and size.classes <= _FEW_CLASSES
    yield "screened-boosting", screened(boosting, columns), worth, rows


def _scales_differ(coded: Coded) -> bool:
    deviations = coded.values[random_rows(len(coded), 200, 0)].std(axis=0)
    # A column with a gap has no deviation here; if all have one, nothing is ruled out.
    if not len(deviations := deviations[deviations > 0]):
        return True
    low, high = np.quantile(deviations, [0.1, 0.9])
    return bool(high > _UNLIKE_SCALES * low or deviations.max() > _UNLIKE_SCALES * high)
