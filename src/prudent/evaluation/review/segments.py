"""Subgroup calibration: a search for the slice of rows where the model is most clearly off."""

import dataclasses
from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from prudent.evaluation.review.partition import SEARCHED_COLUMNS, Partition, rounded
from prudent.evaluation.verdict.classes import classes_to_show
from prudent.evaluation.verdict.eval_set import LEVEL, EvalSet
from prudent.evaluation.verdict.parts import Segment
from prudent.numerics.arrays import Floats
from prudent.tables import Schema
from prudent.tables.dates import clock_time
from prudent.tables.frames import match_column
from prudent.validation.estimates import Shares, miscalibrated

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
    events = _events(cases)
    checks = [
        _Check(cases, partition, event, *pair)
        for partition in _partitions(cases, clocks)
        for event, pair in events.items()
    ]
    searched = sum(int(check.usable.sum()) for check in checks)
    ranked = [check.worst(searched, biased) for check in checks if check.usable.any()]
    return min(ranked, key=lambda entry: (not entry[1].alarming, entry[0]))[1] if ranked else None


class _Check:
    """One event's calibration in each group of one partition."""

    def __init__(
        self, cases: EvalSet, partition: Partition, event: str, happened: Floats, forecast: Floats
    ) -> None:
        self.cases, self.partition, self.event = cases, partition, event
        self.happened, self.forecast = happened, forecast
        sizes = np.bincount(partition.cells)
        self.usable = (sizes >= _MIN_ROWS) & (sizes < len(cases))

    def worst(self, searched: int, biased: bool) -> tuple[float, Segment]:
        """With its p-value."""
        shares = self._against(self.forecast)
        alarming = miscalibrated(shares, searched)
        p_value = np.minimum(shares.p_below, shares.p_above)
        if self.event == _COVERED:
            # An interval that holds too often is wasteful, but misleads nobody.
            alarming, p_value = alarming & (shares.observed < shares.forecast), shares.p_below
        elif biased and alarming.any():
            ratio = self.cases.mean(self.happened) / max(self.cases.mean(self.forecast), 1e-12)
            alarming &= miscalibrated(self._against(np.clip(ratio * self.forecast, 0, 1)), searched)
        at = np.lexsort((p_value, ~alarming, ~self.usable))[0]
        figures = shares.rows, shares.forecast, shares.observed, shares.lower, shares.upper
        rows, forecast, observed, lower, upper = (float(values[at]) for values in figures)
        where = f"{self.partition.column} is {self.partition.names[at]}"
        return float(p_value[at]), Segment(
            where, self.event, rows, forecast, observed, lower, upper, searched, bool(alarming[at])
        )

    def _against(self, forecast: Floats) -> Shares:
        cases, cells = self.cases, self.partition.cells
        return cases.compare_shares(self.happened, forecast, cells, cases.weights, cases.blocks)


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
    event = f"the outcome was at most {rounded(time)}" + (" past entry" if cases.has_entry else "")
    return {event: (cases.realised(lambda y: (y <= ends) * 1.0), cases.belief.cdf(ends))}


def _partitions(cases: EvalSet, clocks: Collection[str]) -> Iterator[Partition]:
    """`clocks` are the columns that hold times of day."""
    if not cases.of_classes:
        medians = pd.Series(cases.belief.median(), name="the predicted median")
        yield Partition.of(medians, cases.rows)
    for name, values in cases.data.iloc[:, :SEARCHED_COLUMNS].items():
        spell = clock_time if name in clocks else rounded
        yield Partition.of(values, cases.rows, most_groups=_MAX_LEVELS, spell=spell)
