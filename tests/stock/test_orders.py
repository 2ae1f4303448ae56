import itertools
import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import poisson

import prudent
from prudent.cli import main
from prudent.decisions import Costs
from prudent.distributions.flags import Flag
from prudent.stock.ordering import _Choices, _within_budget

slow = pytest.mark.slow


@slow
def test_backorders_give_the_newsvendors_level_and_the_forecasts_figures(model, stock, costs):
    stock = stock.iloc[::-1].assign(due_1=0)
    orders = prudent.order(model, stock, costs(backorders=True))
    assert list(orders) == ["quantity", "expected_demand", "safety_stock", "p_stockout", "status"]
    assert orders.index.equals(stock.index)
    level, shortage = (
        orders["quantity"] + stock["on_hand"],
        9 * orders.attrs["verdict"].shortage_factor,
    )
    totals = model.prediction().draws(20_000, 0).reshape(20_000, -1, 3)[:, ::-1, :2].sum(axis=2)
    newsvendor = np.quantile(totals, shortage / (shortage + 1), axis=0)
    assert (abs(level - newsvendor) <= 1 + 0.15 * totals.std(axis=0)).all()
    forecast = model.predict().reshape(-1, 3)[::-1, :2].sum(axis=1)
    assert np.allclose(orders["expected_demand"], forecast, rtol=0.01, atol=0.03)
    assert np.allclose(orders["safety_stock"], level - orders["expected_demand"])
    first_step = model.predict_dist()[::3][::-1]
    assert np.allclose(orders["p_stockout"], first_step.sf(stock["on_hand"]), atol=0.002)


@slow
def test_the_replay_costs_what_the_best_steady_level_costs(model, stock, costs):
    verdict = prudent.order(model, stock, costs(backorders=True)).attrs["verdict"]
    demand, means = np.arange(400)[:, None], 2 * stock["rate"].to_numpy()
    left = poisson.ppf(0.9, means) - demand
    least = (poisson.pmf(demand, means) * np.maximum(left, -9 * left)).sum()
    assert verdict.orders.cost.lower < least < verdict.orders.cost.upper
    assert verdict.orders.cost.value == pytest.approx(least, rel=0.15)
    best = verdict.rules[0]
    assert best.saving.value == pytest.approx(best.cost.value - verdict.orders.cost.value)
    assert json.loads(json.dumps(verdict.to_dict(), allow_nan=False))["items"] == 10


@slow
def test_the_replay_owes_nothing_to_todays_stock_or_the_tables_order(model, stock, costs):
    first = prudent.order(model, stock, costs())
    other = prudent.order(model, stock.assign(on_hand=5000).iloc[::-1], costs())
    assert first.attrs["verdict"] == other.attrs["verdict"]
    assert (other["quantity"] == 0).all()
    assert (other["status"] == "overstocked").all()
    assert other.attrs["flags"] == {Flag.OVERSTOCKED: list(other.index)}


@slow
@pytest.mark.parametrize("target", [0.9, 0.98])
def test_a_fill_rate_is_met_within_a_point(model, stock, costs, target):
    verdict = prudent.order(model, stock, costs(shortage=None, fill_rate=target)).attrs["verdict"]
    assert verdict.orders.fill_rate.value == pytest.approx(target, abs=0.01)


@slow
def test_packs_minimums_reviews_and_an_empty_shelf(model, stock, costs):
    stock = stock.assign(on_hand=0, due_1=0)
    orders = prudent.order(model, stock, costs(pack=6, minimum=8, review=2))
    quantity = orders["quantity"]
    assert (quantity % 6 == 0).all()
    assert not quantity.between(1, 11).any()
    assert 160 < quantity.iloc[-1] < 200  # two weeks of 80, as the first week's are lost
    assert orders["status"][1:].str.contains("likely to run out").all()


