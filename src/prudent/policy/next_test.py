"""The expected value of sample information: which missing measurement is worth buying."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from prudent.decisions import Costs
from prudent.decisions.choices import expected_value, priced_objective
from prudent.decisions.quantities import best_quantities
from prudent.distributions import Categorical, Distribution, Mixture, concatenate
from prudent.distributions.lifetime import Lifetime
from prudent.formulas.columns import read_columns
from prudent.models.base import MOST_EXAMPLES
from prudent.numerics.arrays import Bools, Floats, Ints, Labels, row_blocks
from prudent.policy.measurements import Measurements

_COMPONENTS = 12  # of the mixture that stands for all the donors
_QUANTITIES = 13  # the candidate quantities of a row
_BANDWIDTH = 0.06  # of the Gaussian kernel on a measurement's ranks
_EM_STEPS = 30  # few enough to leave the weights spread if the target is out of reach

_Predict = Callable[[pd.DataFrame], Distribution]


@dataclass(frozen=True)
class Imputations:
    """Rows that lack the same measurements, with a prediction for each imputation.

    `completed` and `belief` hold each row once for each of its donors. For classes, `smooth` is a
    second opinion on each row's probabilities, which gets the weight `smooth_share`.
    """

    rows: Ints
    missing: tuple[int, ...]
    donors: Ints
    weights: Floats
    completed: pd.DataFrame
    belief: Distribution
    smooth: Floats | float = 0.0
    smooth_share: float = 0.0

    def averaged(self) -> Distribution:
        """Each row's belief, marginalised over its missing values."""
        belief, shape = self.belief, self.weights.shape
        # A row is flagged only if every one of its imputations is.
        statuses = belief.status.reshape(shape)
        status = np.where((statuses == "ok").any(axis=1), "ok", statuses[:, 0])
        if isinstance(belief, Categorical):
            mean = np.einsum("rd,rdk->rk", self.weights, belief.probabilities.reshape(*shape, -1))
            mean += self.smooth_share * (self.smooth - mean)
            return Categorical(mean, belief.labels, belief.base_rate).with_status(status)
        picks = _at_quantiles(belief.mean().reshape(shape), self.weights, _COMPONENTS)
        even = np.full(_COMPONENTS, 1 / _COMPONENTS)
        mixed: Distribution = Mixture(even, [belief[pick] for pick in picks.T])
        if isinstance(belief, Lifetime):  # so that a choice which rests on the tail is flagged
            known = np.maximum(belief.last_seen, belief.shift)
            mixed = Lifetime(mixed, 0, np.median(known[picks], axis=1))
        return mixed.with_status(status)

    def agreeing_with(self, marginal: Distribution) -> "Imputations":
        """The donors reweighted by EM, so that class probabilities average to `marginal`'s.

        Where a gap is itself evidence about the class, it is evidence about the reading too.
        """
        if not isinstance(self.belief, Categorical) or not isinstance(marginal, Categorical):
            return self
        weights, target = self.weights, marginal.probabilities[self.rows]
        chances = self.belief.probabilities.reshape(*weights.shape, -1) + 1e-12
        for _ in range(_EM_STEPS):
            ratios = target / np.einsum("rd,rdk->rk", weights, chances)
            weights = weights * np.einsum("rk,rdk->rd", ratios, chances)
        return replace(self, weights=weights)


def impute(
    measurements: Measurements, frame: pd.DataFrame, tests: list[int], predict: _Predict
) -> Iterator[Imputations]:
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
            yield Imputations(rows, missing, donors, weights, completed, predict(completed))


def marginal_belief(
    frame: pd.DataFrame, found: list[Imputations], informative: Bools, predict: _Predict
) -> Distribution:
    """The belief, averaged over missing values unless all a row's gaps are `informative`."""
    found = [imputed for imputed in found if not informative[list(imputed.missing)].all()]
    if not found:
        return predict(frame)
    rows = np.concatenate([imputed.rows for imputed in found])
    parts = [concatenate(imputed.averaged() for imputed in found)]
    if len(rest := np.setdiff1d(np.arange(len(frame)), rows)):
        parts.append(predict(frame.iloc[rest]))
    return concatenate(parts)[np.argsort(np.r_[rows, rest])]


