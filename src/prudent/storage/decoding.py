"""JSON nodes and arrays back to a model, with every value checked against its annotation."""

import inspect
from collections.abc import Hashable, Iterable, Mapping
from functools import cache
from typing import Any, Literal, get_args

import numpy as np

from prudent.storage.kinds import Option, find_kind, options_of, saved_parts
from prudent.storage.names import renamed_fields

MAX_DEPTH = 48
MAX_TEXT_CHARACTERS = 2**26

Array = np.ndarray[Any, Any]
Axes = dict[str, int]


class StateError(Exception):
    """A value is not what its place in the model calls for."""

    def __init__(self, where: str, problem: str) -> None:
        super().__init__(f"{where} {problem}")


class NodeDecoder:
    """Rebuilds values. `options` are what a place allows; `axes` the lengths its owner has met."""

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self._arrays = arrays
        self._depth = 0

    def decode(self, node: Any, options: list[Option], where: str, axes: Axes) -> Any:
        if not isinstance(node, list | dict):
            return _scalar(node, options, where)
        if self._depth == MAX_DEPTH:
            raise StateError(where[:60], f"is nested more than {MAX_DEPTH} deep")
        self._depth += 1
        value = self._compound(node, options, where, axes)
        self._depth -= 1
        return value

    def _compound(self, node: Any, options: list[Option], where: str, axes: Axes) -> Any:
        match node:
            case list():
                return self._items(node, options, where, axes)
            case {"kind": str(name), "state": dict(state)}:
                return self._object(name, state, options, where)
            case {"array": str(name)} if name in self._arrays:
                return self._array(self._arrays[name], options, where, axes)
            case {"tuple": list(items)}:
                return tuple(self._items(items, options, where, axes))
            case {"dict": list(entries)}:
                return self._dict(entries, options, where, axes)
            case {"float": "inf" | "-inf" | "nan" as word}:
                return _scalar(float(word), options, where)
            case {"text": list(items)}:
                return self._array(_text(items, where), options, where, axes)
            case {"labels": list(items)}:
                allowed = options_of(str | float | bool | None)
                labels = [self.decode(item, allowed, where, axes) for item in items]
                return self._array(np.array(labels, dtype=object), options, where, axes)
        raise StateError(where, "is malformed")

    def _items(self, nodes: list[Any], options: list[Option], where: str, axes: Axes) -> list[Any]:
        fitting = [hints for option in options if (hints := _item_hints(option, len(nodes)))]
        if not fitting:
            raise StateError(where, f"cannot be a list of {len(nodes)}")
        places = max(map(len, fitting))
        allowed = [
            _any_of(hints[place % len(hints)] for hints in fitting) for place in range(places)
        ]
        # A wide model has a million numbers and names in such lists.
        if places == 1 and set(map(type, nodes)) <= {o.origin for o in allowed[0]} & {float, str}:
            return nodes
        return [
            self.decode(node, allowed[index % places], f"{where}[{index}]", axes)
            for index, node in enumerate(nodes)
        ]

    def _dict(
        self, entries: list[Any], options: list[Option], where: str, axes: Axes
    ) -> dict[Any, Any]:
        fitting = [option.arguments or (Any, Any) for option in options if _takes(option, dict)]
        if not fitting or not all(isinstance(pair, list) and len(pair) == 2 for pair in entries):
            raise StateError(where, "cannot be this mapping")
        keys, values = (_any_of(hints) for hints in zip(*fitting, strict=True))
        return {
            _scalar(key, keys, where): self.decode(node, values, f"{where}[{key!r}]", axes)
            for key, node in entries
        }

    def _array(self, array: Array, options: list[Option], where: str, axes: Axes) -> Any:
        for option in options:
            if _takes(option, np.ndarray) and np.issubdtype(array.dtype, _element_type(option)):
                if option.shape is None:
                    return array
                if len(option.shape.axes) == array.ndim:
                    _check_lengths(array, option.shape.axes, where, axes)
                    return array
        if array.ndim == 1 and any(_takes(option, list) for option in options):
            # A parameter that was given as an array.
            return self._items(array.tolist(), options, where, axes)
        raise StateError(where, f"cannot be an array of {array.dtype} with shape {array.shape}")

    def _object(self, name: str, state: dict[str, Any], options: list[Option], where: str) -> Any:
        kind = find_kind(name, options)
        if kind is None:
            raise StateError(where, f"cannot be a {name[:60]!r}")
        parts, renamed = saved_parts(kind), renamed_fields(name)
        state = {renamed.get(part, part): node for part, node in state.items()}
        hints = parts.parameters | parts.attributes
        if unknown := sorted(state.keys() - hints.keys()):
            raise StateError(where, f"has a part {unknown[0][:60]!r} that no {name} has")
        axes: Axes = {}
        values = {
            part: self.decode(node, _options_for(kind, part), f"{where}.{part}", axes)
            for part, node in state.items()
        }
        try:
            return _build(kind, values)
        except Exception as error:  # whatever the constructor trips on, the state is at fault
            raise StateError(where, f"is not a sound {name}: {error}") from error


