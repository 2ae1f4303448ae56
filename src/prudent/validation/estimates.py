"""Weighted means and proportions, with cluster-robust standard errors and 95% intervals."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from prudent.errors import PrudentError
from prudent.numerics.arrays import Bools, Floats, Ints
from prudent.validation.splits import per_row

FALSE_ALARM_RATE = 0.01
"""The family-wise error rate of one calibration check, over all its bins or segments."""

GAPS = 0.002, 0.05
"""The smallest calibration gap that matters, for the rarest events and for common ones."""

_TAIL = 0.025
Z_95 = float(special.ndtri(1 - _TAIL))
"""The half-width of a Gaussian 95% interval, in standard errors."""

# The tests of calibration reject far into the tail, where Student's t and the normal differ most.
_TEST_LEVEL = 0.999

# With fewer rows, or fewer groups or periods, the interval of an amount is withheld.
_MIN_ROWS, _MIN_BLOCKS = 10, 4
_ROWS_FOR_HALL = 100  # with fewer, his cubic magnifies the noise in the skewness
_PRIOR_BLOCKS = 20  # the rows' skewness counts for this many blocks in that of the blocks' totals
_SHOCK_SKEWNESS = 3  # more than this, in the rows, comes from a few of them and not from a shock
_UNSEEN_WEIGHT = 0.5  # Jeffreys's prior, as for a proportion
_UNSEEN_RARITY = 10  # the unseen value is the most extreme of this many tables like the one seen


@dataclass(frozen=True)
class Estimate:
    """A value with its standard error and 95% interval."""

    value: float
    standard_error: float
    lower: float
    upper: float

    @property
    def excludes_zero(self) -> bool:
        return self.lower > 0 or self.upper < 0

    def withheld(self) -> "Estimate":
        """The value alone, where the rows cannot support an interval."""
        return Estimate(self.value, np.inf, -np.inf, np.inf)

    def __neg__(self) -> "Estimate":
        return Estimate(-self.value, self.standard_error, -self.upper, -self.lower)


class RunningMean:
    """A streaming mean with frequency weights. With blocks, its error is cluster-robust."""

    def __init__(self) -> None:
        self._origin: float | None = None
        self._squares = 0.0
        self._sums: Floats = np.zeros(1)
        self._weights: Floats = np.zeros(1)
        self._blocked = False

    def add(self, values: Floats, weights: Floats, blocks: Ints | None = None) -> None:
        """Add a batch. `blocks` are codes 0, 1, … that mean the same in every batch."""
        if not len(values):
            return
        if self._origin is None:
            # Sums are taken about a typical value, so that a large offset cannot cancel digits.
            self._origin = float(np.nan_to_num(np.median(values[:1000]), posinf=0, neginf=0))
        centred = np.subtract(values, self._origin, dtype=float)
        weighted = centred * weights
        self._squares += float(weighted @ centred)
        self._blocked = blocks is not None
        codes = np.zeros(len(values), dtype=np.intp) if blocks is None else blocks
        self._sums = _add_by_code(self._sums, codes, weighted)
        self._weights = _add_by_code(self._weights, codes, weights)

    def estimate(self) -> Estimate:
        total = float(self._weights.sum())
        with np.errstate(invalid="ignore"):
            shift = float(self._sums.sum()) / total
        value = (self._origin or 0.0) + shift
        units = int(np.count_nonzero(self._weights)) if self._blocked else total
        if units < 2 or not np.isfinite(value):
            return Estimate(value, np.inf, -np.inf, np.inf)
        if self._blocked:
            sum_of_squares = float(np.square(self._sums - shift * self._weights).sum())
        else:
            sum_of_squares = max(self._squares - total * shift**2, 0.0)
        error = float(np.sqrt(sum_of_squares * units / (units - 1))) / total
        half_width = error * float(special.stdtrit(units - 1, 1 - _TAIL))
        return Estimate(value, error, value - half_width, value + half_width)


def mean_estimate(
    values: ArrayLike, weights: ArrayLike | None = None, blocks: Ints | None = None
) -> Estimate:
    """The mean with its Student's t interval. A difference of two scores gives a paired one.

    Parameters
    ----------
    values : array of shape (rows,)
    weights : array of shape (rows,), optional
        How many times each row counts.
    blocks : array of shape (rows,), optional
        Groups or periods, within which rows may depend on each other.
    """
    numbers = _numbers(values, "values")
    if numbers.ndim != 1:
        raise PrudentError(f"values takes one number for each row, not the shape {numbers.shape}.")
    if blocks is not None:
        blocks = pd.factorize(per_row(blocks, len(numbers), "blocks"), use_na_sentinel=False)[0]
    repeats, mean = row_weights(weights, len(numbers)), RunningMean()
    counted = repeats > 0
    mean.add(numbers[counted], repeats[counted], None if blocks is None else blocks[counted])
    return mean.estimate()


@np.errstate(over="ignore", invalid="ignore")
def amount_estimate(
    values: Floats,
    weights: Floats | None = None,
    blocks: Ints | None = None,
    *,
    crossed: Ints | None = None,
    possible: Floats | None = None,
    chances: Floats | None = None,
    extra_variance: float = 0.0,
    whole: tuple[Estimate, float] | None = None,
) -> Estimate:
    """The mean of a cost, a saving or an effect, with an interval that allows for skewness.

    A sample that lacks a rare, large value understates both its mean and its spread, so Student's
    interval misses on that side. Each end is therefore the further of Hall's (1992) correction
    of it for skewness, and the Bayesian bootstrap's when half a row is added at the most
    extreme value that was seen or forecast. For a rare event the last is Jeffreys's interval.
    What that half row would add to Gaussian rows is taken off, so light tails pay little for it.

    Parameters
    ----------
    values, weights : arrays of shape (rows,). Weights are positive.
    blocks, crossed : codes of groups or periods, within either of which rows may be dependent
    possible : array of shape (points, rows), the values that the forecasts say each row might have
    chances : of the same shape, if the points are not equally likely
    extra_variance : of the mean, from a source that the rows' spread does not show
    whole : Student's estimate and the total weight of all the rows, if these are a sample of them
    """
    weights = np.ones(len(values)) if weights is None else weights
    plain = mean_estimate(values, weights)
    clusterings = [each for each in (blocks, crossed) if each is not None]
    if not whole:
        clusterings.sort(key=lambda codes: -len(np.unique(codes)))
    sampled = mean_estimate(values, weights, clusterings[0]) if clusterings else plain
    student, size = whole or (sampled, float(weights.sum()))
    counts = [float(len(np.unique(codes))) for codes in clusterings] or [size]
    if size < _MIN_ROWS or max(counts) < _MIN_BLOCKS or not np.isfinite(student.standard_error):
        return student.withheld()

    excess = 0.0
    if len(clusterings) == 2:
        # Two-way clustering (Cameron, Gelbach and Miller, 2011).
        first, second = clusterings
        cells = first * (second.max() + 1) + second
        own, both = (mean_estimate(values, weights, b).standard_error for b in (second, cells))
        excess = max(own**2 - both**2, 0.0) if counts[1] > 1 else 0.0
    variance = student.standard_error**2 + excess
    # Each part of the variance has the degrees of freedom of its own blocks (Banerjee, 1961).
    shares = np.array([1 - excess / variance, excess / variance] if excess else [1.0])
    if excess and counts[1] < _MIN_BLOCKS and own > student.standard_error:
        shares = np.array([0.0, 1.0])  # so few blocks cannot show how large their part is
    sizes = np.array(counts[: len(shares)])
    factor = np.sqrt(shares @ special.stdtrit(sizes - 1, 1 - _TAIL) ** 2)
    units, error = 1 / (shares**2 / sizes).sum(), np.sqrt(variance + extra_variance)
    design_effect = 1.0
    if plain.standard_error > 0:
        design_effect = max((sampled.standard_error**2 + excess) / plain.standard_error**2, 1)
    independent_rows = max(size / design_effect, 2)
    skewness = of_blocks = _skewness(values - plain.value, weights)
    if clusterings:
        # A shared shock can skew the blocks' totals. A few seldom show it, so the rows' stands in.
        codes = np.unique(clusterings[shares.argmax()], return_inverse=True)[1]
        totals = np.bincount(codes, weights * (values - plain.value)).astype(float)
        seen = _skewness(totals, np.ones(len(totals)))
        prior = float(np.clip(skewness, -_SHOCK_SKEWNESS, _SHOCK_SKEWNESS))
        of_blocks = (units * seen + _PRIOR_BLOCKS * prior) / (units + _PRIOR_BLOCKS)
    reaches = []
    for side in -1, 1:
        unseen = float(np.max(side * values))
        if possible is not None:
            level = 1 / (_UNSEEN_RARITY * independent_rows)
            masses = np.broadcast_to(weights * (1 if chances is None else chances), possible.shape)
            unseen = max(unseen, _mean_of_top(side * possible.ravel(), masses.ravel(), level))
        shape = side * skewness, independent_rows
        bootstrap = _bootstrap_reach(error, unseen - side * plain.value, *shape)
        if units >= _MIN_ROWS:
            bootstrap -= _gaussian_allowance(error, independent_rows)
        reach = max(error * _skewed_factor(factor, *shape), bootstrap)
        if clusterings:
            # Only many blocks show their skewness well enough to shorten an end.
            skew = side * of_blocks if units >= _ROWS_FOR_HALL else max(side * of_blocks, 0)
            reach = max(reach, error * _skewed_factor(factor, skew, units))
        if possible is not None and not whole:
            # No mean lies beyond every value, so a cost that is never negative ends at 0.
            reach = min(reach, unseen - side * plain.value)
        reaches.append(float(reach))
    lower, upper = student.value - reaches[0], student.value + reaches[1]
    return replace(student, standard_error=float(error), lower=lower, upper=upper)


def _skewness(centred: Floats, weights: Floats) -> float:
    spread = np.sqrt(np.average(centred**2, weights=weights))
    return float(np.average((centred / spread) ** 3, weights=weights)) if spread > 0 else 0.0


def _skewed_factor(student: float, skewness: float, rows: float) -> float:
    """How many standard errors the upper end lies above the mean."""
    skew = skewness / np.sqrt(rows)
    if abs(skew) < 1e-9:
        return student
    if skew > 0 and rows < _ROWS_FOR_HALL:
        return float(student + skew * (2 * student**2 + 1) / 6)  # Cornish and Fisher's expansion
    return float(3 / skew * (1 - np.cbrt(1 - skew * (student + skew / 6))))


def _bootstrap_reach(error: float, unseen: float, skewness: float, rows: float) -> float:
    """How far the Bayesian bootstrap's upper end lies above the mean, with a value `unseen` added.

    Its first three moments are exact, and a gamma distribution that has them gives the quantile.
    """
    total, variance = rows + _UNSEEN_WEIGHT, error**2 * (rows - 1)
    unseen = np.float64(unseen)  # so that its powers overflow to infinity, and do not raise
    shift = _UNSEEN_WEIGHT * unseen / total
    second = (rows * variance + _UNSEEN_WEIGHT * unseen**2) / total - shift**2
    if not second > 0:
        return 0.0
    third = (rows * skewness * variance**1.5 + _UNSEEN_WEIGHT * unseen**3) / total
    third -= 3 * shift * second + shift**3
    skew = 2 * third / second**1.5 * np.sqrt(total + 1) / (total + 2)
    quantile = Z_95
    if abs(skew) > 1e-4:
        shape, level = 4 / skew**2, 1 - _TAIL if skew > 0 else _TAIL
        quantile = (special.gammaincinv(shape, level) - shape) * skew / 2
    return float(shift + quantile * np.sqrt(second / (total + 1)))


def _gaussian_allowance(error: float, rows: float) -> float:
    """What the unseen value adds even for Gaussian rows, whose tails Student's interval covers."""
    level = 1 / (_UNSEEN_RARITY * rows)
    extreme = np.exp(-(special.ndtri(level) ** 2) / 2) / np.sqrt(2 * np.pi) / level
    reach = _bootstrap_reach(error, extreme * error * np.sqrt(rows - 1), 0, rows)
    return max(reach - Z_95 * error, 0.0)


