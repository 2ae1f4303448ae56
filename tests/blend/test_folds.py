"""Which rows are held out together, and tables with nothing to predict from."""

import numpy as np
import pandas as pd
import pytest

from prudent import Classifier, Regressor
from prudent.blend.folds import Folds
from prudent.blend.units import find_units


def test_with_time_the_groups_are_the_blocks_of_the_intervals():
    time, groups = np.arange(120) // 10, np.arange(120) % 10
    folds = Folds.make(120, None, groups, time, None, 0)
    assert all(time[train].max() < time[test].min() for train, test in folds.pairs)
    np.testing.assert_array_equal(folds.blocks, groups[folds.held])
    np.testing.assert_array_equal(folds.one_set().every_fold().blocks, folds.blocks)


def test_no_predictors_give_the_overall_distribution():
    y, X = np.random.default_rng(0).normal(5, 2, 200), pd.DataFrame(index=range(200))
    belief = Regressor(members=["linear"]).fit(X, y).predict_dist(X[:2])
    assert belief.mean() == pytest.approx([y.mean()] * 2, abs=0.1)
    assert belief.std() == pytest.approx([y.std()] * 2, rel=0.1)
    assert list(belief.status) == ["ok", "ok"]
    chances = Classifier(members=["linear"]).fit(X, y > 6).predict_proba(X[:1])
    assert chances[0, 1] == pytest.approx(np.mean(y > 6), abs=0.01)


def purchases(spell):
    rng = np.random.default_rng(0)
    customer = rng.integers(80, size=640)
    X = pd.DataFrame({"customer": spell(customer), "spend": rng.random(640), "day": range(640)})
    return X.assign(day=X["day"] // 8), rng.choice(["stayed", "lapsed"], 80)[customer]


@pytest.mark.filterwarnings("ignore:Column .customer. alone")
@pytest.mark.parametrize("spell", [np.vectorize("c{}".format), lambda number: 7000 + 3 * number])
def test_units_are_held_out_whole_when_a_column_fixes_the_target(spell):
    model = Classifier(members=["tree", "linear"]).fit(*purchases(spell))
    assert "the rows of each customer kept together" in model.summary_.split
    assert model.summary_.guess_score - model.summary_.score < model.summary_.standard_error


@pytest.mark.filterwarnings("ignore:Column .customer. alone")
def test_later_rows_of_a_unit_are_not_predicted_from_its_earlier_ones():
    X, y = purchases(np.vectorize("c{}".format))
    summary = Classifier(members=["linear"]).fit(X, y, time=X["day"]).summary_
    assert summary.score > 0.97 * summary.guess_score


@pytest.mark.parametrize("kind", ["threshold", "noisy", "loss", "sorted"])
def test_a_predictor_is_no_unit(kind):
    rng = np.random.default_rng(0)
    age, y = rng.integers(18, 90, 2000).astype(float), rng.random(2000) < 0.2
    x, y = {
        "threshold": (age, age > 50),
        "noisy": (age, (age % 2 == 0) ^ y),
        "sorted": (age % 30, np.arange(2000) > 1000),
        "loss": (y * rng.random(2000), y),
    }[kind]
    assert find_units({"x": x, "z": rng.random(2000)}, y.astype(int)) is None


@pytest.mark.parametrize("transform", [np.log, np.negative, np.square, lambda y: 2024 - y])
def test_the_target_in_other_units_is_no_unit(transform):
    rng = np.random.default_rng(0)
    y, z = rng.integers(18, 90, 2000).astype(float), rng.random(2000)
    assert find_units({"x": transform(y), "z": z}, y) is None
    assert find_units({"x": rng.permutation(90)[y.astype(int)], "z": z}, y)
