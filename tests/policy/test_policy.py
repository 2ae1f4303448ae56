import runpy

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

import prudent
from prudent import Costs, Policy, PrudentError
from prudent.decisions import shift_base_rate
from prudent.decisions.problems.base import ON_TAIL
from prudent.distributions import Normal
from prudent.distributions.lifetime import Lifetime
from prudent.errors import CostsError
from prudent.models import BayesianLinearRegressor, GaussianClassifier, LogisticClassifier

ALARM = {"run": {"cost": {"normal": 0, "worn": 20}}, "stop": {"cost": {"normal": 1, "worn": 0}}}


def bearings(rows, worn=0.3, seed=0):
    """The reading tells worn bearings from normal ones, and the hum tells nothing."""
    rng = np.random.default_rng(seed)
    is_worn = rng.random(rows) < worn
    X = pd.DataFrame({"reading": rng.normal(2.5 * is_worn), "hum": rng.normal(size=rows)})
    return X, pd.Series(np.where(is_worn, "worn", "normal"), name="state")


@pytest.fixture(scope="module")
def model():
    return GaussianClassifier().fit(*bearings(2000))


def test_a_scikit_learn_classifier_gets_its_own_columns_by_name():
    X, y = bearings(300)
    peer = LogisticRegression().fit(X, y)
    costs = {"actions": {"run": {"cost": {"worn": "damage", "normal": 0}}, "stop": {"cost": 1}}}
    new = X.rename(columns=str.upper).assign(damage=np.arange(300.0)).iloc[::-1, ::-1]
    choices = Policy(peer, costs).decide(new).sort_index()
    assert list(choices["cost_run"]) == pytest.approx(peer.predict_proba(X)[:, 1] * np.arange(300))


def test_a_pipeline_on_raw_text_can_be_a_policy():
    peer = make_pipeline(CountVectorizer(), MultinomialNB()).fit(["win", "lunch"], ["spam", "ham"])
    choices = Policy(peer, Costs({"reject": 0.4})).decide(["win", "lunch", "hello"])
    assert list(choices["action"]) == ["spam", "ham", "reject"]


def test_a_base_rate_is_given_or_estimated_without_a_refit(model):
    policy, (X, y) = Policy(model, {"actions": ALARM}), bearings(4000, worn=0.02, seed=1)
    given, estimated = policy.decide(X, {"worn": 0.02}), policy.decide(X, "estimate")
    shifted = shift_base_rate(model.predict_dist(X), {"worn": 0.02})
    assert list(given["p_worn"]) == pytest.approx(shifted.mass("worn"))
    assert estimated["p_worn"].mean() == pytest.approx(0.02, abs=0.008)
    assert "An estimated" in estimated.attrs["notes"][0]
    stale, mended = (
        policy.costs.realised(c["action"], y).mean() for c in (policy.decide(X), given)
    )
    assert mended < 0.5 * stale


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ({"actions": ALARM, "tests": {"raeding": 1}}, "Did you mean 'reading'"),
        ({"quantity": {"under": 1, "over": 1}}, "the outcome is a class"),
    ],
)
def test_costs_that_do_not_suit_the_model_are_refused_at_once(model, statement, message):
    with pytest.raises(CostsError, match=message):
        Policy(model, statement)


def test_what_cannot_be_a_policy():
    X, y = bearings(50)
    with pytest.raises(PrudentError, match="fitted model"):
        Policy(GaussianClassifier())
    with pytest.raises(CostsError, match="measurements=X"):
        Policy(LogisticRegression().fit(X, y), {"tests": {"reading": 1}})
    with pytest.raises(PrudentError, match="gives no distribution"):
        Policy(LinearRegression().fit(X, X["hum"])).decide(X)
    with pytest.raises(PrudentError, match="Did you mean 'estimate'"):
        Policy(GaussianClassifier().fit(X, y)).decide(X, "estimated")