def _mean_of_top(values: Floats, masses: Floats, level: float) -> float:
    """The expected shortfall: the mean of the largest values that have this share of the mass."""
    finite = np.flatnonzero(np.isfinite(values) & (masses > 0))
    if not len(finite):
        return -np.inf
    order = finite[np.argsort(-values[finite])]
    reached = np.minimum(np.cumsum(masses[order]) / masses[order].sum(), level)
    return float(np.diff(reached, prepend=0) @ values[order] / level)


def row_weights(weights: ArrayLike | None, rows: int) -> Floats:
    """Checked weights, of which some are positive."""
    repeats = checked_weights(weights, rows)
    if not repeats.any():
        raise PrudentError("There are no rows to score, or all have a weight of 0.")
    return repeats


def checked_weights(weights: ArrayLike | None, rows: int) -> Floats:
    """One weight for each row; ones if none are given."""
    repeats = np.ones(rows) if weights is None else _numbers(weights, "sample_weight")
    if repeats.shape != (rows,):
        raise PrudentError(f"There are {rows} rows, but the weights have shape {repeats.shape}.")
    if (invalid := np.flatnonzero(~np.isfinite(repeats) | (repeats < 0))).size:
        raise PrudentError(
            f"The weight in row {invalid[0] + 1} is {repeats[invalid[0]]}. A weight counts repeats "
            "of its row, so it must be a finite number, 0 or more."
        )
    return repeats


