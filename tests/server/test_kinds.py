"""Every kind of model is served."""

import numpy as np
import pandas as pd
import pytest

import prudent
from prudent.server import Stock

pytestmark = pytest.mark.slow

RNG = np.random.default_rng(0)
X = pd.DataFrame({"x": RNG.normal(size=300), "years": RNG.uniform(0.1, 2, 300)})
LIFE = (X["years"] + RNG.exponential(np.exp(X["x"]))).rename("life")
GRADE = np.digitize(X["x"] + RNG.normal(size=300), [-1, 1])
LINEAR = {"members": ["linear"]}
KINDS = {
    "censored": lambda: prudent.Regressor(survived="years", **LINEAR).fit(
        X, LIFE.clip(upper=4), censored=LIFE > 4
    ),
    "exposure": lambda: prudent.Regressor(exposure="years", **LINEAR).fit(
        X, np.random.default_rng(1).poisson(X["years"] * np.exp(X["x"]))
    ),
    "ordered": lambda: prudent.Regressor(outcome="ordered", **LINEAR).fit(X, 2 * GRADE),
    "ordered classes": lambda: prudent.Classifier(order=[2, 1, 0], **LINEAR).fit(X, GRADE),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_route_answers(kind, client, tmp_path):
    model, rows = KINDS[kind](), X[:3].to_dict("records")
    served = client(model, log=tmp_path / "log")
    found = pd.DataFrame(served.post("/decide", json={"rows": rows}).json()["rows"])
    wanted = prudent.Policy(model).decide(X[:3])
    pd.testing.assert_frame_equal(found.drop(columns="id"), wanted, check_dtype=False)
    [why] = served.post("/explain", json={"id": 1}).json()["rows"]
    assert why["baseline"] + sum(why["contributions"].values()) == pytest.approx(why["value"])
    assert served.post("/outcomes", json={"rows": [{"id": 1, "outcome": 2}]}).status_code == 200
    assert prudent.read_table(tmp_path / "log").at[0, model.target_name_ or "outcome"] == 2
    assert "fitted" in model._repr_html_()
    if kind in ("censored", "exposure"):
        reply = served.post("/predict", json={"rows": [rows[0], {"x": 0, "years": -1}]})
        assert reply.json()["detail"][0]["loc"] == ["body", "rows", 1, "years"]


def answered(served, rows, **options):
    reply = served.post("/decide", json={"rows": rows, **options})
    assert reply.status_code == 200, reply.text
    return pd.DataFrame(reply.json()["rows"]).drop(columns="id", errors="ignore")


def test_actions_that_change_the_outcome_are_served(client, examples, tmp_path):
    table = prudent.read_table(examples / "offers.csv").iloc[:1200]
    action, target = table.columns[-2:]
    model = prudent.ActionModel(action, **LINEAR).fit(table.drop(columns=target), table[target])
    policy = prudent.Policy(model, prudent.Costs.from_file(examples / "offers.toml"))
    new = prudent.read_table(examples / "offers-new.csv")
    served, rows, wanted = (
        client(policy, log=tmp_path / "log"),
        new.to_dict("records"),
        policy.decide(new),
    )
    pd.testing.assert_frame_equal(answered(served, rows, as_file=True), wanted, check_dtype=False)
    wider = answered(served, rows, as_file=True, what_if=True, interval=0.5)
    assert wider["p_left"].tolist() == pytest.approx(wanted["p_left"].tolist())
    assert "p_left_call" in served.post("/predict", json={"rows": rows[:1]}).json()["rows"][0]
    assert (
        served.post("/explain", json={"id": 1}).json()["rows"][0]["action"] == wanted["action"][0]
    )
    other = "call" if wanted["action"][0] != "call" else "nothing"
    served.post("/reviews", json={"rows": [{"id": 1, "done": other, "note": "Asked for it"}]})
    assert prudent.read_table(tmp_path / "log")[action].tolist() == [other, *wanted["action"][1:]]


def test_a_forecaster_is_served_with_its_orders(client, shop, tmp_path):
    model, stock, costs = shop
    stock.to_csv(path := tmp_path / "stock.csv", index=False)
    served, future = client(model, stock=Stock(path, costs), log=tmp_path / "log"), model.future()
    rows = future.astype({"week": str}).to_dict("records")
    wanted = prudent.Policy(model).decide(future)
    pd.testing.assert_frame_equal(answered(served, rows), wanted, check_dtype=False)
    assert served.post("/explain", json={"id": 1}).status_code == 200
    late = served.post("/predict", json={"rows": [rows[0], rows[0] | {"week": "2030-01-07"}]})
    assert late.json()["detail"][0]["loc"] == ["body", "rows", 1, "week"]
    for on_hand in stock["on_hand"], 0:
        stock.assign(on_hand=on_hand).to_csv(path, index=False)
        orders = prudent.order(model, stock.assign(on_hand=on_hand), costs)
        listed = pd.DataFrame(served.get("/orders").json()["rows"])
        pd.testing.assert_frame_equal(listed, stock[["item"]].join(orders), check_dtype=False)


def test_one_request_does_not_sway_anothers_forecast(service):
    price = RNG.choice([1.0, 2.0], 80)
    history = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=80), "price": price})
    model = prudent.Forecaster("day", known=["price"], horizon=1, n_jobs=1)
    served = service(model.fit(history, pd.Series(RNG.poisson(60 / price), name="units")))
    asked = [("predict", {"rows": [{"day": "2024-03-21", "price": each}]}) for each in (1, 2)]
    cheap, dear = (reply["rows"][0]["mean"] for reply in served.answer(asked))
    assert cheap > 1.5 * dear
    with pytest.raises(prudent.PrudentError, match=r"'price'.*--sales"):
        service(model, stock=Stock("stock.csv", {}))