@pytest.mark.parametrize("kind", [GaussianClassifier, LogisticRegression])
@pytest.mark.slow
def test_a_test_is_worth_what_theory_says_and_a_useless_one_is_not_bought(kind):
    X, y = bearings(2000)
    fitted = kind().fit(X, y)
    rows = pd.DataFrame({"reading": [None, 0.4, 3], "hum": [None, None, 0]})

    def choose(price):
        costs = {"actions": ALARM, "tests": {"hum": 0.03, "reading": price}}
        return Policy(fitted, costs, measurements=X).decide(rows)

    choices = choose(0.1)
    assert list(choices["next_test"].fillna("none")) == ["reading", "none", "none"]
    # Always stopping costs 0.7, and acting on the reading 0.3484.
    assert list(choices["test_value"]) == pytest.approx([0.7 - 0.3484, 0, 0], abs=0.03)
    assert choices["p_worn"][0] == pytest.approx(0.3, abs=0.05)
    assert choices["perfect_information_value"][0] == pytest.approx(0.7, abs=0.05)
    assert choose(0.5)["next_test"].isna().all()


def test_a_gap_means_what_it_did_in_training_but_an_absent_column_means_nothing():
    X, y = bearings(1000)
    X.loc[(y == "worn") & (X.index < 150), "reading"] = np.nan
    policy = Policy(LogisticClassifier().fit(X, y), {"actions": ALARM, "tests": {"reading": 0.1}})
    assert policy.decide({"hum": 0, "reading": None})["p_worn"][0] > 0.8
    assert policy.decide({"hum": 0})["p_worn"][0] == pytest.approx(0.3, abs=0.1)


def test_offering_a_test_leaves_the_belief_of_a_model_of_the_known_columns(examples):
    X = prudent.read_table(examples / "iris.csv")
    y, sepals = X.pop("Species"), X.iloc[:, :2]
    costs = Costs.from_file(examples / "iris.toml")
    offered = costs.statement | {"tests": dict.fromkeys(X.columns[2:], 0.1)}
    choices = Policy(GaussianClassifier().fit(X, y), offered).decide(sepals)
    assert choices["p_virginica"][0] < 0.01
    assert pd.isna(choices["next_test"][0])
    # On these training rows, a cost far below that model's would only show that they were recalled.
    plain = Policy(GaussianClassifier().fit(sepals, y), costs).decide(sepals)
    spent, least = (costs.realised(each["action"], y).mean() for each in (choices, plain))
    assert spent == pytest.approx(least, abs=0.02)
    assert choices["expected_cost"].mean() == pytest.approx(plain["expected_cost"].mean(), abs=0.02)


def test_a_skewed_column_still_tells_what_a_test_would_find():
    X, y = bearings(600)
    X["hum"] = np.exp(3 * X["reading"])
    policy = Policy(LogisticClassifier().fit(X, y), {"tests": {"reading": 0.1}})
    before, after = policy.predict_dist(X[["hum"]]), policy.predict_dist(X)
    assert np.abs(before.mass("worn") - after.mass("worn")).mean() < 0.03


def test_a_test_is_valued_from_the_belief_that_a_telling_gap_gives():
    X, y = bearings(1000)
    X.loc[(y == "worn") & (X.index < 150), "reading"] = np.nan
    policy = Policy(LogisticClassifier().fit(X, y), {"actions": ALARM, "tests": {"reading": 0}})
    choice = policy.decide({"hum": 0, "reading": None}).iloc[0]
    assert choice["test_value"] <= choice["perfect_information_value"] < 0.2


@pytest.mark.slow
def test_a_test_is_valued_for_a_quantity_given_what_is_known():
    rng = np.random.default_rng(0)
    known, extra = rng.normal(size=(2, 2000))
    X = pd.DataFrame({"known": known, "survey": known + 2 * extra})
    fitted = BayesianLinearRegressor().fit(X, X["survey"] + rng.normal(size=2000))
    policy = Policy(fitted, {"quantity": {"under": 4, "over": 1}, "tests": {"survey": 1}})
    choices = policy.decide(pd.DataFrame({"known": np.linspace(-1, 1, 9)}))
    # The cost is 5 φ(z) times the spread, which the survey cuts from √5 to 1.
    per_spread = 5 * stats.norm.pdf(stats.norm.ppf(0.8))
    assert set(choices["next_test"]) == {"survey"}
    assert choices["expected_cost"].mean() == pytest.approx(per_spread * 5**0.5, rel=0.08)
    assert choices["test_value"].mean() == pytest.approx(per_spread * (5**0.5 - 1), rel=0.12)


