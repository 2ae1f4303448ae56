"""Reductions inside each other, against the truth of a simulation; and roles given by name."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import prudent
from prudent import ActionModel, Classifier, PrudentError, PrudentWarning, Regressor

pytestmark = pytest.mark.slow
QUICK = {"members": ["linear"], "n_jobs": 1}


def log(rows, seed=0):
    """A confounded log: a high `x` makes the offer likelier."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    offered = rng.random(rows) < expit(x - 0.3)
    return rng, x, offered, pd.DataFrame({"x": x, "offer": np.where(offered, "offer", "none")})


def reloaded(model, tmp_path):
    prudent.save(model, tmp_path / "model")
    return prudent.load(tmp_path / "model")


@pytest.mark.parametrize("survived", [None, "tenure"])
def test_an_offer_is_learnt_while_most_customers_are_active(survived, tmp_path):
    rng, x, offered, table = log(3000)
    hazard = 0.02 * np.exp(0.6 * x)
    life, watched = rng.exponential(1 / (hazard * 0.5**offered)), rng.uniform(1, 36, 3000)
    table = table.assign(tenure=np.minimum(life, watched), active=life > watched)
    assert table["active"].mean() > 0.7
    model = ActionModel("offer", survived=survived, **QUICK).fit(table, "tenure", censored="active")
    start = 6 if survived else 0
    beliefs = reloaded(model, tmp_path).predict_dists(table.assign(tenure=start))
    for action, ratio in ("none", 1), ("offer", 0.5):
        truth = -np.expm1(-12 * ratio * hazard)
        assert beliefs[action].cdf(start + 12).mean() == pytest.approx(truth.mean(), abs=0.025)
    held = model.held_out_
    assert len(held.beliefs["offer"]) == len(held.assignment.taken) == len(held.folds)
    assert (model.actions_[held.assignment.taken] == table["offer"].to_numpy()[held.rows]).all()


@pytest.mark.parametrize("size", [1, 37.5])
def test_an_action_changes_a_rate(size, tmp_path):
    rng, x, offered, table = log(2500)
    years, rate = rng.uniform(0.1, 2, 2500), np.exp(0.4 * x)
    y = size * rng.poisson(years * rate * 0.6**offered)
    model = ActionModel("offer", exposure="years", **QUICK).fit(table.assign(years=years), y)
    beliefs = reloaded(model, tmp_path).predict_dists(table.assign(years=2))
    for action, ratio in ("none", 1), ("offer", 0.6):
        assert beliefs[action].mean().mean() == pytest.approx(2 * size * ratio * rate.mean(), 0.08)
    assert not model.predict_dists(table[:3].assign(years=0))["offer"].mean().any()


@pytest.mark.parametrize("as_numbers", [False, True])
def test_an_action_moves_ordered_grades(as_numbers):
    rng, x, offered, table = log(1500)
    cuts, names = np.array([-1, 0.5, 2]), ["poor", "fair", "good", "best"]
    codes = np.digitize(x + offered + rng.logistic(size=1500), cuts)
    y = codes if as_numbers else pd.Series(pd.Categorical.from_codes(codes, names, ordered=True))
    model = ActionModel("offer", outcome="ordered" if as_numbers else "auto", **QUICK).fit(table, y)
    assert as_numbers or any("in order: 'poor', 'fair'" in note for note in model.notes_)
    for shift, belief in enumerate(map(model.predict_dists(table).get, ["none", "offer"])):
        truth = np.diff(expit(cuts - x[:, None] - shift).mean(axis=0), prepend=0, append=1)
        found = [belief.mass(level).mean() for level in (range(4) if as_numbers else names)]
        assert_allclose(found, truth, atol=0.035)


def test_a_counted_log_gives_each_segment_its_own_effect():
    rows = [
        (segment, arm, bought, round(50_000 * (rate if bought else 1 - rate)))
        for segment, rates in {"new": (0.1, 0.2), "old": (0.3, 0.28)}.items()
        for arm, rate in zip("ab", rates, strict=True)
        for bought in (True, False)
    ]
    table = pd.DataFrame(rows, columns=["segment", "arm", "bought", "n"])
    model = ActionModel("arm", members=["linear", "boosting"], n_jobs=1)
    model.fit(table, "bought", counts="n")
    beliefs = model.predict_dists(pd.DataFrame({"segment": ["new", "old"]}))
    assert_allclose(beliefs["b"].mass(True) - beliefs["a"].mass(True), [0.1, -0.02], atol=0.012)


