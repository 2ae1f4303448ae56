"""The transportation problem for any number of rows, solved in passes over their costs."""

from collections.abc import Callable, Iterator

import numpy as np

from prudent.decisions import flow
from prudent.numerics.arrays import Floats, Ints, row_blocks

_SAMPLE_ROWS = 30_000  # enough for dual prices that place nearly every row
_WORKING_CELLS = 1_500_000  # bounds the memory of the rows near the margin

_Blocks = Callable[[], Iterator[tuple[slice, Floats]]]


def solve(blocks: _Blocks, rows: int, slots: Ints, floors: Ints) -> tuple[Ints, Floats]:
    """Each row's node and each node's dual price, given the nodes' capacities and floors.

    Prices from a sample assign nearly every row optimally. Each further pass gathers the rows that
    are cheapest to move and solves for them exactly, until none of them moves.
    """
    stride = -(-max(rows, 1) // _SAMPLE_ROWS)
    sample = np.concatenate(
        [np.empty((0, len(slots)))]
        + [block[-place.start % stride :: stride].copy() for place, block in blocks()]
    )
    room = slots.copy() if stride == 1 else np.ceil(slots * (len(sample) / rows)).astype(int) + 1
    least = floors if stride == 1 else floors * len(sample) // rows
    span = np.where(least > 0, room - least, flow.NO_FLOOR)
    nodes = flow.fill(sample, room)
    flow.meet_floors(nodes, room, span)
    flow.improve(sample, nodes, room, span)
    prices = flow.prices(sample, nodes, room, span)
    if stride == 1:
        return nodes, prices
    nodes, room = np.empty(rows, dtype=np.min_scalar_type(len(slots))), slots.copy()
    for place, block in blocks():
        nodes[place] = flow.fill(block + prices, room)
    span = np.where(floors > 0, slots - floors, flow.NO_FLOOR)
    for place in row_blocks(rows, 1):
        flow.meet_floors(nodes[place], room, span)
    keep = max(min(_WORKING_CELLS // len(slots) ** 3, rows // 50), 10)
    while True:
        near, costs = _near_margin(blocks, nodes, len(slots), keep)
        chosen = nodes[near]
        if not flow.improve(costs, chosen, room, span):
            return nodes, flow.prices(costs, chosen, room, span)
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
