"""Regression adjustment (CUPED): what earlier columns predict is taken out of each outcome."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from prudent.experiments.arms import Arms
from prudent.numerics.arrays import Floats
from prudent.phrases import listed, percent

_MAX_LEVELS = 50
_IMBALANCE = 1e-4  # a p-value that random assignment is taken not to give


def adjusted(arms: Arms, before: pd.DataFrame) -> tuple[Arms, list[str], list[str]]:
    """The arms with less noisy values, then notes, then warnings.

    Each case's prediction is learnt without it and without the arms, so no effect is biased.
    """
    designs = {str(name): _design(cells, arms.counts) for name, cells in before.items()}
    uneven = [name for name, design in designs.items() if _differs_by_arm(arms, design)]
    warnings = [
        f"Column {name!r} differs between the arms by more than chance, so it is not used. Either "
        "it was measured after the arms were given, or they were not given at random."
        for name in uneven
    ]
    used = [name for name in designs if name not in uneven]
    if not used:
        return arms, [], warnings
    design = np.hstack([designs[name] for name in used])
    mean = np.average(arms.values, weights=arms.counts)
    # A ridge of one case keeps every leverage below 1.
    inverse = np.linalg.inv(design.T @ (arms.counts[:, None] * design) + np.eye(design.shape[1]))
    fitted = design @ (inverse @ (design.T @ (arms.counts * (arms.values - mean))))
    errors = (arms.values - mean - fitted) / (1 - np.vecdot(design @ inverse, design))
    found = replace(arms, values=mean + errors - np.average(errors, weights=arms.counts))
    narrowing = 1 - np.sqrt(found.variances.sum() / arms.variances.sum())
    columns = listed(list(map(repr, used)))
    if narrowing <= 0:
        return arms, [f"Adjusting for {columns} would not narrow the intervals."], warnings
    return (
        found,
        [f"Adjusting for {columns} narrows the intervals by {percent(narrowing)}."],
        warnings,
    )


def _design(cells: pd.Series, counts: Floats) -> Floats:
    """Standardised columns: a number with a mark for its gaps, or the commonest levels."""
    if cells.dtype.kind in "mM":
        cells = (cells - cells.min()) / pd.Timedelta(days=1)
    if cells.dtype.kind in "biuf":
        values = cells.to_numpy(float, na_value=np.nan)
        known = np.isfinite(values)
        design = np.column_stack([np.where(known, values, 0), known])
    else:
        levels = cells.value_counts().index[:_MAX_LEVELS]
        design = 1.0 * (pd.Index(levels).get_indexer(cells)[:, None] == np.arange(len(levels)))
    design = design[:, np.ptp(design, axis=0) > 0]
    design = design - counts @ design / counts.sum()
    return design / np.sqrt(counts @ design**2 / counts.sum())


def _differs_by_arm(arms: Arms, design: Floats) -> bool:
    """A one-way analysis of variance of each column, with Bonferroni's correction."""
    between = [np.sum(arms.totals(column) ** 2 / arms.sizes) for column in design.T]
    chances = special.chdtrc(len(arms.names) - 1, between)
    return bool((chances * len(between) < _IMBALANCE).any())
