"""The name under which a model file stores each class.

A stored name never changes. To rename or move a class, or to rename one of its fields, edit its
line in these tables. A public estimator needs none, as its public name is its stored name.
"""

from functools import cache
from importlib import import_module

from prudent.storage.names import forecasting, models, panels, policy, reductions, tables

PUBLIC_PACKAGES = ("prudent.models", "prudent", "prudent.probability")


STORED = (
    forecasting.STORED
    | models.STORED
    | panels.STORED
    | policy.STORED
    | reductions.STORED
    | tables.STORED
)
_NAMES = {(entry.module, entry.name): name for name, entry in STORED.items()}


def stored_name(kind: type) -> str | None:
    """The name that a file gives this class; None if it cannot be stored."""
    public = kind.__name__ if public_class(kind.__name__) is kind else None
    return _NAMES.get((kind.__module__, kind.__name__), public)


def stored_class(name: str) -> type | None:
    entry = STORED.get(name)
    return getattr(import_module(entry.module), entry.name) if entry else public_class(name)


def renamed_fields(name: str) -> dict[str, str]:
    """The present name of each field that is stored under another."""
    return STORED[name].renamed if name in STORED else {}


@cache
def public_class(name: str) -> type | None:
    for package in PUBLIC_PACKAGES:
        module = import_module(package)
        if name[:1].isupper() and name in module.__all__:
            kind = getattr(module, name)
            return kind if isinstance(kind, type) and not issubclass(kind, Exception) else None
    return None
