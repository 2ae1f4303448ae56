import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from prudent.data import Roles
from prudent.errors import PrudentError, TableError
from prudent.related import prepare


def prepared(log, target="count()", within="30d"):
    return prepare(log, Roles(target, time="at"), entity="customer", within=within)


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
@pytest.mark.parametrize("target", ["count()", "any()", "sum(spend)"])
def test_labels_are_the_events_that_follow_each_cutoff(shop, target, zone):
    log = shop["orders"].assign(at=shop["orders"]["at"].dt.floor("D"))
    cases = prepared(log.assign(at=log["at"].dt.tz_localize(zone)), target).data
    cases["at"] = cases["at"].dt.tz_localize(None)
    month, expected = pd.Timedelta("30D"), []
    for customer, at in zip(cases["customer"][:40], cases["at"][:40], strict=True):
        own = log[log["customer"] == customer]
        assert own["at"].min() < at
        spend = own["spend"][(own["at"] >= at) & (own["at"] < at + month)]
        expected.append({"c": len(spend), "a": len(spend) > 0, "s": spend.sum()}[target[0]])
    assert_allclose(cases[target][:40], expected)
    assert cases["at"].max() + month == log["at"].max() + pd.Timedelta("1D")


def test_a_last_day_that_may_be_unfinished_labels_nothing(shop):
    last = prepared(shop["orders"]).data["at"].max()
    assert last + pd.Timedelta("30D") == shop["orders"]["at"].max().floor("D")


def test_each_label_is_known_by_the_next_cutoff(shop):
    found = prepared(shop["orders"])
    assert (found.roles.time, found.roles.group, found.caveats) == ("at", "customer", [])
    assert np.diff(np.unique(found.data["at"])).min() >= pd.Timedelta("30D")
    assert not {"customer", "at"} & set(found.roles.inputs(found.data.columns))


def test_a_short_log_holds_entities_out_and_says_so(shop):
    found = prepared(shop["orders"], within="120d")
    assert (found.roles.time, found.roles.group) == (None, "customer")
    assert "does not cover a later period" in found.caveats[0]
    with pytest.raises(TableError, match="too short"):
        prepared(shop["orders"], within="360d")


def test_new_cases_are_each_entity_as_of_the_next_day(shop):
    log, recipe = shop["orders"], prepared(shop["orders"]).recipe
    early = log[log["at"] < "2024-09-01"]
    cases = recipe.apply(early).sort_index()
    assert cases.index.tolist() == sorted(set(early["customer"]))
    assert set(cases["at"]) == {pd.Timestamp("2024-09-01")}
    assert_frame_equal(recipe.apply(log, as_of="2024-09-01").sort_index(), cases, check_exact=True)
    with pytest.raises(TableError, match="not known yet"):
        recipe.apply(log, as_of="2024-12-20", labelled=True)


def test_a_mistyped_year_is_named(shop):
    shop["orders"].loc[5, "at"] = pd.Timestamp("2042-03-01")
    with pytest.raises(TableError, match="an event on 2042-03-01"):
        prepared(shop["orders"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "spend"}, "the target is"),
        ({"target": "sum(spent)"}, "Did you mean 'spend'"),
        ({"target": "sum(channel)"}, "channel"),
        ({"within": "3 months"}, "length of time"),
        ({"within": None}, "needs all of"),
    ],
)
def test_mistakes_are_named(shop, options, message):
    with pytest.raises(PrudentError, match=message):
        prepared(shop["orders"], **options)
