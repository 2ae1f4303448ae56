"""Every kind of model, fitted once to a small table in which `x` matters and `noise` does not.

A new kind is one entry in `KINDS`, and must then pass every test in this folder.
"""

import contextlib
import io
import json
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import prudent
from prudent.cli import main

STOCK = {"quantity": {"under": 3, "over": 1}}
ALARM = {"actions": {"go": {"cost": {"no": 0, "yes": 2}}, "stop": {"cost": {"no": 1, "yes": 0}}}}
GRADES = {
    "actions": {
        "go": {"cost": {"low": 0, "mid": 1, "high": 3}},
        "stop": {"cost": {"low": 2, "mid": 1, "high": 0}},
    }
}
RENEW = {"actions": {"wait": {"cost": "4 * (outcome <= 2)"}, "call": {"cost": 1.5}}}
OFFERS = {"actions": {"wait": {"cost": "-outcome"}, "call": {"cost": "1 - outcome"}}}
CALLS = {"actions": {"wait": {"cost": {"no": 0, "yes": 4}}, "call": {"cost": {"no": 1, "yes": 5}}}}
PROFIT = {"quantity": {"cost": "-(quantity - 2) * outcome"}}
SERIES, DAYS, HORIZON = 40, 70, 7


def inputs(rng, rows):
    columns = {"x": rng.normal(size=rows), "noise": rng.normal(size=rows)}
    return pd.DataFrame(columns).round(3).assign(site=rng.choice(["north", "south"], rows))


def plain(outcome):
    """A table whose target `y` is this function of x and of standard normal noise."""
    return lambda t, rng: t.assign(y=outcome(t["x"], rng.normal(size=len(t))))


def grade(x, e):
    return np.array(["low", "mid", "high"])[np.digitize(2 * x + e, [-1, 1])]


def counts(t, rng):
    return t.assign(y=rng.poisson(np.exp(1.5 + 0.6 * t["x"])))


def claims(t, rng):
    years = rng.uniform(0.8, 1.2, len(t)).round(2)
    return t.assign(years=years, y=rng.poisson(years * np.exp(1 + 0.7 * t["x"])))


def lifetimes(t, rng):
    life, end = np.exp(1 + t["x"]) * rng.weibull(2, len(t)), rng.uniform(4, 20, len(t))
    return t.assign(y=np.minimum(life, end).round(3) + 0.001, running=(life > end).astype(int))


def competing(t, rng):
    """A high x makes the cause "wear" likelier."""
    table = lifetimes(t, rng)
    cause = np.where(t["x"] + rng.logistic(size=len(t)) > 0, "wear", "shock")
    return table.assign(cause=np.where(table["running"], None, cause))


def defaults(t, rng):
    """A loss is blank unless `y` is yes."""
    table = plain(lambda x, e: np.where(2 * x + e > 0, "yes", "no"))(t, rng)
    return table.assign(loss=np.where(table["y"] == "yes", rng.gamma(8, 0.3, len(t)), np.nan))


def sized_claims(t, rng):
    """Rows with more claims have larger ones."""
    y = rng.poisson(np.exp(0.8 + 0.6 * t["x"]))
    return t.assign(y=y, size=(y > 0) * (1 + y / 5) * rng.gamma(8, 1 / 8, len(t)))


def survivors(t, rng):
    age = rng.uniform(0, 0.3, len(t)).round(3)
    table = lifetimes(t, rng)
    return table.assign(age=age, y=table["y"] + age)


def logged(outcome):
    """Calls are made at random. `outcome` takes x, whether there was a call, and noise."""

    def table(t, rng):
        call = rng.random(len(t)) < 0.45
        y = outcome(t["x"], call, rng.normal(size=len(t)))
        return t.assign(did=np.where(call, "call", "wait"), y=y)

    return table


def calls_to_lifetimes(t, rng):
    table = logged(lambda x, call, e: np.exp(1 + x * (0.3 + 0.5 * call) + e / 3))(t, rng)
    end = rng.uniform(4, 20, len(t))
    return table.assign(y=np.minimum(table["y"], end), running=(table["y"] > end).astype(int))


def priced(t, rng):
    """Past prices followed demand, and the rows with more demand are less sensitive."""
    price = 3 * np.exp(0.1 * t["x"] + rng.normal(0, 0.2, len(t)))
    elasticity = -3 + 0.6 * np.tanh(t["x"])
    mean = np.exp(3 + 1.4 * t["x"]) * (price / 3) ** elasticity
    return t.assign(price=price.round(2), y=mean * rng.gamma(50, 1 / 50, len(t)))


