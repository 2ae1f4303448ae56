"""Learns the recipe for a fit's related tables, and makes the cases of a log of events."""

from dataclasses import dataclass, field, replace
from typing import Generic

import numpy as np
import pandas as pd

from prudent.data import Roles
from prudent.errors import PrudentError, TableError, suggest
from prudent.numerics.arrays import Floats
from prudent.phrases import counted, listed
from prudent.related.choosing import choose_summaries
from prudent.related.durations import DAY, duration, spoken
from prudent.related.events import EVENTS, EventLog, Label, is_whole_days
from prudent.related.hindsight import without_hindsight
from prudent.related.keys import check_matches, check_types, repeated_key
from prudent.related.links import Link, Linked, Route, case_keys, link_rows
from prudent.related.reading import OpenTable, instants
from prudent.related.recipe import Data, Joiner, Recipe
from prudent.related.statement import Related, Sources, as_related
from prudent.tables import Column, Schema, Source
from prudent.tables.frames import match_column

_CASES = "the cases"
_MAX_DISTINCT_SHARE = 0.5  # beyond it, a category is an identifier
_YEAR = 365 * DAY


@dataclass(frozen=True)
class Prepared(Generic[Data]):
    """What a fit learns from, once related tables have been summarised.

    Attributes
    ----------
    outcome : the kind of target that the label calls for, or "auto"
    caveats : what the verdict does not cover
    """

    data: Data
    roles: Roles
    recipe: Recipe | None = None
    outcome: str = "auto"
    notes: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)


def prepare(
    data: Data,
    roles: Roles,
    *,
    related: Sources | None = None,
    entity: str | None = None,
    within: str | None = None,
    seed: int = 0,
) -> Prepared[Data]:
    """The cases with the summaries of their related tables, and the recipe that made those.

    With `entity` and `within`, `data` is a log of events, from which the cases are made.
    """
    stated = as_related(related)
    if entity or within:
        return _from_log(data, roles, stated, entity, within, seed)
    if not stated:
        return Prepared(data, roles)
    keys: list[str] = [key for table in stated.values() if not table.via for key in table.keys]
    cases = OpenTable(data, _CASES, only=[*keys, *filter(None, [roles.time])])
    read_time = cases.time_column if any(each.time for each in stated.values()) else cases.dates
    time = read_time(roles.time, _zone(stated)) if roles.time else None
    tables = {name: OpenTable(each, name) for name, each in stated.items()}
    ignored, others = _ignored(roles.ignore, tables, cases)
    withheld = []
    for name, table in tables.items():
        # An outcome is known some time after its row's own, and only a delay says how long after.
        outcome = match_column(str(roles.target), table.source.names)
        if outcome and stated[name].delay is None:
            ignored[name] += table.source.names if stated[name].time else [outcome]
            withheld.append(_outcome_note(name, outcome, stated[name]))
    joiner, notes = _learn(cases, time, stated, tables, ignored)
    if roles.time:
        notes += _undated_notes(joiner.recipe)
    roles = replace(roles, ignore=others)
    return Prepared(joiner.widen(data), roles, joiner.recipe, notes=notes + withheld)


def _zone(stated: dict[str, Related]) -> str | None:
    """The zone of the times that name none."""
    zones = sorted({table.zone for table in stated.values() if table.zone})
    if len(zones) > 1:
        raise PrudentError(
            f"zone= is for all the times that name no zone, so it cannot be {listed(zones)}."
        )
    return zones[0] if zones else None


def _ignored(
    names: tuple[str, ...], tables: dict[str, OpenTable], own: OpenTable
) -> tuple[dict[str, list[str]], tuple[str, ...]]:
    """Each related table's columns that are ignored as TABLE.COLUMN, and the other names."""
    ignored: dict[str, list[str]] = {name: [] for name in tables}
    others = []
    for name in names:
        table, _, column = name.partition(".")
        if column and table in tables and not match_column(name, own.source.names):
            ignored[table].append(tables[table].find(column))
        else:
            others.append(name)
    return ignored, tuple(others)