def test_an_action_goes_with_an_uncertainty():
    rng, x, offered, table = log(300)
    model = ActionModel("offer", **QUICK).fit(table, x + offered + rng.normal(size=300))
    near, far = (model.uncertainty(pd.DataFrame({"x": [at]})).iloc[0] for at in (0, 8))
    assert near["noise"] == pytest.approx(1, abs=0.15)
    assert far["limited_data"] > 3 * near["limited_data"]


@pytest.mark.parametrize("kind", ["count", "amount", "censored", "ordered"])
def test_monotone_holds_inside_a_reduction(kind):
    rng, x, _, _ = log(600)
    X = pd.DataFrame({"x": x, "z": rng.normal(size=600), "years": rng.uniform(0.5, 2, 600)})
    mean, settings, given = np.exp(0.4 * x + 0.5 * np.sin(4 * x)), {"exposure": "years"}, {}
    y = rng.poisson(mean * X["years"]) * (rng.gamma(3, size=600) if kind == "amount" else 1)
    if kind == "censored":
        life = rng.exponential(mean)
        y, settings, given = np.minimum(life, 2), {}, {"censored": life > 2}
    if kind == "ordered":
        y, settings = np.minimum(y, 3), {"outcome": "ordered"}
    model = Regressor(members=["linear", "boosting"], monotone={"x": "up"}, n_jobs=1, **settings)
    model.fit(X, y, **given)
    for z in -1, 0.5:
        belief = model.predict_dist(pd.DataFrame({"x": np.linspace(-4, 4, 81), "z": z, "years": 1}))
        assert np.diff(belief.median()).min() >= -1e-3 * (kind == "censored") - 1e-9
        assert belief.mean()[60] > 1.5 * belief.mean()[20]


def test_roles_by_name_give_the_fit_of_their_values():
    rng, x, _, _ = log(200)
    demand, stock = rng.poisson(np.exp(2 + x / 3)), rng.integers(6, 14, 200)
    table = pd.DataFrame({"x": x, "sales": np.minimum(demand, stock), "stock": stock})
    table = table.assign(shop=np.arange(200) % 20, w=rng.uniform(1, 2, 200))
    named = Regressor(**QUICK).fit(table, "sales", "w", "shop", censored="sales >= stock")
    plain = Regressor(**QUICK).fit(
        table[["x"]], table["sales"], table["w"], table["shop"], censored=demand >= stock
    )
    assert_allclose(named.predict(table[["x"]]), plain.predict(table))
    roles = named.roles_
    assert (roles.target, roles.weight, roles.group) == ("sales", "w", "shop")
    assert roles.censored == "sales >= stock"
    beside = Regressor(**QUICK).fit(table[["x", "stock"]], table["sales"], censored="sales>=stock")
    assert list(beside.schema_.names) == ["x"]
    with pytest.raises(PrudentError, match="shop"):
        Classifier(**QUICK).fit(table, x > 0, groups="shops")


