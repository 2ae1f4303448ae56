"""Formats 1 and 2 said by a number which forest finds a missing measurement's donors."""

from typing import Any


def name_the_first_forest(node: dict[str, Any]) -> None:
    if node["kind"] == "Measurements" and node["state"].pop("version", 1) == 1:
        node["kind"] = "FirstMeasurements"


STEPS = {2: [name_the_first_forest]}
