"""From an export to a table of forecasts or orders, in one call."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from prudent.data import Roles
from prudent.decisions import Costs, decide, prediction_table
from prudent.decisions.costs import as_costs
from prudent.distributions import Distribution
from prudent.errors import CostsError, PrudentError, TableError
from prudent.forecasting import intake
from prudent.forecasting.forecaster import Forecaster
from prudent.forecasting.future import Future, localised
from prudent.forecasting.history import Rows
from prudent.forecasting.intake import as_names
from prudent.forecasting.panel import group_rows, read_times
from prudent.forecasting.verdict import FAN_LEVELS, Band, Fan, ForecastVerdict
from prudent.notebook import Displayed, Listing
from prudent.numerics.arrays import Ints, Table
from prudent.numerics.settings import check_share
from prudent.phrases import counted, listed
from prudent.tables.frames import as_frame, find_column


@dataclass(frozen=True, repr=False)
class Forecast(Displayed):
    """`table` has a row for each series and step or, for totals, for each series."""

    table: pd.DataFrame
    verdict: ForecastVerdict
    notes: list[str]

    def _display(self) -> list[str | Listing]:
        return [*self.verdict.sentences(), *self.notes, Listing("Forecasts", self.table)]

    def __repr__(self) -> str:
        return "\n".join([*self.verdict.sentences(), *self.notes])


@dataclass(frozen=True)
class Prepared:
    """A forecaster that has an export as its history, and what it is to forecast.

    Attributes
    ----------
    rows : every step of each series to be forecast, with its keys, fixed and known columns
    series : each row's place in the panel
    notes : sentences on the rows; those on the history are the model's `notes_`
    """

    model: Forecaster
    rows: pd.DataFrame
    series: Ints
    notes: list[str]


def prepare(
    model: Forecaster,
    table: Table,
    target: str | None = None,
    *,
    censored: str | None = None,
    ignore: Sequence[str] = (),
    priced: Collection[str] = (),
) -> Prepared:
    """Fit the model or, if it is fitted, give it the table as more history.

    `priced` names the table's columns that costs will read. The rest is as for `forecast_table`.
    """
    frame, fitted = as_frame(table), "panel_" in vars(model)
    if not (target := target or (model.target_name_ if fitted else None)):
        raise PrudentError("Name the target: the column to forecast.")
    censored = censored or (model.roles_.censored if fitted else None)
    roles = Roles(target, tuple(ignore), censored=censored).among(frame.columns)
    y, mask = frame[roles.target], roles.arguments(frame).get("censored")
    keys = tuple(find_column(name, frame.columns) for name in as_names(model.series, "series"))
    if roles.target in (model.time, *keys, *as_names(model.known, "known")):
        raise PrudentError(f"{roles.target!r} is the target, so it can have no other role.")
    present = {*frame.columns, *(model.panel_.attributes if fitted else ())}
    priced = {find_column(name, present) for name in priced}
    if roles.target in priced:
        raise CostsError(f"The costs use the target {roles.target!r}. Write outcome in its place.")
    if clash := sorted(priced.intersection(roles.ignore)):
        raise CostsError(f"The costs use {clash[0]!r}, so it cannot be ignored.")
    X = frame.drop(columns=[roles.target, *roles.ignore])
    if not fitted:
        if model.known is None:
            hidden = roles.needed(frame.columns) - priced
            model.known = _known_columns(X, y, model.time, keys, hidden, priced)
        model.fit(X, y, censored=mask)
    elif y.notna().any():
        model.update(X, y, censored=mask)
    model.roles_ = replace(model.roles_, censored=censored)
    return Prepared(model, *_rows_ahead(model, X, y))


def forecast_table(
    model: Forecaster,
    table: Table,
    target: str | None = None,
    costs: Any = None,
    *,
    total: bool = False,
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
    interval, quantiles
        As for `prediction_table`.
    """
    check_share("interval", interval)
    costs = None if costs is None else as_costs(costs).for_outcome(None)
    priced = costs.columns if costs else ()
    prepared = prepare(model, table, target, censored=censored, ignore=ignore, priced=priced)
    return tabulate(prepared, costs, total=total, interval=interval, quantiles=quantiles)


