"""What a model remembers of its related tables, and how it adds their summaries to new cases."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass, replace
from time import monotonic
from typing import Self, TypeVar

import numpy as np
import pandas as pd

from prudent.errors import PrudentError, TableError, suggest
from prudent.numerics.arrays import Floats
from prudent.related.durations import duration, spoken
from prudent.related.events import EVENTS, EventLog, Label
from prudent.related.keys import keys_of, positions
from prudent.related.links import Link, Linked, case_keys, link_rows
from prudent.related.reading import OpenTable, as_dates, instants
from prudent.related.statement import Related, Sources, as_related
from prudent.tables import Column, Reading, Schema, Source
from prudent.tables.frames import as_frame, find_column, match_column
from prudent.tables.notes import note
from prudent.tables.words import caseless

Data = TypeVar("Data", Source, pd.DataFrame)

# Tables are read again after this long, but no more often than takes a tenth of the time.
_FRESH_SECONDS, _READING_SHARE = 5.0, 0.1
_MANY_KEYS, _MANY_ROWS = 20, 1000


@dataclass(frozen=True)
class Recipe:
    """How to turn related tables into columns. It holds no source, so loading it opens nothing.

    Attributes
    ----------
    links : each table's keys, time and summaries. A table comes after the one it goes through.
    time : the cases' column of dates
    label : what is predicted, if the cases are made from a log of events
    """

    links: tuple[Link, ...]
    time: Column | None = None
    label: Label | None = None

    def __post_init__(self) -> None:
        direct: set[str] = set()
        for link in self.links:
            if (link.route == "direct") != (link.via is None) or link.via not in {None, *direct}:
                raise ValueError("a link must go through an earlier, direct one")
            if link.via is None:
                direct.add(link.name)
        if not self.links or (self.label and not self.time):
            raise ValueError("a recipe needs a link, and a label needs a time")

    @property
    def columns(self) -> list[str]:
        """The names of the columns that it adds."""
        return [name for link in self.links for name in link.columns]

    @property
    def keys(self) -> list[str]:
        """The cases' columns that hold keys."""
        return list(dict.fromkeys(n for link in self.links if not link.via for n in link.ours))

    @property
    def entity(self) -> str | None:
        return self.links[0].ours[0] if self.label else None

    @property
    def within(self) -> str | None:
        """The label's length, as `--within` takes it."""
        if self.label is None:
            return None
        words = spoken(self.label.within)
        return words if " " in words else f"1 {words}"

    def restated(self, related: Sources | None) -> dict[str, Related]:
        """These tables, with whatever they leave unsaid as it was at fit, to be fitted again."""
        given = as_related(related)
        links = [link for link in self.links if not (self.label and link.name == EVENTS)]
        _check_given([link.name for link in links], given)
        return given | {link.name: _restated(link, given[link.name]) for link in links}

    def bind(self, related: Sources | None) -> "Joiner":
        """Read the related tables, ready to add their summaries to any cases."""
        return self._bind(as_related(related), {})

    def apply(
        self,
        data: Data,
        related: Sources | None = None,
        *,
        as_of: object = None,
        labelled: bool = False,
    ) -> Data:
        """The cases with their summaries. Cases that have them already are left as they are.

        For a model of a log, `data` is the log. The result has a row for each entity at `as_of`,
        by default the day after the log's last. If `labelled`, it has the target too, and the
        default is the last time whose label the log holds whole.
        """
        if as_of is not None and self.label is None:
            raise PrudentError("--as-of is for a model that was fitted with --entity.")
        present = data.names if isinstance(data, Source) else as_frame(data).columns
        if set(self.columns) <= set(present) and (self.label or not related):
            return data
        if self.label is None or self.time is None:
            return self.bind(related).widen(data)
        table = OpenTable(data, "the log")
        log = EventLog(table, str(self.entity), self.time, self.label)
        if labelled:
            cases = log.cases(log.judged_at(as_of), labelled=True)
        else:
            cases = log.cases(log.now(as_of), labelled=False)
        joiner = self._bind({EVENTS: Related(data)} | as_related(related), {EVENTS: table})
        if isinstance(data, Source):
            return joiner.widen(Source(cases))
        return joiner.add(cases.set_axis(pd.Index(cases[self.entity].tolist())))

    def _bind(self, related: dict[str, Related], opened: Mapping[str, OpenTable]) -> "Joiner":
        began, names = monotonic(), [link.name for link in self.links]
        if unknown := related.keys() - set(names):
            name = min(unknown)
            raise PrudentError(f"The model has no related table {name!r}. {suggest(name, names)}")
        _check_given(names, related)
        linked: dict[str, Linked] = {}
        places: list[str] = []
        for link in self.links:
            _check_unchanged(link, related[link.name])
            table = opened.get(link.name) or OpenTable(related[link.name], link.name)
            onward = [other for other in self.links if other.via == link.name]
            linked[link.name] = link_rows(link, table, onward, linked)
            places += table.source.places
        patience = max(_FRESH_SECONDS, (monotonic() - began) / _READING_SHARE)
        return Joiner(self, linked, places, related, began + patience)


