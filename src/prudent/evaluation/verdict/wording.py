"""A verdict's figures as sentences."""

import math
from collections.abc import Sequence

import numpy as np

from prudent.evaluation.verdict.parts import (
    Censoring,
    ClassChecks,
    CostChecks,
    Importance,
    MemberWeight,
    NumberChecks,
    RiskTradeOff,
    Saving,
    Score,
    Segment,
    Sensitivity,
)
from prudent.phrases import counted, listed, number, percent
from prudent.validation.estimates import Estimate

_IF_RIGHT = " if the model is right about what censoring hides"


def costs(checks: CostChecks, rows: str) -> list[str]:
    """The smallest saving comes first. Of the others, only the first two are put in words."""
    headline, proviso = checks.headline, _IF_RIGHT * bool(checks.unobserved)
    return [
        f"On {rows}, the decisions cost {number(checks.realised.value)} a row"
        f"{proviso}; the model forecast {number(checks.forecast)}.",
        f"{against(headline)} That is the best of the {len(checks.savings)} simpler rules tried.",
        *(against(each) for each in checks.savings[:2] if each is not headline),
        *([_risk(checks.risk)] if checks.risk else []),
        *([sensitivity(checks.sensitivity, proviso)] if checks.sensitivity else []),
    ]


def _risk(found: RiskTradeOff) -> str:
    if not found.changed:
        return "Aversion to risk changes no decision."
    own, neutral = found.tail_costs
    return (
        f"Aversion to risk changes {percent(found.changed)} of the decisions. It gives up "
        f"{number(found.given_up.value)} a row on average ({interval(found.given_up)}). The worst "
        f"{100 * found.tail:g}% of rows cost {number(own)} each instead of {number(neutral)}, so "
        f"in the tail it buys {number(found.bought.value)} ({interval(found.bought)})."
    )


def unknown_cost(checks: CostChecks) -> str:
    assert checks.bounds
    return (
        f"The cost cannot be known from these rows: for {percent(checks.unobserved)} of them it "
        "turns on an outcome beyond where such rows are observed. Whatever the censored rows hide, "
        f"the cost a row is {span(*checks.bounds)}."
    )


def span(lower: float, upper: float) -> str:
    if math.isfinite(lower) and math.isfinite(upper):
        return _between([lower, upper])
    if math.isfinite(lower):
        return f"at least {number(lower)}"
    return f"at most {number(upper)}" if math.isfinite(upper) else "unbounded"


def censoring(found: Censoring) -> list[str]:
    if not found.share:
        return ["None of the outcomes is censored."]
    return [
        f"{percent(found.share).capitalize()} of the outcomes are censored. Scores and costs "
        "weight each row by one over its chance of being observed, which assumes that, among rows "
        "with a like forecast, censoring is independent of the outcome."
    ]


def outliers(without: Score, count: int, furthest: float) -> str:
    which = f"{counted(count, 'outcome')} far from the rest ({'as far as ' * (count > 1)}"
    they = "them" if count > 1 else "it"
    return (
        f"The scores and any costs are dominated by {which}{number(furthest)}); check {they} for "
        f"mistakes. {skill(without, None).replace('The model', f'Without {they}, the model', 1)}"
    )


def sensitivity(changes: Sequence[Sensitivity], proviso: str) -> str:
    savings = [change.saving for change in changes]
    quantities = [change.quantity for change in changes if change.quantity is not None]
    most = max(changes, key=lambda change: change.changed)
    if not most.changed:
        effect = "no decision changes"
    elif quantities:
        effect = f"the mean quantity lies {_between(quantities)}"
    else:
        effect = f"up to {percent(most.changed)} of the decisions change (with the {most.change})"
    return (
        f"If any one cost is halved or doubled, {effect}, and the saving over a constant choice "
        f"lies {_between(savings)} a row{proviso}."
    )


def _between(values: Sequence[float]) -> str:
    return f"between {number(min(values))} and {number(max(values))}"


def against(saving: Saving) -> str:
    opening = f"Against {saving.baseline}, which costs {number(saving.cost)}, they"
    paired = saving.saving
    if paired.value == paired.standard_error == 0:
        return f"{opening} save nothing: both cost the same on every row."
    if saving.unobserved:
        return (
            f"{opening} {'lose' if paired.value < 0 else 'save'} {number(abs(paired.value))} a row"
            f"{_IF_RIGHT}; on the rows alone, the saving is {span(paired.lower, paired.upper)}."
        )
    if paired.lower > 0:
        return f"{opening} save {number(paired.value)} a row ({interval(paired)})."
    if paired.upper < 0:
        loss = Estimate(-paired.value, paired.standard_error, -paired.upper, -paired.lower)
        return f"{opening} lose {number(loss.value)} a row ({interval(loss)})."
    return f"{opening} show no clear saving: {number(paired.value)} a row ({interval(paired)})."


