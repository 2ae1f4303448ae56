"""Short hashes of the training rows, by which a verdict recognises them among fresh ones."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
import pandas as pd
from scipy.special import betainc

from prudent.blend.copies import combined_hashes
from prudent.data import Dataset
from prudent.features.coded import Coded
from prudent.numerics.arrays import Bools, Floats, Ints, Labels, Shape
from prudent.tables import Schema
from prudent.tables.words import spell

# One row in so many matches by chance. Trying all the possible rows against a model file then
# gives mostly false matches, so the rows cannot be read back.
_ONE_IN = 1000
_FAR_MORE, _SIGNIFICANCE = 2, 1e-4  # Times the odds of a match that fresh rows would have.


@dataclass(frozen=True)
class Fingerprints:
    """Truncated hashes of each training row's inputs and target.

    Attributes
    ----------
    columns : the inputs that are hashed; None for the columns of an array
    hashes : distinct and sorted, each below `modulus`
    repeat_rate : the share of training rows that match another, as fresh rows would too
    """

    columns: tuple[str, ...] | None
    hashes: Annotated[Ints, Shape("hashes")]
    modulus: int
    repeat_rate: float

    def __post_init__(self) -> None:
        if not (0 < self.modulus < 2**63 and len(self.hashes) and 0 <= self.repeat_rate <= 1):
            raise ValueError("fingerprints need hashes, a modulus and a rate from 0 to 1")

    @classmethod
    def learn(cls, schema: Schema | None, data: Dataset) -> Self:
        modulus = _ONE_IN * len(data)
        hashes, counts = np.unique(_row_hashes(schema, data, modulus), return_counts=True)
        # By the rule of succession, as a short table may have no repeat by luck.
        repeat_rate = float(counts[counts > 1].sum() + 1) / (len(data) + 1)
        columns = tuple(schema.names) if schema else None
        return cls(columns, hashes.astype(np.min_scalar_type(modulus)), modulus, repeat_rate)

    def matches(self, schema: Schema | None, data: Dataset) -> Bools:
        """Which rows have a training row's hash. `schema` is the model's."""
        hashed = schema.select(self.columns) if schema and self.columns is not None else None
        hashes = _row_hashes(hashed, data, self.modulus).astype(self.hashes.dtype)
        places = np.searchsorted(self.hashes, hashes).clip(max=len(self.hashes) - 1)
        return self.hashes[places] == hashes

    def overlap(self, matched: int, rows: int) -> bool:
        """Whether so many matches far exceed those of fresh rows, by a binomial test."""
        rate = max(self.repeat_rate, 1 / _ONE_IN)
        most = _FAR_MORE * rate / (1 + (_FAR_MORE - 1) * rate)
        return matched > 0 and bool(betainc(matched, rows - matched + 1, most) < _SIGNIFICANCE)


def _row_hashes(schema: Schema | None, data: Dataset, modulus: int) -> Ints:
    columns: list[Labels]
    if schema:
        arrays = schema.arrays(data.inputs)
        # The same picture has another path when its folder moves.
        columns = [arrays[column.name] for column in schema.columns if not column.picture]
    else:
        matrix = data.inputs.values if isinstance(data.inputs, Coded) else data.inputs
        columns = list(np.asarray(matrix, dtype=float).T)
    columns = [_rounded(each) if each.dtype.kind == "f" else each for each in columns]
    if data.target.dtype.kind in "iufb":
        columns.append(_rounded(data.target.astype(float)))
    else:
        codes, labels = pd.factorize(data.target)
        columns.append(np.array([spell(label) for label in labels], dtype=object)[codes])
    return (combined_hashes(columns) % np.uint64(modulus)).astype(np.int64)


def _rounded(values: Floats) -> Floats:
    """In single precision, which a trip through a file keeps; with one zero and one NaN."""
    with np.errstate(over="ignore"):
        return np.where(np.isnan(values), np.nan, values + 0.0).astype(np.float32)
