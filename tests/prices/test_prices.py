"""An action that is a number, on logs whose true demand is known."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import prudent
from prudent.cli import main
from prudent.decisions.problems.price_response import Form
from prudent.distributions import Normal

pytestmark = pytest.mark.filterwarnings("ignore::prudent.PrudentWarning")
slow = pytest.mark.slow

PROFIT = {"cost": "-(quantity - cost) * outcome"}


def demand(table, price):
    return np.exp(3 + 0.5 * table["x"]) * (price / 3) ** -2.5


def sales(rows=1500, spread=0.15, seed=0):
    """Prices followed demand so closely that a plain regression finds almost no response."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": rng.normal(size=rows), "cost": rng.uniform(1.7, 2.1, rows)})
    price = 1.6 * table["cost"] * np.exp(0.15 * table["x"] + rng.normal(0, spread, rows))
    return table.assign(price=price, units=rng.poisson(demand(table, price)))


def fit(table, quantity=PROFIT, **options):
    options = {"action": "price", "model": ["linear", "splines"], "jobs": 1} | options
    return prudent.fit(table, "units", {"quantity": quantity}, **options)


@pytest.fixture(scope="module")
def policy():
    return fit(sales())


@pytest.fixture(scope="module")
def new():
    return sales(300, seed=1).drop(columns=["price", "units"])


def decided(policy, new, more=(), sections=(), **options):
    costs = {"quantity": PROFIT | dict(more), **dict(sections)}
    return policy.with_costs(prudent.Costs(costs)).decide(new, **options)


@slow
def test_the_price_is_lerners_markup_though_past_prices_followed_demand(policy, new):
    found = policy.decide(new)
    inside = found["status"] == "ok"
    assert inside.mean() > 0.8
    assert (found["quantity"] / new["cost"])[inside].median() == pytest.approx(2.5 / 1.5, rel=0.04)
    assert found["elasticity_lower"].median() < -2.5 < found["elasticity_upper"].median()
    assert (found["mean"] / demand(new, found["quantity"])).median() == pytest.approx(1, abs=0.05)


@slow
def test_the_verdict_covers_the_true_profit_and_names_the_markup(policy):
    everyone, costs = sales(20_000, seed=2), policy.verdict_.costs
    price = policy.decide(everyone)["quantity"]
    profit = ((price - everyone["cost"]) * demand(everyone, price)).mean()
    assert costs.realised.lower < -profit < costs.realised.upper
    assert "single markup" in costs.savings[0].baseline
    log = sales()
    assert -costs.savings[1].cost == pytest.approx(log.eval("(price - cost) * units").mean())


@slow
def test_the_saving_over_the_markup_allows_for_a_better_markup_than_the_one_named(policy):
    """An elasticity e that is wrong by d loses d² / 2e(e + 1) of the profit, under any markup."""
    costs = policy.verdict_.costs
    found, saving = costs.response.elasticity, costs.savings[0].saving
    share = (found.upper - found.value) ** 2 / (2 * found.value * (found.value + 1))
    beyond_chance = (saving.value - saving.lower) - (saving.upper - saving.value)
    assert beyond_chance == pytest.approx(-costs.realised.value * share, rel=0.25)


@slow
def test_the_verdict_corrects_a_wrong_model(policy):
    """Demand has become far less sensitive than the model believes."""
    log, rng = sales(12_000, seed=3), np.random.default_rng(0)

    def now(price):
        return demand(log, price) * (price / 3) ** 1.5

    dearer = prudent.Costs({"quantity": {"cost": "-(quantity - 1.2 * cost) * outcome"}})
    costs = prudent.evaluate(policy, log, rng.poisson(now(log["price"])), dearer).costs
    price = policy.with_costs(dearer).decide(log)["quantity"]
    truth = -((price - 1.2 * log["cost"]) * now(price)).mean()
    assert costs.realised.lower < truth < costs.realised.upper < costs.forecast


@slow
def test_a_choice_stops_at_the_edge_of_the_evidence_and_says_so(policy, new):
    found = decided(policy, new, {"cost": "-(quantity - 3 * cost) * outcome"})
    usual = 1.6 * new["cost"] * np.exp(0.15 * new["x"])
    assert np.log(found["quantity"] / usual).median() == pytest.approx(2.33 * 0.15, abs=0.04)
    assert found["status"].str.contains("the highest price").all()


@slow
def test_an_item_keeps_to_the_prices_that_it_has_had():
    table = sales().assign(item=["tea", "milk"] * 750)
    table["price"] = table["price"].where(table["item"] == "tea", table["price"].clip(upper=3.2))
    found = fit(table, {"cost": "-(quantity - 9) * outcome"}).decide(table)["quantity"]
    assert found[table["item"] == "milk"].max() == pytest.approx(3.2)
    assert found.max() > 4


