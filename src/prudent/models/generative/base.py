"""The base of generative classifiers: class-conditional densities, then Bayes' rule."""

from dataclasses import dataclass
from functools import partial
from operator import add
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from scipy import special
from sklearn.utils.validation import check_is_fitted

from prudent.features.expansion import Layout
from prudent.models.base import ClassifierModel
from prudent.models.column_moments import ColumnMoments
from prudent.models.in_passes import FitsInPasses
from prudent.models.passes import Passes
from prudent.numerics.arrays import Floats, Ints, Labels, Shape, Table


@dataclass(frozen=True)
class ClassCounts:
    """For each class: its weight, its weight in each level of each category, and its numbers."""

    totals: Annotated[Floats, Shape("classes")]
    counts: list[Floats]
    numbers: ColumnMoments

    @classmethod
    def of(cls, levels: Ints, classes: int, X: Floats, y: Ints, weights: Floats) -> "ClassCounts":
        counts: list[Floats] = []
        for column in np.flatnonzero(levels):
            seen, size = ~np.isnan(X[:, column]), levels[column]
            cells = y[seen] * size + X[seen, column].astype(int)
            found = np.bincount(cells, weights[seen], classes * size)
            counts.append(found.astype(float).reshape(classes, size))
        numbers = ColumnMoments.of(X[:, levels == 0], y, weights, classes)
        return cls(np.bincount(y, weights, classes).astype(float), counts, numbers)

    def __add__(self, other: "ClassCounts") -> "ClassCounts":
        counts = list(map(add, self.counts, other.counts))
        return ClassCounts(self.totals + other.totals, counts, self.numbers + other.numbers)


class GenerativeModel(FitsInPasses, ClassifierModel):
    """Within a class, each category is independent of the rest. Subclasses model the numbers.

    They see only the numbers that vary, standardised, with NaN for a gap.
    """

    layout: ClassVar[Layout] = "codes"

    smoothing: float = 1.0
    """The pseudo-count of each level in each class."""

    tally_: ClassCounts
    origin_: Annotated[Floats, Shape("numbers")]
    scale_: Annotated[Floats, Shape("numbers")]

    def partial_fit(
        self, X: Table, y: Table, classes: Any = None, sample_weight: Table = None
    ) -> Self:
        """Add rows to those seen so far.

        The first call fixes the columns, categories and classes. Give it `classes` if its rows
        may lack some.
        """
        if "tally_" in vars(self):
            self._update(self._more_rows(X, y, sample_weight))
            return self
        table, target, weights, _ = self._usable_rows(X, y, sample_weight)
        named = target[:0] if classes is None else np.asarray(classes)
        codes = self._learn_classes(np.append(target, named), np.pad(weights, (0, len(named))))
        self._fit(self._learn_columns(table, weights), codes[: len(target)], weights)
        return self

    def score_samples(self, X: Table) -> Floats:
        """log p(x) for each row, over the values that it has and the columns that varied."""
        return special.logsumexp(self._log_joint(self._inputs(X)), axis=1)

    def sample(self, n: int, rng: Any = None) -> tuple[Table, Labels]:
        """`n` synthetic rows, in the form that the model was fitted on, and their classes."""
        check_is_fitted(self)
        rng, levels, varying = np.random.default_rng(rng), self.expansion_.levels, self.scale_ > 0
        codes = rng.choice(len(self.classes_), n, p=self.base_rate_)
        values, numbers = np.empty((n, len(levels))), np.tile(self.origin_, (n, 1))
        for code in np.unique(codes):
            rows = np.flatnonzero(codes == code)
            draws = self._sample_numbers(code, len(rows), rng)
            numbers[np.ix_(rows, varying)] += draws * self.scale_[varying]
            for column, shares in zip(np.flatnonzero(levels), self._level_shares(), strict=True):
                values[rows, column] = rng.choice(levels[column], len(rows), p=shares[code])
        values[:, levels == 0] = numbers
        return self._as_rows(values), self.classes_[codes]

    def _fit_passes(self, passes: Passes) -> None:
        self._set_counts(self._count(passes))

    def _update(self, passes: Passes) -> None:
        self._set_counts(self.tally_ + self._count(passes))

    def _count(self, passes: Passes) -> ClassCounts:
        return passes.total(partial(ClassCounts.of, self.expansion_.levels, len(self.classes_)))

    def _set_counts(self, counts: ClassCounts) -> None:
        self.tally_, self.base_rate_ = counts, counts.totals / counts.totals.sum()
        self.origin_, self.scale_, *_ = counts.numbers.standardised()

    def _standard(self, X: Floats) -> Floats:
        varying = self.scale_ > 0
        numbers = X[:, np.flatnonzero(self.expansion_.levels == 0)[varying]]
        # The bound keeps squares finite.
        return np.clip((numbers - self.origin_[varying]) / self.scale_[varying], -1e100, 1e100)

    def _class_moments(self) -> tuple[Floats, Floats, Floats]:
        """Means, scatters and counts of the standardised numbers, each (classes, numbers)."""
        numbers, varying = self.tally_.numbers, self.scale_ > 0
        *_, means, scatter = numbers.standardised()
        return means[:, varying], scatter[:, varying], numbers.count[:, varying]

    def _level_shares(self) -> list[Floats]:
        smoothed = [counts + self.smoothing for counts in self.tally_.counts]
        return [counts / counts.sum(axis=1, keepdims=True) for counts in smoothed]

    def _log_joint(self, X: Floats) -> Floats:
        """log p(x, class), shaped (rows, classes)."""
        standard = self._standard(X)
        units = ~np.isnan(standard) @ np.log(self.scale_[self.scale_ > 0])
        total = self._log_densities(standard) - units[:, None] + special.xlogy(1, self.base_rate_)
        categories = np.nan_to_num(X[:, self.expansion_.levels > 0], nan=-1).astype(int)
        for codes, shares in zip(categories.T, self._level_shares(), strict=True):
            # A gap picks the added last row, which favours no class.
            total += np.vstack([np.log(shares.T), np.zeros(len(shares))])[codes]
        return total

    def _probabilities(self, X: Floats) -> Floats:
        return special.softmax(self._log_joint(X), axis=1)

    def _log_densities(self, standard: Floats) -> Floats:
        raise NotImplementedError

    def _sample_numbers(self, code: int, n: int, rng: np.random.Generator) -> Floats:
        raise NotImplementedError

    def check_state(self) -> None:
        super().check_state()
        levels, classes = self.expansion_.levels, len(self.classes_)
        found = [counts.shape for counts in (*self.tally_.counts, self.tally_.numbers.count)]
        wanted = [(classes, size) for size in (*levels[levels > 0], len(self.scale_))]
        if found != wanted or len(self.scale_) != (levels == 0).sum():
            raise ValueError("the counts do not match the columns and classes")


def pooled_variance(scatter: Floats, count: Floats) -> Floats:
    """The pooled within-class variance, kept positive by 0.01 pseudo-rows of variance 1."""
    return (scatter.sum(axis=0) + 0.01) / (count.sum(axis=0) + 0.01)
