"""The rows of an experiment: each one's arm and what its outcome is worth."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from prudent.data import Roles
from prudent.data.targets import as_counts, in_days, require
from prudent.decisions import Costs
from prudent.errors import PrudentError, TableError, suggest
from prudent.numerics.arrays import Bools, Floats, Ints
from prudent.phrases import counted
from prudent.tables.labels import match_labels
from prudent.tables.words import CATEGORY_GAPS, caseless, category_key, spell

_MAX_ARMS = 100
_DENIAL = re.compile(r"(did[ _])?no[nt]?([ _-]|$)|(n|f|false)$", re.IGNORECASE)
_CONTROL = re.compile(
    r"(?<![a-z])(control|ctrl|baseline|current|existing|original|old|holdout|placebo)(?![a-z])",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Arms:
    """Arrays have an entry for each row, and the control is the first of the `names`.

    Attributes
    ----------
    arm : the position of the row's arm among the names
    values, counts : its outcome or its cost, and how many cases it stands for
    measure : what the values' mean is, in words
    is_rate : whether that mean is a share of the cases
    """

    names: list[Any]
    arm: Ints
    values: Floats
    counts: Floats
    measure: str
    is_rate: bool

    @property
    def sizes(self) -> Floats:
        return self.totals(np.ones(len(self.arm)))

    @property
    def means(self) -> Floats:
        return self.totals(self.values) / self.sizes

    @property
    def variances(self) -> Floats:
        """Each arm gets half a case at the far end of the range, so that no variance is 0.

        For a rate that is Jeffreys's prior.
        """
        squares = self.totals((self.values - self.means[self.arm]) ** 2)
        return (squares + (np.ptp(self.values) or 1.0) ** 2 / 2) / self.sizes

    def totals(self, values: Floats) -> Floats:
        return np.bincount(self.arm, self.counts * values).astype(float)

    def place(self, name: object) -> int:
        return _place(name, self.names)

    def planned_shares(self, split: Mapping[Any, float]) -> Floats:
        """The arms that the split does not name share the rest equally."""
        shares = np.full(len(self.names), np.nan)
        for name, share in split.items():
            if not 0 < share < np.inf:
                raise PrudentError(f"The share of {name!r} should be above 0, not {share}.")
            shares[self.place(name)] = share
        unnamed = np.isnan(shares)
        if unnamed.any():
            if np.nansum(shares) >= 1:
                raise PrudentError(
                    "The split leaves nothing for the other arms. Give shares such as 0.1, or "
                    "name every arm."
                )
            shares[unnamed] = (1 - np.nansum(shares)) / unnamed.sum()
        return shares / shares.sum()


def read_arms(
    frame: pd.DataFrame, roles: Roles, costs: Costs | None, control: object, rate_of: object
) -> tuple[Arms, pd.DataFrame, list[str]]:
    """The arms, the table's rows as they match the arms' own, and notes on the reading."""
    rows, notes = roles.with_target(frame)
    target, action = str(roles.target), str(roles.action)
    _require_failures(frame[target], rows[target])
    counts: Floats = np.ones(len(rows))
    if roles.count:
        counts = as_counts(rows[roles.count], np.ones(len(rows), dtype=bool))
        rows, counts = rows[counts > 0], counts[counts > 0]
    rows = rows.assign(**{action: _respelt(rows[action])})
    if roles.count and (total := _total_rows(rows[action], counts)).any():
        rows, counts = rows[~total], counts[~total]
        notes.append("Left out the total of the other arms.")
    names = _arm_names(rows[action], control)
    _require_cases(rows[action], counts)
    if roles.count and _holds_totals(rows[target], rows[action], counts):
        rows, counts = _as_cases(rows, target, counts)
        notes.append(f"Read {target!r} as the successes among each row's {roles.count!r}.")
    elif roles.count and len(rows) == len(names):
        raise TableError(
            f"With one row for each arm, the spread of {target!r} is not known. Give a row for "
            "each case, or for each outcome with its count. Write a rate as 0.065 or 6.5%."
        )
    elif roles.count:
        notes.append(f"Each row stands for its {roles.count!r} cases, which all had its outcome.")
    arm, outcomes = pd.Index(names).get_indexer(rows[action]), in_days(rows[target])
    if costs is None:
        values, measure, is_rate = _measured(outcomes, rate_of)
    else:
        paid = costs.realised(rows[action].to_numpy(), outcomes.to_numpy(), rows)
        values, measure, is_rate = paid, "the mean cost", False
    return Arms(names, arm, values, counts, measure, is_rate), rows, notes


def _respelt(cells: pd.Series) -> pd.Series:
    """Spellings of one category are one arm, under the commonest of them."""
    spellings = cells.dropna().astype(object).value_counts().index
    commonest = {category_key(each): each for each in spellings[::-1]}
    names = {
        each: commonest[category_key(each)]
        for each in spellings
        if spell(each) not in CATEGORY_GAPS
    }
    arms = cells.astype(object).map(names)
    require(cells, arms.notna().to_numpy(), "every row needs its arm. Give it, or leave it out.")
    return arms


def _require_failures(outcomes: pd.Series, known: pd.Series) -> None:
    """Many exports leave the cell empty for those who bought nothing."""
    if 2 * len(known) < len(outcomes) and known.dtype.kind in "biuf" and (known != 0).all():
        raise TableError(
            f"Column {outcomes.name!r} is empty in most rows, and is never 0. If an empty cell "
            "means none, write 0 there. If it means unknown, leave those rows out."
        )


def _total_rows(arms: pd.Series, counts: Floats) -> Bools:
    named = arms.map(caseless).isin(["total", "grand total", "all", "overall"]).to_numpy()
    return named & (2 * counts[named].sum() == counts.sum()) & (arms[~named].nunique() > 1)


def _require_cases(arms: pd.Series, counts: Floats) -> None:
    sizes = pd.Series(counts).groupby(arms.to_numpy(), sort=False).transform("sum").to_numpy()
    advice = "If it is misspelt, correct it."
    if arms.is_unique:
        advice = "If each row sums up an arm, name the column of its cases with --count."
    require(arms, sizes > 1, f"this arm has no other case, so it cannot be judged. {advice}")


def _arm_names(cells: pd.Series, control: object) -> list[Any]:
    names = sorted(cells.unique().tolist(), key=str)
    numbers = pd.to_numeric(pd.Series(names, dtype=object), errors="coerce")
    if numbers.notna().all():
        names = [names[place] for place in numbers.argsort()]
    if not 2 <= len(names) <= _MAX_ARMS:
        raise TableError(
            f"Column {cells.name!r} has {counted(len(names), 'value')}, and an experiment needs "
            f"from 2 to {_MAX_ARMS} arms. Name the column that says which version each row got."
        )
    if control is None:
        named = [name for name in names if _CONTROL.search(str(name))]
        control = min(named, key=lambda name: len(str(name)), default=names[0])
    first = names.pop(_place(control, names))
    return [first, *names]


def _place(name: object, names: Sequence[Any]) -> int:
    place = int(match_labels([name], names)[0])
    if place < 0:
        raise PrudentError(f"No arm is called {name!r}. {suggest(str(name), map(str, names))}")
    return place


def _holds_totals(outcomes: pd.Series, arms: pd.Series, counts: Floats) -> bool:
    """Whether each row has a number or a rate of successes, and not one outcome for all its cases.

    A table of outcomes lists the same ones for each arm, and totals seldom agree.
    """
    if outcomes.dtype.kind not in "iuf" or not outcomes.between(0, counts).all():
        return False
    if not ((outcomes % 1 == 0).all() or (outcomes < 1).all()):
        return False
    if arms.is_unique:
        return True
    shared = arms.groupby(outcomes.to_numpy()).transform("nunique") > 1
    return bool(shared.mean() < 0.5 and not outcomes.isin([0, 1]).all())


def _as_cases(rows: pd.DataFrame, target: str, counts: Floats) -> tuple[pd.DataFrame, Floats]:
    """Each row of totals as one of successes and one of failures."""
    totals = rows[target].to_numpy(float)
    successes = np.rint(totals * counts) if (totals < 1).all() else totals
    cases = np.r_[successes, counts - successes]
    both = pd.concat([rows.assign(**{target: 1}), rows.assign(**{target: 0})])
    return both[cases > 0], cases[cases > 0]


def _measured(outcomes: pd.Series, rate_of: object) -> tuple[Floats, str, bool]:
    name = repr(outcomes.name)
    if rate_of is None and outcomes.dtype.kind in "biuf":
        values = outcomes.to_numpy(float)
        require(outcomes, np.isfinite(values), "an outcome must be a finite number.")
        is_rate = bool(np.isin(values, [0, 1]).all())
        return values, f"the {'rate' if is_rate else 'mean'} of {name}", is_rate
    codes, labels = pd.factorize(outcomes.astype(str), sort=True)
    if rate_of is None:
        place = _success(list(labels), str(outcomes.name))
    elif (place := int(match_labels([rate_of], list(labels))[0])) < 0:
        raise PrudentError(f"Column {name} is never {rate_of!r}. {suggest(str(rate_of), labels)}")
    return 1.0 * (codes == place), f"the rate of {name} = {str(labels[place])!r}", True


def _success(labels: list[str], column: str) -> int:
    """Of two labels, the one that is the column's name, or that the other denies."""
    if len(labels) != 2:
        raise TableError(
            f"Column {column!r} is neither numbers nor two labels, as it has "
            f"{counted(len(labels), 'label')}, such as {labels[-1]!r}. Name the one to count with "
            "--rate-of, or say what each is worth with --costs."
        )
    for place in range(2):
        if caseless(labels[place]) == caseless(column) or _DENIAL.match(labels[1 - place]):
            return place
    raise TableError(
        f"Column {column!r} has {labels[0]!r} and {labels[1]!r}, and nothing says which is "
        "wanted. Name that one with --rate-of."
    )