@slow
def test_bounds_and_steps_hold_and_a_forced_guess_is_flagged(policy, new):
    found = decided(policy, new, {"min": 0.99, "max": 3.2, "step": 0.5})
    assert set(found["quantity"]) <= {1.99, 2.49, 2.99}
    assert not found["status"][found["quantity"] == 2.99].str.contains("highest").any()
    forced = decided(policy, new, {"min": 12})
    assert (forced["quantity"] == 12).all()
    assert forced["status"].str.contains("almost never got such a price").all()


@slow
def test_a_budget_is_spent_where_it_pays_most(policy, new):
    budget = {"budget": {"use": "max(5 - quantity, 0)", "max": 450}}
    found = decided(policy, new, sections=budget)
    assert 440 < np.maximum(5 - found["quantity"], 0).sum() <= 450
    # Away from the edges, the last unit of the budget is worth the same to every row.
    worth = -found["mean"] * (1 + found["elasticity"] * (1 - new["cost"] / found["quantity"]))
    inside = found["status"] == "ok"
    assert worth[inside].median() == pytest.approx(found.attrs["budget_price"], rel=0.1)


@slow
def test_exploring_moves_that_share_of_rows_in_a_file_as_in_memory(policy, new, tmp_path):
    best, found = policy.decide(new), policy.decide(new, explore=0.3, random_state=1)
    moved = found["quantity"] != best["quantity"]
    assert moved.mean() == pytest.approx(0.3, abs=0.07)
    assert found["propensity"][~moved].min() >= 0.7 > found["propensity"][moved].max()
    model, rows, out = (str(tmp_path / name) for name in ("model", "new.csv", "out.csv"))
    prudent.save(policy, model)
    new.to_csv(rows, index=False)
    assert main(["decide", model, rows, "--explore", "0.3", "--seed", "1", "-o", out]) == 0
    np.testing.assert_allclose(pd.read_csv(out)["quantity"], found["quantity"], rtol=1e-6)


@slow
def test_limited_stock_and_aversion_to_risk_are_priced_on_the_whole_distribution(policy, new):
    found = decided(policy, new, {"cost": "-(quantity - cost) * min(outcome, 12)"})
    assert found["quantity"].mean() > 1.05 * policy.decide(new)["quantity"].mean()
    sold = np.minimum(policy.prediction(new).at(found["quantity"].to_numpy()).sample(400, 0), 12)
    profit = (found["quantity"] - new["cost"]) * sold.mean(axis=0)
    assert -found["expected_cost"].mean() == pytest.approx(profit.mean(), rel=0.02)
    averse = decided(policy, new, sections={"risk": {"tail": 0.1, "weight": 0.5}})
    assert (averse["tail_cost"] > averse["expected_cost"]).all()


@slow
def test_a_sale_that_is_made_or_not_has_a_chance():
    table, rng = sales(4000), np.random.default_rng(5)

    table["site"] = rng.choice(["north", "south"], 4000)

    def chance(price):
        return special.expit(
            table["x"] + 2 * (table["site"] == "north") - 1 - 5 * np.log(price / 3)
        )

    table["units"] = 1 * (rng.random(4000) < chance(table["price"]))
    found = fit(table, model="linear").decide(table)
    assert (found["mean"] - chance(found["quantity"])).abs().mean() < 0.04
    assert found["upper"].max() == 1


@slow
def test_a_dose_from_zero_with_an_outcome_of_either_sign_finds_its_peak():
    table, rng = sales(), np.random.default_rng(5)
    dose = np.maximum(4 + table["x"] + rng.normal(0, 2, 1500), 0)
    table = table.assign(
        price=dose, units=2 * table["x"] - (dose - 5) ** 2 / 4 + rng.normal(size=1500)
    )
    found = fit(table, {"cost": "0.5 * quantity - outcome"}).decide(table)
    assert found["quantity"].median() == pytest.approx(4, abs=0.3)


@slow
@pytest.mark.parametrize("spread", [0, 0.005])
def test_prices_that_hardly_varied_among_like_rows_are_refused(spread):
    with pytest.raises(prudent.PrudentError, match="Run an experiment"):
        fit(sales(spread=spread))


@slow
def test_a_slipped_decimal_point_is_refused_by_its_row():
    table = sales(500)
    table.loc[7, "price"] *= 100
    with pytest.raises(prudent.PrudentError, match="row 7: this differs"):
        fit(table)


