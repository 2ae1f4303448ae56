"""What each column of a table is for."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from prudent.errors import PrudentError, TableError
from prudent.numerics.arrays import Floats
from prudent.tables.column import as_numbers
from prudent.tables.frames import find_column
from prudent.tables.words import locate

# Each role that is one column, with the argument of `fit` and `Dataset.of` that takes its values.
_ARGUMENTS = {"weight": "sample_weight", "group": "groups", "time": "time"}


@dataclass(frozen=True)
class Roles:
    """The names of the columns that are not ordinary inputs."""

    target: str | None
    ignore: tuple[str, ...] = ()
    weight: str | None = None
    group: str | None = None
    time: str | None = None

    def among(self, names: Iterable[str]) -> Self:
        """These roles, checked, with each column spelt as the table spells it."""
        names = list(names)
        found: dict[str, Any] = {role: find_column(n, names) for role, n in self.named.items()}
        roles = replace(self, **found, ignore=tuple(find_column(n, names) for n in self.ignore))
        if [*found.values(), *roles.ignore].count(roles.target) > 1:
            raise PrudentError(f"{roles.target!r} is the target, so it can have no other role.")
        return roles

    @property
    def named(self) -> dict[str, str]:
        """The column of each role that has one."""
        return {role: name for role in ("target", *_ARGUMENTS) if (name := getattr(self, role))}

    def inputs(self, names: Iterable[str]) -> list[str]:
        """The columns that a model may see. Time is one, as season and trend are evidence."""
        hidden = {*self.ignore, *(name for role, name in self.named.items() if role != "time")}
        return [name for name in names if name not in hidden]

    def arguments(self, frame: pd.DataFrame) -> dict[str, Any]:
        """The rows' weights, groups and times, as `fit` and `Dataset.of` take them."""
        given = {_ARGUMENTS[role]: frame[n] for role, n in self.named.items() if role != "target"}
        return given | ({"sample_weight": _weights(frame[self.weight])} if self.weight else {})

    def labelled(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The rows that have a target."""
        if self.target and (gaps := frame[self.target].isna().to_numpy()).any():
            return frame[~gaps]
        return frame

    def with_target(self, frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
        """The rows that have a target, of which there must be some, and a note on any others."""
        if not len(rows := self.labelled(frame)):
            raise TableError(f"Column {self.target!r} is empty. Name a target that has values.")
        note = (
            f"Left out {len(frame) - len(rows):,} of {len(frame):,} rows with no {self.target!r}."
        )
        return rows, [note] * (len(rows) < len(frame))


def _weights(cells: pd.Series) -> Floats:
    weights = as_numbers(cells)
    if not (sound := np.isfinite(weights) & (weights >= 0)).all():
        raise TableError(
            f"{locate(cells, int(sound.argmin()))}: a weight counts how often a row occurs, so it "
            "must be a number, 0 or more."
        )
    return weights
