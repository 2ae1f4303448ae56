"""Quicker imports of the large libraries. They alter the process, so only commands use them."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib import import_module
from types import ModuleType
from typing import Any

_STATS = "scipy.stats"
# By default OpenBLAS spins on every core for a tenth of a second as it loads, whatever --jobs is.
_SPIN_CYCLES_LOG2 = "20"


class _Deferred(ModuleType):
    """Stands in `sys.modules` for a module, which it imports if anything is asked of it."""

    def __getattr__(self, name: str) -> Any:
        self.withdraw()
        return getattr(import_module(self.__name__), name)

    def withdraw(self) -> None:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]


def import_scikit_learn() -> None:
    """Imports scikit-learn without `scipy.stats`, which no prediction uses.

    That package brings most of SciPy with it. SciPy loads it when `scipy.stats` is first used, so
    scikit-learn loses nothing.
    """
    if "sklearn" in sys.modules:
        return
    sys.modules.setdefault(_STATS, deferred := _Deferred(_STATS))
    try:
        with _uncollected():
            import_module("sklearn")
    finally:
        deferred.withdraw()


def importing_numpy() -> AbstractContextManager[None]:
    """For a block that may be the first to import NumPy and pandas."""
    if "numpy" in sys.modules:
        return nullcontext()
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", _SPIN_CYCLES_LOG2)
    return _uncollected()


@contextmanager
def _uncollected() -> Iterator[None]:
    """Imports make many objects and little garbage, so the collector need never look at them."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