def tabulate(
    prepared: Prepared,
    costs: Costs | None,
    *,
    total: bool,
    interval: float,
    quantiles: Sequence[float],
) -> Forecast:
    """The second half of `forecast_table`."""
    model, rows, series = prepared.model, prepared.rows.copy(), prepared.series
    notes = list(prepared.notes)
    priced = {find_column(name, rows.columns) for name in costs.columns} if costs else set()
    prediction = model.outlook(rows)
    belief = steps = prediction.steps()
    verdict = model.verdict(costs, total=total)
    drawn = {
        part: tuple(
            _with_forecast(fan, model, rows, series, steps) for fan in getattr(verdict, part)
        )
        for part in ("largest", "worst")
    }
    if total:
        belief, time = prediction.totals(), model.panel_.time.name
        last = rows.groupby(series, sort=False)[time].last().array
        unused = [column.name for column in model.panel_.known_columns if column.name not in priced]
        rows = rows.groupby(series, sort=False).head(1).drop(columns=unused).reset_index(drop=True)
        rows.insert(rows.columns.get_loc(time) + 1, f"last {time}", last)
    results = prediction_table(belief, interval, quantiles)
    if costs is not None:
        chosen = decide(belief, costs, rows)
        notes += chosen.attrs["notes"]
        results = pd.concat(
            [chosen.drop(columns=results.columns, errors="ignore"), results], axis=1
        )
    rows.columns = [f"{name} (input)" if name in results else name for name in rows]
    output = pd.concat([rows, results], axis=1)
    output.attrs = chosen.attrs if costs is not None else {}
    if flagged := int((belief.status != "ok").sum()):
        notes.append(f"The status column marks {counted(flagged, 'row')} for a second look.")
    return Forecast(output, replace(verdict, **drawn), [*model.notes_, *notes])  # type: ignore[arg-type]


def _known_columns(
    X: pd.DataFrame,
    y: pd.Series,
    time: str,
    keys: tuple[str, ...],
    hidden: set[str],
    priced: set[str],
) -> list[str]:
    clock, seen = intake.time_column(X, time), y.notna().to_numpy()
    times = read_times(clock, X[clock.name])
    ahead = X[times > times[seen].max(initial=-np.inf)]
    others = [name for name in X.columns if name not in (clock.name, *keys, *hidden)]
    changing = intake.varying(X, group_rows(X, keys)[0], others)
    given = [name for name in changing if ahead[name].notna().any()]
    if lacking := sorted(priced.intersection(changing).difference(given)):
        raise CostsError(
            f"The costs use {lacking[0]!r}, which changes over time. Give its future values, in "
            "rows with an empty target after the last observation."
        )
    return [name for name in given if X[name].dtype.kind != "M"]


def _rows_ahead(
    model: Forecaster, X: pd.DataFrame, y: pd.Series
) -> tuple[pd.DataFrame, Ints, list[str]]:
    """Every step of each series to be forecast, with its columns; each row's series; and notes."""
    panel, horizon, notes = model.panel_, model.horizon_, []
    periods = panel.calendar.periods(panel.times_of(X))
    given = X[(periods >= panel.end) & (periods < panel.end + horizon)]
    names = listed([repr(column.name) for column in panel.known_columns])
    advice = (
        f"Give {names} for each {panel.calendar.noun} from {panel.words(panel.end)} to "
        f"{panel.words(panel.end + horizon - 1)}, in rows with an empty {y.name!r}."
    )
    if names and not len(given):
        raise TableError(f"The table has no rows for the future. {advice}")
    ahead = Future.of(panel, model.assumed_, given if len(given) else model.future(), horizon)
    active, series = np.flatnonzero(ahead.history.active[:, -1]), np.unique(ahead.series)
    if not names:
        series = np.union1d(series, active)
    elif len(left := np.setdiff1d(active, series)):
        notes.append(
            f"Not forecast, as they have no rows for the future: {len(left):,} series, such as "
            f"{panel.name(left[0])}."
        )
    rows = Rows.of_windows(series, np.full(len(series), panel.end), horizon)
    wide = ahead.panel.spanning(panel.start, panel.end + horizon)
    table = localised(wide.table(rows.series, rows.target, wide.known), panel)
    series, targets = rows.series[table.index], rows.target[table.index]
    if names and not (present := wide.listed[series, targets - panel.start]).all():
        where = f"{wide.name(series[present.argmin()])} at {panel.words(targets[present.argmin()])}"
        raise TableError(f"There is no row for {where}. {advice}")
    if later := int((periods >= panel.end + horizon).sum()):
        notes.append(f"Rows beyond the horizon, left out: {later:,}.")
    return table.reset_index(drop=True), series, notes


def _with_forecast(
    fan: Fan, model: Forecaster, rows: pd.DataFrame, series: Ints, belief: Distribution
) -> Fan:
    if not (own := series == fan.series).any():
        return fan
    times = rows[model.panel_.time.name][own]
    times = times.dt.tz_localize(None) if model.panel_.time.zone else times
    return replace(fan, forecast=Band(times.to_numpy(), belief[own].quantiles(FAN_LEVELS)))
