"""What each class saves, and what its annotations allow in each place."""

import dataclasses
import inspect
import types
from functools import cache, cached_property
from typing import Annotated, Any, ClassVar, NamedTuple, Union, get_args, get_origin, get_type_hints

from prudent.numerics.arrays import Shape, Unsaved
from prudent.storage.names import public_class, stored_class


class Option(NamedTuple):
    """One alternative of an annotation, taken apart: `list[int]` is `list` with `(int,)`."""

    origin: Any
    arguments: tuple[Any, ...]
    shape: Shape | None


@dataclasses.dataclass(frozen=True)
class SavedParts:
    """The saved parts of a class, each with its annotation."""

    parameters: dict[str, Any]
    attributes: dict[str, Any]
    """Set by fitting."""
    unsaved: frozenset[str]
    rebuilt: frozenset[str]
    """Worked out again from the saved parts."""


def is_ours(kind: type) -> bool:
    return kind.__module__.startswith("prudent.")


@cache
def saved_parts(kind: type) -> SavedParts:
    hints = {
        name: hint
        for base in reversed(kind.__mro__)
        if is_ours(base)
        for name, hint in _own_hints(base).items()
        if get_origin(hint) is not ClassVar
    }
    rebuilt = {
        name
        for base in kind.__mro__
        for name, member in vars(base).items()
        if isinstance(member, cached_property | property)
    }
    names = inspect.signature(kind).parameters
    if dataclasses.is_dataclass(kind):
        rebuilt |= hints.keys() - names.keys()
    elif names:
        hints = get_type_hints(kind.__init__, include_extras=True) | hints  # type: ignore[misc]
        hints.pop("return", None)
    unsaved = {name for name, hint in hints.items() if Unsaved in get_args(hint)[1:]}
    return SavedParts(
        parameters={name: hints.get(name, Any) for name in names if name not in unsaved},
        attributes={
            name: hint
            for name, hint in hints.items()
            if name not in names and name not in unsaved | rebuilt
        },
        unsaved=frozenset(unsaved),
        rebuilt=frozenset(rebuilt),
    )


def _own_hints(kind: type) -> dict[str, Any]:
    """Leaves out the base classes, as other libraries' annotations need not resolve."""
    body = {"__annotations__": inspect.get_annotations(kind), "__module__": kind.__module__}
    return get_type_hints(type(kind.__name__, (), body), include_extras=True)


def options_of(hint: Any, shape: Shape | None = None) -> list[Option]:
    """The alternatives that an annotation allows, with unions flattened."""
    if hasattr(hint, "__value__"):
        return options_of(_meaning_of(hint), shape)
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        marks = [mark for mark in arguments[1:] if isinstance(mark, Shape)]
        return options_of(arguments[0], marks[-1] if marks else shape)
    if origin is Union or origin is types.UnionType:
        return [option for argument in arguments for option in options_of(argument, shape)]
    return [Option(type(None) if hint is None else origin or hint, arguments, shape)]


def _meaning_of(alias: Any) -> Any:
    """What a `type` statement stands for, its arguments put in. NumPy 2.5's `NDArray` is one."""
    if not get_args(alias):
        return alias.__value__
    given = dict(zip(alias.__type_params__, get_args(alias), strict=False))
    return alias.__value__[tuple(given.get(name, Any) for name in alias.__value__.__parameters__)]


def find_kind(name: str, options: list[Option]) -> type | None:
    """The class stored under this name, if the annotation allows it. Only a public one is `Any`."""
    kind = stored_class(name)
    allowed = [option.origin for option in options if isinstance(option.origin, type)]
    if kind is not public_class(name):
        allowed = list(filter(is_ours, allowed))
    return kind if kind and any(_stands_for(kind, base) for base in allowed) else None


def _stands_for(kind: type, base: type) -> bool:
    if getattr(base, "_is_protocol", False):
        return all(hasattr(kind, name) for name in vars(base) if not name.startswith("_"))
    return base is Any or issubclass(kind, base)
