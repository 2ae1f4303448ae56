"""Base classes for unsupervised models of mixed data: standardised numbers and coded levels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from prudent.distributions import checks
from prudent.errors import PrudentError, TableError
from prudent.features.coded import UNSEEN
from prudent.features.expansion import Expansion, Layout
from prudent.models.base import Model, as_table
from prudent.numerics.arrays import Bools, Floats, Ints, Shape, Table
from prudent.numerics.settings import check_seed, check_whole

_MAX_SCALING_ROWS = 50_000  # enough to estimate a mean and a standard deviation


@dataclass(frozen=True)
class MixedColumns:
    """Splits coded rows into standardised numbers and levels, and joins them again.

    Levels are numbered across all categories, with -1 for a gap. Each category ends with one more
    level, for values that training did not show. `steps` is how finely each number was recorded,
    in standardised units.
    """

    numbers: Annotated[Ints, Shape("numbers")]
    centre: Annotated[Floats, Shape("numbers")]
    scale: Annotated[Floats, Shape("numbers")]
    steps: Annotated[Floats, Shape("numbers")]
    categories: Annotated[Ints, Shape("categories")]
    level_counts: Annotated[Ints, Shape("categories")]

    def __post_init__(self) -> None:
        if not ((self.scale > 0).all() and (self.level_counts > 1).all()):
            raise ValueError("scales must be positive, and each category needs a level")

    @classmethod
    def learn(cls, values: Floats, counts: Ints, derived: Bools, weights: Floats) -> Self:
        """From coded rows, whose columns have `counts` levels each, or 0 for a number."""
        # A month or weekday adds nothing to its date, but free text has only what is derived.
        used = ~derived | derived.all()
        numbers = np.flatnonzero(used & (counts == 0))
        categories = np.flatnonzero(used & (counts > 0))
        stride = 1 + len(values) // _MAX_SCALING_ROWS
        values, weights = values[::stride, numbers], weights[::stride]
        origin = np.nan_to_num(np.fmin.reduce(values))
        seen = np.maximum(weights @ ~np.isnan(values), 1e-300)
        shift = weights @ np.nan_to_num(values - origin) / seen
        spread = np.sqrt(weights @ np.nan_to_num(values - origin - shift) ** 2 / seen)
        scale = np.where(spread > 0, spread, 1.0)
        increments = np.diff(np.sort(values, axis=0), axis=0)
        steps = np.min(increments, axis=0, where=increments > 0, initial=np.inf)
        steps = np.where(spread > 0, steps / scale, 0)
        return cls(numbers, origin + shift, scale, steps, categories, counts[categories] + 1)

    @cached_property
    def starts(self) -> Ints:
        """The number of each category's first level."""
        return np.cumsum(self.level_counts) - self.level_counts

    @property
    def min_variance(self) -> Floats:
        """The variance of rounding to a step (Sheppard's correction): a floor for any density."""
        return np.clip(self.steps**2 / 12, 1e-6, 0.5)

    def split(self, values: Floats) -> tuple[Floats, Ints]:
        """Numbers (rows, numbers) with NaN for gaps, and levels (rows, categories)."""
        numbers = np.take(values, self.numbers, axis=1)
        numbers -= self.centre
        numbers /= self.scale
        codes = np.take(values, self.categories, axis=1)
        codes = np.where(codes == UNSEEN, self.level_counts - 1, codes) + self.starts
        # Squares of larger values would overflow, and a larger distance changes no result.
        return np.clip(numbers, -1e100, 1e100, out=numbers), np.fmax(codes, -1).astype(np.intp)

    def join(self, numbers: Floats, levels: Ints, width: int) -> Floats:
        values = np.full((len(numbers), width), np.nan)
        values[:, self.numbers] = numbers * self.scale + self.centre
        values[:, self.categories] = levels - self.starts
        return values

    def level_weights(self, levels: Ints, weights: Floats) -> Floats:
        """The weight of the rows at each level, shape (levels,)."""
        total = int(self.level_counts.sum())
        sums = np.bincount(levels.ravel() + 1, weights.repeat(levels.shape[1]), total + 1)
        return sums[1:].astype(float)

    def category_sums(self, values: Floats) -> Floats:
        """For each level along the last axis, the sum over its category."""
        return np.add.reduceat(values, self.starts, axis=-1).repeat(self.level_counts, axis=-1)

    def shares(self, counts: Floats) -> Floats:
        """Each level's share of its category, with additive smoothing so that none is 0."""
        smoothed = counts + 1 / self.level_counts.repeat(self.level_counts)
        return smoothed / self.category_sums(smoothed)

    def sample_levels(self, shares: Floats, n: int, rng: np.random.Generator) -> Ints:
        """Levels (n, categories) sampled by their shares, but never the one for unseen values."""
        levels = np.empty((n, len(self.starts)), dtype=np.intp)
        for place, (start, count) in enumerate(zip(self.starts, self.level_counts, strict=True)):
            known = shares[start : start + count - 1]
            levels[:, place] = start + rng.choice(count - 1, n, p=known / known.sum())
        return levels


