"""Time zones, times of day and far dates."""

import datetime
import re
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import prudent
from prudent import read_table, streaming, write_table
from prudent.errors import PrudentWarning, TableError
from prudent.models import BayesianLinearRegressor, LogisticClassifier
from prudent.server.fields import Fields, joined
from prudent.tables import Column, Schema, Source

pytestmark = pytest.mark.filterwarnings("error")

FORMATS = ["csv", "jsonl", "parquet", "xlsx"]
MIDNIGHTS = pd.date_range("2023-01-02", periods=300, tz="Europe/Berlin")
SALES = 50 * (MIDNIGHTS.day_of_week >= 5) + np.random.default_rng(0).normal(size=300)


def days(times):
    """Days since 1970 on the local clock, by Python's own arithmetic."""
    epoch, day = datetime.datetime(1970, 1, 1), datetime.timedelta(1)
    return [(time.replace(tzinfo=None) - epoch) / day for time in times.to_pydatetime()]


def learnt(table):
    return Schema.learn(table).arrays(table)["t"]


@pytest.mark.parametrize(
    "zone", ["Europe/Berlin", "America/Denver", "Asia/Kolkata", "Australia/Sydney", "UTC", "-03:30"]
)
def test_calendar_features_follow_the_local_clock(zone):
    times = pd.date_range("2023-01-02", periods=300, tz=zone)
    for cells in (times, list(map(str, times)), times.to_pydatetime()):
        assert_array_equal(learnt({"t": cells}), days(times))
    arrow = pa.table({"t": times})
    assert_array_equal(learnt(arrow), days(times))
    assert_array_equal(learnt(arrow.to_pandas(types_mapper=pd.ArrowDtype)), days(times))


@pytest.mark.parametrize("ending", FORMATS)
def test_a_file_keeps_the_instant_and_the_clock(tmp_path, ending):
    write_table({"t": MIDNIGHTS}, path := tmp_path / f"t.{ending}")
    table = read_table(path)
    assert table["t"].tolist() == MIDNIGHTS.tz_convert(None).tolist()
    assert_array_equal(learnt(table[100:]), days(MIDNIGHTS[100:]))
    assert_array_equal(learnt(Source(path).read().frame), days(MIDNIGHTS))


def test_a_model_finds_the_weekend_in_any_zone_or_none(tmp_path):
    fitted = BayesianLinearRegressor().fit(pd.DataFrame({"t": MIDNIGHTS}), SALES)
    prudent.save(fitted, tmp_path / "model.prudent")
    model = prudent.load(tmp_path / "model.prudent")
    expected = 50 * (MIDNIGHTS.day_of_week >= 5)
    for times in *map(MIDNIGHTS.tz_convert, ("UTC", "Asia/Tokyo")), MIDNIGHTS.tz_localize(None):
        write_table(frame := pd.DataFrame({"t": times}), path := tmp_path / "later.csv")
        for rows in (frame, read_table(path)):
            with nullcontext() if times.tz else pytest.warns(PrudentWarning, match="Europe/Berlin"):
                assert_allclose(model.predict(rows), expected, atol=1)
        for rows in (frame.astype(str), read_table(path, model.schema_)):
            assert_allclose(model.predict(rows), expected, atol=1)
        streaming.predict_file(model, path, tmp_path / "out.parquet")
        assert_allclose(read_table(tmp_path / "out.parquet")["mean"], expected, atol=1)


def test_times_that_lost_their_zone_are_pointed_out(tmp_path):
    write_table({"t": MIDNIGHTS, "shop": [1] * 300}, path := tmp_path / "t.csv")
    table = read_table(path)
    model = BayesianLinearRegressor().fit(table[["t"]], SALES)
    merged = table.merge(pd.DataFrame({"shop": [1], "town": ["Bonn"]}))
    with pytest.warns(PrudentWarning, match=r"tz_localize\('UTC'\)"):
        model.predict(merged)
    mended = merged.assign(t=merged["t"].dt.tz_localize("UTC"))
    assert_array_equal(model.predict(mended), model.predict(table))


def test_times_that_prudent_makes_itself_draw_no_warning():
    rows = pd.DataFrame({"t": MIDNIGHTS, "x": np.random.default_rng(1).normal(size=300)})
    model = prudent.Regressor(members=["linear"]).fit(rows, SALES)
    weekend = rows[5:7]
    assert_allclose(prudent.explain(model, weekend).value, 50, atol=1)
    read = Fields(model.schema_).read(weekend.astype({"t": str}).to_dict("records"))
    assert not read.notes
    assert_allclose(model.predict(joined([read])), model.predict(weekend))


