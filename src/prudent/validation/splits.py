"""Cross-validation splits: random, stratified by class, grouped, or forward in time."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from prudent.errors import PrudentError
from prudent.numerics.arrays import Floats, Ints


class Split(NamedTuple):
    """Row positions to fit on, to choose among models on, and to judge the choice on."""

    train: Ints
    validation: Ints
    test: Ints


def make_folds(
    rows: int,
    folds: int = 5,
    *,
    labels: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    time: ArrayLike | None = None,
    seed: int | None = 0,
) -> list[tuple[Ints, Ints]]:
    """Row positions for S-fold cross-validation.

    Parameters
    ----------
    rows : int
        How many rows there are.
    folds : int
        How many folds to make. Fewer come back when there are too few rows, groups or times.
    labels : array of shape (rows,), optional
        Classes, each of which is spread evenly over the folds.
    groups : array of shape (rows,), optional
        Rows with the same value stay together. Rows with a gap form one group.
    time : array of shape (rows,), optional
        Numbers or dates. Each fold trains on all that came strictly before its test rows, so the
        earliest rows are never tested.
    seed : int, optional
        Fixes the shuffle.

    Returns
    -------
    list of (train, test)
        Sorted positions. Neither side is empty, and no row is tested twice.
    """
    if folds < 2:
        raise PrudentError(f"Cross-validation needs at least 2 folds, not {folds}.")
    units = _units(rows, groups, time)
    if time is not None:
        period = time_blocks(units, folds + 1)
        return [
            (np.flatnonzero(period < later), np.flatnonzero(period == later))
            for later in range(1, period.max() + 1)
        ]
    order = _round_robin_order(units, labels, seed)
    fold = np.argsort(order)[units] % folds
    return [
        (np.flatnonzero(fold != held), np.flatnonzero(fold == held))
        for held in range(min(folds, len(order)))
    ]


def split_rows(
    rows: int,
    validation: float = 0.2,
    test: float = 0.2,
    *,
    labels: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    time: ArrayLike | None = None,
    seed: int | None = 0,
) -> Split:
    """Row positions for training, validation and test sets.

    `validation` and `test` are shares of the rows, and either may be 0. The other parameters are
    those of `make_folds`. With `time`, the test rows are the latest and the validation rows come
    just before them.
    """
    if min(validation, test) < 0 or not 0 < validation + test < 1:
        raise PrudentError(
            "validation and test are shares of the rows that must leave some to train on, "
            f"such as 0.2 and 0.2, not {validation} and {test}."
        )
    units = _units(rows, groups, time)
    sizes = np.bincount(units)
    order = np.arange(len(sizes)) if time is not None else _stratified_order(units, labels, seed)
    place = _midpoints(sizes[order])[np.argsort(order)]
    shares = np.array([1 - validation - test, validation, test])
    part = np.searchsorted(np.cumsum(shares[:2]), place[units])
    split = Split(*(np.flatnonzero(part == index) for index in range(3)))
    for name, share, positions in zip(Split._fields, shares, split, strict=True):
        if share > 0 and not len(positions):
            raise PrudentError(
                f"No row falls in the {name} set: {len(sizes)} rows, groups or times are too few "
                f"for a share of {share:.3g}. Raise the share, or use make_folds."
            )
    return split


def mixed_rows(
    rows: int,
    labels: ArrayLike | None,
    groups: ArrayLike | None,
    time: ArrayLike | None,
    seed: int | None,
) -> Ints:
    """Row positions in time order, or else shuffled by whole groups with the classes spread."""
    units = _units(rows, groups, time)
    place = units if time is not None else np.argsort(_stratified_order(units, labels, seed))[units]
    return np.argsort(place, kind="stable")


def time_blocks(time: ArrayLike, count: int) -> Ints:
    """Numbers each row's period, among at most `count` runs of about equally many rows.

    Rows with the same time share a period.
    """
    ranks = time_ranks(time)
    sizes = np.bincount(ranks)
    if len(sizes) <= count:
        return ranks
    period = (_midpoints(sizes) * count).astype(np.intp)
    # One time with many rows can leave a period empty, so number them afresh.
    return np.unique(period, return_inverse=True)[1][ranks]


def block_codes(rows: int, groups: ArrayLike | None, time: ArrayLike | None) -> Ints | None:
    """The blocks of rows that a standard error may treat as independent; None for single rows."""
    if groups is None and time is None:
        return None
    units = _units(rows, groups, time)
    # Long blocks keep neighbours together; twenty still give a usable spread.
    return units if time is None else time_blocks(units, int(np.clip(np.sqrt(rows), 2, 20)))


def _units(rows: int, groups: ArrayLike | None, time: ArrayLike | None) -> Ints:
    """Codes 0, 1, … for the sets of rows that must share a fold."""
    if groups is not None and time is not None:
        raise PrudentError("Rows are split by group or by time, not by both. Give one of them.")
    if time is not None:
        units, noun = time_ranks(per_row(time, rows, "time")), "different times"
    elif groups is not None:
        units, noun = _codes(groups, rows, "groups"), "groups"
    else:
        units, noun = np.arange(rows), "rows"
    if (count := units.max(initial=-1) + 1) < 2:
        raise PrudentError(
            f"Holding rows out needs at least 2 {noun}; found {count} (n_samples={rows})."
        )
    return units


def per_row(values: ArrayLike, rows: int, name: str) -> pd.Series:
    if np.shape(values) != (rows,):
        raise PrudentError(
            f"{name} needs one value for each of the {rows} rows, but has shape {np.shape(values)}."
        )
    return pd.Series(values)


def _codes(values: ArrayLike, rows: int, name: str) -> Ints:
    return pd.factorize(per_row(values, rows, name), use_na_sentinel=False)[0]


def time_ranks(time: ArrayLike) -> Ints:
    """The rank of each row's time among the distinct times."""
    return pd.factorize(ordered_times(time), sort=True)[0]


