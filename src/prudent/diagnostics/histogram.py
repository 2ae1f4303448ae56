"""The distribution of a column or of predictions, as the shares of rows in a few fixed events."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from prudent.distributions import Distribution
from prudent.numerics.arrays import Floats, Ints, Labels
from prudent.outcomes import outcome_of
from prudent.tables import Column
from prudent.tables.labels import GAP, UNKNOWN

Kind = Literal["numbers", "levels", "predictions"]

_QUANTILES = np.r_[0.01, np.linspace(0.05, 0.95, 19), 0.99]
_MAX_LEVELS = 100  # a rarer level holds too few rows for its share to matter
_SLACK = 0.02  # of the range
_ROUNDING = 1e-6  # the relative error of a number that was saved in single precision


@dataclass(frozen=True)
class Histogram:
    """Counts alone, from which no row can be put together again.

    Attributes
    ----------
    kind, cuts : the events. For "numbers": below each cut of the lower half, above each of the
        upper half, and a gap. For "levels": each code in `cuts`, any unseen level, and a gap.
        For "predictions": each class or, for a number, below and above `cuts` likewise.
    shares : of the rows in each event. A prediction counts by its probability of the event.
    rows : how many independent rows the shares are worth
    design_effect : how many rows of the whole table are worth one, given its groups or periods
    """

    kind: Kind
    cuts: tuple[float, ...]
    shares: tuple[float, ...]
    rows: float
    design_effect: float

    def __post_init__(self) -> None:
        fits = self.kind == "predictions" or (
            len(self.shares) == len(self.cuts) + 1 + (self.kind == "levels")
        )
        shares = all(0 <= share <= 1 for share in self.shares)
        if not (fits and shares and self.rows > 0 and self.design_effect >= 1):
            raise ValueError("each event needs a share from 0 to 1, of some rows")

    @classmethod
    def learn(
        cls, kind: Kind, values: Floats | Distribution, blocks: Ints | None = None, total: int = 0
    ) -> Self:
        """From rows in `blocks` (groups or periods), which may be a sample of `total` rows."""
        cuts = tuple(_cuts(kind, values).tolist())
        events = _events(kind, cuts, values)
        shares, rows = events.mean(axis=0), len(events)
        if kind == "levels":
            shares[-2] += _good_turing(np.asarray(values), blocks)
        effect = 1.0 if blocks is None else _design_effect(events, blocks)
        # The excess over 1 grows with the rows in a block, of which a sample has fewer.
        whole = 1 + (effect - 1) * max(total / rows, 1)
        return cls(kind, cuts, tuple(shares.clip(0, 1).round(8).tolist()), rows / effect, whole)

    def events(self, values: Floats | Distribution) -> Floats:
        """Whether each row is in each event, or with what probability: shape (rows, events)."""
        return _events(self.kind, self.cuts, values)

    def correlated(self, like: "Histogram", total: int) -> Self:
        """These shares, of a sample of `total` rows, with the design effect of another."""
        rows = min(self.rows, total / like.design_effect)
        return replace(self, rows=rows, design_effect=like.design_effect)


def measured(column: Column, values: Labels) -> tuple[Kind, Floats]:
    """One of `Schema.arrays` as codes or numbers. Free text is measured by its count of words."""
    if column.kind == "category":
        return "levels", values
    if column.kind == "boolean":
        return "levels", np.nan_to_num(values, nan=GAP)
    if column.picture:  # Only whether there is one can be told from its path.
        return "numbers", np.where(values == "", np.nan, 1.0)
    if column.kind == "text":
        return "numbers", np.array([len(text.split()) or np.nan for text in values], dtype=float)
    return "numbers", values


def _cuts(kind: Kind, values: Floats | Distribution) -> Floats:
    if isinstance(values, Distribution):
        if outcome_of(values).labels is not None:
            return np.empty(0)
        cuts = _quantile_cuts(values.sample(1, rng=0)[0])
        # Beyond the ends lie a distribution's far tails, which are not calibrated.
        return cuts[1:-1] if len(cuts) > 2 else cuts
    if kind == "numbers":
        return _quantile_cuts(values)
    codes, counts = np.unique(values[values >= 0], return_counts=True)
    return np.sort(codes[np.argsort(-counts, kind="stable")[:_MAX_LEVELS]]).astype(float)


def _quantile_cuts(values: Floats) -> Floats:
    """Midpoints beside the quantiles, which rounding cannot cross, and the ends of the range."""
    if not len(values := np.sort(values[np.isfinite(values)])):
        return values
    quantiles = values[(_QUANTILES * len(values)).astype(int)]
    after = np.searchsorted(values, quantiles, "right")
    # A value that many rows share gets a cut on each side.
    shared = np.searchsorted(values, quantiles[:-1][quantiles[1:] == quantiles[:-1]])
    places = np.unique(np.concatenate([after, shared]))
    places = places[(places > 0) & (places < len(values))]
    low, high = values[[0, -1]] + np.abs(values[[0, -1]]) * [-_ROUNDING, _ROUNDING]
    return np.concatenate([[low], values[places - 1] / 2 + values[places] / 2, [high]])


def _events(kind: Kind, cuts: tuple[float, ...], values: Floats | Distribution) -> Floats:
    lower, upper = np.array(cuts[: len(cuts) // 2]), np.array(cuts[len(cuts) // 2 :])
    if isinstance(values, Distribution):
        if outcome_of(values).labels is not None:
            return values.probabilities  # type: ignore[attr-defined]
        return np.vstack([values.cdf(lower[:, None]), values.sf(upper[:, None])]).T
    column = values[:, None]
    if kind == "levels":
        return (column == np.r_[cuts, UNKNOWN, GAP]).astype(float)
    if len(cuts) > 1:
        # A value at an end of the range may come back rounded outwards, as 2/3 does to 0.67.
        middle = (cuts[0] + cuts[-1]) / 2
        slack = _SLACK * (cuts[-1] - cuts[0]) if len(cuts) > 2 else _SLACK * min(abs(middle), 1)
        lower[0], upper[-1] = lower[0] - slack, upper[-1] + slack
    return np.hstack([column < lower, column > upper, np.isnan(column)], dtype=float)


def _good_turing(codes: Floats, blocks: Ints | None) -> float:
    """The share of fresh rows with an unseen level: that of rows whose level only one block has."""
    owners = pd.Series(np.arange(len(codes)) if blocks is None else blocks)
    return float(((owners.groupby(codes).transform("nunique") == 1) & (codes >= 0)).mean())


def _design_effect(events: Floats, blocks: Ints) -> float:
    """The cluster-robust variance of the shares over that for independent rows, and at least 1."""
    centred, rows = events - events.mean(axis=0), np.arange(len(events))
    sums = csr_array((np.ones(len(rows)), (blocks, rows))) @ centred
    count = len(np.unique(blocks))
    between = (sums**2).sum() * count / max(count - 1, 1)
    return float(max(between / ((centred**2).sum() or 1), 1))
