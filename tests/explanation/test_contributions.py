import json
from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.linear_model import LinearRegression, LogisticRegression

import prudent
from prudent import Costs, Policy, PrudentError, explain
from prudent.distributions import Normal


def brute_force(function, row, background):
    """Shapley's formula, over every subset of the columns."""
    names = list(background)
    subsets = [s for size in range(len(names) + 1) for s in combinations(names, size)]
    hybrids = pd.concat([background.assign(**row[list(s)]) for s in subsets], ignore_index=True)
    means = np.reshape(function(hybrids), (len(subsets), -1)).mean(axis=1)
    worth = dict(zip(map(frozenset, subsets), means, strict=True))
    return [
        sum(
            (worth[s | {name}] - worth[s]) / (len(names) * comb(len(names) - 1, len(s)))
            for s in worth
            if name not in s
        )
        for name in names
    ]


def assert_adds_up(result):
    total = result.contributions.sum(axis=1) + result.baseline
    np.testing.assert_allclose(total, result.value, rtol=1e-10, atol=1e-10)


def test_the_predicted_class_is_explained_as_by_brute_force(lender, loans, risk):
    rows, background = loans[300:306], loans[:40]
    result = explain(lender, rows, background=background)
    assert set(result.choices["prediction"]) == {"bad", "good"}
    for label, row in rows.iterrows():
        sign = 1 if result.choices.loc[label, "prediction"] == "bad" else -1
        expected = sign * np.array(brute_force(risk, row, background))
        assert list(result.contributions.loc[label]) == pytest.approx(expected)
    assert result.exact
    assert_adds_up(result)


def test_a_margin_is_explained_through_the_model_and_the_costs(lender, loans, risk, unlimited):
    policy, rows, background = Policy(lender, unlimited), loans[300:306], loans[:40]
    result, decided = explain(policy, rows, background=background), policy.decide(rows)

    def for_declining(X):
        return X["Amount"].to_numpy() * (0.6 * risk(X) - 0.15 * (1 - risk(X)))

    assert list(result.value) == pytest.approx(list(decided["margin"]))
    for label, row in rows.iterrows():
        sign = 1 if decided.loc[label, "action"] == "decline" else -1
        expected = sign * np.array(brute_force(for_declining, row, background))
        assert list(result.contributions.loc[label]) == pytest.approx(expected)


def test_sampled_values_are_within_their_standard_errors(stated):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(101, 8)), columns=list("abcdefgh"))

    def mean(X):
        return np.asarray(np.tanh(X.a + X.b * X.c - X.d) + X.e * X.f * X.g + np.maximum(X.a, X.e))

    model, truth = stated(lambda X: Normal(mean(X), 1)), brute_force(mean, X.iloc[100], X[:100])
    results = [explain(model, X[100:], background=X[:100], seed=seed) for seed in range(20)]
    errors = np.array([each.contributions.iloc[0] - truth for each in results])
    stated_errors = np.array([each.standard_error.iloc[0] for each in results])
    assert np.linalg.norm(errors) == pytest.approx(np.linalg.norm(stated_errors), rel=0.2)
    assert np.abs(errors.mean(axis=0)).max() < 0.01
    assert results[0].contributions["h"].iloc[0] == 0
    assert not results[0].exact
    assert_adds_up(results[0])


def test_a_linear_model_gets_its_closed_form_from_a_matrix():
    X = np.random.default_rng(0).normal(size=(60, 12))
    model = LinearRegression().fit(X, X @ np.arange(12))
    result = explain(model, X[:3], background=X)
    assert result.contributions.to_numpy() == pytest.approx((X[:3] - X.mean(0)) * np.arange(12))


@pytest.mark.parametrize("budget", [{}, {"budget": {"use": "quantity", "max": 570}}])
def test_a_quantity_is_explained(stated, loans, budget):
    model = stated(lambda X: Normal(X["income"].to_numpy(), 10.0))
    model.fit, model.fitted_ = None, True
    policy = Policy(model, Costs({"quantity": {"under": 4, "over": 1}} | budget))
    result = explain(policy, loans[:3], background=loans[:50])
    assert list(result.value) == pytest.approx(list(policy.decide(loans[:3])["quantity"]))
    moved = loans["income"][:3] - loans["income"][:50].mean()
    assert list(result.contributions["income"]) == pytest.approx(list(moved), abs=1e-3)


