"""The error that rows share because they share a model, which matters in their sum."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
import pandas as pd
from scipy.special import gammaincinv

from prudent.blend.summary import HeldOut
from prudent.distributions import Distribution
from prudent.distributions.lifetime import Lifetime
from prudent.features.coded import UNSEEN, Coded
from prudent.numerics.arrays import Floats, Ints, Shape, row_blocks
from prudent.numerics.levels import LEVELS, SHARES
from prudent.outcomes import outcome_of

_BINS, _MAX_INDICATORS, _MAX_CLASSES = 4, 250, 50
_MAX_COLUMNS = 1000  # Those searched for the fullest bins, of which only a few can be kept.
_PRIOR_ROWS = 4.0  # So a bin's bias is within about half a standard deviation, a priori.
_TAIL_SD = 0.25  # of the part of a mean that lies past the last outcome seen, which no row checks
_SCALE_FLOOR = 0.05  # of the mean variance, so that no nearly certain row rules the regression
_HEAVIEST_TAIL = 0.75  # Hill's estimate is noisy, and at 1 a Pareto tail has no mean.


@dataclass(frozen=True)
class SharedError:
    """A ridge regression of the held-out rows' standardised errors on bins of each column.

    Its fit is the blend's bias, and its covariance is what so many rows leave unknown of the mean.
    Rows are weighted by their standard deviations, so that errors add up as they do in a total,
    and the covariance is a sandwich estimate. For a number, the intercept's variance also allows
    for outcomes beyond the largest that was seen.

    Attributes
    ----------
    columns, lows, highs : each indicator's coded column and closed range. An intercept leads.
    root : a square root of the coefficients' covariance, for errors of variance 1
    bias, variance, floor : for a number, or for each class: the coefficients, the errors' variance,
        and what is added to each row's variance before standardising
    correlation : of the errors within a group or period
    training_share, block_rows : such a block's share of the training rows, and its size in new ones
    period_correlation : within a period, where the blocks are groups and there is a time too
    """

    columns: Annotated[Ints, Shape("indicators")]
    lows: Annotated[Floats, Shape("indicators")]
    highs: Annotated[Floats, Shape("indicators")]
    root: Annotated[Floats, Shape("terms", "terms")]
    bias: Annotated[Floats, Shape("terms", "outputs")]
    variance: Annotated[Floats, Shape("outputs")]
    floor: Annotated[Floats, Shape("outputs")]
    correlation: Annotated[Floats, Shape("outputs")]
    training_share: float
    block_rows: float
    period_correlation: Annotated[Floats, Shape("outputs")] | None = None

    @classmethod
    def learn(cls, coded: Coded, held_out: HeldOut, share_held: float) -> Self | None:
        """`coded` has the held-out rows. None if there are too many classes."""
        if held_out.assignment is not None:
            coded = with_action(coded, held_out.assignment.taken)
        outcome = outcome_of(held_out.belief)
        if outcome.labels is not None and len(outcome.labels) > _MAX_CLASSES:
            return None
        errors, variances = outcome.residuals(held_out.belief, held_out.outcome)
        if held_out.censored is not None:
            errors = errors + _expected_excess(held_out.belief, held_out)[:, None]
        counts = np.ones(len(errors)) if held_out.counts is None else held_out.counts
        weights = held_out.weights * counts.sum() / held_out.weights.sum()
        floor = _SCALE_FLOOR * np.average(variances, axis=0, weights=weights) + 1e-300
        unseen = 0.0
        if outcome.labels is None and held_out.censored is None:
            each = errors[:, 0] * weights / counts
            unseen = max(_unseen_excess(side * each, counts) for side in (1, -1))
            unseen /= weights @ np.sqrt(variances + floor)[:, 0]
        errors = errors / np.sqrt(variances + floor)
        sizes = np.sqrt((variances + floor).mean(axis=1))
        sizes /= np.sqrt(np.average(sizes**2, weights=weights))
        variance = np.average(errors**2, axis=0, weights=weights * sizes**2)
        if held_out.censored is not None:
            # These errors show only the share of a bias that censoring does not hide.
            seen = max(float(np.average(~held_out.censored, weights=weights * sizes)), 0.01)
            errors, variance = errors / seen, variance / seen**2
        else:
            # Rows that happen to lack the largest outcomes show both too low a mean and too small
            # an error, so the errors are taken to be at least as large as was predicted.
            predicted = np.average(variances / (variances + floor), 0, weights * sizes**2)
            variance = np.maximum(variance, predicted)
        bins = _bins(coded, keep_last=held_out.assignment is not None)
        gram = np.diag(np.r_[1e-9, np.full(len(bins[0]), _PRIOR_ROWS)])
        meat, moments = gram.copy(), np.zeros((len(gram), errors.shape[1]))
        capped = _capped(errors, weights * sizes, counts) if outcome.labels is None else errors
        for rows in row_blocks(len(coded), len(gram)):
            design = _design(coded[rows], *bins)
            weighted = design * (weights * sizes)[rows, None]
            gram += design.T @ weighted
            meat += design.T @ (weighted * sizes[rows, None])
            moments += weighted.T @ capped[rows]
        unequal = np.average(weights / counts, weights=weights)  # Kish's design effect
        correlation, size = _within_blocks(errors, weights, held_out.blocks)
        periods, by_time = None, held_out.time is not None
        if by_time and held_out.groups is not None:
            period = pd.factorize(held_out.time, use_na_sentinel=False)[0]
            periods = _within_blocks(errors, weights, period)[0]
        root = np.linalg.solve(gram, np.linalg.cholesky(meat)) * np.sqrt(share_held * unequal)
        if unseen:
            intercept = np.eye(len(root), 1) * unseen / np.sqrt(variance[0])
            root = np.transpose(np.linalg.qr(np.hstack([root, intercept]).T, mode="r"))
        return cls(
            *bins,
            root,
            np.linalg.solve(gram, moments),
            variance,
            floor,
            correlation,
            size * share_held / weights.sum(),
            np.inf if by_time and periods is None else size,
            periods,
        )

    def scale(self, belief: Distribution, output: int) -> Floats:
        """What each row's error was standardised by."""
        return np.sqrt(belief.var() + self.floor[output])

    def loadings(self, coded: Coded, belief: Distribution, output: int) -> Floats:
        """How far each row's outcome moves with each factor that all rows share: (rows, any)."""
        scale = self.scale(belief, output)
        design = _design(coded, self.columns, self.lows, self.highs) * scale[:, None]
        # New rows are taken to be of one period.
        common = self.correlation[output] * (self.training_share + np.isinf(self.block_rows))
        if self.period_correlation is not None:
            common += self.period_correlation[output]
        loadings = [design @ self.bias[:, output], np.sqrt(common) * scale]
        if isinstance(belief, Lifetime):
            loadings.append(_TAIL_SD * belief.partial_mean(belief.last_seen))
        return np.column_stack([*loadings, design @ self.root * np.sqrt(self.variance[output])])