def test_groups_with_time_are_judged_on_later_rows():
    rng, x, _, _ = log(300)
    table = pd.DataFrame({"x": x, "week": np.arange(300) // 10, "shop": np.arange(300) % 10})
    model = Regressor(**QUICK).fit(table, x + rng.normal(size=300), groups="shop", time="week")
    assert table["week"][model.held_out_.rows].min() > 0
    assert (model.held_out_.blocks == table["shop"][model.held_out_.rows]).all()


def test_no_predictors_give_the_overall_distribution_and_the_effect():
    rng = np.random.default_rng(0)
    life, arm = rng.exponential(100, 1500), rng.choice(["a", "b"], 1500)
    table = pd.DataFrame({"hours": np.minimum(life, 150), "failed": life < 150})
    model = Regressor(**QUICK).fit(table, "hours", censored="failed == 0")
    assert model.predict_dist(table[:1]).cdf(70) == pytest.approx(np.mean(life <= 70), abs=0.02)
    y = rng.normal(size=1500) + 0.5 * (arm == "b")
    trial = pd.DataFrame({"arm": arm})
    beliefs = ActionModel("arm", **QUICK).fit(trial, y).predict_dists(trial[:1])
    difference = y[arm == "b"].mean() - y[arm == "a"].mean()
    assert beliefs["b"].mean() - beliefs["a"].mean() == pytest.approx(difference, abs=0.02)


def test_a_duration_is_counted_in_days():
    rng, x, _, _ = log(400)
    life, watched = rng.exponential(100, 400), rng.uniform(0, 300, 400)
    lasted = pd.Series(pd.to_timedelta(np.minimum(life, watched), unit="D"), name="lasted")
    X = pd.DataFrame({"x": x})
    model = Regressor(survived="lasted", **QUICK).fit(X, lasted, censored=life > watched)
    assert any("in days" in note for note in model.notes_)
    belief = model.predict_dist(X.assign(lasted=pd.Timedelta(weeks=10)))
    assert np.median(belief.median()) == pytest.approx(70 + 100 * np.log(2), rel=0.15)


def shelves(rows=800):
    rng = np.random.default_rng(0)
    promo, stock = rng.random(rows) < 0.2, rng.integers(45, 60, rows)
    sales = np.minimum(rng.poisson(np.where(promo, 90, 30)), stock - ~promo)
    return pd.DataFrame(
        {"promo": promo, "x": rng.normal(size=rows), "sales": sales, "stock": stock}
    )


def test_a_promotion_that_always_sells_out_is_kept():
    with pytest.warns(PrudentWarning, match="'promo' alone tells which rows are censored"):
        model = Regressor(**QUICK).fit(shelves(), "sales", censored="sales >= stock")
    belief = model.predict_dist(pd.DataFrame({"promo": [False, True], "x": 0.0}))
    low, usual, high = belief.quantiles([0.05, 0.8, 0.95]).T
    assert usual[0] == pytest.approx(35, abs=1)
    assert 50 < low[1] < 90 < high[1]
    assert belief.status[0] == "ok"
    assert "seen" in belief.status[1]


def test_a_flag_of_selling_out_is_still_set_aside():
    table = shelves().drop(columns="promo")
    demand = np.random.default_rng(1).poisson(48, len(table))
    table = table.assign(sales=np.minimum(demand, table["stock"]), out=demand >= table["stock"])
    model = Regressor(**QUICK).fit(table, "sales", censored="sales >= stock")
    assert list(model.schema_.names) == ["x"]


def test_a_levels_effect_is_on_the_rate():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"fleet": rng.choice(list("abcd"), 400)})
    X["years"] = np.where(X["fleet"] == "a", 50.0, 5.0)
    y = rng.poisson(X["years"] * np.where(X["fleet"] == "b", 2, 1))
    (fleets,) = prudent.Regressor(members=["linear"], exposure="years").fit(X, y).levels_
    table = fleets.table(("a", "b", "c", "d"))
    np.testing.assert_allclose(np.sort(table["effect"]), [-0.25, -0.25, -0.25, 0.75], atol=0.1)


def test_a_censored_model_takes_no_rows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=60)})
    model = prudent.Regressor(members=["linear"])
    model.fit(X, rng.exponential(size=60), censored=rng.random(60) < 0.3)
    assert len(model.predict_dist(X[:0])) == 0


def test_an_action_goes_with_a_pretrained_encoder(monkeypatch, tmp_path):
    """The offer works where an animal was seen, as only the encoder can tell of new words."""
    pytest.importorskip("transformers")
    monkeypatch.setenv("PRUDENT_CACHE", str(tmp_path / "cache"))
    animals = [
        "dog",
        "cat",
        "horse",
        "sheep",
        "goat",
        "lion",
        "tiger",
        "wolf",
        "rabbit",
        "deer",
        "fox",
        "bear",
    ]
    vehicles = [
        "car",
        "bus",
        "lorry",
        "train",
        "tram",
        "van",
        "bicycle",
        "tractor",
        "taxi",
        "boat",
        "truck",
        "scooter",
    ]
    rng = np.random.default_rng(0)
    nouns = rng.choice(animals[:10] + vehicles[:10], 400)
    X = pd.DataFrame({"message": [f"I saw a {noun}" for noun in nouns]})
    X["arm"] = rng.choice(["none", "offer"], 400)
    y = rng.normal(2 * np.isin(nouns, animals) * (X["arm"] == "offer"), 0.5)
    model = ActionModel("arm", members=["vectors"], encoders={"message": "auto"}, n_jobs=1).fit(
        X, y
    )
    new = pd.DataFrame({"message": [f"I saw a {noun}" for noun in animals[10:] + vehicles[10:]]})
    beliefs = reloaded(model, tmp_path).predict_dists(new)
    effects = beliefs["offer"].mean() - beliefs["none"].mean()
    assert effects[:2].min() > 1 > effects[2:].max()
