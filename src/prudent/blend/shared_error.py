"""The error that rows share because they share a model, which matters in their sum."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from scipy.linalg import solve_triangular

from prudent.blend.summary import HeldOut
from prudent.distributions import Distribution
from prudent.distributions.lifetime import Lifetime
from prudent.features.coded import Coded
from prudent.numerics.arrays import Floats, Ints, Shape, row_blocks
from prudent.outcomes import outcome_of

_BINS, _MOST_INDICATORS, _MOST_CLASSES = 4, 250, 50
_MOST_COLUMNS = 1000  # Those searched for the fullest bins, of which only a few can be kept.
_PRIOR_ROWS = 4.0  # So a bin's bias is within about half a standard deviation, a priori.
_TAIL_SD = 0.25  # of the part of a mean that lies past the last outcome seen, which no row checks
_SCALE_FLOOR = 0.05  # of the mean variance, so that no nearly certain row rules the regression


@dataclass(frozen=True)
class SharedError:
    """A ridge regression of the held-out rows' standardised errors on bins of each column.

    Its fit is the blend's bias, and its covariance is what so many rows leave unknown of the mean.

    Attributes
    ----------
    columns, lows, highs : each indicator's coded column and closed range. An intercept leads.
    root : a square root of the coefficients' covariance, for errors of variance 1
    bias, variance, floor : for a number, or for each class: the coefficients, the errors' variance,
        and what is added to each row's variance before standardising
    correlation : of the errors within a group or period
    training_share, block_rows : such a block's share of the training rows, and its size in new ones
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

    @classmethod
    def learn(cls, coded: Coded, held_out: HeldOut, share_held: float) -> Self | None:
        """`coded` has the held-out rows. None if there are too many classes."""
        outcome = outcome_of(held_out.belief)
        if outcome.labels is not None and len(outcome.labels) > _MOST_CLASSES:
            return None
        errors, variances = outcome.residuals(held_out.belief, held_out.outcome)
        if held_out.censored is not None:
            errors = errors + _expected_excess(held_out.belief, held_out)[:, None]
        counts = np.ones(len(errors)) if held_out.counts is None else held_out.counts
        weights = held_out.weights * counts.sum() / held_out.weights.sum()
        floor = _SCALE_FLOOR * np.average(variances, axis=0, weights=weights) + 1e-300
        errors = errors / np.sqrt(variances + floor)
        variance = np.average(errors**2, axis=0, weights=weights)
        if held_out.censored is not None:
            # These errors are smaller by the share of the information that censoring hides.
            variance = 1 / np.clip(variance, 0.01, 1)
            errors = errors * variance
        bins = _bins(coded)
        gram = np.diag(np.r_[1e-9, np.full(len(bins[0]), _PRIOR_ROWS)])
        moments = np.zeros((len(gram), errors.shape[1]))
        for rows in row_blocks(len(coded), len(gram)):
            design = _design(coded.values[rows], *bins)
            gram += design.T @ (design * weights[rows, None])
            moments += design.T @ (errors[rows] * weights[rows, None])
        root = solve_triangular(np.linalg.cholesky(gram), np.eye(len(gram)), lower=True).T
        unequal = np.average(weights / counts, weights=weights)  # Kish's design effect
        correlation, size = _within_blocks(errors, weights, held_out.blocks)
        return cls(
            *bins,
            root * np.sqrt(share_held * unequal),
            root @ (root.T @ moments),
            variance,
            floor,
            correlation,
            size * share_held / weights.sum(),
            size if held_out.time is None else np.inf,
        )

    def terms(self, coded: Coded, belief: Distribution, output: int) -> Floats:
        """For each row, what `shared_variance` needs summed; (rows, any)."""
        scale = np.sqrt(belief.var() + self.floor[output])
        design = _design(coded.values, self.columns, self.lows, self.highs) * scale[:, None]
        spread = design @ self.root * np.sqrt(self.variance[output])
        unseen = (
            belief.partial_mean(belief.last_seen) if isinstance(belief, Lifetime) else 0 * scale
        )
        shifts = np.column_stack([design @ self.bias[:, output], _TAIL_SD * unseen, spread])
        return np.column_stack([np.ones(len(scale)), scale, scale**2, (shifts**2).sum(1), shifts])

    def shared_variance(self, sums: Floats, output: int) -> Floats:
        """The sum of the covariances between distinct rows; each row has its own part already."""
        rows, scales, squares, own = sums[:, :4].T
        together = (np.minimum(self.block_rows, rows) - 1) / np.maximum(rows - 1, 1)
        in_blocks = self.correlation[output] * (together + self.training_share)
        return np.maximum((sums[:, 4:] ** 2).sum(1) - own, 0) + in_blocks * (scales**2 - squares)


def _expected_excess(belief: Distribution, held_out: HeldOut) -> Floats:
    """How far a censored row's outcome is expected to pass its bound; 0 for any other row."""
    beyond = belief.partial_mean(held_out.outcome) / np.maximum(belief.sf(held_out.outcome), 1e-12)
    return np.where(np.asarray(held_out.censored), beyond, 0)


def _bins(coded: Coded) -> tuple[Ints, Floats, Floats]:
    """Each level of a category and each quartile of a number; the fullest, if there are many."""
    found, inputs = [], np.flatnonzero(~coded.derived)
    for column in inputs[:: 1 + len(inputs) // _MOST_COLUMNS]:
        values = coded.values[:, column]
        values = values[~np.isnan(values)]
        lows, sizes = np.unique(values, return_counts=True)
        highs = lows
        if not coded.levels[column] and len(lows) > _BINS:
            cuts = np.unique(np.quantile(values, np.arange(1, _BINS) / _BINS))
            lows, highs = np.r_[-np.inf, np.nextafter(cuts, np.inf)], np.r_[cuts, np.inf]
            sizes = np.bincount(np.searchsorted(cuts, values), minlength=len(lows))
        found.append(np.array([np.full(len(lows), column), lows, highs, sizes]))
    table = np.hstack([np.empty((4, 0)), *found])
    columns, lows, highs, _ = table[:, np.argsort(-table[3], kind="stable")[:_MOST_INDICATORS]]
    return columns.astype(np.intp), lows, highs


def _design(values: Floats, columns: Ints, lows: Floats, highs: Floats) -> Floats:
    cells = values[:, columns]
    return np.column_stack([np.ones(len(values)), (cells >= lows) & (cells <= highs)])


def _within_blocks(errors: Floats, weights: Floats, blocks: Ints | None) -> tuple[Floats, float]:
    """The intraclass covariance by moments, and the size of a typical row's block."""
    if blocks is None:
        return np.zeros(errors.shape[1]), 1.0
    sizes, weighted = np.bincount(blocks, weights), errors * weights[:, None]
    products = [(np.bincount(blocks, each) ** 2).sum() - each @ each for each in weighted.T]
    pairs = max(sizes @ sizes - weights @ weights, 1)
    return np.maximum(products, 0) / pairs, float(sizes @ sizes / sizes.sum())
