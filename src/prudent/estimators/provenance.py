"""Where a model came from: the options, the versions and the rows of its fit."""

import hashlib
import json
import platform
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, Self

import numpy as np
import pandas as pd

import prudent

_LIBRARIES = ("numpy", "pandas", "scipy", "scikit-learn", "lightgbm")


@dataclass(frozen=True)
class Provenance:
    """What `prudent refit` repeats, and what tells two fits apart. It holds no row and no path.

    Attributes
    ----------
    stated : the options that were given to `prudent.fit`, as JSON
    rows : how many rows the fingerprint covers: all that had a target, or a long table's sample
    fingerprint : a SHA-256 of those rows, which their order does not change
    priced : whether the fit was given costs
    latest : for a log of events, the last time at which cases were made
    """

    stated: str
    versions: dict[str, str]
    rows: int
    fingerprint: str
    priced: bool = False
    latest: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.options, dict):
            raise ValueError("the options need names")

    @classmethod
    def of(cls, options: Mapping[str, Any], rows: pd.DataFrame) -> Self:
        versions = {"prudent": prudent.__version__, "python": platform.python_version()}
        versions |= {name: version(name) for name in _LIBRARIES}
        return cls(json.dumps(options, default=str), versions, len(rows), fingerprint(rows))

    @property
    def options(self) -> dict[str, Any]:
        return json.loads(self.stated)


def fingerprint(rows: pd.DataFrame) -> str:
    hashes = pd.util.hash_pandas_object(rows[sorted(rows.columns)], index=False).to_numpy()
    return hashlib.sha256(np.sort(hashes).astype("<u8").tobytes()).hexdigest()