@slow
def test_an_export_with_blanks_days_dates_and_an_item_to_sell_off(model, stock, costs):
    plain = stock.assign(due_1=0, due_2=stock["due_1"], lead=2)
    plain.loc[0, "due_2"] = 0
    expected = prudent.order(model, plain, costs(due=["due_1", "due_2"]))["quantity"]
    export = stock.assign(days=9, eta="2024-01-10", pack=np.nan, most=np.nan)
    export.loc[0, "due_1"], export.loc[[8, 9], "most"] = np.nan, [0, 30]
    terms = costs(lead_time="ceil(days / 7)", due_on="eta", pack="pack", maximum="most")
    found = prudent.order(model, export, terms)
    assert found["quantity"][8:].tolist() == [0, 30]
    assert np.allclose(found["quantity"][:8], expected[:8], atol=2)
    assert "pack (10), maximum (8) and due (1)" in found.attrs["notes"][-1]


@slow
def test_a_delivery_comes_in_the_week_of_its_date_and_a_policy_orders_too(model, stock, costs):
    eta = model.future()["week"][1] + pd.Timedelta(days=2)
    stock = stock.assign(on_hand=0, due_1=10 * stock["rate"], lead=2, eta=eta)
    policy = prudent.Policy(model, Costs({"quantity": {"under": 4, "over": 1}}))
    orders = prudent.order(policy, stock, costs(due_on="eta"))
    assert (orders["p_stockout"][2:] > 0.95).all()  # Nothing is there in the first week.


@slow
def test_a_budget_holds_and_marks_what_it_cuts(model, stock, costs):
    stock = stock.assign(on_hand=0, price=np.arange(1, 11))
    free = prudent.order(model, stock, costs())["quantity"]
    most = 0.6 * free @ stock["price"]
    budget = {"budget": {"use": "price * quantity", "max": most}}
    orders = prudent.order(model, stock, costs() | budget)
    assert 0.97 * most <= orders["quantity"] @ stock["price"] <= most
    assert orders["status"].str.contains("budget").equals(orders["quantity"] < free)


def test_a_budget_is_shared_nearly_as_brute_force_shares_it(costs):
    quantities = np.tile(np.arange(6.0, -1, -1), (4, 1))
    table = np.array([[1], [2], [3], [5]]) * (6 - quantities) ** 2
    stated = Costs(costs() | {"budget": {"use": "quantity", "max": 13}})
    choices = _Choices(quantities, table, *np.zeros((3, 4)))
    chosen = _within_budget(choices, stated, pd.DataFrame(index=range(4)))[0]
    plans = [each for each in itertools.product(range(7), repeat=4) if sum(each) <= 13]
    cost = [np.array([1, 2, 3, 5]) @ (6 - np.array(each)) ** 2 for each in (chosen, *plans)]
    assert cost[0] == min(cost[1:])


@slow
def test_an_item_in_only_one_table_is_named_and_not_ordered(model, stock, costs):
    stock.loc[0, "item"] = "novelty"
    with pytest.warns(prudent.PrudentWarning, match="no row for 1 item .* item 0"):
        orders = prudent.order(model, stock, costs())
    assert orders["quantity"][0] == 0
    assert orders["status"][0] == "not forecast: the sales never name this item"
    assert orders["expected_demand"].isna().tolist() == [True] + [False] * 9


@slow
def test_a_promotion_known_ahead_is_stocked_for_once(costs):
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=200)
    rows = pd.MultiIndex.from_product([list("abcd"), days], names=["item", "day"]).to_frame(False)
    rows["promo"] = (rng.random(len(rows)) < 0.15) * 1
    model = prudent.Forecaster("day", "item", 2, known="promo", n_jobs=1)
    model.fit(rows, rng.poisson(20 + 60 * rows["promo"]))
    future = model.future().assign(promo=[0, 1, 0, 0, 0, 1, 0, 0])
    stock = pd.DataFrame({"item": list("abcd"), "on_hand": 0, "due_1": 20, "lead": 1})
    quantity = prudent.order(model, stock, costs(), future)["quantity"]
    assert np.allclose(quantity, [90, 24, 90, 24], rtol=0.2)


