"""Ordering stock: the VN2 competition, earlier windows of its sales, and juice with promotions.

Each week's orders come from `prudent.order`, with a forecaster that is fitted before the window and
then only updated. The shop is played here, by code that shares nothing with prudent's.

    python benchmarks/stock.py [earlier] [vn2] [juice] [fill] [speed]
"""

import resource
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import prudent

TABLES = Path(__file__).resolve().parents[2] / "shared" / "tables"
WEEK, COMPETITION = pd.Timedelta(weeks=1), pd.Timestamp("2024-04-15")
HOLDING, SHORTAGE = 0.2, 1
TERMS = {"on_hand": "on_hand", "lead_time": "lead_time", "holding": HOLDING}
DUE = ["due_1", "due_2", "due_3"]


def play(stock, demand, orders_for):
    """The cost of the weeks that orders can reach, with lost sales. `demand` is (items, weeks)."""
    lead_times = stock["lead_time"].to_numpy()
    shelf, due = (
        stock["on_hand"].to_numpy(float),
        np.pad(stock[DUE].to_numpy(float), ((0, 0), (0, 1))),
    )
    cost = 0.0
    for week, wanted in enumerate(demand.T):
        if week + lead_times.min() < demand.shape[1]:
            today = stock.assign(on_hand=shelf, **dict(zip(DUE, due.T, strict=False)))
            due[np.arange(len(due)), lead_times] += orders_for(week, today)
        shelf, due = shelf + due[:, 0], np.pad(due[:, 1:], ((0, 0), (0, 1)))
        short, shelf = np.maximum(wanted - shelf, 0), np.maximum(shelf - wanted, 0)
        cost += (HOLDING * shelf + SHORTAGE * short) @ (week >= lead_times)
    return cost


def our_orders(model, sales, start, rows_ahead=lambda monday: None):
    def learn(method, rows):
        censored = ~rows["in_stock"] if "in_stock" in rows else None
        inputs = rows.drop(columns=["units", "in_stock"], errors="ignore")
        method(inputs, rows["units"], censored=censored)

    def orders_for(week, stock):
        monday = start + week * WEEK
        if week == 0:
            learn(model.fit, sales[sales["week"] < monday])
        else:
            learn(model.update, sales[sales["week"] == monday - WEEK])
        costs = {"stock": TERMS | {"due": DUE, "shortage": SHORTAGE}}
        return prudent.order(model, stock, costs, rows_ahead(monday))["quantity"].to_numpy()

    return orders_for


def position(stock):
    return stock[["on_hand", *DUE]].sum(axis=1).to_numpy()


def organisers_orders(seen, start, weeks):
    """Up to so many weeks of a seasonal 13-week mean. `seen` is NaN where out of stock."""

    def orders_for(week, stock):
        monday = start + week * WEEK
        past = seen.loc[:, : monday - WEEK]
        numbers = past.columns.isocalendar()["week"].to_numpy()
        season = past.mean().groupby(numbers).mean()
        level = (past / season[numbers].to_numpy()).iloc[:, -13:].mean(axis=1).fillna(0)
        ahead = pd.date_range(monday, periods=4, freq="7D").isocalendar()["week"].to_numpy()
        target = level * (season[ahead].to_numpy() @ np.clip(weeks - np.arange(4), 0, 1))
        return np.round(np.maximum(target.to_numpy() - position(stock), 0))

    return orders_for


def vn2(weeks_earlier):
    """Our cost, and the organiser's rule's with 3, 3.5 and 4 weeks of cover."""
    sales, keys = pd.read_parquet(TABLES / "vn2-sales.parquet"), ["store", "product"]
    units = sales.pivot(index=keys, columns="week", values="units")
    seen = units.where(sales.pivot(index=keys, columns="week", values="in_stock"))
    start = COMPETITION - weeks_earlier * WEEK
    stock = pd.read_csv(TABLES / "vn2-stock.csv").set_index(keys).loc[units.index]
    if weeks_earlier:
        mean = seen.loc[:, : start - WEEK].iloc[:, -13:].mean(axis=1).fillna(0)
        stock = pd.DataFrame({"on_hand": 2 * mean, "due_1": mean, "due_2": mean}).round()
    stock = stock.assign(due_3=0, lead_time=2).reset_index()
    demand = units.loc[:, start:].to_numpy()[:, :8]
    model = prudent.Forecaster("week", keys, horizon=3)
    rules = [play(stock, demand, organisers_orders(seen, start, each)) for each in (3, 3.5, 4)]
    return play(stock, demand, our_orders(model, sales, start)), rules


def earlier():
    ratios = []
    for weeks in 48, 36, 24, 12:
        ours, rules = vn2(weeks)
        ratios.append(ours / min(rules))
        print(f"{weeks} weeks earlier: {ours:,.0f}; the best rule {min(rules):,.0f}", flush=True)
    print(f"Over the best rule, in geometric mean: {np.exp(np.log(ratios).mean()):.3f}")


