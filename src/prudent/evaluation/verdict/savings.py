"""The costs of the decisions, against those of simpler rules and of other costs."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy import special

from prudent.decisions import Costs
from prudent.decisions.guarantees import Outcomes
from prudent.decisions.problems import Rule
from prudent.errors import CostsError
from prudent.evaluation.observations import RowValues
from prudent.evaluation.verdict.cost_totals import CostTotals
from prudent.evaluation.verdict.eval_set import EvalSet
from prudent.evaluation.verdict.lags import LaggedOutcomes
from prudent.evaluation.verdict.leaks import columns_that_tell
from prudent.evaluation.verdict.parts import (
    CostChecks,
    GuaranteeCheck,
    Quantities,
    Saving,
    Sensitivity,
)
from prudent.evaluation.verdict.pricing import Pricing
from prudent.evaluation.verdict.risk import risk_trade_off
from prudent.evaluation.verdict.rules import BeliefRule, SimpleRules
from prudent.validation.estimates import FALSE_ALARM_RATE, Estimate

_COST_GAP = 0.1  # the share of the forecast cost by which it must be wrong to matter


def check_costs(sums: CostTotals, seed: int) -> CostChecks:
    """Once every batch has been added to the sums."""
    pricing, costs = sums.pricing, sums.costs
    sample, problem = pricing.cases, pricing.problem
    forecast, paid = problem.expected(problem.choice), pricing.values(problem.choice)
    assert paid.possible is not None
    gaps = RowValues(paid.values - forecast, paid.possible - forecast, paid.chances)
    surprise = sums.amount("surprise", replace(gaps, instability=paid.instability))
    realised, expected = sums.amount("realised", paid), sums.mean("forecast").value
    savings = [_saving_over(pricing, rule, sums) for rule in sums.rules]
    sampled = len(sample) < sums.size
    if sampled:
        savings = [replace(each, cost=realised.value + each.saving.value) for each in savings]
    savings += _learnt_savings(pricing, sums.lagged, sampled, seed)
    bounds = None if paid.bounds is None else tuple(map(sample.mean, paid.bounds))
    threshold, response = pricing.curves()
    return CostChecks(
        description=tuple(costs.describe()),
        forecast=expected,
        realised=realised,
        surprise=surprise,
        savings=tuple(savings),
        actions=sums.action_uses(),
        quantities=_quantities(pricing, sums) if costs.quantity else None,
        threshold=threshold,
        response=response,
        sensitivity=tuple(_sensitivity(pricing, *each) for each in problem.costs.variations()),
        risk=risk_trade_off(pricing) if costs.risk else None,
        surprising=_surprising(surprise, expected, paid, sample, sums.size),
        unobserved=sample.rows.unobserved(paid) if bounds else 0.0,
        bounds=(bounds[0], bounds[1]) if bounds else None,
        detection=sums.rare.detection() if sums.rare else None,
        matrix=costs.as_matrix(),
        guarantees=tuple(_guarantees(pricing)),
        guarantee_price=_guarantee_price(pricing) if costs.guarantees else None,
        leaks=tuple(columns_that_tell(sample, costs)),
    )


def _saving_over(pricing: Pricing, rule: Rule, sums: CostTotals | None = None) -> Saving:
    rows, found = pricing.cases.rows, pricing.values(rule.chosen, less=pricing.problem.choice)
    saving = sums.amount(rule.words, found) if sums else rows.estimate(found)
    cost = pricing.mean_cost(rule.chosen)
    return Saving(rule.words, cost, saving, rows.unobserved(found), rule.attainable)


def _learnt_savings(
    pricing: Pricing, lagged: LaggedOutcomes, sampled: bool, seed: int
) -> Iterator[Saving]:
    cases = pricing.cases
    for name, belief in cases.baselines.items():
        chosen = pricing.problem.believing(belief).choice
        yield _saving_over(pricing, Rule(f"{name} with its own safety stock", chosen))
    if not cases.learns_rules:
        return
    overall = bool(pricing.problem.costs.columns) or (not cases.of_classes and cases.has_entry)
    for rule in SimpleRules(cases, lagged, seed).all(overall):
        # A rule may have no answer: its rows alone may overspend, or its belief be out of range.
        with suppress(CostsError):
            yield _against_rule(pricing, rule, sampled)


def _against_rule(whole: Pricing, rule: BeliefRule, sampled: bool) -> Saving:
    pricing, partial = whole, len(rule.rows) < len(whole.cases)
    if partial:
        pricing = Pricing(whole.cases[rule.rows], whole.problem.among(rule.rows))
        if not whole.problem.costs.coupled:
            pricing.problem.choice = whole.problem.choice[rule.rows]
    problem = pricing.problem
    found = _saving_over(pricing, Rule(rule.words, problem.believing(rule.belief).choice))
    if partial or sampled:
        return replace(found, own_cost=pricing.mean_cost(problem.choice))
    return found


def _guarantees(pricing: Pricing) -> Iterator[GuaranteeCheck]:
    cases, costs = pricing.cases, pricing.problem.costs
    seen = Outcomes(cases.outcome, cases.weights, cases.blocks)
    for each in costs.guarantees:
        found = seen.share(each, pricing.problem.choice == costs.actions.index(each.action))
        observed = None if found is None else found.estimates()[0]
        broken = observed is not None and observed.upper < each.least
        yield GuaranteeCheck(each.words, each.least, observed, broken)


def _guarantee_price(pricing: Pricing) -> Estimate:
    problem = pricing.problem
    free = problem.with_costs(problem.costs.without_guarantees()).choice
    return pricing.cases.rows.estimate(pricing.values(problem.choice, less=free))


def _quantities(pricing: Pricing, sums: CostTotals) -> Quantities:
    weights = pricing.cases.weights
    shares, edges = np.histogram(pricing.problem.choice, 30, weights=weights / weights.sum())
    return Quantities(sums.mean("quantity").value, edges, shares)


def _sensitivity(pricing: Pricing, change: str, costs: Costs) -> Sensitivity:
    cases, current = pricing.cases, pricing.problem.choice
    other = type(pricing)(cases, problem := pricing.problem.with_costs(costs))
    if costs.quantity and not costs.quantity.slopes:
        # Scaling a loss that is one formula moves no choice, and searching again is slow.
        problem.choice = current
    cost, shares = other.mean_cost(problem.choice), {}
    if costs.actions:
        counts = np.bincount(problem.choice, cases.weights, len(costs.actions))
        shares = dict(zip(costs.actions, (counts / counts.sum()).tolist(), strict=True))
    constant = problem.best_constant(other.mean_cost, cases.completed)
    return Sensitivity(
        change,
        changed=cases.mean(problem.choice != current),
        shares=shares,
        quantity=cases.mean(problem.choice) if costs.quantity else None,
        cost=cost,
        saving=_net(other.mean_cost(constant.chosen), cost),
        regret=_net(other.mean_cost(current), cost),
    )


def _net(other: float, cost: float) -> float:
    """One mean cost less another, and 0 where only the rounding of their sums tells them apart."""
    return 0.0 if math.isclose(other, cost, rel_tol=1e-12) else other - cost


def _surprising(gap: Estimate, forecast: float, paid: RowValues, cases: EvalSet, rows: int) -> bool:
    """Whether the gap between realised and forecast cost matters, and is more than chance.

    The gap must be unlikely both by the rows' own spread and by that of the possible costs.
    """
    if abs(gap.value) <= _COST_GAP * abs(forecast) or not gap.excludes_zero:
        return False
    assert paid.possible is not None
    size = rows * cases.weights.mean()
    forecast_error = np.sqrt(cases.mean(cases.scenarios.variance(paid.possible)) / size)
    error = max(forecast_error, gap.standard_error)
    return bool(abs(gap.value) > special.ndtri(1 - FALSE_ALARM_RATE / 2) * error)