def with_action(coded: Coded, codes: Ints) -> Coded:
    """An action's mean is known only as well as its own rows allow, so it has bins too."""
    return coded.with_column("action", codes, ("any",))


def _expected_excess(belief: Distribution, held_out: HeldOut) -> Floats:
    """How far a censored row's outcome is expected to pass its bound; 0 for any other row."""
    beyond = belief.partial_mean(held_out.outcome) / np.maximum(belief.sf(held_out.outcome), 1e-12)
    return np.where(np.asarray(held_out.censored), beyond, 0)


def _upper_tail(errors: Floats, counts: Floats) -> tuple[Floats, float]:
    """The largest √n of the n positive errors, and the one below them. Empty, if they are few."""
    size = int(np.sqrt(counts[errors > 0].sum()))
    order = np.argsort(-errors)[: size + 1]
    top = np.repeat(errors[order], np.minimum(np.ceil(counts[order]), size + 1).astype(int))
    return (top[:size], float(top[size])) if size > 1 else (top[:0], np.inf)


def _unseen_excess(errors: Floats, counts: Floats) -> float:
    """The root mean square of what a sum of these errors lacks, beyond the largest of them.

    Of n rows, the chance of passing the largest is about a unit exponential over n. The mean excess
    there is that of a Pareto tail, whose index has the posterior that Hill's estimate gives. The
    estimate alone is lowest just where the rows lack large outcomes.
    """
    top, threshold = _upper_tail(errors, counts)
    if not len(top):
        return 0.0
    indices = np.log(top / threshold).sum() / gammaincinv(len(top), LEVELS)
    indices = np.minimum(indices, _HEAVIEST_TAIL)
    excesses = len(top) ** indices * indices / (1 - indices)
    # Hill's estimate finds a power law in a light tail too, which holds little of the variance.
    share = top @ top / (counts @ errors**2)
    return float(share * threshold * np.sqrt(2 * excesses**2 @ SHARES))


