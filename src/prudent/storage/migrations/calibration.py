"""Format 1 gave one name to the calibration of a blend and to that of a base rate."""

from typing import Any


def name_each_calibration(node: dict[str, Any]) -> None:
    if node["kind"] == "Calibration" and "placement" in node["state"]:
        node["kind"] = "QuantileCalibration"


STEPS = {1: [name_each_calibration]}
