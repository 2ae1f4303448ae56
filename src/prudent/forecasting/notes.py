"""Sentences on a forecaster's history."""

import numpy as np

from prudent.errors import warn
from prudent.forecasting.history import History
from prudent.forecasting.panel import Panel
from prudent.forecasting.reading.marks import Cause
from prudent.phrases import counted, listed

_NAMED_SERIES = 3
_NAMED_BY = {
    **dict.fromkeys([Cause.WILD_VALUE, Cause.ADDED_ROWS], "at"),
    **dict.fromkeys([Cause.OLD_UNIT, Cause.BEFORE_LAUNCH], "up to"),
}
_SHORT_SHARE, _COMPARED = 0.7, 6  # A last total this far under all of so many others is suspect.


def describe(panel: Panel, history: History, notes: list[str]) -> list[str]:
    """What the history holds, then the `notes` from reading it, then what was assumed."""
    assumed = history.assumed
    season = f", with a season of {assumed.season}" * (assumed.season > 1)
    used = [f"{column.name!r} (known ahead)" for column in panel.known_columns]
    used += [repr(column.name) for column in panel.fixed_columns if len(panel.values) > 1]
    notes = [
        f"The history is {len(panel.values):,} series over "
        f"{counted(history.periods, panel.calendar.noun)}, from {panel.words(panel.start)} to "
        f"{panel.words(panel.end - 1)}{season}. The target is {assumed.kind.describe()}.",
        *([f"The forecasts also use {listed(used)}."] if used else []),
        *notes,
        *blemish_notes(panel),
        *assumed.notes(panel),
        *short_last_period(panel, assumed.season),
    ]
    if len(ended := np.flatnonzero(~history.active[:, -1] & panel.listed.any(axis=1))):
        notes.append(
            f"Taken to have ended, and forecast only if rows ask for them: {len(ended):,} "
            f"series, such as {listed([panel.name(each) for each in ended[:_NAMED_SERIES]])}."
        )
    return notes


def blemish_notes(panel: Panel) -> list[str]:
    """A sentence for each kind of blemish, which names the latest few."""
    notes = []
    for cause in Cause:
        marks = panel.marks.take(panel.marks.causes == cause)
        word = _NAMED_BY.get(cause, "from")
        if word == "up to":
            marks = marks.take(np.diff(marks.series, append=-1) != 0)
        elif word == "from":
            same = np.diff(marks.series, prepend=-1) == 0
            marks = marks.take(~same | (np.diff(marks.periods, prepend=0) != 1))
        places = []
        for mark in np.argsort(-marks.periods, kind="stable")[:_NAMED_SERIES]:
            value = f"{marks.values[mark]:.12g} for " if cause is Cause.WILD_VALUE else ""
            time = panel.words(marks.periods[mark])
            places.append(f"{value}{panel.name(marks.series[mark])} {word} {time}")
        if more := len(marks.series) - len(places):
            places.append(f"{more:,} more")
        if places and cause is not Cause.REPEATED_ROWS:  # Those are named by their line.
            notes.append(f"In some series {cause.words}: {listed(places)}.")
    return notes


def short_last_period(panel: Panel, season: int) -> list[str]:
    """Warn if the last period's total is so low that the export may have cut it short."""
    lags = np.r_[1 : _COMPARED + 1, season * np.arange(1, 4)]
    lags = lags[lags < panel.values.shape[1]]
    # A series whose last value is already taken as unknown is in none of the totals.
    values = panel.values[~(np.isnan(panel.values[:, -1]) & panel.listed[:, -1])]
    last, earlier = np.nansum(values[:, -1]), np.nansum(values[:, -1 - lags], axis=0)
    # Small counts are often low by chance.
    if (
        not 0
        <= last
        < min(_SHORT_SHARE * earlier.min(), earlier.min() - 3 * earlier[:_COMPARED].std())
    ):
        return []
    message = (
        f"The total for {panel.words(panel.end - 1)} is far below the recent ones. It is taken as "
        f"it stands; if that {panel.calendar.noun} was only partly over, empty its targets."
    )
    warn(message)
    return [message]
