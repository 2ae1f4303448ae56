"""Retail demand: VN2's squared error by window, juice's bias, and sums at several levels.

A forecaster is fitted before each window and then updated week by week.

    python benchmarks/demand.py [vn2] [juice] [sums]
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import prudent

TABLES = Path(__file__).resolve().parents[2] / "shared" / "tables"
WEEK, COMPETITION, HORIZON = pd.Timedelta(weeks=1), pd.Timestamp("2024-04-15"), 3
SHELF = ["store", "product"]


def weekly(sales, keys, start, weeks, known=(), unused=()):
    """Before each week: the forecaster, the sales so far and the horizon's rows."""
    X, model = sales.drop(columns=["units", *unused]), None
    out = ~sales["in_stock"] if "in_stock" in sales else sales["units"] < 0
    for origin in pd.date_range(start, periods=weeks, freq=WEEK):
        past = sales["week"] < origin
        new = past if model is None else sales["week"] == origin - WEEK
        if model is None:
            model = prudent.Forecaster("week", keys, HORIZON, list(known), n_jobs=1)
            model.fit(X[new], sales["units"][new], censored=out[new])
        else:
            model.update(X[new], sales["units"][new], censored=out[new])
        yield model, sales[past], sales[~past & (sales["week"] < origin + HORIZON * WEEK)]


def organisers_average(past, ahead):
    """The mean of 13 weeks, with each calendar week's mean sales as the season."""
    sold = past["units"].where(past["in_stock"])
    season = sold.groupby(past["week"].dt.isocalendar().week).mean()
    level = sold / past["week"].dt.isocalendar().week.map(season)
    recent = past["week"] > past["week"].max() - 13 * WEEK
    level = level[recent].groupby([past[key] for key in SHELF]).mean().fillna(0)
    level = level.reindex(pd.MultiIndex.from_frame(ahead[SHELF])).to_numpy()
    return level * ahead["week"].dt.isocalendar().week.map(season).to_numpy(float)


def vn2():
    sales = pd.read_parquet(TABLES / "vn2-sales.parquet")
    for back in 48, 36, 24, 12, 0:
        errors = []
        for model, past, ahead in weekly(
            sales, SHELF, COMPETITION - back * WEEK, 6, (), ["in_stock"]
        ):
            both = np.array([model.predict(ahead), organisers_average(past, ahead)])
            errors.append((both - ahead["units"].to_numpy())[:, ahead["in_stock"]])
        ours, rule = np.square(np.hstack(errors)).mean(axis=1)
        print(f"{back:2} weeks earlier: squared error {ours:.2f}, against {rule:.2f}", flush=True)


def juice():
    sales, known = pd.read_parquet(TABLES / "juice.parquet"), ["price", "deal", "advert"]
    start, sums = sales["week"].max() - 12 * WEEK, np.zeros(2)
    for model, _, ahead in weekly(sales, ["shop", "item"], start, 11, known, ["cost"]):
        sums += model.predict(ahead).sum(), ahead["units"].sum()
    print(f"juice's last quarter: the means add up to {sums[0] / sums[1]:.2f} of the sales")


def sums():
    """Sums of three weeks over a year of VN2's rows in stock, beside smoothing of each sum."""
    from statsmodels.tsa.holtwinters import SimpleExpSmoothing

    sales, rows = pd.read_parquet(TABLES / "vn2-sales.parquet").assign(all=0), []
    steps = weekly(sales, SHELF, COMPETITION - 44 * WEEK, 49, (), ["in_stock", "all"])
    for week, (model, past, ahead) in enumerate(steps):
        if week % HORIZON:
            continue
        draws = pd.DataFrame(model.prediction(ahead).draws(500, week).T, ahead.index)
        draws = draws.mul(ahead["in_stock"], axis=0)
        for level in "product", "store", "department_group", "all":
            summed, y = draws.groupby(ahead[level]).sum(), ahead.groupby(level)["units"].sum()
            below, tied = (each(y, axis=0).mean(axis=1) for each in (summed.lt, summed.eq))
            places = below + tied * np.random.default_rng(week).random(len(y))
            smoothed = np.nan
            if level in ("department_group", "all"):
                series = past.pivot_table("units", "week", level, "sum").astype(float)
                fits = [
                    SimpleExpSmoothing(each, initialization_method="estimated").fit()
                    for each in series.to_numpy().T
                ]
                smoothed = np.mean((y - [fit.forecast(HORIZON).sum() for fit in fits]) ** 2)
            error = np.mean((summed.mean(axis=1) - y) ** 2)
            rows.append([level, np.mean(abs(places - 0.5) < 0.45), error, smoothed])
    names = ["level", "90% interval covers", "squared error", "smoothing's"]
    print(pd.DataFrame(rows, columns=names).groupby("level", sort=False).mean().round(2))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or ["vn2", "juice", "sums"]:
        {"vn2": vn2, "juice": juice, "sums": sums}[name]()
