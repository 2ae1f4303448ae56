"""The reasons name what really drives a choice."""

import numpy as np
import pandas as pd
import pytest

import prudent
from prudent.models import LogisticClassifier


def test_a_large_loan_is_declined_because_of_its_amount(examples):
    table = prudent.read_table(examples / "credit.csv")
    model = LogisticClassifier().fit(table.drop(columns="Status"), table["Status"])
    policy = prudent.Policy(model, examples / "credit.toml")
    typical = {n: c.median() if c.dtype.kind in "if" else c.mode()[0] for n, c in table.items()}
    row = pd.DataFrame([typical | {"Amount": 2700, "Price": 3400}])
    (record,) = prudent.explain(policy, row).records()
    assert (record["action"], record["runner_up"]) == ("decline", "approve")
    assert record["reasons"][0].startswith("Amount = 2700 favours 'decline'")


@pytest.mark.slow
def test_the_words_that_mattered_are_named():
    rng = np.random.default_rng(0)
    fillers = [" ".join(rng.choice([f"word{n}" for n in range(40)], 7)) for _ in range(300)]
    fraud = rng.random(300) < 0.3
    text = [f"{words} {'Stolen' if bad else ''}" for words, bad in zip(fillers, fraud, strict=True)]
    rows = pd.DataFrame({"text": text})
    model = prudent.Classifier(members=["linear"], n_jobs=1).fit(rows, fraud)
    for record in prudent.explain(model, rows[fraud][:3]).records():
        assert record["words"]["text"][0] == "stolen"
        assert "through “stolen”" in record["reasons"][0]


@pytest.mark.slow
def test_a_lifetime_s_choice_shows_the_chance_that_it_turns_on(examples):
    table = prudent.read_table(examples / "churn.csv").head(400)
    roles = {"censored": 'status == "active"', "survived": "tenure", "ignore": "customer"}
    policy = prudent.fit(table, "tenure", examples / "churn.toml", model="linear", **roles)
    rows = table[table["status"] == "active"].head(2)
    ends = rows["tenure"].to_numpy() + 90
    chances = policy.predict_dist(rows).cdf(ends)
    for record, end, chance in zip(
        prudent.explain(policy, rows, permutations=1).records(), ends, chances, strict=True
    ):
        words = f"tenure ends at {end:g} or below is {prudent.phrases.percent(chance)}."
        assert record["summary"].endswith(words)
