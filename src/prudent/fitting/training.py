"""From a table and the name of its target to a fitted model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from prudent.data.scan import Scan
from prudent.decisions import Costs
from prudent.decisions.formula import OUTCOME
from prudent.decisions.rows import read_columns
from prudent.errors import CostsError, PrudentError, TableError, suggest
from prudent.fitting.passes import fit_table, fits_in_memory, sample_of, weights_in
from prudent.policy.policy import Policy
from prudent.stack.classifier import Classifier
from prudent.stack.regressor import Regressor
from prudent.tables import Source
from prudent.tables.column import as_numbers
from prudent.tables.frames import find_column, match_column
from prudent.tables.labels import match_labels
from prudent.tables.words import locate

_TYPING_ROWS = 50_000


@dataclass(frozen=True)
class Roles:
    """The columns that are not evidence, and what each is for."""

    target: str
    ignore: tuple[str, ...] = ()
    weight: str | None = None
    group: str | None = None
    time: str | None = None

    def among(self, names: list[str]) -> "Roles":
        """These roles with each column spelt as the table spells it."""
        weight, group, time = (
            None if name is None else find_column(name, names)
            for name in (self.weight, self.group, self.time)
        )
        ignore = tuple(find_column(name, names) for name in self.ignore)
        roles = Roles(find_column(self.target, names), ignore, weight, group, time)
        if roles.target in (*ignore, weight, group, time):
            raise PrudentError(f"{roles.target!r} is the target, so it can have no other role.")
        if group and time:
            raise PrudentError("Rows are split either by group or by time. Give one of the two.")
        return roles

    @property
    def apart(self) -> set[str]:
        """What the model must not see. Time stays in, as season and trend are evidence."""
        return {name for name in (self.target, self.weight, self.group, *self.ignore) if name}


@dataclass(frozen=True)
class Training:
    """A fitted model, with the rows that it was fitted on.

    Attributes
    ----------
    rows : DataFrame
        The rows that have a target, with all their columns; a sample of a very long table.
    notes : list of str
        What the target was taken for, and which rows were left out.
    """

    model: Any
    costs: Costs | None
    rows: pd.DataFrame
    target: pd.Series
    notes: list[str]

    def to_save(self) -> Any:
        return self.model if self.costs is None else Policy(self.model, self.costs)


def train(
    source: Source,
    roles: Roles,
    costs: Costs | None = None,
    *,
    outcome: str = "auto",
    members: list[str] | None = None,
    time_limit: float | None = None,
    seed: int = 0,
    n_jobs: int = -1,
) -> Training:
    """Fit a `Classifier` or a `Regressor`, whichever the target calls for.

    Parameters
    ----------
    outcome : str
        "class", one of `Regressor`'s outcomes, or "auto".
    members, time_limit, seed, n_jobs
        As for `Classifier` and `Regressor`.
    """
    roles = roles.among(source.names)
    if not (inputs := [name for name in source.names if name not in roles.apart]):
        raise TableError(f"{source.name} has no column left to predict {roles.target!r} from.")
    for test in costs.tests if costs else ():
        if not match_column(test, inputs):
            raise CostsError(
                f"[tests] names {test!r}, which is not among the columns to predict from. "
                + suggest(test, inputs)
            )
    needed = {roles.weight, roles.time, *_cost_columns(costs, source.names, roles.target)}
    unread = [name for name in roles.ignore if name not in needed]
    if whole := fits_in_memory(source):
        frame = source.read(ignore=unread).frame
    else:
        frame = sample_of(source, _TYPING_ROWS, seed, unread)
    rows, notes = with_target(frame, roles.target)
    is_class, reason = _take_for(rows[roles.target], outcome, costs)
    target = _classes(rows[roles.target]) if is_class else _numbers(rows[roles.target])
    # Mistakes in the costs should not wait for the fit. A sample may lack a rare class.
    if costs is not None and whole:
        costs.for_outcome(list(target.unique()) if is_class else None)
        read_columns(costs.columns, rows, len(rows))
    model = Classifier() if is_class else Regressor(outcome=outcome)
    model.set_params(members=members, time_limit=time_limit, random_state=seed, n_jobs=n_jobs)
    if whole:
        model.fit(rows[inputs], target, **_row_options(rows, roles))
    else:
        named = {"weight": roles.weight, "group": roles.group, "time": roles.time}
        rows = fit_table(model, Scan(source, n_jobs), roles.target, named, roles.ignore, seed=seed)
        target, notes = rows[roles.target], []  # the model's notes count what was left out
    taken = f"Took {roles.target!r} for {describe_outcome(model)}{reason}."
    return Training(model, costs, rows, target, [taken, *notes])


def _row_options(rows: pd.DataFrame, roles: Roles) -> dict[str, Any]:
    """The weights, groups and times of the rows, as `fit` takes them."""
    columns = {"sample_weight": roles.weight, "groups": roles.group, "time": roles.time}
    options = {option: rows[name] for option, name in columns.items() if name}
    if roles.weight:
        options["sample_weight"] = weights_in(rows[roles.weight])
    return options


def describe_outcome(model: Any) -> str:
    """What a fitted model predicts, such as "2 classes (bad, good)" or "a count"."""
    if hasattr(model, "classes_"):
        labels = [str(label) for label in model.classes_]
        return f"{len(labels)} classes ({', '.join(labels[:8])}{', ...' if labels[8:] else ''})"
    words = {
        "positive": "a positive number",
        "count": "a count",
        "proportion": "a proportion",
        "zero-inflated": "an amount that is often zero",
    }
    return words.get(getattr(model, "outcome_", ""), "a number")


def _cost_columns(costs: Costs | None, names: list[str], target: str) -> set[str | None]:
    used = {match_column(name, names) for name in (costs.columns if costs else ())}
    if target in used:
        raise CostsError(
            f"The costs use the target column {target!r}, which is not known when deciding. Give "
            f"a cost for each class, or write {OUTCOME} for a number."
        )
    return used


def with_target(frame: pd.DataFrame, target: str) -> tuple[pd.DataFrame, list[str]]:
    known = frame[target].notna()
    if not known.any():
        raise TableError(f"Column {target!r} is empty. Name a target whose outcomes are known.")
    if known.all():
        return frame, []
    return frame[known], [f"Left out {(~known).sum():,} of {len(frame):,} rows with no {target!r}."]


def _take_for(cells: pd.Series, outcome: str, costs: Costs | None) -> tuple[bool, str]:
    """Whether the target holds classes, and the reason as the end of a sentence."""
    if cells.dtype.kind == "M":
        raise TableError(
            f"The target {cells.name!r} holds dates. Predict a number instead, such as the days "
            "from a starting date."
        )
    if outcome != "auto":
        return outcome == "class", ", as asked"
    if cells.dtype.kind not in "iuf":
        return True, ", as it is not numeric"
    if costs and costs.labels and (match_labels(costs.labels, cells.unique()) >= 0).any():
        return True, ", as the costs name its values"
    if cells.nunique() == 2 and not (costs and costs.quantity):
        return True, ", as it has two values"
    return False, ", by its values. If that is wrong, give --outcome"


def _classes(cells: pd.Series) -> pd.Series:
    if cells.nunique() < 2:
        raise TableError(
            f"The target {cells.name!r} is {str(cells.iloc[0])!r} in every row, so there is "
            "nothing to tell apart. Add rows of the other classes."
        )
    if len(cells) > 2 and cells.is_unique:
        raise TableError(
            f"The target {cells.name!r} is different in every row, like a name, so no class can "
            "be learnt. Choose a target whose values recur, or one of numbers."
        )
    if cells.dtype.kind != "f":
        return cells
    # Gaps made whole numbers into floats, and a column should be p_1 rather than p_1.0.
    whole = (cells == cells.round()).all() and cells.abs().max() < 2**53
    return cells.astype(np.int64) if whole else cells.astype(str)


def _numbers(cells: pd.Series) -> pd.Series:
    values = as_numbers(cells)
    if not (finite := np.isfinite(values)).all():
        raise TableError(
            f"{locate(cells, int(finite.argmin()))}: the target must be a finite number. Mend the "
            "value, or empty the cell to leave the row out."
        )
    return pd.Series(values, cells.index, name=cells.name)
