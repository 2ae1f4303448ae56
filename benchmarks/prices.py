"""Prices: the profit of chosen prices on simulated logs, and the coverage of the verdict.

python benchmarks/prices.py profit [prudent] [log-log] [econml] [--rows N] [--seeds N]
python benchmarks/prices.py coverage [--rows N] [--seeds N] [--model linear]
python benchmarks/prices.py juice --table ../shared/tables/juice.parquet

In every log, past prices followed demand. The best profit is that of each row's best price within
the central 98% of those that it might have been given. The peers are told that range.
"""

import argparse
import warnings

import numpy as np
import pandas as pd

COSTS = {"quantity": {"cost": "-(quantity - cost) * outcome"}}
LOGS = "log-log", "curved controls", "elasticity by row", "both", "curved demand"
SPREAD = 0.15


class Market:
    """Rows of one kind of log, with their true demand at any price."""

    def __init__(self, kind, rows, rng):
        x, premium = rng.normal(size=(4, rows)), rng.random(rows) < 0.4
        cost = rng.uniform(1.5, 2.5, rows)
        self.kind, appeal = kind, 0.5 * x[0] + 0.3 * x[1]
        if kind in ("curved controls", "both"):
            appeal = 0.4 * x[0] + 0.7 * np.abs(x[1]) - 0.55 + 0.4 * np.sin(2 * x[2])
        self.slope = np.full(rows, -2.5)
        if kind in ("elasticity by row", "both"):
            self.slope = -3 + 0.9 * premium + 0.5 * np.tanh(x[3])
        self.level, self.usual = 3 + appeal, np.log(1.6 * cost) + 0.15 * appeal
        price = np.exp(self.usual + rng.normal(0, SPREAD, rows)).round(2)
        columns = {f"x{place}": each for place, each in enumerate(x)}
        self.table = pd.DataFrame(columns).assign(premium=1 * premium, cost=cost, price=price)
        self.table["units"] = rng.poisson(self.demand(price) * rng.gamma(16, 1 / 16, rows))
        self.range = np.exp(self.usual + 2.326 * SPREAD * np.array([[-1], [1]]))

    def demand(self, price):
        if self.kind == "curved demand":
            return np.exp(self.level + 0.7) / (1 + np.exp(1.4 * (price - 3.2)))
        return np.exp(self.level + self.slope * np.log(price / 3.2))

    def profit(self, price):
        return (price - self.table["cost"].to_numpy()) * self.demand(price)

    def best_profit(self):
        return self.profit(np.linspace(*self.range, 200)).max(axis=0).mean()

    def by_elasticity(self, elasticity):
        markup = np.where(elasticity < -1, elasticity / (1 + elasticity), np.inf)
        return np.clip(markup * self.table["cost"].to_numpy(), *self.range)


def controls(table):
    return table.drop(columns=["price", "units"]).assign(cost=np.log(table["cost"])).to_numpy()


def log_log(past, new, model):
    design = np.c_[np.log(past["price"]), controls(past), np.ones(len(past))]
    return new.by_elasticity(np.linalg.lstsq(design, np.log(past["units"] + 0.5))[0][0])


def econml(past, new, model):
    from econml.dml import LinearDML
    from lightgbm import LGBMRegressor

    def booster():
        return LGBMRegressor(
            n_estimators=200, learning_rate=0.05, num_leaves=15, n_jobs=1, verbose=-1
        )

    found = LinearDML(model_y=booster(), model_t=booster(), cv=5, random_state=0)
    found.fit(np.log(past["units"] + 0.5), np.log(past["price"]), X=controls(past))
    return new.by_elasticity(found.const_marginal_effect(controls(new.table)))


def fitted(past, model):
    import prudent

    return prudent.fit(past, "units", COSTS, action="price", model=model, jobs=1)


def ours(past, new, model):
    return fitted(past, model).decide(new.table.drop(columns=["price", "units"]))["quantity"]


METHODS = {"prudent": ours, "log-log": log_log, "econml": econml}


def profit(asked):
    for kind in asked.log or LOGS:
        shares = {name: [] for name in asked.methods or METHODS}
        for seed in range(asked.first, asked.first + asked.seeds):
            rng = np.random.default_rng(seed)
            past, new = Market(kind, asked.rows, rng).table, Market(kind, 4000, rng)
            for name, found in shares.items():
                prices = np.asarray(METHODS[name](past, new, asked.model))
                found.append(new.profit(prices).mean() / new.best_profit())
        print(f"{kind:18}", *(f"{name} {np.mean(each):.2%}" for name, each in shares.items()))


def coverage(asked):
    """Whether the held-out verdict's intervals hold what the fitted policy truly makes."""
    for kind in asked.log or LOGS:
        held, everyone = [], Market(kind, 1_000_000, np.random.default_rng(2**31))
        usual = everyone.profit(np.exp(everyone.usual)).mean()
        logged = everyone.profit(everyone.table["price"]).mean()
        for seed in range(asked.first, asked.first + asked.seeds):
            rng = np.random.default_rng(seed)
            past, new = Market(kind, asked.rows, rng).table, Market(kind, 5000, rng)
            policy = fitted(past, asked.model)
            decided, costs = policy.decide(new.table), policy.verdict_.costs
            prices, saving = decided["quantity"].to_numpy(), costs.savings[1].saving
            made = usual + np.mean(new.profit(prices) - new.profit(np.exp(new.usual)))
            elasticity = np.log(new.demand(prices * 1.001) / new.demand(prices)) / np.log(1.001)
            inside = decided["elasticity_lower"].le(elasticity) & decided["elasticity_upper"].ge(
                elasticity
            )
            held.append(
                [
                    costs.realised.lower <= -made <= costs.realised.upper,
                    saving.lower <= made - logged <= saving.upper,
                    inside.mean(),
                ]
            )
        shares = zip(("profit", "saving", "elasticity"), np.mean(held, axis=0), strict=True)
        print(f"{kind:18}", *(f"{name} {share:.0%}" for name, share in shares))


def juice(asked):
    """The elasticity of real sales, beside Poisson and log-log regressions with fixed effects."""
    from sklearn.linear_model import PoissonRegressor

    import prudent

    table = pd.read_parquet(asked.table)
    options = {"action": "price", "time": "week", "model": asked.model, "jobs": 1}
    policy = prudent.fit(table, "units", COSTS, **options)
    print(policy.verdict_)
    effects = table[["shop", "item"]].assign(quarter=table["week"].dt.to_period("Q").astype(str))
    design = np.c_[
        np.log(table[["price", "cost"]]), table[["deal", "advert"]], pd.get_dummies(effects)
    ].astype(float)
    poisson = PoissonRegressor(alpha=1e-6, solver="newton-cholesky").fit(design, table["units"])
    ordinary = np.linalg.lstsq(design, np.log(table["units"] + 0.5))[0]
    print(f"Elasticity: log-log {ordinary[0]:.2f}, Poisson {poisson.coef_[0]:.2f}")
    decided = policy.decide(latest := table[table["week"] == table["week"].max()])
    items = table.groupby("item")["price"].agg(["min", "max"])
    print(
        items.join(
            decided.groupby(latest["item"])["quantity"].agg(["min", "max"]), rsuffix=" chosen"
        )
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["profit", "coverage", "juice"])
    parser.add_argument("methods", nargs="*")
    parser.add_argument("--rows", type=int, default=5000)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--log", action="append", choices=LOGS)
    parser.add_argument("--model", action="append")
    parser.add_argument("--table")
    asked = parser.parse_args()
    warnings.simplefilter("ignore")
    {"profit": profit, "coverage": coverage, "juice": juice}[asked.part](asked)
