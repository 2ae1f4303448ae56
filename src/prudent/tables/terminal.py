"""Rounds computed columns for a person who reads them on a terminal."""

import math
import os
import sys

import pandas as pd

_DIGITS = 4


def on_screen(path: str | os.PathLike[str] | None) -> bool:
    """Whether rows written to this destination appear on a terminal."""
    return str(path or "-") == "-" and sys.stdout.isatty()


def for_reading(results: pd.DataFrame, keys: int = 0) -> pd.DataFrame:
    """The frame with its floats cut to a few digits, but for the first `keys` columns."""
    floats = [name for name, dtype in results.dtypes.iloc[keys:].items() if dtype.kind == "f"]
    return results.assign(**{name: results[name].map(_rounded) for name in floats})


def _rounded(value: float) -> float:
    # A price or a quantity in whole cents is short already, and would be wrong if cut.
    if not math.isfinite(value) or value == round(value, 2):
        return value
    decimals = max(_DIGITS - 1 - math.floor(math.log10(abs(value))), 0)
    if 1 - 1e-12 > value > 0.9999:  # a probability should not look certain
        decimals = -math.floor(math.log10(1 - value))
    return round(value, decimals)
