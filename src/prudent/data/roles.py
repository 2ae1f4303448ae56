"""What each column of a table is for."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from prudent.data.targets import require
from prudent.errors import PrudentError, TableError, warn
from prudent.formulas.conditions import Condition
from prudent.numerics.arrays import Table
from prudent.tables.column import as_numbers
from prudent.tables.frames import as_frame, find_column, has_names
from prudent.validation.splits import per_row

# Each role that is one column, with the argument of `fit` and `Dataset.of` that takes its values.
_ARGUMENTS = {
    "weight": "sample_weight",
    "group": "groups",
    "time": "time",
    "count": "counts",
    "propensity": "propensity",
    "cause": "causes",
}
# Time is evidence, by season and trend. The others a model sees, and sets apart by itself.
_SEEN = ("time", "survived", "exposure", "action")


@dataclass(frozen=True)
class Roles:
    """The names of the columns that are not ordinary inputs, and the formula for censored rows.

    `others` are the targets after the first.
    """

    target: str | None
    ignore: tuple[str, ...] = ()
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    count: str | None = None
    survived: str | None = None
    exposure: str | None = None
    censored: str | None = None
    action: str | None = None
    propensity: str | None = None
    cause: str | None = None
    others: tuple[str, ...] = ()

    def take_named(
        self, X: Table, y: Any, given: dict[str, Any]
    ) -> tuple[Table, Any, dict[str, Any]]:
        """The arguments of `fit`, with each name or formula replaced by its values from X.

        The columns that they name leave X, but for the time and those that these roles need.
        """
        named = {role: given.get(argument) for role, argument in _ARGUMENTS.items()}
        named = {"target": y, "censored": given.get("censored"), **named}
        stated: dict[str, Any] = {role: n for role, n in named.items() if isinstance(n, str)}
        if not stated:
            return X, y, given
        if not has_names(X):
            raise TableError(f"{next(iter(stated.values()))!r} names a column, and X has no names.")
        frame = table = as_frame(X)
        if not isinstance(y, str):
            # A formula may read the target by its name.
            stated["target"] = name = str(getattr(y, "name", None) or "y")
            table = frame.assign(**{name: per_row(y, len(frame), "y").set_axis(frame.index)})
        roles = replace(self, **stated).among(table.columns)
        if roles.censoring:
            for note in roles.censoring.notes(table):
                warn(note)
        kept = [name for name in roles.inputs(table.columns) if name in frame.columns]
        y = table[roles.target] if isinstance(y, str) else y
        return frame[kept], y, given | roles.arguments(table)

    @property
    def given(self) -> tuple[str, str] | None:
        """The role and name of the column that a prediction needs, though it is no predictor."""
        if self.survived is not None:
            return "survived", self.survived
        return None if self.exposure is None else ("exposure", self.exposure)

    def among(self, names: Iterable[str]) -> Self:
        """These roles, checked, with each column spelt as the table spells it."""
        names = list(names)
        found: dict[str, Any] = {role: find_column(n, names) for role, n in self.named.items()}
        for role, several in ("ignore", self.ignore), ("others", self.others):
            found[role] = tuple(find_column(name, names) for name in several)
        roles = replace(self, **found)
        taken = [name for role, name in roles.named.items() if role not in ("target", "survived")]
        targets = [roles.target, *roles.others]
        for name in targets:
            if targets.count(name) > 1:
                raise PrudentError(f"The target {name!r} is named twice.")
            if name in (*taken, *roles.ignore):
                raise PrudentError(f"{name!r} is the target, so it can have no other role.")
        roles.needed(names)
        return roles

    @property
    def censoring(self) -> Condition | None:
        """The test that picks out the censored rows."""
        return Condition(self.censored, "--censored") if self.censored else None

    @property
    def named(self) -> dict[str, str]:
        """The column of each role that has one."""
        roles = dict.fromkeys(("target", *_ARGUMENTS, *_SEEN))
        return {role: name for role in roles if (name := getattr(self, role))}

    def needed(self, names: Iterable[str]) -> set[str]:
        """The columns that have a role, or that the test for censoring reads."""
        names, tested = list(names), self.censoring.columns if self.censoring else ()
        return {*self.named.values(), *self.others, *(find_column(name, names) for name in tested)}

    def inputs(self, names: Iterable[str]) -> list[str]:
        """The columns that a model is given."""
        names = list(names)
        hidden = {*self.ignore, *(self.needed(names) - {self.time})}
        hidden -= {self.survived, self.exposure, self.action}
        return [name for name in names if name not in hidden]

    def arguments(self, frame: pd.DataFrame) -> dict[str, Any]:
        """What `fit` and `Dataset.of` take beside the inputs and the target."""
        given = {_ARGUMENTS[role]: frame[n] for role, n in self.named.items() if role in _ARGUMENTS}
        if self.others:
            given["others"] = frame[list(self.others)]
        if self.weight:
            given["sample_weight"] = _weights(frame[self.weight])
        if self.censoring:
            # A row without a target need not say whether it is censored.
            known = frame[self.target].notna().to_numpy()
            given["censored"] = np.zeros(len(frame), dtype=bool)
            given["censored"][known] = self.censoring.mask(frame[known])
        return given

    def labelled(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The rows that have a target."""
        if self.target and (gaps := frame[self.target].isna().to_numpy()).any():
            return frame[~gaps]
        return frame

    def with_target(self, frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
        """The rows that have a target, of which there must be some, and a note on any others."""
        if not len(rows := self.labelled(frame)):
            raise TableError(f"Column {self.target!r} is empty. Name a target that has values.")
        if len(rows) == len(frame):
            return rows, []
        left_out = len(frame) - len(rows)
        return rows, [f"Left out {left_out:,} of {len(frame):,} rows with no {self.target!r}."]


def _weights(cells: pd.Series) -> pd.Series:
    weights = as_numbers(cells)
    rule = "a weight counts how often a row occurs, so it must be a number, 0 or more."
    require(cells, np.isfinite(weights) & (weights >= 0), rule)
    return pd.Series(weights, cells.index, name=cells.name)
