"""The random mix of actions that costs least without a look at the rows."""

import numpy as np

from prudent.decisions.costs import Costs
from prudent.numerics.arrays import Floats
from prudent.phrases import listed, percent


def constant_mix(mean_costs: Floats, mean_uses: Floats, rows: int, costs: Costs) -> Floats:
    """Each action's share, within the floors and limits, and within any budget on average."""
    floors, limits = costs.floors(rows), costs.limits(rows)
    least = np.array([floors.get(name, 0) for name in costs.actions])
    most = np.array([limits.get(name, rows) for name in costs.actions])
    prices: Floats = mean_costs + costs.surcharges
    if costs.budget:
        from scipy.optimize import linprog

        whole, bounds = np.ones((1, len(prices))), np.c_[least, most] / rows
        found = linprog(prices, [mean_uses], [costs.budget.most / rows], whole, [1], bounds)
        if found.success:
            return found.x.round(12)
        # A budget that only chosen rows can meet: the mix that comes nearest stands in.
        prices = mean_uses
    order = np.argsort(prices, kind="stable")
    filled = np.minimum(np.cumsum((most - least)[order]), rows - least.sum())
    return (least + np.diff(filled, prepend=0)[np.argsort(order)]) / rows


def mix_in_words(mix: Floats, costs: Costs) -> str:
    main, *others = (at for at in np.argsort(-mix, kind="stable") if mix[at])
    parts = [f"a random {percent(mix[at])} given '{costs.actions[at]}'" for at in others]
    exceptions = f" (but for {listed(parts)})" if parts else ""
    return f"always choosing '{costs.actions[main]}'{exceptions}"
