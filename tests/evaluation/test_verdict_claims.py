"""What the verdict says, and what it refuses to claim."""

import numpy as np
import pandas as pd
import pytest

import prudent
from prudent import Costs, PrudentError, evaluate
from prudent.decisions import estimate_base_rate
from prudent.distributions import Categorical, Normal
from prudent.errors import PrudentWarning

BLOCK = {"pass": {"cost": {"bad": 50, "good": 0}}, "block": {"cost": 5}}


def test_the_verdict_is_short_and_verbose_adds_the_rest(lender, loans, credit_costs):
    verdict = evaluate(lender, *loans(2000), credit_costs)
    assert len(verdict.sentences()) == 5
    assert "halved or doubled" in " ".join(verdict.sentences(verbose=True))
    assert "halved or doubled" not in str(verdict)


def test_a_profit_is_called_a_profit(lender, loans):
    X, y = loans(2000)
    costs = {"actions": {"lend": {"cost": {"bad": 30, "good": -8}}, "refuse": {"cost": 0}}}
    profit = np.mean((X["risk"] < 8 / 38) * np.where(y == "bad", -30, 8))
    assert f"make a profit of {profit:.3g} a row" in evaluate(lender, X, y, costs).sentences()[0]


@pytest.mark.parametrize("sample_rows", [20_000, 500])
def test_a_rare_class_gets_recall_and_precision_at_the_decisions(
    lender, loans, sample_rows, monkeypatch
):
    monkeypatch.setattr("prudent.evaluation.verdict.fresh_rows.SAMPLE_ROWS", sample_rows)
    X = loans(3000)[0].assign(risk=lambda X: X["risk"] / 5)
    bad = np.random.default_rng(5).random(3000) < X["risk"]
    verdict = evaluate(lender, X, np.where(bad, "bad", "good"), {"actions": BLOCK})
    found, blocked = verdict.costs.detection, X["risk"] > 0.1
    assert (found.recall, found.precision) == pytest.approx(
        (blocked[bad].mean(), bad[blocked].mean())
    )
    assert found.shares == pytest.approx([blocked.mean()])
    assert f"Choosing 'block' ({blocked.mean():.0%} of the rows) catches" in str(verdict)
    assert "of the time" not in str(verdict)


def test_chances_of_a_tenth_do_not_match_thirteen_in_a_hundred(lender):
    X, y = pd.DataFrame({"risk": np.full(5000, 0.1)}), ["bad"] * 650 + ["good"] * 4350
    said = str(evaluate(lender, X, y))
    assert "13% of the rows were 'bad', against 10% expected, so the forecasts run too low" in said
    assert " match " not in said


def test_a_mean_that_is_too_high_does_not_match(stated):
    y = np.random.default_rng(0).normal(1, 3, 20_000)
    verdict = evaluate(stated(lambda X: Normal(np.full(len(X), 1.25), 3)), np.ones((20_000, 1)), y)
    assert verdict.balances[0].actual == pytest.approx(y.mean())
    assert "against 1.25 expected, so the forecasts run too high" in str(verdict)
    assert " match " not in str(verdict)


@pytest.mark.parametrize(
    ("column", "leaks"), [("lost", True), ("recovered", True), ("net", True), ("Amount", False)]
)
def test_a_cost_that_reads_the_outcome_claims_no_saving(lender, loans, column, leaks):
    X, y = loans(500)
    costs = {"actions": {"pass": {"cost": column}, "block": {"cost": 50}}}
    lost = X["Amount"] * (y == "bad")
    X = X.assign(
        net=lost - 0.05 * X["Amount"],
        lost=lost,
        recovered=lost * (np.arange(500) % 3 == 0),
        done="block",
    )
    verdict = evaluate(lender, X, y, costs, current="done")
    assert verdict.costs.leaks == ((column,) if leaks else ())
    assert ("No saving can be claimed" in str(verdict)) == leaks
    assert ("Against the decisions in 'done'" in str(verdict)) != leaks


def test_a_bias_in_all_the_rows_is_not_blamed_on_one_segment(lender):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"risk": np.full(4000, 0.3), "term": rng.choice(["long", "short"], 4000)})

    def warned(chance):
        y = np.where(rng.random(4000) < chance, "bad", "good")
        return evaluate(lender, X, y).worst_segment.alarming

    assert not warned(0.15)
    assert warned(np.where(X["term"] == "long", 0.05, 0.3))


