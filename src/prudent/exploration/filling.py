"""`fill`: a table's gaps filled in, each with an interval or a probability."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from prudent.errors import TableError
from prudent.exploration.columns import Variable, is_identifier, some_of
from prudent.exploration.filled import Filled
from prudent.exploration.imputation import MAX_ROWS, Imputed, impute
from prudent.exploration.spelling import as_cells, rounded
from prudent.numerics.arrays import Floats, Labels, Table
from prudent.numerics.settings import check_seed, check_share
from prudent.tables import Schema
from prudent.tables.frames import as_frame

INTERVAL = 0.9

_CELL_FIELDS = ["row", "column", "value", "lower", "upper", "probability"]
_FENCE = 5  # outliers are clipped this many central ranges (2% to 98%) beyond that range


def fill(table: Table, *, interval: float = INTERVAL, seed: int = 0) -> Filled:
    """Fill a table's gaps with their expected or likeliest values, given the rest of each row.

    Factor models and Gaussian mixtures are fitted with some known cells hidden. For each column,
    those cells choose the best blend of the models, and calibrate the intervals. That assumes that
    values are missing at random: a gap must not depend on the value that it hides.

    Parameters
    ----------
    table : frame or matrix of shape (rows, columns)
        Free text, identifiers and empty columns keep their gaps.
    interval : float
        The share of true values that the intervals should hold.
    seed : int
        Fixes the hidden cells, the starts, and the sample of a long table.
    """
    return Imputation.learn(as_frame(table), interval, seed).filled(table)


@dataclass(frozen=True)
class Imputation:
    """A table's columns, with what was imputed for those that could be filled."""

    variables: list[Variable]
    imputed: dict[str, Imputed]

    @classmethod
    def learn(cls, frame: pd.DataFrame, interval: float, seed: int) -> "Imputation":
        check_share("interval", interval)
        check_seed("seed", seed)
        if frame.empty:
            raise TableError("The table is empty, so there is nothing to fill.")
        schema = Schema.learn(frame)
        variables = list(map(Variable, schema.columns, schema.arrays(frame).values()))
        used = [one for one in variables if not _obstacle(one)]
        if not any(one.gaps().any() for one in used):
            return cls(variables, {})
        levels = list(map(_levels, used))
        values = np.column_stack(list(map(_coded, used, levels)))
        found = impute(values, np.array(list(map(len, levels))), interval, seed)
        imputed = {used[at].name: _decoded(used[at], levels[at], one) for at, one in found.items()}
        return cls(variables, imputed)

    def put_into(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A copy of the table, whether typed or as written, with its gaps filled in its own way."""
        filled = frame.copy()
        for variable in self._filled():
            cells, place = frame[variable.name], frame.columns.get_loc(variable.name)
            values = as_cells(cells, variable, self.imputed[variable.name].values)
            filled.iloc[np.flatnonzero(variable.gaps()), place] = values
        return filled

    def confidence_columns(self, frame: pd.DataFrame) -> pd.DataFrame:
        """For each filled column, its cells' intervals or probabilities, and gaps elsewhere."""
        columns = {}
        for variable in self._filled():
            rows = np.flatnonzero(variable.gaps())
            for name, values in self._confidence(variable, frame[variable.name]).items():
                columns[f"{variable.name}_{name}"] = pd.Series(values, rows)
        return pd.DataFrame(columns, pd.RangeIndex(len(frame)))

    def filled(self, table: Table) -> Filled:
        frame = as_frame(table)
        names = table.columns if isinstance(table, pd.DataFrame) else frame.columns
        result, cells, left = self.put_into(frame), [], []
        for name, variable in zip(names, self.variables, strict=True):
            rows = np.flatnonzero(variable.gaps())
            if not len(rows):
                continue
            fields = {"row": frame.index[rows].to_flat_index(), "column": [name] * len(rows)}
            if variable.name in self.imputed:
                fields["value"] = result[variable.name].iloc[rows].to_numpy(object)
                fields |= self._confidence(variable, frame[variable.name])
            else:
                left.append(f"{name} ({_obstacle(variable)})")
            cells.append(
                pd.DataFrame(fields).set_axis(rows).reindex(columns=_CELL_FIELDS).astype(object)
            )
        listing = pd.concat(cells or [pd.DataFrame(columns=_CELL_FIELDS)]).sort_index(kind="stable")
        notes = [f"Left unfilled: {some_of(left)}."] if left else []
        if self.imputed and len(frame) > MAX_ROWS:
            notes.append(f"The gaps were filled by models of a random {MAX_ROWS:,} rows.")
        summary = [(len(one.values), one.error, one.guess_error) for one in self.imputed.values()]
        index = pd.Index(list(self.imputed), name="column")
        return Filled(
            result.to_numpy() if isinstance(table, np.ndarray) else result.set_axis(names, axis=1),
            listing.reset_index(drop=True).infer_objects(),
            pd.DataFrame(summary, index, ["gaps", "error", "guess_error"]),
            tuple(notes),
        )

    def _filled(self) -> list[Variable]:
        return [one for one in self.variables if one.name in self.imputed]

    def _confidence(self, variable: Variable, cells: pd.Series) -> dict[str, Any]:
        confidence = self.imputed[variable.name].confidence
        if confidence.ndim == 1:
            return {"probability": confidence}
        if variable.column.kind == "number" and not (
            variable.column.time_of_day or cells.dtype.kind == "m"
        ):
            return {"lower": confidence[:, 0], "upper": confidence[:, 1]}
        return {
            "lower": as_cells(cells, variable, confidence[:, 0]),
            "upper": as_cells(cells, variable, confidence[:, 1]),
        }


def _obstacle(variable: Variable) -> str | None:
    known = variable.known()
    if not len(known):
        return "empty"
    if variable.column.kind == "text":
        return "free text"
    return "too many values" if is_identifier(variable.column, known) else None


def _levels(variable: Variable) -> Labels:
    """The values of a category, or of a column that repeats only one or two; else none."""
    known = variable.known()
    values = np.unique(known)
    repeats = len(values) == 1 or (len(values) == 2 and len(known) > 3)
    return values if repeats or not variable.ordered else values[:0]


def _coded(variable: Variable, levels: Labels) -> Floats:
    if len(levels):
        return np.where(variable.gaps(), np.nan, np.searchsorted(levels, variable.values))
    low, high = np.quantile(variable.known(), [0.02, 0.98], method="nearest")
    margin = _FENCE * (high - low) or np.inf
    return variable.values.clip(low - margin, high + margin)


def _decoded(variable: Variable, levels: Labels, found: Imputed) -> Imputed:
    if len(levels):
        return replace(found, values=levels[found.values.astype(int)])
    values = rounded(variable, np.c_[found.values, found.confidence])
    ends = np.c_[values.min(axis=1), values.max(axis=1)]
    return replace(found, values=values[:, 0], confidence=ends)