@cache
def _options_for(kind: type, part: str) -> list[Option]:
    parts = saved_parts(kind)
    return options_of((parts.parameters | parts.attributes)[part])


def _build(kind: type, values: dict[str, Any]) -> Any:
    parts = saved_parts(kind)
    absent = dict.fromkeys(parts.unsaved)
    learnt = {name: values.pop(name) for name in parts.attributes if name in values}
    if absent:
        values |= {
            name: absent.pop(name) for name in inspect.signature(kind).parameters.keys() & absent
        }
    built = kind(**values)
    if learnt:
        vars(built).update(learnt | absent)
        if missing := [name for name in parts.attributes if not hasattr(built, name)]:
            raise ValueError(f"it lacks {', '.join(missing)}")
        if hasattr(built, "check_state"):
            built.check_state()
    return built


def _any_of(hints: Iterable[Any]) -> list[Option]:
    return [option for hint in hints for option in options_of(hint)]


def _takes(option: Option, kind: type) -> bool:
    origin = option.origin
    if origin is Any or origin is kind:
        return True
    if not isinstance(origin, type):
        return False
    if getattr(origin, "_is_protocol", False):
        # NumPy's ArrayLike is a union of protocols.
        return kind in (np.ndarray, list) and origin.__module__.startswith("numpy")
    return issubclass(kind, origin)


def _scalar(value: Any, options: list[Option], where: str) -> Any:
    kind = type(value)
    if kind not in (list, dict):
        for option in options:
            if option.origin is Literal:
                if any(value == choice and kind is type(choice) for choice in option.arguments):
                    return value
            elif kind is str and option.origin not in (str, Any, object, Hashable):
                continue  # text is a sequence, but is never meant as one
            elif (_takes(option, kind) and not (kind is bool and option.origin is int)) or (
                kind is int and option.origin is float
            ):
                return value
    raise StateError(where, f"cannot be {value!r:.60}")


def _item_hints(option: Option, count: int) -> tuple[Any, ...]:
    """One annotation for all the items or one for each; none if no such list is allowed."""
    if option.origin is tuple and option.arguments and option.arguments[-1] is not Ellipsis:
        return option.arguments if len(option.arguments) == count else ()
    if getattr(option.origin, "_is_protocol", False):
        return (Any,) if _takes(option, list) else ()
    if option.origin is tuple or _takes(option, list):
        return option.arguments[:1] or (Any,)
    return ()


def _element_type(option: Option) -> Any:
    """`np.floating` for `NDArray[np.floating]`; `np.generic` where any element will do."""
    if option.origin is not np.ndarray or not option.arguments:
        return np.generic
    element = options_of(get_args(option.arguments[-1])[0])[0].origin
    return np.generic if element is Any else element


def _check_lengths(array: Array, names: tuple[str | int, ...], where: str, axes: Axes) -> None:
    for name, length in zip(names, array.shape, strict=True):
        expected = name if isinstance(name, int) else axes.setdefault(name, length)
        if length != expected:
            raise StateError(where, f"has {length} along the axis {name!r}, not {expected}")


def _text(items: list[Any], where: str) -> Array:
    if not all(isinstance(item, str) for item in items):
        raise StateError(where, "holds something other than text")
    # NumPy pads every entry to the longest, so a short list can ask for a great deal of memory.
    if len(items) * max(map(len, items), default=0) > MAX_TEXT_CHARACTERS:
        raise StateError(where, f"holds more than {MAX_TEXT_CHARACTERS:,} characters")
    return np.array(items, dtype=str)