def competition():
    ours, rules = vn2(0)
    print(
        f"VN2: {ours:,.1f}; the organiser's rule {rules[2]:,.1f}, with three weeks {rules[0]:,.1f}"
    )


def juice_sales():
    """The series that have a row in each of the last 16 weeks."""
    sales = pd.read_parquet(TABLES / "juice.parquet").drop(columns="cost")
    recent = sales[sales["week"] > sales["week"].max() - 16 * WEEK].groupby(["shop", "item"]).size()
    return sales.merge(recent[recent == 16].index.to_frame(index=False))


def juice(weeks=13):
    sales, keys = juice_sales(), ["shop", "item"]
    units = sales.pivot(index=keys, columns="week", values="units")
    start = units.columns[-weeks - 3]
    mean = units.loc[:, : start - WEEK].iloc[:, -13:].mean(axis=1).round()
    lead_times = 1 + np.arange(len(units)) % 3
    due = {name: mean * (lead_times > week) for week, name in enumerate(DUE)}
    stock = pd.DataFrame({"on_hand": mean, "lead_time": lead_times, **due}).reset_index()
    demand = units.loc[:, start:].to_numpy()[:, :weeks]

    def rule(z):
        def orders_for(week, today):
            past = units.loc[:, : start + (week - 1) * WEEK].iloc[:, -13:]
            level = (
                past.mean(axis=1) * (lead_times + 1)
                + z * past.std(axis=1) * (lead_times + 1) ** 0.5
            )
            return np.round(np.maximum(level.to_numpy() - position(today), 0))

        return orders_for

    def rows_ahead(monday):
        return sales[sales["week"].between(monday, monday + 3 * WEEK)].drop(columns="units")

    best = min(play(stock, demand, rule(z)) for z in np.arange(-1.5, 3, 0.1))
    model = prudent.Forecaster("week", keys, horizon=4, known=["price", "deal", "advert"])
    ours = play(stock, demand, our_orders(model, sales, start, rows_ahead))
    print(f"Juice, {len(stock)} series: {ours:,.0f}; the best rule {best:,.0f}; {ours / best:.3f}")


def fill():
    """The fill rate that the verdict's replay reaches, for each target."""
    sales = pd.read_parquet(TABLES / "vn2-sales.parquet").query("week < @COMPETITION")
    model = prudent.Forecaster("week", ["store", "product"], horizon=3)
    model.fit(
        sales.drop(columns=["units", "in_stock"]), sales["units"], censored=~sales["in_stock"]
    )
    jobs = {"vn2": (model, None)}
    sales = juice_sales()
    ahead = sales["week"] > sales["week"].max() - 3 * WEEK
    model = prudent.Forecaster("week", ["shop", "item"], 3, known=["price", "deal", "advert"])
    model.fit(sales[~ahead].drop(columns="units"), sales["units"][~ahead])
    jobs["juice"] = model, sales[ahead].drop(columns="units")
    for name, (model, future) in jobs.items():
        stock = model.future()[model.series].drop_duplicates().assign(on_hand=0, lead_time=2)
        for target in 0.9, 0.95, 0.98:
            costs = {"stock": TERMS | {"fill_rate": target}}
            verdict = prudent.order(model, stock, costs, future).attrs["verdict"]
            ours, rule = verdict.orders, verdict.rules[0]
            print(
                f"{name}, target {target:.0%}: {ours.fill_rate.value:.1%} at "
                f"{ours.cost.value:,.0f}; the best rule {rule.fill_rate.value:.1%} at "
                f"{rule.cost.value:,.0f}",
                flush=True,
            )


def speed():
    """Daily series, with lead times of 1 to 13, packs and an order cost; beside the forecast."""
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=365)
    for items in 2500, 10_000:
        rates = rng.lognormal(1, 1.2, items)
        rows = pd.MultiIndex.from_product([range(items), days], names=["item", "day"]).to_frame(
            False
        )
        started = time.perf_counter()
        model = prudent.Forecaster("day", "item", horizon=14)
        model.fit(
            rows, rng.poisson(rates.repeat(len(days)) * (1 + (rows["day"].dt.day_of_week > 4)))
        )
        fitted, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        stock = pd.DataFrame({"item": range(items), "lead_time": rng.integers(1, 14, items)})
        stock["on_hand"] = rng.poisson(rates * stock["lead_time"])
        terms = {"shortage": 4, "pack": 6, "order_cost": 2}
        prudent.order(model, stock, {"stock": TERMS | terms})
        more = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1e6
        seconds = time.perf_counter() - fitted
        print(
            f"{items:,} items: {seconds:.0f} s, {seconds / (fitted - started):.1f} of the fit's "
            f"time, and {more:.1f} GB past its peak",
            flush=True,
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore", prudent.PrudentWarning)
    parts = {"earlier": earlier, "vn2": competition, "juice": juice, "fill": fill, "speed": speed}
    for name in sys.argv[1:] or parts:
        parts[name]()
