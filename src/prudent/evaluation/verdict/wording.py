"""A verdict's figures as sentences."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from prudent.evaluation.verdict.parts import (
    Balance,
    Censoring,
    ClassChecks,
    CostChecks,
    Detection,
    Importance,
    MemberWeight,
    NumberChecks,
    RiskTradeOff,
    Saving,
    Score,
)
from prudent.phrases import counted, listed, number, percent
from prudent.validation.estimates import Estimate

_IF_RIGHT = " if the model is right about what censoring hides"
_NAMED_ACTIONS = 3


def realised(checks: CostChecks, rows: str, logged: bool = False) -> str:
    """`logged`: the decisions were not the ones made, and they would have changed the outcomes."""
    found = checks.realised
    doubt = (
        _IF_RIGHT if checks.unobserved else f" ({interval(-found if found.value < 0 else found)})"
    )
    if checks.leaks:
        doubt = ", but only by reading the outcome"
    verbs, amount = ("cost", "would have cost"), number
    if checks.has_profits:
        verbs, amount = ("make", "would have made"), earnings
    return (
        f"On {rows}, the decisions {verbs[logged]} {amount(found.value)} a row{doubt}; the model "
        f"forecast {amount(checks.forecast)}."
    )


def headline(checks: CostChecks, logged: bool) -> list[str]:
    """Where the best rule acts on the model's own forecast, the best that does not follows it."""
    if checks.leaks:
        return ["No saving can be claimed, as the costs give the outcome away."]
    best = against(checks.headline, checks.has_profits)
    best += f" That is the best of the {len(checks.savings)} simpler rules tried"
    if logged or checks.headline is not checks.savings[1]:
        return [f"{best}."]
    others = replace(checks, savings=(checks.savings[0], *checks.savings[2:]))
    return [f"{best}, but it needs the model too.", against(others.headline, checks.has_profits)]


def guarantees(checks: CostChecks, fresh: bool) -> list[str]:
    lines = []
    for each in checks.guarantees:
        if (found := each.observed) is None:
            lines.append(f"{each.words} was guaranteed, and no row here can test it.")
            continue
        finding = "so the guarantee still holds" if fresh else "and it is calibrated on them"
        if fresh and found.lower < each.least:
            finding = "which is in keeping with it"
        if each.broken:
            finding = "so the guarantee no longer holds. Fit again"
        lines.append(
            f"{each.words} was guaranteed. These rows give {found.value:.1%} (95% interval "
            f"{found.lower:.1%} to {found.upper:.1%}), {finding}."
        )
    if price := checks.guarantee_price:
        effect = f"adds {number(price.value)} a row to the cost ({interval(price)})"
        if price.value <= 0:
            effect = "costs nothing on these rows"
        lines.append(f"Keeping to that {effect}. The simpler rules are not held to it.")
    return lines


def other_rules(checks: CostChecks) -> list[str]:
    others = (each for each in checks.savings if each is not checks.headline)
    return [against(each, checks.has_profits) for each in others]


def leaks(columns: Sequence[str]) -> str:
    return (
        f"The costs use {listed(list(map(repr, columns)))}, whose values give the outcome away and "
        "cannot be known when a row is decided, so these costs and savings cannot be had. Use what "
        "is known beforehand, such as the amount at stake, with a cost for each class or a formula "
        "in outcome."
    )


def balance(found: Sequence[Balance]) -> list[str]:
    """Of several classes, the one that is furthest off."""
    if not found:
        return []
    worst = max(found, key=lambda each: (each.off, abs(each.gap.value) / (abs(each.expected) or 1)))
    shown = percent if worst.label is not None or worst.of_endings else number
    actual = f"The mean outcome was {number(worst.actual)}"
    if worst.label is not None:
        actual = f"{percent(worst.actual).capitalize()} of the rows were {worst.label!r}"
    elif worst.of_endings:
        actual = f"{percent(worst.actual).capitalize()} of the outcomes were seen in full"
    finding = ""
    if worst.off:
        finding = f", so the forecasts run too {'high' if worst.ran_lower else 'low'}"
    elif not worst.close and not worst.gap.excludes_zero:
        finding = ", a gap that chance could explain"
    return [f"{actual}, against {shown(worst.expected)} expected{finding}."]


