"""Softmax regression in the dual, for many columns or many classes."""

from collections.abc import Callable
from functools import cache

import numpy as np

from prudent.models.wide.dual import Likelihood, solve_dual
from prudent.models.wide.tuning import FOLDS, tuning_folds, walk
from prudent.numerics.arrays import Floats, Ints

_ROWS_FOR_ONE_FOLD = 1000  # From here a quarter of the rows is enough to choose two numbers by.
# Where classes lie far apart, their intercepts must differ about as much as their slopes do.
_INTERCEPT_SHARE = 0.25


def fit_softmax(
    design: Floats, likelihood: Likelihood, targets: Floats, weights: Floats, start: float
) -> tuple[Floats, Floats, Floats, float]:
    """From centred columns: the weights, the intercepts, the weights' variances and the loss."""
    spread = float(np.sqrt(np.vdot(design, design) / len(design))) or 1.0
    terms = np.empty((len(design), design.shape[1] + 1), dtype=np.float32)
    terms[:, :-1], terms[:, -1] = design / spread, np.sqrt(_INTERCEPT_SHARE)
    targets, every = targets.astype(np.float32), np.arange(len(design))
    keys = design @ np.random.default_rng(0).normal(size=design.shape[1])
    _, firsts, cases = np.unique(keys.astype(np.float32), return_index=True, return_inverse=True)
    folds = tuning_folds(targets, firsts[cases])
    tried = range(1 if len(design) >= _ROWS_FOR_ONE_FOLD else FOLDS)
    held = np.concatenate([every[folds == fold] for fold in tried])
    gram = terms @ terms.T if 2 * terms.shape[1] > len(terms) else None

    @cache
    def kernel(fold: int | None) -> tuple[Ints, Callable[[Floats], Floats]]:
        """The rows outside a fold, and the product with their Gram matrix, by the cheaper way."""
        train = every[folds != fold]
        if gram is not None:
            return train, gram[np.ix_(train, train)].__matmul__
        own = terms[train]
        return train, lambda alpha: own @ (own.T @ alpha)

    def fitted(variance: float, fold: int | None) -> Floats:
        train, product = kernel(fold)
        alpha = np.zeros_like(targets)
        alpha[train] = solve_dual(
            lambda each: variance * product(each), likelihood, targets[train], weights[train]
        )
        return variance * (terms.T @ alpha)

    def held_out(variance: float) -> Floats:
        return np.vstack([terms[folds == fold] @ fitted(variance, fold) for fold in tried])

    tuned = walk(held_out, likelihood, targets[held], weights[held], start)
    found = tuned.sharpness * fitted(tuned.variance, None)
    variances = tuned.variances(likelihood, weights @ terms[:, :-1] ** 2) / spread**2
    loss = tuned.loss / weights[held].sum()
    return found[:-1] / spread, found[-1] * np.sqrt(_INTERCEPT_SHARE), variances, loss
