"""Amounts that rows cannot choose alone: under a shared budget, or drawn to explore."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from prudent.decisions.budget import Plan, budget_note, spend_on_actions
from prudent.decisions.capacity import Allocation
from prudent.decisions.sections import Budget
from prudent.numerics.arrays import Floats, Ints
from prudent.phrases import counted, number

TRIALS = 11


@dataclass(frozen=True)
class Menu:
    """Some amounts for each row, with their objectives and uses of any budget: (options, rows).

    The first option is the row's own best. The last `TRIALS` are only for exploring.
    """

    amounts: Floats
    objectives: Floats
    uses: Floats

    def __getitem__(self, rows: Ints | slice) -> Self:
        return type(self)(self.amounts[:, rows], self.objectives[:, rows], self.uses[:, rows])

    def __len__(self) -> int:
        return self.amounts.shape[1]

    def allocate(self, budget: Budget | None) -> Allocation:
        return self._within(budget, np.full(len(self), -1))

    def explored(self, budget: Budget | None, share: float, rng: np.random.Generator) -> Allocation:
        """This share of the rows gets a trial amount at random. The rest share any budget."""
        rows = np.arange(len(self))
        departs, trial = rng.random(len(self)) < share, rng.integers(TRIALS, size=len(self))
        options = len(self.amounts) - TRIALS + trial
        found, best = self._within(budget, np.where(departs, options, -1)), self.allocate(budget)
        as_trial = (self.amounts[-TRIALS:] == found.chosen).mean(axis=0)
        as_best = ~departs | (found.chosen == best.chosen)
        extra = self.objectives[options, rows] - self.objectives[0]
        note = (
            f"To explore, {departs.sum():,} of {counted(len(self), 'row')} get a random amount, "
            f"at a forecast {number(extra[departs].sum() / max(len(self), 1))} a row over all of "
            "them. With their outcomes, they widen the range that the next fit can choose in."
        )
        chances = share * as_trial + (1 - share) * as_best
        notes = [*found.notes, note]
        return Allocation(found.chosen, {}, notes, found.budget_price, found.budget_used, chances)

    def plan(self, prices: Floats | float, fixed: Ints | int = -1) -> Plan:
        """Each row's best option when it pays for what it uses, unless its option is `fixed`."""
        own = (self.objectives + prices * self.uses)[:-TRIALS].argmin(axis=0)
        places = np.where(np.less(fixed, 0), own, fixed), np.arange(len(self))
        return Plan(self.amounts[places], self.uses[places], float(self.objectives[places].sum()))

    def _within(self, budget: Budget | None, fixed: Ints) -> Allocation:
        if budget is None:
            return Allocation(self.plan(0, fixed).chosen, {}, [])
        plan, price = spend_on_actions(lambda each: self.plan(each, fixed), len(self), budget.most)
        return Allocation(plan.chosen, {}, [budget_note(budget, plan, price)], price, plan.used)
