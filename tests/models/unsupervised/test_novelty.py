"""Novelty's p-values are calibrated, and find what is new."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import prudent
from prudent.features.coded import Coded
from prudent.models import Novelty
from prudent.models.unsupervised.novelty import NOVEL


@pytest.mark.parametrize("third", ["Adelie", "Chinstrap", "Gentoo"])
def test_flags_the_third_penguin_species(third, examples):
    table = prudent.read_table(examples / "penguins.csv")
    unseen, others = table[table["species"] == third], table[table["species"] != third]
    folds = np.random.default_rng(0).permutation(len(others)) % 5
    found, alarms = [], []
    for fold in range(5):
        train = others[folds != fold]
        model = Novelty().fit(train.drop(columns="species"), train["species"])
        found.extend(model.p_value(unseen) <= NOVEL)
        alarms.extend(model.p_value(others[folds == fold]) <= NOVEL)
    assert np.mean(found) >= 0.85
    assert np.mean(alarms) <= 0.03


def with_gaps(rng, rows):
    X = rng.normal(size=(rows, 1)) + 0.5 * rng.normal(size=(rows, 6))
    return np.where(rng.random(X.shape) < 0.2, np.nan, X)


def mixed(rng, rows):
    kind = rng.choice(4, rows, p=[0.6, 0.3, 0.09, 0.01])
    return pd.DataFrame({"kind": np.array(list("abcd"))[kind], "size": rng.normal(3 * kind)})


SOURCES = {
    "gaussian": lambda rng, rows: rng.normal(size=(rows, 5)),
    "skewed": lambda rng, rows: rng.lognormal(size=(rows, 5)),
    "heavy": lambda rng, rows: rng.standard_t(2, size=(rows, 3)),
    "wide": lambda rng, rows: rng.normal(size=(rows, 200)),
    "gaps": with_gaps,
    "mixed": mixed,
}


@pytest.mark.parametrize("source", SOURCES)
def test_p_values_of_ordinary_rows_are_uniform(source):
    rng, draw = np.random.default_rng(0), SOURCES[source]
    p = Novelty().fit(draw(rng, 3000)).p_value(draw(rng, 6000))
    assert ((p > 0) & (p <= 1)).all()
    assert np.mean(p <= 0.5) == pytest.approx(0.5, abs=0.06)
    assert np.mean(p <= 0.1) == pytest.approx(0.1, abs=0.03)
    assert 0.003 < np.mean(p <= 0.01) < 0.018


def test_copies_do_not_vouch_for_each_other():
    rng = np.random.default_rng(0)
    model = Novelty().fit(rng.normal(size=(60, 20)).repeat(5, axis=0))
    assert np.mean(model.p_value(rng.normal(size=(2000, 20))) <= NOVEL) < 0.06


def test_finds_rows_that_no_single_column_gives_away():
    rng = np.random.default_rng(0)
    along = rng.normal(size=(500, 1))
    line = Novelty().fit(along + 0.1 * rng.normal(size=(500, 2)))
    off, on, half_known = line.p_value([[1, -1], [1, 1], [1, np.nan]])
    assert off < 1e-4 < 0.2 < min(on, half_known)
    islands = Novelty().fit(rng.normal(size=(600, 2)) + rng.choice([-10, 10], (600, 1)))
    between, inside = islands.p_value([[0, 0], [10, 10]])
    assert between < 1e-4 < 0.2 < inside


def test_one_wild_training_row_does_not_hide_novelty():
    X = np.random.default_rng(0).normal(size=(500, 3))
    X[0, 0] = 1e9
    assert Novelty().fit(X).p_value([[8, 0, 0]]) < 1e-3


def test_an_unseen_category_is_novel_and_a_gap_is_not():
    model = Novelty().fit(mixed(np.random.default_rng(0), 2000))
    unseen, gap = model.p_value(pd.DataFrame({"kind": ["z", None], "size": [0, 0]}))
    assert unseen <= NOVEL < gap


def test_units_and_the_form_of_the_table_do_not_matter():
    X = np.random.default_rng(0).normal(size=(300, 3))
    expected = Novelty().fit(X).p_value(1.5 * X)
    units = np.array([1e-6, 1, 1e6])
    assert_allclose(Novelty().fit(X * units + 5).p_value(1.5 * X * units + 5), expected, rtol=1e-5)
    assert_allclose(Novelty().fit(Coded.of_numbers(X)).p_value(Coded.of_numbers(1.5 * X)), expected)


def test_a_long_table_is_sampled_throughout():
    X = np.sort(np.random.default_rng(0).normal(size=(20_000, 1)), axis=0)
    model = Novelty(max_rows=500).fit(X)
    assert len(model.held_out_) == 500
    assert np.mean(model.p_value(X) <= 0.1) == pytest.approx(0.1, abs=0.04)


@pytest.mark.parametrize("X", [[[1.0]], [[1.0], [2.0]], [[3.0, np.nan]] * 30])
def test_tiny_or_constant_tables_do_not_flag_their_own_rows(X):
    assert (Novelty().fit(X).p_value(X) > NOVEL).all()


def test_more_columns_than_rows_flag_about_the_stated_share():
    rng = np.random.default_rng(0)
    models = [Novelty().fit(rng.normal(size=(60, 500))) for _ in range(10)]
    flagged = [model.p_value(rng.normal(size=(200, 500))) <= NOVEL for model in models]
    assert 0.005 < np.mean(flagged) < 0.04
    assert (models[0].p_value(rng.normal(1, 1, size=(20, 500))) <= NOVEL).all()
