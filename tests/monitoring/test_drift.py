"""Drift is found where it was put, and seldom where it was not."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import LinearRegression

import prudent
from prudent import Classifier, Costs, Policy, PrudentError, Regressor, drift
from prudent.cli import main
from prudent.models import KMeans, LogisticClassifier
from prudent.monitoring.two_sample import g_test

COSTS = Costs(
    {
        "actions": {
            "approve": {"cost": {"good": 0, "bad": "0.6 * amount"}},
            "decline": {"cost": {"good": "0.3 * amount", "bad": 0}},
            "review": {"cost": 200, "max_share": 0.1},
        }
    }
)


def loans(rows, seed):
    rng = np.random.default_rng(seed)
    income = rng.normal(size=rows)
    table = pd.DataFrame(
        {
            "income": income,
            "spending": income + 0.3 * rng.normal(size=rows),
            "amount": rng.lognormal(6, 0.7, rows).round(),
            "job": rng.choice(["fixed", "freelance", "none"], rows, p=[0.6, 0.3, 0.1]),
            "town": np.char.add("t", rng.zipf(1.5, rows).astype(str)),
            "owner": rng.random(rows) < 0.4,
            "age": np.where(rng.random(rows) < 0.1, np.nan, rng.integers(20, 70, rows)),
        }
    )
    score = income + rng.logistic(size=rows)
    return table, pd.Series(np.where(score < -1, "bad", "good"), name="status"), score


@pytest.fixture(scope="module")
def policy():
    X, y, _ = loans(1500, 0)
    return Policy(Classifier(members=["linear"]).fit(X, y), COSTS)


@pytest.fixture
def fresh():
    return loans(1000, 1)[0]


def moved(found):
    return found.columns.index[found.columns["drifted"]].tolist()


def test_the_g_test_is_near_fishers_exact_test_and_not_bolder():
    for first, m, second, n in (30, 100, 50, 100), (2, 4000, 3, 20), (0, 50, 6, 50), (9, 900, 1, 1):
        tails = [stats.fisher_exact([[first, m - first], [second, n - second]], "less").pvalue]
        (ours,) = g_test(np.array([first / m]), m, np.array([second / n]), n)
        assert 0.8 * 2 * tails[0] < ours < (2 * tails[0]) ** 0.6


@pytest.mark.slow
def test_rows_from_the_same_source_seldom_alarm(policy):
    sizes = [1, 5, 30, 200, 1000] * 8
    alarms = [drift(policy, loans(rows, seed)[0]).drifted for seed, rows in enumerate(sizes, 1)]
    assert sum(alarms) <= 2


def test_a_shift_is_named_and_followed_to_predictions_and_actions(policy, fresh):
    found = drift(policy, fresh.assign(income=fresh.income - 1, spending=fresh.spending - 1))
    assert found.drifted
    assert sorted(found.columns.index[:2]) == sorted(moved(found)) == ["income", "spending"]
    assert found.predictions.drifted
    assert found.actions.drifted
    assert "the policy chooses" in str(found)
    json.dumps(found.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    ("column", "change", "event"),
    [
        ("age", lambda cells: cells.mask(cells.index % 3 == 0), "missing"),
        ("job", lambda cells: cells.mask(cells.index % 20 == 0, "pilot"), "unseen"),
        ("town", lambda cells: "new " + cells, "unseen"),
        ("owner", lambda cells: cells | (cells.index % 3 == 0), "true|false"),
        ("amount", lambda cells: cells * 100, "above"),
        ("age", lambda cells: 45 + (cells - 45) / 2, "above|below"),
    ],
)
def test_each_kind_of_change_is_found(policy, fresh, column, change, event):
    changed = fresh.assign(**{column: change(fresh[column])})
    found = drift(policy.model, changed)
    assert moved(found) == [column]
    assert found.columns["event"].str.contains(event).iloc[0]
    assert found.actions is None
    assert not drift(policy.model, changed, ignore=[column]).drifted


def test_the_shares_are_those_of_the_rows(policy, fresh):
    job = next(one for one in drift(policy, fresh).shifts if one.name == "job")
    expected = [(table.job == "none").mean() for table in (loans(1500, 0)[0], fresh)]
    assert_allclose(job.events["none"], expected, atol=1e-7)
    after = drift(policy, fresh).actions.events["decline"][1]
    assert after == pytest.approx((policy.decide(fresh)["action"] == "decline").mean())


def test_a_broken_relation_is_found_though_no_column_moved(policy, fresh):
    found = drift(policy, fresh.assign(spending=fresh.spending.to_numpy()[::-1]))
    assert found.drifted
    assert found.combinations.drifted
    assert not moved(found)


def test_a_difference_too_small_to_matter_raises_no_alarm(policy):
    many = loans(50_000, 2)[0]
    found = drift(policy, many.assign(income=many.income + 0.03, spending=many.spending + 0.03))
    assert (found.drifted, found.rows) == (False, 50_000)


@pytest.mark.slow
def test_the_time_does_not_count_nor_does_its_trend():
    X, _, score = loans(900, 3)
    X["day"] = pd.date_range("2024-01-01", periods=900)
    y = score + np.arange(900) / 60
    model = Regressor(members=["linear"]).fit(X[:600], y[:600], time=X["day"][:600])
    policy, later = Policy(model, Costs({"quantity": {"under": 3, "over": 1}})), X[600:]
    for reference in None, X[:600]:
        found = drift(policy, later, reference=reference)
        assert not found.drifted
        assert "day" not in found.columns.index
        assert "no column that counts" in str(found)
    assert moved(drift(policy, later.assign(amount=later.amount * 3))) == ["amount"]


@pytest.mark.slow
def test_new_groups_are_no_drift():
    def shops(count, seed):
        rng, shop = np.random.default_rng(seed), np.arange(count).repeat(40)
        X = rng.normal(size=(count, 4))[shop] + 0.2 * rng.normal(size=(len(shop), 4))
        return X, X[:, 0] + rng.normal(size=len(shop)), shop

    X, y, shop = shops(40, 0)
    model = Regressor(members=["linear"]).fit(X, y, groups=shop)
    assert sum(drift(model, shops(10, seed)[0]).drifted for seed in range(1, 21)) <= 1
    assert moved(drift(model, shops(20, 1)[0] + np.array([0, 3, 0, 0]))) == ["x1"]


@pytest.mark.slow
def test_counted_and_copied_rows_are_not_taken_for_more_evidence(fresh):
    X, y, _ = loans(100, 6)
    counted = Classifier(members=["linear"]).fit(X, y, counts=np.arange(100) + 1)
    copied = Classifier(members=["linear"]).fit(pd.concat([X] * 6), pd.concat([y] * 6))
    for model in counted, copied:
        assert model.reference_.columns["income"].rows == pytest.approx(100, rel=0.05)
        assert not drift(model, fresh).drifted


def test_a_saved_policy_finds_the_same_and_holds_no_rows(policy, fresh, tmp_path):
    prudent.save(policy, tmp_path / "loans.prudent")
    loaded = prudent.load(tmp_path / "loans.prudent")
    found, expected = (drift(each, fresh).to_dict() for each in (loaded, policy))
    for column in *found["columns"], *expected["columns"]:
        column["events"] = list(column["events"].values())  # A file conceals rare levels' names.
    assert found == expected
    assert loaded.model.reference_.held_out_rows is None
    assert list(loaded.held_out.rows) == ["amount"]
    by_age = loaded.with_costs(Costs({"actions": {"a": {"cost": "age"}, "b": {"cost": 40}}}))
    assert "actions were not compared" in str(drift(by_age, fresh))
    assert drift(by_age, fresh, reference=loans(500, 4)[0]).actions.size < 0.15


def test_other_models_take_a_reference(fresh):
    X, y, score = loans(500, 5)
    names = ["income", "amount"]
    for model in LogisticClassifier().fit(X, y), LinearRegression().fit(X[names], score):
        with pytest.raises(PrudentError, match="reference="):
            drift(model, fresh)
        assert not drift(model, fresh, reference=X).drifted
        assert moved(drift(model, fresh.assign(amount=2 * fresh.amount), reference=X)) == ["amount"]


@pytest.mark.slow
def test_a_released_file_takes_a_reference_and_its_tests_do_not_count(examples, tmp_path, capsys):
    path = examples.parent / "tests/storage/released/0.1.0/blend-two-classes.prudent"
    rows = pd.DataFrame(json.loads(path.with_suffix(".json").read_text())["rows"])
    rows = pd.concat([rows] * 20).drop(columns=list(prudent.load(path).costs.tests))
    old, new = str(tmp_path / "old.csv"), str(tmp_path / "new.csv")
    rows.to_csv(old, index=False)
    rows.assign(make="gamma").to_csv(new, index=False)
    assert main(["drift", str(path), new]) == 2
    assert "--reference DATA" in capsys.readouterr().err
    assert main(["drift", str(path), old, "--reference", old]) == 0
    assert main(["drift", str(path), new, "--reference", old]) == 3


def test_errors_of_use(policy, fresh):
    for call, words in [
        (lambda: drift(Classifier(), fresh), "fitted"),
        (lambda: drift("model.prudent", fresh), "fitted"),
        (lambda: drift(KMeans().fit(fresh), fresh), "KMeans"),
        (lambda: drift(policy, fresh[:0]), "no rows"),
        (lambda: drift(policy, fresh.drop(columns="job")), "job"),
        (lambda: drift(policy, fresh, ignore=["agee"]), "'age'"),
        (lambda: drift(policy, fresh, tolerance=-1), "tolerance"),
    ]:
        with pytest.raises(PrudentError, match=words):
            call()


@pytest.mark.slow
def test_the_command_exits_with_3_and_writes_a_page(policy, fresh, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    prudent.save(policy, "loans.prudent")
    fresh.to_csv("same.csv", index=False)
    fresh.assign(job="<b>pilot").to_csv("other.csv", index=False)
    assert main(["drift", "loans.prudent", "same.csv", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["sentences"] == drift(policy, fresh).sentences()
    assert main(["drift", "loans.prudent", "other.csv", "--report", "page.html"]) == 3
    assert "job is a value unseen in training" in capsys.readouterr().out
    assert "<svg" in (tmp_path / "page.html").read_text(encoding="utf-8")
    assert main(["drift", "loans.prudent", "other.csv", "--reference", "other.csv"]) == 0


def test_a_column_that_did_not_move_has_no_largest_change():
    rows = pd.DataFrame({"x": np.random.default_rng(0).normal(size=200), "fixed": 1.0})
    model = prudent.models.BayesianLinearRegressor().fit(rows, rows["x"])
    found = prudent.drift(model, rows.assign(x=rows["x"] + 1), reference=rows)
    moved, still = found.table(2)[1]
    assert moved[:2] == ["x", "yes"]
    assert moved[3] != moved[4]
    assert still == ["fixed", "", "none", "", "", "0.00"]


@pytest.fixture(scope="module")
def thirds():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.normal(size=900), "share": rng.choice([0, 1 / 3, 2 / 3], 900)})
    y = rows["x"] + rows["share"] + rng.normal(size=900)
    return prudent.Regressor(members=["linear"], n_jobs=1).fit(rows, y), rows


@pytest.mark.parametrize("digits", [2, 4])
def test_rounding_is_no_drift(thirds, digits):
    model, rows = thirds
    assert not prudent.drift(model, rows.round(digits)).drifted
    assert prudent.drift(model, rows.assign(share=rows["share"] + 0.3)).drifted


def test_copies_of_a_row_count_once(thirds):
    model, rows = thirds
    for start in range(0, 500, 100):
        found = prudent.drift(model, pd.concat([rows[start : start + 100]] * 10))
        assert not found.drifted
    assert "count as 100" in " ".join(found.notes)
    assert prudent.drift(model, pd.concat([rows[:100].assign(x=rows["x"] + 1)] * 10)).drifted
