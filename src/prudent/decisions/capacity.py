"""The transportation problem: assigns limited actions at the least total expected cost."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from prudent.decisions import flow
from prudent.decisions.costs import Costs
from prudent.errors import CostsError
from prudent.numerics.arrays import Floats, Ints, row_blocks

_SAMPLE_ROWS = 30_000  # enough for dual prices that place nearly every row
_WORKING_CELLS = 1_500_000  # bounds the memory of the rows near the margin

_Blocks = Callable[[], Iterator[tuple[slice, Floats]]]


@dataclass(frozen=True)
class Allocation:
    """The action of every row, under limits.

    Attributes
    ----------
    chosen : ndarray of shape (rows,)
        Positions in `Costs.actions`.
    slot_values : dict
        For each limited action, what one more slot would save.
    notes : list of str
    """

    chosen: Ints
    slot_values: dict[str, float]
    notes: list[str]

    def __getitem__(self, rows: slice) -> "Allocation":
        return Allocation(self.chosen[rows], self.slot_values, self.notes)


def allocate(batches: Callable[[], Iterable[Floats]], rows: int, costs: Costs) -> Allocation:
    """The cheapest allocation that keeps to the limits over all the rows.

    It holds one batch, the rows nearest the margin, and two bytes or so for each row. The result
    does not depend on how the rows are cut into batches.

    Parameters
    ----------
    batches : callable
        Each call reads the expected costs afresh, in arrays of shape (batch, actions).
    rows : int
        The number of rows in all.
    costs : Costs
    """
    limits = costs.limits(rows)
    limited = [costs.actions.index(name) for name in limits]
    free = [action for action in range(len(costs.actions)) if action not in limited]
    if not free and sum(limits.values()) < rows:
        raise CostsError(
            f"The limits leave room for {sum(limits.values()):,} of the {rows:,} rows. "
            "Raise one, or add an action with no limit."
        )

    def surcharged() -> Iterator[tuple[slice, Floats]]:
        start = 0
        for batch in batches():
            for block in row_blocks(*batch.shape):
                place = slice(start + block.start, start + block.stop)
                yield place, batch[block] + costs.surcharges
            start += len(batch)
        if start != rows:
            raise CostsError(f"The batches hold {start:,} rows, not the {rows:,} stated.")

    def merged() -> Iterator[tuple[slice, Floats]]:
        # A row that gets no limited action gets its cheapest free one, so those count as one.
        for place, block in surcharged():
            rest = [block[:, free].min(axis=1)] if free else []
            yield place, np.column_stack([*rest, block[:, limited]])

    slots = [rows + 1] * bool(free) + [min(count, rows + 1) for count in limits.values()]
    nodes, values = _solve(merged, rows, np.array(slots))
    positions = np.array([-1] * bool(free) + limited)
    chosen = np.empty(rows, dtype=np.min_scalar_type(-len(costs.actions)))
    for place, block in surcharged():
        fallback = np.array(free)[cheapest(block[:, free])] if free else 0
        chosen[place] = np.where(positions[nodes[place]] < 0, fallback, positions[nodes[place]])
    rounded = [float(f"{value:.11g}") for value in values[bool(free) :]]
    slot_values = dict(zip(limits, rounded, strict=True))
    return Allocation(chosen, slot_values, _notes(costs, rows, slot_values))


def cheapest(costs: Floats) -> Ints:
    """Each row's cheapest column. Among those equal but for rounding, it is the first."""
    least = costs.min(axis=1, keepdims=True)
    return (costs <= least + 1e-13 * np.abs(least)).argmax(axis=1)


def _solve(blocks: _Blocks, rows: int, slots: Ints) -> tuple[Ints, Floats]:
    """Each row's node and each node's dual price.

    Prices from a sample assign nearly every row optimally. Each further pass gathers the rows that
    are cheapest to move and solves for them exactly, until none of them moves.
    """
    stride = -(-max(rows, 1) // _SAMPLE_ROWS)
    sample = np.concatenate(
        [np.empty((0, len(slots)))]
        + [block[-place.start % stride :: stride].copy() for place, block in blocks()]
    )
    room = slots.copy() if stride == 1 else np.ceil(slots * (len(sample) / rows)).astype(int) + 1
    nodes = flow.fill(sample, room)
    flow.improve(sample, nodes, room)
    prices = flow.prices(sample, nodes, room)
    if stride == 1:
        return nodes, prices
    nodes, room = np.empty(rows, dtype=np.min_scalar_type(len(slots))), slots.copy()
    for place, block in blocks():
        nodes[place] = flow.fill(block + prices, room)
    keep = max(min(_WORKING_CELLS // len(slots) ** 3, rows // 50), 10)
    while True:
        near, costs = _near_margin(blocks, nodes, len(slots), keep)
        chosen = nodes[near]
        if not flow.improve(costs, chosen, room):
            return nodes, flow.prices(costs, chosen, room)
        nodes[near] = chosen


def _near_margin(blocks: _Blocks, nodes: Ints, width: int, keep: int) -> tuple[Ints, Floats]:
    """The positions and costs of the `keep` cheapest rows to move between each pair of nodes."""
    held = [(np.empty(0, dtype=np.intp), np.empty((0, width)))] * width
    cutoffs = np.where(np.eye(width), -np.inf, np.inf)
    for place, block in blocks():
        for origin in range(width):
            rows = np.flatnonzero(nodes[place] == origin)
            rows = rows[(flow.move_costs(block[rows], origin) <= cutoffs[origin]).any(axis=1)]
            costs = np.concatenate([held[origin][1], block[rows]])
            rows = np.concatenate([held[origin][0], rows + place.start])
            wanted = np.full(len(rows), len(rows) <= keep)
            if len(rows) > keep:
                moves = flow.move_costs(costs, origin)
                for target in set(range(width)) - {origin}:
                    cutoff = np.partition(moves[:, target], keep - 1)[keep - 1]
                    cheaper = moves[:, target] < cutoff
                    ties = flow.tie_order(moves[:, target] == cutoff, origin, target)
                    wanted |= cheaper
                    wanted[ties[: keep - cheaper.sum()]] = True
                    cutoffs[origin, target] = cutoff
            held[origin] = rows[wanted], costs[wanted]
    rows, costs = (np.concatenate(parts) for parts in zip(*held, strict=True))
    order = np.argsort(rows)
    return rows[order], costs[order]


def _notes(costs: Costs, rows: int, slot_values: dict[str, float]) -> list[str]:
    notes = []
    for action in costs.named:
        name, slots = action.name, action.slots(rows)
        if slots is None:
            continue
        if slots == 0 and action.max_share and action.max_count != 0:
            notes.append(
                f"No row can get {name!r}: {100 * action.max_share:g}% of {rows:,} rounds down to "
                "none. To decide a few rows at a time, replace max_share with a surcharge; "
                "deciding a large batch says how much."
            )
        elif value := slot_values[name]:
            notes.append(
                f"{name!r} is full, at {slots:,} of {rows:,} rows. One more slot is worth "
                f"{value:.4g}. To decide rows one at a time, replace the limit with "
                f"surcharge = {value + action.surcharge:.4g}; that steers but enforces no limit."
            )
        else:
            notes.append(f"{name!r} may take {slots:,} of {rows:,} rows; more would save nothing.")
    return notes
