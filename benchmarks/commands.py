"""The CPU time of every command and its Python twin, on a small and a large input.

    python benchmarks/commands.py [--rows 1000 100000] [--jobs fit decide ...]

A command runs in a new process, from cached bytecode, so its time includes the imports. Its twin
runs in this process, from the same files. The inputs are made up here, and
fits use effort="quick". `read` and `write` have no command, and are timed beside pandas. The peers
of the other jobs are in answers.py, explain.py, drift.py, forecasts.py and quality.py.
"""

import argparse
import contextlib
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import prudent
from prudent import read_table as read
from prudent import write_table as write
from prudent.runtime.threads import limited_to

SMALL, DAYS = 1000, 200
COSTS = "[actions.refuse]\ncost = 1\n[actions.accept]\ncost = { bad = 5, good = 0 }\n"
STOCK = '[stock]\non_hand = "on_hand"\nlead_time = 1\nholding = 0.2\nshortage = 1\n'
FIT = "old.csv --target y --costs costs.toml --jobs 1"
SERIES = "sales.csv --target units --time day --series item"


def make_files(rows):
    rng = np.random.default_rng(rows)
    for name, count in ("old", rows), ("new", rows), ("few", rows // 200):
        table = pd.DataFrame(rng.normal(50, 20, (count, 8)).round(2)).add_prefix("x")
        table["town"] = rng.choice(["Köln", "Lyon", "New York", "Porto"], count)
        table["arm"] = rng.choice(["a", "b"], count)
        risk = table["x0"] * table["x1"] / 50 - table["x2"] + 9 * (table["town"] == "Lyon")
        table["y"] = np.where(risk + rng.normal(0, 20, count) > 20, "bad", "good")
        table.to_csv(f"{name}.csv", index=False)
    items, days = np.arange(rows // DAYS), pd.date_range("2025-01-01", periods=DAYS)
    sales = pd.MultiIndex.from_product([items, days], names=["item", "day"]).to_frame(index=False)
    sales["units"] = rng.poisson((1 + sales["item"] % 9) * (3 + sales["day"].dt.day_of_week))
    sales.to_csv("sales.csv", index=False)
    pd.DataFrame({"item": items, "on_hand": 20}).to_csv("stock.csv", index=False)
    Path("costs.toml").write_text(COSTS)
    Path("stock.toml").write_text(STOCK)
    prudent.save(fit(), "m.prudent")
    linear = prudent.Classifier(members=["linear"]).fit(read("old.csv")[:SMALL], "y")
    prudent.save(prudent.Policy(linear, "costs.toml"), "linear.prudent")


def fit():
    return prudent.fit("old.csv", "y", "costs.toml", effort="quick")


def model():
    return prudent.load("m.prudent")


def forecaster():
    made = prudent.Forecaster(horizon=7, time="day", series="item")
    sales = read("sales.csv")
    return made.fit(sales.drop(columns="units"), sales["units"])


def jobs():
    """For each job, its command and its twin."""
    return {
        "fit": (f"fit {FIT} --effort quick -o out.prudent", fit),
        "predict": (
            "predict m.prudent new.csv --jobs 1 -o out.csv",
            lambda: write(model().predict("new.csv"), "out.csv"),
        ),
        "decide": (
            "decide m.prudent new.csv --jobs 1 -o out.csv",
            lambda: write(model().decide("new.csv"), "out.csv"),
        ),
        "evaluate": (
            "evaluate m.prudent new.csv --jobs 1",
            lambda: prudent.evaluate(model(), read("new.csv")),
        ),
        "explain": (
            "explain m.prudent few.csv --jobs 1 -o out.csv",
            lambda: prudent.explain(model(), read("few.csv")).to_frame(),
        ),
        "drift": ("drift m.prudent new.csv --jobs 1", lambda: prudent.drift(model(), "new.csv")),
        "refit": (
            "refit m.prudent new.csv --jobs 1 -o out.prudent",
            lambda: prudent.refit("m.prudent", "new.csv"),
        ),
        "forecast": (f"forecast {SERIES} --horizon 7 -o out.csv", forecaster),
        "order": (
            f"order {SERIES} --stock stock.csv --costs stock.toml -o out.csv",
            lambda: prudent.order(forecaster(), read("stock.csv"), "stock.toml"),
        ),
        "experiment": (
            "experiment new.csv --target x0 --action arm",
            lambda: prudent.experiment(read("new.csv"), "x0", action="arm"),
        ),
        "show": ("show m.prudent", lambda: repr(model())),
        "export": (
            "export linear.prudent -o out.sql",
            lambda: prudent.export_sql(prudent.load("linear.prudent")),
        ),
        "curve": (
            "curve new.csv --x x0 --y x1",
            lambda: prudent.fit_curve(*(read("new.csv")[["x0", "x1"]].to_numpy().T)),
        ),
        "explore": ("explore new.csv", lambda: prudent.explore(read("new.csv"))),
    }


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def command_seconds(line):
    def used():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    start, caching = used(), os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    arguments = [sys.executable, "-m", "prudent", *line.split()]
    done = subprocess.run(arguments, capture_output=True, text=True, env=caching, check=False)
    if done.returncode not in (0, 3, 4):  # drift and refit report their findings as 3 and 4
        sys.exit(f"prudent {line}\n{done.stderr}")
    return used() - start


def measure(rows, wanted):
    make_files(rows)
    table = read("new.csv")
    for name, ours, theirs in (
        ("read", lambda: read("new.csv"), lambda: pd.read_csv("new.csv")),
        ("write", lambda: write(table, "out.csv"), lambda: table.to_csv("out.csv", index=False)),
    ):
        print(f"{name:12}{rows:9,}{'':9}{seconds(ours):9.3f}{seconds(theirs):9.3f}", flush=True)
    for name in wanted:
        line, twin = jobs()[name]
        print(f"{name:12}{rows:9,}{command_seconds(line):9.2f}{seconds(twin):9.3f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", nargs="+", type=int, default=[SMALL, 100_000])
    parser.add_argument("--jobs", nargs="+", default=list(jobs()), choices=list(jobs()))
    given = parser.parse_args()
    warnings.simplefilter("ignore", prudent.PrudentWarning)
    print(f"{'job':12}{'rows':>9}{'command':>9}{'Python':>9}{'pandas':>9}")
    for rows in given.rows:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), limited_to(1):
            measure(rows, given.jobs)


if __name__ == "__main__":
    main()
