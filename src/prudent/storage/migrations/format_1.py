"""The steps that lift an object of format 1 to format 2."""

import ast
import re
from typing import Any

from prudent.tables.words import spell

_BYTES = re.compile(r"""b(['"])(?:(?!\1)[ -\[\]-~]|\\[\\'tnr]|\\x[0-9a-f]{2})*\1""")


def name_each_calibration(node: dict[str, Any]) -> None:
    """Format 1 gave one name to the calibration of a blend and to that of a base rate."""
    if node["kind"] == "Calibration" and "placement" in node["state"]:
        node["kind"] = "QuantileCalibration"


def decode_levels(node: dict[str, Any]) -> None:
    """Format 1 held text that a table stored as bytes under levels such as b'Paris'."""
    match node:
        case {"kind": "Column", "state": {"levels": {"tuple": [*levels]} as held}}:
            if all(isinstance(level, str) and _BYTES.fullmatch(level) for level in levels):
                decoded = [spell(ast.literal_eval(level)) for level in levels]
                if len(set(decoded)) == len(levels):
                    held["tuple"] = decoded


STEPS = (name_each_calibration, decode_levels)
