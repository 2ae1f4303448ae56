"""A sweep of blemishes on real panels: what each costs the series that has it, and the others.

A seeded rule puts one kind of blemish into a few series of a subset of each panel, each at its own
time, and the forecaster is fitted again. A series' cost is that of its orders over the last
horizon, averaged over nine ratios of shortage to waste. The targets are:

- in 95% of cases, the series' cost is at most 1.1 of the clean run's, or it is flagged with the
  cause (or the table is refused, and the message names the row);
- the other series' cost moves by under 2%;
- at most 3% of a clean panel's series are flagged. Whole panels are used, at several origins.

The kind "none" changes only the seed, and so shows how far cost moves by chance.

    python benchmarks/blemishes.py FOLDER [--only retail,vn2] [--kinds wild,late] [--seed 0]
    python benchmarks/blemishes.py FOLDER --clean
"""

import argparse
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import prudent
from prudent.distributions.flags import Flag
from prudent.forecasting import intake
from prudent.forecasting.reading.marks import Cause

# Each panel's file, horizon, and the periods of history that the sweep keeps.
PANELS = {
    "prescriptions": ("series-prescriptions", 6, 96),
    "retail": ("series-retail", 12, 96),
    "tourism": ("series-tourism", 12, 96),
    "stations": ("series-stations", 14, 450),
    "delays": ("series-delays", 7, 300),
    "vn2": ("vn2-sales", 4, 150),
}
SERIES, BLEMISHED, ORIGINS = 30, 3, 8
LEVELS = np.arange(1, 10) / 10


class Blemished(NamedTuple):
    """A series' past rows, and the factor by which its future changes."""

    rows: pd.DataFrame
    factor: float = 1


def scaled(rows, places, factor):
    y = rows["y"].to_numpy().copy()
    y[places] *= factor
    return rows.assign(y=y if (rows["y"] % 1).any() else y.round())