def test_related_tables_are_summarised_for_each_request(service, tmp_path):
    rng = np.random.default_rng(0)
    counts = rng.poisson(3, 300)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(60, size=counts.sum()), "D")
    visits = pd.DataFrame({"customer": np.arange(300).repeat(counts), "date": days})
    cases = pd.DataFrame({"customer": range(300), "when": pd.Timestamp("2024-03-05"), "x": X["x"]})
    cases["when"] += pd.to_timedelta(np.arange(300) % 20, "D")
    related = {"visits": prudent.Related(visits, on="customer", time="date")}
    table = cases.assign(spend=10 * counts + X["x"])
    policy = prudent.fit(table, "spend", time="when", related=related, model="linear")
    served = service(policy, related=related, log=tmp_path / "log")
    assert sorted(served.fields.columns) == ["customer", "when", "x"]
    found = [row["quantity"] for row in served.decide(cases[:5])["rows"]]
    assert found == pytest.approx(policy.decide(cases[:5], related=related)["quantity"].tolist())
    assert served.explain(id=1)["rows"][0]["value"] == pytest.approx(found[0])
    assert set(policy.recipe.columns) < set(prudent.read_table(tmp_path / "log"))


def test_the_costs_of_running_cases_are_estimated(service, churn, examples, tmp_path):
    table = (
        prudent.read_table(examples / "churn.csv")
        .iloc[600:900]
        .query("tenure > 90 or status != 'active'")
    )
    served = service(churn.with_costs(churn.costs.with_limits({})), log=tmp_path / "log")
    new = table.assign(tenure=0, status="active")
    chosen = [row["action"] for row in served.decide(new)["rows"]]
    served.outcomes(table[["tenure", "status"]].assign(id=range(1, len(table) + 1)))
    found = served.overview(0)["costs"]
    # Every case was followed for the 90 days on which its cost turns.
    wanted = served.policy.costs.realised(chosen, table["tenure"], new).mean()
    assert found["realised"]["value"] == pytest.approx(wanted, rel=0.02)
