"""Finds the rows to explain against, and brings them and the explained rows to one form."""

import numpy as np
import pandas as pd

from prudent.errors import PrudentError, TableError
from prudent.estimators.adapter import as_predictor
from prudent.models.base import MAX_EXAMPLES
from prudent.numerics.arrays import Table, random_rows
from prudent.policy.policy import costs_of, schema_for
from prudent.tables import Schema
from prudent.tables.frames import as_frame, find_column, match_column


def background_for(model: object, given: Table = None) -> pd.DataFrame:
    """The rows that were given, or else those that a model or policy keeps from training."""
    if given is not None:
        frame = as_frame(given)
        if not len(frame):
            raise PrudentError("background has no rows. Give some of the training rows.")
        return frame.iloc[random_rows(len(frame), MAX_EXAMPLES, 0)]
    record = as_predictor(model).record()
    if record.background is not None:
        return record.background.frame()
    if record.examples is not None:
        return record.examples
    raise PrudentError(
        "An explanation compares a row with training rows, and this model keeps none. Give the "
        "training table, as background=X in Python or --background FILE, or fit the model again."
    )


def aligned(
    model: object, rows: pd.DataFrame, background: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """The rows, the background's columns to explain by, named and typed alike, and any notes."""
    schema, costs = schema_for(model, rows.columns), costs_of(model)
    if schema is None:
        known = as_predictor(model).record().columns
        names = known or [str(name) for name in rows.columns]
        if known is None and len(background.columns) == len(names):
            background = background.set_axis(names, axis=1)
    else:
        names, rows = schema.names, schema.conform(rows)
    try:
        background = background if schema is None else schema.conform(background)
        used = {find_column(n, rows.columns): background[find_column(n, background)] for n in names}
    except TableError as error:
        raise TableError(f"In the background rows: {error}") from None
    notes, complete = [], np.ones(len(background), dtype=bool)
    for name in costs.columns if costs else ():
        name = find_column(name, rows.columns)
        if name not in used and (found := match_column(name, background.columns)):
            column = Schema.learn(background[[found]]).columns[0]
            used[name] = pd.Series(column.typed(background[found]), background.index)
            rows = rows.assign(**{name: column.typed(rows[name])})
        if name in used:
            complete = complete & used[name].notna().to_numpy()
        else:
            notes.append(
                f"The costs use {name!r}, which the background rows lack, so it is held at each "
                "row's own value and has no contribution. Give a background that has it."
            )
    if not complete.any():
        raise PrudentError("No background row has all the columns that the costs use. Give others.")
    columns = {name: cells.array for name, cells in used.items()}
    return rows, pd.DataFrame(columns)[complete].reset_index(drop=True), notes
