"""Assigns actions at the least total cost, within limits, floors and a budget."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from prudent.decisions import transport
from prudent.decisions.budget import Plan, budget_note, spend_on_actions
from prudent.decisions.costs import Costs, as_costs
from prudent.decisions.limits import check_feasible, limit_notes
from prudent.distributions.checks import check_kind, finite
from prudent.errors import CostsError
from prudent.numerics.arrays import Floats, Ints, Labels, row_blocks
from prudent.numerics.settings import check_whole

_Blocks = Callable[[], Iterator[tuple[slice, Floats]]]


@dataclass(frozen=True)
class Allocation:
    """The action of every row, under limits.

    Attributes
    ----------
    chosen : ndarray of shape (rows,)
        Positions in `Costs.actions`, or the quantities that share a budget.
    slot_values : dict
        For each action with a limit or a floor, what one more row in it would save. That is
        negative where a floor binds.
    notes : list of str
    budget_price, budget_used : float or None
        What one more unit of the budget would save, and how much of it all the rows use.
    propensities : ndarray of shape (rows,), or None
        If the actions were drawn to explore, the chance that each row had of its own.
    """

    chosen: Labels
    slot_values: dict[str, float]
    notes: list[str]
    budget_price: float | None = None
    budget_used: float | None = None
    propensities: Floats | None = None

    def __getitem__(self, rows: slice) -> "Allocation":
        chances = None if self.propensities is None else self.propensities[rows]
        return replace(self, chosen=self.chosen[rows], propensities=chances)


def allocate(batches: Callable[[], Iterable[Floats]], rows: int, costs: Costs) -> Allocation:
    """The cheapest allocation that keeps to the limits and floors over all the rows.

    It holds one batch, the rows nearest the margin, and two bytes or so for each row; a budget
    needs about 60. The result does not depend on how the rows are cut into batches.

    Parameters
    ----------
    batches : callable
        Each call reads the expected costs afresh, in arrays of shape (batch, actions). Under
        `[risk]` or `[budget]`, make the arrays with `allocation_table`.
    rows : int
        The number of rows in all.
    costs : Costs
    """
    check_kind("batches", batches, Callable, "a function, such as lambda: [expected]")
    check_whole("rows", rows, 0)
    costs = as_costs(costs)
    if not (costs.classes or "actions" in costs.statement):
        raise CostsError("These costs list no actions. See Costs.for_outcome.")
    if costs.per:
        raise CostsError(f"allocate cannot tell each row's {costs.per}. Use decide or decide_file.")
    check_feasible(costs, rows)
    count = len(costs.actions)

    def blocks() -> Iterator[tuple[slice, Floats]]:
        start = 0
        for batch in (finite(each, "Expected costs") for each in batches()):
            if batch.shape[1:] != (count * (2 if costs.budget else 1),):
                raise CostsError(
                    f"A batch has shape {batch.shape} for {count} actions. Make it with "
                    "expected_costs, or under [budget] with allocation_table."
                )
            for block in row_blocks(*batch.shape):
                yield slice(start + block.start, start + block.stop), batch[block]
            if (start := start + len(batch)) > rows:
                break
        if start != rows:
            raise CostsError(f"The batches hold {start:,} rows, not the {rows:,} stated.")

    if not costs.budget:
        chosen, values = _assign(blocks, rows, costs)
        return Allocation(chosen, values, limit_notes(costs, rows, values))

    def plan(prices: Floats) -> Plan:
        def charged() -> Iterator[tuple[slice, Floats]]:
            return ((at, b[:, :count] + prices[at, None] * b[:, count:]) for at, b in blocks())

        chosen, values = _assign(charged, rows, costs)
        use, cost = np.empty(rows), float(costs.surcharges[chosen].sum())
        for place, block in blocks():
            own = np.arange(len(block)), chosen[place]
            use[place], cost = block[:, count:][own], cost + block[own].sum()
        return Plan(chosen, use, cost, values)

    best, price = spend_on_actions(plan, rows, costs.budget.most)
    notes = [*limit_notes(costs, rows, best.slot_values), budget_note(costs.budget, best, price)]
    return Allocation(best.chosen, best.slot_values, notes, price, best.used)


def cheapest(costs: Floats) -> Ints:
    """Each row's cheapest column. Among those equal but for rounding, it is the first."""
    least = costs.min(axis=1, keepdims=True)
    return (costs <= least + 1e-13 * np.abs(least)).argmax(axis=1)


def _assign(blocks: _Blocks, rows: int, costs: Costs) -> tuple[Ints, dict[str, float]]:
    """Each row's action, and the slot values."""
    limits, floors = costs.limits(rows), costs.floors(rows)
    names = [name for name in costs.actions if name in limits or name in floors]
    limited = [costs.actions.index(name) for name in names]
    free = [action for action in range(len(costs.actions)) if action not in limited]

    def merged() -> Iterator[tuple[slice, Floats]]:
        # A row that gets no limited action gets its cheapest free one, so those count as one.
        for place, block in blocks():
            block = block + costs.surcharges
            rest = [block[:, free].min(axis=1)] if free else []
            yield place, np.column_stack([*rest, block[:, limited]])

    nodes: Ints = np.zeros(rows, dtype=np.int8)
    values = {}
    if names:
        slots = [rows + 1] * bool(free) + [min(limits.get(n, rows + 1), rows + 1) for n in names]
        least = [0] * bool(free) + [floors.get(name, 0) for name in names]
        nodes, prices = transport.solve(merged, rows, np.array(slots), np.array(least))
        for name, price in zip(names, prices[bool(free) :], strict=True):
            price = min(price, np.inf if name in limits else 0)
            values[name] = float(f"{price if name in floors else max(price, 0):.11g}")
    positions = np.array([-1] * bool(free) + limited)
    chosen = np.empty(rows, dtype=np.min_scalar_type(-len(costs.actions)))
    for place, block in blocks():
        fallback = np.array(free)[cheapest((block + costs.surcharges)[:, free])] if free else 0
        chosen[place] = np.where(positions[nodes[place]] < 0, fallback, positions[nodes[place]])
    return chosen, values