@dataclass
class Joiner:
    """A recipe with its tables in memory."""

    recipe: Recipe
    linked: dict[str, Linked]
    places: list[str]
    related: dict[str, Related]
    fresh_until: float = np.inf

    def fresh(self) -> Self:
        """Itself, once the tables have been read again if that was a while ago."""
        if monotonic() > self.fresh_until and self.places:
            again = self.recipe.bind(self.related)
            self.linked, self.fresh_until = again.linked, again.fresh_until
        return self

    def add(self, cases: pd.DataFrame) -> pd.DataFrame:
        """The frame with the summaries as further columns."""
        cases = as_frame(cases).drop(columns=self.recipe.columns, errors="ignore")
        widened = pd.concat([cases, self._summaries(cases, self._times(cases))], axis=1)
        widened.attrs = cases.attrs
        return widened

    def widen(self, cases: Data) -> Data:
        """As `add`, but a `Source` stays one, and is summarised a batch at a time."""
        if not isinstance(cases, Source):
            return self.add(cases)
        names, time = cases.names, self.recipe.time
        typing = cases.converter(Schema((time,) if time else ()), only=())

        def summaries(cells: pd.DataFrame) -> pd.DataFrame:
            times = self._times(as_frame(typing.frame(cells)))
            return self._summaries(cells.set_axis(names, axis=1), times)

        kinds = [
            (summary.name(link.name), column.kind)
            for link in self.recipe.links
            for column in link.values
            for summary in link.summaries
            if summary.column == column.name and summary.statistic in ("value", "latest")
        ]
        categories = [name for name, kind in kinds if kind == "category"]
        return cases.widened(self.recipe.columns, summaries, categories, self.places)

    def _times(self, cases: pd.DataFrame) -> Floats:
        if (time := self.recipe.time) is None:
            return np.zeros(len(cases))
        return instants(time, cases[find_column(time.name, cases.columns)])

    def _summaries(self, cases: pd.DataFrame, times: Floats) -> pd.DataFrame:
        linked, columns = self.linked, {}
        keys: dict[str, pd.Categorical] = {}
        for link in self.recipe.links:
            if link.via is None:
                keys[link.name] = keys_of([_key_cells(cases, name, link) for name in link.ours])
                _check_reach(linked[link.name], keys[link.name], times)
            own = case_keys(link, keys[link.via or link.name], times, linked)
            found = linked[link.name].summarise(link.summaries, own, times)
            texts = {column.name for column in link.values if column.kind == "text"}
            for summary, values in zip(link.summaries, found, strict=True):
                if isinstance(values, pd.Categorical):
                    prose = summary.column in texts
                    values = values.astype(object) if prose else values.remove_unused_categories()
                columns[summary.name(link.name)] = values
        return pd.DataFrame(columns, index=cases.index, copy=False)


def _check_given(names: list[str], related: Mapping[str, Related]) -> None:
    if missing := [name for name in names if name not in related]:
        flags = " ".join(f"--related {name}=SOURCE" for name in missing)
        entries = ", ".join(f"{name!r}: source" for name in missing)
        raise PrudentError(
            f"The model does not store where its related tables are. Give {flags}, or in Python "
            f"related={{{entries}}}."
        )


def _restated(link: Link, stated: Related) -> Related:
    _check_unchanged(link, stated)
    reading = stated.reading or Reading()
    # Otherwise codes that were declared to be categories would be taken for numbers.
    codes = [column.name for column in link.values if column.kind == "category"]
    return replace(
        stated,
        on=dict(zip(link.ours, link.theirs, strict=True)),
        time=link.time.name if link.time else None,
        delay=None if link.delay is None else datetime.timedelta(microseconds=link.delay),
        via=link.via,
        zone=link.zone,
        reading=replace(reading, category=reading.category or codes),
    )


def _key_cells(cases: pd.DataFrame, name: str, link: Link) -> pd.Series:
    if (found := match_column(name, cases.columns)) is None:
        raise TableError(f"The cases lack the column {name!r}, which links them to {link.name}.")
    return cases[found]


def _check_reach(linked: Linked, keys: pd.Categorical, times: Floats) -> None:
    """Warn of a table that would make every case look like one with no past."""
    link, known = linked.link, linked.history.known
    if len(keys.categories) >= _MANY_KEYS and (positions(keys, linked.keys) < 0).all():
        note(
            f"{link.name} keys",
            f"No case's key, such as {keys.categories[0]!r}, is in {link.name}. Check that this "
            "is the right table, and that both write their keys alike.",
        )
    windows = [s.window for s in link.summaries if s.statistic in ("count", "total", "mean")]
    windows = [window for window in windows if window < np.inf]
    if not (link.time and windows and len(known) >= _MANY_ROWS) or np.isnan(times).all():
        return
    first, last = linked.span
    if np.nanmax(times) - last > min(windows):
        problem = f"ends on {_day(link.time, last - link.lag)}, well before the latest case"
    elif first - link.start > min(windows) and np.nanmin(times) - first < max(windows):
        problem = f"starts on {_day(link.time, first - link.lag)}, later than it did at fit"
    else:
        return
    note(
        f"{link.name} span",
        f"{link.name} {problem}. The rows that it lacks are taken not to have happened. Give all "
        "of its rows.",
    )


def _day(column: Column, time: float) -> str:
    return f"{as_dates(column, np.array([time]))[0]:%Y-%m-%d}"


def _check_unchanged(link: Link, stated: Related) -> None:
    """What is stated again must be as it was at fit, since only the recipe is followed."""
    keys = {caseless(a): caseless(b) for a, b in zip(link.ours, link.theirs, strict=True)}
    differs = {
        "on": stated.on and {caseless(a): caseless(b) for a, b in stated.keys.items()} != keys,
        "time": stated.time and not (link.time and match_column(stated.time, [link.time.name])),
        "delay": stated.delay is not None and duration(stated.delay, "delay") != (link.delay or 0),
        "via": stated.via and stated.via != link.via,
        "zone": stated.zone and stated.zone != link.zone,
    }
    if changed := [option for option in differs if differs[option]]:
        raise PrudentError(
            f"{link.name} is given another {changed[0]}= than the model was fitted with. Leave it "
            "out, as the model remembers it, or fit again."
        )
