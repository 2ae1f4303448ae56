"""The two sides of a comparison: a bounded sample of new rows, and the reference."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from prudent.data import Dataset
from prudent.data.sampling import reservoir_sample
from prudent.data.scan import as_source
from prudent.diagnostics.reference import MAX_ROWS, Reference, number_schema
from prudent.distributions import Distribution
from prudent.errors import PrudentError, TableError
from prudent.evaluation.conformal import Conformal
from prudent.formulas.conditions import Condition
from prudent.models.predictive import predict_dist_or_point
from prudent.policy.policy import Policy, model_of
from prudent.tables import Schema, Source
from prudent.tables.frames import as_frame, find_column, match_column


@dataclass(frozen=True)
class SampledRows:
    """Up to `MAX_ROWS` random rows of a table's `total`, with a model's belief about each."""

    frame: pd.DataFrame
    belief: Distribution
    total: int

    @classmethod
    def sample(cls, model: Any, table: Any, schema: Schema | None, others: Collection[str]) -> Self:
        """A file is read for the schema's columns, and those `others` that it has."""
        total, fitted = 0, model_of(model)
        if formula := getattr(fitted, "final_ages_", None) and fitted.roles_.censored:
            others = [*others, *Condition(formula, "censored").columns]
        comparable = getattr(fitted, "like_reference", lambda frame: frame)

        def batches() -> Iterator[Dataset]:
            nonlocal total
            for frame in map(comparable, _frames(table, schema, others)):
                ones = np.ones(len(frame))
                yield Dataset(frame, ones, ones, total + np.arange(len(frame)))
                total += len(frame)

        frame = reservoir_sample(batches(), MAX_ROWS, seed=0).inputs
        if not total:
            raise TableError("The table has no rows to compare.")
        if isinstance(model, Policy):
            return cls(frame, model.predict_dist(frame), total)
        return cls(frame, predict_dist_or_point(model, frame), total)


@dataclass(frozen=True)
class Samples:
    """The `new` rows, and the `reference`: the model's own, or that of the `old` rows if given."""

    model: Any
    schema: Schema
    new: SampledRows
    old: SampledRows | None
    reference: Reference

    @classmethod
    def read(
        cls, predictor: Any, rows: Any, reference: Any, time: str | None, others: Collection[str]
    ) -> Self:
        policy = predictor if isinstance(predictor, Policy) else None
        if isinstance(predictor, Conformal):
            predictor = predictor.model
        model = policy.model if policy else predictor
        stored = _stored_reference(model, needed=reference is None)
        schema, priced = getattr(model, "schema_", None), policy.costs.columns if policy else []
        tests = list(policy.costs.tests) if policy else []
        if schema and tests:  # only some rows have these, by the policy's own choice
            schema = schema.select(name for name in schema.names if not match_column(name, tests))
        others = [*others, *priced, *tests, *(stored.time_columns if stored else ())]
        new = SampledRows.sample(predictor, rows, schema, others)
        if stored and reference is None:
            if schema is None:  # the columns of an array are known by position
                new = replace(new, frame=as_frame(new.frame.to_numpy(float)))
            return cls(model, schema or number_schema(new.frame), new, None, stored)
        old = SampledRows.sample(predictor, reference, schema, others)
        if schema is None:
            names = getattr(model, "feature_names_in_", old.frame.columns)
            schema = Schema.learn(old.frame).select(names)
        # A column that only the costs use moves the actions too.
        extra = _shared([name for name in priced if not match_column(name, schema.names)], old, new)
        schema = Schema((*schema.columns, *Schema.learn(old.frame[extra]).columns))
        return cls(model, schema, new, old, _reference(old, schema, time, stored))

    @property
    def reference_rows(self) -> int:
        return self.old.total if self.old else int(self.model.summary_.rows)


def _stored_reference(model: Any, *, needed: bool) -> Reference | None:
    from sklearn.base import is_classifier, is_regressor
    from sklearn.utils.validation import check_is_fitted

    name = type(model).__name__
    try:
        check_is_fitted(model)
    except (TypeError, ValueError):
        raise PrudentError(f"drift needs a fitted model or a policy, not this {name}.") from None
    if not (hasattr(model, "predict_dist") or is_classifier(model) or is_regressor(model)):
        raise PrudentError(f"drift needs a model of a class or a number, which {name} is not.")
    if (stored := getattr(model, "reference_", None)) is None and needed:
        raise PrudentError(
            f"This {name} keeps no summary of its training rows to compare with. Give those rows: "
            "--reference DATA, or reference= in Python. Or fit it again with `prudent fit`."
        )
    return stored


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


def _frames(table: Any, schema: Schema | None, others: Collection[str]) -> Iterator[pd.DataFrame]:
    if not isinstance(table, str | os.PathLike | Source):
        yield as_frame(table)
        return
    source = as_source(table)
    present = [found for name in others if (found := match_column(name, source.names))]
    for batch in source.batches(schema, only=present if schema else None):
        yield batch.frame