def interval(estimate: Estimate) -> str:
    if math.isinf(estimate.standard_error):
        return "too few rows for an interval"
    if math.isinf(estimate.upper - estimate.lower):
        return f"on the rows alone, {span(estimate.lower, estimate.upper)}"
    return f"95% interval {number(estimate.lower)} to {number(estimate.upper)}"


def skill(score: Score, rows: str | None, baseline: str = "guessing") -> str:
    opening = f"On {rows}, the model" if rows else "The model"
    figures = f"{score.name} {number(score.model.value)}"
    if score.guess is not None:
        figures += f" against {number(score.guess)}; lower is better"
    if score.gain and score.skill and score.gain.lower > 0:
        return f"{opening} predicts {percent(score.skill)} better than {baseline} ({figures})."
    if score.gain and (score.gain.upper < 0 or score.gain.value == -math.inf):
        return f"{opening} predicts worse than {baseline} ({figures})."
    return f"{opening} is not clearly better than {baseline} ({figures})."


def probabilities(checks: ClassChecks) -> list[str]:
    right = f"Its most probable class is right {percent(checks.accuracy)} of the time"
    worst = max(checks.reliability, key=lambda curve: (not curve.sound, curve.error))
    if not worst.sound:
        at = int(abs(worst.observed - worst.forecast).argmax())
        return [
            f"{right}, but its probabilities should not be taken at face value: where it gave "
            f"{worst.label} {percent(worst.forecast[at])}, the true share was "
            f"{percent(worst.observed[at])}."
        ]
    if not all(curve.conclusive for curve in checks.reliability):
        return [f"{right}. There are too few rows to tell whether its probabilities hold."]
    near = "" if checks.boundary.sound else ", except on the closest decisions"
    return [
        f"{right}, and its probabilities match how often things happened{near} "
        f"(a typical gap of {100 * worst.error:.1f} percentage points)."
    ]


def intervals(checks: NumberChecks) -> list[str]:
    lower, upper = max(checks.covered.lower, 0), min(checks.covered.upper, 1)
    held = f"Its {checks.level:.0%} intervals held {percent(checks.covered.value)} of the outcomes"
    if checks.unobserved:
        held = (
            f"Censoring hides how often its {checks.level:.0%} intervals held the outcome: "
            f"anything from {lower:.0%} to {upper:.0%}"
        )
    if checks.promised > checks.level + 0.01:
        held += f" (they promise {percent(checks.promised)}, as they include both ends)"
    if not checks.sound:
        return [
            f"{held}. Its distributions should not be taken at face value: {_largest_gap(checks)}."
        ]
    if checks.conclusive:
        return [f"{held}, and its distributions match what happened."]
    if checks.unobserved:
        return [f"{held}. As far as outcomes were observed, no clear fault shows."]
    return [
        f"{held} (in the long run, {lower:.0%} to {upper:.0%}). There are too few rows to tell "
        "whether its distributions hold."
    ]


def _largest_gap(checks: NumberChecks) -> str:
    """Whichever is further off: the share below some quantile, or an interval's coverage."""
    shifts = checks.pit.cumsum() - np.linspace(0, 1, len(checks.pit) + 1)[1:]
    coverage = checks.coverage
    gaps = coverage.observed - coverage.levels
    at = abs(gaps).argmax()
    # Where censoring hides the upper levels, coverage says little.
    if abs(shifts).max() > abs(gaps[at]) or checks.unobserved:
        return f"outcomes ran {'lower' if shifts.max() > -shifts.min() else 'higher'} than forecast"
    if coverage.levels[at] == checks.level:
        return f"its intervals are too {'wide' if gaps[at] > 0 else 'narrow'}"
    return f"the {coverage.levels[at]:.0%} intervals held {percent(coverage.observed[at])}"


def members(blend: Sequence[MemberWeight]) -> list[str]:
    shares = [f"{member.name} {member.weight:.0%}" for member in blend]
    return [f"The members' weights are {listed(shares)}."] if shares[1:] else []


def importance(columns: Sequence[Importance]) -> list[str]:
    clear = [entry.column for entry in columns if entry.loss.lower > 0][:3]
    if len(clear) == 1:
        return [f"The one column that clearly matters is {clear[0]}."]
    return [f"The columns that matter most are {listed(clear)}."] if clear else []


def segment(worst: Segment) -> str:
    return (
        f"Take care where {worst.description}: {worst.event} in {percent(worst.observed)} of "
        f"those {worst.rows:,.0f} rows, against a forecast of {percent(worst.forecast)}."
    )