@slow
def test_revenue_is_set_aside(policy, new):
    table = sales()
    found = fit(table.assign(takings=(table["price"] * table["units"]).round(2))).decide(new)
    assert found["quantity"].to_numpy() == pytest.approx(policy.decide(new)["quantity"])


@pytest.fixture(scope="module")
def short_panel():
    """A policy, its log of four rows an item, and each row's true profit at any price."""
    rng, item = np.random.default_rng(0), np.repeat(np.arange(400), 4)
    premium = rng.normal(0, 0.4, 400)
    appeal = 2 * premium + rng.normal(0, 0.5, 400)
    price = np.exp(1 + premium[item] + rng.normal(0, 0.1, 1600))
    units = rng.poisson(np.exp(6 + appeal[item]) * price**-2)
    table = pd.DataFrame({"item": [f"I{each}" for each in item], "price": price, "units": units})
    table["cost"] = np.exp(1 + premium[item]) / 2
    return fit(table), table, lambda at: (at - table["cost"]) * np.exp(6 + appeal[item]) * at**-2


@slow
def test_items_with_few_rows_each_do_not_flatten_the_curve(short_panel):
    policy, table, _ = short_panel
    found = policy.decide(table)
    assert found["elasticity"].median() == pytest.approx(-2, abs=0.1)
    assert found["elasticity_lower"].median() < -2 < found["elasticity_upper"].median()


@slow
def test_items_with_few_rows_each_do_not_mislead_the_verdict(short_panel):
    """Twice the cost is the best markup, and the prices chosen are all but that."""
    policy, table, profit = short_panel
    made = profit(policy.decide(table)["quantity"]).mean()
    over_markup, over_log = (each.saving for each in policy.verdict_.costs.savings)
    assert over_markup.lower < made - profit(2 * table["cost"]).mean() < over_markup.upper
    assert over_log.value == pytest.approx(made - profit(table["price"]).mean(), abs=0.01 * made)


@slow
def test_a_group_whose_prices_and_demand_are_both_high_misleads_neither_curve_nor_verdict():
    table, shop = sales(6000), np.arange(6000) // 15
    appeal = np.exp(np.random.default_rng(9).normal(0, 0.12, 400))[shop]
    table = table.assign(shop=shop, price=table["price"] * appeal)
    table["units"] = np.random.default_rng(0).poisson(demand(table, table["price"]) * appeal**3)
    policy = fit(table, group="shop", model="linear")
    costs, price = policy.verdict_.costs, policy.decide(table)["quantity"]
    assert costs.response.elasticity.lower < -2.5 < costs.response.elasticity.upper
    profit = ((price - table["cost"]) * demand(table, price) * appeal**3).mean()
    assert costs.realised.lower < -profit < costs.realised.upper


@slow
def test_weeks_in_which_prices_and_demand_both_rose_do_not_flatten_the_curve():
    table, week = sales(), np.arange(1500) // 25
    boom = np.exp(np.random.default_rng(9).normal(0, 0.15, 60))[week]
    table = table.assign(week=week, price=table["price"] * boom)
    table["units"] = np.random.default_rng(0).poisson(demand(table, table["price"]) * boom**3)
    found = fit(table, time="week", model="linear").verdict_.costs.response.elasticity
    assert -2.8 < found.lower < -2.5 < found.upper < -2.2


