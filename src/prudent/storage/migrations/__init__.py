"""Lifts the nodes of an earlier format to the present one, a format at a time."""

from collections.abc import Callable, Iterator
from typing import Any

from prudent.storage.migrations.roles import gather_roles
from prudent.storage.migrations.tables import decode_levels

Object = dict[str, Any]


def _name_each_calibration(node: Object) -> None:
    """Format 1 gave one name to the calibration of a blend and to that of a base rate."""
    if node["kind"] == "Calibration" and "placement" in node["state"]:
        node["kind"] = "QuantileCalibration"


MIGRATIONS: dict[int, list[Callable[[Object], None]]] = {
    1: [_name_each_calibration, decode_levels],
    2: [gather_roles],
}
"""For each earlier format, the steps that change an object, in place, into the next format's."""

FORMAT = max(MIGRATIONS) + 1


def migrate(node: Any, number: int) -> None:
    """Lift a model's node, in place, from the format of this number."""
    for earlier in range(number, FORMAT):
        for step in MIGRATIONS[earlier]:
            for each in _objects(node):
                step(each)


def _objects(root: Any) -> Iterator[Object]:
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