def column_scales(expansion: Expansion, variances: Floats, standardise: bool) -> Floats:
    """What to divide each matrix column by before distances are taken.

    Indicators stay as they are, or a rare level would lie very far from everything else.
    """
    numbers = np.array([not expansion.is_indicator(place) for place in range(len(variances))])
    return np.sqrt(np.where(standardise & numbers & (variances > 0), variances, 1.0))


def checked_coordinates(coordinates: Table, count: int) -> Floats:
    values = checks.numbers(coordinates, "coordinates")
    if values.shape[-1:] != (count,):
        raise PrudentError(
            f"coordinates needs one column for each of the {count} components, as transform "
            f"gives, but has shape {values.shape}."
        )
    return values


class MixedModel(Model):
    """An unsupervised model of numbers and categories that does not impute missing values."""

    layout: ClassVar[Layout] = "codes"

    parts_: MixedColumns

    def check_state(self) -> None:
        parts, counts = self.parts_, self.expansion_.levels
        inside = np.isin(np.r_[parts.numbers, parts.categories], range(len(counts))).all()
        if not inside or (counts[parts.categories] + 1 != parts.level_counts).any():
            raise ValueError("the numbers and categories do not match the columns")

    def _learn_parts(
        self, X: Table, sample_weight: Any, rows: Ints | slice = slice(None)
    ) -> tuple[Floats, Ints, Floats]:
        """The numbers, levels and weights of `rows`, counted among those that have any weight."""
        values, weights = (whole[rows] for whole in self._learn_inputs(X, sample_weight))
        derived = (self.encoder_.layout if self.encoder_ else as_table(X)).derived
        self.parts_ = MixedColumns.learn(values, self.expansion_.levels, derived, weights)
        return (*self.parts_.split(values), weights)

    def _values(self, X: Table) -> Floats:
        """Coded rows, in which unseen categories differ from gaps."""
        coded = self._coded(X)
        if np.isinf(coded.values).any():
            raise TableError("A value is infinite. Replace it with a number or leave a gap.")
        return coded.values


class Density(Model):
    """A distribution over whole rows. A subclass writes `score_samples` and `_sample_values`."""

    gives_levels: ClassVar[bool] = True

    def score_samples(self, X: Table) -> Floats:
        raise NotImplementedError

    def score(self, X: Table, y: Any = None) -> float:
        """The mean log density. Higher is better."""
        return float(self.score_samples(X).mean())

    def sample(self, n: int = 1, rng: np.random.Generator | int | None = None) -> Table:
        """Synthetic rows: a frame if the model was fitted on one, and otherwise a matrix."""
        check_is_fitted(self)
        check_whole("n", n, 0)
        check_seed("rng", rng)
        return self._as_rows(self._sample_values(n, np.random.default_rng(rng)))

    def _sample_values(self, n: int, rng: np.random.Generator) -> Floats:
        raise NotImplementedError


class DensityModel(MixedModel, Density):
    """A density of numbers and levels. A subclass writes `_log_density` and `_sample`."""

    def score_samples(self, X: Table) -> Floats:
        """The log density of each row in the columns' own units, with its gaps integrated out."""
        values = self._values(X)
        numbers, levels = self.parts_.split(values)
        return self._log_density(numbers, levels) - ~np.isnan(numbers) @ np.log(self.parts_.scale)

    def _sample_values(self, n: int, rng: np.random.Generator) -> Floats:
        numbers, levels = self._sample(n, rng)
        # A constant column has a tiny variance only to keep its density finite.
        numbers[:, self.parts_.steps == 0] = 0
        return self.parts_.join(numbers, levels, len(self.expansion_.levels))

    def _log_density(self, numbers: Floats, levels: Ints) -> Floats:
        raise NotImplementedError

    def _sample(self, n: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
        raise NotImplementedError
