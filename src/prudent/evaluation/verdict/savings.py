"""The costs of the decisions, against those of simpler rules and of risk-neutral decisions."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from prudent.decisions import Costs
from prudent.distributions.base import ignore_float_errors
from prudent.errors import CostsError
from prudent.evaluation.verdict.actions import ActionProblem
from prudent.evaluation.verdict.censoring import Bounded, bounded
from prudent.evaluation.verdict.eval_set import EvalSet
from prudent.evaluation.verdict.lags import LaggedOutcomes
from prudent.evaluation.verdict.parts import CostChecks, Saving
from prudent.evaluation.verdict.problem import Problem
from prudent.evaluation.verdict.quantities import QuantityProblem
from prudent.evaluation.verdict.risk import risk_trade_off
from prudent.evaluation.verdict.rules import Rule, SimpleRules
from prudent.evaluation.verdict.tails import allowing_for_tails
from prudent.numerics.arrays import Floats, Labels
from prudent.validation.estimates import FALSE_ALARM_RATE, Z_95, Estimate

_COST_GAP = 0.1  # the share of the forecast cost by which it must be wrong to matter


def check_costs(
    batches: Iterable[EvalSet],
    sample: EvalSet,
    costs: Costs,
    rows: int,
    columns: list[str],
    seed: int,
) -> CostChecks:
    """The batches hold `rows` cases. Simpler rules may read the `columns`."""
    kind = QuantityProblem if costs.quantity else ActionProblem
    problem, lagged = kind(sample, costs.scaled(len(sample), rows)), LaggedOutcomes(sample, columns)
    checks, baselines = problem.check(map(lagged.add, batches), costs)
    savings, size = [], rows * sample.weights.mean()
    for each, chosen in zip(checks.savings, baselines, strict=True):
        found = _saving(problem, chosen, problem.current, size, each.saving)
        savings.append(replace(each, saving=found.estimate, unobserved=found.unobserved))
    overall = bool(costs.columns) or (not sample.of_classes and sample.has_entry)
    for rule in SimpleRules(sample, lagged, seed).all(overall):
        # A rule may have no answer: its rows alone may overspend, or its belief be out of range.
        with suppress(CostsError):
            savings.append(_against_rule(problem, rule))
    cost, kinks = partial(problem.cost, problem.current), partial(problem.kinks, problem.current)
    realised = bounded(sample, cost, kinks, checks.realised)
    observed, possible = cost(sample.completed), problem.possible(problem.current)
    return replace(
        checks,
        realised=allowing_for_tails(realised.estimate, observed, possible, sample, size),
        unobserved=realised.unobserved,
        bounds=realised.bounds,
        savings=tuple(savings),
        risk=risk_trade_off(problem) if costs.risk else None,
        surprising=_surprising(checks, possible, sample, size),
    )


@ignore_float_errors
def _saving(
    problem: Problem,
    baseline: Labels,
    chosen: Labels,
    size: float,
    estimate: Estimate | None = None,
) -> Bounded:
    """A difference of two costs is often known, or bounded, where neither cost is."""

    def saving(outcome: Labels) -> Floats:
        return problem.cost(baseline, outcome) - problem.cost(chosen, outcome)

    found = bounded(
        problem.cases,
        saving,
        lambda: np.concatenate([problem.kinks(baseline), problem.kinks(chosen)]),
        estimate,
    )
    observed = saving(problem.cases.completed)
    possible = problem.possible(baseline) - problem.possible(chosen)
    return found._replace(
        estimate=allowing_for_tails(found.estimate, observed, possible, problem.cases, size)
    )


def _against_rule(whole: Problem, rule: Rule) -> Saving:
    rows, cases = rule.rows, whole.cases
    costs = whole.costs.scaled(len(rows), len(cases))
    problem = whole if len(rows) == len(cases) else type(whole)(cases[rows], costs)
    current = problem.current if costs.coupled else whole.current[rows]
    chosen = type(whole)(problem.cases, costs.without("risk")).choose(rule.belief)
    found = _saving(problem, chosen, current, problem.cases.weights.sum())
    cost = problem.cases.mean(problem.realised(chosen))
    return Saving(rule.words, cost, found.estimate, found.unobserved)


def _surprising(checks: CostChecks, possible: Floats, cases: EvalSet, size: float) -> bool:
    """Whether the gap between realised and forecast cost matters, and is more than chance.

    The gap must be unlikely both by the rows' own spread and by that of the `possible` costs.
    """
    gap = checks.surprise
    if abs(gap.value) <= _COST_GAP * abs(checks.forecast) or not gap.excludes_zero:
        return False
    forecast_error = np.sqrt(cases.mean(cases.scenarios.variance(possible)) / size)
    error = max(forecast_error, (gap.upper - gap.value) / Z_95)
    return bool(abs(gap.value) > special.ndtri(1 - FALSE_ALARM_RATE / 2) * error)
