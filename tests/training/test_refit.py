"""`refit` replaces a model only by one that is not shown to be worse; `--config` holds options."""

import numpy as np
import pandas as pd
import pytest

import prudent
from prudent.cli import main
from prudent.training import refit as refitting

pytestmark = pytest.mark.filterwarnings("ignore::prudent.PrudentWarning")

STOCK = {"quantity": {"under": 3, "over": 1}}


def table(rows, seed, slope=2.0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows).round(4)
    return pd.DataFrame(
        {"x": x, "z": rng.normal(size=rows), "y": slope * x + rng.normal(size=rows)}
    )


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def refitted(*parts):
    prudent.write_table(pd.concat(parts), "new.csv")
    return main(["refit", "m", "new.csv", "-o", "m", "--jobs", "1"])


@pytest.mark.slow
@pytest.mark.parametrize("costs", [None, STOCK])
def test_a_worse_model_does_not_replace_the_old_one(costs, folder, capsys):
    prudent.fit(table(300, 0), "y", costs, model="linear", ignore="z", output="m", jobs=1)
    before = (folder / "m").read_bytes()
    assert refitted(table(300, 0), table(600, 1, slope=-2), table(1200, 2)[:600]) == 4
    assert (folder / "m").read_bytes() == before
    assert "is worse" in capsys.readouterr().out

    assert refitted(table(300, 0), table(400, 3)) == 0
    assert "On the latest 175 rows" in capsys.readouterr().out
    saved = prudent.load("m")
    assert isinstance(saved, prudent.Policy) == bool(costs)
    assert (saved.record().summary.rows, saved.record().columns) == (700, ["x"])


@pytest.mark.slow
def test_the_old_model_is_not_judged_on_its_own_rows():
    old = table(300, 0).assign(day=np.arange(300))
    policy = prudent.fit(old, "y", model="linear", time="day", jobs=1)
    assert prudent.refit(policy, old, jobs=1).saving is None
    new = table(100, 1, slope=4).assign(day=np.arange(300, 400))
    found = prudent.refit(policy, pd.concat([new, old], ignore_index=True), jobs=1)
    assert found.rows == 50
    assert found.saving.lower > 0


@pytest.mark.slow
def test_a_model_of_a_log_is_compared_on_the_last_period():
    rng = np.random.default_rng(0)
    who = rng.choice(150, 6000, p=(share := rng.gamma(1, size=150)) / share.sum())
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(400, size=6000), "D")
    log = pd.DataFrame({"customer": [f"c{n}" for n in who], "date": days})
    options = {"entity": "customer", "time": "date", "within": "30d", "model": "linear", "jobs": 1}
    policy = prudent.fit(log[days < "2024-11-01"], "count()", **options)
    found = prudent.refit(policy, log, jobs=1)
    assert found.rows == log["customer"][days < days.max() - pd.Timedelta(days=29)].nunique()
    assert prudent.refit(found.policy, log, jobs=1).saving is None


def test_a_model_with_no_record_of_its_fit_is_refused():
    rows = table(50, 0)
    model = prudent.models.LinearRegressor().fit(rows[["x"]], rows["y"])
    with pytest.raises(prudent.PrudentError, match="does not record how it was fitted"):
        prudent.refit(model, rows)


def test_options_come_from_a_file_and_the_command_line_wins(folder, monkeypatch):
    given = {}

    def fit(source, target, costs, **options):
        given.update(options, target=target)
        raise prudent.PrudentError("Enough.")

    monkeypatch.setattr(prudent, "fit", fit)
    (folder / "job.toml").write_text(
        'seed = 3\n[fit]\ntarget = "y"\noutput = "m"\nignore = ["a", "b"]\ntime_limit = 2.5\n'
        'order = "l,h"\nunlabelled = true\nsheet = 2\n[decide]\nexplore = 0.1\n'
    )
    main(["fit", "rows.csv", "--config", "job.toml", "--seed", "5"])
    expected = {"target": ["y"], "ignore": ["a", "b"], "time_limit": 2.5, "order": "l,h"}
    expected |= {"unlabelled": True, "sheet": "2", "seed": 5}
    assert {name: given[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("targit = 'y'", "targit"),
        ("[fitt]\ntarget = 'y'", "no such command"),
        ("target = y", "not valid TOML"),
        ("target = 'y'\nseed = -1", "seed"),
    ],
)
def test_a_mistake_in_the_file_is_named(text, message, folder, capsys):
    (folder / "job.toml").write_text(text)
    assert main(["fit", "rows.csv", "-o", "m", "--config=job.toml"]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.slow
def test_a_long_table_s_challenger_learns_from_every_earlier_row(folder, monkeypatch):
    old = prudent.fit(table(600, 0), "y", model="linear", jobs=1)
    prudent.write_table(pd.concat([table(600, 0), table(600, 1)]), "long.csv")
    monkeypatch.setattr("prudent.estimators.passes.IN_MEMORY_CELLS", 1000)
    monkeypatch.setattr("prudent.training.learning._TYPING_ROWS", 400)
    sizes, train = [], refitting.train
    monkeypatch.setattr(refitting, "train", lambda t, *a: sizes.append(t.rows) or train(t, *a))
    found = prudent.refit(old, "long.csv", jobs=1)
    assert found.rows == pytest.approx(100, abs=15)
    assert sizes[0] == pytest.approx(900, abs=60)
