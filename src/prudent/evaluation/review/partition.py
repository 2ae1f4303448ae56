"""Groups of rows by one column, the means within them, and their contrasts with the rest."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import stdtr

from prudent.evaluation.observations import RowValues, RowWeights
from prudent.evaluation.review.parts import GroupContrast
from prudent.numerics.arrays import Bools, Floats, Ints
from prudent.validation.estimates import Estimate

SEARCHED_COLUMNS = 200
"""The most columns in which a search looks for a group that stands out."""

_FALSE_ALARM_RATE = 0.05
# The robust test takes a pass over the rows, so only the most extreme groups get it.
_TESTED = 3


def _spelt(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"
    return str(value).removesuffix(" 00:00:00") if isinstance(value, pd.Timestamp) else str(value)


def rounded(value: object) -> str:
    """As the end of a range is written."""
    return f"{value:.6g}" if isinstance(value, float) and value % 1 else _spelt(value)


class Measure(NamedTuple):
    """A value for each row, NaN where it does not apply. A share's values are 0 or 1.

    `detail` has what else their interval must allow for.
    """

    name: str
    values: Floats
    is_share: bool = False
    detail: RowValues | None = None

    @classmethod
    def of(cls, name: str, detail: RowValues) -> "Measure":
        return cls(name, detail.values, detail=detail)

    def where(self, applies: Bools) -> Self:
        return self._replace(values=np.where(applies, self.values, np.nan))

    def estimate(self, rows: RowWeights, among: Ints | Bools) -> Estimate:
        """The mean among some of the rows."""
        own = rows[among]
        if self.detail is None:
            return own.student(self.values[among])
        detail = self.detail[among]
        if detail.possible is None:
            return own.widened(own.student(detail.values), detail)
        return own.estimate(detail)


@dataclass(frozen=True)
class Partition:
    """Each row's group, as a position among `names`. Every group has a row."""

    column: str
    names: list[str]
    cells: Ints
    rows: RowWeights

    @classmethod
    def of(
        cls,
        values: pd.Series,
        rows: RowWeights,
        most_values: int = 8,
        most_groups: int = 100,
        spell: Callable[[Any], str] | None = None,
    ) -> Self:
        """A group for each value, or each quarter of over `most_values` numbers or dates."""
        codes, levels = pd.factorize(values, sort=True)
        sizes = np.bincount(codes[codes >= 0], rows.weights[codes >= 0], len(levels))
        if values.dtype.kind in "iufmM" and len(levels) > most_values:
            ends = np.searchsorted(np.cumsum(sizes), np.arange(1, 4) / 4 * sizes.sum()) + 1
            edges = np.unique([0, *ends, len(levels)])
            group = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
            spans = (levels[[first, last - 1]] for first, last in pairwise(edges))
            names = [" to ".join(dict.fromkeys(map(spell or rounded, span))) for span in spans]
        else:
            kept = np.sort(np.argsort(-sizes, kind="stable")[:most_groups])
            group = np.full(len(levels), len(kept))
            group[kept] = np.arange(len(kept))
            others = f"(one of {len(levels) - len(kept):,} others)"
            names = [*map(spell or _spelt, levels[kept]), others]
        present, cells = np.unique(np.r_[group, len(names)][codes], return_inverse=True)
        return cls(str(values.name), [[*names, "(missing)"][at] for at in present], cells, rows)

    @cached_property
    def members(self) -> list[Ints]:
        return np.split(
            np.argsort(self.cells, kind="stable"), np.bincount(self.cells).cumsum()[:-1]
        )

    def estimates(self, measure: Measure) -> dict[int, Estimate]:
        """The mean in each group that the measure applies to, by the group's position."""
        known = ~np.isnan(measure.values)
        if measure.is_share:
            return self.rows[known].shares(measure.values[known], self.cells[known])
        within = (rows[known[rows]] for rows in self.members)
        return {
            at: measure.estimate(self.rows, rows) for at, rows in enumerate(within) if len(rows)
        }

    def contrasts(self, measure: Measure) -> Iterable[tuple[float, GroupContrast]]:
        """The groups that differ most from the rest, each with its two-sided p-value."""
        if measure.detail is not None and self.rows.unobserved(measure.detail):
            return  # such a difference would be the model's own opinion
        known = np.isfinite(measure.values)
        rows, cells, values = self.rows[known], self.cells[known], measure.values[known]
        if not len(values) or not np.ptp(values) or not np.ptp(cells):
            return
        total, mean = rows.weights.sum(), np.average(values, weights=rows.weights)
        centred = values - mean
        shares, sums = (np.bincount(cells, rows.weights * each) / total for each in (1, centred))
        pooled = np.sqrt(shares * (1 - shares) * (rows.weights @ centred**2)) / total
        units = total if rows.blocks is None else len(np.unique(rows.blocks))
        z = np.divide(sums, pooled, out=np.zeros(len(sums)), where=pooled > 0)
        for at in np.argsort(-np.abs(z))[: min(_TESTED, np.count_nonzero(z))]:
            # A score test. The pooled error fails under clustering or unequal spreads, and the
            # sandwich error in a small group that saw no rare event, so the larger is used.
            robust = rows.student(((cells == at) - shares[at]) * centred).standard_error
            p_value = 2 * stdtr(max(units - 1, 1), -abs(sums[at]) / max(pooled[at], robust))
            parts = cells == at, cells != at
            means = (float(np.average(values[part], weights=rows.weights[part])) for part in parts)
            names = self.column, self.names[at], float(shares[at]), measure.name
            yield float(p_value), GroupContrast(*names, measure.is_share, *means)


def clearest(found: Iterable[tuple[float, GroupContrast]], tests: int) -> GroupContrast | None:
    """The clearest significant one after Bonferroni, preferring a minority that is higher."""
    clear = [(p, contrast) for p, contrast in found if p * tests < _FALSE_ALARM_RATE]
    ranks = [(each.inside < each.outside, each.share_of_rows > 0.5, p) for p, each in clear]
    return clear[ranks.index(min(ranks))][1] if clear else None