def ordered_times(time: ArrayLike) -> pd.Series:
    """The times, checked, as values that sort rightly."""
    values = pd.Series(time).infer_objects()
    if (gaps := np.flatnonzero(values.isna())).size:
        raise PrudentError(
            f"The time is missing in {gaps.size} rows, first in row {gaps[0] + 1}. "
            "Fill it in or drop those rows."
        )
    if pd.api.types.is_string_dtype(values):
        # Sorted as text, 10/1/2020 would come before 9/1/2020.
        try:
            values = pd.to_datetime(values, format="ISO8601", utc=True)
        except ValueError:
            raise PrudentError(
                f"The time holds text, such as {values.iloc[0]!r}, whose order is unclear. "
                "Give numbers, dates, or text like 2024-01-31."
            ) from None
    return values


def _midpoints(sizes: Ints) -> Floats:
    """Where the middle of each unit lies, from 0 to 1, when they are laid end to end."""
    return (np.cumsum(sizes) - sizes / 2) / sizes.sum()


def _strata(units: Ints, labels: ArrayLike | None) -> Ints:
    """Each unit's rarest class, which is the one that most needs stratifying."""
    if labels is None:
        return np.zeros(units.max() + 1, dtype=np.intp)
    codes = _codes(labels, len(units), "labels")
    rarity = np.argsort(np.argsort(np.bincount(codes), kind="stable"))
    strata = np.full(units.max() + 1, len(rarity))
    np.minimum.at(strata, units, rarity[codes])
    return strata


def _round_robin_order(units: Ints, labels: ArrayLike | None, seed: int | None) -> Ints:
    """Units shuffled, then sorted by class and size, for round-robin assignment to folds."""
    sizes = np.bincount(units)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    return shuffled[np.lexsort((-sizes[shuffled], _strata(units, labels)[shuffled]))]


def _stratified_order(units: Ints, labels: ArrayLike | None, seed: int | None) -> Ints:
    """Units shuffled so that every run of them holds the classes in proportion."""
    strata = _strata(units, labels)
    shuffled = np.random.default_rng(seed).permutation(len(strata))
    by_class = shuffled[np.argsort(strata[shuffled], kind="stable")]
    place = [_midpoints(np.ones(size, dtype=int)) for size in np.bincount(strata)]
    return by_class[np.argsort(np.concatenate(place), kind="stable")]
