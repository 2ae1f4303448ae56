"""Orders for a steady demand of known distribution, beside the optimum by dynamic programming.

Both long-run costs are exact: the optimum by relative value iteration, and ours by the same
iteration with our order in each state. The stock's dynamics here share no code with prudent's.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy import sparse, stats

from prudent.stock.choosing import least_cost_orders
from prudent.stock.ordering import DRAWS
from prudent.stock.shelves import NEVER, TERMS, Shelves


@dataclass(frozen=True)
class Case:
    """Poisson demand, and a holding cost of 1. No order takes the stock past `most`."""

    mean: float
    most: int
    lead_time: int
    shortage: float
    pack: int = 1
    minimum: int = 0
    order_cost: float = 0
    shelf_life: int = 0
    waste: float = 0
    backorders: bool = False

    @property
    def ages(self):
        return self.shelf_life or 1

    def states(self):
        """The stock by age from the freshest, with today's delivery; then later deliveries."""
        first = range(-self.most if self.backorders else 0, self.most + 1)
        others = [range(self.most + 1)] * (self.ages - 1 + max(self.lead_time - 1, 0))
        return [each for each in itertools.product(first, *others) if sum(each) <= self.most]

    def step(self, state, order, demand):
        shelf, coming = list(state[: self.ages]), [*state[self.ages :], order]
        if self.lead_time == 0:
            shelf[0] += coming.pop()
        cost = self.order_cost * (order > 0)
        if self.backorders:
            shelf[0] = max(shelf[0] - demand, -self.most)
            cost += self.shortage * max(-shelf[0], 0)
        else:
            for age in reversed(range(self.ages)):
                sold = min(shelf[age], demand)
                shelf[age], demand = shelf[age] - sold, demand - sold
            cost += self.shortage * demand
        if self.shelf_life:
            cost += self.waste * shelf.pop()
            shelf.insert(0, 0)
        cost += max(sum(shelf), 0)
        shelf[0] += coming.pop(0) if coming else 0
        return (*shelf, *coming), cost


def long_run_cost(case, orders_in):
    """The least mean cost a period, when `orders_in(number, state)` lists each state's choices."""
    states = case.states()
    number = {state: place for place, state in enumerate(states)}
    demands = np.arange(stats.poisson.ppf(1 - 1e-5, case.mean) + 1, dtype=int)
    chances = stats.poisson.pmf(demands, case.mean) / stats.poisson.cdf(demands[-1], case.mean)
    owners, following, costs = [], [], []
    for place, state in enumerate(states):
        for order in orders_in(place, state):
            results = [case.step(state, order, demand) for demand in demands.tolist()]
            owners.append(place)
            following += [number[after] for after, _ in results]
            costs.append(chances @ [cost for _, cost in results])
    rows = np.repeat(np.arange(len(owners)), len(demands))
    shape = len(owners), len(states)
    moves = sparse.csr_array((np.tile(chances, len(owners)), (rows, following)), shape)
    starts, values = np.searchsorted(owners, np.arange(len(states))), np.zeros(len(states))
    empty = number[(0,) * len(states[0])]
    for _ in range(1000):
        # Half steps, so that a periodic chain converges too.
        gains = np.minimum.reduceat(costs + moves @ values, starts) - values
        values += gains / 2
    return gains[empty]


def optimum(case):
    def allowed(_, state):
        sizes = range(case.pack, case.most - sum(state) + 1, case.pack)
        return [0, *(size for size in sizes if size >= case.minimum)]

    return long_run_cost(case, allowed)


def ours(case):
    states = np.array(case.states(), dtype=float)
    items = np.zeros(len(states), TERMS)
    for name in "lead_time", "shortage", "pack", "order_cost", "waste", "backorders":
        items[name] = getattr(case, name)
    items["maximum"] = case.most
    items["review"] = items["holding"] = items["unit"] = 1
    items["minimum"], items["shelf_life"] = max(case.minimum, case.pack), case.shelf_life or NEVER
    due = np.column_stack([np.zeros(len(states)), states[:, case.ages :]])
    shelves = Shelves.of(items, states[:, : case.ages], due)
    quantiles = stats.poisson.ppf((np.arange(DRAWS) + 0.5) / DRAWS, case.mean)
    draws = np.tile(quantiles, (len(states), case.lead_time + 1, 1))
    demand = np.random.default_rng(0).permuted(draws, axis=2)
    orders = np.minimum(least_cost_orders(shelves, demand)[0][:, 0], case.most - states.sum(axis=1))
    return long_run_cost(case, lambda place, _: [int(orders[place])])


CASES = {
    "no lead time": Case(5, 16, 0, 9),
    "lead time 1": Case(5, 22, 1, 4),
    "lead time 2": Case(5, 26, 2, 4),
    "lead time 3": Case(5, 28, 3, 4),
    "lead time 3, dear shortage": Case(3, 22, 3, 19),
    "lead time 2, very dear": Case(2, 18, 2, 99),
    "slow": Case(0.3, 6, 2, 5),
    "backorders": Case(2, 16, 1, 9, backorders=True),
    "packs": Case(2, 20, 2, 9, pack=6),
    "minimum": Case(2, 20, 1, 9, minimum=7),
    "order cost": Case(2, 24, 1, 14, order_cost=20),
    "order cost, backorders": Case(3, 30, 1, 9, order_cost=30, backorders=True),
    "order cost and packs": Case(2, 24, 2, 19, pack=4, order_cost=15),
    "shelf life 2": Case(3, 16, 1, 9, shelf_life=2, waste=6),
    "shelf life 3, slow": Case(1, 8, 1, 12, shelf_life=3, waste=10),
    "all at once": Case(2, 14, 1, 15, pack=2, order_cost=6, shelf_life=3, waste=5),
}

if __name__ == "__main__":
    for name, case in CASES.items():
        best, cost = optimum(case), ours(case)
        print(
            f"{name:28} optimum {best:7.3f}  ours {cost:7.3f}  {cost / best - 1:+.1%}", flush=True
        )
