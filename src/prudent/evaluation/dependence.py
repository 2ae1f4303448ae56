"""The groups and times within which fresh rows depend on each other."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from prudent.blend.units import find_units
from prudent.data import Dataset
from prudent.errors import PrudentError
from prudent.estimators.predictor import FitRecord
from prudent.numerics.arrays import Ints
from prudent.tables.frames import match_column
from prudent.validation.splits import block_codes, ordered_times, time_ranks

_MAX_GROUPS = 2**16
# Fewer series, groups or times are the whole of what is being judged, not a sample.
_MANY_SERIES, _MANY_UNITS = 6, 10
# Copies are told from chance if they are this common, and this many times as common as in training.
_COPIED_SHARE, _FAR_MORE = 0.05, 10


@dataclass(frozen=True)
class Dependence:
    """The column of the `time`, and the `keys` whose values together name a group.

    `copies` is the share of rows that repeat another, if that is why they are grouped.
    """

    time: str | None = None
    keys: Sequence[str] = ()
    copies: float = 0.0

    @classmethod
    def of(cls, sample: Dataset, record: FitRecord) -> Self:
        """The roles at the fit, a forecaster's series, units with one target, or else copies."""
        time = _time(sample.inputs, record) if sample.time is None else None
        if sample.groups is not None:
            return cls(time)
        if keys := _group(sample.inputs, record) or _unit(sample, record):
            return cls(time, keys)
        return cls(time, copies=_copied_share(sample, record))

    def given_to(self, batch: Dataset) -> Dataset:
        if self.time:
            batch = replace(batch, time=batch.inputs[self.time])
        if self.keys:
            batch = replace(batch, groups=_hashes(batch.inputs[list(self.keys)]))
        elif self.copies:
            batch = replace(batch, groups=_row_hashes(batch))
        return batch


def block_rule(sample: Dataset, whole: bool) -> Callable[[Dataset], Ints | None]:
    """Gives any batch its blocks, numbered alike in all. `whole`: the sample is every row."""
    if sample.time is not None:
        blocks = block_codes(len(sample), None, sample.time)
        ends = pd.Index(ordered_times(sample.time).groupby(blocks).max())[:-1]
        return lambda batch: ends.searchsorted(ordered_times(pd.Series(batch.time)))
    if sample.groups is None:
        return lambda batch: None
    if whole:
        return lambda batch: block_codes(len(batch), batch.groups, None)
    return _hashed_groups


def _hashed_groups(batch: Dataset) -> Ints:
    """Groups that share a block are still independent of the rest, and memory stays bounded."""
    return (_hashes(pd.DataFrame(batch.groups)).to_numpy() % _MAX_GROUPS).astype(np.intp)


def _time(frame: pd.DataFrame, record: FitRecord) -> str | None:
    name = record.roles.time and match_column(record.roles.time, frame.columns)
    # Nobody asked for this column, so gaps in it or an unclear order are no error.
    with suppress(PrudentError):
        if name and time_ranks(frame[name]).max() + 1 >= (
            2 if record.reads_history else _MANY_UNITS
        ):
            return name
    return None


def _group(frame: pd.DataFrame, record: FitRecord) -> list[str]:
    names, many = [record.roles.group] if record.roles.group else [], _MANY_UNITS
    if record.reads_history and record.schema:
        names = [name for name in record.columns or () if name not in record.schema.names]
        many = _MANY_SERIES
    keys = [found for name in names if (found := match_column(name, frame.columns))]
    if not keys or len(keys) < len(names):
        return []
    return keys if _hashes(frame[keys]).nunique() >= many else []


def _unit(sample: Dataset, record: FitRecord) -> list[str]:
    """A column whose repeated values fix the target, as a customer's number would."""
    if record.schema is None or record.reads_history:
        return []
    frame = sample.inputs
    schema = record.schema.select([n for n in record.schema.names if n in frame.columns])
    units = find_units(schema.arrays(frame), sample.target) if schema.names else None
    if units is None or units.groups is None:
        return []
    codes = units.groups
    return [n for n in schema.names if np.array_equal(pd.factorize(frame[n])[0], codes)][:1]


def _copied_share(sample: Dataset, record: FitRecord) -> float:
    if record.fingerprints is None or record.summary is None or record.final_ages:
        return 0.0
    share = float(_row_hashes(sample).duplicated(keep=False).mean())
    prints, trained = record.fingerprints, record.summary.rows
    # A counted training row has one fingerprint, though it stood for several like cases.
    repeats = max(prints.repeat_rate, 1 - len(prints.hashes) / trained)
    by_chance = repeats * max(len(sample) / trained, 1)
    return share if share > max(_COPIED_SHARE, _FAR_MORE * by_chance) else 0.0


def _row_hashes(batch: Dataset) -> pd.Series:
    return _hashes(batch.inputs) + _hashes(pd.DataFrame({"target": batch.target})).to_numpy()


def _hashes(frame: pd.DataFrame) -> pd.Series:
    # A batch with a gap holds its whole numbers as floats.
    numbers = frame.select_dtypes(["number", "bool"]).columns
    cells = frame.astype(dict.fromkeys(numbers, float))
    return pd.util.hash_pandas_object(cells, index=False, categorize=False)
