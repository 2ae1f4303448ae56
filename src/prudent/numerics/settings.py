"""Checks on settings: as functions, and as annotations that `check_settings` enforces."""

import inspect
from collections.abc import Collection
from functools import partial
from numbers import Integral, Real
from types import UnionType
from typing import Annotated, Any, Literal, TypeAlias, Union, get_args, get_origin

import numpy as np

from prudent.errors import PrudentError, suggest


def check_whole(name: str, value: object, least: int, most: float = np.inf) -> None:
    if isinstance(value, bool) or not (isinstance(value, Integral) and least <= int(value) <= most):
        wanted = f"{least} or more" if most == np.inf else f"from {least} to {most:,}"
        raise PrudentError(f"{name} must be a whole number, {wanted}, not {value!r}.")


def check_positive(name: str, value: object, *, zero: bool = False, optional: bool = False) -> None:
    if optional and value is None:
        return
    if not (isinstance(value, Real) and 0 <= float(value) < np.inf and (zero or value != 0)):
        wanted = "0 or more" if zero else "above 0"
        raise PrudentError(f"{name} must be a finite number, {wanted}, not {value!r}.")


def check_share(name: str, value: object) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise PrudentError(f"{name} must lie between 0 and 1, as 0.9 does, not {value!r}.")


def check_fraction(name: str, value: object) -> None:
    if not (isinstance(value, Real) and 0 < float(value) <= 1):
        raise PrudentError(f"{name} must be a number above 0 and at most 1, not {value!r}.")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise PrudentError(f"{name} cannot be {value!r}. {suggest(value, choices)}")


def check_flag(name: str, value: object) -> None:
    if not (isinstance(value, Integral | np.bool_) and value in (0, 1)):
        raise PrudentError(f"{name} must be True or False, not {value!r}.")


def check_seed(name: str, value: Any) -> None:
    try:
        np.random.default_rng(value)
    except (TypeError, ValueError):
        raise PrudentError(
            f"{name} must be a whole number, 0 or more, or None for fresh randomness, "
            f"not {value!r}."
        ) from None


Count: TypeAlias = Annotated[int, partial(check_whole, least=1)]
Several: TypeAlias = Annotated[int, partial(check_whole, least=2)]
Positive: TypeAlias = Annotated[float, check_positive]
NonNegative: TypeAlias = Annotated[float, partial(check_positive, zero=True)]
Share: TypeAlias = Annotated[float, check_share]
Fraction: TypeAlias = Annotated[float, check_fraction]
Seed: TypeAlias = Annotated[int | None, check_seed]


def check_settings(estimator: object) -> None:
    """Hold each argument of prudent's `__init__` to its annotation.

    That covers `bool`, `Literal` and the aliases above, each also with ``| None``.
    """
    for kind in type(estimator).__mro__:
        if kind.__module__.startswith("prudent.") and "__init__" in vars(kind):
            for name, hint in inspect.get_annotations(vars(kind)["__init__"]).items():
                if name in vars(estimator):
                    _check(name, getattr(estimator, name), hint)
            return


def _check(name: str, value: object, hint: Any) -> None:
    origin, arguments = get_origin(hint), get_args(hint)
    if hint is bool:
        check_flag(name, value)
    elif origin is Literal:
        check_choice(name, value, arguments)
    elif origin is Annotated:
        arguments[1](name, value)
    elif origin in (Union, UnionType) and arguments[1:] == (type(None),) and value is not None:
        _check(name, value, arguments[0])
