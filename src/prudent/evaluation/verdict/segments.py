"""Subgroup calibration: a search for the slice of rows where the model is most clearly off."""

import dataclasses
from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np
import pandas as pd

from prudent.evaluation.verdict.classes import classes_to_show, quantile_bins
from prudent.evaluation.verdict.eval_set import LEVEL, EvalSet
from prudent.evaluation.verdict.parts import Segment
from prudent.numerics.arrays import Floats, Ints
from prudent.tables import Schema
from prudent.tables.dates import clock_time
from prudent.tables.frames import match_column
from prudent.validation.estimates import Shares, miscalibrated

_MIN_ROWS = 20
_MAX_LEVELS = 30
_MAX_COLUMNS = 200
_COVERED = f"the {LEVEL:.0%} interval held the outcome"


def worst_segment(cases: EvalSet, schema: Schema | None) -> Segment | None:
    """Searches each column's quarters, common levels and gaps, and the prediction's quarters.

    Columns outside the model's `schema` are skipped: one that was recorded after the outcome
    would make any model look miscalibrated.
    """
    if schema is not None:
        # A policy lets a table leave out the measurements that can be bought.
        present = [name for name in schema.names if match_column(name, cases.data.columns)]
        schema = schema.select(present[:_MAX_COLUMNS])
        data = cases.data[schema.find(cases.data.columns)]
        cases = dataclasses.replace(cases, data=schema.conform(data))
    events = _events(cases)
    clocks = [column.name for column in schema.columns if column.time_of_day] if schema else []
    found: list[tuple[str, list[str], Shares]] = []
    for cells, names in _slicings(cases, clocks):
        sizes = np.bincount(cells)
        for event, (happened, forecast) in events.items():
            shares = cases.compare_shares(happened, forecast, cells, cases.weights, cases.blocks)
            size = sizes[shares.cells]
            usable = (size >= _MIN_ROWS) & (size < len(cases))
            if usable.any():
                kept = Shares(*(values[usable] for values in vars(shares).values()))
                found.append((event, names, kept))
    searched = sum(len(shares.cells) for _, _, shares in found)
    ranked = [_worst(*each, searched) for each in found]
    return min(ranked, key=lambda entry: (not entry[1].alarming, entry[0]))[1] if ranked else None


def _worst(event: str, names: list[str], shares: Shares, searched: int) -> tuple[float, Segment]:
    alarming, two_sided = miscalibrated(shares, searched), event != _COVERED
    p_value = np.minimum(shares.p_below, shares.p_above) if two_sided else shares.p_below
    if not two_sided:
        # An interval that holds too often is wasteful, but misleads nobody.
        alarming &= shares.observed < shares.forecast
    at = np.lexsort((p_value, ~alarming))[0]
    figures = shares.rows, shares.forecast, shares.observed, shares.lower, shares.upper
    rows, forecast, observed, lower, upper = (float(values[at]) for values in figures)
    name = names[shares.cells[at]]
    return float(p_value[at]), Segment(
        name, event, rows, forecast, observed, lower, upper, searched, bool(alarming[at])
    )


def _events(cases: EvalSet) -> dict[str, tuple[Floats, Floats]]:
    """By description: whether it happened in each row, and its forecast probability."""
    if not cases.of_classes:
        return {_COVERED: cases.interval[:2], **_early_end(cases)}
    return {
        f"the outcome was {cases.classes.labels[index]}": (
            (cases.codes == index).astype(float),
            cases.classes.probabilities[:, index],
        )
        for index in classes_to_show(cases)
    }


def _early_end(cases: EvalSet) -> dict[str, tuple[Floats, Floats]]:
    """Censoring hides the upper ends of intervals, but shows what ends by the median event."""
    rows = cases.follow_up
    if rows is None or rows.censored.all():
        return {}
    time = np.quantile((rows.y - rows.origin)[~rows.censored], 0.5, method="lower")
    ends = rows.origin + time
    event = f"the outcome was at most {_formatted(time)}" + (
        " past entry" if cases.has_entry else ""
    )
    return {event: (cases.realised(lambda y: (y <= ends) * 1.0), cases.belief.cdf(ends))}


def _slicings(cases: EvalSet, clocks: Collection[str]) -> Iterator[tuple[Ints, list[str]]]:
    """`clocks` are the columns that hold times of day."""
    if not cases.of_classes:
        medians = pd.Series(cases.belief.median())
        yield _by_range("the predicted median", medians, cases.weights, _formatted)
    for name, values in cases.data.iloc[:, :_MAX_COLUMNS].items():
        codes, levels = pd.factorize(values)
        spell = clock_time if name in clocks else _formatted
        ordered = values.dtype.kind in "iufM"
        if ordered and len(levels) > 8:
            yield _by_range(str(name), values, cases.weights, spell)
        elif len(levels):
            yield _by_level(str(name), codes, levels, spell)


def _by_range(
    name: str, values: pd.Series, weights: Floats, spell: Callable[[Any], str]
) -> tuple[Ints, list[str]]:
    ranks, distinct = pd.factorize(values, sort=True)
    known = ranks >= 0
    cells = np.zeros(len(values), dtype=np.intp)
    bins, edges = quantile_bins(ranks[known], weights[known], 4)
    cells[known] = bins + 1
    ends = [spell(distinct[edge]) for edge in edges]
    names = [f"{name} is missing"]
    for low, high in zip([None, *ends], [*ends, None], strict=True):
        sides = [f"{side} {end}" for side, end in (("over", low), ("at most", high)) if end]
        names.append(f"{name} is {' and '.join(sides) or 'given'}")
    return cells, names


def _by_level(
    name: str, codes: Ints, levels: pd.Index, spell: Callable[[Any], str]
) -> tuple[Ints, list[str]]:
    commonest = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:_MAX_LEVELS]
    cell_of_level = np.ones(len(levels) + 1, dtype=np.intp)
    cell_of_level[commonest] = 2 + np.arange(len(commonest))
    cell_of_level[-1] = 0
    states = ["missing", "one of its rarer values", *(spell(levels[at]) for at in commonest)]
    return cell_of_level[codes], [f"{name} is {state}" for state in states]


def _formatted(value: object) -> str:
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, float | np.floating):
        digits = 4 if abs(float(value)) < 1e3 else 9
        return np.format_float_positional(value, digits, fractional=False, trim="-")
    return str(value)
