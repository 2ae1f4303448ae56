"""A scorecard, or risk score: points that a person can add up, and the risk of each total."""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import expit

from prudent.errors import PrudentError
from prudent.features.coded import Coded
from prudent.features.expansion import Layout
from prudent.models.base import ClassifierModel
from prudent.models.linear.scorecard.bins import BinLimits, FineClasses
from prudent.models.linear.scorecard.columns import ScoredColumn
from prudent.models.linear.scorecard.search import CardSearch
from prudent.models.monotone import Monotone, column_signs
from prudent.notebook import Listing
from prudent.numerics.arrays import Floats, Ints, Shape, Table
from prudent.numerics.settings import Count

_LOG_ODDS_OF_A_POINT = np.log(2) / 10
_MIN_BIN_SHARE = 0.02
# What a bin must gain, in nats. A teacher's chances are less noisy than labels.
_BIN_COST, _TAUGHT_BIN_COST = 2.0, 0.5


class ScorecardClassifier(ClassifierModel):
    """Whole points for the bins of a few columns. More points favour the second of two classes.

    It reads numbers, true or false, and categories. As the only member of a `Classifier` it also
    learns from the full blend, and is calibrated.

    Parameters
    ----------
    max_columns : int
    max_bins : int
        For each column, counting any bin for gaps.
    bin_rows : int
        The fewest training rows in a bin. A bin also holds at least 2% of all the rows.
    monotone : dict, optional
        The class that a higher value of a column favours: ``{"Income": "good"}``.

    Attributes
    ----------
    risks_ : the chance of the second class at each total of points, from 0
    """

    layout: ClassVar[Layout] = "codes"
    member_name: ClassVar[str] = "scorecard"

    columns_: list[ScoredColumn]
    rows_: float
    risks_: Annotated[Floats, Shape("totals")]

    def __init__(
        self,
        max_columns: Count = 8,
        max_bins: Count = 6,
        bin_rows: Count = 20,
        *,
        monotone: Monotone = None,
    ) -> None:
        self.max_columns = max_columns
        self.max_bins = max_bins
        self.bin_rows = bin_rows
        self.monotone = monotone

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Table, y: Any, sample_weight: Any = None) -> Self:
        """Learn from inputs (rows, columns) and labels (rows,). A weight means repetition."""
        return self.fit_with_teacher(X, y, sample_weight, None)

    def fit_with_teacher(self, X: Table, y: Any, weights: Any, targets: Floats | None) -> Self:
        """As `fit`, but towards `targets`: each row's chance of the second class."""
        table, labels, weights, rows = self._usable_rows(X, y, weights)
        codes = self._learn_classes(labels, weights)
        check_two_classes(len(self.classes_))
        self._learn_columns(table, weights)
        min_rows = max(self.bin_rows, _MIN_BIN_SHARE * weights.sum())
        limits = BinLimits(
            self.max_bins, min_rows, _BIN_COST if targets is None else _TAUGHT_BIN_COST
        )
        chances = codes.astype(float) if targets is None else targets[rows]
        self._learn_card(self._coded(table), chances, weights, limits)
        return self

    def predict_proba(self, X: Table) -> Floats:
        """Probabilities (rows, classes), in the order of `classes_`."""
        totals = self.points(X)  # first, as it checks that the model is fitted
        risks = self.risks_[totals]
        return np.column_stack([1 - risks, risks])

    def points(self, X: Table) -> Ints:
        """Each row's total."""
        values = self._coded(X).values
        each = (column.points_of(values[:, column.source]) for column in self.columns_)
        return sum(each, np.zeros(len(values), dtype=np.intp))

    def doubt(self, X: Table) -> Floats:
        """The mutual information between the label and the points, to first order, in nats.

        The columns are taken to be independent, so a bin is known as well as its rows allow.
        """
        values, risks = self._coded(X).values, self.predict_proba(X)[:, 1]
        inverse_rows = np.full(len(values), 1 / self.rows_)
        for column in self.columns_:
            inverse_rows += 1 / column.rows_like(values[:, column.source]) - 1 / self.rows_
        return risks * (1 - risks) * inverse_rows / (2 * self.base_rate_.prod())

    def card(self) -> pd.DataFrame:
        """A row for each bin: its `column`, `bin`, `points` and training `rows`."""
        bins = [(column.name, *each) for column in self.columns_ for each in column.bins()]
        return pd.DataFrame(bins, columns=["column", "bin", "points", "rows"])

    def rules(self) -> str:
        """The card, and the risk of each total, as text."""
        lines = []
        for column in self.columns_:
            lines.append(column.name)
            lines += [
                f"{points:>5}  {name} ({rows:,.0f} rows)" for name, points, rows in column.bins()
            ]
        lines.append(f"The chance of {self.classes_[1]}, in percent, by total points:")
        lines.append(" " * 5 + "".join(f"{f'+{units}':>8}" for units in range(10)))
        for tens in range(0, len(self.risks_), 10):
            risks = self.risks_[tens : tens + 10]
            lines.append(f"{tens:>5}" + "".join(f" {100 * risk:>7.3g}" for risk in risks))
        return "\n".join(lines)

    def check_state(self) -> None:
        super().check_state()
        inside = all(0 <= each.source < len(self.expansion_.levels) for each in self.columns_)
        if not inside or len(self.risks_) != self._totals() or len(self.classes_) != 2:
            raise ValueError("a scorecard needs its columns, two classes and a risk for each total")

    def _findings(self) -> Iterator[str | Listing]:
        yield from super()._findings()
        yield Listing("Points", self.card())

    def _totals(self) -> int:
        return 1 + sum(int(column.points.max()) for column in self.columns_)

    def _learn_card(
        self, coded: Coded, targets: Floats, weights: Floats, limits: BinLimits
    ) -> None:
        columns = {
            source: FineClasses.of(
                coded.values[:, source], weights, category=bool(coded.levels[source])
            )
            for source in _readable_columns(coded)
        }
        search = CardSearch(columns, column_signs(self), limits, targets, weights)
        search.run(self.max_columns)
        scored = []
        for source, effects in sorted(search.effects.items()):
            points = np.rint((effects - effects.min()) / _LOG_ODDS_OF_A_POINT).astype(np.intp)
            if points.any():
                scored.append(ScoredColumn.of(coded, source, columns[source], points))
        self.columns_, self.rows_ = scored, float(weights.sum())
        intercept = np.average(
            search.logits - _LOG_ODDS_OF_A_POINT * self.points(coded), 0, weights
        )
        self.risks_ = expit(intercept + _LOG_ODDS_OF_A_POINT * np.arange(self._totals()))


def check_two_classes(classes: int) -> None:
    if classes != 2:
        raise PrudentError(
            f"Only binary classification is supported by a scorecard, and the target has {classes} "
            f"{'class' if classes == 1 else 'classes'}. Make it two, or use a tree."
        )


def _readable_columns(coded: Coded) -> list[int]:
    """Categories and plain numbers. A number with columns derived from it is a date or a time."""
    has_derived = np.append(coded.derived[1:], False)
    inputs = np.flatnonzero(~coded.derived).tolist()
    return [source for source in inputs if coded.levels[source] or not has_derived[source]]
