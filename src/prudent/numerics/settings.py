"""Checks on a model's or a workflow's settings."""

from collections.abc import Collection
from numbers import Integral, Real

import numpy as np

from prudent.errors import PrudentError, suggest


def check_whole(name: str, value: object, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise PrudentError(f"{name} must be a whole number, {least} or more, not {value!r}.")


def check_positive(name: str, value: object, *, zero: bool = False, optional: bool = False) -> None:
    if optional and value is None:
        return
    if not (isinstance(value, Real) and 0 <= float(value) < np.inf and (zero or value != 0)):
        wanted = "0 or more" if zero else "above 0"
        raise PrudentError(f"{name} must be a finite number, {wanted}, not {value!r}.")


def check_share(name: str, value: object) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise PrudentError(f"{name} must lie between 0 and 1, as 0.9 does, not {value!r}.")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise PrudentError(f"{name} cannot be {value!r}. {suggest(value, choices)}")
