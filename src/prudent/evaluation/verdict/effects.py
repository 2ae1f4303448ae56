"""What a log says of its actions: their average effects, the gain curve and hidden confounding."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from prudent.decisions.potential import with_penalties
from prudent.decisions.problems import Choice
from prudent.decisions.problems.actions import chosen_entries
from prudent.distributions import Distribution
from prudent.evaluation.observations import Logged, RowValues
from prudent.evaluation.observations.base import OfOutcome
from prudent.evaluation.verdict.confounding import erasing_odds_ratio
from prudent.evaluation.verdict.effect_parts import (
    AverageEffect,
    EffectChecks,
    GainCurve,
    HiddenCause,
)
from prudent.evaluation.verdict.eval_set import EvalSet
from prudent.evaluation.verdict.parts import CostChecks, Saving, ThresholdCurve
from prudent.evaluation.verdict.pricing import LoggedPricing
from prudent.numerics.arrays import Floats, Labels

_POINTS = 21
_COST_STRATA = 5


def check_effects(cases: EvalSet, log: Logged) -> EffectChecks:
    names, unsupported = list(map(str, cases.prediction.actions)), log.assignment.unsupported
    return EffectChecks(
        names[0],
        tuple(_average_effects(cases, log)),
        propensities_given=log.assignment.given is not None,
        unsupported={
            name: cases.size(rows) for name, rows in zip(names, unsupported.T, strict=True)
        },
        unsupported_rows=cases.size(unsupported.sum(axis=1) > 0),
    )


def with_costs(
    effects: EffectChecks, checks: CostChecks, pricing: LoggedPricing
) -> tuple[EffectChecks, CostChecks]:
    """Adds what needs costs. The gain curve stands in for a threshold on the outcome."""
    gain, threshold = _gain_curves(pricing)
    extrapolated = pricing.unsupported[np.arange(len(pricing.cases)), pricing.problem.choice]
    effects = replace(
        effects,
        extrapolated=pricing.cases.size(extrapolated),
        gain=gain if len(pricing.places) > 1 else None,
        hidden_cause=None if effects.propensities_given else _hidden_cause(pricing, checks),
    )
    return effects, replace(checks, threshold=threshold)


def _average_effects(cases: EvalSet, log: Logged) -> Iterator[AverageEffect]:
    if cases.of_classes:
        labels = cases.classes.labels
        for label in labels[1:] if len(labels) == 2 else labels:
            chances = [belief.mass(label) for belief in cases.prediction.marginals.values()]
            found = _effects(cases, log, lambda y, label=label: 1.0 * (y == label), chances)  # type: ignore[misc]
            yield from (replace(each, label=str(label)) for each in found)
        return
    beliefs = list(cases.prediction.marginals.values())
    if (rows := log.follow_up) is None:
        yield from _effects(cases, log, lambda y: y, [belief.mean() for belief in beliefs])
        return
    # No row shows what happens past the horizon, so the effect is on the restricted mean.
    horizon = float(min((rows.horizon - rows.origin).min(), (rows.y - rows.origin).max()))
    ends = rows.origin + horizon

    def restricted(belief: Distribution) -> Floats:
        return belief.mean() - belief.partial_mean(ends)

    found = _effects(
        cases, log, lambda y: np.minimum(y, ends), list(map(restricted, beliefs)), ends
    )
    yield from (replace(each, horizon=horizon) for each in found)


def _effects(
    cases: EvalSet,
    log: Logged,
    measure: OfOutcome,
    forecasts: list[Floats],
    kink: Floats | None = None,
) -> Iterator[AverageEffect]:
    """Each action's effect on the mean of a `measure` of the outcome, against the first's."""
    forecast, count = np.column_stack(forecasts), len(forecasts)
    scores = log.potential(lambda y: measure(y)[:, None], forecast, np.arange(count))
    errors = log.of(measure) - chosen_entries(forecast, log.assignment.taken)
    simulated = np.array([scores.simulated(each) for each in cases.scenarios.outcomes])
    for place, action in list(enumerate(cases.prediction.actions))[1:]:
        contrast = (np.arange(count) == place) - 1.0 * (np.arange(count) == 0)

        def effect(outcome: Labels, contrast: Floats = contrast) -> Floats:
            return scores(outcome) @ contrast

        found = RowValues(log.of(effect), simulated @ contrast, cases.scenarios.chances)
        found = log.with_bounds(found, effect, lambda: np.array([kink]), cases.weights)
        unsupported = log.assignment.unsupported[:, [0, place]].sum(axis=1)
        found = log.with_extrapolation(found, unsupported, errors, cases.weights)
        yield AverageEffect(str(action), None, cases.rows.estimate(found))


def _untreated(pricing: LoggedPricing) -> int:
    """The action most like doing nothing: unlimited, free, cheapest at one outcome, commonest."""
    problem, costs = pricing.problem, pricing.problem.costs
    limited = np.isin(costs.actions, list(costs.limits(1)))
    paid = problem.cost_table(pricing.cases.completed)
    return int(
        np.lexsort((pricing.places, paid.mean(axis=0), problem.uses.mean(axis=0), limited))[0]
    )


def _gain_curves(pricing: LoggedPricing) -> tuple[GainCurve, ThresholdCurve]:
    """Rows are treated in order of their forecast gain, those that the log supports first."""
    problem, cases, base = pricing.problem, pricing.cases, _untreated(pricing)
    assert problem.unsupported is not None
    others = with_penalties(problem.objective, problem.unsupported) + problem.costs.surcharges
    others[:, base] = np.inf
    best, nobody = others.argmin(axis=1), np.full(len(cases), base)
    ranks = _ranks(chosen_entries(others, best) - problem.objective[:, base], cases)
    treatable = ~problem.unsupported[np.arange(len(cases)), best]
    rules: list[Choice] = [
        np.where((ranks < share) & treatable, best, base) for share in np.linspace(0, 1, _POINTS)
    ]
    found = [cases.rows.estimate(pricing.values(nobody, less=rule)) for rule in rules]
    values, lower, upper = np.array([(each.value, each.lower, each.upper) for each in found]).T
    forecast = np.array([cases.mean(problem.expected(rule)) for rule in rules])
    cost, untreated = pricing.mean_cost(problem.choice), pricing.mean_cost(nobody)
    name, shares = problem.costs.actions[base], np.array([cases.mean(r != base) for r in rules])
    policy = cases.mean(problem.choice != base), untreated - cost
    how = f"The rows with the largest forecast gain get their best action other than '{name}'."
    return (
        GainCurve(name, shares, forecast[0] - forecast, values, lower, upper, policy),
        ThresholdCurve("share treated", how, shares, forecast, untreated - values, cost),
    )


def _ranks(values: Floats, cases: EvalSet) -> Floats:
    """From 0 to 1, with random ties, within each fold.

    A fold whose outcomes ran high got lower forecasts for it, so folds cannot be compared.
    """
    order = np.random.default_rng(0).permutation(len(values))
    folds = np.zeros(len(values)) if cases.rounds is None else cases.rounds[order]
    grouped = pd.Series(values[order]).groupby(folds)
    ranks = (grouped.rank(method="first") - 0.5) / grouped.transform("size")
    return ranks.to_numpy()[np.argsort(order)]


def _hidden_cause(pricing: LoggedPricing, checks: CostChecks) -> HiddenCause | None:
    """For the smallest saving if it is clear, or else a clear one over what was done."""
    pairs = list(zip(checks.savings, pricing.simple_rules(), strict=True))
    candidates = [pair for pair in pairs if pair[0] is checks.headline]
    candidates += [pair for pair in pairs if pricing.was_done(pair[1].chosen)]
    for saving, rule in candidates:
        if saving.saving.lower > 0:
            return HiddenCause(saving.baseline, _erasing_ratio(pricing, saving, rule.chosen))
    return None


def _erasing_ratio(pricing: LoggedPricing, saving: Saving, other: Choice) -> float:
    """Each logged row stands for the (1 − e) / e like rows that did not get its action."""
    problem, taken = pricing.problem, pricing.taken
    weights, chance = pricing.cases.weights, pricing.log.assignment.propensity
    # What was done was seen, so no hidden cause can move its cost.
    excess = problem.shares(problem.choice) - pricing.estimated_shares(other)
    signed = chosen_entries(excess, taken) * (taken >= 0)
    level = np.ceil(pd.Series(problem.expected(taken)).groupby(taken).rank(pct=True) * _COST_STRATA)
    strata = np.unique(np.c_[taken, signed > 0, level], axis=0, return_inverse=True)[1]
    stands_for = np.abs(signed) * (1 - chance) / chance * weights / weights.sum()
    residuals = np.sign(signed) * pricing.errors
    return erasing_odds_ratio(saving.saving.value, residuals, stands_for, strata.ravel())
