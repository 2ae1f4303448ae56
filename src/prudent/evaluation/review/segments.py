"""Subgroup calibration: a search for the slice of rows where the model is most clearly off."""

import dataclasses
from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from prudent.evaluation.review.partition import SEARCHED_COLUMNS, Partition, rounded
from prudent.evaluation.verdict.classes import classes_to_show
from prudent.evaluation.verdict.eval_set import LEVEL, EvalSet
from prudent.evaluation.verdict.parts import Segment
from prudent.numerics.arrays import Bools, Floats
from prudent.tables import Schema
from prudent.tables.dates import clock_time
from prudent.tables.frames import match_column
from prudent.validation.estimates import miscalibrated

_MIN_ROWS = 20
_MAX_LEVELS = 30
_COVERED = f"the {LEVEL:.0%} interval held the outcome"


def worst_segment(cases: EvalSet, schema: Schema | None, biased: bool) -> Segment | None:
    """Searches each column's quarters, common levels and gaps, and the prediction's quarters.

    Columns outside the model's `schema` are skipped: one that was recorded after the outcome
    would make any model look miscalibrated. If the forecasts are `biased` overall, a segment is
    alarming only if that does not explain it.
    """
    if schema is not None:
        # A policy lets a table leave out the measurements that can be bought.
        present = [name for name in schema.names if match_column(name, cases.data.columns)]
        schema = schema.select(present[:SEARCHED_COLUMNS])
        data = cases.data[schema.find(cases.data.columns)]
        cases = dataclasses.replace(cases, data=schema.conform(data))
    clocks = [column.name for column in schema.columns if column.time_of_day] if schema else []
    usable = []
    for partition in _partitions(cases, clocks):
        sizes = np.bincount(partition.cells)
        usable.append((partition, (sizes >= _MIN_ROWS) & (sizes < len(cases))))
    events = _events(cases)
    searched = len(events) * sum(int(groups.sum()) for _, groups in usable)

    def worst(partition: Partition, groups: Bools, event: str) -> tuple[float, Segment]:
        """Among these groups, with its p-value."""
        (happened, forecast), rows = events[event], (partition.cells, cases.weights, cases.blocks)
        shares = cases.compare_shares(happened, forecast, *rows)
        alarming = miscalibrated(shares, searched)
        p_value = np.minimum(shares.p_below, shares.p_above)
        if event == _COVERED:
            # An interval that holds too often is wasteful, but misleads nobody.
            alarming, p_value = alarming & (shares.observed < shares.forecast), shares.p_below
        elif biased and alarming.any():
            scaled = np.clip(
                forecast * cases.mean(happened) / max(cases.mean(forecast), 1e-12), 0, 1
            )
            alarming &= miscalibrated(cases.compare_shares(happened, scaled, *rows), searched)
        at = np.lexsort((p_value, ~alarming, ~groups))[0]
        figures = shares.rows, shares.forecast, shares.observed, shares.lower, shares.upper
        size, expected, observed, lower, upper = (float(values[at]) for values in figures)
        where = f"{partition.column} is {partition.names[at]}"
        return float(p_value[at]), Segment(
            where, event, size, expected, observed, lower, upper, searched, bool(alarming[at])
        )

    ranked = [worst(*pair, event) for pair in usable if pair[1].any() for event in events]
    return min(ranked, key=lambda entry: (not entry[1].alarming, entry[0]))[1] if ranked else None


def _events(cases: EvalSet) -> dict[str, tuple[Floats, Floats]]:
    """By description: whether it happened in each row, and its forecast probability."""
    if not cases.of_classes:
        early = {f"the {event}": pair for event, pair in early_end(cases, cases).items()}
        return {_COVERED: cases.interval[:2], **early}
    return {
        f"the outcome was {cases.classes.labels[index]}": (
            (cases.codes == index).astype(float),
            cases.classes.probabilities[:, index],
        )
        for index in classes_to_show(cases)
    }


def early_end(cases: EvalSet, sample: EvalSet) -> dict[str, tuple[Floats, Floats]]:
    """Censoring hides the upper ends of intervals, but shows what ends by the median event."""
    rows = sample.follow_up
    if rows is None or cases.follow_up is None or rows.censored.all():
        return {}
    time = np.quantile((rows.y - rows.origin)[~rows.censored], 0.5, method="lower")
    ends = cases.follow_up.origin + time
    event = f"outcome was at most {rounded(time)}" + (" past entry" if sample.has_entry else "")
    return {event: (cases.realised(lambda y: (y <= ends) * 1.0), cases.belief.cdf(ends))}


def _partitions(cases: EvalSet, clocks: Collection[str]) -> Iterator[Partition]:
    """`clocks` are the columns that hold times of day."""
    if not cases.of_classes:
        medians = pd.Series(cases.belief.median(), name="the predicted median")
        yield Partition.of(medians, cases.rows)
    for name, values in cases.data.iloc[:, :SEARCHED_COLUMNS].items():
        spell = clock_time if name in clocks else rounded
        yield Partition.of(values, cases.rows, most_groups=_MAX_LEVELS, spell=spell)
