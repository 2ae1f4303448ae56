"""The realised cost of named actions, against baseline rules under the same limits."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from prudent.data import Spill
from prudent.decisions import Costs, allocate, expected_costs
from prudent.decisions.capacity import cheapest
from prudent.evaluation.verdict.classes import gini_by_class
from prudent.evaluation.verdict.eval_set import QUANTILE_LEVELS, EvalSet
from prudent.evaluation.verdict.parts import ActionUse, CostChecks, Sensitivity, ThresholdCurve
from prudent.evaluation.verdict.totals import RunningMeans, cost_checks, cost_columns
from prudent.numerics.arrays import Floats, Ints
from prudent.outcomes import outcome_of
from prudent.phrases import listed, percent


class _ActionCosts(NamedTuple):
    """Each action's cost (rows, actions): as expected, if the best guess were sure, and in fact."""

    expected: Floats
    assumed: Floats
    actual: Floats
    weights: Floats
    blocks: Ints | None


def evaluate_actions(batches: Iterable[EvalSet], sample: EvalSet, costs: Costs) -> CostChecks:
    """Limits hold over all the batches, whose costs wait on disk if they are many."""
    with Spill[_ActionCosts]() as spill:
        rows, totals = 0, np.zeros(len(costs.actions) + 1)
        for cases in batches:
            table = _action_costs(cases, costs)
            spill.append(table)
            rows += len(cases)
            totals += [*cases.weights @ table.actual, cases.weights.sum()]
        chosen = _choose(lambda: (table.expected for table in spill), rows, costs)
        naive = _choose(lambda: (table.assumed for table in spill), rows, costs)
        mix = _constant_mix(totals[:-1] / totals[-1], rows, costs)
        means, uses, start = RunningMeans(), np.zeros((3, len(mix))), 0
        for table in spill:
            part = slice(start, start := start + len(table.weights))
            forecast, realised = (
                _chosen_cost(each, chosen[part]) for each in (table.expected, table.actual)
            )
            baselines = table.actual @ mix, _chosen_cost(table.actual, naive[part])
            means.add(cost_columns(forecast, realised, *baselines), table.weights, table.blocks)
            for use, values in zip(uses, (np.ones(1), forecast, realised), strict=True):
                use += np.bincount(chosen[part], table.weights * values, len(mix))
    with np.errstate(invalid="ignore"):
        figures = np.array([uses[0] / totals[-1], *uses[1:] / uses[0]]).T.tolist()
    point = outcome_of(sample.belief).point_name
    on_sample = _with_scaled_limits(costs, len(sample), rows)
    current = _decide(sample, on_sample)
    return cost_checks(
        costs,
        means,
        (_mix_in_words(mix, costs), f"acting on the {point}"),
        actions=tuple(
            ActionUse(name, *row) for name, row in zip(costs.actions, figures, strict=True)
        ),
        threshold=_threshold_curve(sample, costs, current),
        sensitivity=tuple(
            _sensitivity(sample, current, *change) for change in on_sample.variations()
        ),
    )


def _chosen_cost(table: Floats, chosen: Ints) -> Floats:
    return table[np.arange(len(table)), chosen]


def _action_costs(cases: EvalSet, costs: Costs) -> _ActionCosts:
    expected = expected_costs(cases.belief, costs, cases.data)
    point = outcome_of(cases.belief).point(cases.belief)
    assumed, actual = (costs.matrix(each, cases.data) for each in (point, cases.outcome))
    return _ActionCosts(expected, assumed, actual, cases.weights, cases.blocks)


def _choose(batches: Callable[[], Iterable[Floats]], rows: int, costs: Costs) -> Ints:
    if costs.limits(rows):
        return allocate(batches, rows, costs).chosen
    narrow = np.min_scalar_type(len(costs.actions))
    return np.concatenate([cheapest(each + costs.surcharges).astype(narrow) for each in batches()])


def _decide(cases: EvalSet, costs: Costs) -> Ints:
    expected = expected_costs(cases.belief, costs, cases.data)
    return _choose(lambda: [expected], len(cases), costs)


