"""The realised cost of named actions, against baseline rules under the same limits."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from prudent.data import Spill
from prudent.data.dataset import take
from prudent.decisions import Costs, allocate, expected_costs
from prudent.decisions.capacity import cheapest
from prudent.decisions.formula import Formula
from prudent.distributions import Distribution
from prudent.evaluation.verdict.classes import gini_by_class
from prudent.evaluation.verdict.eval_set import QUANTILE_LEVELS, EvalSet
from prudent.evaluation.verdict.parts import ActionUse, CostChecks, Sensitivity, ThresholdCurve
from prudent.evaluation.verdict.problem import Problem
from prudent.evaluation.verdict.totals import RunningMeans, cost_checks, cost_columns
from prudent.numerics.arrays import Floats, Ints, Labels
from prudent.outcomes import outcome_of
from prudent.phrases import listed, percent

# Under limits, counted rows are cut into equal parts: single cases, unless they outnumber both.
_MOST_PARTS, _PARTS_PER_ROW = 200_000, 10


class _ActionCosts(NamedTuple):
    """Each action's cost (rows, actions): as expected, if the best guess were sure, and in fact."""

    expected: Floats
    assumed: Floats
    actual: Floats
    weights: Floats
    blocks: Ints | None
    counts: Floats | None


class ActionProblem(Problem):
    """A choice is each row's action by position, or one random mix of them, shaped (1, actions)."""

    def choose(self, belief: Distribution) -> Ints:
        expected = expected_costs(belief, self.costs, self.cases.data)
        return _choose(lambda: [expected], len(self.cases), self.costs)

    def cost(self, chosen: Labels, outcome: Labels) -> Floats:
        table = self.costs.matrix(outcome, self.cases.data)
        return table @ chosen[0] if chosen.ndim > 1 else _chosen_cost(table, chosen)

    def kinks(self, chosen: Labels) -> Floats:
        formulas = [action.cost for action in self.costs.named if isinstance(action.cost, Formula)]
        return np.concatenate(list(map(self._kinks_of, formulas)))

    def check(self, batches: Iterable[EvalSet], costs: Costs) -> tuple[CostChecks, list[Labels]]:
        """Limits hold over all the batches, whose costs wait on disk if they are many."""
        with Spill[_ActionCosts]() as spill:
            rows, size, totals = 0, 0, np.zeros(len(costs.actions) + 1)
            for cases in batches:
                spill.append(table := _action_costs(cases, costs))
                rows, size = rows + len(cases), size + cases.size()
                totals += [*cases.weights @ table.actual, cases.weights.sum()]
            mix = _constant_mix(totals[:-1] / totals[-1], size, costs)
            tables: Callable[[], Iterable[_ActionCosts]] = lambda: spill  # noqa: E731
            if size != rows and costs.limits(size):
                rows = min(size, max(_MOST_PARTS, _PARTS_PER_ROW * rows))
                tables = partial(_equal_parts, spill, rows, size)
            means, uses = _sums(tables, rows, scaled(costs, rows, size), mix)
        sample, kind = self.cases, outcome_of(self.cases.belief)
        checks = cost_checks(
            costs,
            means,
            (_mix_in_words(mix, costs), f"acting on the {kind.point_name}"),
            actions=uses,
            threshold=_threshold_curve(sample, costs, self.current),
            sensitivity=tuple(
                _sensitivity(sample, self.current, *change) for change in self.costs.variations()
            ),
        )
        assumed = costs.matrix(kind.point(sample.belief), sample.data)
        return checks, [mix[None], _choose(lambda: [assumed], len(sample), self.costs)]


def _sums(
    tables: Callable[[], Iterable[_ActionCosts]], rows: int, costs: Costs, mix: Floats
) -> tuple[RunningMeans, tuple[ActionUse, ...]]:
    chosen = _choose(lambda: (table.expected for table in tables()), rows, costs)
    naive = _choose(lambda: (table.assumed for table in tables()), rows, costs)
    means, uses, start = RunningMeans(), np.zeros((3, len(mix))), 0
    for table in tables():
        part = slice(start, start := start + len(table.weights))
        forecast, realised = (_chosen_cost(t, chosen[part]) for t in (table.expected, table.actual))
        baselines = table.actual @ mix, _chosen_cost(table.actual, naive[part])
        means.add(cost_columns(forecast, realised, *baselines), table.weights, table.blocks)
        for use, values in zip(uses, (np.ones(1), forecast, realised), strict=True):
            use += np.bincount(chosen[part], table.weights * values, len(mix))
    with np.errstate(invalid="ignore"):
        figures = np.array([uses[0] / uses[0].sum(), *uses[1:] / uses[0]]).T.tolist()
    return means, tuple(ActionUse(a, *row) for a, row in zip(costs.actions, figures, strict=True))


def _equal_parts(tables: Iterable[_ActionCosts], parts: int, size: int) -> Iterator[_ActionCosts]:
    """Systematic sampling of `size` cases, so that a limit can fall within a row's count."""
    seen = 0.0
    for table in tables:
        assert table.counts is not None
        reached = seen + np.r_[0, np.cumsum(table.counts)]
        seen = reached[-1]
        repeats = np.diff(np.floor(reached / size * parts + 0.5)).astype(np.intp)
        rows = np.repeat(np.arange(len(repeats)), repeats)
        each = table._replace(weights=table.weights / table.counts * (size / parts))
        yield _ActionCosts(*(take(values, rows) for values in each))


def _chosen_cost(table: Floats, chosen: Ints) -> Floats:
    return table[np.arange(len(table)), chosen]


def _action_costs(cases: EvalSet, costs: Costs) -> _ActionCosts:
    expected = expected_costs(cases.belief, costs, cases.data)
    assumed = costs.matrix(outcome_of(cases.belief).point(cases.belief), cases.data)
    actual = cases.realised(partial(costs.matrix, data=cases.data))
    return _ActionCosts(expected, assumed, actual, cases.weights, cases.blocks, cases.counts)


def _choose(batches: Callable[[], Iterable[Floats]], rows: int, costs: Costs) -> Ints:
    if costs.limits(rows):
        return allocate(batches, rows, costs).chosen
    narrow = np.min_scalar_type(len(costs.actions))
    return np.concatenate([cheapest(each + costs.surcharges).astype(narrow) for each in batches()])


def scaled(costs: Costs, rows: int, among: int) -> Costs:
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
    chosen = ActionProblem(sample, costs).current
    actual = sample.realised(partial(costs.matrix, data=sample.data))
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