@slow
def test_each_items_elasticity_is_found_forward_in_time():
    table = sales().assign(week=np.arange(1500) // 25, item=["tea", "milk"] * 750)
    truth = np.where(table["item"] == "tea", -1.5, -3.5)
    table["units"] = np.random.default_rng(0).poisson(50 * (table["price"] / 3) ** truth)
    found = fit(table, time="week").decide(table)["elasticity"].groupby(table["item"]).median()
    assert found.to_dict() == pytest.approx({"tea": -1.5, "milk": -3.5}, abs=0.2)


@slow
def test_sold_out_days_do_not_flatten_the_curve(new):
    """Cheap days sell out most often, so their sales understate demand most."""
    table = sales()
    stock = np.random.default_rng(1).integers(15, 35, 1500)
    table = table.assign(out=table["units"] >= stock, units=np.minimum(table["units"], stock))
    assert table["out"].mean() > 0.2
    table["stock"], capped = stock, {"cost": "-(quantity - cost) * min(outcome, stock)"}
    policy = fit(table, capped, censored="out", model="linear")
    books = table.eval("(price - cost) * units").mean()
    assert -policy.verdict_.costs.savings[1].cost == pytest.approx(books)
    found = policy.decide(new.assign(stock=25))
    assert found["elasticity"].median() == pytest.approx(-2.5, abs=0.15)
    assert (found["mean"] / demand(new, found["quantity"])).median() == pytest.approx(1, abs=0.06)


@slow
def test_demand_is_in_proportion_to_an_exposure_that_went_with_the_price(new):
    table = sales()
    table["hours"] = table["price"] * np.random.default_rng(1).uniform(0.1, 1, 1500)
    table["units"] = np.random.default_rng(2).poisson(
        table["hours"] * demand(table, table["price"])
    )
    policy = fit(table, exposure="hours")
    one, ten, none = (policy.decide(new.assign(hours=hours)) for hours in (1, 10, 0))
    assert one["elasticity"].median() == pytest.approx(-2.5, abs=0.15)
    assert (one["mean"] / demand(new, one["quantity"])).median() == pytest.approx(1, abs=0.05)
    assert ten["mean"].to_numpy() == pytest.approx(10 * one["mean"])
    assert not none["mean"].any()


@slow
def test_rows_with_no_sales_figure_and_no_price_may_teach(new):
    table = sales()
    table.loc[:500, ["price", "units"]] = np.nan
    policy = fit(table, unlabelled=True, model="linear")
    assert any("501 unlabelled rows" in note for note in policy.model.notes_)
    assert policy.decide(new)["elasticity"].median() == pytest.approx(-2.5, abs=0.15)


@slow
def test_a_price_moves_only_what_is_left_of_a_lifetime():
    table, rng = sales(), np.random.default_rng(1)
    life, end = rng.exponential(demand(table, table["price"])), rng.uniform(10, 80, 1500)
    table = table.assign(units=np.minimum(life, end), running=life > end)
    policy = fit(
        table.assign(age=table["units"]), censored="running", survived="age", model="linear"
    )
    rows = pd.DataFrame({"x": 0, "cost": 1.9, "age": 10, "price": [2.7, 3.5]})
    left = policy.predict(rows)["mean"] - 10
    assert left.to_numpy() == pytest.approx(demand(rows, rows["price"]), rel=0.2)


@slow
def test_a_curve_that_must_fall_never_rises_and_a_log_that_does_is_warned_of():
    table = sales()
    table["units"] = np.rint(table["units"] * (table["price"] / 3) ** 3.5)
    with pytest.warns(prudent.PrudentWarning, match="goes the other way"):
        policy = fit(table, monotone="price=down")
    means = policy.prediction(table).mean(np.linspace(1, 8, 30)[:, None])
    assert np.diff(means, axis=0).max() <= 1e-9


@slow
def test_the_report_draws_demand_and_profit(policy, tmp_path):
    prudent.report.write_report(policy.verdict_, page := tmp_path / "page.html")
    assert "units against price" in (text := page.read_text(encoding="utf-8"))
    assert "Profit against price" in text


@pytest.mark.parametrize("direction", [-1, 0, 1])
@pytest.mark.parametrize("bend", [-3.0, 0.0, 2.0])
def test_a_curve_is_the_integral_of_its_slopes(direction, bend):
    form, slopes = Form("price", "log", "log", False, direction, bend=bend), np.array([-1.0, 0.5])
    for end in -1.0, 1.0:
        offsets = np.linspace(0, end, 2001)[:, None]
        integral = np.trapezoid(form.slopes(slopes, offsets) + 0 * offsets, offsets, axis=0)
        assert form.rise(slopes, np.array(end)) == pytest.approx(integral, abs=1e-5)


@pytest.mark.parametrize(
    ("change", "quantity", "message"),
    [
        ({"price": 3.0}, PROFIT, "is 3 in every row"),
        ({"price": [2.0, np.nan] * 100}, PROFIT, "must be a number"),
        ({"price": np.r_[0, np.linspace(2, 4, 199)]}, PROFIT, "row 0: this is 0"),
        ({}, {"under": 1, "over": 2}, "a formula in which quantity is that number"),
        ({}, {"cost": "-(price - cost) * quantity"}, "write quantity"),
    ],
)
def test_bad_input_is_explained(change, quantity, message):
    with pytest.raises(prudent.PrudentError, match=message):
        fit(sales(200).assign(**change), quantity)


@pytest.mark.parametrize(
    ("quantity", "flagged"),
    [
        ({"cost": "-(quantity - 2) * outcome", "min": 1, "max": 6}, True),
        ({"cost": "quantity - 3 * min(quantity, outcome)", "max": 6}, False),
        ({"cost": "quantity ** 2 - quantity * outcome", "max": 60}, False),
        ({"cost": "outcome - quantity", "max": 6}, False),
    ],
)
def test_without_an_action_a_product_that_reaches_its_bound_names_the_option(quantity, flagged):
    found = prudent.decide(Normal([20.0], 2), {"quantity": quantity})
    assert ("--action" in found["status"][0]) == flagged