def next_tests(
    rows: int,
    found: list[Imputations],
    measurements: Measurements,
    prices: dict[int, float],
    costs: Costs,
    slot_values: dict[str, float],
) -> dict[str, Labels]:
    """The columns `next_test` and `test_value`. `prices` are by position among the measurements."""
    best, value, gain = np.full(rows, None), np.zeros(rows), np.zeros(rows)
    for imputed in found:
        options = _option_costs(imputed, costs, slot_values)
        for place in imputed.missing:
            column = measurements.schema.columns[place]
            readings = measurements.values[imputed.donors, place]
            saving = _saving(imputed, options, readings, ordered=column.kind != "category")
            better = saving - prices[place] > gain[imputed.rows]
            chosen = imputed.rows[better]
            best[chosen], value[chosen] = column.name, saving[better]
            gain[chosen] = saving[better] - prices[place]
    return {"next_test": best, "test_value": value}


def _option_costs(imputed: Imputations, costs: Costs, slot_values: dict[str, float]) -> Floats:
    """The expected cost of each option for each completed row, shape (rows, donors, options)."""
    belief, completed, shape = imputed.belief, imputed.completed, imputed.weights.shape
    if costs.quantity is None:
        # A row that takes a scarce slot deprives another row of it.
        return priced_objective(belief, costs, completed, slot_values, 0.0).reshape(*shape, -1)
    columns = read_columns(costs.inputs, completed, len(belief))
    best = best_quantities(belief, costs.quantity, columns, completed)[0]
    options = best[_at_quantiles(best.reshape(shape), imputed.weights, _QUANTITIES)]
    repeated = np.repeat(options.T, shape[1], axis=1)
    return expected_value(costs.quantity.loss, belief, columns, repeated).T.reshape(*shape, -1)


def _saving(imputed: Imputations, options: Floats, readings: Floats, ordered: bool) -> Floats:
    """How much lower the expected cost is for choosing after the reading, shape (rows,)."""
    weights, after = imputed.weights, options
    before = np.einsum("rd,rdo->ro", weights, options)
    if len(imputed.missing) > 1:
        # The other gaps remain, so costs are kernel-smoothed over the reading. Each donor is
        # left out of its own estimate, or even a useless test would seem to identify it.
        apart = np.sign(readings[:, :, None] - readings[:, None, :])
        if ordered:
            ranks = np.einsum("rde,re->rd", apart, weights) / 2
            near = np.exp(-(((ranks[:, :, None] - ranks[:, None, :]) / _BANDWIDTH) ** 2) / 2)
        else:
            near = (apart == 0).astype(np.float64)
        near *= weights[:, None, :] * (1 - np.eye(weights.shape[1]))
        after = near @ options + 1e-9 * before[:, None, :]
    chosen = after.argmin(axis=2)[..., None]
    default = before.argmin(axis=1)[:, None, None]
    saved = np.take_along_axis(options, default, 2) - np.take_along_axis(options, chosen, 2)
    return np.maximum(np.sum(weights * saved[..., 0], axis=1), 0)


def _at_quantiles(values: Floats, weights: Floats, count: int) -> Ints:
    """The flat positions of each row's values at evenly spaced quantiles, shape (rows, count)."""
    order = np.argsort(values, axis=1)
    reached = np.take_along_axis(weights, order, 1).cumsum(axis=1)
    ranks = (reached[:, None, :] < (np.arange(count)[:, None] + 0.5) / count).sum(axis=2)
    return np.take_along_axis(order, ranks, 1) + values.shape[1] * np.arange(len(values))[:, None]
