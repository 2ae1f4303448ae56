"""The total of each group, gathered a batch at a time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from prudent.distributions import Distribution, QuantileTable, Rounded
from prudent.distributions.affine import Affine
from prudent.errors import PrudentError
from prudent.numerics.arrays import Floats, Ints, Labels
from prudent.phrases import percent
from prudent.reductions.lifetimes.inversion import FINE_LEVELS
from prudent.totals.sums import DRAWS, independent_sums

MOST_GROUPS = 10_000
_FLAGGED_SHARE = 0.1


class Total(Affine):
    """The distribution of a sum, with one row for each group.

    Attributes
    ----------
    groups : each row's value of `by`, sorted; [None] without one
    rows : how many rows, or counted cases, each adds up
    notes : sentences on what it assumes
    """

    _per_row = (*Affine._per_row, "groups", "rows")  # type: ignore[assignment]

    def __init__(self, base: Distribution, groups: Labels, rows: Ints, notes: list[str]) -> None:
        super().__init__(base)
        self.groups, self.rows, self.notes = groups, rows, notes

    def _summary(self) -> dict[str, Labels]:
        return {"group": self.groups, "rows": self.rows, **super()._summary()}


@dataclass
class _Group:
    """Sums over its rows: of draws; and of 1, the mean, a flag and the shared error's terms."""

    draws: Floats
    sums: Floats


class RunningTotal:
    """`shared_variance` takes the sums (groups, any) of the terms that `add` is given."""

    def __init__(self, shared_variance: Any, seed: int) -> None:
        self._shared_variance, self._rng = shared_variance, np.random.default_rng(seed)
        self._groups: dict[Any, _Group] = {}
        self._non_negative = self._whole = True

    def add(self, belief: Distribution, by: pd.Series, terms: Floats, cases: Ints) -> None:
        codes, labels = pd.factorize(by, use_na_sentinel=False)
        labels = [None if pd.isna(label) else label for label in labels]
        if len({*self._groups, *labels}) > MOST_GROUPS:
            raise PrudentError(
                f"Totals are limited to {MOST_GROUPS:,} groups. Group by a coarser column."
            )
        ends = belief.quantiles([0, 0.3, 0.7, 0.999])
        self._non_negative &= bool((ends[:, 0] >= 0).all())
        self._whole &= bool((ends[:, 1:] % 1 == 0).all())
        values = np.column_stack([np.ones(len(by)), belief.mean(), belief.status != "ok", terms])
        sums = pd.DataFrame(values * cases[:, None]).groupby(codes).sum().to_numpy()
        draws = independent_sums(belief, codes, len(labels), self._rng, cases)
        for label, each, total in zip(labels, draws, sums, strict=True):
            group = self._groups.setdefault(label, _Group(np.zeros(DRAWS), np.zeros(len(total))))
            group.draws, group.sums = group.draws + each, group.sums + total

    def result(self, notes: list[str], *, one_each: bool = False) -> Total:
        """With `one_each`, no row adds more than 1."""
        labels = pd.Series(list(self._groups), dtype=object)
        labels = labels.iloc[np.argsort(pd.factorize(labels, True, False)[0])]
        labels = labels.to_numpy()
        draws = np.array([self._groups[label].draws for label in labels])
        sums = np.array([self._groups[label].sums for label in labels])
        rows, mean, flagged = sums[:, :3, None].transpose(1, 0, 2)
        shared = self._shared_variance(sums[:, 3:])[:, None]
        if self._non_negative:
            # The shared error is a factor, so that it cannot make a total negative.
            shape = np.maximum(mean**2, 1e-300) / np.maximum(shared, 1e-24 * mean**2 + 1e-300)
            draws = np.maximum(draws, 0) * self._rng.gamma(shape, 1 / shape, draws.shape)
            draws *= mean / np.maximum(draws.mean(axis=1, keepdims=True), 1e-300)
        else:
            draws += np.sqrt(shared) * self._rng.normal(size=draws.shape)
            draws += mean - draws.mean(axis=1, keepdims=True)
        lower = 0 if self._non_negative else -np.inf
        draws = np.minimum(draws, rows) if one_each else draws
        if self._whole:
            # Randomised rounding keeps the mean.
            draws, lower = draws + self._rng.uniform(-0.499, 0.499, draws.shape), lower - 0.499
        table = QuantileTable(FINE_LEVELS, np.quantile(draws, FINE_LEVELS, axis=1).T, lower)
        total = Total(
            Rounded(table) if self._whole else table, labels, rows[:, 0].astype(int), notes
        )
        shares = (flagged / np.maximum(rows, 1))[:, 0]
        words = [
            f"{percent(s)} of its rows are flagged" if s > _FLAGGED_SHARE else "ok" for s in shares
        ]
        return total.with_status(words)
