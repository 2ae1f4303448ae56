"""How often the 95% intervals of a replay hold the long-run figure for the same items.

Demand is Poisson, with or without a weekly shock that all items share, and the forecasts are right.
The long-run figure is the mean over all the simulated replays.
"""

import sys

import numpy as np

from prudent import Costs
from prudent.stock.forecasts import PastPeriod
from prudent.stock.replay import replay
from prudent.stock.rules import SIMPLE_RULES, our_rule
from prudent.stock.shelves import NEVER, TERMS, UNLIMITED
from prudent.stock.verdict import order_verdict

PERIODS, LEAD_TIME = 26, 2
COSTS = Costs({"stock": {"on_hand": 0, "lead_time": LEAD_TIME, "holding": 0.2, "shortage": 1}})


class Simulated:
    """Stands for `Past`."""

    def __init__(self, rates, shock, rng):
        self.rates, self.shock = rates, shock
        self.sales = rng.poisson(rates[:, None] * rng.lognormal(0, shock, 20 + PERIODS)) * 1.0

    def __len__(self):
        return PERIODS

    def periods(self, draws, rng):
        seen = np.ones(len(self.rates), dtype=bool)
        for now in range(20, 20 + PERIODS):
            shocks = rng.lognormal(0, self.shock, (LEAD_TIME + 1, draws))
            paths = rng.poisson(self.rates[:, None, None] * shocks) * 1.0
            yield PastPeriod(paths, self.sales[:, :now], self.sales[:, now], seen, ~seen)


def simulate(count, shock, tables):
    rates, items = np.geomspace(0.5, 40, count), np.zeros(count, TERMS)
    terms = {"lead_time": LEAD_TIME, "shelf_life": NEVER, "holding": 0.2, "maximum": UNLIMITED}
    for name, value in (
        dict.fromkeys(("review", "shortage", "unit", "pack", "minimum"), 1) | terms
    ).items():
        items[name] = value
    for seed in range(tables):
        past = Simulated(rates, shock, np.random.default_rng([1, seed]))
        run = replay([our_rule(False), SIMPLE_RULES[1]], items, past, seed, 1)
        verdict = order_verdict(run, count, COSTS, "week")
        ours = verdict.orders
        yield ours.cost, verdict.rules[0].saving, ours.fill_rate, ours.stock


if __name__ == "__main__":
    for count, shock in (3, 0), (20, 0), (20, 0.25):
        found = zip(*simulate(count, shock, int(sys.argv[1]) if sys.argv[1:] else 150), strict=True)
        for name, estimates in zip(("cost", "saving", "fill rate", "stock"), found, strict=True):
            values, lower, upper = np.array([(e.value, e.lower, e.upper) for e in estimates]).T
            holds = np.mean((lower <= values.mean()) & (values.mean() <= upper))
            width = np.median(upper - lower) / np.ptp(np.quantile(values, [0.025, 0.975]))
            print(
                f"{count} items, shock {shock}: {name} holds {holds:.1%}, width {width:.2f}",
                flush=True,
            )
