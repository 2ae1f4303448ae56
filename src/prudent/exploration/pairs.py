"""The rows, groups and densities that a pair plot shows."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d

from prudent.exploration.columns import Variable
from prudent.exploration.result import Dependence, Pairs
from prudent.numerics.arrays import Floats, Ints, random_rows
from prudent.policy.regions import span

_MAX_POINTS = 1500
_MAX_COLUMNS = 4
_MAX_GROUPS = 7
_STEPS = 128


def sample(
    inputs: list[Variable],
    target: Variable | None,
    links: Sequence[Dependence],
    labels: Ints,
    seed: int,
) -> Pairs:
    """The most dependent columns of numbers, grouped by the target or else by cluster."""
    at = random_rows(len(labels), _MAX_POINTS, seed)
    numbers = [one for one in inputs if one.column.kind == "number" and len(one[at].known())]
    linked = [name for link in links for name in (link.column, link.other)]
    places = {name: place for place, name in enumerate(dict.fromkeys(linked))}
    ranked = sorted(numbers, key=lambda one: places.get(one.name, len(places)))
    # A column with few values plots as stripes.
    ranked.sort(key=lambda one: len(np.unique(one[at].known())) <= _MAX_GROUPS)
    shown = [one[at] for one in numbers if one in ranked[:_MAX_COLUMNS]]
    clusters = [f"cluster {code}" for code in range(labels[at].max() + 1)]
    groups, codes = _groups(target[at]) if target else (clusters, labels[at])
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


def _groups(target: Variable) -> tuple[list[str], Ints]:
    """The target's commonest values or its quartile bins, and then one group for all other rows."""
    levels, counts = np.unique(target.known(), return_counts=True)
    if target.ordered and len(levels) > _MAX_GROUPS:
        cuts = np.unique(np.quantile(target.known(), [0.25, 0.5, 0.75], method="lower"))
        ends = list(map(target.formatted, cuts))
        names = [f"up to {end}" for end in ends] + [f"over {ends[-1]}"]
        codes = np.where(target.gaps(), len(names), np.searchsorted(cuts, target.values))
    else:
        common = levels[np.sort(np.argsort(-counts, kind="stable")[:_MAX_GROUPS])]
        names = list(map(target.formatted, common))
        codes = np.c_[target.values[:, None] == common, np.ones(len(target.values))].argmax(axis=1)
    names.append("missing" if target.gaps()[codes == len(names)].all() else "other")
    present, codes = np.unique(codes, return_inverse=True)
    return [names[code] for code in present], codes


def _density(values: Floats, grid: Floats) -> Floats:
    """Rows per unit, as a binned kernel estimate with Scott's bandwidth."""
    step = grid[1] - grid[0]
    counts = np.bincount(np.rint((values - grid[0]) / step).astype(int), minlength=len(grid))
    width = values.std() * len(values) ** -0.2 / step if len(values) else 0
    return gaussian_filter1d(counts / step, max(width, 2), mode="constant")
