"""The rows, groups and densities that a pair plot shows."""

from collections.abc import Sequence

import numpy as np

from prudent.exploration.columns import Variable
from prudent.exploration.result import Link, Pairs
from prudent.numerics.arrays import Floats, Ints, random_rows
from prudent.policy.regions import span

_MOST_POINTS = 1500
_MOST_COLUMNS = 4
_MOST_GROUPS = 7
_STEPS = 128


def sample(
    inputs: Sequence[Variable], aim: Variable | None, links: Sequence[Link], labels: Ints, seed: int
) -> Pairs:
    """The most closely linked columns of numbers, grouped by the target or else by cluster."""
    at = random_rows(len(labels), _MOST_POINTS, seed)
    numbers = [one for one in inputs if one.column.kind == "number" and len(one[at].known())]
    linked = [name for link in links for name in (link.column, link.other)]
    place = {name: rank for rank, name in reversed(list(enumerate(linked)))}
    ranked = sorted(numbers, key=lambda one: place.get(one.name, len(linked)))
    # A column with few values plots as stripes.
    ranked.sort(key=lambda one: len(np.unique(one[at].known())) <= _MOST_GROUPS)
    shown = [one[at] for one in numbers if one in ranked[:_MOST_COLUMNS]]
    groups, codes = _groups(aim[at]) if aim else _clusters(labels[at])
    grids = np.array([span(one.known(), _STEPS) for one in shown])
    densities = [
        [_density(one[codes == code].known(), grid) / len(at) for code in range(len(groups))]
        for one, grid in zip(shown, grids, strict=True)
    ]
    return Pairs(
        columns=tuple(one.name for one in shown),
        positions=at,
        values=np.reshape([one.values for one in shown], (-1, len(at))).T,
        groups=tuple(groups),
        codes=codes,
        grids=grids,
        densities=np.array(densities),
    )


def _clusters(labels: Ints) -> tuple[list[str], Ints]:
    return [f"cluster {code}" for code in range(labels.max() + 1)], labels


def _groups(aim: Variable) -> tuple[list[str], Ints]:
    """The target's commonest values or its quarters, and then one group for all other rows."""
    levels, counts = np.unique(aim.known(), return_counts=True)
    if aim.ordered and len(levels) > _MOST_GROUPS:
        cuts = np.unique(np.quantile(aim.known(), [0.25, 0.5, 0.75], method="lower"))
        names = [f"up to {aim.spelt(cut)}" for cut in cuts] + [f"over {aim.spelt(cuts[-1])}"]
        codes = np.where(aim.gaps(), len(names), np.searchsorted(cuts, aim.values))
    else:
        common = levels[np.sort(np.argsort(-counts, kind="stable")[:_MOST_GROUPS])]
        names = list(map(aim.spelt, common))
        codes = np.c_[aim.values[:, None] == common, np.ones(len(aim.values))].argmax(axis=1)
    names.append("missing" if aim.gaps()[codes == len(names)].all() else "other")
    present, codes = np.unique(codes, return_inverse=True)
    return [names[code] for code in present], codes


def _density(values: Floats, grid: Floats) -> Floats:
    """Rows per unit, as a binned kernel estimate with Scott's bandwidth."""
    from scipy.ndimage import gaussian_filter1d

    step = grid[1] - grid[0]
    counts = np.bincount(np.rint((values - grid[0]) / step).astype(int), minlength=len(grid))
    width = values.std() * len(values) ** -0.2 / step if len(values) else 0
    return gaussian_filter1d(counts / step, max(width, 2), mode="constant")
