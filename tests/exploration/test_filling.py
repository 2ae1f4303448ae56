"""`fill` finds the conditional means, is honest about them, and touches no other cell."""

import datetime
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import prudent
from prudent import PrudentError
from prudent.cli import main


def test_a_gaussians_gaps_get_its_conditional_means_and_intervals():
    rng = np.random.default_rng(0)
    truth = rng.multivariate_normal([0, 10], [[1, 1.6], [1.6, 4]], 3000)
    X = truth.copy()
    X[:1000, 1] = np.nan
    filled = prudent.fill(X)
    assert np.abs(filled.table[:1000, 1] - (10 + 1.6 * X[:1000, 0])).mean() < 0.1
    assert (filled.table[1000:] == X[1000:]).all()
    lower, upper = filled.cells["lower"], filled.cells["upper"]
    assert (upper - lower).mean() == pytest.approx(2 * 1.645 * 1.2, rel=0.15)
    assert np.mean((lower <= truth[:1000, 1]) & (truth[:1000, 1] <= upper)) > 0.85
    assert_allclose(filled.columns.loc["x1", ["error", "guess_error"]], [1.2, 2], rtol=0.15)


def test_curves_and_categories_are_followed():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 1500)
    side = np.where(x + rng.logistic(size=1500) / 2 > 0, "right", "left")
    truth = pd.DataFrame({"x": x, "y": x**2 + rng.normal(0, 0.1, 1500), "side": side})
    table = truth.assign(y=truth.y.mask(truth.index < 300), side=truth.side.mask(truth.index > 999))
    filled = prudent.fill(table)
    assert (filled.table.y - truth.y)[:300].std() < 0.2
    right = filled.table.side[1000:] == truth.side[1000:]
    assert right.mean() > 0.78
    assert filled.cells["probability"].mean() == pytest.approx(right.mean(), abs=0.06)


def test_noise_is_called_noise():
    X = np.random.default_rng(0).normal(size=(1000, 3))
    X[:200, 0] = np.nan
    filled = prudent.fill(X)
    assert filled.table[:200, 0].std() < 0.25
    assert "say little about x0" in str(filled)


def test_every_type_is_kept_and_no_other_cell_changes():
    step = np.arange(24)
    whole = pd.DataFrame(
        {
            "count": pd.array(step * 3, "Int64"),
            "single": (step / 7).astype(np.float32),
            7: (step * 0.35).round(2),
            "written": [f"{one},5" for one in step],
            "price": [f"{one} €" for one in step],
            "kind": pd.Categorical(np.where(step < 12, "low", "high"), ["low", "high"], True),
            "flag": pd.array(step % 2 == 0, "boolean"),
            "zero or one": (step > 5).astype(float),
            "constant": 2.5,
            "day": pd.date_range("2024-03-20", periods=24, tz="Europe/Berlin"),
            "iso": pd.date_range("2024-03-20", periods=24).strftime("%Y-%m-%d"),
            "date": [datetime.date(2024, 1, 1 + one) for one in step],
            "wait": pd.to_timedelta(step, "min"),
        }
    ).set_axis(list("ab") * 12)
    gaps = np.zeros(whole.shape, dtype=bool)
    gaps[np.arange(13) + 5, np.arange(13)] = True
    given = (table := whole.mask(gaps)).copy()
    filled = prudent.fill(table)
    assert_frame_equal(table, given)
    assert_frame_equal(filled.table.mask(gaps), table)
    assert filled.table.notna().all(axis=None)
    assert filled.cells["column"].tolist() == list(whole.columns)
    assert (filled.cells["probability"].isna() != filled.cells["lower"].isna()).all()
    for name in "count", "written", "kind", "zero or one", "constant", "day", "iso":
        assert filled.table[name].tolist() == whole[name].tolist(), name
    json.dumps(filled.to_dict(), allow_nan=False)


def test_what_cannot_be_filled_is_left_and_named():
    names = [None, *(f"name {one}" for one in "abcdefghijklmnopqrs")]
    table = pd.DataFrame({"name": names, "empty": np.nan, "size": np.arange(20.0)})
    filled = prudent.fill(table)
    assert_frame_equal(filled.table, table)
    assert len(filled.cells) == 21
    assert "name (too many values) and empty (empty)" in str(filled)
    assert str(prudent.fill(table[["size"]])) == "The table has no gaps."


@pytest.mark.parametrize("known", [[1.5, 4.25], [1.5, 4.25, 2.0], [1.5, 4.25, 2.0, 1e9, 3.0, 2.5]])
def test_a_few_values_give_wide_intervals(known):
    (cell,) = prudent.fill({"size": [*known, None]}).cells.itertuples()
    assert cell.lower <= 1.5 < cell.value < cell.upper
    assert cell.upper >= 4.25


def test_constant_columns_and_small_integer_types():
    assert prudent.fill({"a": [1, None], "b": [None, "x"]}).table.values.tolist() == [[1, "x"]] * 2
    table = pd.DataFrame(
        {"x": [*range(14), 50], "y": pd.array([*range(200, 256, 4), None], "UInt8")}
    )
    assert prudent.fill(table).table["y"].iloc[-1] == 255


def test_errors_of_use():
    for table, options in [
        (pd.DataFrame(), {}),
        ([[1.0]], {"interval": 90}),
        ([[1]], {"seed": "a"}),
    ]:
        with pytest.raises(PrudentError, match=next(iter(options), "empty")):
            prudent.fill(table, **options)


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["csv", "parquet", "xlsx", "jsonl"])
def test_the_command_fills_a_file(ending, tmp_path, capsys):
    rng = np.random.default_rng(0)
    size = rng.normal(5, 1, 40).round(2)
    table = pd.DataFrame({"size": size, "legs": pd.array((size * 9).round(), "Int64")})
    table = table.assign(kind=np.where(size > 5, "big", "small"), code=["007", None] * 20)
    table.loc[0, "size"] = table.loc[1, "legs"] = table.loc[2, "kind"] = None
    given, output = tmp_path / f"in.{ending}", tmp_path / f"out.{ending}"
    prudent.write_table(table, given)
    arguments = ["explore", str(given), "--fill", "--ignore", "code", "-o", str(output), "--json"]
    assert main(arguments) == 0
    cells = json.loads(capsys.readouterr().out)["filled"]["cells"]
    written, expected = prudent.read_table(output), prudent.fill(table.drop(columns="code"))
    assert [cell["value"] for cell in cells] == expected.cells["value"].tolist()
    assert written[expected.table.columns].values.tolist() == expected.table.values.tolist()
    assert written["code"].isna().sum() == 20
    assert written["size_lower"].notna().tolist() == [True] + [False] * 39
    assert 0.5 < written["kind_probability"][2] < 1


@pytest.mark.slow
def test_the_command_keeps_a_files_spelling(tmp_path, capsys):
    lines = [f"{one},50;{2 * one},25" for one in range(30)]
    lines[9] = "9,50;n/a"
    (path := tmp_path / "in.csv").write_text("\n".join(["a;b", *lines]))
    assert main(["explore", str(path), "--fill"]) == 0
    written = [line.split(";")[:2] for line in capsys.readouterr().out.splitlines()[1:]]
    assert float(written.pop(9)[1].replace(",", ".")) == pytest.approx(18.25, abs=0.3)
    assert written == [line.split(";") for line in lines[:9] + lines[10:]]
