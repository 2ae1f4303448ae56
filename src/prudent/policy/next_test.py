"""Which missing measurement is worth buying before a row is decided."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from prudent.decisions import Costs, expected_costs
from prudent.decisions.choices import expected_value
from prudent.decisions.quantities import best_quantities
from prudent.decisions.rows import read_columns
from prudent.distributions import Categorical, Distribution, Mixture, concatenate
from prudent.models.base import MOST_EXAMPLES
from prudent.numerics.arrays import Bools, Floats, Ints, Labels, row_blocks
from prudent.policy.measurements import Measurements

_COMPONENTS = 12
_QUANTITIES = 13
_NEARBY_SHARE = 0.06

_Predict = Callable[[pd.DataFrame], Distribution]


@dataclass(frozen=True)
class Prospect:
    """Rows that lack the same measurements, and what would be believed of each completed row.

    `completed` and `belief` hold each row once for each of its donors.
    """

    rows: Ints
    missing: tuple[int, ...]
    donors: Ints
    weights: Floats
    completed: pd.DataFrame
    belief: Distribution

    def averaged(self) -> Distribution:
        """The belief about each row, allowing for all that its missing values might be."""
        belief, shape = self.belief, self.weights.shape
        # A row is only as strange as its most ordinary completion.
        statuses = belief.status.reshape(shape)
        status = np.where((statuses == "ok").any(axis=1), "ok", statuses[:, 0])
        if isinstance(belief, Categorical):
            mean = np.einsum("rd,rdk->rk", self.weights, belief.probabilities.reshape(*shape, -1))
            return Categorical(mean, belief.labels, belief.base_rate).with_status(status)
        picks = _evenly(belief.mean().reshape(shape), self.weights, _COMPONENTS)
        even = np.full(_COMPONENTS, 1 / _COMPONENTS)
        return Mixture(even, [belief[pick] for pick in picks.T]).with_status(status)


def prospects(
    measurements: Measurements, frame: pd.DataFrame, tests: list[int], predict: _Predict
) -> Iterator[Prospect]:
    """The rows that lack any of the columns at `tests`, a block at a time."""
    values, gaps = measurements.read(frame)
    lacking = np.flatnonzero(gaps[:, tests].any(axis=1))
    patterns, group = np.unique(gaps[lacking][:, tests], axis=0, return_inverse=True)
    for number, pattern in enumerate(patterns):
        missing = tuple(np.array(tests)[pattern].tolist())
        alike = lacking[group.ravel() == number]
        for block in row_blocks(len(alike), MOST_EXAMPLES):
            rows = alike[block]
            donors, weights = measurements.donors(values[rows], missing)
            completed = measurements.completed(frame.iloc[rows], missing, donors)
            yield Prospect(rows, missing, donors, weights, completed, predict(completed))


def allowing_for_gaps(
    frame: pd.DataFrame, found: list[Prospect], familiar: Bools, predict: _Predict
) -> Distribution:
    """The belief, averaged over missing values unless all a row's gaps are `familiar`."""
    found = [prospect for prospect in found if not familiar[list(prospect.missing)].all()]
    if not found:
        return predict(frame)
    rows = np.concatenate([prospect.rows for prospect in found])
    parts = [concatenate(prospect.averaged() for prospect in found)]
    if len(rest := np.setdiff1d(np.arange(len(frame)), rows)):
        parts.append(predict(frame.iloc[rest]))
    return concatenate(parts)[np.argsort(np.r_[rows, rest])]


def next_tests(
    rows: int,
    found: list[Prospect],
    measurements: Measurements,
    prices: dict[int, float],
    costs: Costs,
    slot_values: dict[str, float],
) -> dict[str, Labels]:
    """The columns `next_test` and `test_value`. `prices` are by position among the measurements."""
    best, value, gain = np.full(rows, None), np.zeros(rows), np.zeros(rows)
    for prospect in found:
        options = _option_costs(prospect, costs, slot_values)
        for place in prospect.missing:
            column = measurements.schema.columns[place]
            readings = measurements.values[prospect.donors, place]
            saving = _saving(prospect, options, readings, ordered=column.kind != "category")
            better = saving - prices[place] > gain[prospect.rows]
            chosen = prospect.rows[better]
            best[chosen], value[chosen] = column.name, saving[better]
            gain[chosen] = saving[better] - prices[place]
    return {"next_test": best, "test_value": value}


def _option_costs(prospect: Prospect, costs: Costs, slot_values: dict[str, float]) -> Floats:
    """The expected cost of each option for each completed row, shape (rows, donors, options)."""
    belief, completed, shape = prospect.belief, prospect.completed, prospect.weights.shape
    if costs.quantity is None:
        # A row that takes a scarce slot deprives another row of it.
        scarcity = [slot_values.get(action, 0.0) for action in costs.actions]
        steering = expected_costs(belief, costs, completed) + costs.surcharges + scarcity
        return steering.reshape(*shape, -1)
    columns = read_columns(costs.columns, completed, len(belief))
    best = best_quantities(belief, costs.quantity, columns, completed)[0]
    options = best[_evenly(best.reshape(shape), prospect.weights, _QUANTITIES)]
    repeated = np.repeat(options.T, shape[1], axis=1)
    return expected_value(costs.quantity.loss, belief, columns, repeated).T.reshape(*shape, -1)


def _saving(prospect: Prospect, options: Floats, readings: Floats, ordered: bool) -> Floats:
    """How much lower the expected cost is for choosing after the reading, shape (rows,)."""
    weights, outlook = prospect.weights, options
    blind = np.einsum("rd,rdo->ro", weights, options)
    if len(prospect.missing) > 1:
        # The other gaps remain, so a reading is judged by donors that read about the same. A donor
        # is left out of its own outlook, or even a useless test would seem to tell it apart.
        apart = np.sign(readings[:, :, None] - readings[:, None, :])
        if ordered:
            ranks = np.einsum("rde,re->rd", apart, weights) / 2
            near = np.exp(-(((ranks[:, :, None] - ranks[:, None, :]) / _NEARBY_SHARE) ** 2) / 2)
        else:
            near = (apart == 0).astype(np.float64)
        near *= weights[:, None, :] * (1 - np.eye(weights.shape[1]))
        outlook = near @ options + 1e-9 * blind[:, None, :]
    chosen = outlook.argmin(axis=2)[..., None]
    usual = blind.argmin(axis=1)[:, None, None]
    saved = np.take_along_axis(options, usual, 2) - np.take_along_axis(options, chosen, 2)
    return np.maximum(np.sum(weights * saved[..., 0], axis=1), 0)


def _evenly(values: Floats, weights: Floats, count: int) -> Ints:
    """The flat positions of each row's values at evenly spaced quantiles, shape (rows, count)."""
    order = np.argsort(values, axis=1)
    reached = np.take_along_axis(weights, order, 1).cumsum(axis=1)
    ranks = (reached[:, None, :] < (np.arange(count)[:, None] + 0.5) / count).sum(axis=2)
    return np.take_along_axis(order, ranks, 1) + values.shape[1] * np.arange(len(values))[:, None]
