"""Compilation by Numba."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

# Importing Numba and reading its cache take about this long. Compiling takes several times more.
_LOAD_SECONDS = 0.5
# Shorter calls are not added up, or a server of single rows would one day stop to compile.
_NEGLIGIBLE_SECONDS = 1e-3


class BreakEven:
    """Says when a function has cost as much without Numba as loading Numba would (ski rental)."""

    def __init__(self) -> None:
        self._seconds = 0.0

    def reached(self, seconds: float) -> bool:
        """Whether to compile, given about how long this call would take otherwise."""
        if seconds > _NEGLIGIBLE_SECONDS:
            self._seconds += seconds
        return self._seconds > _LOAD_SECONDS


def compiled(**options: Any) -> Callable[[Function], Function]:
    """`numba.njit` without the GIL, cached on disk where some folder can be written."""
    import numba
    from numba.core.caching import FunctionCache

    class OptionalCache(FunctionCache):
        def save_overload(self, sig: Any, data: Any) -> None:
            # The function is compiled by now, so a full disk only costs the next process time.
            with contextlib.suppress(OSError):
                super().save_overload(sig, data)

    def decorate(function: Function) -> Function:
        dispatcher: Any = numba.njit(nogil=True, **options)(function)
        with contextlib.suppress(RuntimeError):
            dispatcher._cache = OptionalCache(function)  # As `enable_caching` sets Numba's own.
        return dispatcher

    return decorate
