"""What results show in a notebook."""

import re
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import prudent
from prudent import models
from prudent.models.base import Model
from prudent.notebook import Listing

NAME, LABEL = "<img src=x onerror=alert(1)>", "</td><script>$a$"


def shown(result):
    """The text of the HTML that IPython would choose, which holds no tag of the user's."""
    bundle = result._repr_mimebundle_() if hasattr(result, "_repr_mimebundle_") else {}
    html = bundle.get("text/html") or result._repr_html_()
    tags = {"div", "p", "b", "table", "caption", "thead", "tbody", "tr", "th", "td"}
    assert set(re.findall(r"</?(\w+)", html)) <= tags
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html)).split())


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({NAME: rng.normal(size=120), "kind": rng.choice(["a", LABEL], 120)})
    return X, pd.Series(np.where(X[NAME] + rng.normal(size=120) > 0, LABEL, "no"), name="<i>y")


@pytest.fixture(scope="module")
def model(table):
    return prudent.Classifier(members=["linear"]).fit(*table)


def test_a_listing_is_cut_short_and_says_so():
    html = Listing("Long", {"x": np.arange(25) / 3, "gap": [None] * 25}).html()
    assert html.count("<tr>") == 21
    assert "5 more rows not shown" in html
    assert ">0.3333<" in html
    assert Listing.of("Empty", []).html() == ""


def test_bars_start_at_zero():
    html = Listing("Bars", {"x": [-1.0, 3.0, np.nan]}, bars="x").html()
    assert re.findall(r"margin-left:([\d.]+)%;width:([\d.]+)%", html) == [
        ("0.0", "25.0"),
        ("25.0", "75.0"),
        ("25.0", "0.0"),
    ]


def test_a_blend_shows_its_score_members_and_columns(model):
    text = shown(model)
    for part in f"{model.summary_.score:.4g}", "predict <i>y", "linear 1", f"{NAME} number", LABEL:
        assert part in text
    assert "not fitted yet" in shown(prudent.Classifier())


def test_a_single_model_shows_what_it_learnt(table):
    X, _ = table
    assert f"{NAME} 2 " in shown(models.LinearRegressor().fit(X, 2 * X[NAME]))
    assert "KMeans" in shown(models.KMeans(2).fit(X[[NAME]].to_numpy()))


def test_a_policy_shows_its_costs_and_a_distribution_its_rows(model, table):
    policy = prudent.Policy(model, {"reject": 0.25})
    assert all(line in shown(policy) for line in [*policy.costs.describe(), "Members"])
    assert LABEL in shown(model.predict_dist(table[0]))


def test_a_verdict_shows_its_sentences_and_scores(model, table):
    verdict = prudent.evaluate(model, *table, importance=True)
    text = shown(verdict)
    assert all(sentence in text for sentence in verdict.sentences())
    assert f"log loss {verdict.scores[0].model.value:.4g} {verdict.scores[0].guess:.4g}" in text
    assert f"{NAME} {verdict.importance[0].loss.value:.4g}" in text


@pytest.mark.slow
def test_every_kind_of_saved_model_shows_itself():
    paths = sorted(Path(__file__).parent.glob("storage/released/0.1.0/*.prudent"))
    assert len(paths) > 20
    for path in paths:
        saved = prudent.load(path)
        if isinstance(model := getattr(saved, "model", saved), Model):
            assert re.search(rf"{type(model).__name__}\(.*\), fitted", shown(model)), path.name


@pytest.mark.slow
def test_explanations_and_drift_show_their_columns(model, table):
    X, _ = table
    explanation = prudent.explain(model, X[:1])
    assert explanation.reasons.iloc[0][0] in shown(explanation)
    assert f"{explanation.contributions[NAME].iloc[0]:.4g}" in shown(explanation)
    assert NAME in shown(prudent.drift(model, X.assign(**{NAME: X[NAME] + 3})))
