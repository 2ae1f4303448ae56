"""With related tables or a log of events, each verb answers as it does on the table of cases."""

import json

import numpy as np
import pandas as pd
import pytest

import prudent
from prudent.cli import main

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::prudent.PrudentWarning")]

STOCK = {"quantity": {"under": 3, "over": 1}}
START, CUSTOMERS = pd.Timestamp("2024-01-01"), 150


@pytest.fixture(scope="module", params=["related", "entity"])
def job(request, tmp_path_factory):
    """A folder with a policy and its raw rows, and the same model with the cases made for it.

    Each customer has a rate, which only the number of their earlier orders reveals.
    """
    folder, rng = tmp_path_factory.mktemp(request.param), np.random.default_rng(0)
    rates = np.exp(rng.normal(2.5, 0.8, CUSTOMERS))
    who = np.repeat(np.arange(CUSTOMERS), rng.poisson(rates))
    days = pd.to_timedelta(rng.integers(360, size=len(who)), "D")
    orders = pd.DataFrame({"customer": [f"c{n:03}" for n in who], "day": START + days})
    prudent.write_table(orders, folder / "orders.csv")
    if request.param == "entity":
        raw, related, flags = orders[orders["customer"] < "c030"], None, []
        options = {"entity": "customer", "within": "60d"}
        policy = prudent.fit(orders, "count()", STOCK, time="day", model="linear", **options)
    else:
        who, days = rng.integers(CUSTOMERS, size=430), np.sort(rng.integers(200, 360, 430))
        table = pd.DataFrame({"customer": [f"c{n:03}" for n in who], "noise": rng.normal(size=430)})
        table["day"], table["y"] = START + pd.to_timedelta(days, "D"), rng.poisson(rates[who])
        related = {"orders": prudent.Related(orders, on="customer", time="day")}
        options = {"related": related, "ignore": "customer"}
        policy = prudent.fit(table[:400], "y", STOCK, time="day", model="linear", **options)
        raw, flags = table[400:], ["--related", f"orders={folder / 'orders.csv'}"]
    prudent.save(policy, folder / "recipe")
    prudent.save(prudent.Policy(policy.model, STOCK), folder / "plain")
    prudent.write_table(raw, folder / "raw.csv")
    prudent.write_table(policy.recipe.apply(raw, related), folder / "cases.parquet")
    labelled = policy.recipe.apply(raw, related, labelled=True)
    prudent.write_table(labelled, folder / "labelled.parquet")
    return folder, flags, pd.Series(rates, [f"c{n:03}" for n in range(CUSTOMERS)])


def both(job, command, *more, cases="cases.parquet"):
    """The arguments that run a command on the raw rows, and on the cases."""
    folder, flags, _ = job
    for model, data, related in ("recipe", "raw.csv", flags), ("plain", cases, []):
        yield [command, str(folder / model), str(folder / data), *related, *more]


@pytest.mark.parametrize(
    ("command", "column"),
    [
        (["predict", "--uncertainty"], "uncertainty_limited_data"),
        (["predict", "--total"], "std"),
        (["decide"], "quantity"),
        (["explain", "--permutations", "1"], "value"),
    ],
    ids=["predict", "total", "decide", "explain"],
)
def test_the_rows_written_are_the_same(job, command, column):
    output, found = job[0] / "written.csv", []
    for arguments in both(job, *command):
        assert main([*arguments, "-o", str(output)]) == 0
        found.append(pd.read_csv(output))
    np.testing.assert_allclose(found[0][column], found[1][column], rtol=1e-6)
    if column in ("quantity", "value"):
        rates = job[2][found[0]["customer"]].to_numpy()
        assert found[0][column].corr(pd.Series(rates), "spearman") > 0.7


@pytest.mark.parametrize("command", [["evaluate", "--importance"], ["drift"]], ids=lambda c: c[0])
def test_the_summary_is_the_same(job, command, capsys):
    found, cases = [], "labelled.parquet" if command[0] == "evaluate" else "cases.parquet"
    for arguments in both(job, *command, "--json", cases=cases):
        code = main(arguments)
        assert code in (0, 3)
        found.append((code, json.loads(capsys.readouterr().out)))
    key = "costs" if command[0] == "evaluate" else "columns"
    assert found[0][0] == found[1][0]
    assert found[0][1][key] == found[1][1][key]
