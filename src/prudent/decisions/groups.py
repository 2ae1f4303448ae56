"""Limits, floors and budgets that hold within each day or group: `per` in the costs."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from prudent.decisions.capacity import Allocation
from prudent.decisions.costs import Costs
from prudent.errors import CostsError, suggest
from prudent.formulas.columns import require
from prudent.numerics.arrays import Floats, Ints, Labels
from prudent.phrases import counted, number
from prudent.tables import Column
from prudent.tables.frames import find_column, match_column
from prudent.tables.words import category_key, distinct

PERIODS = ("hour", "day", "week", "month")
_MONDAY = 3  # days from a Monday to the first of January 1970


def group_labels(costs: Costs, frame: pd.DataFrame | None) -> Labels:
    """Each row's group, as text that is the same in every batch of a table."""
    assert costs.per
    if frame is None:
        raise CostsError(f"The limits hold per {costs.per}, so pass the rows as data.")
    if name := match_column(costs.per, frame.columns):
        cells = frame[name]
        codes, values = distinct(cells)
        labels = np.array([*map(group_of, values), ""], dtype=object)[codes]
        require(labels != "", f"the limits hold per {name}, which is empty here.", frame)
        return labels
    if costs.per not in PERIODS:
        raise CostsError(
            f"The limits hold per {costs.per!r}, which is neither a column nor hour, day, week or "
            f"month. {suggest(costs.per, frame.columns)}"
        )
    name = find_column(costs.time, frame.columns) if costs.time else _only_date(costs.per, frame)
    days = Column(name, "date").array(frame[name])
    require(np.isfinite(days), f"the limits hold per {costs.per}, and {name} is empty here.", frame)
    return period_labels(days, costs.per)


def period_labels(days: Floats, period: str) -> Labels:
    """The hour, day, week or month of these times, which are in days since 1970."""
    if period == "week":
        days = (np.floor(days) + _MONDAY) // 7 * 7 - _MONDAY
    seconds = np.rint(days * 86_400).astype("datetime64[s]")
    unit = {"hour": "h", "month": "M"}.get(period, "D")
    return seconds.astype(f"datetime64[{unit}]").astype(str).astype(object)


def allocate_by_group(
    costs: Costs, labels: Labels, allocate: Callable[[Ints, Costs], Allocation]
) -> Allocation:
    """`allocate` takes one group's rows and its own costs. Prices are means over the groups."""
    places, parts = [], []
    for label, rows, own in _groups(costs, labels):
        try:
            parts.append(allocate(rows, own))
        except CostsError as error:
            raise CostsError(f"For the {costs.per} {label}: {error}") from None
        places.append(rows)
    if not parts:
        return allocate(np.zeros(0, dtype=np.intp), costs.with_limits({}))
    back = np.argsort(np.concatenate(places))
    values = pd.DataFrame([part.slot_values for part in parts]).fillna(0.0)
    whole = Allocation(
        np.concatenate([part.chosen for part in parts])[back],
        values.mean().to_dict(),
        list(_notes(costs, values, parts)),
    )
    if parts[0].propensities is not None:
        chances = np.concatenate([np.asarray(part.propensities) for part in parts])
        whole = replace(whole, propensities=chances[back])
    if not costs.budget:
        return whole
    price = float(np.mean([part.budget_price or 0.0 for part in parts]))
    used = sum(part.budget_used or 0.0 for part in parts)
    return replace(whole, budget_price=price, budget_used=used)


def pooled(costs: Costs, frame: pd.DataFrame | None) -> Costs:
    """The costs with any groups' limits added up, into limits on all the rows together."""
    if not costs.per:
        return costs
    limits, floors = dict.fromkeys(costs.limits(1), 0), dict.fromkeys(costs.floors(1), 0)
    count = 0
    for _, rows, own in _groups(costs, group_labels(costs, frame)):
        count += 1
        for totals, counts in (limits, own.limits(len(rows))), (floors, own.floors(len(rows))):
            for name, each in counts.items():
                totals[name] += min(each, len(rows))
    return costs.with_limits(limits, floors=floors).with_budget_times(count * costs.sampled)


def for_some_rows(costs: Costs, frame: pd.DataFrame, rows: Ints, sampled: float = 1.0) -> Costs:
    """The costs for these rows of `frame`, which has a random share, `sampled`, of a table.

    Whole days keep their limits, and a sample of each day's rows has its share of them.
    """
    if not costs.per:
        return costs
    labels, rows = group_labels(costs, frame), np.unique(rows)
    touched = pd.Index(labels).isin(labels[rows]).sum()
    return costs.scaled(len(rows), round(touched / sampled))


def _groups(costs: Costs, labels: Labels) -> Iterator[tuple[str, Ints, Costs]]:
    """Each group's rows and costs. A sample's share of a limit is rounded so that none is lost."""
    codes, names = pd.factorize(labels, sort=True)
    sizes = np.bincount(codes, minlength=len(names))
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(sizes)[:-1])
    wholes = [round(size / costs.sampled) for size in sizes.tolist()]

    def shares(counts: Callable[[int], dict[str, int]]) -> list[dict[str, int]]:
        table = pd.DataFrame([counts(whole) for whole in wholes], dtype=float)
        reached = np.floor(table.clip(upper=wholes, axis=0).cumsum() * costs.sampled + 0.5)
        parts = reached - reached.shift(fill_value=0)
        return parts.astype(int).to_dict("records") or [{}] * len(wholes)

    @cache
    def own(limits: tuple[tuple[str, int], ...], floors: tuple[tuple[str, int], ...]) -> Costs:
        return costs.with_limits(dict(limits), floors=dict(floors)).with_budget_times(costs.sampled)

    if not len(names):
        return
    for name, rows, limits, floors in zip(
        names, members, shares(costs.limits), shares(costs.floors), strict=True
    ):
        # A quiet day cannot fill a floor, so all its rows go towards it.
        floors = {key: min(n, limits.get(key, n), len(rows)) for key, n in floors.items()}
        yield name, rows, own(tuple(limits.items()), tuple(floors.items()))


def _notes(costs: Costs, values: pd.DataFrame, parts: list[Allocation]) -> Iterator[str]:
    groups = counted(len(parts), str(costs.per))
    yield f"The limits hold within each of {groups}, among the rows of this one call or file."
    for name, worth in values.items():
        if (worth > 0).any():
            yield (
                f"{name!r} is full in {(worth > 0).sum():,} of them. One more slot in each would "
                f"save {number(worth.clip(lower=0).sum())} in all."
            )
        if (worth < 0).any():
            yield f"{name!r} is held up to its floor in {(worth < 0).sum():,} of them."
    if spent := sum(bool(part.budget_price) for part in parts):
        yield f"The budget runs out in {spent:,} of them."


def group_of(value: object) -> str:
    """One spelling for a word however it is typed, and for a whole number however it is stored."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return category_key(value) if isinstance(value, str) else str(value)


def _only_date(period: str, frame: pd.DataFrame) -> str:
    dates = [str(name) for name, cells in frame.items() if cells.dtype.kind == "M"]
    if len(dates) != 1:
        raise CostsError(
            f"The limits hold per {period}, but no column is called that, and none is known as the "
            'time. Fit with --time, or name it at the top of the costs: time = "opened".'
        )
    return dates[0]
