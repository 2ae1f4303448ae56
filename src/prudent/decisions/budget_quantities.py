"""Shares a budget among the rows' quantities, as in the multi-item newsvendor problem."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from prudent.decisions.allowed import Allowed
from prudent.decisions.budget import ROUNDS, UNSPENT, Bracket, Plan, budget_note, least_price
from prudent.decisions.capacity import Allocation
from prudent.decisions.costs import Costs
from prudent.decisions.expectation import Expectation, in_blocks
from prudent.decisions.quantities import UNBOUNDED, best_quantities
from prudent.decisions.risk import objective
from prudent.decisions.sections import Budget, Quantity
from prudent.distributions import Distribution
from prudent.distributions.lattice import Lattice
from prudent.formulas.columns import read_columns, require, require_finite
from prudent.formulas.formula import Formula, Step
from prudent.numerics.arrays import Floats, Table
from prudent.numerics.search import first_float

_ROUNDING = 1e-12  # the share of the budget kept back, so that no order of adding up exceeds it
_MANY_ROWS = 200  # with fewer, a search at every price is quick enough
_ZOOMS = 11, 7, 7, 7  # points for each row, which end 1/270 of its range apart


@dataclass(frozen=True)
class BudgetRows:
    """Rows that choose a quantity under a budget. `index` has no columns, and names the rows."""

    belief: Distribution
    quantity: Quantity
    use: Formula
    columns: Mapping[str, Floats]
    index: pd.DataFrame | None

    @classmethod
    def of(cls, belief: Distribution, costs: Costs, frame: Table) -> "BudgetRows":
        assert costs.quantity
        assert costs.budget
        columns = read_columns(costs.inputs, frame, len(belief))
        index = None if frame is None else frame.iloc[:, :0]
        return cls(belief, costs.quantity, costs.budget.formulas[0], columns, index)

    def __len__(self) -> int:
        return len(self.belief)

    @property
    def is_slow(self) -> bool:
        """Whether each price would take a search, or the costs of both roundings, under risk."""
        quantity = self.quantity
        return bool(quantity.risk) and (not quantity.slopes or "step" in quantity.bounds)

    def tabulated(self, wanted: Floats) -> Floats:
        """The allowed quantities nearest these, their objectives and uses: (3, points, rows)."""
        allowed = Allowed.from_bounds(self.quantity.bounds, self.columns, len(self), self.index)
        quantities = allowed.nearest(wanted, np.rint)
        objectives = self._objectives(self.belief, self.columns, quantities, approximate=True)
        return np.array([quantities, objectives, self.use(self.columns, quantity=quantities)])

    def _objectives(
        self,
        belief: Distribution,
        columns: Mapping[str, Floats],
        at: Floats,
        approximate: bool = False,
    ) -> Floats:
        def mixed(expectation: Expectation, loss: Formula, quantities: Floats | None) -> Floats:
            return objective(self.quantity.risk, expectation, loss, quantities, approximate)

        return in_blocks(mixed, self.quantity.loss, belief, columns, at)

    def at_price(self, price: float, settled: Floats) -> tuple[Floats, Floats]:
        """Each row's quantity, unless it is `settled` already, and what that uses."""
        charge = Formula(self.use.text, (*self.use.steps, Step("number", price), Step("*")))
        best = best_quantities(self.belief, self.quantity, self.columns, self.index, charge)[0]
        chosen = np.where(np.isnan(settled), best, settled)
        use = np.where(np.isinf(chosen), np.inf, self.use(self.columns, quantity=chosen))
        require_finite(np.where(np.isinf(chosen), 0, use), "The use of the budget", self.index)
        return chosen, use

    def part_way(self, row: int, start: float, end: float, most: float) -> tuple[float, float]:
        """A row's quantity moved towards `end` until it uses `most`, if that pays; and its use."""
        belief, columns = self.belief[row], {k: v[[row]] for k, v in self.columns.items()}
        allowed = Allowed.from_bounds(self.quantity.bounds, columns, 1, None)
        counted = isinstance(belief, Lattice) and start % 1 == end % 1 == 0

        def at(part: Floats) -> Floats:
            quantity = start + part * (end - start)
            return allowed.nearest(np.rint(quantity) if counted else quantity)

        def judged(quantity: Floats) -> float:
            return self._objectives(belief, columns, quantity[None]).item()

        none, whole = np.zeros(1), np.ones(1)
        too_far = first_float(lambda part: self.use(columns, quantity=at(part)) > most, none, whole)
        best = min(at(none), at(np.nextafter(too_far, 0)), key=judged)
        return best[0], self.use(columns, quantity=best)[0]