def _capped(errors: Floats, weights: Floats, counts: Floats) -> Floats:
    """The largest errors are capped and their excess is spread over all rows, as large losses are.

    Otherwise one of them would pass for a bias in each of its bins.
    """
    below, above = (_upper_tail(side * errors[:, 0], counts)[1] for side in (-1, 1))
    capped = np.clip(errors, -below, above)
    return capped + np.average(errors - capped, axis=0, weights=weights)


def _bins(coded: Coded, *, keep_last: bool) -> tuple[Ints, Floats, Floats]:
    """Each level of a category and each quartile of a number; the fullest, if there are many."""
    found, inputs = [], np.flatnonzero(~coded.derived)
    searched = inputs[::-1][:: 1 + len(inputs) // _MAX_COLUMNS][::-1]
    for column in searched:
        values = coded.values[:, column]
        values = values[~np.isnan(values)]
        lows, sizes = np.unique(values, return_counts=True)
        highs = lows
        if not coded.levels[column] and len(lows):
            cuts = (lows[:-1] + lows[1:]) / 2
            if len(lows) > _BINS:
                cuts = np.unique(np.quantile(values, np.arange(1, _BINS) / _BINS))
                cuts = cuts[cuts < lows[-1]]
            lows, highs = np.r_[-np.inf, np.nextafter(cuts, np.inf)], np.r_[cuts, np.inf]
            sizes = np.bincount(np.searchsorted(cuts, values), minlength=len(lows))
        found.append(np.array([np.full(len(lows), column), lows, highs, sizes]))
    table = np.hstack([np.empty((4, 0)), *found])
    if keep_last:
        table[3, table[0] == inputs[-1]] = np.inf
    columns, lows, highs, _ = table[:, np.argsort(-table[3], kind="stable")[:_MAX_INDICATORS]]
    return columns.astype(np.intp), lows, highs


def _design(coded: Coded, columns: Ints, lows: Floats, highs: Floats) -> Floats:
    """A gap or a new level is an average of its column's bins.

    In none of them, it would have the intercept alone, which the rows cannot tell from their sum.
    """
    cells = coded.values[:, columns]
    is_category = np.array([bool(coded.levels[column]) for column in columns], dtype=bool)
    unknown = np.isnan(cells) | (is_category & (cells == UNSEEN))
    shares = 1 / np.bincount(columns)[columns]
    inside = np.where(unknown, shares, (cells >= lows) & (cells <= highs))
    return np.column_stack([np.ones(len(coded)), inside])


def _within_blocks(errors: Floats, weights: Floats, blocks: Ints | None) -> tuple[Floats, float]:
    """The intraclass covariance by moments, and the size of a typical row's block."""
    if blocks is None:
        return np.zeros(errors.shape[1]), 1.0
    sizes, weighted = np.bincount(blocks, weights), errors * weights[:, None]
    products = [(np.bincount(blocks, each) ** 2).sum() - each @ each for each in weighted.T]
    pairs = max(sizes @ sizes - weights @ weights, 1)
    return np.maximum(products, 0) / pairs, float(sizes @ sizes / sizes.sum())
