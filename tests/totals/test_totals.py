import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import prudent
from prudent import Classifier, PrudentError, PrudentWarning, Regressor
from prudent.blend.shared_error import _capped, _unseen_excess
from prudent.distributions import NegativeBinomial, Poisson
from prudent.distributions.discrete import Discrete
from prudent.totals.running import _skewed_factors
from prudent.totals.sums import independent_sums
from prudent.totals.totals import total_file


def shops(rows, rng):
    X = pd.DataFrame({"size": rng.normal(size=rows), "region": rng.choice(list("nsew"), rows)})
    return X, 2 * X["size"] + (X["region"] == "n") + rng.normal(size=rows)


@pytest.fixture(scope="module")
def model():
    return Regressor(members=["linear"]).fit(*shops(200, np.random.default_rng(0)))


@pytest.mark.parametrize(
    ("belief", "exact"),
    [
        (Poisson(np.full(5, 0.1)), stats.poisson(0.5)),
        (Poisson(np.full(400, 0.5)), stats.poisson(200)),
        (Poisson(np.full(100, 0.02)), stats.poisson(2)),
        (Discrete([0, 1], np.tile([0.99, 0.01], (200, 1))), stats.binom(200, 0.01)),
        (NegativeBinomial(np.full(100, 0.02), 0.01), stats.nbinom(1, 1 / 3)),
        (NegativeBinomial(np.full(10, 3), 2), stats.nbinom(20, 0.4)),
    ],
)
@pytest.mark.parametrize("counted", [False, True])
def test_independent_sums_match_the_convolution(belief, exact, counted):
    cases = np.array([len(belief)]) if counted else np.ones(len(belief), int)
    (draws,) = independent_sums(belief[: len(cases)], 0 * cases, 1, np.random.default_rng(0), cases)
    points = exact.ppf([0.05, 0.5, 0.95])
    assert_allclose((draws[:, None] <= points + 0.5).mean(axis=0), exact.cdf(points), atol=0.025)


def test_a_large_total_has_the_error_of_the_training_mean(model):
    X, _ = shops(20_000, np.random.default_rng(1))
    total, belief = prudent.total(model, X), model.predict_dist(X)
    assert total.mean()[0] == pytest.approx(belief.mean().sum(), abs=0.01 * total.std()[0])
    assert total.std()[0] == pytest.approx(20_000 / np.sqrt(200), rel=0.2)
    assert total.std()[0] > 8 * np.sqrt(belief.var().sum())


@pytest.mark.parametrize("change", [{"year": 3}, {"region": "new"}, {"size": np.nan}])
@pytest.mark.slow
def test_a_value_never_seen_does_not_swamp_a_total(change):
    rng = np.random.default_rng(0)
    X = shops(4000, rng)[0].assign(year=rng.integers(1, 3, 4000))
    model = Regressor(members=["linear"]).fit(X, rng.normal(size=4000))
    assert prudent.total(model, X.assign(**change)).std()[0] < 2 * np.sqrt(2 * 4000)


def test_the_unseen_excess_is_that_of_a_pareto_tail():
    # Above the 1 - 1/n point of a Pareto with index 0.6, the mean excess is 1.5 times that point.
    rng, rows = np.random.default_rng(0), 300_000  # So many that the index is in little doubt.
    ones = np.ones(rows)
    found = [_unseen_excess(1 + rng.pareto(1 / 0.6, rows), ones) for _ in range(15)]
    assert np.median(found) == pytest.approx(np.sqrt(2) * 1.5 * rows**0.6, rel=0.25)
    light = [_unseen_excess(rng.normal(size=200), ones[:200]) for _ in range(40)]
    assert np.median(light) < 0.2 * np.sqrt(200)


def test_one_large_error_is_no_bias_of_its_own_bins():
    rng = np.random.default_rng(0)
    errors, ones = np.r_[200, rng.normal(size=399)][:, None], np.ones(400)
    capped = _capped(errors, ones, ones)
    assert capped.sum() == pytest.approx(errors.sum())
    assert capped[:100].mean() == pytest.approx(capped[100:].mean(), abs=0.3)


