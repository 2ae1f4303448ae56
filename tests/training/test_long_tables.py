"""A booster learns from the rows outside the sample, and never from those that judge it."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import prudent
from prudent import models
from prudent.blend import long_boosting, unsampled
from prudent.errors import PrudentError
from prudent.estimators import passes
from prudent.features.coded import Coded
from prudent.models.early_stopping import Validation
from prudent.models.passes import StreamedRows
from prudent.tables import Source

ROWS, SAMPLE = 12_000, 1000
LONG = "long-boosting"


@pytest.fixture(autouse=True)
def _small_samples(monkeypatch):
    monkeypatch.setattr(passes, "MIN_SAMPLE_ROWS", SAMPLE // 2)


@pytest.fixture
def fits(monkeypatch):
    """For each fit of the long booster: the inputs that it trained on, weights, and those held."""
    seen, fit_rounds = [], models.BoostingRegressor.fit_rounds

    def spy(self, X, y, weights, watch, rounds=None):
        if more := watch.more:
            blocks = list(more.blocks)
            trained = np.vstack([X.values[~watch.rows], *(block.values for block in blocks)])
            every = np.append(weights[~watch.rows], more.weights)
            held = X.values[watch.rows]
            seen.append(
                (pd.DataFrame(trained, columns=X.names), every, pd.DataFrame(held, columns=X.names))
            )
            watch = Validation(watch.rows, more=StreamedRows(iter(blocks), more.y, more.weights))
        return fit_rounds(self, X, y, weights, watch, rounds)

    monkeypatch.setattr(models.BoostingRegressor, "fit_rounds", spy)
    return seen


def waves(rows=ROWS, seed=0):
    """A table whose signal is too fine for the sample, with gaps and a category."""
    rng = np.random.default_rng(seed)
    a, b, c = rng.uniform(-1, 1, (3, rows))
    kind = rng.choice(["p", "q", "r", None], rows)
    y = np.sin(9 * a) * np.sign(np.sin(7 * b)) + a + (kind == "q") + 0.2 * rng.normal(size=rows)
    return pd.DataFrame({"a": a, "b": b, "c": np.where(c > 0.8, np.nan, c), "kind": kind, "y": y})


def quick(kind=prudent.Regressor, rounds=3, **settings):
    booster = models.BoostingRegressor if kind is prudent.Regressor else models.BoostingClassifier
    return kind(members=[booster(31, rate=0.3, most_rounds=rounds)], n_jobs=1, **settings)


def fitted(model, table, **roles):
    return prudent.fit_in_passes(model, table, "y", sample_rows=SAMPLE, n_jobs=1, **roles)


@pytest.mark.parametrize("classes", [None, [3, 5], [0, 2, 7]])
def test_streamed_rows_give_the_trees_of_rows_in_memory(classes):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 6, (5000, 2)).astype(float)
    y, weights = X[:, 0] * X[:, 1] + rng.normal(size=5000), rng.uniform(1, 2, 5000)
    X[::7, 1] = np.nan
    y = np.array(classes)[y.astype(int) % len(classes)] if classes else y
    coded, kind = (
        Coded.of_numbers(X),
        models.BoostingClassifier if classes else models.BoostingRegressor,
    )

    def answers(first):
        blocks = (coded[rows] for rows in np.array_split(np.arange(first, 5000), 3))
        watch = Validation(
            np.zeros(first, bool), more=StreamedRows(blocks, y[first:], weights[first:])
        )
        model = kind(rate=0.5).fit_rounds(coded[:first], y[:first], weights[:first], watch, 3)
        return model.predict_proba(X) if classes else model.predict(X)

    assert_allclose(answers(500), answers(5000), atol=1e-4)


def test_each_row_is_learnt_once_with_its_weight_or_held_out(fits, tmp_path):
    table = waves().assign(w=lambda t: np.where(t["b"] > 0.9, 0, 2 + t["a"]))
    table.loc[::50, "y"] = np.nan
    prudent.write_table(table, tmp_path / "t.parquet")
    source = Source(tmp_path / "t.parquet")
    source.batch_rows = 5000
    model = fitted(quick(), source, weight="w")
    ((trained, weights, held),) = fits
    usable = table[(table["w"] > 0) & table["y"].notna()]
    assert_array_equal(np.sort(np.append(trained["a"], held["a"])), np.sort(usable["a"]))
    assert_allclose(weights / (2 + trained["a"]), weights[0] / (2 + trained["a"][0]), rtol=1e-6)
    assert len(held) == len(model.held_out_.rows)
    assert f"{LONG} learnt from all of them" in model.notes_[-1]


def test_held_out_groups_are_kept_from_the_booster(fits):
    shop = np.random.default_rng(1).integers(0, 300, ROWS)
    table = waves().assign(c=shop + 0.5, shop=np.where(shop < 5, None, shop.astype(str)))
    fitted(quick(), table, group="shop")
    ((trained, _, held),) = fits
    groups = [set(np.maximum(part["c"], 4.5)) for part in (trained, held)]
    assert not groups[0] & groups[1]
    assert len(trained) == np.isin(np.maximum(table["c"], 4.5), list(groups[1]), invert=True).sum()


def test_later_rows_are_kept_from_the_booster_until_it_is_scored(fits):
    days = np.random.default_rng(1).integers(0, 200, ROWS)
    fitted(quick(), waves().assign(day=pd.to_datetime(days, unit="D")), time="day")
    (trained, _, held), (refitted, _, _) = fits
    assert len(trained) == (days < held["day"].min()).sum()
    assert trained["day"].max() < held["day"].min()
    assert len(refitted) == ROWS


def test_copies_of_held_out_rows_are_kept_from_the_booster(fits):
    table = pd.concat([waves(ROWS // 3)] * 3, ignore_index=True)
    fitted(quick(), table)
    ((trained, _, held),) = fits
    assert not trained["a"].isin(held["a"]).any()
    assert len(trained) == ROWS - 3 * held["a"].nunique()


def test_coarse_inputs_that_recur_are_not_copies(fits):
    fitted(quick(), waves()[["a", "kind", "y"]].round({"a": 0}))
    ((trained, _, held),) = fits
    assert len(trained) + len(held) == ROWS


@pytest.mark.slow
def test_near_copies_that_the_sample_hides_keep_boosting_to_it(monkeypatch):
    monkeypatch.setattr(unsampled, "_BOX_ROWS", 3000)
    rng = np.random.default_rng(0)
    cases = np.repeat(rng.normal(size=(50_000, 9)), 2, axis=0)
    cases[:, 1:] += 0.003 * rng.normal(size=(100_000, 8))
    model = fitted(quick(), pd.DataFrame(cases, columns=[*"yabcdefgh"]))
    assert "copies" not in model.summary_.split
    assert LONG not in model.summary_.weights
    assert "near-copy" in model.notes_[-1]


def test_no_held_out_target_reaches_the_encoding_of_a_category(fits):
    table = waves().assign(kind=np.random.default_rng(1).integers(0, 150, ROWS).astype(str))
    table["kind"] = "k" + table["kind"]
    table["y"] += table["kind"].str.endswith("1")
    fitted(quick(), table)
    held = table["a"].isin(fits[0][2]["a"])
    # Among themselves, so that the other rows' ranks stay as they were.
    table.loc[held, "y"] = table.loc[held, "y"].to_numpy()[::-1]
    fitted(quick(), table)
    assert fits[0][0]["kind (effect 1)"].std() > 0.05
    for before, after in zip(*fits, strict=True):
        assert_allclose(before, after, atol=1e-12)


def test_past_the_memory_rule_the_booster_gets_a_larger_sample(fits, monkeypatch):
    monkeypatch.setattr(unsampled, "BINNED_BYTES", 4000 * (7 + 80))
    model = fitted(quick(), dd.from_pandas(waves(), npartitions=2))
    assert len(fits[0][0]) + len(fits[0][2]) == pytest.approx(4000, rel=0.05)
    assert "learnt from about 4,000 of them" in model.notes_[-1]


def test_boosting_rows_can_keep_the_booster_to_the_sample():
    assert LONG not in fitted(quick(), waves(2000), boosting_rows=0).summary_.weights
    with pytest.raises(PrudentError, match="boosting_rows must be a whole number"):
        fitted(quick(), waves(10), boosting_rows=-1)


def test_a_model_of_actions_keeps_to_the_sample():
    table = waves(2000).assign(offer=np.random.default_rng(1).choice(["yes", "no"], 2000))
    model = fitted(prudent.ActionModel("offer", members=quick().members, n_jobs=1), table)
    assert model.notes_[-1] == "Fitted to a random sample of 1,000 of the 2,000 rows."
    assert len(model.held_out_.rows) == SAMPLE


def test_a_time_limit_leaves_the_booster_of_the_sample():
    model = fitted(quick(time_limit=1e-6), waves(2000))
    assert list(model.members_) == ["BoostingRegressor"]
    assert "time limit left no time" in model.notes_[-1]


OUTCOMES = {
    "number": (prudent.Regressor, {}, lambda y: y),
    "positive": (prudent.Regressor, {}, np.exp),
    "zero-inflated": (prudent.Regressor, {}, lambda y: np.maximum(y, 0)),
    "ordered": (prudent.Regressor, {"outcome": "ordered"}, lambda y: 2 * y.clip(-1, 2).round()),
    "two classes": (prudent.Classifier, {}, lambda y: np.where(y > 0, "up", "down")),
    "three classes": (prudent.Classifier, {}, lambda y: np.digitize(y, [-0.5, 0.7]) * 10),
}


@pytest.mark.slow
@pytest.mark.parametrize("outcome", OUTCOMES)
def test_the_blend_gains_and_its_held_out_score_is_that_of_fresh_rows(outcome, tmp_path):
    kind, settings, target = OUTCOMES[outcome]
    table, fresh = (waves(n, n).assign(y=lambda t: target(t["y"])) for n in (ROWS, 3000))

    def scores(model):
        belief, y = model.predict_dist(fresh), fresh["y"].to_numpy()
        return belief.crps(y) if kind is prudent.Regressor else -belief.log_prob(y)

    def blend(**options):
        members = {"members": ["boosting"]} if outcome == "ordered" else {}
        return fitted(quick(kind, 60, **settings).set_params(**members), table, **options)

    model, sampled = blend(), blend(boosting_rows=0)
    own = scores(model)
    assert own.mean() < 0.75 * scores(sampled).mean()
    assert sum(w for name, w in model.summary_.weights.items() if LONG in name) > 0.7
    assert abs(model.summary_.score - own.mean()) < 3 * own.std() / len(model.held_out_.rows) ** 0.5
    prudent.save(model, tmp_path / "m.prudent")
    assert_array_equal(scores(prudent.load(tmp_path / "m.prudent")), own)


@pytest.mark.slow
def test_the_long_booster_is_monotone_and_takes_counts():
    table = waves().assign(n=np.random.default_rng(0).integers(1, 4, ROWS))
    model = fitted(quick(rounds=20, monotone={"a": "up"}), table, count="n")
    assert model.summary_.weights[LONG] > 0
    grid = table.iloc[np.repeat(np.arange(20), 50)].assign(a=np.tile(np.linspace(-1, 1, 50), 20))
    medians = model.predict_dist(grid).quantiles([0.5]).reshape(20, 50)
    assert (np.diff(medians) >= -1e-9).all()
    assert (medians[:, -1] > medians[:, 0] + 1).all()


def test_in_memory_too_the_booster_gets_every_row_in_blocks(fits, monkeypatch):
    monkeypatch.setattr("prudent.blend.folds.ONE_FOLD_FROM", 1000)
    for name, rows in ("_LONG_FROM", 2000), ("_SAMPLE_ROWS", 500), ("_ROWS_FOR_BINS", 300):
        monkeypatch.setattr(long_boosting, name, rows)
    table = waves(3000)
    model = quick().fit(table.drop(columns="y"), table["y"])
    ((trained, _, held),) = fits
    assert_array_equal(np.sort(np.append(trained["a"], held["a"])), np.sort(table["a"]))
    assert LONG in model.summary_.weights


def test_only_the_booster_that_is_fitted_again_is_kept_to_a_sample(monkeypatch):
    monkeypatch.setattr("prudent.blend.folds.ONE_FOLD_FROM", 1000)
    monkeypatch.setattr(long_boosting, "_LONG_FROM", 2000)
    monkeypatch.setattr(long_boosting, "_SAMPLE_ROWS", 500)
    trained, fit_rounds = {}, models.BoostingRegressor.fit_rounds

    def spy(self, X, y, weights, watch, rounds=None):
        trained.setdefault(self.leaves, []).append(np.sum(~watch.rows))
        return fit_rounds(self, X, y, weights, watch, rounds)

    monkeypatch.setattr(models.BoostingRegressor, "fit_rounds", spy)
    members, table = [models.BoostingRegressor(n, most_rounds=3) for n in (4, 5)], waves(3000)
    prudent.Regressor(members=members, n_jobs=1).fit(table.drop(columns="y"), table["y"])
    assert (trained[4], trained[5]) == ([500, 2400], [2400])
