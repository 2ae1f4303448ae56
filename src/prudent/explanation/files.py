"""Explains the rows of a file, and writes them back with their explanations."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from prudent.data import Dataset
from prudent.data.sampling import reservoir_sample
from prudent.errors import TableError
from prudent.explanation.explaining import check_length, explain
from prudent.explanation.result import Explanation
from prudent.models.base import MAX_EXAMPLES
from prudent.policy.policy import Policy, schema_for
from prudent.tables import Batch, Source
from prudent.tables.frames import match_column
from prudent.tables.writing import Destination, appending


def explain_file(
    model: object, source: Source, *, background: Source | None = None, **options: Any
) -> Explanation:
    """As `explain`, with the rows and any background typed as the model's columns were at fit."""
    check_length(source.rows or 1)
    frames, rows = [], 0
    for batch in _batches(model, source):
        frames.append(batch.frame)
        check_length(rows := rows + len(batch.frame))
    reference = None if background is None else read_background(model, background)
    return explain(model, pd.concat(frames), background=reference, **options)


def write_explanation(
    explanation: Explanation, source: Source, output: Destination, *, verbatim: bool = False
) -> None:
    """The rows of the explained source as they were written, then the columns of `to_frame`."""
    with appending(source, output, verbatim=verbatim) as writer:
        writer.write(pd.concat(source.chunks()), explanation.to_frame())


def read_background(model: object, source: Source) -> pd.DataFrame:
    """Rows from all over the file, which may be long and sorted."""
    try:
        frames = (batch.frame for batch in _batches(model, source))
        return reservoir_sample(_numbered(frames), MAX_EXAMPLES, 0).inputs
    except TableError as error:
        raise TableError(f"In the background rows: {error}") from None


def _numbered(frames: Iterable[pd.DataFrame]) -> Iterator[Dataset]:
    start = 0
    for frame in frames:
        yield Dataset.of(frame, np.zeros(len(frame)), start=start)
        start += len(frame)


def _batches(model: object, source: Source) -> Iterator[Batch]:
    schema = schema_for(model, source.names)
    names = [*model.costs.wanted, *model.ending_columns] if isinstance(model, Policy) else []
    wanted = [match_column(name, source.names) for name in names]
    return source.batches(schema, only=None if schema is None else list(filter(None, wanted)))
