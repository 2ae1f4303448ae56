"""Lifts the nodes of an earlier format to the present one, a format at a time.

Each earlier format has a module. Its `STEPS` change one object, in place, into the next format's.
"""

from collections.abc import Iterator
from typing import Any

from prudent.storage.migrations import format_1, format_2

FORMAT = 3
_STEPS = {1: format_1.STEPS, 2: format_2.STEPS}


def migrate(node: Any, number: int) -> None:
    """Lift a model's node, in place, from the format of this number."""
    for earlier in range(number, FORMAT):
        for step in _STEPS[earlier]:
            for each in objects(node):
                step(each)


def objects(root: Any) -> Iterator[dict[str, Any]]:
    """Each object in a node, parents first."""
    # Not by recursion, as the depth has yet to be checked.
    pending = [root]
    while pending:
        match node := pending.pop():
            case {"kind": str(), "state": dict()}:
                yield node
                pending.extend(node["state"].values())
            case dict():
                pending.extend(node.values())
            case list():
                pending.extend(node)
