"""Notices when a table looks censored, exposed or counted, or a column tells of the follow-up."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from shlex import quote

import numpy as np
import pandas as pd

from prudent.numerics.arrays import Bools, Floats, random_rows
from prudent.tables.words import caseless

_SAMPLE_ROWS = 20_000
# A cap is reached in at least this share of the rows, and this many, but not in nearly all.
_CAPPED_SHARE, _CAPPED_ROWS, _COPY_SHARE = 0.05, 8, 0.97
_FEW_VALUES = 20
_STOCKED = re.compile(
    r"stock|invent|cap|limit|ceil|quota|suppl|avail|hand|seats|rooms|beds|insured|follow"
    r"|sales|sold|demand|book|order"
)
_WHOLE = re.compile(r"^(tot|all|high|max)|(total|high|max)$")
_STEM_LETTERS = 3
# On public tables, columns that accrue reach a rank correlation of 0.8, and others under 0.6.
_ACCRUING_CORRELATION, _ACCRUING_ROWS = 0.7, 20
_DURATION = re.compile(
    r"time|durat|tenure|surv|lifet|lifesp|follow|spell|^(t|day|week|month|year|hour)s?\d?$|^stop$"
    r"|^(day|week|month|year|hour|cycle)s[ _.]?(to|until|since|active|run|in|as|at|sub|employ)"
    r"|(account|customer|subscription)[ _.]?(age|length)"
)
_EVENT = re.compile(
    r"event|^cens|censor|death|dead|died|churn|fail|relaps|recur|cancel|default|attrition"
    r"|^(is[ _.]?|has[ _.]?)?(delta\d?|left|exited|ended|terminated|active|alive)$"
)
_STATUS = re.compile(r"stat(us|e)?$|^observed$|^outcome$")
_STATES = re.compile(r"^[012](\.0)?$|true|false|alive|dead|died|cens|active|churn|cancel|fail|run")
_EXPOSURE = re.compile(r"^expo(s|sure)?$|exposure|^p(erson)?[ _.]?(years|yrs)$|at[ _.]?risk$")
_FREQUENCY = re.compile(r"^(freq(uency|uencies)?|counts?|n|cases|n[ _.]?(cases|obs))$")


def censoring_hints(columns: pd.DataFrame, y: Floats, target: str) -> Iterator[str]:
    if y.min() < 0:
        return
    rows = random_rows(len(y), _SAMPLE_ROWS, 0)
    columns, y = columns.iloc[rows], y[rows]
    is_duration = is_named_as_duration(target) and len(np.unique(y)) > _FEW_VALUES / 2
    for name, cells in columns.items():
        may_cap = cells.dtype.kind in "iuf" and not _named_as_part(target, name)
        if may_cap and (share := _share_capped(y, cells)):
            formula = f"{_quoted(target)} >= {_quoted(name)}"
            yield (
                f"{target!r} equals {name!r} in {share:.0%} of the rows and never passes it. If "
                "that is a limit which hides the real outcome, as stock hides demand, give "
                f'--censored "{formula}" (censored= in Python), or predictions will be too low.'
            )
        elif is_duration and _is_event_flag(caseless(name), cells):
            yield (
                f"{target!r} looks like a time, and {name!r} like a flag of whether it has ended. "
                f"If some rows are still running, give --censored '{_bare(name)} == VALUE' with "
                f"the value that marks them, {_values(cells)} (censored= in Python), or "
                "predictions will be too short."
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


def is_named_as_duration(target: str) -> bool:
    return bool(_DURATION.search(caseless(target)))


def exposure_hints(columns: pd.DataFrame, y: Floats) -> Iterator[str]:
    for name in columns.columns if y.min() >= 0 else ():
        cells = columns[name]
        if _EXPOSURE.search(caseless(name)) and _is_amount(cells) and cells.nunique() > 2:
            yield (
                f"Column {name!r} is named like an exposure. If the mean outcome is proportional "
                f"to it, give --exposure {quote(name)} (exposure= in Python)."
            )


def count_hints(
    columns: pd.DataFrame, target: pd.Series, weights: pd.Series | None
) -> Iterator[str]:
    """For weights named like a frequency, or such a column in a contingency table."""
    named = [columns[name] for name in columns.columns if _FREQUENCY.search(caseless(name))]
    if weights is not None and _FREQUENCY.search(caseless(str(weights.name))):
        named.append(weights)
    for cells in named:
        if not (_is_amount(cells) and (cells % 1 == 0).all() and cells.max() > 1):
            continue
        others = columns.drop(columns=cells.name, errors="ignore").reset_index(drop=True)
        others = pd.concat([others, target.reset_index(drop=True)], axis=1, ignore_index=True)
        others = others.loc[:, others.nunique() < len(others)]  # without row numbers
        if cells is weights or (
            others.shape[1] > 1
            and others.nunique().max() <= max(_FEW_VALUES, len(others) / 4)
            and not others.duplicated().any()
        ):
            yield (
                f"Column {cells.name!r} is named like a frequency. If each row stands for that "
                f"many cases, give --count {quote(str(cells.name))} (counts= in Python); otherwise "
                f"these are only {len(cells):,} cases."
            )


def ordered_hints(y: Floats) -> Iterator[str]:
    levels = len(np.unique(y))
    if 2 < levels <= min(_FEW_VALUES, len(y) / 3):
        yield (
            f"The target takes only {levels} values. If no others are possible, as with a rating, "
            'give --outcome ordered (outcome="ordered" in Python).'
        )


def _named_as_part(target: str, other: str) -> bool:
    """Whether the names are of a part and its total, or of one thing measured twice."""
    target, other = caseless(target), caseless(other)
    if _STOCKED.search(f"{target} {other}") or _DURATION.search(target):
        return False
    stem = SequenceMatcher(None, target, other).find_longest_match().size
    return stem >= _STEM_LETTERS or bool(_WHOLE.search(other))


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


def _is_event_flag(name: str, cells: pd.Series) -> bool:
    if not (_EVENT.search(name) or _STATUS.search(name)):
        return False
    values = [caseless(str(value)) for value in cells.dropna().unique()[:4]]
    return 2 <= len(values) <= 3 and bool(_EVENT.search(name) or any(map(_STATES.search, values)))


def _is_amount(cells: pd.Series) -> bool:
    return cells.dtype.kind in "iuf" and bool((cells >= 0).all())


def _values(cells: pd.Series) -> str:
    """As a formula spells them. Which of them means running, only the user knows."""
    values, numeric = cells.dropna().unique(), cells.dtype.kind in "biuf"
    return " or ".join(sorted(f"{value:g}" if numeric else f'"{value}"' for value in values))


def _bare(name: str) -> str:
    return name if name.isidentifier() else f"`{name}`"


def _quoted(name: str) -> str:
    """For use inside a shell's double quotes."""
    return _bare(name).replace("`", "\\`")
