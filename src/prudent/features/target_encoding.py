"""Cross-fitted target encoding of free text and of high-cardinality categories."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from prudent.numerics.arrays import Floats, Ints


@dataclass(frozen=True)
class Supervision:
    """Targets (rows, k) with their weights, and the folds that keep a row from its own target."""

    targets: Floats
    weights: Floats
    folds: Sequence[tuple[Ints, Ints]]


def cross_fit_effects(
    design: Any, supervision: Supervision, learner: Callable[[Any, Floats, Floats], Floats]
) -> tuple[Floats, Floats]:
    """Effects (terms, k) learnt from all rows, and each row's score learnt from other rows."""

    def effects(rows: Ints | slice) -> Floats:
        targets, weights = supervision.targets[rows], supervision.weights[rows]
        return learner(design[rows], targets - np.average(targets, 0, weights), weights)

    scores = np.zeros_like(supervision.targets)
    for train, test in supervision.folds:
        scores[test] = design[test] @ effects(train)
    return effects(slice(None)), scores


def shrunk_means(indicators: Any, targets: Floats, weights: Floats) -> Floats:
    """Empirical Bayes means of the levels, with variance components from a one-way ANOVA."""
    counts = (indicators.T @ weights)[:, None]
    sums = indicators.T @ (weights[:, None] * targets)
    total, levels = weights.sum(), np.count_nonzero(counts)
    between = (sums**2 / np.maximum(counts, 1e-300)).sum(axis=0)
    within = np.maximum(weights @ targets**2 - between, 0) / max(total - levels, 1)
    typical_count = max(total - (counts**2).sum() / total, 1)
    spread = np.maximum(between - (levels - 1) * within, 0) / typical_count
    prior_rows = np.clip(within / np.maximum(spread, 1e-300), 0.1, 1000)
    return sums / (counts + prior_rows)


def ridge_effects(frequencies: Any, targets: Floats, weights: Floats) -> Floats:
    from sklearn.linear_model import Ridge

    # Rows have unit length, so a unit penalty is worth about one document per term.
    ridge = Ridge(alpha=1.0, fit_intercept=False, solver="lsqr")
    ridge.fit(frequencies, targets, sample_weight=weights)
    return np.reshape(ridge.coef_, (targets.shape[1], -1)).T