def _numbers(values: ArrayLike, argument: str) -> Floats:
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise PrudentError(f"{argument} takes a number for each row: {error}.") from None


@dataclass(frozen=True)
class Shares:
    """Observed against forecast proportions, for each cell of rows: all of shape (cells,).

    `trials` is the effective sample size. `p_below` and `p_above` are the one-sided p-values for
    the forecasts being right.
    """

    cells: Ints
    rows: Floats
    trials: Floats
    forecast: Floats
    observed: Floats
    lower: Floats
    upper: Floats
    p_below: Floats
    p_above: Floats

    def estimates(self) -> dict[int, Estimate]:
        """Of each cell's observed proportion."""
        errors = np.sqrt(np.maximum(self.observed * (1 - self.observed), 0) / self.trials)
        figures = np.column_stack([self.observed, errors, self.lower, self.upper]).tolist()
        return {int(cell): Estimate(*row) for cell, row in zip(self.cells, figures, strict=True)}


def compare_shares(
    happened: Floats, forecast: Floats, cells: Ints, weights: Floats, blocks: Ints | None = None
) -> Shares:
    """Exact binomial (Clopper–Pearson) intervals and tests for each cell that has rows."""
    present, cells = np.unique(cells, return_inverse=True)
    rows: Floats = np.bincount(cells, weights).astype(float)
    observed = np.bincount(cells, weights * happened) / rows
    expected = np.clip(np.bincount(cells, weights * forecast) / rows, 0, 1)
    trials = rows
    if blocks is not None:
        trials = _effective_rows(happened - forecast, cells, weights, blocks)
    hits, misses = np.maximum(trials * observed, 1e-12), np.maximum(trials * (1 - observed), 1e-12)
    return Shares(
        present,
        rows,
        trials,
        expected,
        observed,
        lower=np.where(observed > 0, special.betaincinv(hits, misses + 1, _TAIL), 0.0),
        upper=np.where(observed < 1, special.betaincinv(hits + 1, misses, 1 - _TAIL), 1.0),
        p_below=np.where(observed < 1, special.betainc(misses, hits + 1, 1 - expected), 1.0),
        p_above=np.where(observed > 0, special.betainc(hits, misses + 1, expected), 1.0),
    )


