"""Finds the columns of related tables that hold what was not yet known at a case's time."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from prudent.numerics.arrays import Floats
from prudent.related.durations import DAY
from prudent.related.keys import positions
from prudent.related.links import Link, Linked
from prudent.related.summaries import Summary

_SAMPLE_CASES, _FEWEST_KEYS = 5000, 10
_MATCHING_SHARE, _FILLED_LATER_SHARE = 0.5, 0.1


def without_hindsight(
    rows: Linked, others: Iterable[Linked], keys: pd.Categorical, times: Floats
) -> tuple[Linked, list[str]]:
    """The table less its running totals, and notes on whatever may tell the future."""
    link = rows.link
    totals: dict[str, str] = {}
    # A child is compared with itself too, as an export may repeat its parent's columns.
    for child in () if link.via else (*others, rows):
        if child.link.ours == link.ours and child.link.time and not child.link.parent:
            totals |= _running_totals(rows, child, keys, times)
    notes = [
        f"{link.name}.{column} is not used, as it equals {words}, counting those after a case."
        for column, words in totals.items()
    ]
    values = tuple(column for column in link.values if column.name not in totals)
    rows = replace(rows, link=replace(link, values=values))
    if link.time and not link.parent and (later := _filled_in_later(rows)):
        notes.append(
            f"{link.name}.{later[0]} is often later than {link.time.name!r}. It is used only once "
            "it has passed, but other cells that were filled in later would leak. Leave them out "
            f"with --ignore {link.name}.COLUMN, or give that table a longer delay."
        )
    return rows, notes


def _running_totals(
    table: Linked, child: Linked, keys: pd.Categorical, times: Floats
) -> dict[str, str]:
    """The table's columns that sum up all of the child's rows, each with what it equals.

    A customer's number of orders, or the date of the last, tells what followed an earlier case.
    """
    cases = np.random.default_rng(0).permutation(len(times))[:_SAMPLE_CASES]
    keys, times = keys[cases], times[cases]
    kinds = {c.name: c.kind for c in table.link.values if c.kind in ("number", "date")}
    if not kinds:
        return {}
    stored = table.summarise([Summary("latest", name) for name in kinds], keys, times)
    found = {}
    so_far = _lifetime(child, keys, times)
    for words, final in _lifetime(child, keys, np.full(len(times), child.span[1] + DAY)).items():
        kind = "date" if words == _last_of(child.link) else "number"
        # A date may have lost its time of day, and an amount its cents.
        slack = DAY - 1 if kind == "date" else 0.5
        changed = np.abs(final - np.nan_to_num(so_far[words])) > slack
        if len(np.unique(keys.codes[changed])) < _FEWEST_KEYS:
            continue
        for name, values in zip(kinds, stored, strict=True):
            equal = np.abs(values - final)[changed] <= slack
            if kinds[name] == kind and equal.mean() > _MATCHING_SHARE:
                found[name] = words
    return found


def _filled_in_later(child: Linked) -> list[str]:
    """The columns of dates that are often well after the time from which their row counts."""
    known, values = child.history.known, child.history.values
    return [
        column.name
        for column in child.link.values
        if column.kind == "date"
        and np.mean(values[column.name] > known + DAY) > _FILLED_LATER_SHARE
    ]


def _lifetime(child: Linked, keys: pd.Categorical, times: Floats) -> dict[str, Floats]:
    """What sums up each key's rows before these times, by the words for it."""
    link = child.link
    numbers = [column.name for column in link.values if column.kind == "number"]
    words = [_last_of(link), f"the number of {link.name}"]
    words += [f"the total of {link.name}.{name}" for name in numbers]
    found = np.empty((len(words), len(times)))
    for cases, seen in child.history.blocks(positions(keys, child.keys), times):
        last = seen.latest(seen.history.known) - link.lag
        totals = [seen.total(name, np.inf)[0] for name in numbers]
        found[:, cases] = [last, seen.count(np.inf), *totals]
    return dict(zip(words, found, strict=True))


def _last_of(link: Link) -> str:
    return f"the time of the last of the {link.name}"
