"""Imputation by a blend of density models, weighted and calibrated on cells that were hidden."""

from dataclasses import dataclass

import numpy as np

from prudent.exploration.hidden_cells import (
    BlendErrors,
    IncompleteColumn,
    blend,
    blend_weights,
    conformal_quantiles,
    spread,
    tempered,
)
from prudent.exploration.imputers import Imputer, fit_imputers
from prudent.models.unsupervised.base import MixedColumns
from prudent.numerics.arrays import Bools, Floats, Ints, random_rows, row_blocks

MAX_ROWS = 3000
"""The models are fitted on a sample of this many rows."""

_PARTS = 10  # a round hides one part in this many of the known cells
_MAX_ROUNDS, _ROUND_ROWS = 4, 1000  # a short table has more rounds, to hide enough cells
_MIN_KNOWN = 50  # cells of a sparse column that the sample must have, if the table does


@dataclass(frozen=True)
class Imputed:
    """One column's gaps, as codes or in the column's own units.

    Attributes
    ----------
    values : (gaps,) the conditional mean, or the most probable level
    confidence : the interval's ends (gaps, 2), or each value's probability (gaps,)
    error, guess_error : on the hidden cells, of the blend and of ignoring the other columns. They
        are root mean squared errors or shares of wrong levels, and NaN if no cell could be hidden.
    """

    values: Floats
    confidence: Floats
    error: float
    guess_error: float


def impute(values: Floats, counts: Ints, interval: float, seed: int) -> dict[int, Imputed]:
    """Fill coded rows, whose columns have `counts` levels each or 0 for a number; by column."""
    rng, gaps = np.random.default_rng(seed), np.isnan(values)
    parts = MixedColumns.learn(values, counts, np.zeros(len(counts), bool), np.ones(len(values)))
    targets = [_target(parts, int(column)) for column in np.flatnonzero(gaps.any(axis=0))]
    sample = values[_sample(gaps, rng)]
    rounds = [
        _round(sample, hidden, parts, targets, rng) for hidden in _masks(sample, targets, rng)
    ]
    weights = blend_weights(targets)
    found: list[list[tuple[Floats, Floats]]] = [[] for _ in targets]
    incomplete = np.flatnonzero(gaps.any(axis=1))
    imputers = [one for each in rounds for one in each]
    width = (len(parts.numbers) + int(parts.level_counts.sum())) * len(imputers)
    for rows in (incomplete[block] for block in row_blocks(len(incomplete), width, 2**22)):
        moments = _moments(imputers, *parts.split(values[rows]))
        for target, own, blocks in zip(targets, weights, found, strict=True):
            selected = target.select(*moments, gaps[rows, target.column])
            blocks.append(blend(*selected, np.tile(own, len(rounds)) / len(rounds)))
    checks = [BlendErrors.of(target, own) for target, own in zip(targets, weights, strict=True)]
    pooled = np.sort(np.concatenate([check.scores for check in checks]))
    imputed = {}
    for target, check, blocks in zip(targets, checks, found, strict=True):
        mean, variance = map(np.vstack, zip(*blocks, strict=True))
        known = int((~gaps[:, target.column]).sum())
        if target.is_number:
            ends = mean + spread(variance, check.error) * conformal_quantiles(
                check.scores, pooled, known, interval
            )
            centre, scale = parts.centre[target.slots][0], parts.scale[target.slots][0]
            result = centre + scale * mean[:, 0], centre + scale * ends
        else:
            # The last level stands for unseen values. The rule of succession keeps them possible.
            chances, scale = tempered(mean, check.power)[:, :-1], 1
            result = chances.argmax(axis=1), chances.max(axis=1) * known / (known + 1)
        imputed[target.column] = Imputed(*result, scale * check.error, scale * check.guess_error)
    return imputed


def _target(parts: MixedColumns, column: int) -> IncompleteColumn:
    if column in parts.numbers:
        place = int(np.searchsorted(parts.numbers, column))
        return IncompleteColumn(column, slice(place, place + 1), is_number=True)
    place = int(np.searchsorted(parts.categories, column))
    start = len(parts.numbers) + parts.starts[place]
    return IncompleteColumn(
        column, slice(start, start + parts.level_counts[place]), is_number=False
    )


def _sample(gaps: Bools, rng: np.random.Generator) -> Ints:
    rows = random_rows(len(gaps), MAX_ROWS, rng)
    for column in np.flatnonzero((~gaps[rows]).sum(axis=0) < _MIN_KNOWN):
        rows = np.union1d(rows, rng.permutation(np.flatnonzero(~gaps[:, column]))[:_MIN_KNOWN])
    return rows


def _masks(
    sample: Floats, targets: list[IncompleteColumn], rng: np.random.Generator
) -> list[Bools]:
    """For each round, other known cells to hide in the columns that have gaps."""
    part = np.full(sample.shape, -1)
    for column in (target.column for target in targets):
        if len(known := np.flatnonzero(~np.isnan(sample[:, column]))) > 2:
            part[known, column] = rng.permutation(len(known)) % _PARTS
    return [part == turn for turn in range(np.clip(_ROUND_ROWS // len(sample), 1, _MAX_ROUNDS))]


def _round(
    sample: Floats,
    hidden: Bools,
    parts: MixedColumns,
    targets: list[IncompleteColumn],
    rng: np.random.Generator,
) -> list[Imputer]:
    """Fit without the hidden cells, and add what the imputers make of them to the targets."""
    numbers, levels = parts.split(np.where(hidden, np.nan, sample))
    imputers = fit_imputers(numbers, levels, parts, rng)
    moments = _moments(imputers, numbers, levels)
    for target in targets:
        rows = hidden[:, target.column]
        means, variances = target.select(*moments, rows)
        cells = sample[rows, target.column, None]
        if target.is_number:
            target.truth.append((cells - parts.centre[target.slots]) / parts.scale[target.slots])
        else:
            target.truth.append((cells == np.arange(means.shape[1])).astype(float))
        target.means.append(means)
        target.variances.append(variances)
    return imputers


def _moments(imputers: list[Imputer], numbers: Floats, levels: Ints) -> tuple[Floats, Floats]:
    means, variances = zip(*(imputer(numbers, levels) for imputer in imputers), strict=True)
    return np.stack(means, axis=-1), np.stack(variances, axis=-1)