def miscalibrated(shares: Shares, checks: int) -> Bools:
    """Which cells have a calibration gap that is large, and significant after Bonferroni.

    With enough rows any model is detectably imperfect, so the gap must also reach five points, or
    a factor of two where the event is rare.
    """
    significant = 2 * np.minimum(shares.p_below, shares.p_above) * checks < FALSE_ALARM_RATE
    rarest = np.min([shares.forecast, shares.observed, 1 - shares.forecast, 1 - shares.observed], 0)
    return significant & (np.abs(shares.observed - shares.forecast) > np.clip(rarest, *GAPS))


def share_estimates(
    happened: Floats, cells: Ints, weights: Floats, blocks: Ints | None = None
) -> dict[int, Estimate]:
    """The proportion in each cell that has rows, with the interval of `compare_shares`."""
    if not len(cells):
        return {}
    return compare_shares(happened, np.zeros(len(cells)), cells, weights, blocks).estimates()


def _effective_rows(errors: Floats, cells: Ints, weights: Floats, blocks: Ints) -> Floats:
    """Each cell's effective sample size: its rows over the design effect of the blocks."""
    rows = np.bincount(cells, weights)
    centred = errors - (np.bincount(cells, weights * errors) / rows)[cells]
    pairs, pair = np.unique(blocks.astype(np.int64) * len(rows) + cells, return_inverse=True)
    count = np.bincount(pairs % len(rows))
    freedom = np.maximum(count - 1, 1)
    between = np.bincount(pairs % len(rows), np.bincount(pair, weights * centred) ** 2)
    within = np.bincount(cells, weights * centred**2)
    design_effect = np.maximum(between * count / freedom / np.maximum(within, 1e-300), 1)
    # Korn and Graubard's correction, as few blocks estimate the design effect poorly.
    correction = (special.stdtrit(freedom, _TEST_LEVEL) / special.ndtri(_TEST_LEVEL)) ** 2
    return np.maximum(rows / (design_effect * correction), np.minimum(count, rows))


def _add_by_code(totals: Floats, codes: Ints, values: Floats) -> Floats:
    sums = np.bincount(codes, values, minlength=len(totals)).astype(float, copy=False)
    sums[: len(totals)] += totals
    return sums
