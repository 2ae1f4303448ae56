"""Forecasts of six public panels beside classical peers: accuracy, coverage and time.

The windows are each panel's last horizons, each fitted on all that came before it. A series'
score is twice its mean pinball loss at the levels 0.1 to 0.9, over its mean absolute seasonal
change in the past, capped at 5. Everything runs on one thread.

    python benchmarks/forecasts.py FOLDER [--pretrained amazon/chronos-2] [--peers peers.json]
    python benchmarks/forecasts.py --scaling 1000,10000

FOLDER holds series-NAME.parquet, with the columns series, time and y. With --peers, the peers'
scores are kept in that file, so their times are then from another run. --earlier N moves the
windows back by N times their span, for choosing settings.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd

# Each panel's season, horizon and number of windows.
PANELS = {
    "prescriptions": (12, 6, 2),
    "retail": (12, 12, 2),
    "tourism": (12, 24, 1),
    "stations": (7, 14, 4),
    "electricity": (7, 7, 12),
    "delays": (7, 7, 4),
}
COUNTS = ("delays",)
LEVELS, INTERVALS = np.arange(1, 10) / 10, [20, 40, 60, 80]


def windows(table, horizon, count, earlier=0):
    times = np.sort(table["time"].unique())
    table = table.sort_values(["series", "time"])
    for back in range(count * (earlier + 1), count * earlier, -1):
        ahead = times[len(times) - back * horizon :][:horizon]
        yield table[table["time"] < ahead[0]], table[table["time"].isin(ahead)]


def score(past, future, quantiles, season):
    """The mean score over the series, and the share of outcomes in the 80% interval."""
    y = future["y"].to_numpy()
    errors = y[:, None] - quantiles
    losses = pd.Series(2 * (errors * (LEVELS - (errors < 0))).mean(axis=1), future["series"])
    scales = past.groupby("series")["y"].diff(season).abs().groupby(past["series"]).mean()
    scaled = (losses.groupby(level=0).mean() / scales[scales > 0]).dropna()
    return scaled.clip(upper=5).mean(), np.mean((quantiles[:, 0] <= y) & (y <= quantiles[:, -1]))


def ours(past, future, season, horizon, pretrained=None):
    import prudent

    known = [name for name in past if name not in ("series", "time", "y")]
    model = prudent.Forecaster("time", "series", horizon, known, pretrained, n_jobs=1)
    model.fit(past.drop(columns="y"), past["y"])
    return model.predict_dist(future.drop(columns="y")).quantiles(LEVELS)


def classical(name, past, future, season, horizon):
    from statsforecast import StatsForecast, models

    peer = StatsForecast([getattr(models, name)(season, alias="m")], "MS" if season == 12 else "D")
    columns = {"id_col": "series", "time_col": "time"}
    found = peer.forecast(df=past[["series", "time", "y"]], h=horizon, level=INTERVALS, **columns)
    return quantiles_of(found, future, past)


def boosted(past, future, season, horizon):
    from lightgbm import LGBMRegressor
    from mlforecast import MLForecast
    from mlforecast.target_transforms import Differences, LocalStandardScaler
    from mlforecast.utils import PredictionIntervals

    peer = MLForecast(
        {"m": LGBMRegressor(verbosity=-1, n_jobs=1, random_state=0)},
        "MS" if season == 12 else "D",
        lags=[*range(1, season + 1), 2 * season, 3 * season],
        date_features=["month"] if season == 12 else ["dayofweek", "dayofyear"],
        target_transforms=[Differences([season])] * (season == 12) + [LocalStandardScaler()],
    )
    intervals = PredictionIntervals(n_windows=4, h=horizon)
    peer.fit(past, "series", "time", static_features=[], prediction_intervals=intervals)
    known = future.drop(columns="y") if future.shape[1] > 3 else None
    return quantiles_of(peer.predict(horizon, level=INTERVALS, X_df=known), future, past)


def quantiles_of(found, future, past):
    """A peer's quantiles, made no less than 0 as the panels are."""
    names = [f"m-lo-{n}" for n in INTERVALS[::-1]] + ["m"] + [f"m-hi-{n}" for n in INTERVALS]
    found = future[["series", "time"]].merge(found.astype({"time": past["time"].dtype}), "left")
    return np.sort(found[names].to_numpy().clip(0), axis=1)


