"""Fitting to rows that come in batches: from memory, from files or from a cluster."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import Any, Protocol, TypeAlias, TypeVar

from prudent.numerics.arrays import Table

Batch: TypeAlias = tuple[Table, Table, Table]
"""X, y and weights. Either of the last two may be None."""

Summary = TypeVar("Summary")


class Passes(Protocol):
    """Batches that can be read any number of times."""

    def first(self) -> Batch:
        """The rows that a model learns its columns, categories and classes from."""

    def total(self, summarise: Callable[[Any, Any, Any], Summary]) -> Summary:
        """The sum, by `+` in the batches' order, of a picklable function of each batch."""


@dataclass(frozen=True)
class Batches:
    """Passes over batches that are in memory."""

    batches: Sequence[Batch]

    def first(self) -> Batch:
        return self.batches[0]

    def total(self, summarise: Callable[[Any, Any, Any], Summary]) -> Summary:
        return reduce(add, (summarise(*batch) for batch in self.batches))