def detection(found: Detection, decided: bool) -> str:
    # "The 1 rows" would read as a count.
    label = f"class {found.label}" if found.label[:1].isdigit() else found.label
    if math.isnan(found.precision):
        who = "The decisions flag" if decided else "Its most probable class flags"
        return f"{who} no row, so none of the {label} rows is caught (recall 0%)."
    how = "The decisions catch" if decided else "Its most probable class catches"
    if 0 < len(found.actions) <= _NAMED_ACTIONS:
        shares = [percent(share) for share in found.shares]
        shares[0] += " of the rows"
        actions = (f"{name!r} ({share})" for name, share in zip(found.actions, shares, strict=True))
        how = f"Choosing {' or '.join(actions)} catches"
    return (
        f"{how} {percent(found.recall)} of the {label} rows (recall), and "
        f"{percent(found.precision)} of the rows so flagged are {label} (precision)."
    )


def earnings(value: float) -> str:
    """A cost, as a profit or a loss."""
    if value == 0:
        return "neither a profit nor a loss"
    return f"a {'profit' if value < 0 else 'loss'} of {number(abs(value))}"


def risk(found: RiskTradeOff) -> str:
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
    # A row that is predicted from several ages counts once for each, so the table's share differs.
    judged = (
        "predictions judged, each from an age that its row outlasted,"
        if found.since_entry
        else "outcomes"
    )
    return [
        f"{percent(found.share).capitalize()} of the {judged} are censored. This verdict assumes "
        "that, among rows with a like forecast, censoring is independent of the outcome."
    ]


def outliers(without: Score, count: int, furthest: float) -> str:
    they, reach = ("them", "as far as ") if count > 1 else ("it", "")
    which = f"{counted(count, 'outcome')} far from the rest ({reach}"
    return (
        f"The scores and any costs are dominated by {which}{number(furthest)}); check {they} for "
        f"mistakes. {skill(without, None).replace('The model', f'Without {they}, the model', 1)}"
    )


def sensitivity(checks: CostChecks) -> str:
    changes, proviso = checks.sensitivity, _IF_RIGHT if checks.unobserved else ""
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


def against(saving: Saving, profits: bool = False) -> str:
    """`profits`: some costs are negative, so each is called a profit or a loss."""

    def amount(cost: float, cost_verb: str, make_verb: str) -> str:
        if profits:
            return f"{make_verb} {earnings(cost)}"
        return f"{cost_verb} {number(cost)}"

    beyond = "" if saving.attainable else " (beyond the limits)"
    opening = (
        f"Against {saving.baseline}{beyond}, which {amount(saving.cost, 'costs', 'makes')}, they"
    )
    if saving.own_cost is not None:
        opening += f" {amount(saving.own_cost, 'cost', 'make')} on the same rows, so they"
    paired = saving.saving
    if paired.value == paired.lower == paired.upper == 0:
        return f"{opening} save nothing: both cost the same on every row."
    if saving.unobserved:
        return (
            f"{opening} {'lose' if paired.value < 0 else 'save'} {number(abs(paired.value))} a row "
            f"if the model is right about the {percent(saving.unobserved)} of rows that cannot "
            f"show it; on the rows alone, the saving is {span(paired.lower, paired.upper)}."
        )
    if paired.lower > 0:
        return f"{opening} save {number(paired.value)} a row ({interval(paired)})."
    if paired.upper < 0:
        return f"{opening} lose {number(-paired.value)} a row ({interval(-paired)})."
    return f"{opening} show no clear saving: {unclear(paired)}."


