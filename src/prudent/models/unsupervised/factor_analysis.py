"""Factor analysis: a Gaussian whose columns share a few factors, each with a noise of its own."""

from typing import Annotated, Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from prudent.errors import PrudentError, TableError
from prudent.models.unsupervised.base import DensityModel, checked_coordinates
from prudent.models.unsupervised.factors import Factors
from prudent.numerics.arrays import Floats, Ints, Labels, Shape, Table, random_rows
from prudent.numerics.settings import Count, Seed, Several
from prudent.validation.splits import make_folds

_FOLDS = 5
_MAX_STEPS = 1000  # EM needs more only while a noise creeps towards 0, which gains next to nothing
_SEARCH_ROWS = 2000  # a factor that this many rows cannot show is too weak to interpret
_PATIENCE = 2  # the search ends after this many counts in a row that do no better
# Gains in nats a row at which EM stops. Ranking the counts needs less precision.
_TOLERANCE, _SEARCH_TOLERANCE = 1e-6, 1e-3


class FactorAnalysis(TransformerMixin, DensityModel):
    """Factor analysis by maximum likelihood. Unlike in PCA, each column has its own noise.

    Gaps are integrated out. The factors explain the numbers; a category is taken to be independent
    of them, and counts only in `score_samples` and `sample`.

    Parameters
    ----------
    n_components : int, optional
        How many factors. By default `dimension_`, but at least 1.
    max_components : int
        The most that the default may try.
    max_rows : int
        A longer table is sampled down to this.
    random_state : int
        Fixes the sample and the folds.

    Attributes
    ----------
    components_ : shape (components, numbers)
    mean_, noise_variance_ : shape (numbers,)
        All three are in the columns' own units.
    loadings_ : DataFrame
        The components in standard deviations, with a row for each column of numbers.
    dimension_ : int
        The count with the best held-out likelihood, where more factors must win by a standard
        error. It is 0 for independent columns. Given `n_components`, it is that.
    criterion_ : shape (counts,)
        Minus the mean held-out log density of the standardised numbers, for 0, 1, … factors.
    """

    randomised: ClassVar[bool] = True
    relative_weights: ClassVar[bool] = True

    factors_: Factors
    level_shares_: Annotated[Floats, Shape("levels")]
    dimension_: int
    criterion_: Annotated[Floats, Shape("counts")]

    def __init__(
        self,
        n_components: Count | None = None,
        max_components: Count = 20,
        max_rows: Several = 20_000,
        random_state: Seed = 0,
    ) -> None:
        self.n_components = n_components
        self.max_components = max_components
        self.max_rows = max_rows
        self.random_state = random_state

    def fit(self, X: Table, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from rows (rows, columns). A weight means repetition."""
        numbers, levels, weights = self._learn_parts(X, sample_weight)
        width = numbers.shape[1]
        if not width:
            raise TableError("Factors need a column of numbers. For categories, use PCA.")
        if (self.n_components or 0) > width:
            raise PrudentError(
                f"n_components is {self.n_components}, but the table has only {width} columns of "
                "numbers. Ask for fewer."
            )
        self.level_shares_ = self.parts_.shares(self.parts_.level_weights(levels, weights))
        rows = random_rows(len(weights), self.max_rows, self.random_state)
        if len(rows) < len(weights):
            self.notes_.append(f"The factors use a random sample of {len(rows):,} rows.")
        self.dimension_, self.criterion_ = self.n_components or 0, np.empty(0)
        if self.n_components is None and len(weights) >= _FOLDS:
            searched = random_rows(len(weights), _SEARCH_ROWS, self.random_state)
            self.dimension_, self.criterion_ = self._search(numbers[searched], weights[searched])
        self.factors_ = self._fit(numbers[rows], weights[rows], max(self.dimension_, 1), _TOLERANCE)
        return self

    def transform(self, X: Table) -> Floats:
        """Each row's factor scores (posterior means), shape (rows, components)."""
        values = self._values(X)
        return self.factors_.scores(self.parts_.split(values)[0])

    def inverse_transform(self, coordinates: Table) -> Floats:
        """The mean of the numbers at these scores, in the columns' units: (rows, numbers)."""
        check_is_fitted(self)
        return checked_coordinates(coordinates, self.n_components_) @ self.components_ + self.mean_

    def get_feature_names_out(self, input_features: Any = None) -> Labels:
        check_is_fitted(self)
        return np.array([f"factor{place + 1}" for place in range(self.n_components_)], dtype=object)

    @property
    def n_components_(self) -> int:
        return self.factors_.loadings.shape[1]

    @property
    def components_(self) -> Floats:
        return self.factors_.loadings.T * self.parts_.scale

    @property
    def mean_(self) -> Floats:
        return self.parts_.centre + self.factors_.mean * self.parts_.scale

    @property
    def noise_variance_(self) -> Floats:
        return self.factors_.noise * self.parts_.scale**2

    @property
    def loadings_(self) -> pd.DataFrame:
        names = [self.expansion_.names[place] for place in self.parts_.numbers]
        return pd.DataFrame(self.factors_.loadings, names, self.get_feature_names_out())

    def check_state(self) -> None:
        super().check_state()
        widths = len(self.factors_.mean), len(self.level_shares_)
        if widths != (len(self.parts_.numbers), self.parts_.level_counts.sum()):
            raise ValueError("the factors do not match the columns")
        if not (self.level_shares_ > 0).all():
            raise ValueError("the levels' shares must be positive")

    def _fit(self, numbers: Floats, weights: Floats, count: int, tolerance: float) -> Factors:
        floor = self.parts_.min_variance
        return Factors.fit(numbers, weights, floor, count, _MAX_STEPS, tolerance)

    def _search(self, numbers: Floats, weights: Floats) -> tuple[int, Floats]:
        folds = make_folds(len(weights), _FOLDS, seed=self.random_state)
        shares, best = weights / weights.sum(), 0
        densities: list[Floats] = []
        for count in range(min(self.max_components, numbers.shape[1] - 1) + 1):
            densities.append(np.empty(len(weights)))
            for train, test in folds:
                factors = self._fit(numbers[train], weights[train], count, _SEARCH_TOLERANCE)
                densities[count][test] = factors.log_density(numbers[test])
            gains = densities[count] - densities[best]
            gain = shares @ gains
            standard_error = np.linalg.norm(shares * (gains - gain))
            if gain > standard_error:
                best = count
            elif count >= best + _PATIENCE:
                break
        if best == self.max_components:
            self.notes_.append(f"The best count, {best}, is the most that was tried.")
        return best, -(np.array(densities) @ shares)

    def _log_density(self, numbers: Floats, levels: Ints) -> Floats:
        log_shares = np.log(np.r_[self.level_shares_, 1])
        return self.factors_.log_density(numbers) + log_shares[levels].sum(axis=1)

    def _sample(self, n: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
        return self.factors_.sample(n, rng), self.parts_.sample_levels(self.level_shares_, n, rng)
