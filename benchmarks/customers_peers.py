"""The peers of customers.py, which runs this with a task and a folder of tables."""

import sys
import time
import warnings
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd

DAYS = 90
TEST_FROM, VALIDATION_FROM = pd.Timestamp("2013-10-01 05:00"), pd.Timestamp("2013-08-15")
QUIET = {"verbose": -1, "num_threads": 1}


def recency_frequency_spend(log, day):
    past = log[log["date"] < day].groupby("customer")
    recency = (day - past["date"].max()).dt.days
    return pd.DataFrame({"recency": recency, "count": past.size(), "spend": past["spend"].sum()})


def boosting(tables):
    """LightGBM on recency, frequency and spend at one earlier day."""
    log = tables["log"]
    end = log["date"].max().floor("D") + pd.Timedelta(days=1)
    earlier = end - pd.Timedelta(days=DAYS)
    X, new = recency_frequency_spend(log, earlier), recency_frequency_spend(log, end)
    y = log[log["date"] >= earlier].groupby("customer").size().reindex(X.index, fill_value=0)
    settings = QUIET | {"num_leaves": 8, "learning_rate": 0.05}
    found = {
        name: lightgbm.train(settings | {"objective": loss}, lightgbm.Dataset(X, target))
        for name, loss, target in [("mean", "poisson", y), ("none", "binary", y == 0)]
    }
    return pd.DataFrame({name: model.predict(new) for name, model in found.items()}, new.index)


def bg_nbd(tables):
    """Beta-geometric / negative binomial, in days, with every basket a purchase."""
    from lifetimes import BetaGeoFitter

    log = tables["log"]
    dates, day = log.groupby("customer")["date"], pd.Timedelta(days=1)
    repeats, first = dates.size() - 1, dates.min()
    recency, age = (dates.max() - first) / day, (log["date"].max().floor("D") + day - first) / day
    model = BetaGeoFitter(0.001).fit(repeats, recency, age)
    r, alpha = model.params_[["r", "alpha"]]
    alive = model.conditional_probability_alive(repeats, recency, age)
    none = 1 - alive + alive * ((alpha + age) / (alpha + age + DAYS)) ** (r + repeats)
    mean = model.conditional_expected_number_of_purchases_up_to_time(DAYS, repeats, recency, age)
    return pd.DataFrame({"mean": mean.fillna(0), "none": none})


def featuretools(tables):
    """Deep feature synthesis with cutoff times, then LightGBM stopped on the last six weeks."""
    import featuretools as ft

    cases, planes = tables["cases"], tables["planes"]
    cutoff = cases["time_hour"] - pd.Timedelta(hours=2, seconds=1)
    rows = cases.drop(columns="late").assign(id=cases.index, cutoff=cutoff)
    data = ft.EntitySet()
    text = dict.fromkeys(("carrier", "dest", "origin", "tailnum"), "Categorical")
    data.add_dataframe(rows, "cases", "id", time_index="cutoff", logical_types=text)
    airports = pd.DataFrame({"origin": cases["origin"].unique()})
    data.add_dataframe(airports, "airports", "origin", logical_types={"origin": "Categorical"})
    data.add_dataframe(planes, "planes", "tailnum", logical_types={"tailnum": "Categorical"})
    data.add_relationship("planes", "tailnum", "cases", "tailnum")
    data.add_relationship("airports", "origin", "cases", "origin")
    for name, when in ("weather", "time_hour"), ("departures", "left_at"):
        data.add_dataframe(tables[name], name, f"{name}_id", make_index=True, time_index=when)
        data.add_relationship("airports", "origin", name, "origin")
    aggregates = ["mean", "max", "last", "count", "percent_true"]
    X, _ = ft.dfs(
        entityset=data,
        target_dataframe_name="cases",
        cutoff_time=pd.DataFrame({"id": cases.index, "time": cutoff}),
        training_window="6 hours",
        agg_primitives=aggregates,
        trans_primitives=["weekday"],
        # Summaries of the other cases would only take time.
        primitive_options={name: {"ignore_dataframes": ["cases"]} for name in aggregates},
    )
    X = X.loc[cases.index].drop(columns="tailnum", errors="ignore")
    X = X.apply(lambda c: c.astype(float if c.dtype.kind in "biuf" else "category"))
    X.columns = [f"x{place}" for place in range(X.shape[1])]
    part = np.searchsorted([VALIDATION_FROM, TEST_FROM], cases["time_hour"], side="right")
    settings, late = QUIET | {"objective": "binary", "learning_rate": 0.05}, cases["late"]
    train, validation = (lightgbm.Dataset(X[part == p], late[part == p]) for p in (0, 1))
    stop = lightgbm.early_stopping(50, verbose=False)
    rounds = lightgbm.train(settings, train, 2000, [validation], callbacks=[stop]).best_iteration
    model = lightgbm.train(settings, lightgbm.Dataset(X[part < 2], late[part < 2]), rounds)
    return pd.DataFrame({"late": model.predict(X[part == 2])}, X.index[part == 2])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    task, folder = sys.argv[1], Path(sys.argv[2])
    for peer in {"baskets": (boosting, bg_nbd), "flights": (featuretools,)}[task]:
        tables = {file.stem: pd.read_parquet(file) for file in folder.glob("*.parquet")}
        began = time.process_time()
        found = peer(tables)
        found.assign(seconds=time.process_time() - began).to_csv(folder / f"{peer.__name__}.csv")
