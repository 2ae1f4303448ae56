"""From a whole export, with its future rows, to a forecaster and the rows to forecast."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from prudent.data import Roles
from prudent.errors import CostsError, PrudentError, TableError
from prudent.forecasting import intake
from prudent.forecasting.forecaster import Forecaster
from prudent.forecasting.future import Future, localised
from prudent.forecasting.history import Rows
from prudent.forecasting.intake import as_names
from prudent.forecasting.panel import Panel, group_rows
from prudent.forecasting.reading.time_columns import learn_time, read_times
from prudent.forecasting.reading.total_rows import without_totals
from prudent.forecasting.reading.wide import lengthened
from prudent.numerics.arrays import Bools, Ints, Table
from prudent.phrases import listed
from prudent.tables.frames import as_frame, find_column


@dataclass(frozen=True)
class Prepared:
    """A forecaster that has an export as its history, and what it is to forecast.

    Attributes
    ----------
    rows : the steps of each series to be forecast, with its keys, fixed and known columns
    series : each row's place in the panel
    asked : false for the rows after the last that the export had for the series' future
    notes : sentences on the rows; those on the history are the model's `notes_`
    """

    model: Forecaster
    rows: pd.DataFrame
    series: Ints
    asked: Bools
    notes: list[str]


def prepare(
    model: Forecaster,
    table: Table,
    target: str | None = None,
    *,
    censored: str | None = None,
    ignore: Sequence[str] = (),
    wide: bool = False,
    priced: Collection[str] = (),
    by: Collection[str] = (),
) -> Prepared:
    """Fit the model or, if it is fitted, give it the table as more history.

    The rows will have the columns that costs read, `priced`, and those to add up `by`. The other
    arguments are those of `forecast_table`.
    """
    frame, fitted = as_frame(table), "panel_" in vars(model)
    if not (target := target or (model.target_name_ if fitted else None)):
        raise PrudentError("Name the target: the column to forecast.")
    time, series = as_names(model.time, "time"), as_names(model.series, "series")
    notes: list[str] = []
    if wide:
        frame, series, notes = lengthened(frame, time, target, series, ignore)
        model.series = model.series if fitted else series
    censored = censored or (model.roles_.censored if fitted else None)
    roles = Roles(target, tuple(ignore), censored=censored).among(frame.columns)
    clocks = [find_column(name, frame.columns) for name in time]
    frame, said = without_totals(frame, find_column(target, frame.columns), clocks)
    y, mask = frame[roles.target], roles.arguments(frame).get("censored")
    keys = tuple(find_column(name, frame.columns) for name in series)
    if roles.target in (*time, *keys, *as_names(model.known, "known")):
        raise PrudentError(f"{roles.target!r} is the target, so it can have no other role.")
    present = {*frame.columns, *(model.panel_.attributes if fitted else ())}
    priced, by = ({find_column(name, present) for name in names} for names in (priced, by))
    if roles.target in priced:
        raise CostsError(f"The costs use the target {roles.target!r}. Write outcome in its place.")
    if clash := sorted(priced.intersection(roles.ignore)):
        raise CostsError(f"The costs use {clash[0]!r}, so it cannot be ignored.")
    if roles.target in by:
        raise PrudentError(f"{roles.target!r} is the target, so the sums cannot be by it.")
    X = frame.drop(columns=[roles.target, *roles.ignore])
    if not fitted:
        if model.known is None:
            hidden = roles.needed(frame.columns) - priced
            model.known = _known_columns(X, y, clocks, keys, hidden, priced | by)
        model.fit(X, y, censored=mask)
    elif y.notna().any():
        model.update(X, y, censored=mask)
    model.roles_ = replace(model.roles_, censored=censored)
    return _ahead(model, frame, y, priced | by, notes + said)


def _known_columns(
    X: pd.DataFrame,
    y: pd.Series,
    clocks: Sequence[str],
    keys: tuple[str, ...],
    hidden: set[str],
    needed: set[str],
) -> list[str]:
    """The columns that change over time, and that the future rows fill in."""
    if not (others := [name for name in X.columns if name not in (*clocks, *keys, *hidden)]):
        return []
    times, seen = read_times(X, *learn_time(X, clocks)), y.notna().to_numpy()
    ahead, series = X[times > times[seen].max(initial=-np.inf)], group_rows(X, keys)[0]
    changing = intake.varying(X, series, intake.with_a_past(X, series, times, seen, others))
    given = [name for name in changing if ahead[name].notna().any()]
    if lacking := sorted(needed.intersection(changing).difference(given)):
        raise CostsError(
            f"The costs or the sums use {lacking[0]!r}, which changes over time. Give its future "
            "values, in rows with an empty target after the last observation."
        )
    return [name for name in given if X[name].dtype.kind != "M"]


def _ahead(
    model: Forecaster, frame: pd.DataFrame, y: pd.Series, needed: set[str], notes: list[str]
) -> Prepared:
    panel, horizon = model.panel_, model.horizon_
    times = panel.times_of(frame, False)
    steps = np.zeros(len(frame), dtype=np.int64)
    steps[~np.isnan(times)] = panel.calendar.periods(times[~np.isnan(times)]) - panel.end + 1
    given = (steps > 0) & (steps <= horizon)
    names = listed([repr(column.name) for column in panel.known_columns])
    advice = (
        f"Give {names} for each {panel.calendar.noun} from {panel.words(panel.end)} to "
        f"{panel.words(panel.end + horizon - 1)}, in rows with an empty {y.name!r}."
    )
    if names and not given.any():
        raise TableError(f"The table has no rows for the future. {advice}")
    ahead = Future.of(
        panel, model.assumed_, frame[given] if given.any() else model.future(), horizon
    )
    active, series = np.flatnonzero(ahead.history.active[:, -1]), np.unique(ahead.series)
    if not names:
        series = np.union1d(series, active)
    elif len(left := np.setdiff1d(active, series)):
        notes.append(
            f"Not forecast, as they have no rows for the future: {len(left):,} series, such as "
            f"{panel.name(left[0])}."
        )
    last = np.zeros(len(ahead.panel.values), dtype=np.int64)
    if given.any():
        np.maximum.at(last, ahead.series, ahead.steps * y[given].isna().to_numpy())
    rows = Rows.of_windows(series, np.full(len(series), panel.end), horizon)
    asked = (rows.step <= last[rows.series]) | (last[rows.series] == 0)
    if names and last.max() == horizon:  # Some series end sooner than the others.
        rows, asked = Rows(*(each[asked] for each in rows)), asked[asked]
    wide = ahead.panel.spanning(panel.start, panel.end + horizon)
    table = localised(wide.table(rows.series, rows.target, wide.known), panel)
    series, targets, asked = (each[table.index] for each in (rows.series, rows.target, asked))
    if names and not (present := wide.listed[series, targets - panel.start]).all():
        where = f"{wide.name(series[present.argmin()])} at {panel.words(targets[present.argmin()])}"
        raise TableError(f"There is no row for {where}. {advice}")
    if later := int((steps > horizon).sum()):
        notes.append(f"Rows beyond the horizon, left out: {later:,}.")
    table = table.reset_index(drop=True)
    for name in sorted(needed.difference(table.columns)):
        table[name] = _latest(wide, frame, name, steps, series, targets - panel.end + 1)
    return Prepared(model, table, series, asked, notes)


def _latest(
    panel: Panel, frame: pd.DataFrame, name: str, steps: Ints, series: Ints, ahead: Ints
) -> pd.Series:
    """A column that the model does not use: its value at each step, or else the series' nearest."""
    given = frame[name].notna().to_numpy()
    if not given.any():
        raise TableError(f"Column {name!r} is empty. Fill it in for each series.")
    places = panel.with_series(frame.loc[given, list(panel.keys)], steps[given])[1]
    values = pd.DataFrame(
        {"series": places, "step": steps[given], "value": frame[name][given].array}
    )
    wanted = pd.DataFrame({"series": series, "step": ahead}).sort_values("step", kind="stable")
    values = values.astype(wanted.dtypes).sort_values("step", kind="stable")
    found = pd.merge_asof(wanted, values, on="step", by="series", direction="nearest")
    return found["value"].set_axis(wanted.index).sort_index()