def run(method, table, season, horizon, count, earlier):
    """The mean score and coverage over the windows, and the seconds of processor time."""
    start = time.process_time()
    scores = [
        score(past, future, method(past, future, season, horizon), season)
        for past, future in windows(table, horizon, count, earlier)
    ]
    return [*np.mean(scores, axis=0).tolist(), time.process_time() - start]


def compare(options):
    peers = {name: partial(classical, name) for name in ("SeasonalNaive", "AutoETS", "AutoTheta")}
    peers = {} if options.no_peers else peers | {"LightGBM": boosted}
    own = {"prudent": ours}
    if options.pretrained:
        own["pretrained"] = partial(ours, pretrained=options.pretrained)
    kept = json.loads(options.peers.read_text()) if options.peers and options.peers.exists() else {}
    rows = []
    for panel in options.only.split(","):
        table = pd.read_parquet(options.folder / f"series-{panel}.parquet")
        for name, method in (own | peers).items():
            key = f"{panel} {name} {options.earlier}"
            found = kept.get(key) or run(method, table, *PANELS[panel], options.earlier)
            if options.peers and name in peers:
                options.peers.write_text(json.dumps(kept := kept | {key: found}))
            rows.append([panel, name, *found])
            print("{:14}{:14} score {:.3f}  covered {:.0%}  {:.1f} s".format(*rows[-1]), flush=True)
    if not peers:
        return
    results = pd.DataFrame(rows, columns=["panel", "method", "score", "covered", "seconds"])
    results = results.pivot(index="panel", columns="method")
    best, seconds = results["score"][list(peers)].min(axis=1), results["seconds"].sum()
    for name in own:
        ratios = results["score"][name] / best
        covered = results["covered"][name].drop(list(COUNTS), errors="ignore").mean()
        print(
            f"{name}: {np.exp(np.log(ratios).mean()):.3f} of the best peer's score, at worst "
            f"{ratios.max():.3f} ({ratios.idxmax()}); {covered:.1%} covered on continuous panels; "
            f"{seconds[name] / seconds['AutoETS']:.2f} times AutoETS's time."
        )


def simulate(series, days=730):
    rng = np.random.default_rng(0)
    day, rates = np.arange(days), rng.lognormal(1.5, 1, (series, 1))
    drift = np.exp(rng.normal(0, 0.02, (series, days)).cumsum(axis=1))
    week = 1 + rng.uniform(0, 0.5, (series, 1)) * np.sin(2 * np.pi * day / 7)
    columns = {
        "item": np.repeat([f"item {n}" for n in range(series)], days),
        "day": np.tile(pd.date_range("2023-01-01", periods=days), series),
        "units": rng.poisson(rates * drift * week).ravel(),
    }
    return pd.DataFrame(columns)


def scaling(sizes):
    """The whole command, from a file to orders, on all cores."""
    for series in sizes:
        with tempfile.TemporaryDirectory() as folder:
            data, costs, orders = (Path(folder, n) for n in ("in.csv", "costs.toml", "out.csv"))
            simulate(series).to_csv(data, index=False)
            costs.write_text("[quantity]\nunder = 3\nover = 1\n")
            roles = ["--target", "units", "--time", "day", "--series", "item", "--horizon", "14"]
            command = [sys.executable, "-m", "prudent", "forecast", data, *roles, "--costs", costs]
            start = time.perf_counter()
            _, status, usage = os.wait4(subprocess.Popen([*command, "-o", orders]).pid, 0)
            assert status == 0
            print(
                f"{series:,} series: {time.perf_counter() - start:.0f} s, "
                f"{usage.ru_utime + usage.ru_stime:.0f} s of processor time, "
                f"{usage.ru_maxrss / 2**20:.2f} GB",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("../shared/tables"))
    parser.add_argument("--only", default=",".join(PANELS))
    parser.add_argument("--pretrained")
    parser.add_argument("--peers", type=Path)
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--earlier", type=int, default=0)
    parser.add_argument("--scaling")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.scaling:
        scaling([int(size) for size in options.scaling.split(",")])
    else:
        from threadpoolctl import threadpool_limits

        # No method is timed on its imports, and the limit reaches only the libraries loaded.
        peers = [] if options.no_peers else ["statsforecast.models", "mlforecast"]
        for module in "prudent.forecasting.forecaster", "lightgbm", "numba", *peers:
            import_module(module)
        with threadpool_limits(1):
            compare(options)
