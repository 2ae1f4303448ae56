"""Bid-price control: limited actions go to the rows that save more than a slot is worth.

The price is the dual of the limit in a problem that holds a request's rows and the traffic still to
come, for which a sample stands. It is solved again for each request, and a hard cap backs it.
"""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from prudent.decisions import Allocation, Costs, allocate
from prudent.decisions.capacity import cheapest
from prudent.errors import CostsError
from prudent.numerics.arrays import Floats, Ints
from prudent.server.schedule import Schedule

# Recent rows replace the held-out ones, so that prices follow the traffic.
_SAMPLE_ROWS = 2000
# A share is planned as far ahead as it has run, and at first for this many slots.
_FIRST_SLOTS = 10
# A share holds after every request, so slots are kept in hand for runs of good rows: this many
# standard deviations of the demand ahead, which saved most in simulation.
_RESERVE = 0.5
_SWEEPS = 8  # of coordinate ascent; one is exact for a single limit
_JITTER = 1e-9  # of the costs' size: enough to order ties, and no more


@dataclass
class Usage:
    """What one group of rows has used: ever, and in the period that began at `start`.

    Attributes
    ----------
    first : when the period's first row came
    ever, period : the slots taken, by action
    """

    start: float = -math.inf
    first: float = math.inf
    ever: Counter[str | None] = field(default_factory=Counter)
    period: Counter[str | None] = field(default_factory=Counter)
    rows_ever: int = 0
    rows_in_period: int = 0

    def add(self, action: str | None, rows: int, time: float) -> None:
        """Count new rows that got this action."""
        self.take(action, rows, time)
        self.rows_ever += rows
        if time >= self.start:
            self.rows_in_period += rows
            self.first = min(self.first, time)

    def take(self, action: str | None, slots: int, time: float) -> None:
        """Count slots alone, as when a person gives this action to an earlier row."""
        self.ever[action] += slots
        if time >= self.start:
            self.period[action] += slots

    def at(self, start: float) -> "Usage":
        """A copy, for the period that begins at `start` if that is a later one."""
        if start > self.start:
            return Usage(start, ever=self.ever.copy(), rows_ever=self.rows_ever)
        return replace(self, ever=self.ever.copy(), period=self.period.copy())


