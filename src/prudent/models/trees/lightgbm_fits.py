"""Runs LightGBM, and copies its trees into our own arrays."""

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
    parsed = [_parse(text, X.shape[1]) for text in booster.model_to_string().split("\nTree=")[1:]]
    trees, values = zip(*parsed, strict=True)
    total = weights[validation.rows].sum()
    return Trees.joined(trees), np.concatenate(values), total * np.array(losses)


def _parse(text: str, features: int) -> tuple[Trees, Floats]:
    """One tree: its splits in LightGBM's order, which puts parents first, and then its leaves."""
    fields = dict(line.split("=", 1) for line in text.split("\n\n")[0].splitlines()[1:])

    def numbers(name: str, dtype: Any = np.int32) -> Any:
        return np.array(fields[name].split(), dtype=dtype)

    values, kind = numbers("leaf_value", float), numbers("decision_type")
    splits, leaves = len(kind), len(values)
    children = np.column_stack([numbers("left_child"), numbers("right_child")])
    children = np.where(children < 0, splits + ~children, children)
    rows = np.concatenate([numbers("internal_count"), numbers("leaf_count")])
    # Where training had no gap LightGBM would read one as zero; the larger child is a better guess.
    larger_right = rows[children[:, 1]] > rows[children[:, 0]]
    gaps_right = np.where(kind & _SAW_GAPS, (kind & _GAPS_LEFT) == 0, larger_right)
    own = np.arange(splits, splits + leaves, dtype=np.int32)
    tree = Trees(
        features,
        np.zeros(1, dtype=np.int32),
        np.concatenate([numbers("split_feature"), np.zeros_like(own)]),
        np.concatenate([numbers("threshold", float).clip(-1e300, 1e300), np.zeros(leaves)]),
        np.concatenate([gaps_right, np.zeros(leaves, dtype=bool)]),
        np.concatenate([children, np.column_stack([own, own])]),
    )
    return tree, np.concatenate([np.zeros(splits), values])
