"""Time as planners write it: read rightly and written back, or refused with advice that works."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from prudent import PrudentError
from prudent.cli.forecast import Forecasting
from prudent.cli.options import Reading
from prudent.forecasting import Forecaster

AHEAD = 14
GERMAN = ["Jan", "Feb", "Mrz", "Apr", "Mai", "Jun", "Jul", "Aug", "Sep", "Okt", "Nov", "Dez"]
FRENCH = [
    *("janv.", "févr.", "mars", "avr.", "mai", "juin"),
    *("juil.", "août", "sept.", "oct.", "nov.", "déc."),
]
SPANISH = ["ene", "feb", "mar", "abr", "may", "jun", "jul", "ago", "sep", "oct", "nov", "dic"]

# A frequency, and how to write a time `t` with the ISO week `w`.
SPELLINGS = [
    *(
        ("QS", form)
        for form in [
            *("{t.year}Q{t.quarter}", "{t.year}-Q{t.quarter}", "{t.year} Q{t.quarter}"),
            *("Q{t.quarter} {t.year}", "Q{t.quarter}-{t.year}", "Q{t.quarter}/{t:%y}"),
            *("Q{t.quarter} '{t:%y}", "{t.quarter}Q{t:%y}", "{t.quarter}Q{t.year}"),
            *("{t:%y}Q{t.quarter}", "{t.year}q{t.quarter}", "{t.year}.{t.quarter}"),
            *("{t.year}{t.quarter}", "{t.year}-{t.quarter}", "FY{t:%y} Q{t.quarter}"),
            *("Q{t.quarter} FY{t.year}", "Qtr {t.quarter} {t.year}", "{t.year}-T{t.quarter}"),
            *("{t.year}K{t.quarter}", "{t.year}-{next:02} Q{t.quarter}", "{t:%Y-%m}", "{t:%b-%y}"),
        ]
    ),
    *(
        ("MS", form)
        for form in [
            *("{t:%Y-%m}", "{t:%Y/%m}", "{t:%Y%m}", "{t:%Y.%m}", "{t.year}-{t.month}"),
            *("{t.year}{t.month}", "{t:%YM%m}", "{t.year}m{t.month}", "{t:%m.%Y}", "{t:%m/%Y}"),
            *("{t.month}/{t.year}", "{t:%m-%Y}", "{t:%m%Y}", "{t:%y%m}", "{t:%m/%y}"),
            *("{t:%y-%m}", "{t:%b-%y}", "{t:%b %y}", "{t:%b%y}", "{t:%b %Y}", "{t:%B %Y}"),
            *("{t:%Y %b}", "{t:%Y-%b}", "{t:%y-%b}", "{t:%b '%y}", "{t:%B, %Y}", "{upper}-{t:%y}"),
            *("{german} {t.year}", "{french} {t.year}", "{spanish}-{t:%y}", "{t:%Y-P%m}"),
            *("{t.year}年{t.month}月", "{t:%d/%m/%Y}", "{t:%m/%d/%Y}", "{t:%Y%m%d}", "{serial}"),
        ]
    ),
    *(
        ("W-MON", form)
        for form in [
            *("{w.year}-W{w.week:02}", "{w.year}W{w.week:02}", "{w.year}{w.week:02}"),
            *("{w.year}-{w.week:02}", "{w.year}w{w.week}", "W{w.week:02} {w.year}"),
            *("Week {w.week} {w.year}", "KW {w.week:02}/{w.year}", "{w.week:02}.{w.year}"),
            *("{w.year}.{w.week:02}", "{short}{w.week:02}", "{short}W{w.week:02}"),
            *("w/c {t:%d/%m/%Y}", "{t:%d-%b-%y}", "Week {n}"),
        ]
    ),
    *(
        ("YS", form)
        for form in ["{t.year}", "FY{t.year}", "FY{t:%y}", "{t.year}-{next:02}", "{t:%y}/{next:02}"]
    ),
    ("6MS", "{t.year}H{half}"),
    ("6MS", "H{half} {t.year}"),
    *(("D", form) for form in ["{t:%d.%m.%Y}", "{t:%Y%m%d}", "{serial}", "{unix}", "d_{n}"]),
    ("D", "{t:%b} {t.day}, {t.year}"),
    ("h", "{t:%Y%m%d%H}"),
    ("h", "{t:%d.%m.%Y %H:%M}"),
]
SEASONS = {"QS": 4, "MS": 12, "W-MON": 52, "YS": 1, "6MS": 2, "D": 7, "h": 24}
STARTS = {"YS": "1985-01-01", "6MS": "1995-01-01", "QS": "2010-01-01"}


def written(frequency, form, count):
    times = pd.date_range(STARTS.get(frequency, "2020-09-01"), periods=count, freq=frequency)
    return [
        form.format(
            t=t,
            w=t.isocalendar(),
            n=n,
            short=t.isocalendar().year % 100,
            next=(t.year + 1) % 100,
            half=1 + t.month // 7,
            upper=f"{t:%b}".upper(),
            german=GERMAN[t.month - 1],
            french=FRENCH[t.month - 1],
            spanish=SPANISH[t.month - 1],
            serial=(t - pd.Timestamp("1899-12-30")).days,
            unix=int(t.timestamp()),
        )
        for n, t in enumerate(times, 1)
    ]


def numbered(columns):
    frame = pd.DataFrame(columns)
    return frame.assign(sold=100.0 + np.arange(len(frame)))


def from_shell(frame, path, time="t", **reading):
    frame.to_csv(path, index=False)
    return Forecasting()._read(Forecaster(time), path, Reading(**reading))


def check(panel, count, expected):
    assert_array_equal(panel.values, [100 + np.arange(count)])
    found = panel.table(np.zeros(AHEAD, int), panel.end + np.arange(AHEAD))
    assert found.to_numpy().tolist() == expected.to_numpy().tolist()


@pytest.mark.slow
@pytest.mark.parametrize(("frequency", "form"), SPELLINGS)
def test_a_spelling_is_continued_from_a_file_and_from_pandas(read, tmp_path, frequency, form):
    cells = written(frequency, form, 30 + AHEAD)
    frame, path = numbered({"t": cells}), tmp_path / "sales.csv"
    panel = read(from_shell(frame[:30].sample(frac=1, random_state=0), path), "t")[0]
    check(panel, 30, frame[["t"]][30:].astype(int if form == "{t.year}" else str))
    assert panel.calendar.seasons[0] == (1 if "{n}" in form else SEASONS[frequency])
    # pandas makes numbers of some, and then 2024.10 is 2024.1.
    frame = pd.read_csv(io.StringIO(frame.to_csv(index=False)))
    panel = read(frame[:30], "t")[0]
    check(panel, 30, frame[["t"]][30:])
    for row in range(30, 30 + AHEAD):
        assert panel.periods_of(frame[row : row + 1]) == panel.end + row - 30


MONTHS = pd.date_range("2021-05-01", periods=30 + AHEAD, freq="MS")
QUARTERS = pd.period_range("2015Q2", periods=30 + AHEAD, freq="Q")
WEEKS = pd.date_range("2020-08-03", periods=30 + AHEAD, freq="7D").isocalendar().astype(int)
HOURS, DAYS = (pd.date_range("2024-02-28", periods=30 + AHEAD, freq=f) for f in "hD")
COUNT = np.arange(30 + AHEAD) + 40


@pytest.mark.parametrize(
    "columns",
    [
        {"year": MONTHS.year, "month": MONTHS.month},
        {"a": MONTHS.month, "b": MONTHS.year},
        {"year": MONTHS.year, "month": MONTHS.month_name()},
        {"yr": MONTHS.year % 100, "month": MONTHS.strftime("%b")},
        {"year": QUARTERS.year, "quarter": QUARTERS.quarter},
        {"year": QUARTERS.strftime("FY%y"), "quarter": QUARTERS.strftime("Q%q")},
        {"year": WEEKS["year"].array, "week": WEEKS["week"].array},
        {"year": 2020 + COUNT // 52, "week": 1 + COUNT % 52},
        {"year": 2020 + COUNT // 13, "period": 1 + COUNT % 13},
        {"year": DAYS.year, "month": DAYS.month, "day": DAYS.day},
        {"day": DAYS.day, "month": DAYS.month, "year": DAYS.year},
        {"date": HOURS.normalize(), "hour": HOURS.hour},
        {"date": HOURS.strftime("%Y-%m-%d"), "hour": HOURS.hour + 1},
        {"date": HOURS.strftime("%d/%m/%Y"), "time": HOURS.strftime("%H:%M")},
        {"t": QUARTERS},
        {"t": pd.period_range("2015Q2", periods=30 + AHEAD, freq="Q-MAR")},
        {"t": MONTHS.to_period("M")},
        {"t": pd.period_range("2024-01-01", periods=30 + AHEAD, freq="W")},
        {"t": COUNT + 960},
    ],
)
def test_several_columns_and_periods_keep_their_types(read, columns):
    frame = numbered(columns)
    check(read(frame[:30], list(columns))[0], 30, frame[list(columns)][30:])


@pytest.mark.parametrize(
    ("frequency", "form", "date_format"),
    [
        ("MS", "{t:%Y%m}", "%Y%m"),
        ("W-MON", "{w.year}{w.week:02}", "%Y%V"),
        ("MS", "{t:%y%m}", "%y%m"),
        ("MS", "{t:%d/%m/%Y}", "%d/%m/%Y"),
        ("D", "{t:%d/%m/%Y}", "%d/%m/%Y"),
        ("D", "{t:%m/%d/%y}", "%m/%d/%y"),
    ],
)
def test_the_advice_for_an_ambiguous_spelling_works(
    read, tmp_path, monkeypatch, frequency, form, date_format
):
    monkeypatch.setitem(STARTS, frequency, "2024-01-01")
    frame, path = numbered({"t": written(frequency, form, 10 + AHEAD)}), tmp_path / "sales.csv"
    with pytest.raises(PrudentError, match=re.escape(f"--date-format '{date_format}'")):
        read(from_shell(frame[:10], path), "t")
    panel = read(from_shell(frame[:10], path, date_format=date_format), "t")[0]
    check(panel, 10, frame[["t"]][10:])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"t": MONTHS.strftime("%b")}, "name both as the time"),
        ({"t": pd.date_range("2024-01-01", periods=366).strftime("%b-%d")}, "with its year"),
        ({"t": MONTHS.strftime("FY%y %b")}, "when that year starts"),
        ({"t": [*MONTHS.strftime("%Y%m"), "202313"]}, "row 44: '202313' is not a time"),
        ({"t": [f"2022-W{week:02}" for week in range(1, 54)]}, "not ISO weeks, give a date"),
        ({"a": [2024] * 9, "b": range(1, 10)}, "Name the columns"),
        ({"a": COUNT, "b": COUNT * 1000}, "do not spell a time"),
    ],
)
def test_what_is_no_time_is_refused(read, columns, message):
    with pytest.raises(PrudentError, match=message):
        read(numbered(columns), list(columns))


@pytest.mark.parametrize("part", [MONTHS.month, MONTHS.strftime("M%m")])
def test_a_month_beside_its_year_is_not_summed_over_the_years(read, part):
    with pytest.raises(PrudentError, match="--time jaar --time t"):
        read(numbered({"jaar": MONTHS.year, "t": part}), "t")
    check_count = numbered({"year": MONTHS.year, "t": np.arange(len(MONTHS))})
    assert read(check_count, "t")[0].values.shape == (1, len(MONTHS))


def test_fiscal_years_that_could_be_months_are_years(read):
    years = numbered({"t": [f"20{year:02}-{year + 1:02}" for year in range(12 + AHEAD)]})
    check(read(years[:12], "t")[0], 12, years[["t"]][12:])


def test_dates_in_mixed_spellings_or_with_am_are_read_as_in_any_table(read):
    mixed = np.where(COUNT % 9, DAYS.strftime("%d/%m/%Y"), DAYS.strftime("%Y-%m-%d"))
    for cells in mixed, DAYS.strftime("%m/%d/%Y %I:%M %p"):
        panel = read(numbered({"t": cells}), "t")[0]
        assert list(panel.stamps(np.arange(panel.start, panel.end))) == list(DAYS)