class Limits:
    """The costs' limits, over a stream of requests.

    Parameters
    ----------
    costs : Costs
    schedule : Schedule, optional
        Without one, `max_count` goes in order of arrival.
    sample : ndarray of shape (rows, actions)
        The expected costs of held-out rows. It may be empty.
    """

    def __init__(self, costs: Costs, schedule: Schedule | None, sample: Floats) -> None:
        self.costs, self.schedule = costs, schedule
        self.actions = [action for action in costs.named if action.slots(1) is not None]
        if len(self.actions) == len(costs.actions):
            raise CostsError(
                "Every action has a limit, so a request could find no action left. To serve these "
                "costs, add an action with no limit."
            )
        self._places = [costs.actions.index(action.name) for action in self.actions]
        self._rng = np.random.default_rng(0)
        self._sample = self._jittered(sample[-_SAMPLE_ROWS:])

    def room(self, usage: Usage, rows: int) -> dict[str, int]:
        """How many of the next `rows` rows each limited action may take."""
        room = {}
        for action in self.actions:
            most = [rows]
            if action.max_count is not None:
                most.append(action.max_count - usage.period[action.name])
            if action.max_share is not None:
                share = replace(action, max_count=None).slots(usage.rows_ever + rows) or 0
                most.append(share - usage.ever[action.name])
            room[action.name] = max(min(most), 0)
        return room

    def choose(self, expected: Floats, usage: Usage, now: float) -> Allocation:
        """The actions of a request's rows, whose expected costs have shape (rows, actions)."""
        room, jittered = self.room(usage, len(expected)), self._jittered(expected)
        prices = self._prices(jittered, usage, now)
        chosen = cheapest(jittered + prices if prices.any() else expected + self.costs.surcharges)
        counts = np.bincount(chosen, minlength=len(prices))[self._places]
        if (counts > list(room.values())).any():
            chosen = self.share(expected + prices, room).chosen
        return Allocation(chosen, dict(zip(room, prices[self._places].tolist(), strict=True)), [])

    def share(self, expected: Floats, slots: Mapping[str, int]) -> Allocation:
        """The best actions for rows that share these slots, with none kept back."""
        return allocate(lambda: [expected], len(expected), self.costs.with_limits(slots))

    def file_slots(self, usage: Usage, rows: int, recorded: int) -> dict[str, int]:
        """A file's own limits, cut to the room that there is for the rows to be `recorded`."""
        room = self.room(usage, recorded)
        return {name: min(most, room[name]) for name, most in self.costs.limits(rows).items()}

    def at_prices(self, expected: Floats, prices: Mapping[str, float | None]) -> Ints:
        """Each row's own best action when slots have these prices. None means that none is free."""
        charged = [prices.get(name, 0.0) for name in self.costs.actions]
        extra = np.array([np.inf if price is None else price for price in charged])
        return np.argmin(expected + self.costs.surcharges + extra, axis=1)

    def status(self, usage: Usage, now: float) -> dict[str, dict[str, float | None]]:
        """For each limited action: its limits, its use, and what the next row would find."""
        prices, room = self._prices(self._sample[:0], usage, now), self.room(usage, 1)
        return {
            action.name: {
                "max_count": action.max_count,
                "max_share": action.max_share,
                "rows": usage.rows_ever,
                "used": usage.ever[action.name],
                "used_in_period": usage.period[action.name],
                "full": not room[action.name],
                "price": float(prices[place]),
            }
            for place, action in zip(self._places, self.actions, strict=True)
        }

    def observe(self, expected: Floats) -> None:
        """Add decided rows to the sample."""
        self._sample = np.concatenate([self._sample, self._jittered(expected)])[-_SAMPLE_ROWS:]

    def _prices(self, request: Floats, usage: Usage, now: float) -> Floats:
        # With nothing else to go by, the rows to come are taken to be like the request's.
        sample = self._sample if len(self._sample) else request
        costs, prices = np.concatenate([request, sample]), np.zeros(request.shape[1])
        plans = self._plans(usage, len(request), now)
        for _ in range(_SWEEPS if len(self.actions) > 1 else 1):
            before = prices.copy()
            for place, slots, ahead in plans:
                others = np.delete(costs + prices, place, axis=1).min(axis=1)
                weights = np.repeat([1, ahead / (len(sample) or 1)], [len(request), len(sample)])
                price = _marginal_saving(others - costs[:, place], weights, slots)
                prices[place] = max(prices[place], price)
            if np.allclose(prices, before, rtol=0.01, atol=0):
                break
        return prices

    def _plans(self, usage: Usage, rows: int, now: float) -> list[tuple[int, float, float]]:
        """For each limit: its action, and the slots for this request and for the rows ahead."""
        plans = []
        for place, action in zip(self._places, self.actions, strict=True):
            if share := action.max_share:
                ahead = max(usage.rows_ever, _FIRST_SLOTS / share)
                slots = share * (usage.rows_ever + rows + ahead) - usage.ever[action.name]
                plans.append((place, slots - _RESERVE * math.sqrt(share * ahead), ahead))
            if self.schedule and action.max_count is not None:
                ahead = self.schedule.rows_to_come(now, usage.rows_in_period + rows, usage.first)
                if ahead:
                    plans.append((place, action.max_count - usage.period[action.name], ahead))
        return plans

    def _jittered(self, expected: Floats) -> Floats:
        costs = expected + self.costs.surcharges
        size = np.abs(costs).max(axis=1, keepdims=True, initial=0)
        return costs + _JITTER * size * self._rng.random(costs.shape)


def _marginal_saving(savings: Floats, weights: Floats, slots: float) -> float:
    """The price at which the rows that would pay it fill the slots, to the nearest row."""
    order = np.flatnonzero(savings > 0)
    order = order[np.argsort(-savings[order])]
    fitting = int(np.searchsorted(np.cumsum(weights[order]) - weights[order] / 2, slots))
    if fitting == len(order):
        return 0.0
    # Between the last row that fits and the first that does not, so that neither is a tie.
    above = savings[order[fitting - 1]] if fitting else savings[order[0]] * (1 + _JITTER)
    return float(savings[order[fitting]] + above) / 2
