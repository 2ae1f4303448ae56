"""Compilation by Numba."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(**options: Any) -> Callable[[Function], Function]:
    """`numba.njit` without the GIL, cached on disk where some folder can be written."""

    def decorate(function: Function) -> Function:
        dispatcher: Any = numba.njit(nogil=True, **options)(function)
        with contextlib.suppress(RuntimeError):
            dispatcher.enable_caching()
        return dispatcher

    return decorate
