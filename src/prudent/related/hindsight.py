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

_SAMPLE_CASES, _MIN_KEYS = 5000, 10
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
    later = [] if link.parent or not link.time else _filled_in_later(rows)
    if link.time and later:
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
    at_case = _lifetime(child, keys, times)
    at_end = _lifetime(child, keys, np.full(len(times), child.span[1] + DAY))
    for (kind, words), so_far, final in zip(_meanings(child.link), at_case, at_end, strict=True):
        # A date may have lost its time of day, and an amount its cents.
        slack = DAY - 1 if kind == "date" else 0.5
        changed = np.abs(final - np.nan_to_num(so_far)) > slack
        if len(np.unique(keys.codes[changed])) < _MIN_KEYS:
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


def _lifetime(child: Linked, keys: pd.Categorical, times: Floats) -> Floats:
    """Of each key's rows before these times: the last one's time, their count, and each total."""
    found = np.empty((2 + len(_numbers(child.link)), len(times)))
    for cases, seen in child.history.blocks(positions(keys, child.keys), times):
        last = seen.latest(seen.history.known) - child.link.lag
        totals = [seen.total(name, np.inf)[0] for name in _numbers(child.link)]
        found[:, cases] = [last, seen.count(np.inf), *totals]
    return found


def _meanings(link: Link) -> list[tuple[str, str]]:
    """The kind of each row of `_lifetime`, and the words for it."""
    return [
        ("date", f"the time of the last of the {link.name}"),
        ("number", f"the number of {link.name}"),
        *(("number", f"the total of {link.name}.{name}") for name in _numbers(link)),
    ]


def _numbers(link: Link) -> list[str]:
    return [column.name for column in link.values if column.kind == "number"]