def test_groups_that_make_a_profit_are_said_to(lender, loans):
    X, y = loans(2000)
    X["band"] = np.where(X["risk"] < 0.1, "safe", "other")
    costs = {"actions": {"lend": {"cost": {"bad": 30, "good": -8}}, "refuse": {"cost": 0}}}
    profit = np.where(y == "bad", -30, 8)[X["band"] == "safe"].mean()
    assert f"safe, the profit a row is {profit:.3g}," in str(
        evaluate(lender, X, y, costs, by="band")
    )


def test_the_last_event_is_no_rule_where_times_are_not_periods(lender, loans):
    X, y = loans(400)
    minutes = np.cumsum(np.random.default_rng(0).integers(1, 30, 400))

    def rules(minutes, y):
        time = pd.Timestamp("2024-01-01") + pd.to_timedelta(minutes, "min")
        savings = evaluate(lender, X, y, {"actions": BLOCK}, time=time).costs.savings
        return " ".join(each.baseline for each in savings)

    assert "last period's" not in rules(minutes, np.sort(y))
    assert "last period's" in rules(np.arange(400), np.sort(y))
    assert "last period's" not in rules(np.arange(400), y)


@pytest.mark.slow
def test_a_unit_in_many_fresh_rows_is_one_piece_of_evidence(loans):
    X, y = loans(200)
    rows = np.arange(200).repeat(6)
    X, y = (
        X.iloc[rows].assign(
            Amount=rows * 37 % 200 + 0.5, spend=np.random.default_rng(0).random(1200)
        ),
        y.iloc[rows],
    )
    model = prudent.Classifier(members=["linear"], n_jobs=1).fit(X[:600], y[:600])
    found, told = (evaluate(model, X[600:], y[600:], groups=each) for each in (None, rows[600:]))
    error = told.scores[0].model.standard_error
    assert found.scores[0].model.standard_error == pytest.approx(error)


@pytest.mark.slow
def test_rows_exported_many_times_are_no_more_evidence(loans):
    X, y = loans(700)
    model = prudent.Classifier(members=["linear"], n_jobs=1).fit(X[:500], y[:500])
    copies, costs = np.tile(np.arange(500, 700), 10), {"actions": BLOCK}
    once = evaluate(model, X[500:], y[500:], costs)
    tenfold = evaluate(model, X.iloc[copies], np.asarray(y)[copies], costs)
    error = once.costs.realised.standard_error
    assert tenfold.costs.realised.standard_error == pytest.approx(error)
    assert "repeat another" in str(tenfold)
    assert "repeat another" not in str(once)


@pytest.mark.slow
def test_fresh_rows_take_the_roles_of_the_fit():
    rng = np.random.default_rng(0)
    shop, x = np.arange(800) // 20, rng.normal(size=800)
    y = x + rng.normal(size=40)[shop] + rng.normal(size=800)
    table = pd.DataFrame({"shop": shop, "x": x, "w": 1 + np.arange(800) % 3, "y": y})
    model = prudent.fit(table[:400], "y", group="shop", weight="w", model="linear", jobs=1)
    new = table[400:]
    told = evaluate(model, new, new["y"], groups=new["shop"], sample_weight=new["w"])
    for found in evaluate(model, new), evaluate(model, new, "y", groups="shop"):
        assert vars(found.scores[0].model) == pytest.approx(vars(told.scores[0].model))


def test_conformal_sets_by_the_target_are_refused(lender, loans):
    X, y = loans(100)
    with pytest.raises(PrudentError, match="by names the target"):
        prudent.Conformal(lender, by="status").calibrate(X.assign(Status=y), y)


def test_a_rule_for_some_rows_is_set_beside_the_cost_of_those_rows(stated):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"mean": np.linspace(50, 90, 300)})
    y = rng.normal(X["mean"], np.where(np.arange(300) < 52, 20, 5))
    model = stated(lambda X: Normal(X["mean"].to_numpy(), 5))
    verdict = evaluate(model, X, y, {"quantity": {"under": 4, "over": 1}}, time=np.arange(300))
    assert any(each.own_cost for each in verdict.costs.savings)
    for each in verdict.costs.savings:
        own = each.own_cost or verdict.costs.realised.value
        assert each.cost - own == pytest.approx(each.saving.value)


@pytest.mark.slow
def test_training_rows_are_left_out_of_fresh_ones(loans):
    X, y = loans(600)
    model = prudent.Classifier(members=["linear"], n_jobs=1).fit(X[:400], y[:400])
    verdict = evaluate(model, X[200:], y[200:])
    assert verdict.rows == pytest.approx(200, abs=2)
    assert verdict.warnings[0].startswith("Left out 20")
    assert "flatters" in evaluate(model, X[:400], y[:400]).warnings[0]
    with pytest.raises(PrudentError, match="Give rows that neither has seen"):
        evaluate(model, X[:400], y[:400], against=model)