def test_reasons_and_segments_give_a_time_of_day_as_a_clock_does():
    minutes = np.random.default_rng(0).integers(1440, size=200)
    rows = pd.DataFrame({"t": [f"{each // 60:02}:{each % 60:02}" for each in minutes]})
    model = LogisticClassifier().fit(rows, minutes > 720)
    why = prudent.explain(model, {"t": ["15:17", None]}, changeable="t")
    assert why.reasons[0][0].startswith("t = 15:17 raises")
    assert why.changes["from"].iloc[0] == "15:17"
    assert not model.predict({"t": why.changes["to"].iloc[0]})
    segment = prudent.evaluate(model, rows, (minutes > 720) & (minutes < 1080)).worst_segment
    assert re.fullmatch(r"t is 1[89]:\d\d to 23:\d\d", segment.description)


def test_a_column_with_no_recorded_zone_is_in_utc():
    found = Schema((Column("t", "date"),)).arrays({"t": MIDNIGHTS})["t"]
    assert_allclose(found, days(MIDNIGHTS.tz_convert("UTC")), rtol=1e-15)


def test_zones_that_cannot_be_matched_are_pointed_out():
    with pytest.warns(PrudentWarning, match="had no time zone at fit"):
        Schema.learn({"t": MIDNIGHTS.tz_localize(None)}).arrays({"t": MIDNIGHTS})
    with pytest.warns(PrudentWarning, match=r"always at UTC\+01:00"):
        Schema.learn({"t": ["2023-01-02 00:00+01:00"]}).arrays({"t": ["2023-07-02 00:00+02:00"]})
    with pytest.warns(PrudentWarning, match="mixes time zones"):
        found = learnt({"t": ["1970-01-02 12:00+12:00", "1970-01-01 18:00-06:00"]})
    assert found.tolist() == [1, 1]
    with pytest.raises(TableError, match="no zone 'Berlin'"):
        Column("t", "date", zone="Berlin")


@pytest.mark.parametrize(
    "cells",
    [
        ["08:15", "0:00", "20:30:36", ""],
        ["8:15 AM", "12 am", "8:30:36 p.m.", "n/a"],
        [datetime.time(8, 15), datetime.time(0), datetime.time(20, 30, 36), None],
    ],
)
@pytest.mark.parametrize("ending", FORMATS)
def test_a_time_of_day_is_the_hours_since_midnight(tmp_path, cells, ending):
    write_table(table := {"t": cells, "n": [1] * 4}, path := tmp_path / f"t.{ending}")
    schema = Schema.learn(read_table(path))
    assert schema == Schema.learn(table)
    for rows in (table, read_table(path), read_table(path, schema), schema.conform(table)):
        assert_allclose(schema.arrays(rows)["t"], [8.25, 0, 20.51, np.nan])
    with pytest.raises(TableError, match="815 is not an hour"):
        schema.arrays({"t": [815], "n": [1]})


@pytest.mark.parametrize("effect", [lambda hour: hour, lambda hour: np.cos(hour * np.pi / 12)])
def test_a_model_follows_the_time_of_day(effect):
    minutes = np.random.default_rng(0).permutation(1440)[:200]
    rows = pd.DataFrame({"t": [f"{m // 60:02}:{m % 60:02}" for m in minutes]})
    model = BayesianLinearRegressor().fit(rows[:150], effect(minutes[:150] / 60))
    assert_allclose(model.predict(rows[150:]), effect(minutes[150:] / 60), atol=0.05)


def test_far_dates_are_read_as_written(tmp_path, read):
    far = [datetime.datetime(9999, 12, 31), datetime.datetime(1600, 1, 13)]
    assert read("t,n\n31/12/9999,1\n13/01/1600,2\n")["t"] == far
    assert read("t,n\n99991231,1\n16000113,2\n", date_format="%Y%m%d")["t"] == far
    path = tmp_path / "spark.parquet"
    pq.write_table(
        pa.table({"t": far}), path, use_deprecated_int96_timestamps=True, store_schema=False
    )
    assert read_table(path)["t"].tolist() == far


@pytest.mark.parametrize(
    "kind", [pa.date32(), pa.timestamp("us"), pa.timestamp("us", "Asia/Tokyo")]
)
@pytest.mark.parametrize("ending", FORMATS)
def test_a_year_past_9999_passes_through(tmp_path, kind, ending):
    far = pa.array(np.array(["2024-01-01", "12000-01-01"], "datetime64[D]")).cast(kind)
    pq.write_table(pa.table({"x": [1.0, 2.0], "t": far}), path := tmp_path / "far.parquet")
    model = BayesianLinearRegressor().fit(read_table(path, ignore=["t"])[["x"]], [1, 3])
    assert learnt(read_table(path))[1] // 365.2425 in (10_029, 10_030)
    streaming.predict_file(model, path, output := tmp_path / f"out.{ending}")
    assert str(read_table(output, ignore=["t"])["t"][1]).startswith("12000-01-01")
