"""Minimum-cost flow by cycle cancelling with capacity scaling, for limited actions.

Rows are many and actions are few. An allocation is optimal exactly when the residual graph of the
actions has no negative cycle. Many rows are moved along each such cycle at once. Unlike a general
solver, this is not slowed by degeneracy, as when two actions differ only by a constant.

An action's `room` is how many more rows it can take. Its `span` is its capacity less its floor, so
`span - room` is how many rows it can give up. With no floor, the span is `NO_FLOOR`.
"""

import numpy as np

from prudent.numerics.arrays import Bools, Floats, Ints

# A move must save more than rounding could, or rows might be moved round for ever.
_TOLERANCE = 1e-14
NO_FLOOR = 2**60


def fill(costs: Floats, room: Ints) -> Ints:
    """Greedy start: each row in turn takes its cheapest action with room. Reduces `room`."""
    chosen = np.empty(len(costs), dtype=np.intp)
    start = 0
    while start < len(costs):
        free = np.flatnonzero(room > 0)
        wanted = free[costs[start:, free].argmin(axis=1)]
        over = np.flatnonzero(np.bincount(wanted, minlength=len(room)) > room)
        count = min((np.flatnonzero(wanted == a)[room[a]] for a in over), default=len(wanted))
        chosen[start : start + count] = wanted[:count]
        room -= np.bincount(wanted[:count], minlength=len(room))
        start += count
    return chosen


def meet_floors(chosen: Ints, room: Ints, span: Ints) -> None:
    """Move the earliest rows that can be spared to actions below their floors, in place."""
    for target in np.flatnonzero(span < room):
        for origin in np.flatnonzero(span > room):
            wanted = min(room[target] - span[target], span[origin] - room[origin])
            rows = np.flatnonzero(chosen == origin)[:wanted]
            chosen[rows] = target
            room[origin] += len(rows)
            room[target] -= len(rows)


def move_costs(costs: Floats, origin: int) -> Floats:
    """What moving these rows from `origin` to each action would add, shape (rows, actions)."""
    own = costs[:, origin, None]
    return costs - own + _TOLERANCE * (np.abs(costs) + np.abs(own))


def tie_order(rows: Bools, origin: int, target: int) -> Ints:
    """Positions in the order that breaks ties: the earliest enters a limit, the latest leaves."""
    return np.flatnonzero(rows)[:: 1 if origin < target else -1]


def improve(costs: Floats, chosen: Ints, room: Ints, span: Ints) -> bool:
    """Make `chosen` optimal, in place, given each action's spare room. True if any row moved."""
    moved = False
    batch = 4 ** int(np.log(max(len(costs) / len(room), 1)) / np.log(4))
    while batch:
        edges = np.array([_edges(costs, chosen, action, batch) for action in range(len(room))])
        while cycle := _shortest_paths(edges, room >= batch, span - room >= batch, 0.0)[1]:
            if not _cancel_cycle(costs, chosen, room, span, cycle):
                break
            moved = True
            for action in set(cycle) - {len(room)}:
                edges[action] = _edges(costs, chosen, action, batch)
        batch //= 4
    return moved


def prices(costs: Floats, chosen: Ints, room: Ints, span: Ints) -> Floats:
    """Dual prices: what one more row in each action would save, in an optimal allocation."""
    edges = np.array([_edges(costs, chosen, action, 1) for action in range(len(room))])
    distance = _shortest_paths(edges, room > 0, span > room, np.inf)[0]
    if np.isinf(distance).any():
        # The floors take every row, so only the differences between the prices mean anything.
        distance = _shortest_paths(edges, room > 0, span > room, 0.0)[0]
        distance -= distance[room > 0].min(initial=0)
    return 0.0 - distance


def _edges(costs: Floats, chosen: Ints, origin: int, batch: int) -> Floats:
    """The most that any of the `batch` cheapest moves to each action would add."""
    moves = move_costs(costs[chosen == origin], origin)
    if len(moves) < batch:
        return np.full(costs.shape[1], np.inf)
    return np.partition(moves, batch - 1, axis=0)[batch - 1]


def _shortest_paths(
    edges: Floats, can_take: Bools, can_give: Bools, start: float
) -> tuple[Floats, list[int]]:
    """Bellman–Ford: each action's distance, and any negative cycle. A last node is spare room.

    Distances are from that node if the others `start` at infinity, and from any node if at 0.
    """
    size = len(edges) + 1
    graph = np.zeros((size, size))
    graph[:-1, :-1] = edges
    graph[:-1, -1], graph[-1, :-1] = np.where([can_take, can_give], 0.0, np.inf)
    distance, previous = np.append(np.full(size - 1, start), 0.0), np.full(size, size - 1)
    for _ in range(size):
        through = distance[:, None] + graph
        shorter = through.min(axis=0) < distance
        if not shorter.any():
            return distance[:-1], []
        previous[shorter] = through.argmin(axis=0)[shorter]
        distance = np.minimum(distance, through.min(axis=0))
    path = [int(shorter.argmax())]
    while (node := int(previous[path[-1]])) not in path:
        path.append(node)
    return distance[:-1], path[path.index(node) :][::-1]


def _cancel_cycle(costs: Floats, chosen: Ints, room: Ints, span: Ints, cycle: list[int]) -> int:
    """Move as many rows round the cycle as saves anything, and count them."""
    most, arcs = len(costs), []
    for origin, target in zip(cycle, [*cycle[1:], cycle[0]], strict=True):
        if target == len(room) and origin != target:
            most = min(most, room[origin])
        elif origin == len(room) and origin != target:
            most = min(most, span[target] - room[target])
        elif origin != len(room):
            rows = tie_order(chosen == origin, origin, target)
            moves = move_costs(costs[rows][:, [origin, target]], 0)[:, 1]
            order = np.argsort(moves, kind="stable")
            arcs.append((origin, target, rows[order], moves[order]))
            most = min(most, len(rows))
    count = int(np.count_nonzero(sum(moves[:most] for *_, moves in arcs) < np.zeros(most)))
    for origin, target, rows, _ in arcs:
        chosen[rows[:count]] = target
        room[origin] += count
        room[target] -= count
    return count
