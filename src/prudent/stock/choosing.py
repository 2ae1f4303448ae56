"""Today's orders for some items, from draws of their demand."""

import numpy as np
from scipy.special import ndtr

from prudent.numerics.arrays import Floats
from prudent.stock.shelves import Items, Shelves

_Z = np.linspace(4, -4, 161)
_NORMAL_LOSS = np.exp(-(_Z**2) / 2) / np.sqrt(2 * np.pi) - _Z * ndtr(-_Z)  # E[max(Z − z, 0)]


def least_cost_orders(
    shelves: Shelves, draws: Floats, factor: float = 1.0, options: int = 1
) -> tuple[Floats, Floats]:
    """As `rollout.choose_orders`, with the cost of a shortage multiplied by `factor`."""
    from prudent.stock.rollout import choose_orders

    items, rate = shelves.items.copy(), shelves.to_cover(draws).mean(axis=1) / shelves.protected
    if items["fill_rate"].any():
        items["shortage"] = _implied_shortage(shelves, draws)
    items["shortage"] *= factor
    supply, draws = np.ascontiguousarray(shelves.supply), np.ascontiguousarray(draws)
    return choose_orders(items, supply, shelves.today, draws, batches(items, rate), options)


def batches(items: Items, rate: Floats) -> Floats:
    """An (s, S) rule's S less its s: the economic order quantity, less the usual undershoot."""
    economic = np.sqrt(2 * items["order_cost"] * rate / _overage(items))
    economic = np.minimum(economic, rate * items["shelf_life"])
    return np.maximum(economic - rate * items["review"] / 2, 0)


def _overage(items: Items) -> Floats:
    return items["holding"] + items["waste"] / items["shelf_life"]


def _implied_shortage(shelves: Shelves, draws: Floats) -> Floats:
    """The shortage cost at which the cheapest order would meet the fill rate, for normal demand.

    It is that of a middling step, so that a promotion's risk is not also priced higher.
    """
    items, middling = shelves.items, (draws.shape[1] - 1) // 2
    usual = draws[np.arange(len(draws)), np.argsort(draws.mean(axis=2), axis=1)[:, middling]]
    rate = np.maximum(usual.mean(axis=1), 1e-9)
    spread = usual.std(axis=1) * np.sqrt(shelves.protected)
    cycle = np.maximum(rate * items["review"] + batches(items, rate), items["minimum"])
    allowed = (1 - items["fill_rate"]) * cycle
    z = np.interp(allowed / np.maximum(spread, 1e-9), _NORMAL_LOSS, _Z)
    # Unclipped, steady demand would be cheaper to lose than to stock, and lumpy demand priceless.
    odds = np.clip(ndtr(z) / ndtr(-z), 1, 1 / (1 - items["fill_rate"]))
    return _overage(items) * cycle / rate * odds
