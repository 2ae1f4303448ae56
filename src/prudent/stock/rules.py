"""Ways to order that have one setting, and how that setting is tuned on earlier periods."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from prudent.numerics.arrays import Floats
from prudent.stock.choosing import batches, least_cost_orders
from prudent.stock.dynamics import order_up_to
from prudent.stock.forecasts import PastPeriod
from prudent.stock.shelves import Shelves

_RECENT = 14  # periods in a moving average, at least: whole weeks, if they are days


@dataclass(frozen=True)
class Rule:
    """`orders` takes a setting. A higher one holds more stock, and `settings` are those to try.

    `trusted` marks a rule that is right in theory at the setting 0.
    """

    name: str
    orders: Callable[[Shelves, PastPeriod, float], Floats]
    settings: Floats
    trusted: bool = False

    def cheapest(self, costs: Floats) -> float:
        """The setting to use, given each one's past costs: (settings, items, periods)."""
        totals = costs.sum(axis=(1, 2))
        if not self.trusted:
            return float(self.settings[totals.argmin()])
        # A parabola smooths over the luck of single settings.
        fine = np.linspace(self.settings[0], self.settings[-1], 41)
        best = fine[np.polyval(np.polyfit(self.settings, totals, 2), fine).argmin()]
        # The evidence is the slope at 0. A calm spell hides rare shortages from every item at once,
        # so it must stand two standard errors clear both among items and among periods.
        middle = np.abs(self.settings).argmin()
        slopes = costs[middle + 1] - costs[middle - 1]
        noise = 4 * max(len(sums) * sums.var() for sums in (slopes.sum(axis=0), slopes.sum(axis=1)))
        signal = slopes.sum() ** 2
        return float(best * (1 - noise / signal)) if signal > noise else 0.0

    def meeting(self, short: Floats, allowed: float) -> float:
        """The setting at which the units short are those allowed. They fall about geometrically."""
        falling = np.minimum.accumulate(short) + 1e-3 * allowed
        if allowed <= 0 or falling[0] <= allowed:
            return float(self.settings[0])
        return float(np.interp(0, np.log(allowed / falling), self.settings))


def our_rule(for_fill_rate: bool) -> Rule:
    """Its setting is the base-2 logarithm of a factor on the cost of a shortage."""
    settings = np.array([-4, -2.5, -1, 0.5, 2, 4.5]) if for_fill_rate else np.linspace(-1.2, 1.2, 3)
    return Rule("prudent", _least_cost, settings, trusted=True)


def _least_cost(shelves: Shelves, period: PastPeriod, setting: float) -> Floats:
    return least_cost_orders(shelves, period.draws, 2**setting)[0][:, 0]


def _periods_of_cover(shelves: Shelves, period: PastPeriod, multiple: float) -> Floats:
    mean, _ = _recent(shelves, period)
    return _up_to(shelves, multiple * mean * shelves.protected, mean)


def _safety_stock(shelves: Shelves, period: PastPeriod, z: float) -> Floats:
    mean, deviation = _recent(shelves, period)
    level = mean * shelves.protected + z * deviation * np.sqrt(shelves.protected)
    return _up_to(shelves, level, mean)


def _recent(shelves: Shelves, period: PastPeriod) -> tuple[Floats, Floats]:
    """The moving average and standard deviation of each item's sales."""
    sales = period.sales[:, -_RECENT * (1 + shelves.protected.max() // _RECENT) :]
    count = np.maximum(np.isfinite(sales).sum(axis=1), 1)
    mean = np.nansum(sales, axis=1) / count
    squares = np.nansum((sales - mean[:, None]) ** 2, axis=1)
    return np.maximum(mean, 0), np.sqrt(squares / np.maximum(count - 1, 1))


def _up_to(shelves: Shelves, level: Floats, rate: Floats) -> Floats:
    items = shelves.items
    need = np.rint(level / items["unit"]) * items["unit"] - shelves.position
    return order_up_to(
        need, batches(items, rate), items["pack"], items["minimum"], items["maximum"]
    )


SIMPLE_RULES = (
    Rule("a multiple of recent sales", _periods_of_cover, np.geomspace(0.4, 6.4, 29)),
    Rule("the average plus a safety stock", _safety_stock, np.linspace(-1.5, 6, 31)),
)