def _from_log(
    data: Data,
    roles: Roles,
    stated: dict[str, Related],
    entity: str | None,
    within: str | None,
    seed: int,
) -> Prepared[Data]:
    if not (entity and within and roles.time):
        raise PrudentError(
            "A log of events needs all of --entity, --time and --within, as in "
            "--entity customer --time date --within 90d."
        )
    if EVENTS in stated:
        raise PrudentError(f"The log itself is called {EVENTS!r}. Give that table another name.")
    label, table = Label.parse(str(roles.target), within), OpenTable(data, "the log")
    entity, time = table.find(entity), table.time_column(roles.time, _zone(stated))
    if label.column:
        label = replace(label, column=table.find(label.column))
    log = EventLog(table, entity, time, label)
    cutoffs, forward = log.cutoffs()
    frame = log.cases(cutoffs, labelled=True, seed=seed)
    tables = {EVENTS: table} | {name: OpenTable(each, name) for name, each in stated.items()}
    stated = {EVENTS: Related(data, entity, time=time.name)} | stated
    ignored, others = _ignored(roles.ignore, tables, table)
    ignored[EVENTS] += map(table.find, others)
    joiner: Joiner
    notes: list[str]
    joiner, notes = _learn(OpenTable(frame, _CASES), time, stated, tables, ignored)
    joiner.recipe = replace(joiner.recipe, label=label)

    # Neither the entity nor the cut-off is used as a predictor: later ones would all be new.
    roles = replace(roles, target=label.name, ignore=(entity, time.name), time=time.name)
    # An entity's cases are not independent, and the intervals must allow for that.
    roles = replace(roles, group=roles.group or entity)
    caveats = []
    if not forward:
        roles = replace(roles, time=None)
        caveats.append(
            f"The log is too short to test on a later {spoken(label.within)}, so each {entity} "
            "was held out whole instead. The verdict does not cover a later period."
        )
    first, last = frame[time.name].min(), frame[time.name].max()
    made = (
        f"Made {counted(len(frame), 'case')}: each {entity} at up to "
        f"{counted(len(cutoffs), 'cut-off')} from {first:%Y-%m-%d} to {last:%Y-%m-%d}, labelled "
        f"by the {spoken(label.within)} that followed."
    )
    outcome = {"count": "count", "any": "class", "sum": "auto"}[label.aggregate]
    cases = joiner.widen(Source(frame)) if isinstance(data, Source) else joiner.add(frame)
    notes = [made, *notes, *_undated_notes(joiner.recipe)]
    return Prepared(cases, roles, joiner.recipe, outcome, notes, caveats)


def _learn(
    cases: OpenTable,
    time: Column | None,
    stated: dict[str, Related],
    tables: dict[str, OpenTable],
    ignored: dict[str, list[str]],
) -> tuple[Joiner, list[str]]:
    """Checks each table's keys, and chooses summaries of its columns that are not `ignored`."""
    _check_statements(stated, time)
    zone = _zone(stated)
    links: dict[str, Link] = {}
    for name in sorted(stated, key=lambda name: bool(stated[name].via)):
        via, own_zone = stated[name].via, replace(stated[name], zone=zone)
        links[name] = _link(name, own_zone, tables[name], tables[via] if via else cases, links)
        own = links[name].time
        if own and time and bool(own.zone) != bool(time.zone):
            raise TableError(
                f"Only one of {time.name!r} in the cases and {own.name!r} in {name} has a time "
                "zone, so there is no telling which came first. A Unix time is in UTC. Name the "
                f"other's zone in --related {name}, as in zone=UTC or zone=Europe/Berlin."
            )
    times = cases.values([time])[time.name] if time else np.zeros(len(cases))
    linked: dict[str, Linked] = {}
    notes = []
    # A parent is compared with the children beside it, so those come first.
    for name in sorted(links, key=lambda name: (bool(links[name].via), links[name].parent)):
        link = links[name]
        onward = [other for other in links.values() if other.via == name]
        unused = {*link.theirs, *ignored.get(name, ())}
        values = _value_columns(link, tables[name], unused, times if time else None)
        # A region is worth knowing, but the mean of some products' numbers is not.
        codes = {Column(key, "number") for other in onward for key in other.ours}
        link = replace(link, values=tuple(column for column in values if column not in codes))
        keys = cases.keys(links[link.via].ours if link.via else link.ours)
        rows = link_rows(link, tables[name], onward, linked)
        linked[name], found = without_hindsight(rows, linked.values(), keys, times)
        notes += found
    for name, link in links.items():
        keys = cases.keys(links[link.via].ours if link.via else link.ours)
        linked[name] = _with_summaries(linked[name], case_keys(link, keys, times, linked), times)
    learnt = tuple(linked[name].link for name in links)
    dated = any(link.time or "date" in {c.kind for c in link.values} for link in learnt)
    places = [place for table in tables.values() for place in table.source.places]
    added = [f"{counted(len(link.summaries), 'column')} from {link.name}" for link in learnt]
    joiner = Joiner(Recipe(learnt, time if dated else None), linked, places, stated)
    return joiner, [f"Added {listed(added)}.", *notes]


