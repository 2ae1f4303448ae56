"""Fresh rows before any prediction: checked, sampled in one pass, and put in blocks."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from prudent.errors import PrudentError
from prudent.numerics.arrays import Floats, Ints, Labels
from prudent.validation.estimates import checked_weights
from prudent.validation.scores import class_codes, numeric_outcome
from prudent.validation.splits import block_codes, ordered_times

_MOST_GROUPS = 2**16


@dataclass(frozen=True)
class Known:
    """Rows with an outcome and a positive weight. `order` holds their groups or times, if any."""

    data: pd.DataFrame
    outcome: Labels
    weights: Floats
    order: pd.Series | None
    unknown: int = 0
    """How many rows were left out for want of an outcome."""

    @classmethod
    def of(
        cls,
        model: Any,
        data: pd.DataFrame,
        outcome: pd.Series,
        weights: ArrayLike | None,
        order: pd.Series | None,
    ) -> "Known":
        labels = getattr(model, "classes_", None)
        if labels is None:
            values = numeric_outcome(outcome, gaps=True)
            given = ~np.isnan(values)
        else:
            codes = class_codes(outcome, labels, gaps=True)
            values, given = np.asarray(labels)[codes], codes >= 0
        every = cls(data, values, checked_weights(weights, len(data)), order)
        kept = every.take(np.flatnonzero(given & (every.weights > 0)))
        return cls(kept.data, kept.outcome, kept.weights, kept.order, int((~given).sum()))

    def __len__(self) -> int:
        return len(self.outcome)

    def take(self, rows: Ints | slice) -> "Known":
        order = None if self.order is None else self.order.iloc[rows]
        first = isinstance(rows, slice) and not rows.start
        unknown = self.unknown if first else 0
        return Known(self.data.iloc[rows], self.outcome[rows], self.weights[rows], order, unknown)

    def then(self, other: "Known") -> "Known":
        return Known(
            pd.concat([self.data, other.data]),
            np.concatenate([self.outcome, other.outcome]),
            np.concatenate([self.weights, other.weights]),
            None if self.order is None else pd.concat([self.order, other.order]),
        )


def draw(batches: Iterable[Known], limit: int, seed: int) -> tuple[Known, int, int]:
    """At most `limit` rows in their order, however they are batched; all rows; those unknown."""
    rng = np.random.default_rng(seed)
    drawn, lots, rows, unknown = None, np.empty(0), 0, 0
    for known in batches:
        rows, unknown = rows + len(known), unknown + known.unknown
        numbers = rng.random(len(known))
        hopeful = np.flatnonzero(numbers < (lots.max() if len(lots) == limit else 1))
        if not len(hopeful):
            continue
        drawn = known.take(hopeful) if drawn is None else drawn.then(known.take(hopeful))
        lots = np.concatenate([lots, numbers[hopeful]])
        if len(lots) > limit:
            lowest = np.sort(np.argpartition(lots, limit)[:limit])
            drawn, lots = drawn.take(lowest), lots[lowest]
    if drawn is None:
        raise PrudentError("No row has both a known outcome and a weight above 0 to be judged by.")
    return drawn, rows, unknown


def block_rule(drawn: Known, in_time: bool, whole: bool) -> Callable[[Known], Ints | None]:
    """Gives any batch its blocks, numbered alike in all. `whole` says that all rows were drawn."""
    if drawn.order is None:
        return lambda known: None
    if in_time:
        blocks = block_codes(len(drawn), None, drawn.order)
        ends = pd.Index(ordered_times(drawn.order).groupby(blocks).max())[:-1]
        return lambda known: ends.searchsorted(ordered_times(pd.Series(known.order)))
    if whole:
        return lambda known: block_codes(len(known), known.order, None)
    return _hashed_groups


def _hashed_groups(known: Known) -> Ints:
    """Groups that share a block are still independent of the rest, and memory stays bounded."""
    assert known.order is not None
    # A batch with a gap holds its whole numbers as floats.
    values = known.order.astype(float if known.order.dtype.kind in "iufb" else object)
    hashes = pd.util.hash_pandas_object(values, index=False).to_numpy()
    return (hashes % _MOST_GROUPS).astype(np.intp)
