"""One related table as a model remembers it, and how its rows reach the cases."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from prudent.errors import TableError, warn
from prudent.numerics.arrays import Floats
from prudent.phrases import counted
from prudent.related.durations import DAY
from prudent.related.history import AsOf, History
from prudent.related.keys import positions, repeated_key
from prudent.related.reading import OpenTable, Values
from prudent.related.summaries import Summary
from prudent.runtime.cluster import map_in_order
from prudent.tables import Column

Route = Literal["direct", "via_parent", "child_of_child", "parent_of_child"]


@dataclass(frozen=True)
class Link:
    """The recipe for one related table.

    Attributes
    ----------
    ours, theirs : the key's columns among the cases (or in `via`), and in this table
    delay, zone : as they were stated
    whole_days : whether its times are bare dates, so that a row is known only once its day is over
    parent : whether it has one row for each key
    route : how it is reached from the cases. If those are customers, their orders are "direct",
        their region is "via_parent", an order's items are "child_of_child", and an order's product
        is "parent_of_child".
    values : the types of the columns that the summaries read
    start : when its first row became known
    """

    name: str
    ours: tuple[str, ...]
    theirs: tuple[str, ...]
    time: Column | None = None
    delay: float | None = None
    via: str | None = None
    whole_days: bool = False
    parent: bool = False
    route: Route = "direct"
    values: tuple[Column, ...] = ()
    start: float = 0.0
    summaries: tuple[Summary, ...] = ()
    zone: str | None = None

    def __post_init__(self) -> None:
        read = {summary.column for summary in self.summaries} - {""}
        if not self.ours or len(self.ours) != len(self.theirs) or not (self.delay or 0) >= 0:
            raise ValueError("a link needs a key in both tables, and no negative delay")
        if read - {column.name for column in self.values}:
            raise ValueError("a summary reads a column that the link lacks")

    @property
    def lag(self) -> float:
        """How long after its time a row counts. A day's row counts from the next midnight."""
        return max(self.delay or 0.0, DAY - 1 if self.whole_days else 0.0)

    @property
    def is_joined(self) -> bool:
        """Whether a case has one row here, whose values it takes as they are."""
        return self.parent and self.route in ("direct", "via_parent")

    @property
    def columns(self) -> list[str]:
        return [summary.name(self.name) for summary in self.summaries]

    @property
    def key_column(self) -> str:
        """The name under which the history of `via` carries this table's key."""
        return f"\0{self.name}"


@dataclass(frozen=True)
class Linked:
    """A related table's rows, with the distinct keys that its history numbers."""

    link: Link
    keys: pd.Index
    history: History

    @cached_property
    def span(self) -> tuple[float, float]:
        """When its first and last rows became known."""
        known = self.history.known
        return float(known.min(initial=np.inf)), float(known.max(initial=-np.inf))

    def summarise(
        self, summaries: Sequence[Summary], keys: pd.Categorical, times: Floats
    ) -> list[Values]:
        """Each summary for cases with these keys and times. Blocks go to any cluster there is."""
        read = {summary.column for summary in summaries}
        history = replace(
            self.history, values={n: v for n, v in self.history.values.items() if n in read}
        )
        work = partial(_summarise, summaries, self.link.start, self.link.lag)
        places, results = [], []
        for (cases, _), result in map_in_order(
            work, history.blocks(positions(keys, self.keys), times)
        ):
            places.append(cases)
            results.append(result)
        order = np.argsort(np.concatenate(places))
        # A case with no key has no count of 0: nothing is known of it.
        order[keys.codes < 0] = -1
        joined = map(_joined, zip(*results, strict=True))
        return [pd.api.extensions.take(values, order, allow_fill=True) for values in joined]


def link_rows(
    link: Link, table: OpenTable, onward: Sequence[Link], linked: Mapping[str, Linked]
) -> Linked:
    """Read a table by its recipe. `onward` are the links that go through it."""
    keys = table.keys(link.theirs)
    values = table.values([*link.values, *filter(None, [link.time])])
    values |= {other.key_column: table.keys(other.ours) for other in onward}
    if link.time:
        known = values.pop(link.time.name) + link.lag
        if undated := int(np.isnan(known).sum()):
            warn(f"Left out {counted(undated, 'row')} of {link.name} with no {link.time.name!r}.")
    else:
        known = np.full(len(table), -np.inf)
        key = None if link.route == "child_of_child" else repeated_key(keys)
        if key:
            raise TableError(
                f"{link.name} has several rows with the key {key} and no time, so there is no "
                "telling which of them came before a case. Name its column of dates with time=, "
                "or keep one row for each key."
            )
    if link.route in ("direct", "via_parent"):
        return Linked(link, keys.categories, History.of(keys, known, values))

    child = linked[str(link.via)]
    childs_keys: pd.Categorical = child.history.values[link.key_column]
    owners = pd.Categorical.from_codes(child.history.owners, child.keys)
    if link.route == "parent_of_child":
        own = Linked(link, keys.categories, History.of(keys, known, values))
        latest = [Summary("latest", name) for name in values]
        found = own.summarise(latest, childs_keys, child.history.known)
        described = dict(zip(values, found, strict=True))
        return Linked(link, child.keys, replace(child.history, values=described))
    if key := repeated_key(childs_keys):
        raise TableError(
            f"{link.via} has several rows with the key {key}, so the rows of {link.name} that "
            "have it belong to no single one. Remove the repeats."
        )
    row_of_key = np.full(len(childs_keys.categories) + 1, -1)
    row_of_key[childs_keys.codes] = np.arange(len(childs_keys))
    row_of_key[-1] = -1
    rows = row_of_key[positions(keys, childs_keys.categories)]
    known = np.maximum(known, np.append(child.history.known, np.nan)[rows])
    return Linked(link, child.keys, History.of(owners.take(rows, allow_fill=True), known, values))


def case_keys(
    link: Link, keys: pd.Categorical, times: Floats, linked: Mapping[str, Linked]
) -> pd.Categorical:
    """The cases' keys in a link's history, from those of the first table on its route."""
    if link.route != "via_parent":
        return keys
    return linked[str(link.via)].summarise([Summary("latest", link.key_column)], keys, times)[0]


def _summarise(
    summaries: Sequence[Summary], start: float, lag: float, cases: object, seen: AsOf
) -> list[Values]:
    return [summary.of(seen, start, lag) for summary in summaries]


def _joined(parts: Sequence[Values]) -> Values:
    if len(parts) == 1:
        return parts[0]
    return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else union_categoricals(parts)
