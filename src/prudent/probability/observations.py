"""Checks on the observations and labels that this package is given."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from prudent.distributions.checks import finite, non_negative, require
from prudent.errors import PrudentError, suggest
from prudent.numerics.arrays import Floats, Ints
from prudent.tables.labels import match_labels


def column(values: ArrayLike, name: str) -> Floats:
    array = np.atleast_1d(finite(values, name))
    if array.shape[1:] not in {(), (1,)}:
        raise PrudentError(f"{name} must be one column, but has shape {array.shape}.")
    return array.ravel()


def single(values: Floats, name: str) -> float:
    if values.size != 1:
        raise PrudentError(f"{name} must be one number, but has shape {values.shape}.")
    return float(values.item())


def as_series(values: Any, name: str) -> pd.Series:
    """One label or a column of them."""
    if getattr(values, "ndim", 1) > 1:
        if values.shape[1:] != (1,):
            raise PrudentError(f"{name} must be one column, but has shape {values.shape}.")
        values = np.ravel(values)
    if isinstance(values, set | frozenset | Iterator) or not pd.api.types.is_list_like(values):
        values = list(values) if pd.api.types.is_list_like(values) else [values]
    cells = pd.Series(values, dtype=object if isinstance(values, list | tuple) else None)
    if cells.dtype == object and not cells.map(pd.api.types.is_hashable).all():
        raise PrudentError(f"{name} must hold labels, such as words or numbers, and not lists.")
    return cells


def counts(values: ArrayLike, name: str) -> Floats:
    array = column(values, name)
    require((array >= 0) & (array % 1 == 0), array, f"{name} must be whole and not negative")
    return array


def per_row(values: ArrayLike | None, rows: int, name: str) -> Floats:
    """Amounts that are not negative: one for all rows or one for each, and 1 by default."""
    array = non_negative(1 if values is None else values, name)
    if array.shape not in {(), (rows,)}:
        raise PrudentError(f"{name} has shape {array.shape}, but there are {rows} rows.")
    return np.broadcast_to(array, rows)


def positions(values: Any, labels: Sequence[Any], name: str) -> Ints:
    """Where each value is among the labels. A gap or an unknown value is an error."""
    cells = as_series(values, f"The labels for {name}").astype(object)
    codes = match_labels(cells, labels)
    if (codes < 0).any():
        value = cells.iloc[int(np.argmax(codes < 0))]
        raise PrudentError(f"{value!r} is not a label of {name}. {suggest(value, labels)}")
    return codes


def by_label(values: Any, labels: Sequence[Any], name: str) -> Floats:
    """A mapping's numbers in the order of the labels, each of which it must name once."""
    return non_negative(in_order(values, labels, name), name)


def in_order(values: Any, labels: Sequence[Any], name: str) -> list[Any]:
    if not hasattr(values, "keys"):
        raise PrudentError(f"{name} must map each of {list(labels)} to a number.")
    named = dict(values)
    codes = positions(list(named), labels, name)
    if sorted(codes) != list(range(len(labels))):
        raise PrudentError(f"{name} names {list(named)}, but needs each of {list(labels)} once.")
    listed = list(named.values())
    return [listed[place] for place in np.argsort(codes)]


def distinct(values: Any, name: str) -> tuple[Ints, list[Any]]:
    """Each value's code, and the labels in order."""
    codes, labels = pd.factorize(as_series(values, name).infer_objects(), sort=True)
    if (codes < 0).any():
        raise PrudentError(f"{name} has a gap in row {np.argmax(codes < 0)}. Drop or fill it.")
    return codes, labels.tolist()
