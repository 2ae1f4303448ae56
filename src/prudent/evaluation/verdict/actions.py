"""The realised cost of named actions, against baseline rules under the same limits."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from prudent.data import Spill
from prudent.data.dataset import take
from prudent.decisions import Costs, expected_costs
from prudent.decisions.capacity import cheapest
from prudent.decisions.choices import action_tails, allocation_table, objectives
from prudent.distributions import Distribution
from prudent.distributions.base import weighted
from prudent.evaluation.ties import allocate_shuffled
from prudent.decisions.problems.constant_mix import constant_mix, mix_in_words
from prudent.evaluation.verdict.eval_set import EvalSet
from prudent.evaluation.verdict.parts import ActionUse, CostChecks, Sensitivity
from prudent.evaluation.verdict.problem import Problem
from prudent.evaluation.verdict.thresholds import threshold_curve
from prudent.evaluation.verdict.totals import RunningMeans, cost_checks, cost_columns, net
from prudent.formulas.formula import Formula
from prudent.numerics.arrays import Floats, Ints, Labels
from prudent.outcomes import outcome_of

# Under limits, counted rows are cut into equal parts: single cases, unless they outnumber both.
_MOST_PARTS, _PARTS_PER_ROW = 200_000, 10


class _ActionCosts(NamedTuple):
    """Each action's cost as `expected` and as `actual`, shaped (rows, actions).

    `objective` and `assumed` are for `allocate`: the model's, and if its point forecast were sure.
    """

    expected: Floats
    objective: Floats
    assumed: Floats
    actual: Floats
    weights: Floats
    blocks: Ints | None
    counts: Floats | None


class ActionProblem(Problem):
    """A choice is each row's action by position, or one random mix of them, shaped (1, actions)."""

    def choose(self, belief: Distribution) -> Ints:
        _, objective = objectives(belief, self.costs, self.cases.data)
        table = allocation_table(objective, self.costs, self.cases.data)
        return _choose(lambda: [table], len(self.cases), self.costs)

    def tails(self, chosen: Labels) -> Floats:
        rows = self.cases.belief, self.costs, self.cases.data
        return _chosen_cost(action_tails(*rows, expected_costs(*rows)), chosen)

    def cost(self, chosen: Labels, outcome: Labels) -> Floats:
        return _chosen_cost(self._table(outcome), chosen)

    def possible(self, chosen: Labels) -> Floats:
        return np.array([_chosen_cost(table, chosen) for table in self._possible_tables])

    @cached_property
    def _possible_tables(self) -> list[Floats]:
        return list(map(self._table, self.cases.scenarios.outcomes))

    def _table(self, outcome: Labels) -> Floats:
        if self.cases.of_classes:
            return self.costs.matrix(outcome, self.cases.data)
        # Unlike `Costs.matrix`, this lets a cost overflow at the far outcomes that bound it.
        values = (each(self.columns, outcome=outcome) for each in self._formulas)
        return np.column_stack([np.broadcast_to(each, len(outcome)) for each in values])

    @property
    def _formulas(self) -> list[Formula]:
        return [formula for action in self.costs.named for formula in action.formulas]

    def kinks(self, chosen: Labels) -> Floats:
        return np.concatenate(list(map(self._kinks_of, self._formulas)))

    def check(self, batches: Iterable[EvalSet], costs: Costs) -> tuple[CostChecks, list[Labels]]:
        """Limits hold over all the batches, whose costs wait on disk if they are many."""
        with Spill[_ActionCosts]() as spill:
            rows, size, totals = 0, 0, np.zeros(len(costs.actions) + 1)
            uses = np.zeros(len(costs.actions))
            for cases in batches:
                spill.append(table := _action_costs(cases, costs))
                rows, size = rows + len(cases), size + cases.size()
                totals += [*cases.weights @ table.actual, cases.weights.sum()]
                uses += _total_uses(cases, costs)
            mix = constant_mix(totals[:-1] / totals[-1], uses / size, size, costs)
            tables: Callable[[], Iterable[_ActionCosts]] = lambda: spill  # noqa: E731
            if size != rows and costs.coupled:
                rows = min(size, max(_MOST_PARTS, _PARTS_PER_ROW * rows))
                tables = partial(_equal_parts, spill, rows, size)
            means, actions = _sums(tables, rows, costs.scaled(rows, size), mix)
        sample, kind = self.cases, outcome_of(self.cases.belief)
        checks = cost_checks(
            costs,
            means,
            (mix_in_words(mix, costs), f"acting on the {kind.point_name}"),
            actions=actions,
            threshold=threshold_curve(sample, costs, self.current),
            sensitivity=tuple(
                _sensitivity(sample, self.current, *change) for change in self.costs.variations()
            ),
        )
        assumed = _assumed(sample, costs)
        return checks, [mix[None], _choose(lambda: [assumed], len(sample), self.costs)]


def _sums(
    tables: Callable[[], Iterable[_ActionCosts]], rows: int, costs: Costs, mix: Floats
) -> tuple[RunningMeans, tuple[ActionUse, ...]]:
    chosen = _choose(lambda: (table.objective for table in tables()), rows, costs)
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


def _chosen_cost(table: Floats, chosen: Labels) -> Floats:
    if chosen.ndim > 1:
        return weighted(chosen, table).sum(axis=1)
    return table[np.arange(len(table)), chosen]


def _action_costs(cases: EvalSet, costs: Costs) -> _ActionCosts:
    expected, objective = objectives(cases.belief, costs, cases.data)
    tables = expected, allocation_table(objective, costs, cases.data), _assumed(cases, costs)
    actual = cases.realised(partial(costs.matrix, data=cases.data))
    return _ActionCosts(*tables, actual, cases.weights, cases.blocks, cases.counts)


def _assumed(cases: EvalSet, costs: Costs) -> Floats:
    point = outcome_of(cases.belief).point(cases.belief)
    return allocation_table(costs.matrix(point, cases.data), costs, cases.data)


def _total_uses(cases: EvalSet, costs: Costs) -> Floats:
    """What each action would use of the budget, if all the cases took it; 0 with no budget."""
    count = len(costs.actions)
    uses = allocation_table(np.zeros((len(cases), count)), costs, cases.data)[:, -count:]
    return uses.sum(axis=0) if cases.counts is None else cases.counts @ uses


def _choose(batches: Callable[[], Iterable[Floats]], rows: int, costs: Costs) -> Ints:
    if costs.coupled:
        return allocate_shuffled(batches, rows, costs)
    narrow = np.min_scalar_type(len(costs.actions))
    return np.concatenate([cheapest(each + costs.surcharges).astype(narrow) for each in batches()])


def _sensitivity(sample: EvalSet, current: Ints, change: str, costs: Costs) -> Sensitivity:
    chosen = ActionProblem(sample, costs).current
    actual = sample.realised(partial(costs.matrix, data=sample.data))
    mean_costs = sample.weights @ actual / sample.weights.sum()
    shares = np.bincount(chosen, sample.weights, len(mean_costs)) / sample.weights.sum()
    cost = sample.mean(_chosen_cost(actual, chosen))
    mix = constant_mix(mean_costs, _total_uses(sample, costs) / len(sample), len(sample), costs)
    return Sensitivity(
        change,
        changed=sample.mean(chosen != current),
        shares=dict(zip(costs.actions, shares.tolist(), strict=True)),
        quantity=None,
        cost=cost,
        saving=net(float(mean_costs @ mix), cost),
        regret=net(sample.mean(_chosen_cost(actual, current)), cost),
    )
