"""Held-out predictions that a policy keeps, to show what it would do with ordinary rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
import pandas as pd

from prudent.decisions import Costs, decide
from prudent.decisions.potential import with_support
from prudent.distributions import Categorical, Distribution, QuantileTable, Rounded
from prudent.distributions.flags import Flag
from prudent.errors import CostsError
from prudent.estimators.predictor import FitRecord
from prudent.numerics.arrays import Bools, Floats, Labels, Shape, random_rows
from prudent.numerics.levels import LEVELS
from prudent.prediction import Beliefs
from prudent.tables.frames import match_column

_SHARED_BY = 10
_LEVELS = LEVELS[::2]
_MAX_ROWS, _MAX_CELLS = 2000, 20_000  # 160 kB in a model file


@dataclass(frozen=True)
class HeldOutSample:
    """A sample of held-out beliefs. Of their rows it has only the columns that the costs use.

    Those are microaggregated, so that each value in a model file is shared by ten rows or more.

    Attributes
    ----------
    values : each row's class probabilities, or its quantiles
    labels : the classes; None for a number
    actions, unsupported : where actions change the outcome, those and where each is flagged. The
        `values` then hold all the rows for one action, then all for the next.
    """

    values: Annotated[Floats, Shape("beliefs", "width")]
    labels: Annotated[Labels, Shape("width")] | None
    columns: dict[str, Annotated[Labels, Shape("rows")]]
    actions: Annotated[Labels, Shape("actions")] | None = None
    unsupported: Annotated[Bools, Shape("rows", "actions")] | None = None

    def __post_init__(self) -> None:
        if not len(self.belief) or len(self.rows) * self._copies != len(self.values):
            raise ValueError("the sample needs a belief for each of some rows")

    @classmethod
    def of(cls, record: FitRecord, costs: Costs, earlier: Self | None) -> Self | None:
        """From a newly fitted model, or else an `earlier` sample; None if a column is lacking."""
        columns = costs.columns
        frame = record.reference.held_out_rows if record.reference else None
        if earlier and (kept := _select(earlier.rows, columns)) is not None:
            return replace(earlier, columns=_arrays(kept))
        if frame is None or record.held_out is None or record.responds or costs.targets:
            return None
        if (frame := _select(frame, columns)) is None:
            return None
        labels = record.outcome.labels
        size = min(_MAX_ROWS, _MAX_CELLS // len(_LEVELS if labels is None else labels) + 1)
        size = max(size // max(len(record.actions), 1), 2 * _SHARED_BY)
        # A row with a gap in a column of the costs cannot be decided.
        frame = frame[frame.notna().all(axis=1)]
        real = _without_rare_levels(frame.iloc[random_rows(len(frame), size, 0)])
        if len(real) < _SHARED_BY:
            return None
        frame = real.apply(_microaggregated) if columns else real
        by_action = record.held_out.beliefs or {None: record.held_out.belief}
        beliefs = [belief[frame.index.to_numpy()] for belief in by_action.values()]
        shift = 0.0
        if labels is None and (
            survived := match_column(record.roles.survived or "", frame.columns)
        ):
            shift = (frame[survived] - real[survived]).to_numpy()[:, None]
        values = np.vstack([_figures(belief) + shift for belief in beliefs])
        if not np.isfinite(values).all():
            return None
        actions = unsupported = None
        if record.actions:
            actions = np.array(list(by_action))
            unsupported = np.column_stack([b.flagged(Flag.UNSUPPORTED_ACTION) for b in beliefs])
        sample = cls(values, labels, _arrays(frame), actions, unsupported)
        if costs.quantity and columns:
            try:  # A blurred price may fall below its row's blurred cost.
                decide(sample.belief, costs.without("budget"), sample.rows)
            except CostsError:
                return None
        return sample

    @property
    def belief(self) -> Beliefs:
        """One distribution for each row; where actions change the outcome, by action."""
        beliefs = [self._distribution(part) for part in np.split(self.values, self._copies)]
        if self.actions is None or self.unsupported is None:
            return beliefs[0]
        return with_support(self.actions.tolist(), beliefs, self.unsupported)

    @property
    def rows(self) -> pd.DataFrame:
        return pd.DataFrame(self.columns, pd.RangeIndex(len(self.values) // self._copies))

    @property
    def _copies(self) -> int:
        return 1 if self.actions is None else len(self.actions)

    def _distribution(self, values: Floats) -> Distribution:
        if self.labels is not None:
            return Categorical(values, self.labels)
        table = QuantileTable(_LEVELS, values)
        return Rounded(table) if (values % 1 == 0).all() else table


def _figures(belief: Distribution) -> Floats:
    return belief.probabilities if isinstance(belief, Categorical) else belief.quantiles(_LEVELS)


def _select(frame: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame | None:
    found = [match_column(name, frame.columns) for name in columns]
    return None if None in found else frame[list(dict.fromkeys(found))]


def _without_rare_levels(frame: pd.DataFrame) -> pd.DataFrame:
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        frame = frame[frame.groupby(name, observed=True)[name].transform("size") >= _SHARED_BY]
    return frame


def _microaggregated(cells: pd.Series) -> pd.Series:
    """Numbers as the means of runs of at least ten neighbours. Equal values stay together."""
    if cells.dtype.kind not in "iuf":
        return cells
    values, codes, counts = np.unique(cells.to_numpy(float), False, True, True)
    runs, run, held = np.empty(len(values), dtype=np.intp), 0, 0
    for place, count in enumerate(counts):
        if held >= _SHARED_BY:
            run, held = run + 1, 0
        runs[place], held = run, held + count
    if held < _SHARED_BY:
        runs[runs == run] = max(run - 1, 0)
    means = pd.Series(values[codes], cells.index).groupby(runs[codes]).transform("mean")
    return means.round() if (values % 1 == 0).all() else means.round(10)


def _arrays(frame: pd.DataFrame) -> dict[str, Labels]:
    return {
        name: cells.to_numpy(float) if cells.dtype.kind in "iufb" else cells.map(str).to_numpy("O")
        for name, cells in frame.items()
    }
