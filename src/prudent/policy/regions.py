"""Decision regions: the action of a classifier on two columns, at each point of their plane."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from prudent.decisions import Costs, allocate, allocation_table, objectives
from prudent.decisions.choices import priced_objective
from prudent.decisions.costs import as_costs
from prudent.decisions.groups import pooled
from prudent.distributions import Distribution
from prudent.errors import PrudentError
from prudent.estimators.adapter import as_predictor
from prudent.estimators.predictor import FitRecord
from prudent.numerics.arrays import Floats, Ints, Table, random_rows
from prudent.numerics.settings import check_seed, check_whole
from prudent.policy.policy import costs_of, model_of
from prudent.tables import Schema
from prudent.tables.column import as_numbers
from prudent.tables.frames import as_frame, find_column, match_column
from prudent.tables.labels import match_labels

_MAX_POINTS = 2000


@dataclass(frozen=True)
class Regions:
    """The least-cost action over a grid, with a sample of the rows to draw on it.

    Attributes
    ----------
    columns : (str, str)
        The columns along `x` and `y`.
    x, y : shape (steps,)
    chosen : shape (steps, steps)
        The position in `actions` of the action at ``(x[j], y[i])``.
    rejecting : tuple of str
        The actions that decline to choose: their cost does not depend on the class.
    points, codes : shapes (rows, 2) and (rows,)
        Rows, and the positions of their true classes in `labels`.
    notes : tuple of str
        What was assumed in order to draw a plane.
    """

    columns: tuple[str, str]
    x: Floats
    y: Floats
    chosen: Ints
    actions: tuple[str, ...]
    rejecting: tuple[str, ...]
    labels: tuple[str, ...]
    points: Floats
    codes: Ints
    notes: tuple[str, ...]


def has_regions(model: object) -> bool:
    """Whether this is a fitted prudent classifier on exactly two columns of numbers."""
    record = as_predictor(model).record()
    return record.schema is not None and _is_a_plane(record, record.schema)


def _is_a_plane(record: FitRecord, schema: Schema) -> bool:
    kinds = [column.kind for column in schema.columns]
    alone = not (record.actions or record.others)
    return record.outcome.labels is not None and alone and kinds == ["number"] * 2


def decision_regions(
    model: object,
    X: Table,
    y: Table,
    costs: Costs | None = None,
    *,
    steps: int = 200,
    seed: int = 0,
) -> Regions:
    """Decide at each point of a grid that spans the rows.

    Parameters
    ----------
    model : fitted classifier on two columns of numbers, or a Policy of one
    X : table of shape (rows, columns)
    y : shape (rows,)
        The true classes, to mark the rows with.
    costs : Costs, optional
        By default the policy's, or else a cost of 1 for each error.
    steps : int
        The grid's resolution along each side.
    seed : int
        Fixes the sample that is taken of a long table.
    """
    predictor, costs = as_predictor(model_of(model)), costs_of(model) if costs is None else costs
    frame, truth, record = as_frame(X), pd.Series(np.ravel(y)), predictor.record()
    schema, labels = record.schema or Schema.learn(frame), record.outcome.labels
    if labels is None or not _is_a_plane(record, schema):
        raise PrudentError(
            "Decision regions need a fitted classifier on exactly two columns of numbers. For "
            "more columns, see partial_dependence."
        )
    if len(truth) != len(frame):
        raise PrudentError("Give one class in y for each row of X.")
    check_whole("steps", steps, 2)
    check_seed("seed", seed)
    sample = random_rows(len(frame), _MAX_POINTS, seed)
    frame = frame.iloc[sample]
    points = np.column_stack(list(schema.arrays(frame).values()))
    codes = match_labels(truth.iloc[sample], labels)
    (first, second), complete = schema.names, ~np.isnan(points).any(axis=1)
    if not complete.any():
        raise PrudentError(f"No row has both {first!r} and {second!r}.")
    across, up = (span(values, steps) for values in points[complete].T)
    grid = pd.DataFrame({first: np.tile(across, steps), second: up.repeat(steps)})

    def predict(rows: pd.DataFrame) -> Distribution:
        return predictor.prediction(rows.to_numpy() if isinstance(X, np.ndarray) else rows).belief()

    costs = as_costs(costs).for_outcome(labels)
    compared = {step.value for step in costs.inputs if step.text is not None}
    typical, notes = dict[str, Any](), []
    for name in (name for name in costs.columns if not match_column(name, grid.columns)):
        cells = frame[find_column(name, frame.columns)]
        if name in compared:
            typical[name] = cells.mode()[0]
            notes.append(f"{name} is held at its commonest value, {typical[name]}.")
        else:
            typical[name] = float(np.nanmedian(as_numbers(cells)))
            notes.append(f"{name} is held at its median, {typical[name]:g}.")
    slots, price = dict[str, float](), 0.0
    if costs.coupled:
        # A grid is not a queue of cases, so a limit acts through what a slot is worth on the rows.
        rows = allocation_table(objectives(predict(frame), costs, frame)[1], costs, frame)
        shared = pooled(costs.scaled(len(frame), len(truth)), frame)
        allocation = allocate(lambda: [rows], len(frame), shared)
        slots, price = allocation.slot_values, allocation.budget_price or 0.0
        if slots:
            notes.append("A limited action is charged what one more slot of it is worth.")
        if price:
            notes.append("An action is charged the budget's price for what it uses.")
    surcharged = priced_objective(predict(grid), costs, grid.assign(**typical), slots, price)
    constant = [action.name for action in costs.named if not isinstance(action.cost, dict)]
    return Regions(
        columns=(first, second),
        x=across,
        y=up,
        chosen=surcharged.argmin(axis=1).reshape(steps, steps),
        actions=tuple(costs.actions),
        # With one other action, a constant cost is the cautious choice and not a refusal to choose.
        rejecting=tuple(constant if len(costs.actions) - len(constant) > 1 else ()),
        labels=tuple(map(str, labels)),
        points=points[complete & (codes >= 0)],
        codes=codes[complete & (codes >= 0)],
        notes=tuple(notes),
    )


def span(values: Floats, steps: int) -> Floats:
    """Even steps over the values, with a margin."""
    margin = 0.06 * np.ptp(values) or 0.5
    return np.linspace(values.min() - margin, values.max() + margin, steps)
