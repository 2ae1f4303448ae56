"""From an export to a table of forecasts or orders, in one call."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from prudent.decisions import Costs, decide, prediction_table
from prudent.decisions.costs import as_costs
from prudent.distributions import Distribution
from prudent.errors import CostsError, PrudentError
from prudent.forecasting.fans import FAN_LEVELS, Band, Fan
from prudent.forecasting.forecaster import Forecaster
from prudent.forecasting.future import Future
from prudent.forecasting.intake import as_names
from prudent.forecasting.reading.export import Prepared, prepare
from prudent.forecasting.verdict import ForecastVerdict
from prudent.notebook import Displayed, Listing
from prudent.numerics.arrays import Ints, Table
from prudent.numerics.settings import check_share
from prudent.phrases import counted, listed
from prudent.tables.frames import find_column
from prudent.totals.totals import total as add_up


@dataclass(frozen=True, repr=False)
class Forecast(Displayed):
    """`table` has a row for each series and step or, for totals, for each sum."""

    table: pd.DataFrame
    verdict: ForecastVerdict
    notes: list[str]

    def _display(self) -> list[str | Listing]:
        return [*self.verdict.sentences(), *self.notes, Listing("Forecasts", self.table)]

    def __repr__(self) -> str:
        return "\n".join([*self.verdict.sentences(), *self.notes])


def forecast_table(
    model: Forecaster,
    table: Table,
    target: str | None = None,
    costs: Any = None,
    *,
    total: bool = False,
    by: str | Sequence[str] | None = None,
    wide: bool = False,
    censored: str | None = None,
    ignore: Sequence[str] = (),
    interval: float = 0.9,
    quantiles: Sequence[float] = (),
) -> Forecast:
    """Fit the model or, if it is fitted, give it the table as more history; then forecast.

    Rows with an empty target after the last observation carry the known columns. Unless the model
    names those, they are the columns that such rows fill in.

    Parameters
    ----------
    target, censored : str
        A column, and a formula that is true where it is only a lower bound. A fitted model
        remembers both.
    costs : Costs, optional
        Adds the quantity or action with the least expected cost.
    total : bool
        One row for each series, of its sum over the horizon. Costs read the first step's columns.
    by : str or list of str, optional
        One row for each combination of these columns, summed over all other series and steps.
    wide : bool
        The table has a column for each period. `target` and the model's `time` then name nothing
        in it, but what its cells and its periods are to be called.
    interval, quantiles
        As for `prediction_table`.
    """
    check_share("interval", interval)
    costs = None if costs is None else as_costs(costs).for_outcome(None)
    by = as_names(by, "by")
    roles = {"priced": costs.columns if costs else (), "by": by, "ignore": ignore}
    prepared = prepare(model, table, target, censored=censored, wide=wide, **roles)
    return tabulate(prepared, costs, total=total, by=by, interval=interval, quantiles=quantiles)


def tabulate(
    prepared: Prepared,
    costs: Costs | None,
    *,
    total: bool,
    by: Sequence[str],
    interval: float,
    quantiles: Sequence[float],
) -> Forecast:
    """The second half of `forecast_table`."""
    model, notes = prepared.model, list(prepared.notes)
    kept = prepared.asked if total or by else np.ones(len(prepared.rows), dtype=bool)
    rows, series = prepared.rows[kept].reset_index(drop=True), prepared.series[kept]
    priced = {find_column(name, rows.columns) for name in costs.columns} if costs else set()
    outlook = model.outlook(rows)
    belief = steps = outlook.steps()
    held = {*model.panel_.attributes, *model.schema_.names}
    if pastless := sorted(priced - held):
        notes.append(
            f"The backtests are not priced, as the costs use {listed(list(map(repr, pastless)))}, "
            "of which the history holds no past values."
        )
    verdict = model.verdict(None if by or pastless else costs, total=total and not by)
    verdict = replace(
        verdict,
        largest=tuple(_with_forecast(fan, outlook.ahead, steps) for fan in verdict.largest),
        worst=tuple(_with_forecast(fan, outlook.ahead, steps) for fan in verdict.worst),
    )
    if by:
        rows, belief, said = _sums(model, rows, by, priced, total)
        notes += [*said, "The verdict is of each series and step, not of the sums."]
    elif total:
        rows, belief = _first_steps(model, rows, series, priced), outlook.totals()
    results, attrs = prediction_table(belief, interval, quantiles), {}
    if costs is not None:
        chosen = decide(belief, costs, rows)
        attrs = chosen.attrs
        notes += attrs["notes"]
        results = pd.concat(
            [chosen.drop(columns=results.columns, errors="ignore"), results], axis=1
        )
    rows.columns = [f"{name} (input)" if name in results else name for name in rows]
    output = pd.concat([rows, results], axis=1)
    output.attrs = attrs
    if flagged := int((belief.status != "ok").sum()):
        notes.append(f"The status column marks {counted(flagged, 'row')} for a second look.")
    return Forecast(output, verdict, [*model.notes_, *notes])


def _first_steps(
    model: Forecaster, rows: pd.DataFrame, series: Ints, priced: set[str]
) -> pd.DataFrame:
    """Each series' first row, with the time of its last."""
    times = [column.name for column in model.panel_.time_columns]
    unused = [column.name for column in model.panel_.known_columns if column.name not in priced]
    grouped = rows.groupby(series, sort=False)
    first = grouped.head(1).drop(columns=unused).reset_index(drop=True)
    for name in reversed(times):
        first.insert(
            first.columns.get_loc(times[-1]) + 1, f"last {name}", grouped[name].last().array
        )
    return first


def _sums(
    model: Forecaster, rows: pd.DataFrame, by: Sequence[str], priced: set[str], total: bool
) -> tuple[pd.DataFrame, Distribution, list[str]]:
    """A row for each combination of the columns, the distribution of its sum, and notes."""
    names = list(dict.fromkeys(find_column(name, rows.columns) for name in by))
    if total and set(names) >= {column.name for column in model.panel_.time_columns}:
        raise PrudentError(
            "A total is over all the steps, so it cannot be by the time. Leave out one of the two."
        )
    # In order of first appearance, as Jan-25 does not sort after Dec-24.
    groups = rows.groupby(names, sort=False, dropna=False, observed=True).ngroup().to_numpy()
    extra = sorted(priced.difference(names))
    for name in extra:
        if (rows[name].groupby(groups).nunique(dropna=False) > 1).any():
            raise CostsError(
                f"The costs use {name!r}, which differs within a sum. Add up by it too."
            )
    sums = add_up(model, rows, groups)
    first = rows.iloc[np.unique(groups, return_index=True)[1]]
    return first[[*names, *extra]].reset_index(drop=True), sums, sums.notes


def _with_forecast(fan: Fan, ahead: Future, belief: Distribution) -> Fan:
    if not (own := ahead.series == fan.series).any():
        return fan
    last = ahead.panel.start + ahead.history.periods - 1
    times = ahead.panel.stamps(last + ahead.steps[own]).to_numpy()
    return replace(fan, forecast=Band(times, belief[own].quantiles(FAN_LEVELS)))
