"""The curve that all rows share: a generalised linear model with fixed effects.

It is fitted by quasi-likelihood or, if some outcomes are censored, by a likelihood.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.optimize import minimize_scalar, nnls

from prudent.decisions.problems.price_effects import within
from prudent.decisions.problems.price_response import Link, link_slope, linked, unlinked
from prudent.numerics.arrays import Bools, Floats, Ints
from prudent.validation.estimates import Z_95, mean_estimate

_STEPS, _POISSON_STEPS, _SWEEPS = 14, 6, 3
_FAR = 4.0  # root mean squares: further offsets are too few to be let set the bend
_MIN_CLUSTERS, _ROWS_FOR_ODDS = 30, 30
_LOG_SHAPES, _DELTA = (-3, 9), 1e-2


class Fit(NamedTuple):
    """The coefficients and the first one's standard error; then a value of each kind for each row.

    Attributes
    ----------
    fitted, errors : the linked mean, and the residual on that scale
    leverage : the share of the row's own noise that the fixed effects take up
    """

    coefficients: Floats
    standard_error: float
    fitted: Floats
    errors: Floats
    weights: Floats
    leverage: Floats


@dataclass(frozen=True)
class Outcomes:
    """The outcomes of the held-out rows. One that is `censored` is more than its `y`.

    Attributes
    ----------
    start : a first guess at each row's mean
    whole : whether they are counts
    blocks : the groups or periods within which rows may depend on each other
    """

    link: Link
    y: Floats
    start: Floats
    weights: Floats
    censored: Bools | None
    whole: bool
    blocks: Ints | None

    def curve(
        self, offsets: Floats, controls: Floats, factors: list[Ints], known: Floats
    ) -> tuple[Fit, float, float]:
        """A fit whose first coefficient is the slope; then the bend, and its standard error.

        The bend is kept as far as it stands out from noise.
        """
        far = _FAR * np.sqrt(np.mean(offsets**2))
        squares = np.clip(offsets, -far, far) ** 2 / 2
        found = self.regress(np.column_stack([squares, offsets, controls]), factors, known)
        bend, error = float(found.coefficients[0]), found.standard_error
        bend *= max(1 - 2 * (error / (bend or 1e-300)) ** 2, 0)
        found = self.regress(np.column_stack([offsets, controls]), factors, known + bend * squares)
        return found, bend, error

    def regress(
        self, design: Floats, factors: Sequence[Ints], known: Floats, balanced: bool = False
    ) -> Fit:
        """Iteratively reweighted least squares. `known` is a part of the linked mean.

        A `balanced` fit keeps to the canonical variance, under which the means add up to the total.
        """
        # With few rows a level, an effect for each would inflate the log odds' slope.
        most = len(design) / _ROWS_FOR_ODDS if self.link == "logit" else np.inf
        absorbed = [codes for codes in factors if codes.max() < most]
        fitted = linked(self.link, (self.y + 3 * self.start) / 4)
        response: Floats = np.zeros(len(design))
        left = response
        for step in range(_STEPS):
            errors, precisions = self._working(fitted, balanced or step < _POISSON_STEPS)
            weights, previous = self.weights * precisions, response
            response = fitted - known + errors
            # Each step's projections start from where the last step's ended.
            columns = [left + response - previous, *design.T]
            left, *columns = (within(each, absorbed, weights, _SWEEPS) for each in columns)
            design = np.column_stack(columns)
            inverse = np.linalg.pinv(design.T @ (weights[:, None] * design), hermitian=True)
            found = inverse @ (design.T @ (weights * left))
            errors = left - design @ found
            change = known + response - errors - fitted
            fitted = fitted + (change if self.link == "identity" else change.clip(-1, 1))
        influences = self.weights.sum() * precisions * errors * (design @ inverse[0])
        kept = np.ones(len(design))
        for codes in absorbed:
            kept *= 1 - 1 / np.bincount(codes)[codes]
            if self.censored is not None:
                # A level that always sold out has no finite effect.
                seen = np.bincount(codes, ~self.censored)[codes] > 0
                fitted = np.where(seen, fitted, linked(self.link, self.start))
        return Fit(found, self._error(influences, factors), fitted, errors, weights, 1 - kept)

    def _working(self, fitted: Floats, canonical: bool) -> tuple[Floats, Floats]:
        """Each row's error on the linked scale, and its precision."""
        if self.censored is not None:
            return self._censored_working(fitted)
        mean = unlinked(self.link, fitted)
        slopes = np.maximum(link_slope(self.link, mean), 1e-12)
        errors = (self.y - mean) / slopes
        if self.link != "log" or canonical:
            return errors, slopes
        # The variance is a·mean + b·mean², between a count's and that of a constant ratio.
        terms = np.column_stack([1 / slopes, np.ones(len(mean))])
        root = np.sqrt(self.weights * mean)
        return errors, 1 / (terms @ nnls(terms * root[:, None], errors**2 * root)[0] + 1e-12)

    def _censored_working(self, fitted: Floats) -> tuple[Floats, Floats]:
        """A step of Newton's method, at the likeliest dispersion."""
        found = minimize_scalar(
            lambda log: -self.weights @ self._log_likelihood(fitted, np.exp(log)),
            bounds=_LOG_SHAPES,
            options={"xatol": 0.02},
        )
        below, at, above = (
            self._log_likelihood(fitted + step, np.exp(found.x)) for step in (-_DELTA, 0, _DELTA)
        )
        information = (2 * at - below - above) / _DELTA**2
        information = np.maximum(information, _DELTA * np.abs(information).mean())
        return (above - below) / (2 * _DELTA * information), information

    def _log_likelihood(self, fitted: Floats, shape: float) -> Floats:
        """Under a negative binomial for a count, and otherwise a gamma distribution."""
        mean = np.exp(fitted)
        if self.whole:
            y, share = self.y, mean / (mean + shape)
            seen = y * np.log(share) + shape * np.log1p(-share) - special.betaln(y + 1, shape)
            seen -= np.log(y + shape)
            more = np.where(y < 0, 1, special.betainc(np.maximum(y + 1, 1), shape, share))
        else:
            scaled = shape * np.maximum(self.y, _DELTA * self.start) / mean
            seen = shape * np.log(scaled) - scaled - special.gammaln(shape)
            more = special.gammaincc(shape, scaled)
        return np.where(np.asarray(self.censored), np.log(more + 1e-300), seen)

    def _error(self, influences: Floats, factors: Sequence[Ints]) -> float:
        """The largest of the sandwich standard errors, clustered by the blocks or by any factor.

        It is widened as Student's t is where the clusters are few.
        """
        blocks = self.blocks if self.blocks is not None and np.ptp(self.blocks) else None
        clusters = [blocks, *(codes for codes in factors if codes.max() >= _MIN_CLUSTERS)]
        found = [mean_estimate(influences, self.weights, each) for each in clusters]
        return max(each.upper - each.value for each in found) / Z_95