@pytest.mark.parametrize(
    ("cells", "terms", "message"),
    [
        ({"on_hand": -2}, {}, "Row 3: the stock on hand is negative"),
        ({"due_1": -2}, {}, "Row 3: a delivery in stock.due is negative"),
        ({"on_hand": np.nan}, {}, "(?i)row 3.*empty"),
        ({"lead": 1.5}, {}, "Row 3: stock.lead_time should be a whole number"),
        ({"lead": 4}, {}, "Row 3: .* horizon=5"),
        ({"item": "ITEM 1"}, {}, "Row 3: the stock table has item 1 for a second time"),
        ({"rate": 0}, {"pack": "rate"}, "Row 3: stock.pack is 0"),
        ({"rate": 0.1}, {"pack": 6, "maximum": "rate * 20"}, "Row 3: stock.maximum is less"),
        ({"rate": 0}, {"holding": "rate"}, "Row 3: neither holding nor waste"),
        ({}, {"shortage": None, "fill_rate": 95}, "a share below 1"),
        ({}, {"shortage": None, "fill_rate": 0.9, "review": 2, "shelf_life": 1}, "cannot be met"),
        ({}, {"ages": ["due_1", "due_1"], "shelf_life": 3}, "does not add up"),
        ({}, {"fill_rate": 0.9}, "one of shortage"),
        ({}, {"waste": 1}, "needs shelf_life"),
        ({}, {"leadtime": 1}, "Did you mean 'lead_time'"),
    ],
)
def test_bad_input_is_named(model, stock, costs, cells, terms, message):
    stock = stock.astype({"lead": float})
    for name, value in cells.items():
        stock.loc[3, name] = value
    with pytest.raises(prudent.PrudentError, match=message):
        prudent.order(model, stock, costs(**terms))


def test_stock_costs_are_saved_and_are_refused_for_single_rows(costs, tmp_path):
    stated = Costs(costs(backorders=True))
    prudent.save(stated, tmp_path / "costs")
    assert prudent.load(tmp_path / "costs").stock == stated.stock
    with pytest.raises(prudent.PrudentError, match="prudent order"):
        prudent.decide(prudent.distributions.Normal(0, 1), stated)


@slow
def test_next_week_is_the_same_command_and_an_error_saves_nothing(
    history, stock, costs, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    last = history["week"] == history["week"].max()
    history[~last].to_csv("old.csv", index=False)
    history[last].to_csv("new.csv", index=False)
    stock.to_csv("stock.csv", index=False)
    pd.concat([stock, stock[:1]]).to_csv("twice.csv", index=False)
    lines = [f"{key} = {json.dumps(value)}" for key, value in costs()["stock"].items()]
    (tmp_path / "costs.toml").write_text("\n".join(["[stock]", *lines]))
    both = "--costs costs.toml --save model -o orders.csv"
    roles = "--target units --time week --series item"
    assert main(f"order old.csv --stock stock.csv {roles} {both} --report r.html".split()) == 0
    assert "Service against stock" in (tmp_path / "r.html").read_text()
    before = [(tmp_path / name).read_bytes() for name in ("model", "orders.csv")]
    assert main(f"order new.csv --stock twice.csv --load model {both}".split()) == 2
    assert before == [(tmp_path / name).read_bytes() for name in ("model", "orders.csv")]
    assert main(f"order new.csv --stock stock.csv --load model {both}".split()) == 0
    model, written = prudent.load("model"), pd.read_csv("orders.csv")
    assert (model.horizon, model.panel_.values.shape[1]) == (2, 156)
    assert list(written)[:5] == list(stock)
    assert written["quantity"].equals(prudent.order(model, stock, costs())["quantity"])
