"""A quicker import of scikit-learn. It alters `sys.modules`, so only commands use it."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

_STATS = "scipy.stats"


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
        import_module("sklearn")
    finally:
        deferred.withdraw()
