"""Partial pooling of a category's levels: their effects, and what is unknown of a new level."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from prudent.blend.folds import Pairs
from prudent.features.coded import UNSEEN, Coded
from prudent.features.expansion import Expansion
from prudent.models.scaling import Scaling
from prudent.numerics.arrays import Floats, Ints, Shape, random_rows
from prudent.numerics.mixed import RandomIntercepts, fit_events, fit_numbers

MAX_CLASSES = 5
"""Each class takes a model of its own, against the rest."""

_MIN_LEVELS, _MAX_MODELS = 3, 10
_MAX_ROWS, _MAX_COLUMNS, _MAX_ADJUSTERS, _ROWS_PER_ADJUSTER = 20_000, 500, 50, 10
_MIN_REPEATS = 10  # Rows beyond each level's first, without which noise and levels are one.


@dataclass(frozen=True)
class LevelEffects:
    """A random-intercept model of one category, adjusted linearly for the other columns.

    A number or two classes have one output, and more classes one each. For classes the effects
    are log odds.

    Attributes
    ----------
    column, position : the category's name, and its place among the coded columns
    rows : the weight of each level's rows
    spread : the standard deviation between the levels
    correlation : the share of a row's variance that the rows of one new level have in common
    effects, errors : against an average level, with standard errors
    contrast_errors : the standard errors of the differences from the `reference`
    residuals : whether the effects are on martingale residuals, as some rows were censored
    """

    column: str
    position: int
    log_odds: bool
    rows: Annotated[Floats, Shape("levels")]
    spread: Annotated[Floats, Shape("outputs")]
    correlation: Annotated[Floats, Shape("outputs")]
    effects: Annotated[Floats, Shape("levels", "outputs")]
    errors: Annotated[Floats, Shape("levels", "outputs")]
    contrast_errors: Annotated[Floats, Shape("levels", "outputs")]
    residuals: bool = False

    @classmethod
    def learn_all(
        cls, coded: Coded, targets: Floats, weights: Floats, *, events: bool
    ) -> list[Self]:
        """For the categories with the most levels. `targets` is (rows, outputs)."""
        found = []
        for position, fits in _fits(coded, targets, weights, events=events):
            rows = _level_weights(coded, position, weights)
            between, within = np.array([(fit.between, fit.within) for fit in fits]).T
            found.append(
                cls(
                    coded.names[position],
                    position,
                    events,
                    rows,
                    np.sqrt(between),
                    between / (between + within),
                    np.column_stack([fit.effects for fit in fits]),
                    np.column_stack([fit.errors() for fit in fits]),
                    np.column_stack([fit.errors(int(rows.argmax())) for fit in fits]),
                )
            )
        return found

    @property
    def reference(self) -> int:
        """The level with the most rows."""
        return int(self.rows.argmax())

    @property
    def mean_error(self) -> float:
        """The variance of the average level's estimate, as a share of that between levels."""
        return float(((self.rows / self.rows.sum()) ** 2).sum())

    def table(self, levels: tuple[str, ...], output: int = 0) -> pd.DataFrame:
        """Each level's effect with a 95% interval; for classes, its odds ratio to the reference."""
        effects, z = self.effects[:, output], ndtri(0.975)
        margin = z * self.errors[:, output]
        columns = {"level": levels, "rows": self.rows.round().astype(int), "effect": effects}
        columns |= {"lower": effects - margin, "upper": effects + margin}
        if self.log_odds:
            contrast, margin = (
                effects - effects[self.reference],
                z * self.contrast_errors[:, output],
            )
            columns["odds_ratio"] = np.exp(contrast)
            columns["odds_ratio_lower"] = np.exp(contrast - margin)
            columns["odds_ratio_upper"] = np.exp(contrast + margin)
        return pd.DataFrame(columns)