def priced_quantities(belief: Distribution, costs: Costs, frame: Table, price: float) -> Floats:
    """Each row's own best quantity, when it pays this price for what it uses of any budget."""
    assert costs.quantity
    if price:
        return BudgetRows.of(belief, costs, frame).at_price(price, np.full(len(belief), np.nan))[0]
    columns = read_columns(costs.inputs, frame, len(belief))
    return best_quantities(belief, costs.quantity, columns, frame)[0]


def share_budget(
    batches: Callable[[], Iterable[BudgetRows]], rows: int, budget: Budget
) -> Allocation:
    """Every row's quantity. Each call of `batches` reads the rows afresh, some 30 times in all."""
    settled, prices = np.full(rows, np.nan), list[float]()
    slow = rows >= _MANY_ROWS and next(iter(batches())).is_slow
    for _ in range(ROUNDS):
        plan = partial(_plan, batches, settled)
        bracket = least_price(plan, budget.most, prices, narrow=not slow)
        if slow and bracket.high:
            bracket = _zoomed(batches, bracket, budget.most)
        prices.append(bracket.high)
        best = (
            _with_ties(batches, bracket, settled, budget.most) if bracket.high else bracket.within
        )
        if not bracket.high or budget.most - best.used <= UNSPENT * abs(budget.most):
            break
    return Allocation(best.chosen, {}, [budget_note(budget, best, prices[0])], prices[0], best.used)


def _plan(batches: Callable[[], Iterable[BudgetRows]], settled: Floats, price: float) -> Plan:
    chosen, use, start = np.empty(len(settled)), np.empty(len(settled)), 0
    for batch in batches():
        place = slice(start, start := start + len(batch))
        chosen[place], use[place] = batch.at_price(price, settled[place])
    return Plan(chosen, use)


def _zoomed(batches: Callable[[], Iterable[BudgetRows]], bracket: Bracket, most: float) -> Bracket:
    """Narrows a bracket on tables of each row's objective, which does not depend on the price.

    At any price between the two, a row's best quantity lies between its two quantities. Each table
    after the first spans the neighbours of the last one's best point.
    """
    ends = np.array([bracket.within.chosen, bracket.beyond.chosen])
    lowest, highest, spacing = ends.min(axis=0), ends.max(axis=0), 0.0
    for points in _ZOOMS:
        ends = np.array([bracket.within.chosen, bracket.beyond.chosen])
        start = np.maximum(ends.min(axis=0) - spacing, lowest)
        stop = np.minimum(ends.max(axis=0) + spacing, highest)
        wanted, spacing = (
            np.vstack([ends, np.linspace(start, stop, points)]),
            (stop - start) / (points - 1),
        )
        tables, first = [], 0
        for batch in batches():
            tables.append(batch.tabulated(wanted[:, first : first + len(batch)]))
            first += len(batch)
        found = least_price(partial(_best_in_table, np.concatenate(tables, axis=2)), most, [])
        bracket = found if found.high else bracket
    return bracket


def _best_in_table(table: Floats, price: float) -> Plan:
    quantities, objectives, uses = table
    best = (objectives + price * uses).argmin(axis=0), np.arange(quantities.shape[1])
    return Plan(quantities[best], uses[best])


def _with_ties(
    batches: Callable[[], Iterable[BudgetRows]], bracket: Bracket, settled: Floats, most: float
) -> Plan:
    """The earliest rows take their quantities at the lower price, and the next goes part way.

    That row, and any other that is then too large to fit, is `settled`, in place.
    """
    within, beyond = bracket.within, bracket.beyond
    require(np.isfinite(beyond.use), UNBOUNDED, None)
    left = max(most - within.used - _ROUNDING * abs(most), 0)
    extra = beyond.use - within.use
    fits = np.logical_and.accumulate(extra.cumsum() <= left)
    chosen, use = np.where(fits, [beyond.chosen, beyond.use], [within.chosen, within.use])
    row, start = int(fits.argmin()), 0
    allowance = use[row] + left - extra[fits].sum()
    for batch in batches():
        if start <= row < start + len(batch) and not fits[row]:
            ends = chosen[row], beyond.chosen[row]
            chosen[row], use[row] = batch.part_way(row - start, *ends, allowance)
        start += len(batch)
    done = ~fits & (extra > allowance - use[row])
    settled[done] = chosen[done]
    return Plan(chosen, use)
