"""The total of each group, gathered a batch at a time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from prudent.blend.joint import Factors
from prudent.distributions import Distribution, QuantileTable, Rounded
from prudent.distributions.affine import Affine
from prudent.errors import PrudentError
from prudent.numerics.arrays import Floats, Ints, Labels, row_blocks
from prudent.phrases import percent
from prudent.prediction import Prediction
from prudent.reductions.lifetimes.inversion import FINE_LEVELS
from prudent.totals.sums import DRAWS, by_group, independent_sums

MAX_GROUPS = 10_000
_FLAGGED_SHARE = 0.1
_MAX_SKEWNESS = 4.0


class Total(Affine):
    """The distribution of a sum, with one row for each group.

    Attributes
    ----------
    groups : each row's value of `by`, sorted, or a tuple for several columns; [None] without one
    actions : the action under which each row is added up, if there is a row for each; else None
    rows : how many rows, or counted cases, each adds up
    notes : sentences on what it assumes
    """

    _per_row = (*Affine._per_row, "groups", "rows", "actions")  # type: ignore[assignment]

    def __init__(self, base: Distribution, groups: Labels, rows: Ints, notes: list[str]) -> None:
        super().__init__(base)
        self.groups, self.rows, self.notes = groups, rows, notes
        self.actions: Labels = np.full(len(groups), None)

    def _summary(self) -> dict[str, Labels]:
        actions = {} if self.actions[0] is None else {"action": self.actions}
        return {"group": self.groups, **actions, "rows": self.rows, **super()._summary()}


@dataclass
class _Group:
    """Sums over its rows: of draws; and of 1, the mean, a flag and the shared error's terms."""

    place: int
    draws: Floats
    sums: Floats


