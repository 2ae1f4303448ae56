"""Tables as real databases hold them give the tidy tables' summaries, and tell no future."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from prudent import write_table
from prudent.data import Roles
from prudent.errors import TableError
from prudent.related import Related, parse_related, prepare

ROLES = Roles("y", time="when")
LOG = {"entity": "customer", "within": "30d"}


def unix(times, unit="s"):
    return (times - pd.Timestamp(0)) // pd.Timedelta(1, unit)


def summaries(shop, roles=ROLES, **related):
    found = prepare(shop["cases"], roles, related=related)
    return found.data[found.recipe.columns], " ".join(found.notes)


def orders(shop, **stated):
    return Related(shop["orders"], "customer", time="at", **stated)


def customers(shop):
    return Related(shop["customers"], {"customer": "number"})


@pytest.mark.parametrize(
    "written",
    [
        unix,
        lambda times: unix(times).astype(str),
        lambda times: unix(times, "ms").astype(float),
        lambda times: unix(times, "ns"),
        lambda times: unix(times) / 86_400 + 2_440_587.5,
        lambda times: times.dt.strftime("%Y%m%d%H").astype(int),
        lambda times: times.dt.strftime("%Y%m%d%H%M%S"),
    ],
)
@pytest.mark.slow
def test_times_may_be_numbers(shop, written):
    expected, _ = summaries(shop, orders=orders(shop))
    shop["orders"]["at"] = written(shop["orders"]["at"])
    shop["cases"]["when"] = written(shop["cases"]["when"])
    assert_frame_equal(summaries(shop, orders=orders(shop))[0], expected)


def test_unix_times_beside_a_local_clock_need_its_zone(shop):
    expected, _ = summaries(shop, orders=orders(shop))
    shop["orders"]["at"] = unix(shop["orders"]["at"] - pd.Timedelta("9h"))
    with pytest.raises(TableError, match="zone=UTC"):
        summaries(shop, orders=orders(shop))
    assert_frame_equal(summaries(shop, orders=orders(shop, zone="Asia/Tokyo"))[0], expected)


def test_a_unix_time_that_has_not_come_is_a_gap_but_other_large_numbers_stay(shop):
    shop["customers"]["turnover"] = np.linspace(2e8, 9e8, 62)
    expected, _ = summaries(shop, customers=customers(shop))
    assert expected["days since customers.left"].isna().sum() > 20
    shop["customers"]["left"] = unix(shop["customers"]["left"])
    found, _ = summaries(shop, customers=customers(shop))
    assert_frame_equal(found, expected)
    assert "customers.turnover" in found


def test_a_parents_running_totals_are_not_used(shop):
    each = shop["orders"].groupby("customer")
    totals = {
        "visits": each.size(),
        "worth": each["spend"].sum().round(),
        "seen": each["at"].max().dt.floor("D"),
        "joined": each["at"].min().dt.floor("D"),
    }
    shop["customers"] = shop["customers"].assign(**totals)
    related = {"customers": customers(shop)}
    found = prepare(shop["orders"], Roles("any()", time="at"), related=related, **LOG)
    assert [name for name in found.recipe.columns if "customers" in name] == [
        "customers.region",
        "customers.age",
        "days since customers.left",
        "days since customers.joined",
    ]
    assert "customers.worth is not used, as it equals the total of events.spend" in str(found.notes)

    export = shop["orders"].join(pd.DataFrame(totals), on="customer")
    columns = prepare(export, Roles("any()", time="at"), **LOG).recipe.columns
    assert {"latest events.spend", "days since events.joined"} <= set(columns)
    assert not [name for name in columns if name.split(".")[-1] in ("visits", "worth", "seen")]


def test_a_table_that_holds_outcomes_is_only_counted_until_it_has_a_delay(shop):
    shop["orders"]["y"] = shop["orders"]["spend"] > 20
    found, notes = summaries(shop, orders=orders(shop))
    assert "orders in the last 30 days" in found
    assert not [name for name in found if "orders." in name]
    assert "delay=" in notes
    assert "latest orders.spend" in summaries(shop, orders=orders(shop, delay="1d"))[0]


def test_rows_that_are_filled_in_later_are_pointed_out_and_columns_can_be_ignored(shop):
    shop["orders"]["shipped"] = shop["orders"]["at"] + pd.Timedelta("5D")
    roles = Roles("y", time="when", ignore=("orders.channel", "customer"))
    found = prepare(shop["cases"], roles, related={"orders": orders(shop)})
    assert not [name for name in found.recipe.columns if "channel" in name]
    assert found.roles.ignore == ("customer",)
    assert "orders.shipped is often later" in str(found.notes)
    assert "often later" not in summaries(shop, orders=orders(shop, delay="5d"))[1]


def test_a_related_file_takes_its_own_options_for_reading(shop, tmp_path):
    expected, _ = summaries(shop, orders=orders(shop))
    text = shop["orders"].assign(at=shop["orders"]["at"].dt.strftime("%y-%m-%d %H:%M"))
    write_table(text[:400].assign(at="24-01-02 10:00"), path := tmp_path / "orders.csv")
    statement = f"orders={path},on=customer,time=at"
    with pytest.raises(TableError, match="--related orders=SOURCE,OPTION=VALUE"):
        summaries(shop, **parse_related([statement]))
    text.to_csv(path, sep=";", decimal=",", index=False)
    stated = parse_related([f"{statement},decimal=,,date-format=%y-%m-%d %H:%M,skip=0"])
    assert_frame_equal(summaries(shop, **stated)[0], expected)