def _with_scaled_limits(costs: Costs, rows: int, among: int) -> Costs:
    """The costs with limits that give a sample its proportion of the slots."""
    limits = {name: -(-slots * rows // among) for name, slots in costs.limits(among).items()}
    return costs.with_limits(limits) if limits else costs


def _constant_mix(mean_costs: Floats, rows: int, costs: Costs) -> Floats:
    """The mix of actions that costs least without a look at the rows: the cheapest fill first."""
    limits = costs.limits(rows)
    order = np.argsort(mean_costs + costs.surcharges, kind="stable")
    filled = np.minimum(np.cumsum([limits.get(costs.actions[at], rows) for at in order]), rows)
    return np.diff(filled, prepend=0)[np.argsort(order)] / rows


def _mix_in_words(mix: Floats, costs: Costs) -> str:
    main, *others = (at for at in np.argsort(-mix, kind="stable") if mix[at])
    parts = [f"a random {percent(mix[at])} given '{costs.actions[at]}'" for at in others]
    exceptions = f" (but for {listed(parts)})" if parts else ""
    return f"always choosing '{costs.actions[main]}'{exceptions}"


def _sensitivity(sample: EvalSet, current: Ints, change: str, costs: Costs) -> Sensitivity:
    chosen, actual = _decide(sample, costs), costs.matrix(sample.outcome, sample.data)
    mean_costs = sample.weights @ actual / sample.weights.sum()
    shares = np.bincount(chosen, sample.weights, len(mean_costs)) / sample.weights.sum()
    cost = sample.mean(_chosen_cost(actual, chosen))
    return Sensitivity(
        change,
        changed=sample.mean(chosen != current),
        shares=dict(zip(costs.actions, shares.tolist(), strict=True)),
        quantity=None,
        cost=cost,
        saving=float(mean_costs @ _constant_mix(mean_costs, len(sample), costs)) - cost,
        regret=sample.mean(_chosen_cost(actual, current)) - cost,
    )


def _threshold_curve(sample: EvalSet, costs: Costs, current: Ints) -> ThresholdCurve:
    table = _action_costs(sample, costs)

    def best_if(outcome: Floats) -> Ints:
        return cheapest(costs.matrix(outcome, sample.data) + costs.surcharges)

    if sample.of_classes:
        belief, index = sample.classes, _costliest_to_miss(sample, table)
        label, thresholds = belief.labels[index], np.linspace(0, 1, 101)
        others = np.where(np.arange(len(belief.labels)) == index, -1, belief.probabilities)
        above = best_if(np.full(len(sample), label))
        below = best_if(belief.labels[others.argmax(axis=1)])
        rules = [np.where(belief.probabilities[:, index] >= t, above, below) for t in thresholds]
        axis = f"probability of {label}"
        rule = f"Act as if the outcome were {label} once its probability reaches the threshold."
    else:
        thresholds, axis = QUANTILE_LEVELS.copy(), "quantile level"
        rules = [best_if(values) for values in sample.belief.quantiles(thresholds).T]
        rule = "Act as if the outcome were sure to be its quantile at this level."
    forecast, realised = (
        np.array([sample.mean(_chosen_cost(each, chosen)) for chosen in rules])
        for each in (table.expected, table.actual)
    )
    policy = sample.mean(_chosen_cost(table.actual, current))
    return ThresholdCurve(axis, rule, thresholds, forecast, realised, policy)


def _costliest_to_miss(sample: EvalSet, table: _ActionCosts) -> int:
    """The class whose rows have the most at stake between their best action and their worst."""
    stakes = np.bincount(sample.codes, sample.weights * np.ptp(table.actual, axis=1))
    rows = np.bincount(sample.codes, sample.weights)
    present = np.flatnonzero(rows)
    # With equal stakes, people set a threshold on the most uncertain class, or on the rarer of two.
    keys = rows[present], -gini_by_class(sample)[present], -stakes[present] / rows[present]
    return int(present[np.lexsort(np.array(keys, dtype=np.float32))[0]])