def test_one_row_is_its_own_total_and_groups_are_sorted(model):
    X, _ = shops(4, np.random.default_rng(2))
    total, levels = prudent.total(model, X, by=["d", "c", "b", "a"]), [0.05, 0.5, 0.95]
    assert total.groups.tolist() == list("abcd")
    assert_allclose(
        total.quantiles(levels)[::-1], model.predict_dist(X).quantiles(levels), atol=0.02
    )
    gappy = prudent.total(model, X.assign(zone=[2, None, 1, 2]), "zone")
    assert dict(zip(gappy.groups, gappy.rows, strict=True)) == {1: 1, 2: 2, None: 1}


@pytest.mark.slow
def test_intervals_cover_over_repeated_fits():
    whole, regions = [], []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        model, (X, y) = Regressor(members=["linear"]).fit(*shops(100, rng)), shops(1500, rng)
        for hits, by in (whole, np.zeros(1500)), (regions, X["region"]):
            lower, upper = prudent.total(model, X, by).interval(0.9)
            hits += list(y.groupby(by).sum().between(lower, upper))
    assert np.mean(whole) >= 0.82
    assert 0.85 <= np.mean(regions) <= 0.97


def test_a_period_that_moves_all_rows_widens_the_total():
    rng = np.random.default_rng(3)
    (X, y), week = shops(600, rng), np.arange(600) // 20
    y += rng.normal(size=30)[week]
    total = prudent.total(Regressor(members=["linear"]).fit(X, y, time=week), X[:100])
    assert total.std()[0] > 50
    assert "err together" in total.notes[-1]


def test_counted_rows_give_the_total_of_the_expanded_table(tmp_path):
    table = pd.DataFrame(
        {"deck": list("aabbc"), "lived": [1, 0, 1, 0, 0], "n": [140, 4, 90, 110, 0]}
    )
    model = Classifier(["linear"]).fit(table[["deck"]], table["lived"], counts=table["n"])
    counted = prudent.total(model, table, by="deck")
    expanded = prudent.total(model, table.loc[table.index.repeat(table["n"]), ["deck"]], by="deck")
    assert counted.rows.tolist() == [144, 200, 0]
    assert_allclose(counted.mean(), [*expanded.mean(), 0], rtol=0.01)
    assert_allclose(counted.std()[:2], expanded.std(), rtol=0.1)
    table.to_csv(tmp_path / "t.csv", index=False)
    assert total_file(model, tmp_path / "t.csv")["rows"].tolist() == [344, 344]


def test_a_pipeline_keeps_the_shared_error(model):
    X, _ = shops(500, np.random.default_rng(1))
    pipeline = make_pipeline(FunctionTransformer().fit(X), model)
    assert prudent.total(pipeline, X).std() == prudent.total(model, X).std()


@pytest.mark.slow
def test_an_unseen_tail_widens_the_total():
    rng = np.random.default_rng(0)
    X, life = pd.DataFrame({"x": rng.normal(size=1500)}), rng.exponential(size=1500)
    model = Regressor(members=["linear"]).fit(X, np.minimum(life, 0.5), censored=life > 0.5)
    total = prudent.total(model, X)
    assert total.std()[0] > 0.14 * total.mean()[0]
    assert "last outcome seen" in total.notes[-1]


def test_a_class_is_counted():
    X, y = shops(300, np.random.default_rng(4))
    model = Classifier(["linear"]).fit(X, np.where(y > 0, "up", "down"))
    total = prudent.total(model, X[:12], label="up")
    assert total.mean()[0] == pytest.approx(model.predict_proba(X[:12])[:, 1].sum(), abs=0.05)
    assert total.mass(np.arange(13)).sum() == pytest.approx(1)
    with pytest.raises(PrudentError, match="label='down'"):
        prudent.total(model, X)


def test_a_model_without_held_out_errors_shares_all_its_doubt():
    X, y = shops(200, np.random.default_rng(5))
    model = prudent.models.BayesianLinearRegressor().fit(X, y)
    with pytest.warns(PrudentWarning, match="all its doubt is taken as shared"):
        total = prudent.total(model, X)
    assert total.std()[0] > np.sqrt(model.doubt(X)).sum()