def test_censored_groups_cost_what_their_hidden_outcomes_do(stated):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"mean": rng.uniform(5, 15, 2000)})
    X["kind"], hidden = np.where(X["mean"] > 10, "long", "short"), rng.normal(X["mean"], 2)
    stop, model = rng.uniform(3, 30, 2000), stated(lambda X: Normal(X["mean"].to_numpy(), 2))
    costs = Costs({"actions": {"wait": {"cost": "10 * (outcome < 9)"}, "call": {"cost": 4}}})
    asked = {"by": "kind", "current": ["wait"] * 2000}
    found = evaluate(model, X, np.minimum(hidden, stop), costs, censored=hidden > stop, **asked)
    truth = evaluate(model, X, hidden, costs, **asked)
    for own, true in zip(found.groups[0].groups, truth.groups[0].groups, strict=True):
        assert own.cost.value == pytest.approx(true.cost.value, abs=0.15)
    saving = truth.comparisons[0].saving.value
    assert found.comparisons[0].saving.value == pytest.approx(saving, abs=0.1)


def test_a_base_rate_is_not_read_from_inputs_that_have_drifted():
    rng = np.random.default_rng(0)

    def believed(share, shift=0.0):
        x = rng.normal(2.5 * (rng.random(3000) < share), 1) + shift
        chance = 1 / (1 + 4 * np.exp(2.5**2 / 2 - 2.5 * x))
        return Categorical(np.c_[chance, 1 - chance], ["a", "b"], [0.2, 0.8])

    usual = believed(0.2)
    found = estimate_base_rate(believed(0.5), reference=usual)
    assert found.rates["a"] == pytest.approx(0.5, abs=0.03)
    with pytest.warns(PrudentWarning, match="inputs have drifted"):
        found = estimate_base_rate(believed(0.2, shift=0.8), reference=usual)
    assert (found.drifted, found.rates["a"]) == (True, pytest.approx(0.2))


@pytest.mark.slow
def test_a_budget_under_risk_is_shared_as_by_a_search_at_each_price(monkeypatch):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"price": rng.uniform(1, 3, 200)})
    belief = Normal(rng.uniform(20, 60, 200), 8)
    costs = {
        "quantity": {"under": 4, "over": 1, "step": 0.5},
        "risk": {"tail": 0.1, "weight": 0.5},
        "budget": {"use": "price * quantity", "max": 35 * X["price"].sum()},
    }
    tabled = prudent.decide(belief, costs, X)
    monkeypatch.setattr("prudent.decisions.budget_quantities._MANY_ROWS", 1000)
    searched = prudent.decide(belief, costs, X)
    ours, best = ((each["expected_cost"] + each["tail_cost"]).sum() for each in (tabled, searched))
    assert ours == pytest.approx(best, rel=1e-3)
    assert tabled["quantity"] @ X["price"] <= 35 * X["price"].sum()


def test_limits_for_each_day_are_priced_on_every_row_of_a_long_table(lender, loans, monkeypatch):
    monkeypatch.setattr("prudent.evaluation.verdict.fresh_rows.SAMPLE_ROWS", 200)
    monkeypatch.setattr("prudent.evaluation.verdict.fresh._BATCH_ROWS", 250)
    X, y = loans(600)
    X["day"] = np.arange(600) % 6
    costs = {"actions": BLOCK | {"block": {"cost": 0, "max_count": 10, "per": "day"}}}
    blocked = X.groupby("day")["risk"].rank(ascending=False) <= 10
    paid = np.where(blocked, 0, 50 * (y == "bad"))
    assert evaluate(lender, X, y, costs).costs.realised.value == pytest.approx(paid.mean())


def test_a_rule_that_needs_the_model_is_not_the_only_one_shown(lender, loans):
    costs = {"actions": {"lend": {"cost": {"bad": 1, "good": 0}}}}
    costs["actions"]["refuse"] = {"cost": {"bad": 0, "good": 1}}
    verdict = evaluate(lender, *loans(2000), costs)
    _, best, without, *_ = verdict.sentences()
    assert "most probable class" in best
    assert best.endswith("but it needs the model too.")
    assert without.startswith("Against always choosing")
    assert verdict.sentences(verbose=True).count(without) == 1


def test_intervals_that_held_too_often_are_not_passed_over(stated):
    y = np.random.default_rng(0).uniform(-1.6, 1.6, 60)
    said = str(evaluate(stated(lambda X: Normal(np.zeros(len(X)), 1)), np.ones((60, 1)), y))
    assert "held 100% of the outcomes. They look too wide" in said
