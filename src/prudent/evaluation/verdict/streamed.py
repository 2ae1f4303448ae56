"""The sums of the costs over every row, for a table that is longer than the verdict's sample."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from prudent.data import Spill
from prudent.data.dataset import take
from prudent.decisions import Costs, allocation_table
from prudent.decisions.capacity import cheapest
from prudent.decisions.problems import Choice, NamedActions, Rule
from prudent.decisions.problems.actions import chosen_entries
from prudent.decisions.problems.constant_mix import constant_mix, mix_in_words
from prudent.evaluation.ties import allocate_shuffled
from prudent.evaluation.verdict.detection import RareClass
from prudent.evaluation.verdict.eval_set import EvalSet
from prudent.evaluation.verdict.parts import ActionUse
from prudent.evaluation.verdict.pricing import pricing_of
from prudent.evaluation.verdict.totals import RunningMeans
from prudent.numerics.arrays import Floats, Ints
from prudent.outcomes import outcome_of

# Under limits, counted rows are cut into equal parts: single cases, unless they outnumber both.
_MOST_PARTS, _PARTS_PER_ROW = 200_000, 10


class _ActionCosts(NamedTuple):
    """Each action's cost as `expected` and as `actual`, shaped (rows, actions).

    `objective` and `assumed` are for `allocate`: the model's, and if its point forecast were sure.
    `marks` are as `RareClass` gives them.
    """

    expected: Floats
    objective: Floats
    assumed: Floats
    actual: Floats
    marks: Ints | None
    weights: Floats
    blocks: Ints | None
    counts: Floats | None


class CostSums:
    """Running means of the costs and savings, and totals by action.

    `marked[rare, unusual, action]` is the weight of the rows that got each action, by whether they
    are of the rare class, and whether that action is not the one for the commonest class.
    """

    def __init__(self, actions: int) -> None:
        self.means, self._uses = RunningMeans(), np.zeros((3, actions))
        self.marked = np.zeros((2, 2, actions))

    def add(
        self,
        rows: EvalSet | _ActionCosts,
        chosen: Choice,
        forecast: Floats,
        realised: Floats,
        rules: list[Floats],
        marks: Ints | None = None,
    ) -> None:
        columns = {"forecast": forecast, "realised": realised, "surprise": realised - forecast}
        columns |= {f"rule {at}": cost - realised for at, cost in enumerate(rules)}
        if actions := self._uses.shape[1]:
            for use, values in zip(self._uses, (np.ones(1), forecast, realised), strict=True):
                use += np.bincount(chosen, rows.weights * values, actions)
        else:
            columns["quantity"] = chosen
        if marks is not None:
            rare, usual = marks.T
            np.add.at(self.marked, (rare, 1 * (chosen != usual), chosen), rows.weights)
        self.means.add(columns, rows.weights, rows.blocks)

    def action_uses(self, names: list[str]) -> tuple[ActionUse, ...]:
        weights, *costs = self._uses
        with np.errstate(invalid="ignore"):
            figures = np.array([weights / weights.sum(), *costs / weights]).T.tolist()
        return tuple(ActionUse(name, *row) for name, row in zip(names, figures, strict=True))


def sums_over_batches(
    batches: Iterable[EvalSet], costs: Costs, constant: Rule, rare: RareClass | None
) -> tuple[CostSums, Rule]:
    """With the savings over the best constant and the point forecast, and that constant."""
    if not costs.quantity:
        return _of_actions(batches, costs, rare)
    sums = CostSums(0)
    for cases in batches:
        pricing = pricing_of(cases, costs)
        problem, chosen = pricing.problem, pricing.problem.choice
        others = problem.as_if(np.asarray(constant.constant)), problem.point_rule().chosen
        paid = [pricing.realised(each) for each in (chosen, *others)]
        sums.add(cases, chosen, problem.expected(chosen), paid[0], paid[1:])
    return sums, constant


def _of_actions(
    batches: Iterable[EvalSet], costs: Costs, rare: RareClass | None
) -> tuple[CostSums, Rule]:
    """Limits hold over all the batches, whose costs wait on disk if they are many."""
    with Spill[_ActionCosts]() as spill:
        rows, size, weight = 0, 0, 0.0
        totals, uses = np.zeros((2, len(costs.actions)))
        for cases in batches:
            problem = NamedActions(cases.prediction, costs, cases.data)
            spill.append(table := _action_costs(cases, problem, rare))
            rows, size, weight = (
                rows + len(cases),
                size + cases.size(),
                weight + cases.weights.sum(),
            )
            totals += cases.weights @ table.actual
            uses += cases.rows.cases @ problem.uses
        mix = constant_mix(totals / weight, uses / size, size, costs)
        tables: Callable[[], Iterable[_ActionCosts]] = lambda: spill  # noqa: E731
        if size != rows and costs.coupled:
            rows = min(size, max(_MOST_PARTS, _PARTS_PER_ROW * rows))
            tables = partial(_equal_parts, spill, rows, size)
        scaled = costs.scaled(rows, size)
        chosen = _choose(lambda: (table.objective for table in tables()), rows, scaled)
        naive = _choose(lambda: (table.assumed for table in tables()), rows, scaled)
        sums, start = CostSums(len(mix)), 0
        for table in tables():
            part = slice(start, start := start + len(table.weights))
            forecast = chosen_entries(table.expected, chosen[part])
            realised = chosen_entries(table.actual, chosen[part])
            rules = [table.actual @ mix, chosen_entries(table.actual, naive[part])]
            sums.add(table, chosen[part], forecast, realised, rules, table.marks)
    return sums, Rule(mix_in_words(mix, costs), mix[None])


def _action_costs(cases: EvalSet, problem: NamedActions, rare: RareClass | None) -> _ActionCosts:
    costs, point = problem.costs, outcome_of(cases.belief).point(cases.belief)
    return _ActionCosts(
        problem.expected_costs,
        problem.table,
        allocation_table(costs.matrix(point, cases.data), costs, cases.data),
        cases.realised(partial(costs.matrix, data=cases.data)),
        rare.marks(cases) if rare else None,
        cases.weights,
        cases.blocks,
        cases.counts,
    )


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


def _choose(batches: Callable[[], Iterable[Floats]], rows: int, costs: Costs) -> Ints:
    if costs.coupled:
        return allocate_shuffled(batches, rows, costs)
    narrow = np.min_scalar_type(len(costs.actions))
    return np.concatenate([cheapest(each + costs.surcharges).astype(narrow) for each in batches()])