def unclear(saving: Estimate) -> str:
    """A saving whose interval holds 0."""
    found = f"a loss of {number(-saving.value)}" if saving.value < 0 else number(saving.value)
    if not math.isfinite(saving.upper - saving.lower):
        return f"{found} a row ({interval(saving)})"
    ends = f"from a loss of {number(-saving.lower)} to a saving of {number(saving.upper)}"
    return f"{found} a row (95% interval {ends})"


def ends(estimate: Estimate | None) -> str:
    """An interval for a table's cell; nothing if there is none."""
    if estimate is None or not math.isfinite(estimate.standard_error):
        return ""
    if not math.isfinite(estimate.upper - estimate.lower):
        return span(estimate.lower, estimate.upper)
    return f"{number(estimate.lower)} to {number(estimate.upper)}"


def interval(estimate: Estimate) -> str:
    if math.isinf(estimate.standard_error):
        return "too few rows, groups or periods for an interval"
    if math.isinf(estimate.upper - estimate.lower):
        return f"on the rows alone, {span(estimate.lower, estimate.upper)}"
    return f"95% interval {ends(estimate)}"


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


def probabilities(checks: ClassChecks) -> str:
    """Accuracy comes with it, unless a class is so rare that it would mislead."""
    right = f"Its most probable class is right {percent(checks.accuracy)} of the time. "
    right = "" if checks.detection else right
    worst = max(checks.reliability, key=lambda curve: (not curve.sound, curve.error))
    if not worst.sound:
        at = int(abs(worst.observed - worst.forecast).argmax())
        return (
            f"{right}Its probabilities should not be taken at face value: where it gave "
            f"{worst.label} {percent(worst.forecast[at])}, the true share was "
            f"{percent(worst.observed[at])}."
        )
    if not all(curve.conclusive for curve in checks.reliability):
        return f"{right}There are too few rows to tell whether its probabilities hold."
    near = "" if checks.boundary.sound else ", except on the closest decisions"
    return (
        f"{right}Its probabilities match how often things happened{near} (a typical gap of "
        f"{100 * worst.error:.1f} percentage points)."
    )


def intervals(checks: NumberChecks, balances: Sequence[Balance]) -> list[str]:
    lower, upper = max(checks.covered.lower, 0), min(checks.covered.upper, 1)
    held = f"Its {checks.level:.0%} intervals held {percent(checks.covered.value)} of the outcomes"
    if checks.unobserved:
        held = (
            f"Censoring hides how often its {checks.level:.0%} intervals held the outcome: "
            f"anything from {lower:.0%} to {upper:.0%}"
        )
    if checks.promised > checks.level + 0.01:
        held += f", against {percent(checks.promised)} expected"
    if not checks.sound:
        fault = _largest_gap(checks)
        for each in balances:
            if each.off:
                fault = f"outcomes ran {'lower' if each.ran_lower else 'higher'} than forecast"
        return [f"{held}. Its distributions should not be taken at face value: {fault}."]
    if checks.conclusive:
        return [f"{held}, and its distributions match what happened."]
    if checks.unobserved:
        return [f"{held}. As far as outcomes were observed, no clear fault shows."]
    if not lower <= checks.promised <= upper:
        way = "wide" if lower > checks.promised else "narrow"
        return [f"{held}. They look too {way}, but there are too few rows to be sure."]
    return [f"{held}. There are too few rows to tell whether its distributions hold."]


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


def importance(columns: Sequence[Importance], method: str) -> list[str]:
    """Where none was measured, `method` says why, or is empty if that was not asked for."""
    if not columns:
        return [f"Which columns matter is not known. {method}"] if method else []
    clear = [entry.column for entry in columns if entry.loss.lower > 0][:3]
    if not clear:
        return ["No one column clearly matters on these rows."]
    if len(clear) == 1:
        return [f"The one column that clearly matters is {clear[0]}."]
    return [f"The columns that matter most are {listed(clear)}."]


def take_care(where: str, event: str, rows: float, observed: float, forecast: float) -> str:
    return (
        f"Take care where {where}: {event} in {percent(observed)} of those {rows:,.0f} rows, "
        f"against a forecast of {percent(forecast)}."
    )
