"""What a fit records of its rows and predictions, so that later rows can be tested for drift."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd

from prudent.blend.summary import HeldOut
from prudent.data import Dataset
from prudent.data.dataset import take
from prudent.diagnostics.histogram import Histogram, measured
from prudent.distributions import Distribution
from prudent.features.coded import Coded
from prudent.numerics.arrays import Floats, Ints, Unsaved, random_rows
from prudent.tables import Column, Schema
from prudent.tables.frames import MAX_COLUMNS, as_frame
from prudent.validation.splits import time_ranks

MAX_ROWS = 10_000
"""A share of this many rows is known to half a point, far finer than any drift that matters."""

_MAX_HELD_OUT = 2000  # each costs a distribution function at twenty values
_MOSTLY = 0.9  # while this share of the rows are distinct cases, copies can be ignored


@dataclass(frozen=True)
class Reference:
    """The marginal distributions of a model's inputs and predictions. A saved one holds no rows.

    Attributes
    ----------
    columns : one histogram for each input, but for those in `time_columns`
    predictions : the mean predictive distribution of held-out rows
    time_columns : the time of the fit, and any column that only rises with it
    independent : whether the rows had neither groups nor a time
    held_out_rows : some held-out rows, indexed by their places in `HeldOut`; not saved
    repeats : the chance that two rows are identical; 1 if that is not known
    """

    columns: dict[str, Histogram]
    predictions: Histogram
    time_columns: tuple[str, ...]
    independent: bool
    held_out_rows: Annotated[pd.DataFrame | None, Unsaved] = None
    repeats: float = 1.0

    @classmethod
    def of_fit(cls, schema: Schema | None, data: Dataset, held_out: HeldOut) -> Self | None:
        """From a fit's rows. Weights and counts are left aside, as later rows come without them."""
        if schema is None and len(data.inputs.names) > MAX_COLUMNS:
            return None
        blocks, plain = held_out.blocks, data.groups is None and data.time is None
        if plain and blocks is not None and blocks.max() / _MOSTLY < len(blocks) == len(data):
            data = replace(data, groups=pd.Series(blocks))  # copies of one case
        # A counted row is fitted in several parts, but is one row.
        once, places = (np.unique(each.rows, return_index=True)[1] for each in (data, held_out))
        data = data.take(once) if len(once) < len(data) else data
        places = places[random_rows(len(places), _MAX_HELD_OUT, 0)]
        held = np.searchsorted(data.rows, held_out.rows[places])
        return cls.learn(schema, data, held, held_out.belief[places], places)

    @classmethod
    def learn(
        cls,
        schema: Schema | None,
        data: Dataset,
        predicted: Ints,
        belief: Distribution,
        places: Ints | None = None,
    ) -> Self:
        """From rows, of which those at the positions `predicted` have this `belief`."""
        rows, ranks = random_rows(len(data), MAX_ROWS, 0), None
        blocks = None if data.groups is None else pd.factorize(data.groups)[0] + 1
        if data.time is not None:
            # Batch means: √n periods of √n rows allow for autocorrelation, but not for seasons.
            ranks = time_ranks(data.time)
            blocks = np.searchsorted(np.sort(ranks), ranks) // int(np.sqrt(len(ranks)))
        frame = _frame(take(data.inputs, rows))
        schema = schema or number_schema(frame)
        columns, time_columns = {}, []
        for column, array in zip(schema.columns, schema.arrays(frame).values(), strict=True):
            kind, values = measured(column, array)
            named = data.time is not None and column.name == data.time.name
            if named or (ranks is not None and _rises(values, ranks[rows])):
                time_columns.append(column.name)
            else:
                columns[column.name] = Histogram.learn(kind, values, take(blocks, rows), len(data))
        predictions = Histogram.learn("predictions", belief, take(blocks, predicted), len(data))
        kept = None if places is None else _frame(take(data.inputs, predicted)).set_axis(places)
        copies = _copies(frame, schema)
        repeats = float(copies @ (copies - 1) / max(len(frame) * (len(frame) - 1), 1))
        return cls(columns, predictions, tuple(time_columns), blocks is None, kept, repeats)

    def independent_rows(self, sample: pd.DataFrame, schema: Schema, total: int) -> float:
        """How many rows a table is worth, less those that repeat more often than training rows."""
        if not schema.columns:
            return total
        by_chance = 1 + (len(sample) - 1) * self.repeats
        return total / max(len(sample) / len(_copies(sample, schema)) / by_chance, 1)


def number_schema(frame: pd.DataFrame) -> Schema:
    """The columns of a model that was fitted on an array."""
    return Schema(tuple(Column(name, "number") for name in frame.columns))


def _copies(frame: pd.DataFrame, schema: Schema) -> Ints:
    """How often each distinct row occurs."""
    hashes = pd.util.hash_pandas_object(pd.DataFrame(schema.arrays(frame)), index=False)
    return hashes.value_counts().to_numpy()


def _frame(inputs: Any) -> pd.DataFrame:
    return as_frame(inputs.values if isinstance(inputs, Coded) else inputs)


def _rises(values: Floats, ranks: Ints) -> bool:
    ordered = values[np.argsort(ranks, kind="stable")]
    return bool((np.diff(ordered) >= 0).all() and ordered[-1] > ordered[0])
