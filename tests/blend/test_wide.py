"""Tables of many columns or many classes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import prudent
from prudent.blend.choosing import choose_members
from prudent.errors import PrudentError, TableError
from prudent.features.coded import Coded

ROWS, COLUMNS = 80, 600


@pytest.fixture(scope="module")
def table():
    """Two columns matter, of which one is a category, and a few cells are empty."""
    rng = np.random.default_rng(0)
    values, kind = rng.normal(size=(ROWS + 200, COLUMNS)), rng.choice(["a", "b"], ROWS + 200)
    y = 2 * values[:, 3] + 3 * (kind == "a") + 0.5 * rng.normal(size=len(kind))
    values[:, 10:][rng.random((len(y), COLUMNS - 10)) < 0.01] = np.nan
    X = pd.DataFrame(values).add_prefix("x").assign(x0=kind)
    return X[:ROWS], y[:ROWS], X[ROWS:], y[ROWS:]


@pytest.fixture(scope="module")
def regressor(table):
    return prudent.Regressor().fit(*table[:2])


def members(rows, columns, classes=None, named=None):
    coded = Coded.of_numbers(np.broadcast_to(np.float64(0), (rows, columns)))
    return choose_members(named, coded, rows, classes)


@pytest.mark.parametrize(
    ("rows", "columns", "classes"),
    [(100, 20_000, None), (100, 20_000, 2), (60, 8000, 30), (3000, 300, 300), (40_000, 6000, None)],
)
def test_no_member_forms_a_matrix_of_columns_squared(rows, columns, classes):
    chosen = members(rows, columns, classes)
    assert chosen
    assert not any(spec.model.pairs_columns for spec in chosen.values())


def test_a_named_member_is_the_same_model_at_any_width():
    assert members(60, 8000, named=["linear"])["linear"].model.pairs_columns
    with pytest.raises(PrudentError, match="'ridge' needs more than 100 columns"):
        members(60, 8, named=["ridge"])


def test_a_table_past_the_limit_is_refused():
    with pytest.raises(TableError, match=r"100,001 columns.*limit is 100,000"):
        prudent.Regressor().fit(np.zeros((3, 100_001)), [1.0, 2.0, 3.5])


def test_a_sparse_signal_is_found_and_its_intervals_hold(regressor, table):
    X, y = table[2:]
    belief = regressor.predict_dist(X)
    lower, upper = belief.interval(0.9)
    assert np.std(y - belief.mean()) < 0.7
    assert 0.82 < np.mean((lower < y) & (y < upper)) < 0.98


def test_scattered_gaps_are_not_flagged(regressor, table):
    assert np.mean(regressor.predict_dist(table[2]).status == "ok") > 0.9


@pytest.mark.slow
def test_a_saved_model_answers_alike(regressor, table, tmp_path):
    X, y, new, _ = table
    for model in regressor, prudent.Classifier().fit(X, y > 1):
        prudent.save(model, tmp_path / "model")
        loaded = prudent.load(tmp_path / "model")
        assert_array_equal(loaded.predict(new), model.predict(new))
        assert (model.uncertainty(new)["limited_data"] > 0).all()


def test_importance_is_measured_for_the_likeliest_columns(regressor, table):
    verdict = prudent.evaluate(regressor, table[2][:60], table[3][:60], importance=True)
    assert {each.column for each in verdict.importance[:2]} == {"x0", "x3"}
    assert f"Only the {len(verdict.importance)} most correlated" in verdict.importance_method


@pytest.mark.parametrize("kind", [prudent.Regressor, prudent.Classifier])
@pytest.mark.slow
def test_noise_is_not_taken_for_skill(kind):
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(60, COLUMNS)), rng.normal(size=60)
    model = kind().fit(X, y if kind is prudent.Regressor else y > 0)
    score = prudent.held_out_verdict(model, X).scores[0]
    assert score.gain.lower < 0
    assert abs(score.skill) < 0.1


@pytest.mark.slow
def test_a_constraint_holds_on_a_wide_table(table):
    X, y, new, _ = table
    model = prudent.Regressor(monotone={"x3": "down"}).fit(X, y)
    before, after = (model.predict_dist(new.assign(x3=x)).median() for x in (0.0, 1.0))
    assert (after <= before + 1e-9).all()


def test_softmax_can_be_the_member_for_ordered_classes(table):
    X, y, fresh, truth = table
    X, fresh, cuts = X.iloc[:, :120], fresh.iloc[:, :120], np.quantile(y, [1 / 3, 2 / 3])
    model = prudent.Classifier(order=[0, 1, 2], members=["softmax"]).fit(X, np.digitize(y, cuts))
    assert -model.predict_dist(fresh).log_prob(np.digitize(truth, cuts)).mean() < np.log(3)


@pytest.mark.slow
def test_selective_labels_are_noticed_among_many_columns(table):
    X, y = table[2:]
    with pytest.warns(UserWarning, match="differ plainly.*'x5'"):
        prudent.Regressor(members=["sparse"]).fit(X, np.where(X["x5"] > 0, y, np.nan))


@pytest.mark.slow
def test_many_classes_come_near_the_best_possible_score():
    rng, y = np.random.default_rng(0), np.arange(1200) % 60
    centres = 1.5 * rng.normal(size=(60, 6))
    X = centres[y] + rng.normal(size=(1200, 6))
    found = prudent.Classifier().fit(X[:600], y[:600]).predict_proba(X[600:])
    best = np.exp(-((X[600:, None] - centres) ** 2).sum(axis=2) / 2)
    best /= best.sum(axis=1, keepdims=True)
    own, least = (-np.log(each[np.arange(600), y[600:]]).mean() for each in (found, best))
    assert own < least + 0.3


def test_a_row_is_widened_only_when_further_out_than_rows_usually_are(regressor, table):
    new, extrapolation = table[2], regressor.reduction_.blend.extrapolation
    assert np.mean(extrapolation(regressor._coded(new)) > 0) < 0.15
    assert (extrapolation(regressor._coded(new.assign(x3=12.0))) > 0).all()


def test_a_wide_frame_is_read_as_its_columns_are(regressor, table):
    new = table[2][:5].assign(x1=np.arange(5), x2="1.5")
    found = regressor.schema_.arrays(new)
    for column in regressor.schema_.columns:
        assert_array_equal(found[column.name], column.array(new[column.name]))
    with pytest.raises(TableError, match="'x4', row 80: the value is infinite"):
        regressor.predict(new.assign(x4=np.inf))
