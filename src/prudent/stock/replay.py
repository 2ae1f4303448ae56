"""Runs ordering rules through past periods, each carrying its own stock from one to the next."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from prudent.numerics.arrays import Bools, Floats
from prudent.runtime.parallel import run_tasks
from prudent.stock.forecasts import Past, PastPeriod
from prudent.stock.rules import Rule
from prudent.stock.shelves import Items, Period, Shelves

DRAWS = 128


class Trial:
    """One rule, run at each of its settings, and once more at whichever has done best so far.

    Only that last run is judged, so no period is judged by a setting that it helped to choose.
    """

    def __init__(self, rule: Rule, shelves: Shelves, periods: int) -> None:
        self.rule, self.setting = rule, 0.0 if rule.trusted else float(np.median(rule.settings))
        self.shelves = [shelves] * (len(rule.settings) + 1)
        self._results = np.zeros((len(Period._fields), len(self.shelves), len(shelves), periods))

    @property
    def at_settings(self) -> Period:
        """Each part has shape (settings, items, periods)."""
        return Period(*self._results[:, :-1])

    @property
    def tuned(self) -> Period:
        """Each part has shape (items, periods)."""
        return Period(*self._results[:, -1])

    def play(self, run: int, number: int, period: PastPeriod) -> None:
        shelves, setting = self.shelves[run], [*self.rule.settings, self.setting][run]
        due = number % shelves.items["review"] == 0
        orders = np.zeros(len(shelves))
        if due.any():
            of_due = PastPeriod(*(part[due] for part in period)) if not due.all() else period
            orders[due] = self.rule.orders(shelves[due], of_due, setting)
        self.shelves[run], result = shelves.after(orders, period.demand)
        self._results[:, run, :, number] = result

    def tune(self, demand: Floats, counted: Bools) -> None:
        """Choose the setting from the cells that are `counted`, of shape (items, periods)."""
        fill_rates, past = self.shelves[0].items["fill_rate"], self.at_settings
        if fill_rates.any():
            allowed = float(np.sum((1 - fill_rates[:, None]) * demand * counted))
            self.setting = self.rule.meeting((past.short * counted).sum(axis=(1, 2)), allowed)
        else:
            self.setting = self.rule.cheapest((past.cost * counted)[:, :, counted.any(axis=0)])


@dataclass(frozen=True)
class Replay:
    """The arrays have shape (items, periods).

    Attributes
    ----------
    counted : where demand was seen, and the rules' own orders had had time to arrive
    censored : where only a lower bound on it was seen
    """

    items: Items
    trials: list[Trial]
    demand: Floats
    counted: Bools
    censored: Bools


def replay(
    rules: Sequence[Rule], items: Items, past: Past, seed: int, n_jobs: int | None
) -> Replay:
    """Every rule starts from the same stock, which owes nothing to today's."""
    demand = np.zeros((len(items), len(past)))
    counted, censored = np.zeros((2, *demand.shape), dtype=bool)
    trials: list[Trial] = []
    for number, period in enumerate(past.periods(DRAWS, np.random.default_rng(seed))):
        trials = trials or [Trial(rule, _opening(items, period), len(past)) for rule in rules]
        tasks = [
            partial(trial.play, run, number, period)
            for trial in trials
            for run in range(len(trial.shelves))
        ]
        run_tasks(tasks, n_jobs)
        demand[:, number], censored[:, number] = period.demand, period.censored
        counted[:, number] = period.seen & (number >= items["lead_time"])
        for trial in trials if counted.any() else ():
            trial.tune(demand, counted)
    return Replay(items, trials, demand, counted, censored)


def _opening(items: Items, period: PastPeriod) -> Shelves:
    """A period's expected demand on the shelf, and as much again in each delivery on its way."""
    means = np.rint(period.draws.mean(axis=2) / items["unit"][:, None]) * items["unit"][:, None]
    due = means * (np.arange(means.shape[1]) < items["lead_time"][:, None])
    return Shelves.of(items, means[:, :1], due)