class RunningTotal:
    def __init__(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)
        self._groups: dict[Any, _Group] = {}
        self._clusters: dict[int, pd.Series] = {}
        """For each kind of cluster, the sum of the loadings by group and cluster."""
        self._block_rows = 1.0
        self._non_negative = self._whole = True

    def add(self, belief: Distribution, by: pd.Series, factors: Factors, cases: Ints) -> None:
        """Rows that are independent but for their factors."""
        codes, labels = self._coded(by)
        draws = independent_sums(belief, codes, len(labels), self._rng, cases)
        own = (factors.common**2).sum(axis=1)
        places = np.array([self._groups[label].place for label in labels])
        for kind, cluster in enumerate(factors.clusters):
            own = own + cluster.loadings**2
            rows = np.flatnonzero(cluster.loadings)
            keys = [places[codes[rows]], cluster.names[rows]]
            sums = pd.Series((cluster.loadings * cases)[rows]).groupby(keys).sum()
            earlier = self._clusters.get(kind, sums.iloc[:0])
            self._clusters[kind] = pd.concat([earlier, sums]).groupby(level=[0, 1]).sum()
        self._block_rows = factors.block_rows
        terms = np.column_stack([own, factors.blocks, factors.blocks**2, factors.common])
        self._gather(belief, codes, labels, draws, terms, cases)

    def add_jointly(self, prediction: Prediction, by: pd.Series) -> None:
        """Rows whose copula is known only by its draws. They must come in one batch."""
        codes, labels = self._coded(by)
        rows, draws = len(codes), np.zeros((len(labels), DRAWS))
        for block in row_blocks(DRAWS, rows, cells=2**22):
            count = len(range(DRAWS)[block])
            draws[:, block] = by_group(prediction.draws(count, self._rng), codes, len(labels))
        ones = np.ones(rows, dtype=np.intp)
        self._gather(prediction.belief(), codes, labels, draws, np.zeros((rows, 3)), ones)

    def _coded(self, by: pd.Series) -> tuple[Ints, list[Any]]:
        codes, found = pd.factorize(by, use_na_sentinel=False)
        labels = [None if pd.isna(label) else label for label in found]
        if len({*self._groups, *labels}) > MAX_GROUPS:
            raise PrudentError(
                f"Totals are limited to {MAX_GROUPS:,} groups. Group by a coarser column."
            )
        for label in labels:
            self._groups.setdefault(label, _Group(len(self._groups), np.zeros(DRAWS), np.zeros(1)))
        return codes, labels

    def _gather(
        self,
        belief: Distribution,
        codes: Ints,
        labels: list[Any],
        draws: Floats,
        terms: Floats,
        cases: Ints,
    ) -> None:
        ends = belief.quantiles([0, 0.3, 0.7, 0.999])
        self._non_negative &= bool((ends[:, 0] >= 0).all())
        self._whole &= bool((ends[:, 1:] % 1 == 0).all())
        values = np.column_stack([np.ones(len(codes)), belief.mean(), belief.status != "ok", terms])
        sums = pd.DataFrame(values * cases[:, None]).groupby(codes).sum().to_numpy()
        for label, each, total in zip(labels, draws, sums, strict=True):
            group = self._groups[label]
            group.draws, group.sums = group.draws + each, group.sums + total

    def _shared_variance(self) -> Floats:
        """The sum of the covariances between distinct rows; each row has its own part already."""
        sums = np.array([group.sums for group in self._groups.values()])
        rows, (own, blocks, block_squares) = sums[:, 0], sums[:, 3:6].T
        variance = (sums[:, 6:] ** 2).sum(axis=1) - own
        for each in self._clusters.values():
            places = each.index.get_level_values(0).to_numpy(np.intp)
            variance += np.bincount(places, each.to_numpy() ** 2, len(sums))
        together = (np.minimum(self._block_rows, rows) - 1) / np.maximum(rows - 1, 1)
        return np.maximum(variance + together * (blocks**2 - block_squares), 0)

    def result(self, notes: list[str], *, one_each: bool = False) -> Total:
        """With `one_each`, no row adds more than 1."""
        order = _sorted(list(self._groups))
        labels = pd.Series(list(self._groups), dtype=object).to_numpy()[order]
        draws = np.array([self._groups[label].draws for label in labels])
        sums = np.array([self._groups[label].sums for label in labels])
        rows, mean, flagged = sums[:, :3, None].transpose(1, 0, 2)
        shared = self._shared_variance()[order, None]
        if self._non_negative:
            # The shared error is a factor, so that it cannot make a total negative.
            variation = np.sqrt(shared / np.maximum(mean**2, 1e-6 * shared + 1e-300))
            draws = np.maximum(draws, 0) * _skewed_factors(variation, draws, self._rng)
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


def _skewed_factors(variation: Floats, draws: Floats, rng: np.random.Generator) -> Floats:
    """Shifted log-normal factors with a mean of 1, and this standard deviation for each group.

    Rows that lack the largest outcomes show both too low a mean and too small an error. So the
    true mean is twice as skewed about its estimate as a sum is, as in Hall's correction.
    """
    errors = draws - draws.mean(axis=1, keepdims=True)
    variance, third = ((errors**power).mean(axis=1, keepdims=True) for power in (2, 3))
    skewness = np.minimum(2 * third / np.maximum(variance, 1e-100) ** 1.5, _MAX_SKEWNESS)
    # The coefficient of variation of a log-normal with that skewness.
    own = np.maximum(2 * np.sinh(np.arcsinh(skewness / 2) / 3), variation + 1e-12)
    spread = np.sqrt(np.log1p(own**2))
    return 1 + variation / own * (rng.lognormal(-(spread**2) / 2, spread, draws.shape) - 1)


def _sorted(labels: list[Any]) -> Ints:
    """The order of some values or tuples of values, with gaps last."""
    columns = zip(*labels, strict=True) if isinstance(labels[0], tuple) else [labels]
    codes = [pd.factorize(pd.Series(list(each), dtype=object), True, False)[0] for each in columns]
    return np.lexsort(codes[::-1])