def ago(rows, rng, horizon):
    """A place in the past: half the time within the last horizon."""
    return -1 - int(rng.integers(horizon if rng.random() < 0.5 else len(rows) // 2))


def wild(rows, rng, horizon):
    y = rows["y"].to_numpy().copy()
    place = ago(rows, rng, horizon)
    y[place] = rng.choice([10 * y[place], 100 * y[place], 1000 * y.max()])
    return Blemished(rows.assign(y=y))


def dropped_digit(rows, rng, horizon):
    return Blemished(scaled(rows, ago(rows, rng, horizon), rng.choice([0, 0.1])))


def returned(rows, rng, horizon):
    return Blemished(scaled(rows, ago(rows, rng, horizon), -rng.choice([0.5, 3])))


def late(rows, rng, horizon):
    return Blemished(rows[: -rng.integers(1, max(3, horizon // 2) + 1)])


def late_as_zeros(rows, rng, horizon):
    return Blemished(scaled(rows, slice(-rng.integers(1, 4), None), 0))


def doubled_rows(rows, rng, horizon):
    return Blemished(pd.concat([rows, rows[ago(rows, rng, horizon) :]]))


def doubled_values(rows, rng, horizon):
    return Blemished(scaled(rows, slice(-rng.integers(1, 4), None), 2))


def wrong_date(rows, rng, horizon):
    """One row has the date of another."""
    times, place = rows["time"].to_numpy().copy(), ago(rows, rng, horizon)
    times[place] = times[place - rng.integers(1, 13)]
    return Blemished(rows.assign(time=times))


def date_ahead(rows, rng, horizon):
    times = rows["time"].to_numpy().copy()
    times[-rng.integers(1, 4)] += np.timedelta64(364, "D")
    return Blemished(rows.assign(time=times))


def changed_unit(rows, rng, horizon):
    factor = rng.choice([12, 1000])
    return Blemished(scaled(rows, slice(ago(rows, rng, horizon) - 2, None), factor), factor)


def level_shift(rows, rng, horizon):
    factor = rng.choice([0.5, 2])
    return Blemished(scaled(rows, slice(ago(rows, rng, horizon) - 2, None), factor), factor)


def closure(rows, rng, horizon):
    end = ago(rows, rng, horizon)
    return Blemished(scaled(rows, slice(end - rng.integers(2, max(4, horizon // 2)), end), 0))


def launch(rows, rng, horizon):
    return Blemished(rows[-rng.integers(2, 3 * horizon) :])


def launch_after_zeros(rows, rng, horizon):
    return Blemished(scaled(rows, slice(-rng.integers(2, 3 * horizon)), 0))


def end(rows, rng, horizon):
    return Blemished(rows[: -rng.integers(horizon + 2, 3 * horizon + 2)], 0)


SILENCE = Flag.LATE_FEED | Flag.CLOSURE | Flag.STALE_SERIES
# Each kind, and the flags that name its cause. One last value may be wild or a new level.
KINDS = {
    wild: Flag.WILD_VALUE | Flag.LEVEL_SHIFT,
    dropped_digit: Flag.WILD_VALUE | Flag.CLOSURE | Flag.LEVEL_SHIFT,
    returned: Flag.WILD_VALUE | Flag.CLOSURE,
    late: Flag.LATE_FEED,
    late_as_zeros: SILENCE | Flag.WILD_VALUE,
    doubled_rows: Flag.REPEATED_ROWS | Flag.ADDED_ROWS,
    doubled_values: Flag.LEVEL_SHIFT | Flag.WILD_VALUE,
    wrong_date: Flag.ADDED_ROWS | Flag.REPEATED_ROWS,
    date_ahead: Flag(0),
    changed_unit: Flag.LEVEL_SHIFT,
    level_shift: Flag.LEVEL_SHIFT,
    closure: Flag.CLOSURE | Flag.WILD_VALUE,
    launch: Flag.SHORT_HISTORY,
    launch_after_zeros: Flag.SHORT_HISTORY | Flag.LEVEL_SHIFT,
    end: SILENCE,
}


def load(folder, name):
    table = pd.read_parquet(folder / f"{PANELS[name][0]}.parquet")
    if name == "vn2":
        series = table["store"].astype(str) + "/" + table["product"].astype(str)
        table = pd.DataFrame({"series": series, "time": table["week"], "y": table["units"]})
    table = table[["series", "time", "y"]].astype({"series": str, "y": float})
    return table.dropna().sort_values(["series", "time"])


def subset(table, horizon, periods, rng):
    """The past and future of some series that run throughout."""
    times = np.sort(table["time"].unique())[-periods - horizon :]
    table = table[table["time"].isin(times)]
    facts = table.groupby("series")["y"].agg(["size", "std"])
    names = facts.index[(facts["size"] == len(times)) & (facts["std"] > 0)]
    table = table[table["series"].isin(rng.permutation(names.to_numpy())[:SERIES])]
    return table[table["time"] < times[-horizon]], table[table["time"] >= times[-horizon]]


def run(past, future, horizon, factors, seed=0):
    """Each series' cost, in its unit before any change, and its flags."""
    model = prudent.Forecaster("time", "series", horizon, random_state=seed, n_jobs=1)
    belief = model.fit(past[["series", "time"]], past["y"]).predict_dist(future[["series", "time"]])
    factor = future["series"].map(factors).fillna(1).to_numpy(float)
    errors = (factor * future["y"].to_numpy())[:, None] - belief.quantiles(LEVELS)
    costs = (errors * (LEVELS - (errors < 0))).mean(axis=1) / np.where(factor > 0, factor, 1)
    rows = pd.DataFrame({"cost": costs, "flags": belief.flags}).groupby(future["series"].to_numpy())
    return rows.agg({"cost": "mean", "flags": np.bitwise_or.reduce})


def sweep(table, name, kinds, seed):
    _, horizon, periods = PANELS[name]
    past, future = subset(table, horizon, periods, np.random.default_rng(seed))
    clean = run(past, future, horizon, {})
    scales = past.groupby("series")["y"].diff().abs().groupby(past["series"]).mean()

    def moved(found, others):
        return (found["cost"] / scales)[others].sum() / (clean["cost"] / scales)[others].sum() - 1

    yield name, "none", 0, 0, 0, moved(run(past, future, horizon, {}, seed=1), clean.index)
    for kind in kinds:
        rng = np.random.default_rng([seed, list(KINDS).index(kind), list(PANELS).index(name)])
        chosen = rng.permutation(clean.index.to_numpy())[: 1 if kind is date_ahead else BLEMISHED]
        changed = {each: kind(past[past["series"] == each], rng, horizon) for each in chosen}
        rows = pd.concat([past[~past["series"].isin(chosen)], *(c.rows for c in changed.values())])
        try:
            found = run(rows, future, horizon, {each: c.factor for each, c in changed.items()})
        except prudent.PrudentError as error:
            named = kind is date_ahead and ", row " in str(error)
            yield name, kind.__name__, len(chosen), 0, len(chosen) * named, 0
            continue
        near = found["cost"][chosen] <= 1.1 * clean["cost"][chosen] + 1e-9
        flagged = (found["flags"][chosen] & KINDS[kind].value) > 0
        others = moved(found, clean.index.difference(chosen))
        yield name, kind.__name__, len(chosen), near.sum(), (near | flagged).sum(), others


def report(results):
    columns = ["panel", "kind", "cases", "near", "handled", "others"]
    results = pd.DataFrame(results, columns=columns).eval("others = 100 * abs(others)")
    summary = {"cases": "sum", "near": "sum", "handled": "sum", "others": ["mean", "max"]}
    print(results.groupby("kind", sort=False).agg(summary).round(1).to_string())
    blemished = results[results["kind"] != "none"]
    print(
        f"Within a tenth, or flagged: {blemished['handled'].sum() / blemished['cases'].sum():.1%} "
        f"of {blemished['cases'].sum()} cases. The other series' cost moved by "
        f"{blemished['others'].mean():.1f}% on average, and by under 2% in "
        f"{(blemished['others'] < 2).mean():.0%} of the fits."
    )


def flagged_when_clean(table, name):
    """The share of the whole panel's series with each cause, at origins spread over a year."""
    times, found = np.sort(table["time"].unique()), []
    year = min(np.sum(times > times[-1] - np.timedelta64(365, "D")), len(times) // 2)
    for last in times[-1 - np.arange(ORIGINS) * year // ORIGINS]:
        past = table[table["time"] <= last]
        roles = {"time": "time", "series": "series", "known": None, "frequency": "auto"}
        panel, _ = intake.read_history(past[["series", "time"]], past["y"], None, **roles)
        marked = {c.name: set(panel.marks.recent(c, panel.end, panel.calendar)) for c in Cause}
        marked["any"] = set().union(*marked.values())
        found.append({cause: len(series) / len(panel.values) for cause, series in marked.items()})
    shares = pd.DataFrame(found).mean()
    print(
        f"{name:14}",
        ", ".join(f"{c.lower()} {s:.1%}" for c, s in shares.items() if s or c == "any"),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("../shared/tables"))
    parser.add_argument("--only", default=",".join(PANELS))
    parser.add_argument("--kinds", default=",".join(kind.__name__ for kind in KINDS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--clean", action="store_true", help="only count the flags on clean panels")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    asked, results = [kind for kind in KINDS if kind.__name__ in options.kinds.split(",")], []
    for panel in options.only.split(","):
        whole = load(options.folder, panel)
        flagged_when_clean(whole, panel)
        for result in () if options.clean else sweep(whole, panel, asked, options.seed):
            print(
                "  {:14}{:20}{} cases, {} near, {} handled; others {:+.1%}".format(*result),
                flush=True,
            )
            results.append(result)
    if results:
        report(results)
