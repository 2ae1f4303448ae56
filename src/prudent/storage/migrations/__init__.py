"""Lifts the nodes of an earlier format to the present one, a format at a time.

Each module here has `STEPS`: for an earlier format's number, the functions that change one of its
objects, in place, into the next format's. The modules run in the order of their names.
"""

import pkgutil
from collections.abc import Iterator
from importlib import import_module
from typing import Any

FORMAT = 3


def migrate(node: Any, number: int) -> None:
    """Lift a model's node, in place, from the format of this number."""
    for earlier in range(number, FORMAT):
        for module in pkgutil.iter_modules(__path__, f"{__name__}."):
            for step in import_module(module.name).STEPS.get(earlier, ()):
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
