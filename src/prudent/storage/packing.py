"""A lossless, compact form for large sets of trees, which are most of a large model file."""

from typing import Any

import numpy as np

from prudent.numerics.arrays import Ints
from prudent.storage.archive import Arrays
from prudent.storage.decoding import StateError
from prudent.storage.migrations import objects

_MIN_NODES = 20_000
_NODE_PARTS = ("feature", "threshold", "gaps_right", "children")


def pack_trees(root: Any, arrays: Arrays) -> None:
    """In place, each large `Trees` becomes `PackedTrees`, which describes only the splits.

    A threshold is an index among its column's distinct ones. Children are given by differences,
    which are nearly constant and so compress to little.
    """
    replaced = set()
    for node in objects(root):
        state = node["state"]
        if node["kind"] != "Trees" or len(arrays[state["feature"]["array"]]) < _MIN_NODES:
            continue
        names = [state.pop(part)["array"] for part in _NODE_PARTS]
        replaced.update(names)
        feature, threshold, gaps_right, children = (arrays[name] for name in names)
        is_split = children[:, 0] != np.arange(len(children))
        feature, (left, right) = feature[is_split], children[is_split].T
        # Complex numbers sort by their real part first.
        cuts, places = np.unique(feature + 1j * threshold[is_split], return_inverse=True)
        starts = np.searchsorted(cuts.real, np.arange(state["features"]))
        parts = {
            "is_split": np.packbits(is_split),
            "feature": _narrowed(feature),
            "cuts": cuts.imag.copy(),
            "starts": starts,
            "cut": _narrowed(places - starts[feature]),
            "gaps_right": np.packbits(gaps_right[is_split]),
            "left_step": _narrowed(np.diff(left, prepend=0)),
            "right_step": _narrowed(right - left),
        }
        node["kind"], state["nodes"] = "PackedTrees", len(is_split)
        for part, array in parts.items():
            name = f"{names[0].removesuffix('.npy')}-{part}.npy"
            state[part], arrays[name] = {"array": name}, array
    for name in replaced:
        del arrays[name]


def unpack_trees(root: Any, arrays: Arrays) -> None:
    """Undo `pack_trees`, in place. The trees are checked afterwards, as any others are."""
    for number, node in enumerate(objects(root)):
        if node["kind"] != "PackedTrees":
            continue
        try:
            unpacked = _unpacked(node["state"], arrays)
            state = {part: node["state"][part] for part in ("features", "roots")}
        except (LookupError, TypeError, ValueError) as error:
            raise StateError("a set of trees", "cannot be unpacked") from error
        for part, array in zip(_NODE_PARTS, unpacked, strict=True):
            name = f"unpacked {number} {part}"
            state[part], arrays[name] = {"array": name}, array
        node["kind"], node["state"] = "Trees", state


def _unpacked(state: dict[str, Any], arrays: Arrays) -> tuple[Any, ...]:
    def part(name: str) -> Any:
        return arrays[state[name]["array"]]

    is_split = np.unpackbits(part("is_split"))[: state["nodes"]].view(bool)
    nodes, splits = len(is_split), np.flatnonzero(is_split)
    feature, threshold = np.zeros(nodes, np.int32), np.zeros(nodes)
    gaps_right = np.zeros(nodes, bool)
    children = np.repeat(np.arange(nodes, dtype=np.int32)[:, None], 2, axis=1)
    feature[splits] = part("feature")
    threshold[splits] = part("cuts")[part("starts")[part("feature")] + part("cut")]
    gaps_right[splits] = np.unpackbits(part("gaps_right"))[: len(splits)]
    left = np.cumsum(part("left_step"), dtype=np.int64)
    children[splits, 0], children[splits, 1] = left, left + part("right_step")
    return feature, threshold, gaps_right, children


def _narrowed(values: Ints) -> Ints:
    """In the smallest signed type that holds them."""
    return values.astype(np.min_scalar_type(-1 - int(np.abs(values).max(initial=0))))