@pytest.mark.slow
def test_a_policy_with_tests_is_saved_whole_and_judged_as_it_acts(model, tmp_path):
    policy = Policy(model, {"actions": ALARM, "tests": {"reading": 0.1}})
    X, y = bearings(120, seed=2)
    X.loc[::2, "reading"] = np.nan
    prudent.save(policy, tmp_path / "policy.prudent")
    choices = policy.decide(X)
    assert prudent.load(tmp_path / "policy.prudent").decide(X).equals(choices)
    forecast = prudent.evaluate(policy, X, y).costs.forecast
    assert forecast == pytest.approx(choices["expected_cost"].mean())
    assert prudent.evaluate(policy, X[["hum"]], y).costs.realised.value == (y == "normal").mean()


@pytest.mark.slow
def test_choosing_tests_by_penguin_beats_never_testing_and_the_best_single_test(examples):
    spent = runpy.run_path(examples / "penguin_tests.py")["spent"].mean()
    assert len(spent) == 5
    assert spent["chosen by row"] < 0.85 * spent.drop("chosen by row").min()


def test_a_series_of_numbers_is_decided_as_one_row():
    rows = pd.DataFrame(np.random.default_rng(0).random((60, 2)), columns=["a", "b"]).rename(str)
    model = prudent.models.BayesianLinearRegressor().fit(rows, rows["a"] + rows["b"] ** 2)
    policy = prudent.Policy(model, {"quantity": {"under": "1 + b", "over": 1}})
    assert policy.decide(rows.loc["7"]).equals(policy.decide(rows.loc[["7"]]))


@pytest.mark.filterwarnings("error")
def test_imputed_dates_keep_their_zone():
    days, rng = pd.date_range("2023", periods=200, tz="Europe/Berlin"), np.random.default_rng(0)
    rows = pd.DataFrame({"t": days, "x": rng.normal(size=200)})
    sales = 50 * (days.day_of_week >= 5) + rng.normal(size=200)
    model = prudent.models.BayesianLinearRegressor().fit(rows, sales)
    policy = prudent.Policy(model, {"quantity": {"loss": "absolute"}, "tests": {"t": 0.1}})
    assert policy.decide(rows[["x"]][:2])["next_test"].tolist() == ["t", "t"]


class ShortFollowUp(LinearRegression):
    """Lifetimes of about 10, of which none was seen past 11."""

    def predict_dist(self, X):
        return Lifetime(Normal(self.predict(X), 1), 0, 11)


def test_offering_a_test_keeps_the_flag_on_a_choice_that_rests_on_the_tail():
    X = bearings(100)[0]
    fitted, rows = ShortFollowUp().fit(X, 10 + X["hum"] / 10), {"reading": 0, "hum": [None, 0]}
    for level, status in (0.5, "ok"), (0.99, ON_TAIL):
        costs = {"quantity": {"loss": "pinball", "level": level}, "tests": {"hum": 1}}
        choices = Policy(fitted, costs, measurements=X).decide(pd.DataFrame(rows, dtype=float))
        assert list(choices["status"]) == [status, status]


@pytest.mark.slow
def test_without_its_tests_a_row_is_predicted_as_well_as_by_a_model_of_the_rest(examples):
    X = prudent.read_table(examples / "iris.csv")
    y, sepals, losses = X.pop("Species"), list(X.columns[:2]), np.zeros(2)
    for fold in range(3):
        held = np.arange(len(X)) % 3 == fold
        whole, rest = (GaussianClassifier().fit(each[~held], y[~held]) for each in (X, X[sepals]))
        policy = Policy(whole, {"tests": dict.fromkeys(X.columns[2:], 0.1)})
        for place, model in enumerate([policy, rest]):
            belief = model.predict_dist(X.loc[held, sepals])
            losses[place] -= np.log(belief.mass(y[held].to_numpy())).mean()
    assert losses[0] < 1.1 * losses[1]


def test_a_policy_keeps_no_value_of_fewer_than_ten_rows():
    X, y = bearings(300)
    X["site"] = ["Rare Site"] * 9 + ["north", "south", "west"] * 97
    model = prudent.Classifier(members=["linear"], n_jobs=1).fit(X, y)
    run = {"normal": 0, "worn": 'abs(hum) + (site == "north")'}
    kept = Policy(model, {"actions": {"run": {"cost": run}, "stop": {"cost": 1}}}).held_out.rows
    assert len(kept) > 250
    assert min(cells.value_counts().min() for _, cells in kept.items()) >= 10
    assert kept["hum"].mean() == pytest.approx(X["hum"][9:].mean())
