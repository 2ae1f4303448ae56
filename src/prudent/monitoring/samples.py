"""The two sides of a comparison: a bounded sample of new rows, and the reference."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from prudent.data import Dataset
from prudent.data.sampling import reservoir_sample
from prudent.data.scan import as_source
from prudent.diagnostics.reference import MAX_ROWS, Reference, number_schema
from prudent.distributions import Distribution, PointMass
from prudent.errors import PrudentError, TableError
from prudent.estimators.adapter import as_predictor, check_predicts
from prudent.estimators.predictor import FitRecord, Predictor
from prudent.evaluation.conformal import Conformal
from prudent.forecasting import Forecaster
from prudent.numerics.arrays import Table, random_rows
from prudent.policy.policy import costs_of, model_of, schema_for
from prudent.tables import Schema, Source
from prudent.tables.frames import as_frame, find_column, match_column


@dataclass(frozen=True)
class SampledRows:
    """Up to `MAX_ROWS` random rows of a table's `total`, with a model's belief about each.

    `left_out` more rows had ended or had no exposure, so the reference does not stand for them.
    """

    frame: pd.DataFrame
    belief: Distribution
    total: int
    left_out: int

    @classmethod
    def sample(
        cls, predictor: Predictor, table: Table, schema: Schema | None, others: Collection[str]
    ) -> Self:
        """A file is read for the schema's columns, and those `others` that it has."""
        total, left_out, record = 0, 0, predictor.record()
        if record.final_ages and record.roles.censoring:
            others = [*others, *record.roles.censoring.columns]

        def batches() -> Iterator[Dataset]:
            nonlocal total, left_out
            for whole in _frames(table, schema, others):
                frame = predictor.like_reference(whole)
                left_out += len(whole) - len(frame)
                ones = np.ones(len(frame))
                yield Dataset(frame, ones, ones, total + np.arange(len(frame)))
                total += len(frame)

        frame = reservoir_sample(batches(), MAX_ROWS, seed=0).inputs
        if not total:
            raise TableError("The table has no rows to compare.")
        return cls(frame, predictor.like_held_out(frame), total, left_out)


@dataclass(frozen=True)
class Samples:
    """The `new` rows, and the `reference`: the model's own, or that of the `old` rows if given."""

    model: object
    record: FitRecord
    schema: Schema
    new: SampledRows
    old: SampledRows | None
    reference: Reference
    reference_rows: int

    @classmethod
    def read(
        cls, given: object, rows: Table, reference: Table, time: str | None, others: Collection[str]
    ) -> Self:
        given = given.model if isinstance(given, Conformal) else given
        model, costs, predictor = model_of(given), costs_of(given), as_predictor(given)
        check_predicts(model, "drift")
        record = predictor.record()
        stored, known = record.reference, record.summary.rows if record.summary else 0
        if isinstance(model, Forecaster):
            stored, known = _reference_of_history(model)
        if stored is None and reference is None:
            raise PrudentError(
                f"This {type(model).__name__} keeps no summary of its training rows to compare "
                "with. Give those rows: --reference DATA, or reference= in Python. Or fit it again "
                "with `prudent fit`."
            )
        priced, tests = (costs.columns, list(costs.tests)) if costs else ([], [])
        # Only some rows have a test's result, by the policy's own choice, so it is not compared.
        schema = schema_for(given, ())
        others = [*others, *priced, *tests, *(stored.time_columns if stored else ())]
        new = SampledRows.sample(predictor, rows, schema, others)
        if stored and reference is None:
            if schema is None:  # the columns of an array are known by position
                new = replace(new, frame=as_frame(new.frame.to_numpy(float)))
            return cls(model, record, schema or number_schema(new.frame), new, None, stored, known)
        old = SampledRows.sample(predictor, reference, schema, others)
        schema = schema or Schema.learn(old.frame).select(record.columns or old.frame.columns)
        # A column that only the costs use moves the actions too.
        extra = _shared([name for name in priced if not match_column(name, schema.names)], old, new)
        schema = Schema((*schema.columns, *Schema.learn(old.frame[extra]).columns))
        found = _reference(old, schema, time, stored)
        return cls(model, record, schema, new, old, found, old.total)


def _reference_of_history(forecaster: Forecaster) -> tuple[Reference, int]:
    """A forecaster's known columns are compared with their past, and its forecasts with its own."""
    record, history = forecaster.record(), forecaster.history()
    outcomes = history.iloc[:, -1].to_numpy(float)
    seen = np.flatnonzero(np.isfinite(outcomes))
    seen, rows = seen[random_rows(len(seen), MAX_ROWS, 0)], np.arange(len(history))
    data = Dataset(history, rows, np.ones(len(rows)), rows, time=history[record.roles.time])
    return Reference.learn(record.schema, data, seen, PointMass(outcomes[seen])), len(history)


def _reference(
    old: SampledRows, schema: Schema, time: str | None, stored: Reference | None
) -> Reference:
    rows, times = np.arange(len(old.frame)), None
    if time is not None:
        times = old.frame[[find_column(time, old.frame.columns)]]
        times = Schema.learn(times).conform(times).iloc[:, 0]
    data = Dataset(old.frame, rows, np.ones(len(rows)), rows, time=times)
    found = Reference.learn(schema, data, rows, old.belief)
    if time is not None or stored is None or stored.independent:
        return found
    # These rows come without their groups or periods, which are taken to be like those of the fit.
    columns = {
        name: histogram.correlated(stored.columns.get(name, stored.predictions), old.total)
        for name, histogram in found.columns.items()
    }
    predictions = found.predictions.correlated(stored.predictions, old.total)
    return replace(stored, columns=columns, predictions=predictions)


def _shared(names: list[str], *tables: SampledRows) -> list[str]:
    """Those of the names that all the tables have, as the first spells them."""
    present = [n for n in names if all(match_column(n, rows.frame.columns) for rows in tables)]
    return [find_column(name, tables[0].frame.columns) for name in present]


def _frames(table: Table, schema: Schema | None, others: Collection[str]) -> Iterator[pd.DataFrame]:
    if not isinstance(table, str | os.PathLike | Source):
        yield as_frame(table)
        return
    source = as_source(table)
    present = [found for name in others if (found := match_column(name, source.names))]
    for batch in source.batches(schema, only=present if schema else None):
        yield batch.frame