def test_a_text_column_that_only_the_costs_read_contributes(loans):
    y = np.where(loans["income"] < 120, "bad", "good")
    model = LogisticRegression().fit(loans[["income"]], y)
    actions = {
        "call": {"cost": '1 + 4 * (job == "fixed")'},
        "wait": {"cost": {"bad": 9, "good": 0}},
    }
    result = explain(Policy(model, Costs({"actions": actions})), loans[:8], background=loans[:50])
    fixed = loans["job"] == "fixed"
    signs = np.where(result.choices["action"] == "wait", 1, -1)
    expected = signs * 4 * (fixed[:8] - fixed[:50].mean())
    assert list(result.contributions["job"]) == pytest.approx(list(expected))


def test_a_row_does_not_depend_on_those_explained_with_it(stated):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 9))).add_prefix("x")
    model = stated(lambda X: Normal(np.tanh(X.sum(axis=1).to_numpy()), 1))
    together, alone = (explain(model, rows, background=X) for rows in (X[:5], X[4:5]))
    assert list(together.contributions.iloc[4]) == pytest.approx(list(alone.contributions.iloc[0]))


@pytest.mark.slow
def test_a_saved_blend_explains_dates_text_and_gaps_as_before(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "when": pd.date_range("2021-01-01", periods=200, freq="31h", tz="Europe/Berlin"),
            "note": [
                f"the {w} parcel {n} came on time" for n, w in enumerate(["red", "big"] * 100)
            ],
            "size": np.where(rng.random(200) < 0.2, np.nan, rng.normal(size=200)),
            "kind": rng.choice(["a", "b", None], 200),
            "paid": rng.choice([True, False, None], 200),
        }
    )
    y = 3 * X["size"].fillna(1) + 2 * (X["when"].dt.hour > 11) + rng.normal(size=200)
    model = prudent.Regressor(members=["linear"]).fit(X[:100], y[:100])
    prudent.save(model, tmp_path / "model.prudent")
    result = explain(prudent.load(tmp_path / "model.prudent"), X[100:102])
    assert list(result.value) == pytest.approx(model.predict(X[100:102]))
    # The stored background is synthetic, so its mean is only near that of the training rows.
    assert result.baseline.iloc[0] == pytest.approx(model.predict(X[:100]).mean(), abs=0.5)
    given = explain(model, X[100:102])
    assert result.contributions.to_numpy() == pytest.approx(given.contributions.to_numpy())
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["kind"] == "mean"


def test_the_reasons_name_the_cells_that_favour_the_action(lender, loans, unlimited):
    row = {"income": [50], "Amount": [1900], "term": [24], "job": ["fixed"]}
    result = explain(Policy(lender, unlimited), row, background=loans)
    reasons = result.reasons.iloc[0]
    assert reasons[0].startswith("income = 50 favours 'decline' by ")
    assert reasons[1].startswith("Amount = 1900 favours 'decline' by ")
    assert repr(result).startswith("Row 0: The action is 'decline'. 'approve' would cost ")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"background": None}, "background=X in Python or --background FILE"),
        ({"changeable": "incme"}, "Did you mean 'income'"),
        ({"permutations": 0}, "permutations"),
        ({"rows": pd.DataFrame({"income": []})}, "no rows"),
        ({"rows": np.zeros((100_001, 1))}, "Up to 100,000 rows"),
        ({"model": prudent.Classifier()}, "not fitted"),
        ({"model": KMeans(2).fit(np.eye(4))}, "KMeans predicts no class or number"),
    ],
)
def test_misuse_is_named(lender, loans, options, message):
    with pytest.raises(PrudentError, match=message):
        explain(**{"model": lender, "rows": loans[:2], "background": loans} | options)


@pytest.mark.slow
def test_a_released_model_file_is_explained_once_it_is_given_a_background(textbook):
    path = textbook.parent / "storage" / "released" / "0.1.0" / "blend-two-classes.prudent"
    saved, kept = prudent.load(path), json.loads(path.with_suffix(".json").read_text("utf-8"))
    rows = pd.DataFrame(kept["rows"])
    with pytest.raises(PrudentError, match="--background FILE"):
        explain(saved, rows[:2])
    assert_adds_up(explain(saved, rows[:2], background=rows))
