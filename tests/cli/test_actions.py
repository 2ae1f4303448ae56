import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.slow
QUICK = "--model", "linear"


@pytest.fixture(scope="module")
def offers(run, examples, tmp_path_factory):
    path = tmp_path_factory.mktemp("offers") / "offers.prudent"
    options = "--target", "result", "--action", "offer", "--costs", examples / "offers.toml"
    return path, run("fit", examples / "offers.csv", *options, *QUICK, "-o", path, "--json").json()


def test_fit_judges_the_policy_against_the_log(offers):
    savings = {each["baseline"]: each["saving"] for each in offers[1]["costs"]["savings"]}
    assert savings["what was actually done"]["lower"] > 0
    assert offers[1]["effects"]["unsupported"]["discount"] > 1000


def test_predict_show_and_evaluate_know_the_actions(run, offers, examples):
    table = run("predict", offers[0], examples / "offers-new.csv").table()
    effect = table["p_stayed_call"] - table["p_stayed_nothing"]
    assert table["effect_call_stayed"].to_numpy() == pytest.approx(effect, abs=1e-4)
    assert "each of the actions nothing" in run("show", offers[0]).out
    verdict = run("evaluate", offers[0], examples / "offers.csv", "--verbose").out
    assert "what was actually done" in verdict


def test_explored_output_with_outcomes_is_the_next_log(run, offers, examples, tmp_path):
    rows, log = tmp_path / "rows.csv", tmp_path / "log.csv"
    pd.read_csv(examples / "offers.csv").iloc[:1500, :5].to_csv(rows, index=False)
    best = run("decide", offers[0], rows).table()
    drawn = run("decide", offers[0], rows, "--explore", "0.2", "--seed", "1").table()
    yearly = best["plan"] == "yearly"
    assert "discount" in set(drawn["action"][yearly]) - set(best["action"][yearly])
    assert (drawn["action"] == "call").sum() <= 375
    drawn["result"] = np.random.default_rng(0).choice(["left", "stayed"], 1500)
    drawn.to_csv(log, index=False)
    options = "--target", "result", "--action", "action", "--propensity", "propensity"
    found = run("fit", log, *options, *QUICK, "-o", tmp_path / "m", "--json").json()
    assert found["effects"]["propensities_given"]
    assert len(run("show", tmp_path / "m", "--json").json()["columns"]) == 5


@pytest.mark.parametrize("names", [("no", "yes"), ("none", "offer"), ("0", "1"), ("0%", "10%")])
def test_actions_are_named_as_the_file_spells_them(run, tmp_path, names):
    rng = np.random.default_rng(0)
    taken, x = rng.integers(2, size=200), rng.normal(size=200)
    table = pd.DataFrame(
        {"x": x, "w": np.array(names)[taken], "y": x + taken * (x > 0) * 3 - taken}
    )
    table.to_csv(log := tmp_path / "log.csv", index=False)
    (costs := tmp_path / "c.toml").write_text(
        "".join(f'[actions."{name}"]\ncost = "-outcome"\n' for name in names)
    )
    model = tmp_path / "m"
    run("fit", log, "--target", "y", "--action", "w", "--costs", costs, *QUICK, "-o", model)
    decided = run("decide", model, log).table(dtype=str, keep_default_na=False)
    assert (decided["action"] == names[1])[x > 0.5].all()
    assert {f"effect_{name}" for name in names} & set(decided)
    run("evaluate", model, log)


def test_a_log_larger_than_memory_is_sampled(run, examples, tmp_path, monkeypatch):
    monkeypatch.setattr("prudent.estimators.passes.IN_MEMORY_CELLS", 1000)
    monkeypatch.setattr("prudent.training.learning._ACTION_ROWS", 600)
    options = "--target", "result", "--action", "offer", "-o", tmp_path / "m", "--json"
    found = run("fit", examples / "offers.csv", *options, *QUICK).json()
    assert found["rows"] == 600
    assert "random sample of 600" in found["notes"][1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--propensity", "fee"), "Name that with --action"),
        (("--action", "offer", "--propensity", "fee"), "above 0 and at most 1"),
        (("--action", "result"), "is the target"),
    ],
)
def test_options_that_cannot_work_are_refused(run, examples, tmp_path, options, message):
    arguments = examples / "offers.csv", "--target", "result", "-o", tmp_path / "m", *options
    assert message in run("fit", *arguments, code=2).err
