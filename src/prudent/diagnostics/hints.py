"""Notices from its values when a table looks censored, counted or ordered, or a column accrues."""

from collections.abc import Iterator
from math import prod
from shlex import quote

import numpy as np
import pandas as pd

from prudent.numerics.arrays import Bools, Floats, random_rows

_SAMPLE_ROWS = 20_000
# A cap is reached in at least this share of the rows, and this many, but not in nearly all.
_CAPPED_SHARE, _CAPPED_ROWS, _COPY_SHARE = 0.05, 8, 0.97
_FEW_VALUES = 20
# On public tables, columns that accrue reach a rank correlation of 0.8, and others under 0.6.
_ACCRUING_CORRELATION, _ACCRUING_ROWS = 0.7, 20


def censoring_hints(columns: pd.DataFrame, y: Floats, target: str) -> Iterator[str]:
    """For columns that the target often reaches and never passes."""
    if y.min() < 0:
        return
    rows = random_rows(len(y), _SAMPLE_ROWS, 0)
    for name, cells in columns.iloc[rows].items():
        if cells.dtype.kind in "iuf" and (share := _share_capped(y[rows], cells)):
            formula = f"{_quoted(target)} >= {_quoted(name)}"
            yield (
                f"{target!r} equals {name!r} in {share:.0%} of the rows and never passes it. If "
                "that is a limit which hides the real outcome, as stock hides demand, give "
                f'--censored "{formula}" (censored= in Python), or predictions will be too low.'
            )


def accrual_hints(columns: pd.DataFrame, y: Floats, censored: Bools) -> Iterator[str]:
    """For columns that grow while a row is watched, as the total paid so far does.

    A cause of long life tells of when rows end, but far less of how long the others have run.
    """
    rows = random_rows(len(y), _SAMPLE_ROWS, 0)
    for name, cells in columns.iloc[rows].select_dtypes("number").items():
        pairs = pd.DataFrame({"x": cells.to_numpy(float, na_value=np.nan), "y": y[rows]})
        if all(
            pairs[kind].corr("spearman", _ACCRUING_ROWS).to_numpy()[0, 1] >= _ACCRUING_CORRELATION
            for kind in (censored[rows], ~censored[rows])
        ):
            yield (
                f"Column {name!r} rises with the time lasted, even among running rows. If it grows "
                "as a row ages, as a total paid does, it gives the outcome away, and both the "
                f"predictions and the verdict are wrong: give --ignore {quote(name)}, or its value "
                "at the start."
            )


def count_hints(
    columns: pd.DataFrame, target: pd.Series, weights: pd.Series | None
) -> Iterator[str]:
    """For a contingency table: a whole number beside each combination of the others' values."""
    if len(columns) > _SAMPLE_ROWS or columns.shape[1] > _FEW_VALUES:
        return
    candidates = [cells for _, cells in columns.items()]
    for cells in candidates if weights is None or weights.name is None else [weights]:
        if cells.dtype.kind not in "iuf" or (cells % 1).any() or not 0 <= cells.min() < cells.max():
            continue
        others = columns.drop(columns=cells.name, errors="ignore").reset_index(drop=True)
        others = pd.concat([others, target.reset_index(drop=True)], axis=1, ignore_index=True)
        others = others.loc[:, others.nunique() < len(others)]  # without row numbers
        crossed = others.shape[1] > 1 and prod(others.nunique().tolist()) == len(others)
        if crossed and cells.max() > 1 and not others.duplicated().any():
            yield (
                f"The table has each combination of values once, with a number in {cells.name!r}. "
                f"If each row stands for that many cases, give --count {quote(str(cells.name))} "
                f"(counts= in Python); otherwise these are only {len(cells):,} cases."
            )


def ordered_hints(y: Floats) -> Iterator[str]:
    levels = len(np.unique(y))
    if 2 < levels <= min(_FEW_VALUES, len(y) / 3):
        yield (
            f"The target takes only {levels} values. If no others are possible, as with a rating, "
            'give --outcome ordered (outcome="ordered" in Python).'
        )


def _share_capped(y: Floats, cells: pd.Series) -> float:
    """How often the target reaches a column that it never passes; 0 unless that is telling."""
    limit = cells.to_numpy(dtype=float, na_value=np.nan)
    # Small whole numbers tie by chance, and two zeros say nothing.
    reached = (y == limit) & (y > max(y.min(), 1 if (y % 1 == 0).all() else 0))
    share = float(reached.mean())
    often = reached.sum() >= _CAPPED_ROWS and _CAPPED_SHARE <= share <= _COPY_SHARE
    # A column times a flag is either that column or 0.
    often = often and len(np.unique(y[y < limit])) > 1
    return share if often and not (y > limit).any() and np.mean(y == limit) <= _COPY_SHARE else 0


def _quoted(name: str) -> str:
    """As a formula spells it, inside a shell's double quotes."""
    return name if name.isidentifier() else f"\\`{name}\\`"
