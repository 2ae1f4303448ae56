"""The summaries are checked against a plain filter of the rows, one case at a time."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.integrate import quad

from prudent import write_table
from prudent.data import Roles
from prudent.errors import PrudentError, PrudentWarning, TableError
from prudent.related import Related, history, parse_related, prepare
from prudent.tables import Source

ROLES = Roles("y", time="when")
DELAY, MONTH, DAY = pd.Timedelta("2h"), pd.Timedelta("30D"), pd.Timedelta("1D")
QUARTER = 3 * MONTH


def stated(shop):
    return {
        "items": Related(shop["items"], {"id": "order"}, via="orders"),
        "orders": Related(shop["orders"], "customer", time="at", delay="2h"),
        "customers": Related(shop["customers"], {"customer": "number"}),
        "products": Related(shop["products"], "product", via="orders"),
        "regions": Related(shop["regions"], "region", via="customers"),
    }


def by_hand(shop, customer, when):
    orders = shop["orders"].merge(shop["products"]).sort_values(["at", "spend"])
    past = orders[(orders["customer"] == customer) & (orders["at"] + DELAY < when)]
    recent = past[past["at"] + DELAY >= when - MONTH]
    items = shop["items"][shop["items"]["order"].isin(recent["id"])]
    who = shop["customers"].merge(shop["regions"]).set_index("number").reindex([customer]).iloc[0]
    months = (when - past["at"].min() - DELAY) / MONTH
    return {
        "orders in the last 30 days": len(recent),
        "orders per 30 days": len(past) / max(months, 1) if len(past) else 0,
        "recent orders per 90 days": (0.5 ** ((when - past["at"] - DELAY) / QUARTER)).sum()
        / quad(lambda age: 0.5**age, 0, (when - orders["at"].min() - DELAY) / QUARTER)[0],
        "days since the last of the orders, up to 90": np.minimum(
            (when - past["at"].max()) / DAY, 90
        ),
        "total orders.spend in the last 30 days": recent["spend"].sum(),
        "mean orders.spend in the last 30 days": recent["spend"].mean(),
        "mean orders.spend": past["spend"].mean(),
        "latest orders.spend": past["spend"].iloc[-1] if len(past) else np.nan,
        "share of orders with channel web": (past["channel"] == "web").mean(),
        "items in the last 30 days": len(items),
        "total items.kilos in the last 30 days": items["kilos"].sum(),
        "mean products.margin in the last 30 days": recent["margin"].mean(),
        "customers.age": who["age"],
        "days since customers.left": (
            (when - who["left"]) / DAY if who["left"] + DAY <= when else np.nan
        ),
        "regions.rain": who["rain"],
    }


@pytest.mark.parametrize("block_rows", [100, 10**6])
@pytest.mark.slow
def test_summaries_are_those_of_the_rows_known_before_each_case(shop, monkeypatch, block_rows):
    monkeypatch.setattr(history, "_BLOCK_ROWS", block_rows)
    # One case comes just as an order becomes known, and one a moment after.
    order = shop["orders"].query("at > '2024-06'").iloc[0]
    shop["cases"].loc[:1, "customer"] = order["customer"]
    shop["cases"].loc[:1, "when"] = [order["at"] + DELAY + pd.Timedelta(s, "s") for s in (0, 1)]
    shop["cases"].loc[2, "customer"] = 63
    found = prepare(shop["cases"], ROLES, related=stated(shop)).data[:20]
    expected = pd.DataFrame([by_hand(shop, c.customer, c.when) for c in found.itertuples()])
    for name in expected:
        assert_allclose(found[name], expected[name].astype(float), atol=1e-6, err_msg=name)
    assert not [name for name in found if "orders.id" in name]


def test_nothing_later_than_a_case_can_change_its_summaries(shop):
    recipe = prepare(shop["cases"], ROLES, related=stated(shop)).recipe
    when = pd.Timestamp("2024-07-01 12:00")
    cases = pd.DataFrame({"customer": np.arange(60), "when": when})
    before = recipe.apply(cases, stated(shop))

    orders, later = shop["orders"], shop["orders"]["at"] + DELAY >= when
    orders.loc[later, ["spend", "channel", "product"]] = [1e18, "fax", "a"]
    orders.loc[later, "customer"] = orders.loc[later, "customer"].to_numpy()[::-1]
    shop["items"].loc[shop["items"]["order"].isin(orders["id"][later]), "kilos"] = -1e18
    shop["customers"].loc[shop["customers"]["left"] >= when, "left"] = pd.NaT
    shop["orders"] = orders.drop(orders.index[later][::3]).sample(frac=1, random_state=0)
    assert_frame_equal(recipe.apply(cases, stated(shop)), before, check_exact=True)


def test_a_bare_date_counts_only_once_its_day_is_over(shop):
    shop["orders"]["at"] = shop["orders"]["at"].dt.floor("D")
    related = {"orders": Related(shop["orders"], "customer", time="at")}
    recipe = prepare(shop["cases"], ROLES, related=related).recipe
    cases = pd.DataFrame({"customer": 1, "when": ["2025-03-01 17:00", "2025-03-02 00:00"]})
    order = shop["orders"][:1].assign(customer=1, at="2025-03-01")
    found = recipe.apply(cases, {"orders": order})
    assert found["orders in the last 30 days"].tolist() == [0, 1]


def test_a_file_or_a_database_gives_what_a_frame_gives(shop, tmp_path):
    expected = prepare(shop["cases"], ROLES, related=stated(shop))
    places = {name: f"{tmp_path}/shop.db#{name}" for name in shop}
    places |= {"cases": tmp_path / "cases.csv", "orders": tmp_path / "orders.csv"}
    for name, place in places.items():
        write_table(shop[name], place)
    source = Source(places["cases"])
    source.batch_rows = 70
    found = prepare(source, ROLES, related=stated(places))
    assert found.recipe == expected.recipe
    frame = found.data.read().frame.reset_index(drop=True)
    assert_frame_equal(frame, expected.data, check_dtype=False, check_categorical=False)


def test_times_in_different_zones_are_compared_as_instants(shop):
    plain = {"orders": Related(shop["orders"], "customer", time="at")}
    expected = prepare(shop["cases"], ROLES, related=plain)
    for table, column, zone in ("cases", "when", "Asia/Tokyo"), ("orders", "at", "America/Denver"):
        shop[table][column] = shop[table][column].dt.tz_localize("UTC").dt.tz_convert(zone)
        if table == "cases":
            with pytest.raises(TableError, match="has a time zone"):
                prepare(shop["cases"], ROLES, related=plain)
    found, names = prepare(shop["cases"], ROLES, related=plain), expected.recipe.columns
    assert_frame_equal(found.data[names], expected.data[names])


@pytest.mark.parametrize(
    ("spelt", "message"),
    [("{:03}", "differing types.*leading zeros"), ("C{}", "No key.*numbers such as.*text such as")],
)
def test_keys_that_do_not_match_are_refused(shop, spelt, message):
    orders = shop["orders"].assign(customer=shop["orders"]["customer"].map(spelt.format))
    with pytest.raises(TableError, match=message):
        prepare(shop["cases"], ROLES, related={"orders": Related(orders, "customer", time="at")})


def test_keys_stored_as_text_match_by_their_digits(shop):
    customers = shop["customers"].astype({"number": str})
    cases = shop["cases"].astype({"customer": float})
    with pytest.warns(PrudentWarning, match="differing types"):
        found = prepare(cases, ROLES, related={"c": Related(customers, {"customer": "number"})})
    assert_allclose(found.data["c.age"], shop["cases"]["customer"].map(customers["age"]))


def test_children_and_their_cases_need_a_time(shop):
    with pytest.raises(TableError, match=r"several rows with the key .* and no time"):
        prepare(shop["cases"], ROLES, related={"orders": Related(shop["orders"], "customer")})
    with pytest.raises(PrudentError, match="the cases need one too"):
        prepare(shop["cases"], Roles("y"), related=stated(shop))


def test_later_tables_are_checked_against_the_recipe(shop):
    orders = shop["orders"]
    related = {"orders": Related(orders, "customer", time="at")}
    recipe, cases = prepare(shop["cases"], ROLES, related=related).recipe, shop["cases"]
    with pytest.raises(PrudentError, match="Give --related orders=SOURCE"):
        recipe.apply(cases)
    with pytest.raises(PrudentError, match="another delay="):
        recipe.apply(cases, {"orders": Related(orders, delay="1d")})
    with pytest.warns(PrudentWarning, match="orders ends on 2024-10-31"):
        recipe.apply(cases, {"orders": orders[orders["at"] < "2024-11"]})
    with pytest.warns(PrudentWarning, match="orders starts on 2024-04-0"):
        recipe.apply(cases, {"orders": orders[orders["at"] > "2024-04"]})


def test_a_running_service_sees_new_rows(shop, tmp_path):
    related = {"orders": Related(shop["orders"], "customer", time="at")}
    recipe, place = prepare(shop["cases"], ROLES, related=related).recipe, tmp_path / "orders.csv"
    case = pd.DataFrame({"customer": [1], "when": ["2025-06-01"]})
    write_table(shop["orders"][:1], place)
    joiner = recipe.bind({"orders": place})
    write_table(shop["orders"][:2].assign(customer=1, at="2025-05-20 10:00"), place)
    assert joiner.add(case)["orders in the last 30 days"].item() == 0
    joiner.fresh_until = 0
    assert joiner.fresh().add(case)["orders in the last 30 days"].item() == 2


def test_the_flag_is_parsed():
    (found,) = parse_related(["w=a,b.db#t,on=origin,on=day:date,time=at,delay=2h"]).values()
    assert found == Related("a,b.db#t", {"origin": "origin", "day": "date"}, time="at", delay="2h")
    for bad in ("orders.csv", "w=a.csv,of=id", "w=a.csv,on=id,delay=3m"):
        with pytest.raises(PrudentError):
            parse_related([bad])


def test_earlier_outcomes_are_used_only_once_a_delay_says_when_they_were_known(shop):
    for delay, used in (None, False), ("30d", True):
        earlier = Related(shop["cases"], "customer", time="when", delay=delay)
        found = prepare(shop["cases"], ROLES, related={"earlier": earlier})
        assert ("latest earlier.y" in found.data) == used


def test_cases_with_no_past_no_key_or_no_time(shop):
    recipe = prepare(shop["cases"], ROLES, related=stated(shop)).recipe
    joiner, count = recipe.bind(stated(shop)), "orders in the last 30 days"
    new, keyless, timeless = (
        joiner.add({"customer": [customer], "when": [when]}).iloc[0]
        for customer, when in [("new", "2024-12-01"), (None, "2024-12-01"), (1, None)]
    )
    assert new[count] == 0
    assert new[["latest orders.channel", "customers.region", "regions.rain"]].isna().all()
    assert keyless[recipe.columns].isna().all()
    assert np.isnan(timeless[count])
    assert timeless["customers.age"] == shop["customers"]["age"][1]
    assert joiner.add(shop["cases"][:0]).shape == (0, 3 + len(recipe.columns))


def test_a_child_table_with_no_rows_yet_counts_nothing(shop):
    related = {"orders": Related(shop["orders"], "customer", time="at")}
    recipe = prepare(shop["cases"], ROLES, related=related).recipe
    found = recipe.apply(shop["cases"][:2], {"orders": shop["orders"][:0]})
    assert found["orders in the last 30 days"].tolist() == [0, 0]
