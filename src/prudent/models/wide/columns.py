"""Linear models for a table of many columns or classes, which form no matrix of columns squared."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Literal, TypeAlias

import numpy as np
from scipy.linalg import null_space

from prudent.models.monotone import Monotone, column_signs
from prudent.models.scaling import Scaling
from prudent.models.wide.dual import Likelihood
from prudent.models.wide.ridge import LeastSquares, fit_ridge
from prudent.models.wide.scores import ScoreClassifier, ScoreModel, ScoreRegressor
from prudent.models.wide.softmax import fit_softmax
from prudent.models.wide.sparse import fit_sparse
from prudent.numerics.arrays import Bools, Floats, Shape

Method: TypeAlias = Literal["ridge", "unscaled-ridge", "sparse", "softmax"]


class ColumnModel(ScoreModel):
    """A weight for each column and output.

    Parameters
    ----------
    method
        "unscaled-ridge" leaves the columns their relative sizes, as suits a spectrum, whose quiet
        channels are mostly noise. "softmax" is for classes; with the others, classes are told
        apart by linear discriminant analysis of a least-squares fit to their indicators.
    monotone
        As for the other linear models.
    """

    scaling_: Scaling
    weights_: Annotated[Floats, Shape("features", "outputs")]
    intercept_: Annotated[Floats, Shape("outputs")]
    variances_: Annotated[Floats, Shape("features")]

    def __init__(self, method: Method = "ridge", *, monotone: Monotone = None) -> None:
        self.method = method
        self.monotone = monotone

    def _fit_scores(
        self, rows: Floats, likelihood: Likelihood, targets: Floats, weights: Floats, start: float
    ) -> float:
        self.scaling_, shares = Scaling.of(rows, weights), weights / weights.sum()
        if self.method == "unscaled-ridge":
            largest = self.scaling_.scale[np.ptp(rows, axis=0) > 0].max(initial=1e-300)
            self.scaling_ = replace(self.scaling_, scale=np.full(rows.shape[1], largest))
        design = self.scaling_(rows)
        design -= (centre := shares @ design)
        if self.method == "softmax":
            fit = partial(fit_softmax, design, likelihood, targets, weights, start)
        else:
            design *= np.sqrt(shares)[:, None]
            fit = partial(self._least_squares, design, targets, shares)
        self.weights_, intercept, self.variances_, loss = fit()
        # A column that acts the wrong way is dropped, which leaves it no weight at all.
        while self.monotone and (wrong := self._wrong_way()).any():
            design[:, wrong] = 0
            self.weights_, intercept, self.variances_, loss = fit()
        self.intercept_ = intercept - centre @ self.weights_
        return loss

    def _wrong_way(self) -> Bools:
        """Of two classes, the slope is that of the second's log odds."""
        slopes = self.weights_[:, -1] - self.weights_[:, :-1].sum(axis=1)
        return column_signs(self) * slopes < 0

    def _least_squares(
        self, design: Floats, targets: Floats, shares: Floats
    ) -> tuple[Floats, Floats, Floats, float]:
        solve = fit_sparse if self.method == "sparse" else fit_ridge
        codes = class_codes(shares @ targets) if targets.dtype == bool else np.eye(1)
        fit = solve(design, targets @ codes * np.sqrt(shares)[:, None], shares)
        loss = float(np.trace(fit.errors)) / 2
        if targets.dtype != bool:
            return fit.weights, np.zeros(1), fit.variances, loss
        return *_discriminant(fit, codes), loss

    def _scores(self, rows: Floats) -> Floats:
        return self.scaling_(rows) @ self.weights_ + self.intercept_

    def _score_variance(self, rows: Floats) -> Floats:
        return self.scaling_(rows) ** 2 @ self.variances_

    def check_state(self) -> None:
        super().check_state()
        if not len(self.weights_) == len(self.scaling_.scale) == len(self.expansion_.names):
            raise ValueError("the weights do not match the columns")


class ColumnRegressor(ColumnModel, ScoreRegressor):
    pass


class ColumnClassifier(ColumnModel, ScoreClassifier):
    pass


def class_codes(rates: Floats) -> Floats:
    """A point (classes, classes − 1) for each class, such that the rows' have unit covariance."""
    return null_space(np.sqrt(rates)[None]) / np.sqrt(rates)[:, None]


def _discriminant(fit: LeastSquares, codes: Floats) -> tuple[Floats, Floats, Floats]:
    """Weights, intercepts and variances of the log likelihood ratios.

    By Bayes' rule, a ratio is the density of the class's code about the fit over that about 0.
    """
    # The floor keeps the odds finite where the classes are told apart without error.
    slopes = np.linalg.solve(fit.errors + 1e-6 * np.eye(len(fit.errors)), codes.T)
    intercepts = np.einsum("co,co->c", codes, codes - slopes.T) / 2
    size = np.einsum("co,oc->", codes, slopes) / len(codes)
    return fit.weights @ slopes, intercepts, size * fit.variances