def test_a_saved_model_totals_a_file_in_batches(model, tmp_path):
    X, _ = shops(900, np.random.default_rng(6))
    X.assign(**{"code ": np.tile(["007", "7"], 450)}).to_csv(tmp_path / "x.csv", index=False)
    prudent.save(model, tmp_path / "m.prudent")
    source = prudent.tables.Source(tmp_path / "x.csv")
    source.batch_rows = 200
    table = prudent.total_file(prudent.load(tmp_path / "m.prudent"), source, "code")
    expected = prudent.total(model, X, np.tile([0, 1], 450))
    assert table["code"].tolist() == ["007", "7"]
    assert_allclose(table["mean"], expected.mean(), atol=0.5)
    assert_allclose(table["std"], expected.std(), rtol=0.05)


@pytest.mark.parametrize(("column", "names"), [("region", ["n", "Zoo"]), ("unused", ["N", "Zoo"])])
def test_spellings_of_one_word_are_one_group(model, tmp_path, column, names):
    X, _ = shops(8, np.random.default_rng(6))
    X[column] = ["N", "Zoo", " n", "n.", "n\u00a0", "zoo ", "n\0", ""]
    X.to_csv(tmp_path / "x.csv", index=False)
    source = prudent.tables.Source(tmp_path / "x.csv")
    source.batch_rows = 3
    rows = total_file(model, source, column).fillna({column: "gap"}).set_index(column)["rows"]
    assert rows.to_dict() == {names[0]: 5, names[1]: 2, "gap": 1}


def test_a_repeated_row_is_not_spoken_of_as_a_group():
    X, y = shops(200, np.random.default_rng(0))
    twice = np.r_[0, :200]
    model = Regressor(members=["linear"]).fit(X.iloc[twice], y.iloc[twice])
    assert model.shared_error_.block_rows > 1
    assert not any("one group" in note for note in prudent.total(model, X).notes)


def test_joint_draws_add_up_to_the_total_and_keep_each_marginal(model):
    X, _ = shops(400, np.random.default_rng(7))
    draws, belief = model.prediction(X).draws(1500, 0), model.predict_dist(X)
    assert draws.sum(axis=1).std() == pytest.approx(prudent.total(model, X).std()[0], rel=0.07)
    assert draws.sum(axis=1).std() > 1.5 * np.sqrt(belief.var().sum())
    assert np.mean(belief.cdf(draws) < 0.1) == pytest.approx(0.1, abs=0.005)


def test_joint_draws_of_a_class_are_its_labels():
    X, y = shops(300, np.random.default_rng(4))
    model = Classifier(["linear"]).fit(X[:100], np.where(y[:100] > 2, "up", "down"))
    counts, total = model.prediction(X).draws(2000, 0) == "up", prudent.total(model, X, label="up")
    assert counts.sum(axis=1).mean() == pytest.approx(total.mean()[0], rel=0.02)
    assert counts.sum(axis=1).std() == pytest.approx(total.std()[0], rel=0.12)


def test_several_columns_make_a_group(model, tmp_path):
    X, _ = shops(6, np.random.default_rng(2))
    X = X.assign(zone=["b", "a", "b", None, "a", "b"], week=[1, 2, 1, 1, 1, 2])
    total = prudent.total(model, X, by=["zone", "week"])
    assert total.groups.tolist() == [("a", 1), ("a", 2), ("b", 1), ("b", 2), (None, 1)]
    means = pd.Series(model.predict(X)).groupby([X["zone"].fillna("z"), X["week"]]).sum()
    assert_allclose(total.mean(), means, atol=0.01)
    X.to_csv(tmp_path / "x.csv", index=False)
    table = total_file(model, tmp_path / "x.csv", ["zone", "week"])
    assert list(table)[:3] == ["zone", "week", "rows"]
    assert_allclose(table["mean"], means, atol=0.01)


