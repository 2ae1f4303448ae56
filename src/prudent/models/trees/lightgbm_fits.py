"""Runs LightGBM, and copies its trees into our own arrays."""

from collections import defaultdict
from typing import Any

import numpy as np

from prudent.models.early_stopping import Validation
from prudent.numerics.arrays import Floats
from prudent.numerics.trees import Trees

# Bits of a split's `decision_type` in LightGBM's text format.
_GAPS_LEFT, _SAW_GAPS = 0b10, 0b1000


def boost(
    settings: dict[str, Any],
    X: Floats,
    y: Any,
    weights: Floats,
    validation: Validation,
    rounds: int,
    patience: int,
) -> tuple[Trees, Floats, Floats]:
    """The trees, each node's value, and the summed validation loss after each round of trees."""
    import lightgbm

    def dataset(rows: Any, reference: Any = None) -> Any:
        return lightgbm.Dataset(
            X[rows], y[rows], weight=weights[rows], reference=reference, params=settings
        )

    validating = bool(validation.rows.any())
    rows = ~validation.rows if validating else slice(None)
    if validation.more:
        from prudent.models.trees.binning import binned

        first = X[rows]
        # By default the bins rest on a copy of 200,000 rows, which on a wide table is gigabytes.
        settings = settings | {"bin_construct_sample_cnt": len(first)}
        training = binned(settings, first, y[rows], weights[rows], validation.more)
    else:
        training = dataset(rows)
    booster = lightgbm.Booster(settings, training)
    if validating:
        booster.add_valid(dataset(validation.rows, training), "validation")
    losses: list[float] = []
    best = idle = 0
    while len(losses) < rounds:
        booster.update()
        # A round whose sample of rows or thresholds offers no split adds no tree.
        if booster.current_iteration() > (done := len(losses)):
            losses.append(booster.eval_valid()[0][2] if validating else -done)
            if losses[done] < losses[best]:
                best, idle = done, -1
        idle += done > 0
        if idle >= patience + best // 10 or validation.is_late():
            break
    trees, values = _parse(booster.model_to_string(), X.shape[1])
    return trees, values, weights[validation.rows].sum() * np.array(losses)


def _parse(text: str, features: int) -> tuple[Trees, Floats]:
    """Each tree's splits in LightGBM's order, which puts parents first, and then its leaves."""
    lines: dict[str, list[str]] = defaultdict(list)
    for line in text[: text.index("\nend of trees")].splitlines():
        name, _, cells = line.partition("=")
        lines[name].append(cells)

    def numbers(name: str, dtype: Any = np.int32) -> Any:
        """One field of all the trees, end to end."""
        return np.array(" ".join(lines[name]).split(), dtype=dtype)

    splits = numbers("num_leaves") - 1
    sizes = 2 * splits + 1
    roots, own = np.cumsum(sizes, dtype=np.int32) - sizes, np.arange(sizes.sum(), dtype=np.int32)
    is_split = own < np.repeat(roots + splits, sizes)

    def by_node(at_splits: Any, at_leaves: Any = 0) -> Any:
        result = np.empty(len(own), dtype=at_splits.dtype)
        result[is_split], result[~is_split] = at_splits, at_leaves
        return result

    left, right = (
        np.repeat(roots, splits) + np.where(child < 0, np.repeat(splits, splits) + ~child, child)
        for child in (numbers("left_child"), numbers("right_child"))
    )
    rows, kind = by_node(numbers("internal_count"), numbers("leaf_count")), numbers("decision_type")
    # Where training had no gap LightGBM would read one as zero; the larger child is a better guess.
    gaps_right = np.where(kind & _SAW_GAPS, (kind & _GAPS_LEFT) == 0, rows[right] > rows[left])
    trees = Trees(
        features,
        roots,
        by_node(numbers("split_feature")),
        by_node(numbers("threshold", float).clip(-1e300, 1e300)),
        by_node(gaps_right),
        np.column_stack([by_node(child, own[~is_split]) for child in (left, right)]),
    )
    return trees, by_node(np.zeros(len(kind)), numbers("leaf_value", float))
