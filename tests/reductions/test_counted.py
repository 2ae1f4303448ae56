import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import prudent
from prudent import Classifier, PrudentError, Regressor
from prudent.blend.cases import divide_counts
from prudent.data import Dataset

TABLE = pd.DataFrame(
    {
        "ward": list("aabbccdd"),
        "state": ["ill", "well"] * 4,
        "cases": [140, 4, 60, 70, 20, 300, 0, 12],
    }
)


def test_a_count_gives_the_answer_and_the_uncertainty_of_the_expanded_table():
    long = TABLE.loc[TABLE.index.repeat(TABLE["cases"])].reset_index(drop=True)
    whole = Classifier(["linear"]).fit(long[["ward"]], long["state"])
    model = Classifier(["linear"]).fit(TABLE[["ward"]], TABLE["state"], counts=TABLE["cases"])
    assert_allclose(model.predict_proba(TABLE), whole.predict_proba(TABLE), atol=0.02)
    assert_allclose(model.doubt(TABLE), whole.doubt(TABLE), rtol=0.05)
    assert model.summary_.rows == prudent.held_out_verdict(model, TABLE).rows == 606
    assert model.summary_.standard_error == pytest.approx(whole.summary_.standard_error, rel=0.1)


def test_millions_are_not_expanded_and_still_count():
    counts = TABLE["cases"] * 100_000
    model = Classifier(["linear"]).fit(TABLE[["ward"]], TABLE["state"], counts=counts)
    assert len(model.held_out_.rows) < 6000
    assert_allclose(model.predict_proba(TABLE[:1])[0, 0], 140 / 144, atol=1e-3)
    assert model.summary_.standard_error < 1e-4


def test_folds_get_multinomial_shares_and_every_case():
    counts = np.full(400, 1000)
    parts = divide_counts(Dataset.of(np.zeros((400, 1)), counts, np.full(400, 2), counts=counts), 0)
    assert (np.bincount(parts.rows, parts.counts) == 1000).all()
    assert (parts.weights == 2 * parts.counts).all()
    assert np.bincount(5 * parts.rows + parts.folds, parts.counts).var() == pytest.approx(160, 0.1)


def test_a_number_gets_the_spread_of_its_cases():
    table = pd.DataFrame({"ward": np.repeat(["a", "b"], 9), "days": np.tile(np.arange(9), 2)})
    counts = np.round(1e5 * np.exp(-((table["days"] - np.repeat([3, 5], 9)) ** 2) / 2))
    belief = Regressor(members=["linear"]).fit(table[["ward"]], table["days"], counts=counts)
    belief = belief.predict_dist(table[::9])
    assert_allclose(belief.mean(), [3, 5], atol=0.1)
    assert_allclose(belief.std(), 1, atol=0.15)


def test_a_row_number_does_not_pass_for_skill():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"id": np.arange(200), "x": rng.normal(size=200)})
    model = Classifier(["forest"]).fit(X, rng.random(200) < 0.5, counts=np.full(200, 10))
    assert model.schema_.names == ["x"]
    assert model.summary_.score > 0.95 * model.summary_.guess_score


@pytest.mark.parametrize("count", [-1, 0.5, np.nan])
def test_a_count_is_a_whole_number(count):
    with pytest.raises(PrudentError, match="'cases', row 0: a count of cases must be a whole"):
        Classifier().fit(TABLE[["ward"]], TABLE["state"], counts=TABLE["cases"].replace(140, count))
