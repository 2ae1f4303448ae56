"""A model to JSON nodes and arrays. Each node says what it is, so nothing is guessed on loading."""

import math
from collections.abc import Mapping
from dataclasses import is_dataclass
from pathlib import PurePath
from typing import Any

import numpy as np

from prudent.errors import ModelFileError
from prudent.storage.archive import ELEMENT_TYPES
from prudent.storage.kinds import is_ours, saved_parts
from prudent.storage.names import renamed_fields, stored_name

# scikit-learn keeps these settings on any estimator; they are no part of what was learnt.
SETTINGS = ("_sklearn", "_skl_", "_metadata_request")


class NodeEncoder:
    """Turns values into nodes, and gathers their numeric arrays by file name."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray[Any, Any]] = {}
        self._names: dict[int, str] = {}

    def encode(self, value: Any, where: str) -> Any:
        if type(value) is str or (type(value) is float and math.isfinite(value)):
            return value
        if isinstance(value, np.bool_ | np.number | np.str_):
            value = value.item()
        if isinstance(value, PurePath):
            value = str(value)
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, np.ndarray):
            return self._array(value, where)
        if is_ours(type(value)) and (stored := stored_name(type(value))):
            return self._object(value, stored, where)
        if isinstance(value, list | tuple | range):
            items = [self.encode(item, f"{where}[{index}]") for index, item in enumerate(value)]
            return items if isinstance(value, list) else {"tuple": items}
        if isinstance(value, Mapping):
            return {"dict": self._entries(value, where)}
        name = getattr(value, "__name__", type(value).__name__)
        raise ModelFileError(
            f"Cannot save {name} (at {where}): a model file holds only prudent's own models and "
            "plain numbers, so that loading one never runs code. Fit without it, or keep this "
            "model with pickle or joblib."
        )

    def _entries(self, mapping: Mapping[Any, Any], where: str) -> list[list[Any]]:
        return [
            [self.encode(key, where), self.encode(item, f"{where}[{key!r}]")]
            for key, item in mapping.items()
        ]

    def _array(self, array: np.ndarray[Any, Any], where: str) -> dict[str, Any]:
        if array.dtype.kind in "OU" and array.ndim == 1:
            tag = "text" if array.dtype.kind == "U" else "labels"
            return {tag: self.encode(array.tolist(), where)}
        if array.dtype.str[1:] not in ELEMENT_TYPES:
            raise ModelFileError(f"Cannot save an array of {array.dtype} (at {where}).")
        name = self._names.setdefault(id(array), f"{len(self._names)}.npy")
        self.arrays[name] = array
        return {"array": name}

    def _object(self, value: Any, stored: str, where: str) -> dict[str, Any]:
        kind: type = type(value)
        parts = saved_parts(kind)
        held = getattr(value, "__dict__", {})
        known = {*parts.parameters, *parts.attributes, *parts.unsaved, *parts.rebuilt}
        lost = [name for name in held if name not in known and not name.startswith(SETTINGS)]
        if lost and is_dataclass(kind):
            # What the constructor works out, it will work out again on loading.
            fresh = kind(**{name: getattr(value, name) for name in parts.parameters})
            lost = [name for name in lost if not hasattr(fresh, name)]
        if lost:
            raise ModelFileError(
                f"Cannot save {where}: {kind.__name__} has no annotation for {', '.join(lost)}, "
                "which a model file would lose."
            )
        names = [*parts.parameters, *(name for name in parts.attributes if name in held)]
        keys = {present: key for key, present in renamed_fields(stored).items()}
        state = {
            keys.get(name, name): self.encode(getattr(value, name), f"{where}.{name}")
            for name in names
        }
        return {"kind": stored, "state": state}
