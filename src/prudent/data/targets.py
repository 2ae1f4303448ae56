"""Checks on the outcomes, weights, counts and censoring that a model is given."""

from typing import Any

import numpy as np
import pandas as pd

from prudent.errors import PrudentError, TableError, warn
from prudent.numerics.arrays import Bools, Floats, Ints, Labels
from prudent.outcomes.classes import whole_labels
from prudent.tables.column import as_numbers
from prudent.tables.frames import find_column
from prudent.tables.words import locate
from prudent.validation.estimates import checked_weights
from prudent.validation.splits import per_row

MAX_CLASSES = 1000
MAX_CASES = 10**12
"""A row's count, well within what floats hold exactly when a table's counts are added."""


def is_duration(values: Any) -> bool:
    return isinstance(values, pd.Series | pd.Index | np.ndarray) and values.dtype.kind == "m"


def in_days(values: Any) -> Any:
    """Durations as numbers of days; anything else as it is."""
    return values / np.timedelta64(1, "D") if is_duration(values) else values


def as_weights(sample_weight: Any, rows: int) -> Floats:
    if sample_weight is not None and not np.asarray(sample_weight).ndim:
        sample_weight = np.full(rows, sample_weight)
    weights = checked_weights(sample_weight, rows)
    if not weights.any():
        raise PrudentError("Every weight is zero, which leaves no row to learn from.")
    return weights


def as_counts(cells: pd.Series, known: Bools) -> Floats:
    """How many cases each row stands for. Only the rows with a `known` target need one."""
    counts = np.where(known, as_numbers(cells), 0)
    named = cells.rename(cells.name or "counts")
    require(
        named,
        np.isfinite(counts) & (counts >= 0) & (np.floor(counts) == counts),
        "a count of cases must be a whole number, 0 or more. To say only how much rows matter "
        "against each other, give weights.",
    )
    require(named, counts <= MAX_CASES, f"a count of cases is limited to {MAX_CASES:,}.")
    return counts


def as_censored(cells: pd.Series, known: Bools) -> Bools:
    require(
        cells.rename(cells.name or "censored"),
        cells.isin([0, 1]).to_numpy() | ~known,
        "censored must be true where the outcome is only a lower bound, and false elsewhere. Give "
        'a comparison, such as table["status"] == "alive".',
    )
    return cells.isin([1]).to_numpy()


def as_causes(cells: pd.Series, ended: Bools) -> Labels:
    rule = "a row that has ended needs its cause. If it is still running, mark it as censored."
    require(cells.rename(cells.name or "causes"), cells.notna().to_numpy() | ~ended, rule)
    if cells[ended].nunique() < 2:
        raise PrudentError("Competing causes need at least two among the rows that have ended.")
    # A running row's gap made whole-number labels into floats.
    return whole_labels(cells.where(ended, cells[ended].iloc[0])).to_numpy()


def as_propensity(given: Any, inputs: Any, known: Bools) -> Floats:
    """Chances from one for each row, one for all, or the name of a column of the inputs."""
    if isinstance(given, str):
        given = inputs[find_column(given, inputs.columns)]
    elif not np.ndim(given):
        given = np.full(len(inputs), given)
    cells = per_row(given, len(inputs), "propensity")
    cells = given if isinstance(given, pd.Series) and given.name else cells.rename("propensity")
    chances = as_numbers(cells)
    rule = "a propensity is the chance of the action that the row got: above 0 and at most 1."
    require(cells, ~known | ((chances > 0) & (chances <= 1)), rule)
    return chances


def require(cells: pd.Series, sound: Bools, rule: str) -> None:
    """Refuse the first cell that breaks the rule, by its place."""
    if not sound.all():
        row = int(sound.argmin())
        raise TableError(f"{locate(cells, row)}: {rule}").at(cells.index[row], cells.name)


def check_row_order(inputs: Any, **given: Any) -> None:
    """Warn where pandas would pair rows otherwise than their positions do."""
    if not isinstance(inputs, pd.DataFrame):
        return
    for name, values in given.items():
        if (
            isinstance(values, pd.Series | pd.DataFrame)
            and len(values) == len(inputs)
            and not values.index.equals(inputs.index)
            and values.index.isin(inputs.index).all()
        ):
            warn(
                f"X and {name} have the same index labels in a different order, and rows are "
                f"paired by position. To pair them by label, give {name}.loc[X.index]; if the "
                f"positions are right, give {name}.to_numpy()."
            )


def as_target(y: Any, rows: int, *, several: bool = False) -> Labels:
    """The target as (rows,), or (rows, targets) if `several` may be given."""
    from sklearn.utils.validation import column_or_1d

    if y is None:
        raise PrudentError("Fitting requires y to be passed, but the target y is None.")
    target = np.asarray(y)
    if isinstance(y, pd.Series) and y.hasnans:
        # NumPy would turn whole-number labels beside a gap into floats.
        target = y.to_numpy(dtype=object)
    if target.ndim != 1 and not (several and target.ndim == 2):
        target = column_or_1d(target, warn=True)
    if len(target) != rows:
        raise PrudentError(f"There are {rows} rows of inputs but {len(target)} targets.")
    return target


def numeric_target(target: Labels) -> Floats:
    try:
        numbers = np.asarray(target, dtype=float)
    except (TypeError, ValueError) as error:
        raise PrudentError(
            f"The target is not numeric ({error}). Use a classifier for labels."
        ) from None
    if np.isinf(numbers).any():
        raise PrudentError("The target holds an infinite value. Correct it or leave a gap.")
    return numbers


def as_classes(target: Labels) -> tuple[Labels, Ints]:
    """The sorted labels, and each row's position among them."""
    if target.dtype == object:
        narrowed = pd.Series(target).infer_objects().to_numpy()
        mixed = narrowed.dtype == object and pd.api.types.infer_dtype(narrowed) != "string"
        target = narrowed.astype(str).astype(object) if mixed else narrowed
    codes, classes = pd.factorize(target, sort=True)
    classes = np.asarray(classes, dtype=target.dtype)
    if classes.dtype.kind == "f" and not np.isfinite(classes).all():
        raise PrudentError("The target holds an infinite value. Correct it or leave a gap.")
    if classes.dtype.kind == "f" and len(classes) > 2 and (classes % 1).any():
        raise PrudentError(
            "Unknown label type: the target is continuous. Use a regressor for numbers, "
            "or give the labels as text."
        )
    if len(classes) < 2:
        raise PrudentError(
            f"The target has only one class, {classes.tolist()[0]!r}. Add rows of another class."
        )
    if len(classes) > MAX_CLASSES:
        raise PrudentError(
            f"The target has {len(classes):,} classes; the limit is {MAX_CLASSES:,}. "
            "Merge the rare ones, or check that the right column is the target."
        )
    return classes, codes
