"""The costs of the decisions, against those of simpler rules and of risk-neutral decisions."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from prudent.decisions import Costs
from prudent.errors import CostsError
from prudent.evaluation.verdict.actions import ActionProblem
from prudent.evaluation.verdict.censoring import Bounded, bounded
from prudent.evaluation.verdict.eval_set import EvalSet
from prudent.evaluation.verdict.history import History
from prudent.evaluation.verdict.parts import CostChecks, Saving
from prudent.evaluation.verdict.problem import Problem
from prudent.evaluation.verdict.quantities import QuantityProblem
from prudent.evaluation.verdict.risk import risk_trade_off
from prudent.evaluation.verdict.rules import Rule, SimpleRules
from prudent.numerics.arrays import Labels
from prudent.validation.estimates import FALSE_ALARM_RATE, Estimate

_COST_GAP = 0.1  # the share of the forecast cost by which it must be wrong to matter
_SIMULATED_ROWS, _FEWEST_DRAWS, _MOST_DRAWS = 20_000, 2, 40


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
    problem, history = kind(sample, costs.scaled(len(sample), rows)), History(sample, columns)
    checks, baselines = problem.check(map(history.add, batches), costs)
    savings = []
    for each, chosen in zip(checks.savings, baselines, strict=True):
        found = _saving(problem, chosen, problem.current, each.saving)
        savings.append(replace(each, saving=found.estimate, unobserved=found.unobserved))
    overall = bool(costs.columns) or (not sample.of_classes and sample.has_entry)
    for rule in SimpleRules(sample, history, seed).all(overall):
        # A rule may have no answer: its rows alone may overspend, or its belief be out of range.
        with suppress(CostsError):
            savings.append(_against_rule(problem, rule))
    cost, kinks = partial(problem.cost, problem.current), partial(problem.kinks, problem.current)
    realised = bounded(sample, cost, kinks, checks.realised)
    return replace(
        checks,
        realised=realised.estimate,
        unobserved=realised.unobserved,
        bounds=realised.bounds,
        savings=tuple(savings),
        risk=risk_trade_off(problem) if costs.risk else None,
        surprising=_surprising(problem, checks, rows, seed),
    )


def _saving(
    problem: Problem, baseline: Labels, chosen: Labels, estimate: Estimate | None = None
) -> Bounded:
    """A difference of two costs is often known, or bounded, where neither cost is."""
    return bounded(
        problem.cases,
        lambda outcome: problem.cost(baseline, outcome) - problem.cost(chosen, outcome),
        lambda: np.concatenate([problem.kinks(baseline), problem.kinks(chosen)]),
        estimate,
    )


def _against_rule(whole: Problem, rule: Rule) -> Saving:
    rows, cases = rule.rows, whole.cases
    costs = whole.costs.scaled(len(rows), len(cases))
    problem = whole if len(rows) == len(cases) else type(whole)(cases[rows], costs)
    current = problem.current if costs.coupled else whole.current[rows]
    chosen = type(whole)(problem.cases, costs.without("risk")).choose(rule.belief)
    found = _saving(problem, chosen, current)
    cost = problem.cases.mean(problem.realised(chosen))
    return Saving(rule.words, cost, found.estimate, found.unobserved)


def _surprising(problem: Problem, checks: CostChecks, rows: int, seed: int) -> bool:
    """Whether the gap between realised and forecast cost matters, and is more than chance.

    Rows that happen to lack a rare, large cost understate the spread, so the gap must also be
    unlikely under the spread that the model itself forecasts.
    """
    cases, gap = problem.cases, checks.surprise
    if abs(gap.value) <= _COST_GAP * abs(checks.forecast) or not gap.excludes_zero:
        return False
    draws = int(np.clip(_SIMULATED_ROWS // len(cases), _FEWEST_DRAWS, _MOST_DRAWS))
    outcomes = cases.belief.sample(draws, np.random.default_rng(seed).spawn(1)[0])
    spread = np.var([problem.cost(problem.current, each) for each in outcomes], axis=0, ddof=1)
    forecast_error = np.sqrt(cases.mean(spread) / (rows * cases.weights.mean()))
    error = max(forecast_error, (gap.upper - gap.value) / special.ndtri(0.975))
    return bool(abs(gap.value) > special.ndtri(1 - FALSE_ALARM_RATE / 2) * error)
