"""Validation of parameters: each check returns an array, or raises an error."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from prudent.errors import PrudentError
from prudent.numerics.arrays import Bools, Floats


def numbers(values: ArrayLike, name: str) -> Floats:
    try:
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise PrudentError(f"{name} must be numbers: {error}.") from None


def check_kind(name: str, value: object, kind: Any, wanted: str) -> None:
    if not isinstance(value, kind):
        raise PrudentError(f"{name} must be {wanted}, not a {type(value).__name__}.")


def require(holds: Bools, values: Any, rule: str) -> None:
    """Refuse the first value that breaks a rule, naming its row."""
    if not holds.all():
        place = tuple(np.argwhere(~holds)[0])
        where = f"row {place[0]} has" if holds.ndim and len(holds) > 1 else "got"
        raise PrudentError(f"{rule}, but {where} {values[place]:g}.")


def finite(values: ArrayLike, name: str) -> Floats:
    array = numbers(values, name)
    require(np.isfinite(array), array, f"{name} must be finite")
    return array


def positive(values: ArrayLike, name: str, *, ceiling: float = np.inf) -> Floats:
    """Positive numbers, clipped at a `ceiling` where the limiting case has been reached."""
    array = finite(np.minimum(numbers(values, name), ceiling), name)
    require(array > 0, array, f"{name} must be positive")
    return array


def non_negative(values: ArrayLike, name: str) -> Floats:
    array = finite(values, name)
    require(array >= 0, array, f"{name} cannot be negative")
    return array


def shares(values: ArrayLike, name: str) -> Floats:
    """Numbers that add up to one along the last axis, allowing for rounding to two decimals."""
    array = non_negative(values, name)
    if array.ndim == 0:
        raise PrudentError(f"{name} must list a share for each outcome, but got one number.")
    total = array.sum(axis=-1)
    error = np.abs(total - 1)
    require(error <= min(0.005 * array.shape[-1], 0.05), total, f"{name} must add up to 1")
    # Only rows that need it are touched, so that a second pass changes nothing.
    return array / np.where(error > 1e-12, total, 1)[..., None] if (error > 1e-12).any() else array


def common_length(lengths: dict[str, int]) -> int:
    """The number of rows, where a length of one stands for any."""
    many = set(lengths.values()) - {1}
    if len(many) > 1:
        found = ", ".join(f"{name} has {length}" for name, length in lengths.items())
        raise PrudentError(f"The numbers of rows differ: {found}. Give one value, or one per row.")
    return many.pop() if many else 1
