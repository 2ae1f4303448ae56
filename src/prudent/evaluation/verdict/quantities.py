"""The realised cost of chosen quantities, against a constant and the mean forecast."""

from collections import deque
from collections.abc import Iterable

import numpy as np

from prudent.decisions import Costs
from prudent.decisions.allowed import Allowed
from prudent.decisions.choices import expected_value
from prudent.decisions.quantities import best_quantities, tail_costs
from prudent.distributions import Distribution, PointMass
from prudent.evaluation.ties import decide_shuffled
from prudent.evaluation.verdict.eval_set import QUANTILE_LEVELS, EvalSet
from prudent.evaluation.verdict.parts import CostChecks, Quantities, Sensitivity, ThresholdCurve
from prudent.evaluation.verdict.problem import Problem
from prudent.evaluation.verdict.totals import RunningMeans, cost_checks, cost_columns, net
from prudent.formulas.columns import require_finite
from prudent.numerics.arrays import Floats
from prudent.phrases import number


class QuantityProblem(Problem):
    """An evaluation set under costs that choose a quantity."""

    def __init__(self, cases: EvalSet, costs: Costs) -> None:
        super().__init__(cases, costs)
        assert costs.quantity
        self.quantity = costs.quantity
        self._allowed = Allowed.from_bounds(
            self.quantity.bounds, self.columns, len(cases), cases.data
        )

    def choose(self, belief: Distribution) -> Floats:
        return self.best(belief)[0]

    def tails(self, chosen: Floats) -> Floats:
        return tail_costs(self.cases.belief, self.quantity, self.columns, chosen)

    def kinks(self, chosen: Floats) -> Floats:
        return np.concatenate([[chosen], self._kinks_of(self.quantity.loss, quantity=chosen)])

    def best(self, belief: Distribution) -> tuple[Floats, Floats]:
        if self.costs.budget:
            choices = decide_shuffled(belief, self.costs, self.cases.data)
            return choices["quantity"].to_numpy(), choices["expected_cost"].to_numpy()
        return best_quantities(belief, self.quantity, self.columns, self.cases.data)

    def nearest(self, wanted: Floats | float) -> Floats:
        with np.errstate(invalid="ignore"):
            return self._allowed.nearest(np.broadcast_to(wanted, len(self.cases)), np.rint)

    def cost(self, chosen: Floats, outcome: Floats) -> Floats:
        values = self.quantity.loss(self.columns, quantity=chosen, outcome=outcome)
        return np.broadcast_to(values, len(self.cases))

    def mean_cost(self, chosen: Floats) -> float:
        return self.cases.mean(self.realised(chosen))

    def best_constant(self, chosen: Floats) -> float:
        """The best constant in hindsight, by a grid search that is refined around its minimum."""
        levels = np.linspace(0, 1, 25)
        grid = np.unique(np.quantile([self.cases.completed, chosen], levels, axis=1))
        for _ in range(5):
            tried = np.array([self._cost_within_budget(self.nearest(value)) for value in grid])
            at = int(np.where(np.isfinite(tried), tried, np.inf).argmin())
            best, ends = grid[at], grid[[max(at - 1, 0), min(at + 1, len(grid) - 1)]]
            grid = np.unique(np.linspace(best, ends, 6))
        allowed = self.nearest(best)
        return float(allowed[0] if np.ptp(allowed) == 0 else best)

    def _cost_within_budget(self, chosen: Floats) -> float:
        budget = self.costs.budget
        if budget and np.sum(budget.formulas[0](self.columns, quantity=chosen)) > budget.most:
            return np.inf
        return self.mean_cost(chosen)

    def check(self, batches: Iterable[EvalSet], costs: Costs) -> tuple[CostChecks, list[Floats]]:
        """The constant is chosen on the sample. A budget is shared out on the sample alone."""
        sample, means = self.cases, RunningMeans()
        self.current, expected = self.best(sample.belief)
        constant = self.best_constant(self.current)
        baselines = self._baselines(constant)
        if costs.budget:
            deque(batches, maxlen=0)
        for cases in [sample] if costs.budget else batches:
            if cases is sample:
                columns = self._cost_columns(self.current, expected, baselines)
            else:
                batch = QuantityProblem(cases, costs)
                columns = batch._cost_columns(*batch.best(cases.belief), batch._baselines(constant))
            means.add(columns, cases.weights, cases.blocks)
        shares, edges = np.histogram(
            self.current, 30, weights=sample.weights / sample.weights.sum()
        )
        checks = cost_checks(
            costs,
            means,
            (f"always choosing {number(constant)}", "acting on the mean forecast"),
            quantities=Quantities(means.estimate("quantity").value, edges, shares),
            threshold=_threshold_curve(self, self.current),
            sensitivity=tuple(
                _sensitivity(sample, self.current, *change) for change in self.costs.variations()
            ),
        )
        return checks, baselines

    def _baselines(self, constant: float) -> list[Floats]:
        neutral = QuantityProblem(self.cases, self.costs.without("risk"))
        return [self.nearest(constant), neutral.choose(PointMass(self.cases.belief.mean()))]

    def _cost_columns(
        self, chosen: Floats, forecast: Floats, baselines: list[Floats]
    ) -> dict[str, Floats]:
        what, data = f"The cost {self.quantity.loss.text!r}", self.cases.data
        paid = (require_finite(self.realised(each), what, data) for each in (chosen, *baselines))
        return cost_columns(forecast, *paid) | {"quantity": chosen}


def _sensitivity(sample: EvalSet, current: Floats, change: str, costs: Costs) -> Sensitivity:
    problem = QuantityProblem(sample, costs)
    # Scaling a loss that is one formula moves no choice, and searching again is slow.
    chosen = problem.best(sample.belief)[0] if problem.quantity.slopes else current
    cost = problem.mean_cost(chosen)
    return Sensitivity(
        change,
        changed=sample.mean(chosen != current),
        shares={},
        quantity=sample.mean(chosen),
        cost=cost,
        saving=net(problem.mean_cost(problem.nearest(problem.best_constant(chosen))), cost),
        regret=net(problem.mean_cost(current), cost),
    )


def _threshold_curve(problem: QuantityProblem, current: Floats) -> ThresholdCurve:
    cases, loss = problem.cases, problem.quantity.loss
    rules = [problem.nearest(values) for values in cases.belief.quantiles(QUANTILE_LEVELS).T]
    forecast = expected_value(loss, cases.belief, problem.columns, np.array(rules))
    return ThresholdCurve(
        "quantile level",
        "Choose each row's quantile at this level.",
        QUANTILE_LEVELS.copy(),
        forecast=np.array([cases.mean(each) for each in forecast]),
        realised=np.array([problem.mean_cost(each) for each in rules]),
        policy=problem.mean_cost(current),
    )