@pytest.mark.slow
def test_a_rare_action_has_the_error_of_its_own_rows():
    rng = np.random.default_rng(8)
    (X, y), mailed = shops(800, rng), np.arange(800) < 50
    model = prudent.ActionModel("arm", members=["linear"])
    model.fit(X.assign(arm=np.where(mailed, "mail", "none")), y + mailed)
    both = prudent.total(model, X)
    assert both.actions.tolist() == ["none", "mail"]
    assert_allclose(both.std(), np.sqrt(800 + 800**2 / np.array([750, 50])), rtol=0.2)
    drawn = model.prediction(X).draws(1000, 0, "mail").sum(axis=1)
    assert drawn.std() == pytest.approx(both.std()[1], rel=0.1)
    chosen, beliefs = np.where(X["size"] > 0, "mail", "none"), model.predict_dists(X)
    means = np.where(chosen == "mail", beliefs["mail"].mean(), beliefs["none"].mean())
    assert prudent.total(model, X, action=chosen).mean()[0] == pytest.approx(means.sum(), abs=1)
    with pytest.raises(PrudentError, match="no such action"):
        prudent.total(model, X, action="call")


@pytest.mark.slow
@pytest.mark.parametrize("groups", [None, "school"])
def test_new_schools_share_the_variance_between_schools(groups):
    def schools(count, prefix):
        codes = np.arange(count).repeat(25)
        X, y = shops(len(codes), rng)
        return X.assign(school=[f"{prefix}{c}" for c in codes]), y + rng.normal(size=count)[codes]

    rng = np.random.default_rng(9)
    model = Regressor(members=["linear"]).fit(*schools(80, "old"), groups=groups)
    X, y = schools(200, "new")
    total = prudent.total(model, X, "school")
    assert total.std().mean() == pytest.approx(np.sqrt(25 + 25**2), rel=0.15)
    assert 0.82 <= y.groupby(X["school"]).sum().between(*total.interval(0.9)).mean() <= 0.96


@pytest.mark.slow
def test_a_forecast_is_added_up_by_columns(tmp_path):
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=106)
    table = pd.DataFrame({"day": days.repeat(4), "shop": list("abcd") * 106})
    table["state"], table["units"] = table["shop"] < "c", rng.poisson(30, len(table))
    model = prudent.Forecaster(time="day", series="shop", horizon=6, n_jobs=1)
    model.fit(table[["day", "shop"]][:400], table["units"][:400])
    future = table[400:].drop(columns="units").assign(week=np.arange(24) // 12)
    total = prudent.total(model, future, by=["state", "week"])
    assert total.rows.tolist() == [6] * 4
    assert_allclose(total.mean(), 180, rtol=0.06)
    assert_allclose(total.std(), np.sqrt(180), rtol=0.35)
    future.to_csv(tmp_path / "f.csv", index=False)
    assert_allclose(total_file(model, tmp_path / "f.csv", ["state", "week"])["mean"], total.mean())


@pytest.mark.slow
def test_a_reserve_has_the_spread_of_its_true_error(shared):
    table = pd.read_parquet(shared / "tables" / "car-claims.parquet").drop(columns="claims")
    table = table.sample(35_000, random_state=0)
    model = Regressor(members=["linear"], exposure="exposure").fit(table[:15_000], "claim_cost")
    error = table["claim_cost"].std() * np.sqrt(20_000 + 20_000**2 / 15_000)
    assert prudent.total(model, table[15_000:]).std()[0] == pytest.approx(error, rel=1 / 3)


def test_the_shared_error_keeps_its_size_and_is_twice_as_skewed_as_the_sum():
    rng = np.random.default_rng(0)
    sums = np.array([rng.gamma(16, size=200_000), rng.normal(size=200_000)])
    factors = _skewed_factors(np.full((2, 1), 0.1), sums, rng)
    assert_allclose(factors.mean(axis=1), 1, atol=1e-3)
    assert_allclose(factors.std(axis=1), 0.1, rtol=0.01)
    # A gamma's skewness is 2 / √16. A symmetric sum leaves a plain log-normal's.
    assert_allclose(stats.skew(factors, axis=1), [1.0, 0.301], atol=0.05)
    assert factors.min() > 0