def new_level_share(levels: list[LevelEffects], coded: Coded) -> Floats:
    """For a number, the share of each row's variance that comes from levels that are new."""
    odds = np.zeros(len(coded))
    for each in levels:
        is_new = coded.values[:, each.position] == UNSEEN
        odds += is_new * each.correlation[0] / (1 - each.correlation[0])
    return odds / (1 + odds)


def new_level_information(levels: list[LevelEffects], coded: Coded, chances: Floats) -> Floats:
    """For classes, the mutual information of the label and a new level's effect, to 2nd order."""
    information = np.zeros(len(coded))
    for each in levels:
        is_new = coded.values[:, each.position] == UNSEEN
        information += is_new * (each.spread**2 * chances * (1 - chances) ** 2).sum(axis=1) / 2
    return information


def new_level_spreads(coded: Coded, y: Floats, weights: Floats, pairs: Pairs) -> Floats:
    """For each coded column, the standard deviation that a new level adds to held-out errors."""
    variances = np.zeros(len(coded.names))
    for position, (fit,) in _fits(coded, y[:, None], weights, events=False):
        rows = _level_weights(coded, position, weights)
        learnt = max(fit.between - float(np.average(fit.own, weights=rows)), 0.0)
        # Held-out rows whose own level was new already had that error.
        new = new_level_rate(coded.values[:, position], pairs)
        variances[position] = (1 - new) * learnt + fit.between / np.count_nonzero(rows)
    return np.sqrt(variances)


def new_level_rate(values: Floats, pairs: Pairs) -> float:
    """The share of held-out rows with a level that their fold's training rows lacked."""
    codes = np.nan_to_num(values, nan=-1).astype(np.intp)
    new = [np.isin(codes[test], codes[train], invert=True) for train, test in pairs]
    return float(np.concatenate(new).mean())


def _level_weights(coded: Coded, position: int, weights: Floats) -> Floats:
    known = coded.values[:, position] >= 0
    codes = coded.values[known, position].astype(np.intp)
    return np.bincount(codes, weights[known], len(coded.levels[position])).astype(float)


def _fits(
    coded: Coded, targets: Floats, weights: Floats, *, events: bool
) -> Iterator[tuple[int, list[RandomIntercepts]]]:
    """Each category's position, and a model for each output."""
    counts = np.array([len(levels) for levels in coded.levels])
    most = np.argsort(-counts, kind="stable")[: _MAX_MODELS // targets.shape[1]]
    fit = fit_events if events else fit_numbers
    for position in np.sort(most[counts[most] >= _MIN_LEVELS]).tolist():
        rows = np.flatnonzero((coded.values[:, position] >= 0) & (weights > 0))
        rows = rows[random_rows(len(rows), _MAX_ROWS, 0)]
        codes: Ints = coded.values[rows, position].astype(np.intp)
        seen = len(np.unique(codes))
        if seen < _MIN_LEVELS or len(rows) - seen < _MIN_REPEATS:
            continue
        y, w = targets[rows], weights[rows]
        if not np.ptp(y, axis=0).all():
            continue
        # A finer category would take the effects of this one's levels for its own.
        others = (counts <= counts[position]) & (np.arange(len(counts)) != position)
        others &= coded.sources() != position
        X = _adjusters(coded, rows, np.flatnonzero(others)[:_MAX_COLUMNS], y, w)
        yield position, [fit(X, codes, counts[position], each, w) for each in y.T]


def _adjusters(coded: Coded, rows: Ints, columns: Ints, targets: Floats, weights: Floats) -> Floats:
    """These columns as a standardised matrix; if they are many, those that say most alone."""
    if not len(columns):
        return np.empty((len(rows), 0))
    others = coded[rows].select(columns)
    matrix = Expansion.learn(others, weights, "filled").expand(others)
    matrix = Scaling.of(matrix, weights)(matrix)
    strength = ((matrix.T @ (targets - targets.mean(axis=0))) ** 2).sum(axis=1)
    most = min(_MAX_ADJUSTERS, len(rows) // _ROWS_PER_ADJUSTER)
    return matrix[:, np.argsort(-strength, kind="stable")[:most]]
