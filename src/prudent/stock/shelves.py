"""The state of some items' stock: what is on the shelf, by age, and what is on its way."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from prudent.numerics.arrays import Bools, Floats, Ints
from prudent.stock.dynamics import pass_period, unmet

NEVER, UNLIMITED = 10**6, 1e18
"""The shelf life of what keeps, and the maximum of an order that has none."""

TERMS = np.dtype(
    [(name, np.int64) for name in ("lead_time", "review", "shelf_life")]
    + [(name, np.float64) for name in ("holding", "shortage", "fill_rate", "waste", "order_cost")]
    + [(name, np.float64) for name in ("unit", "pack", "minimum", "maximum", "backorders")]
)
"""An item's terms, as in `[stock]`. One of shortage and fill_rate is 0. `unit` is the least amount
that is counted, and `minimum` and `maximum` are whole numbers of packs."""

Items = NDArray[np.void]


class Period(NamedTuple):
    """What became of each item in one period, in units but for the cost."""

    cost: Floats
    short: Floats
    left: Floats
    wasted: Floats


@dataclass(frozen=True)
class Shelves:
    """Stock at the start of a period.

    Attributes
    ----------
    items : records of `TERMS`
    supply : (items, periods)
        The running total of arrivals by period, less all that has gone.
    today : this period's column. Those before it tell the stock's ages.
    """

    items: Items
    supply: Floats
    today: int

    @classmethod
    def of(cls, items: Items, ages: Floats, due: Floats) -> Self:
        """`ages` has the stock on hand from the freshest, and `due` the deliveries from today's."""
        lives = items["shelf_life"]
        today = max(ages.shape[1], lives[lives < NEVER].max(initial=1)) - 1
        ahead = max(due.shape[1], items["lead_time"].max() + 1)
        lots = np.zeros((len(items), today + ahead))
        lots[:, today + 1 - ages.shape[1] : today + 1] = ages[:, ::-1]
        lots[:, today : today + due.shape[1]] += due
        return cls(items, lots.cumsum(axis=1), int(today))

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, rows: Ints | Bools | slice) -> Self:
        return replace(self, items=self.items[rows], supply=self.supply[rows])

    @property
    def position(self) -> Floats:
        """The stock on hand and on its way, less any backorders."""
        return self.supply[:, -1]

    @property
    def protected(self) -> Ints:
        """The periods until the delivery after that of today's order."""
        return self.items["lead_time"] + self.items["review"]

    def to_cover(self, draws: Floats) -> Floats:
        """The demand in those periods: from (items, steps, draws) to (items, draws)."""
        covered = np.arange(draws.shape[1]) < self.protected[:, None]
        return np.einsum("isd,is->id", draws, covered.astype(float))

    def after(self, orders: Floats, demand: Floats) -> tuple[Self, Period]:
        """Place the orders and meet one period's demand."""
        items, columns = self.items, np.arange(self.supply.shape[1])
        delivered = columns >= self.today + items["lead_time"][:, None]
        ordered = replace(self, supply=self.supply + orders[:, None] * delivered)
        arrived, expired = ordered._totals(0)
        gone, short, wasted = pass_period(arrived, expired, 0 * demand, demand, items["backorders"])
        left = np.maximum(arrived - gone, 0)
        cost = (
            items["holding"] * left
            + items["shortage"] * unmet(arrived - gone, short, items["backorders"])
            + items["waste"] * wasted
            + items["order_cost"] * (orders > 0)
        )
        supply = np.column_stack([ordered.supply[:, 1:], ordered.position]) - gone[:, None]
        return replace(self, supply=supply), Period(cost, short, left, wasted)

    def chance_of_running_out(self, draws: Floats) -> Floats:
        """Before an order placed today arrives. `draws` has shape (items, steps, draws)."""
        lead_times, backorders = self.items["lead_time"], self.items["backorders"][:, None]
        gone: Floats = np.zeros((len(self), draws.shape[2]))
        ran_out = np.zeros(gone.shape, dtype=bool)
        for step in range(lead_times.max()):
            arrived, expired = (total[:, None] for total in self._totals(step))
            gone, short, _ = pass_period(arrived, expired, gone, draws[:, step], backorders)
            ran_out |= (short > 1e-9) & (step < lead_times[:, None])
        return ran_out.mean(axis=1)

    def _totals(self, step: int) -> tuple[Floats, Floats]:
        """What has arrived by this step from today, and what has expired if none is sold."""
        last, rows = self.supply.shape[1] - 1, np.arange(len(self))
        oldest = self.today + step - self.items["shelf_life"] + 1
        expired = np.where(oldest >= 0, self.supply[rows, np.clip(oldest, 0, last)], -np.inf)
        return self.supply[:, min(self.today + step, last)], expired