def _check_statements(stated: dict[str, Related], time: Column | None) -> None:
    for name, table in stated.items():
        if not table.keys:
            raise PrudentError(f"Name the key that links {name} to the cases, as in on=customer.")
        if table.time and not time:
            raise PrudentError(
                f"{name} has a time, so the cases need one too, to tell which rows came before "
                "each. Name their column of dates with --time."
            )
        if table.delay is not None and not table.time:
            raise PrudentError(f"{name} has a delay but no time. Name its dates with time=.")
        if table.via and table.via not in stated.keys() - {name}:
            hint = suggest(table.via, stated.keys() - {name})
            raise PrudentError(f"{name} goes via {table.via!r}, which is no other table. {hint}")
        if table.via and stated[table.via].via:
            raise PrudentError(
                f"{name} is three steps from the cases, and prudent follows two. Join it to "
                f"{table.via} in a view of the database."
            )


def _link(
    name: str, stated: Related, table: OpenTable, before: OpenTable, links: dict[str, Link]
) -> Link:
    """The table's keys, time and route. `before` is the table that it shares its key with."""
    ours, theirs = (
        tuple(map(before.find, stated.keys)),
        tuple(map(table.find, stated.keys.values())),
    )
    our_keys, their_keys = before.keys(ours), table.keys(theirs)
    check_matches(our_keys, their_keys, name, before.name)
    if before.stores_types and table.stores_types:
        check_types(before.cells(ours), table.cells(theirs), name)
    time = table.time_column(stated.time, stated.zone) if stated.time else None
    parent = repeated_key(their_keys) is None
    route: Route
    if not stated.via:
        route = "direct"
    elif links[stated.via].parent:
        route = "via_parent"
    elif repeated_key(our_keys) is None and (time or not parent):
        route = "child_of_child"
    else:
        route = "parent_of_child"
    delay = None if stated.delay is None else duration(stated.delay, "delay")
    whole_days = time is not None and is_whole_days(time, table.values([time])[time.name])
    link = Link(name, ours, theirs, time, delay, stated.via, whole_days, parent, route)
    return replace(link, zone=stated.zone)


def _value_columns(
    link: Link, table: OpenTable, unused: set[str], times: Floats | None
) -> tuple[Column, ...]:
    """The types of the columns that are worth summarising, without their levels."""
    unused = unused | {link.time.name} if link.time else unused
    names = [name for name in table.source.names if name not in unused]
    if not names:
        return ()
    sample = table.sample(names)
    columns = []
    for column in Schema.learn(sample).columns:
        cells = sample[column.name].dropna()
        distinct = cells.nunique()
        if times is not None and column.kind != "text":
            column = _as_dates(column, table, link.zone, times)
        if column.kind == "date":
            useful = times is not None
        elif column.kind == "number":
            # Children's row numbers only grow, and would put every later case out of range.
            useful = link.is_joined or cells.dtype.kind == "f" or distinct < len(cells)
        else:
            repeats = distinct <= _MAX_DISTINCT_SHARE * len(cells)
            useful = link.is_joined or (column.kind != "text" and repeats)
        if useful and distinct:
            columns.append(replace(column, levels=()))
    return tuple(columns)


def _as_dates(column: Column, table: OpenTable, zone: str | None, times: Floats) -> Column:
    """Numbers that are times of the cases' era count as dates, or those to come would leak."""
    if column.kind == "date":
        return replace(column, zone=column.zone or zone or "")
    if (dates := table.dates(column.name, zone)) is None:
        return column
    stated = instants(dates, table.sample([column.name])[column.name])
    # Nearly the latest, as a far-off date may stand for "never".
    late = np.nanquantile(stated, 0.9)
    near = np.nanmin(times) - 10 * _YEAR < late < np.nanmax(times) + 3 * _YEAR
    return dates if near else column


def _with_summaries(rows: Linked, keys: pd.Categorical, times: Floats) -> Linked:
    link, (first, _) = rows.link, rows.span
    if link.time and not first < np.nanmax(times):
        raise TableError(
            f"No row of {link.name} was known before any case. Check its time, "
            f"{link.time.name!r}, and its delay."
        )
    rows = replace(rows, link=replace(link, start=first))
    summaries = choose_summaries(rows, keys, times)
    read = {summary.column for summary in summaries}
    values = tuple(column for column in link.values if column.name in read)
    return replace(rows, link=replace(rows.link, summaries=summaries, values=values))


def _outcome_note(name: str, outcome: str, stated: Related) -> str:
    if not stated.time:
        return (
            f"{name}.{outcome} is not used, as it has the target's name and may have been known "
            "only later. To use it, give that table a time and a delay."
        )
    return (
        f"Only the number and times of {name} are used. It has a column of the target's name, "
        f"{outcome!r}, so its cells may have been known only later. To use them, say how much "
        "later with delay=."
    )


def _undated_notes(recipe: Recipe) -> list[str]:
    undated = [k.name for k in recipe.links if not k.time and k.route != "child_of_child"]
    if not undated:
        return []
    return [
        f"The rows of {listed(undated)} have no time, so they are used as they stand today. A "
        "value that was set after a case would leak into it: leave such a column out with "
        f"--ignore {undated[0]}.COLUMN."
    ]
