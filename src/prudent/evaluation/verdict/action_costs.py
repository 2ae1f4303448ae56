"""What a policy would have cost on a log, against what was done and each action for everybody."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import ndtri

from prudent.decisions import Costs
from prudent.decisions.potential import barred
from prudent.evaluation.verdict.confounding import erasing_odds_ratio
from prudent.decisions.problems.constant_mix import constant_mix, mix_in_words
from prudent.evaluation.verdict.doubly_robust import PricedLog, widened
from prudent.evaluation.verdict.effect_parts import GainCurve, HiddenCause
from prudent.evaluation.verdict.parts import (
    ActionUse,
    CostChecks,
    Saving,
    Sensitivity,
    ThresholdCurve,
)
from prudent.numerics.arrays import Floats

AS_LOGGED = "what was actually done"
_POINTS = 21
_NEGLIGIBLE_SHARE = 0.01  # of rows whose cost is an extrapolation
_COST_STRATA = 5
# Each fold's actions follow the other folds' noise, so their errors are correlated. That is worst
# where no action has an effect, and simulations then show a standard error up to 18% too small.
# The savings need less, as their intervals are also widened to hold together.
_COST_FACTOR, _SAVING_FACTOR = 1.25, 1.15


def check_logged_costs(
    priced: PricedLog,
) -> tuple[CostChecks, GainCurve | None, HiddenCause | None]:
    log, costs, mean = priced.log, priced.costs, priced.log.cases.mean
    realised, forecast = priced.of(priced.scores), priced.of(priced.expected)
    rules = dict(_rules(priced))
    savings = tuple(_saving(priced, *rule, len(rules)) for rule in rules.items())
    gain, threshold = _gain_curves(priced)
    checks = CostChecks(
        description=tuple(costs.describe()),
        forecast=mean(forecast),
        realised=widened(
            log.estimate(realised),
            _cross_fitting(priced, _COST_FACTOR),
            priced.bias(priced.shares),
        ),
        surprise=log.estimate(realised - forecast),
        savings=savings,
        actions=tuple(_uses(priced)),
        quantities=None,
        threshold=threshold,
        sensitivity=tuple(_sensitivity(priced, *change) for change in costs.variations()),
    )
    logged = [each for each in savings if each.baseline == AS_LOGGED]
    clear = [each for each in (checks.headline, *logged) if each.saving.lower > 0]
    if log.assignment.given is not None or not clear:
        return checks, gain, None
    return checks, gain, _hidden_cause(priced, clear[0], rules[clear[0].baseline])


def _cross_fitting(priced: PricedLog, factor: float) -> float:
    return factor if len(priced.log.folds) > 1 else 1.0


def _rules(priced: PricedLog) -> Iterator[tuple[str, Floats]]:
    """Each simpler rule's chances of the actions: the best mix, the log's, and each alone."""
    mix, each = _best_mix(priced), np.eye(len(priced.places))
    yield mix_in_words(mix, priced.costs), mix
    if (priced.taken >= 0).all():
        yield AS_LOGGED, each[priced.taken]
    yield from ((mix_in_words(one, priced.costs), one) for one in each)


def _best_mix(priced: PricedLog) -> Floats:
    means = np.average(priced.scores, axis=0, weights=priced.log.cases.weights)
    return constant_mix(means, priced.uses.mean(axis=0), len(priced.uses), priced.costs)


def _saving(priced: PricedLog, words: str, shares: Floats, rules: int) -> Saving:
    cases, logged = priced.log.cases, words == AS_LOGGED
    cost = (shares * (priced.paid if logged else priced.scores)).sum(axis=1)
    unseen = 0.0 if logged else cases.mean((shares * priced.unsupported).sum(axis=1))
    bias = priced.bias(priced.shares if logged else priced.shares - shares)
    # Bonferroni's correction: where no action has an effect, some one rule would lose by chance.
    factor = float(ndtri(0.025 / rules) / ndtri(0.025)) * _cross_fitting(priced, _SAVING_FACTOR)
    return Saving(
        words,
        cases.mean(cost),
        widened(priced.log.estimate(cost - priced.of(priced.scores)), factor, bias),
        unseen if unseen > _NEGLIGIBLE_SHARE else 0.0,
        attainable=words == mix_in_words(_best_mix(priced), priced.costs)
        or priced.within_limits(shares),
    )


def _uses(priced: PricedLog) -> Iterator[ActionUse]:
    mean = priced.log.cases.mean
    for place, action in enumerate(priced.costs.actions):
        share = mean(rows := priced.chosen == place)
        totals = (mean(rows * table[:, place]) for table in (priced.expected, priced.scores))
        yield ActionUse(action, share, *(total / share if share else np.nan for total in totals))


def _sensitivity(priced: PricedLog, change: str, costs: Costs) -> Sensitivity:
    other, mean = PricedLog(priced.log, costs), priced.log.cases.mean
    cost = mean(other.of(other.scores))
    return Sensitivity(
        change,
        changed=mean(other.chosen != priced.chosen),
        shares={name: mean(other.chosen == at) for at, name in enumerate(costs.actions)},
        quantity=None,
        cost=cost,
        saving=mean(other.scores @ _best_mix(other)) - cost,
        regret=mean(other.of(other.scores, priced.chosen)) - cost,
    )


def _untreated(priced: PricedLog) -> int:
    """The action most like doing nothing: unlimited, free, cheapest at one outcome, commonest."""
    limited = np.isin(priced.costs.actions, list(priced.costs.limits(1)))
    keys = priced.places, priced.paid.mean(axis=0), priced.uses.mean(axis=0), limited
    return int(np.lexsort(keys)[0])


def _gain_curves(priced: PricedLog) -> tuple[GainCurve | None, ThresholdCurve]:
    """Rows are treated in order of their forecast gain, those that the log supports first."""
    log, base, mean = priced.log, _untreated(priced), priced.log.cases.mean
    others = barred(priced.objective, priced.barred) + priced.costs.surcharges
    others[:, base] = np.inf
    best, ranks = others.argmin(axis=1), np.empty(len(others))
    forecast, realised = (t[:, base] - priced.of(t, best) for t in (priced.expected, priced.scores))
    order = priced.of(others, best) - priced.objective[:, base]
    for rows in log.folds:
        ranks[rows] = (np.argsort(np.argsort(order[rows], kind="stable")) + 0.5) / len(rows)
    treatable = ~priced.of(priced.barred, best)
    treated = [(ranks < share) & treatable for share in np.linspace(0, 1, _POINTS)]
    found = [log.estimate(realised * rows) for rows in treated]
    values, lower, upper = np.array([(each.value, each.lower, each.upper) for each in found]).T
    cost, name = mean(priced.of(priced.scores)), priced.costs.actions[base]
    gain = GainCurve(
        name,
        np.array([mean(rows) for rows in treated]),
        np.array([mean(forecast * rows) for rows in treated]),
        realised=values,
        lower=lower,
        upper=upper,
        policy=(mean(priced.chosen != base), mean(priced.scores[:, base]) - cost),
    )
    threshold = ThresholdCurve(
        "share treated",
        f"The rows with the largest forecast gain get their best action other than '{name}'.",
        gain.shares,
        mean(priced.expected[:, base]) - gain.forecast,
        mean(priced.scores[:, base]) - gain.realised,
        cost,
    )
    return gain if len(priced.places) > 1 else None, threshold


def _hidden_cause(priced: PricedLog, saving: Saving, shares: Floats) -> HiddenCause:
    """Each logged row stands for the (1 − e) / e like rows that did not get its action."""
    weights, chance = priced.log.cases.weights, priced.log.assignment.propensity
    # What was done was seen, so no hidden cause can move its cost.
    excess = priced.shares if saving.baseline == AS_LOGGED else priced.shares - shares
    signed = priced.of(excess, priced.taken) * (priced.taken >= 0)
    expected = priced.of(priced.expected, priced.taken)
    residuals = np.sign(signed) * (priced.of(priced.paid, priced.taken) - expected)
    level = np.ceil(pd.Series(expected).groupby(priced.taken).rank(pct=True) * _COST_STRATA)
    strata = np.unique(np.c_[priced.taken, signed > 0, level], axis=0, return_inverse=True)[1]
    stands_for = np.abs(signed) * (1 - chance) / chance * weights / weights.sum()
    ratio = erasing_odds_ratio(saving.saving.value, residuals, stands_for, strata.ravel())
    return HiddenCause(saving.baseline, ratio)
