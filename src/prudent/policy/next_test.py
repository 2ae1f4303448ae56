"""The expected value of sample information: which missing measurement is worth buying."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from prudent.decisions import Costs
from prudent.decisions.budget_quantities import priced_quantities
from prudent.decisions.choices import expected_value, priced_objective
from prudent.decisions.potential import with_penalties
from prudent.decisions.problems import NamedActions
from prudent.decisions.quantities import tail_costs
from prudent.distributions import Categorical, Distribution, Mixture, concatenate
from prudent.distributions.lifetime import Lifetime
from prudent.formulas.columns import read_columns
from prudent.models.base import MAX_EXAMPLES
from prudent.numerics.arrays import Bools, Floats, Ints, Labels, row_blocks
from prudent.policy.measurements import Measurements
from prudent.prediction import Prediction
from prudent.tables.labels import match_labels

_COMPONENTS = 12  # of the mixture that stands for all the donors
_QUANTITIES = 13  # the candidate quantities of a row
_BANDWIDTH = 0.06  # of the Gaussian kernel on a measurement's ranks
_EM_STEPS = 30  # few enough to leave the weights spread if the target is out of reach

_Predict = Callable[[pd.DataFrame], Prediction]


@dataclass(frozen=True)
class Imputations:
    """Rows that lack the same measurements, with a prediction for each imputation.

    `completed` and `prediction` hold each row once for each of its donors. For classes, `smooth`
    is a second opinion on each row's probabilities, which gets the weight `smooth_share`.
    """

    rows: Ints
    missing: tuple[int, ...]
    donors: Ints
    weights: Floats
    completed: pd.DataFrame
    prediction: Prediction
    smooth: Floats | float = 0.0
    smooth_share: float = 0.0

    def averaged(self, action: object) -> Distribution:
        """Each row's belief under this action, marginalised over its missing values."""
        belief, shape = self.prediction.marginals[action], self.weights.shape
        # A row is flagged only if every one of its imputations is.
        first_plain = (belief.status.reshape(shape) == "ok").argmax(axis=1)
        flagged = belief[first_plain + shape[1] * np.arange(shape[0])]
        if isinstance(belief, Categorical):
            mean = np.einsum("rd,rdk->rk", self.weights, belief.probabilities.reshape(*shape, -1))
            mean += self.smooth_share * (self.smooth - mean)
            return Categorical(mean, belief.labels, belief.base_rate).with_reasons_of(flagged)
        picks = _at_quantiles(belief.mean().reshape(shape), self.weights, _COMPONENTS)
        even = np.full(_COMPONENTS, 1 / _COMPONENTS)
        mixed: Distribution = Mixture(even, [belief[pick] for pick in picks.T])
        if isinstance(belief, Lifetime):  # so that a choice which rests on the tail is flagged
            known = np.maximum(belief.last_seen, belief.shift)
            mixed = Lifetime(mixed, 0, np.median(known[picks], axis=1))
        return mixed.with_reasons_of(flagged)

    def agreeing_with(self, marginal: Distribution) -> "Imputations":
        """The donors reweighted by EM, so that class probabilities average to `marginal`'s.

        Where a gap is itself evidence about the class, it is evidence about the reading too.
        """
        belief = self.prediction.belief()
        if not isinstance(belief, Categorical) or not isinstance(marginal, Categorical):
            return self
        weights, target = self.weights, marginal.probabilities[self.rows]
        chances = belief.probabilities.reshape(*weights.shape, -1) + 1e-12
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
        for block in row_blocks(len(alike), MAX_EXAMPLES):
            rows = alike[block]
            donors, weights = measurements.donors(values[rows], missing)
            completed = measurements.completed(frame.iloc[rows], missing, donors)
            yield Imputations(rows, missing, donors, weights, completed, predict(completed))


def marginal_prediction(
    frame: pd.DataFrame, found: list[Imputations], informative: Bools, predict: _Predict
) -> Prediction:
    """The prediction, averaged over missing values unless all a row's gaps are `informative`."""
    found = [imputed for imputed in found if not informative[list(imputed.missing)].all()]
    if not found:
        return predict(frame)
    rows = np.concatenate([imputed.rows for imputed in found])
    rest = np.setdiff1d(np.arange(len(frame)), rows)
    others = [predict(frame.iloc[rest])] if len(rest) else []
    order, marginals = np.argsort(np.r_[rows, rest]), {}
    for action in found[0].prediction.marginals:
        averaged = concatenate(imputed.averaged(action) for imputed in found)
        parts = [averaged, *(each.marginals[action] for each in others)]
        marginals[action] = concatenate(parts)[order]
    return Prediction(marginals)


