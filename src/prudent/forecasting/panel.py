"""Many series on one calendar, as matrices of series by periods."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd

from prudent.data.targets import require
from prudent.errors import TableError
from prudent.forecasting.periods import DAY, HOUR, Calendar, as_dates
from prudent.forecasting.reading.entries import Entries
from prudent.forecasting.reading.marks import Marks
from prudent.forecasting.reading.time_columns import TimeSpelling, read_times
from prudent.numerics.arrays import Bools, Floats, Ints, Labels, Shape
from prudent.tables import Column
from prudent.tables.frames import find_column, match_column
from prudent.tables.labels import match_labels

MAX_CELLS = 100_000_000
CLOCK_CHANGE_HOURS = 4  # Clocks go back before this hour of the night.


@dataclass(frozen=True)
class Panel:
    """What a long table said of each series and period.

    Attributes
    ----------
    time : the type of the times, under the name of their first column
    keys : the columns that name a series
    fixed_columns, known_columns : those that are constant in a series, and those known ahead
    attributes : each series' keys and fixed columns
    start : the calendar's number for the first period
    values : NaN where there was no row or no target, or where a mark sets the value aside
    listed : where there was a row, or where its absence is known to say nothing
    spelling : how times are written, unless as plain dates or numbers
    marks : the blemishes that were found
    waiting : the rows of periods that are not yet whole
    """

    calendar: Calendar
    time: Column
    keys: tuple[str, ...]
    fixed_columns: tuple[Column, ...]
    known_columns: tuple[Column, ...]
    attributes: dict[str, Labels]
    start: int
    values: Annotated[Floats, Shape("series", "periods")]
    listed: Annotated[Bools, Shape("series", "periods")]
    censored: Annotated[Bools, Shape("series", "periods")]
    known: Annotated[Floats, Shape("known", "series", "periods")]
    spelling: TimeSpelling | None = None
    marks: Marks = field(default_factory=Marks.none)
    waiting: Entries | None = None

    def __post_init__(self) -> None:
        names = {*self.keys, *(column.name for column in self.fixed_columns)}
        lengths = {len(values) for values in self.attributes.values()} | {len(self.values)}
        if names != set(self.attributes) or len(lengths) > 1:
            raise ValueError("each series needs its keys and fixed columns")
        if len(self.known) != len(self.known_columns):
            raise ValueError("each known column needs its values")
        series = [self.marks.series, *([] if self.waiting is None else [self.waiting.series])]
        inside = (self.marks.periods >= self.start) & (self.marks.periods < self.end)
        if not inside.all() or any(((s < 0) | (s >= len(self.values))).any() for s in series):
            raise ValueError("marks and waiting rows must lie in the panel")

    @property
    def end(self) -> int:
        """The calendar's number for the period after the last."""
        return self.start + self.values.shape[1]

    @property
    def time_columns(self) -> tuple[Column, ...]:
        """The types in which a table's reader should give the time columns."""
        if self.spelling is None:
            return (self.time,)
        return tuple(Column(name, "text") for name in self.spelling.names)

    def times_of(self, frame: pd.DataFrame, needed: Bools | bool = True) -> Floats:
        """Each row's time. It is NaN for a row that is not `needed` and lies in no period."""
        times = self.calendar.local(read_times(frame, self.time, self.spelling))
        held = self.calendar.holds(times)
        rule = f"this time lies in no {self.calendar.noun} of the history. Mend it, or fit again."
        require(frame[find_column(self.time.name, frame.columns)], held | ~np.array(needed), rule)
        return np.where(held, times, np.nan)

    def periods_of(self, frame: pd.DataFrame) -> Ints:
        return self.calendar.periods(self.times_of(frame))

    def known_in(self, frame: pd.DataFrame) -> Floats:
        """The rows' known columns: (known, rows)."""
        given = [c.array(frame[find_column(c.name, frame.columns)]) for c in self.known_columns]
        return np.array(given, dtype=float).reshape(len(given), len(frame))

    def with_series(self, frame: pd.DataFrame, periods: Ints) -> tuple[Self, Ints]:
        """This panel with the rows' new series and latest fixed columns, and each row's series."""
        groups, keys = group_rows(frame, self.keys)
        count, places = len(self.values), np.full(groups.max() + 1, -1 if self.keys else 0)
        if self.keys and count:
            labels = [pd.unique(self.attributes[key]) for key in self.keys]
            old, new = (
                pd.MultiIndex.from_arrays(
                    list(map(match_labels, map(given.get, self.keys), labels))
                )
                for given in (self.attributes, keys)
            )
            places = old.get_indexer(new)
        added = places < 0
        places[added] = count + np.arange(added.sum())
        attributes = {key: _joined(self.attributes[key], keys[key][added]) for key in self.keys}
        total, series = max(count, int(places.max()) + 1), places[groups]
        order = np.argsort(periods, kind="stable") if self.fixed_columns else None
        for column in self.fixed_columns:
            gap: Any = "" if column.kind in ("category", "text") else np.nan
            values = np.full(total, gap, dtype=object if gap == "" else float)
            values[:count] = self.attributes[column.name]
            if name := match_column(column.name, frame.columns):
                latest = frame[name].iloc[order].groupby(series[order]).last().dropna()
                read = column.typed if gap == "" else column.array
                values[latest.index] = [gap if cell is None else cell for cell in read(latest)]
            attributes[column.name] = values
        return self._resized(total, self.start, self.end, attributes), series

    def spanning(self, start: int, end: int) -> Self:
        """This panel, padded to hold these periods too."""
        start, end = min(start, self.start), max(end, self.end)
        if len(self.values) * (end - start) * (1 + len(self.known)) > MAX_CELLS:
            raise TableError(
                f"{len(self.values):,} series from {self.words(start)} to {self.words(end - 1)}, "
                f"by the {self.calendar.noun}, are more than {MAX_CELLS:,} values. Check those "
                "times, or give a longer frequency, fewer series or a shorter history."
            )
        return self._resized(len(self.values), start, end, self.attributes)

    def with_rows(self, rows: Entries) -> tuple[Self, Ints]:
        """This panel with these rows in place of what it held for their periods.

        Also gives for each row how many were added up in its cell.
        """
        periods = self.calendar.periods(rows.times)
        panel = self.spanning(int(periods.min()), int(periods.max()) + 1)
        cells = rows.series * panel.values.shape[1] + periods - panel.start
        cells, place = np.unique(cells, return_inverse=True)
        counts = np.bincount(place, ~np.isnan(rows.values)).astype(np.intp)
        sums = np.where(counts > 0, np.bincount(place, np.nan_to_num(rows.values)), np.nan)
        repeats = panel._repeated_hours(cells, counts)
        sums[repeats] /= 2
        counts[repeats] = 1
        panel.values.flat[cells], panel.listed.flat[cells] = sums, True
        panel.censored.flat[cells] = np.bincount(place, rows.censored) > 0
        for column, matrix, given in zip(self.known_columns, panel.known, rows.known, strict=True):
            summary = "mean" if column.kind == "number" else "max"
            matrix.flat[cells] = pd.Series(given).groupby(place).agg(summary)
        return panel, counts[place]

    def stamps(self, periods: Ints) -> pd.Index:
        """The periods' labels, on the local clock."""
        labels = self.calendar.labels(periods)
        if self.time.kind == "date":
            return as_dates(labels)
        whole = not (self.calendar.step % 1 or self.calendar.origin % 1)
        return pd.Index(labels.astype(np.int64) if whole else labels)

    def spelt(self, periods: Ints) -> dict[str, Any]:
        """The time columns for these periods, as the input wrote them."""
        if self.spelling is None:
            return {self.time.name: self.stamps(periods)}
        return self.spelling.write(self.calendar.labels(periods))

    def words(self, period: int) -> str:
        if self.spelling is not None:
            return self.spelling.words(self.calendar.labels(np.array([period]))[0])
        stamp = self.stamps(np.array([period]))[0]
        return str(stamp).removesuffix(" 00:00:00") if self.time.kind == "date" else f"{stamp:.8g}"

    def name(self, series: int) -> str:
        return " / ".join(str(self.attributes[key][series]) for key in self.keys) or "the series"

    def table(self, series: Ints, periods: Ints, known: Floats | None = None) -> pd.DataFrame:
        """The keys and times of some cells. With `known`, also their fixed and known columns."""
        columns: dict[str, Any] = {key: self.attributes[key][series] for key in self.keys}
        columns |= self.spelt(periods)
        if known is not None:
            columns |= {c.name: self.attributes[c.name][series] for c in self.fixed_columns}
            for column, values in zip(self.known_columns, known, strict=True):
                cells = values[series, periods - self.start]
                if column.kind == "category":
                    codes = np.nan_to_num(cells, nan=-1).astype(int)
                    cells = np.array([*column.levels, None, None], dtype=object)[codes]
                columns[column.name] = cells
        return pd.DataFrame(columns)

    def _repeated_hours(self, cells: Ints, counts: Labels) -> Bools:
        """The cells that hold two readings only because the clocks went back."""
        if self.calendar.seconds > HOUR:
            return np.zeros(len(cells), dtype=bool)
        starts = self.calendar.starts(self.start + cells % self.values.shape[1])
        repeats = (counts == 2) & (starts % DAY < CLOCK_CHANGE_HOURS * HOUR)
        return repeats & ~((counts > 1) & ~repeats).any()

    def _resized(self, series: int, start: int, end: int, attributes: dict[str, Labels]) -> Self:
        """A copy, so that `with_rows` may write to it."""
        room = (0, series - len(self.values)), (self.start - start, end - self.end)
        return replace(
            self,
            attributes=attributes,
            start=start,
            values=np.pad(self.values, room, constant_values=np.nan),
            listed=np.pad(self.listed, room),
            censored=np.pad(self.censored, room),
            known=np.pad(self.known, ((0, 0), *room), constant_values=np.nan),
        )


def group_rows(frame: pd.DataFrame, keys: tuple[str, ...]) -> tuple[Ints, dict[str, Labels]]:
    """Each row's series, numbered in the order of the keys, and each series' keys."""
    if not keys:
        return np.zeros(len(frame), dtype=np.intp), {}
    columns = [frame[find_column(key, frame.columns)] for key in keys]
    for cells in columns:
        rule = "every row must name its series. Fill it in, or remove the row."
        require(cells, cells.notna().to_numpy(), rule)
    grouped = frame.groupby(columns, observed=True)
    found = grouped.size().index
    labels = [np.asarray(found.get_level_values(place)) for place in range(len(keys))]
    plain = [
        each if each.dtype.kind in "iuf" else each.astype(str).astype(object) for each in labels
    ]
    return grouped.ngroup().to_numpy(), dict(zip(keys, plain, strict=True))


def _joined(old: Labels, new: Labels) -> Labels:
    if not len(old) or not len(new):
        return old if len(old) else new
    return np.concatenate([old, new], dtype=None if old.dtype == new.dtype else object)
