"""From fit to decisions, with the recipe saved in between."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import prudent
from prudent.cli import main
from prudent.runtime.cluster import connected

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::prudent.PrudentWarning")]
QUICK = {"model": ["linear"], "jobs": 1}


@pytest.fixture
def policy(shop, tmp_path):
    prudent.write_table(shop["orders"], place := f"{tmp_path}/secret-place.db#orders")
    related = {"orders": prudent.Related(place, "customer", time="at", delay="2h")}
    prudent.fit(shop["cases"], "y", time="when", related=related, output=tmp_path / "m", **QUICK)
    return prudent.load(tmp_path / "m")


def test_a_saved_model_predicts_the_same_whatever_happens_later(shop, policy):
    orders, when = shop["orders"], pd.Timestamp("2024-10-01")
    cases = pd.DataFrame({"customer": np.arange(60), "when": when})
    before = policy.predict(cases, related={"orders": orders})
    usual = orders["customer"].value_counts().reindex(range(60), fill_value=0)
    assert np.corrcoef(before["mean"], usual)[0, 1] > 0.9

    later = orders["at"] + pd.Timedelta("2h") >= when
    orders.loc[later, ["customer", "spend", "channel"]] = [7, 1e15, "fax"]
    assert_frame_equal(policy.predict(cases, related={"orders": orders}), before, check_exact=True)
    orders.loc[orders["at"] > "2024-09-01", "customer"] = 7
    assert policy.predict(cases, related={"orders": orders})["mean"][7] > before["mean"][7]
    assert "secret-place" not in repr([policy.recipe, policy.model.provenance_])


def test_a_cluster_makes_the_same_summaries(shop, policy):
    distributed = pytest.importorskip("distributed")
    related = {"orders": shop["orders"]}
    settings = {
        "processes": False,
        "n_workers": 1,
        "dashboard_address": None,
        "protocol": "tcp",
        "host": "127.0.0.1",
    }
    with distributed.Client(set_as_default=False, **settings) as client, connected(client):
        there = policy.recipe.apply(shop["cases"], related)
        assert any("on_one_core" in task for task in client.cluster.scheduler.task_prefixes)
    assert_frame_equal(there, policy.recipe.apply(shop["cases"], related))


def test_a_log_in_a_database_gives_a_row_for_each_entity_there(shop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    prudent.write_table(shop["orders"], "shop.db#orders")
    prudent.write_table(shop["customers"], "shop.db#customers")
    parent = "--related customers=shop.db#customers"
    for line in (
        "fit shop.db#orders --entity customer --time at --within 30d --target any() -o m "
        f"--model linear {parent},on=customer:number",
        f"decide m shop.db#orders {parent} --as-of 2024-12-01 -o shop.db#decided",
    ):
        assert main(line.split()) == 0
    with closing(sqlite3.connect("shop.db")) as database:
        decided = pd.read_sql("SELECT * FROM decided", database).set_index("customer")
    usual = shop["orders"].query("at < '2024-12'")["customer"].value_counts()
    assert sorted(decided.index) == sorted(usual.index)
    assert set(decided["at"]) == {"2024-12-01"}
    assert decided["p_True"].corr(usual, method="spearman") > 0.7
    assert not [name for name in decided if "events" in name]


def test_refit_needs_only_where_the_tables_are(shop):
    cases, orders = shop["cases"].sort_values("when"), shop["orders"]
    cases = pd.concat([cases, cases.assign(customer=cases["customer"][::-1].array, y=1.5)])
    cases = cases.sort_values("when").assign(when=lambda t: t["when"].astype("M8[s]").astype(int))
    orders = orders.assign(channel=pd.factorize(orders["channel"])[0])
    early = orders[orders["at"] < "2024-08-01"].astype({"channel": "category"})
    related = {"orders": prudent.Related(early, "customer", time="at", delay="2h", zone="UTC")}
    old = prudent.fit(cases[:150], "y", time="when", related=related, **QUICK)
    found = prudent.refit(old, cases, related={"orders": orders}, jobs=1)
    assert found.rows >= 100
    (link,) = found.policy.recipe.links
    assert (link.ours, link.time.name, link.delay) == (("customer",), "at", 7200e6)
    assert "share of orders with channel 0" in link.columns
    with pytest.raises(prudent.PrudentError, match="--related orders=SOURCE"):
        prudent.refit(old, cases)