def sold_out(t, rng):
    table, stock = priced(t, rng), np.ceil(np.exp(3 + 1.1 * t["x"]) * rng.uniform(1, 3, len(t)))
    demand = rng.poisson(table["y"])
    return table.assign(y=np.minimum(demand, stock), running=1 * (demand >= stock))


def priced_hours(t, rng):
    table, hours = priced(t, rng), rng.uniform(0.8, 1.2, len(t)).round(2)
    return table.assign(hours=hours, y=rng.poisson(hours * table["y"]))


def words(t, rng):
    fillers = rng.choice([f"word{number}" for number in range(30)], (len(t), 6))
    return plain(lambda x, e: 2 * x + e)(t, rng).assign(note=list(map(" ".join, fillers)))


def in_groups_and_time(t, rng):
    t = t.assign(shop=rng.integers(30, size=len(t)).astype(str), day=np.arange(len(t)) // 10)
    return plain(lambda x, e: 2 * x + e)(t.assign(shop="shop " + t["shop"]), rng)


def sales(rng):
    days = pd.date_range("2024-01-01", periods=DAYS + HORIZON)
    table = inputs(rng, SERIES * len(days)).assign(
        day=days.repeat(SERIES), site=np.tile([f"site {n}" for n in range(SERIES)], len(days))
    )
    return table.assign(y=rng.poisson(np.exp(3 + 0.4 * table["x"])))


@dataclass(frozen=True)
class Kind:
    """`table` adds the target `y` to some inputs, and `options` are those of `prudent.fit`.

    `features` are those that the table of refusals knows, and `others` are further targets.
    """

    table: Callable | None
    costs: dict
    options: dict = field(default_factory=dict)
    features: tuple = ()
    others: tuple = ()


RUNNING = {"censored": "running == 1"}
KINDS = {
    "two classes": Kind(plain(lambda x, e: np.where(2 * x + e > 0, "yes", "no")), ALARM),
    "scorecard": Kind(
        plain(lambda x, e: np.where(2 * x + e > 0, "yes", "no")),
        ALARM,
        {"model": "scorecard", "max_columns": 2, "effort": "quick"},
    ),
    "three classes": Kind(plain(grade), GRADES),
    "ordered classes": Kind(plain(grade), GRADES, {"order": "low,mid,high"}),
    "real": Kind(plain(lambda x, e: 2 * x + e), STOCK),
    "positive": Kind(plain(lambda x, e: np.exp(0.6 * x + e / 3)), STOCK),
    "count": Kind(counts, STOCK),
    "proportion": Kind(plain(lambda x, e: 1 / (1 + np.exp(-x - e / 2))), STOCK),
    "zero-inflated": Kind(plain(lambda x, e: np.maximum(2 * x + e + 1, 0)), STOCK),
    "grades": Kind(
        plain(lambda x, e: np.digitize(2 * x + e, [-2, -1, 1, 2])), STOCK, {"outcome": "ordered"}
    ),
    "monotone": Kind(plain(lambda x, e: 2 * x + e), STOCK, {"monotone": "x=up"}),
    "text": Kind(words, STOCK),
    "counted": Kind(
        lambda t, rng: counts(t, rng).assign(n=rng.integers(1, 3, len(t))), STOCK, {"count": "n"}
    ),
    "groups in time": Kind(in_groups_and_time, STOCK, {"group": "shop", "time": "day"}),
    "exposure": Kind(claims, STOCK, {"exposure": "years"}),
    "exposure with unlabelled": Kind(
        lambda t, rng: claims(t, rng).assign(y=lambda t: t["y"].mask(t.index < 200)),
        STOCK,
        {"exposure": "years", "unlabelled": True},
    ),
    "censored": Kind(lifetimes, RENEW, RUNNING, ("censored",)),
    "causes": Kind(competing, RENEW, RUNNING | {"cause": "cause"}, ("censored",)),
    "costs by cause": Kind(
        competing,
        {
            "actions": {
                "wait": {"cost": '6 * (outcome <= 2) * (cause == "shock")'},
                "call": {"cost": 1.5},
            }
        },
        RUNNING | {"cause": "cause"},
        ("censored",),
    ),
    "default and loss": Kind(
        defaults,
        {"actions": {"go": {"cost": {"no": -1, "yes": "loss"}}, "stop": {"cost": 0}}},
        others=("loss",),
    ),
    "claims and sizes": Kind(
        sized_claims,
        {"quantity": {"cost": "3 * max(y * size - quantity, 0) + max(quantity - y * size, 0)"}},
        others=("size",),
    ),
    "survived": Kind(survivors, RENEW, RUNNING | {"survived": "age"}, ("censored",)),
    "actions on a number": Kind(
        logged(lambda x, call, e: x + call * (1 + 2 * x) + e),
        OFFERS,
        {"action": "did"},
        ("action",),
    ),
    "actions on classes": Kind(
        logged(lambda x, call, e: np.where(1.5 * x * ~call + 0.5 * x - call + e > 0, "yes", "no")),
        CALLS,
        {"action": "did"},
        ("action",),
    ),
    "actions with unlabelled": Kind(
        lambda t, rng: logged(lambda x, call, e: x + call * (1 + 2 * x) + e)(t, rng).assign(
            y=lambda t: t["y"].mask(t.index < 200)
        ),
        OFFERS,
        {"action": "did", "unlabelled": True},
        ("action",),
    ),
    "actions on lifetimes": Kind(
        calls_to_lifetimes,
        {"actions": {"wait": {"cost": "-min(outcome, 4)"}, "call": {"cost": "-min(outcome, 4)"}}},
        RUNNING | {"action": "did"},
        ("action", "censored"),
    ),
    "price": Kind(priced, PROFIT, {"action": "price"}, ("amount",)),
    "price, sold out": Kind(
        sold_out, PROFIT, RUNNING | {"action": "price"}, ("amount", "censored")
    ),
    "price with exposure": Kind(
        priced_hours, PROFIT, {"action": "price", "exposure": "hours"}, ("amount",)
    ),
    "forecaster": Kind(None, STOCK, features=("forecaster",)),
}


@dataclass(frozen=True)
class Fitted:
    """A saved policy, and fresh rows with their outcomes, in memory and in a file."""

    kind: Kind
    policy: prudent.Policy
    fresh: pd.DataFrame
    model_file: Path
    fresh_file: Path

    @cached_property
    def decided(self):
        return self.run("decide")

    @cached_property
    def chosen(self):
        return self.decided["action" if "action" in self.decided else "quantity"]

    @cached_property
    def shuffled(self):
        """The same choices, given to other rows."""
        return np.random.default_rng(0).permutation(self.chosen)

    @cached_property
    def verdict(self):
        """One run of `evaluate` with all its options, as the verdict is the slowest verb."""
        half = np.where(self.fresh["noise"] > 0, "a", "b")
        flags = ["--by", "half", "--current", "before", "--against", self.model_file]
        rows = self.fresh.assign(half=half, before=self.shuffled)
        return self.run("evaluate", *flags, "--importance", "--json", rows=rows)

    def run(self, command, *flags, rows=None, code=0):
        """A command's table or JSON or, if it is to fail, its message."""
        data = self.fresh_file
        if rows is not None:
            prudent.write_table(rows, data := data.with_name("given.csv"))
        files = [self.model_file] if command == "show" else [self.model_file, data]
        out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8") for _ in "oe")
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            ended = main([command, *map(str, [*files, *flags])])
        printed, message = (stream.detach().getvalue().decode() for stream in (out, err))
        assert ended == code, message
        if code == 2:
            return message
        return json.loads(printed) if "--json" in flags else pd.read_csv(io.StringIO(printed))


def fit(kind, rng):
    if kind.table is None:
        table = sales(rng)
        past, fresh = table[: SERIES * DAYS], table[SERIES * DAYS :]
        model = prudent.Forecaster("day", "site", HORIZON, ["x", "noise"], n_jobs=1)
        return prudent.Policy(model.fit(past.drop(columns="y"), past["y"]), kind.costs), fresh
    table = kind.table(inputs(rng, 900), rng)
    options = {"model": "linear", "jobs": 1} | kind.options
    return prudent.fit(table[:600], ["y", *kind.others], kind.costs, **options), table[600:]


@pytest.fixture(scope="session")
def fitted_kinds(tmp_path_factory):
    made = {}

    def by_name(name):
        if name not in made:
            folder = tmp_path_factory.mktemp("conformance")
            with warnings.catch_warnings(action="ignore", category=prudent.PrudentWarning):
                policy, fresh = fit(KINDS[name], np.random.default_rng(0))
            files, fresh = (folder / "model", folder / "fresh.csv"), fresh.reset_index(drop=True)
            prudent.save(policy, files[0])
            prudent.write_table(fresh, files[1])
            made[name] = Fitted(KINDS[name], policy, fresh, *files)
        return made[name]

    return by_name


@pytest.fixture(params=KINDS)
def fitted(request, fitted_kinds):
    return fitted_kinds(request.param)
