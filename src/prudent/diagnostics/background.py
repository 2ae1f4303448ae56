"""The background sample: a few synthetic rows that a blend keeps, to explain others against."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from prudent.numerics.arrays import Floats, Ints, Labels, random_rows
from prudent.tables import Column, Schema
from prudent.tables.labels import COMMON_FROM

# Their mean is then within about a tenth of a standard deviation, and each costs time to explain.
BACKGROUND_ROWS = 100
# Explaining one row takes some 400 predictions for each column.
MAX_COLUMNS = 1000
_POOL_ROWS, _NEIGHBOURS = 2000, 10


@dataclass(frozen=True)
class Background:
    """Typed rows by column, which resemble the training rows and are none of them.

    A model file holds no dates, so they are integers here, with their type in `time_types`.
    """

    cells: dict[str, Labels]
    time_types: dict[str, str]

    def __post_init__(self) -> None:
        shapes = {cells.shape for cells in self.cells.values()}
        if len(shapes) != 1 or len(shape := shapes.pop()) != 1 or not shape[0]:
            raise ValueError("the background's columns must hold the same rows")
        for name, dtype in self.time_types.items():
            if np.dtype(dtype).kind not in "mM" or self.cells[name].dtype != np.int64:
                raise ValueError(f"{name!r} does not hold times")

    @classmethod
    def learn(
        cls,
        data: Any,
        schema: Schema | None,
        target: Labels,
        weights: Floats,
        seed: int,
    ) -> "Background | None":
        """Rows like a weighted sample, stratified by the target; None for too wide a table.

        Each cell comes from one of the sampled row's nearest neighbours, chosen afresh for each
        column, and is then blurred. `data` is a frame or, with no schema, `Coded` columns.
        """
        if not 0 < len(schema.names if schema else data.names) <= MAX_COLUMNS:
            return None
        rng = np.random.default_rng(seed)
        sampled = _systematic_sample(np.argsort(target, kind="stable"), weights, seed)
        pool = np.union1d(sampled, random_rows(len(target), _POOL_ROWS, seed))
        if schema is None:
            cells = dict(zip(data.names, data.values[pool].T, strict=True))
            columns = [Column(name, "number") for name in cells]
        else:
            columns = list(schema.columns)
            cells = {each.name: _typed(each, data[each.name], pool) for each in columns}
        neighbours = _neighbours(columns, cells, target[pool], np.searchsorted(pool, sampled))
        made, time_types = {}, {}
        for column in columns:
            values = cells[column.name]
            donors = rng.permuted(neighbours, axis=1)[:, :2].T
            if column.kind == "text":
                made[column.name] = _mixed_texts(values, donors, rng, picture=column.picture)
            elif values.dtype.kind in "iufmM":
                made[column.name] = _blurred(values, donors[0], rng)
            else:
                made[column.name] = values[donors[0]]
            if values.dtype.kind in "mM":
                time_types[column.name] = values.dtype.name
                made[column.name] = made[column.name].view(np.int64)
        return cls(made, time_types)

    def frame(self) -> pd.DataFrame:
        times = {name: self.cells[name].view(dtype) for name, dtype in self.time_types.items()}
        return pd.DataFrame(self.cells | times)


def _typed(column: Column, cells: pd.Series, rows: Ints) -> Labels:
    # How numbers and dates are spelt may show only in the whole column.
    if column.kind in ("category", "text"):
        return column.typed(cells.iloc[rows])
    typed = column.typed(cells)[rows]
    return typed if isinstance(typed, np.ndarray) else typed.to_numpy(dtype=object, na_value=None)


def _neighbours(
    columns: list[Column], cells: dict[str, Labels], target: Labels, rows: Ints
) -> Ints:
    """For each of these rows its nearest others, by Gower's distance on ranks: (rows, count)."""
    distances = np.zeros((len(rows), len(target)), dtype=np.float32)
    for values in (target, *(cells[each.name] for each in columns if each.kind != "text")):
        if values.dtype.kind in "iufmM":
            ranks = pd.Series(values).rank(pct=True, na_option="top").to_numpy(dtype=np.float32)
            distances += np.abs(ranks[rows, None] - ranks)
        else:
            codes = pd.factorize(values)[0]
            distances += (codes[rows, None] != codes) / np.float32(2)
    distances[np.arange(len(rows)), rows] = np.inf
    count = max(min(_NEIGHBOURS, len(target) - 1), 1)
    return np.argpartition(distances, count - 1, axis=1)[:, :count]


def _blurred(values: Labels, donors: Ints, rng: np.random.Generator) -> Labels:
    """The donors' values, each moved part of the way to an adjacent one unless many rows share it.

    Whole numbers stay whole, and times keep their step, such as a day.
    """
    known = ~pd.isna(values)
    numbers = values.view(np.int64) if values.dtype.kind in "mM" else values
    distinct, counts = np.unique(numbers[known], return_counts=True)
    if len(distinct) < 2:
        return values[donors]
    places = np.searchsorted(distinct, numbers[donors]).clip(max=len(distinct) - 1)
    shifts = rng.choice([-1, 1], len(donors))
    shifts[places == 0], shifts[places == len(distinct) - 1] = 1, -1
    moves = rng.uniform(0.1, 0.5, len(donors)) * (counts[places] < COMMON_FROM)
    moves *= distinct[places + shifts].astype(float) - distinct[places]
    if values.dtype.kind in "mM":
        step = np.gcd.reduce(np.diff(distinct))
        moves = np.round(moves / step) * step
    elif not (distinct % 1).any():
        moves = np.round(moves)
    blurred = (distinct[places] + moves.astype(distinct.dtype)).view(values.dtype)
    return np.where(known[donors], blurred, values[donors])


def _mixed_texts(texts: Labels, donors: Ints, rng: np.random.Generator, *, picture: bool) -> Labels:
    """The common words of two texts, shuffled, to the first one's length. No picture is kept."""
    mixed = np.full(donors.shape[1], None, dtype=object)
    if picture:
        return mixed
    words = [(text or "").split() for text in texts]
    uses = Counter(word for each in words for word in set(each))
    for row, pair in enumerate(donors.T):
        common = [word for donor in pair for word in words[donor] if uses[word] >= COMMON_FROM]
        rng.shuffle(common)
        mixed[row] = " ".join(common[: len(words[pair[0]])]) or None
    return mixed


def _systematic_sample(order: Ints, weights: Floats, seed: int) -> Ints:
    """A systematic sample along `order`, in proportion to the weights; all of a short table."""
    rng = np.random.default_rng(seed)
    if len(order) > BACKGROUND_ROWS or np.ptp(weights):
        reached = np.cumsum(weights[order])
        marks = (np.arange(BACKGROUND_ROWS) + rng.random()) / BACKGROUND_ROWS * reached[-1]
        order = order[np.searchsorted(reached, marks)]
    # Their order would give away the outcomes.
    return rng.permutation(order)