def next_tests(
    decided: pd.DataFrame,
    found: list[Imputations],
    measurements: Measurements,
    prices: dict[int, float],
    costs: Costs,
) -> dict[str, Labels]:
    """The columns `next_test` and `test_value`, for the rows that `decide` gave without a test.

    `prices` are by position among the measurements.
    """
    rows = len(decided)
    best, value, gain = np.full(rows, None), np.zeros(rows), np.zeros(rows)
    for imputed in found:
        options = (_quantities if costs.quantity else _actions)(imputed, costs, decided)
        for place in imputed.missing:
            column = measurements.schema.columns[place]
            readings = measurements.values[imputed.donors, place]
            saving = _saving(imputed, options, readings, ordered=column.kind != "category")
            better = saving - prices[place] > gain[imputed.rows]
            chosen = imputed.rows[better]
            best[chosen], value[chosen] = column.name, saving[better]
            gain[chosen] = saving[better] - prices[place]
    return {"next_test": best, "test_value": value}


class _Options(NamedTuple):
    """What a row might do, in tables of shape (rows, donors, options).

    Attributes
    ----------
    objective : what a choice minimises, with the price of any slot or budget that it takes up
    steering : the same, with a penalty on the actions that such a row almost never got
    untested : each row's option without a test, where that is not simply the least on average
    """

    objective: Floats
    steering: Floats
    untested: Ints | None


def _actions(imputed: Imputations, costs: Costs, decided: pd.DataFrame) -> _Options:
    prediction, completed, shape = imputed.prediction, imputed.completed, imputed.weights.shape
    scarcity = decided.attrs["slot_values"], decided.attrs.get("budget_price") or 0.0
    objective = priced_objective(prediction, costs, completed, *scarcity)
    steering = with_penalties(objective, NamedActions(prediction, costs, completed).unsupported)
    untested = None
    if costs.risk or prediction.actions:
        untested = match_labels(decided["action"].iloc[imputed.rows], costs.actions)
    return _Options(objective.reshape(*shape, -1), steering.reshape(*shape, -1), untested)


def _quantities(imputed: Imputations, costs: Costs, decided: pd.DataFrame) -> _Options:
    """The candidates are some of the quantities that would be best after a reading."""
    belief, completed = imputed.prediction.belief(), imputed.completed
    quantity, shape = costs.quantity, imputed.weights.shape
    assert quantity
    price = decided.attrs.get("budget_price") or 0.0
    best = priced_quantities(belief, costs, completed, price)
    candidates = best[_at_quantiles(best.reshape(shape), imputed.weights, _QUANTITIES)]
    untested = None
    if costs.risk:
        candidates = np.column_stack([decided["quantity"].iloc[imputed.rows], candidates])
        untested = np.zeros(shape[0], dtype=np.intp)
    repeated = np.repeat(candidates.T, shape[1], axis=1)
    columns = read_columns(costs.inputs, completed, len(belief))
    objective = expected_value(quantity.loss, belief, columns, repeated)
    if costs.risk:
        tails = np.array([tail_costs(belief, quantity, columns, each) for each in repeated])
        objective = costs.risk.mix(objective, tails)
    if costs.budget:
        objective = objective + price * costs.budget.formulas[0](columns, quantity=repeated)
    objective = objective.T.reshape(*shape, -1)
    return _Options(objective, objective, untested)


def _saving(imputed: Imputations, options: _Options, readings: Floats, ordered: bool) -> Floats:
    """How much lower the objective is for choosing after the reading, shape (rows,)."""
    weights, after = imputed.weights, options.steering
    before = np.einsum("rd,rdo->ro", weights, options.steering)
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
        after = near @ options.steering + 1e-9 * before[:, None, :]
    chosen = after.argmin(axis=2)[..., None]
    untested = before.argmin(axis=1) if options.untested is None else options.untested
    without = np.take_along_axis(options.objective, untested[:, None, None], 2)
    saved = without - np.take_along_axis(options.objective, chosen, 2)
    return np.maximum(np.sum(weights * saved[..., 0], axis=1), 0)


def _at_quantiles(values: Floats, weights: Floats, count: int) -> Ints:
    """The flat positions of each row's values at evenly spaced quantiles, shape (rows, count)."""
    order = np.argsort(values, axis=1)
    reached = np.take_along_axis(weights, order, 1).cumsum(axis=1)
    ranks = (reached[:, None, :] < (np.arange(count)[:, None] + 0.5) / count).sum(axis=2)
    return np.take_along_axis(order, ranks, 1) + values.shape[1] * np.arange(len(values))[:, None]
