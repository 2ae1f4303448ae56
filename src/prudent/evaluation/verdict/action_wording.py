"""A verdict on actions that change the outcome, as sentences."""

from collections.abc import Iterator
from dataclasses import replace

from prudent.evaluation.verdict import wording
from prudent.evaluation.verdict.confounding import MAX_ODDS_RATIO
from prudent.evaluation.verdict.effect_parts import AverageEffect, EffectChecks
from prudent.evaluation.verdict.parts import CostChecks, Saving
from prudent.phrases import counted, listed, number, percent

_MAX_EFFECTS = 6  # in sentences; the page and the JSON have them all


def sentences(found: EffectChecks, checks: CostChecks | None, rows: str) -> Iterator[str]:
    if checks:
        yield (
            f"On {rows}, the decisions would have cost {number(checks.realised.value)} a row "
            f"({wording.interval(checks.realised)}); the model forecast {number(checks.forecast)}."
        )
        headline = checks.headline
        yield f"{_saving(headline)} That is the best of the simpler rules."
        yield from (_saving(each) for each in checks.savings if each is not headline)
        yield from [wording.sensitivity(checks.sensitivity, "")] if checks.sensitivity else []
    for each in found.averages[:_MAX_EFFECTS]:
        yield _average(each, found)
    if found.propensities_given:
        return
    assumption = (
        "No propensities were given, so all this assumes no hidden confounding: that nothing "
        "outside the columns affected both the action and the outcome."
    )
    if hidden := found.hidden_cause:
        factor = "more than " * (hidden.odds_ratio >= MAX_ODDS_RATIO) + number(hidden.odds_ratio)
        assumption += (
            f" To erase the saving over {hidden.baseline}, a hidden cause would have to change the "
            f"odds of an action by a factor of {factor}."
        )
    elif checks:
        assumption += " There is no clear saving for a hidden cause to erase."
    yield assumption


def warnings(found: EffectChecks, rows: int, unpriced: list[str]) -> Iterator[str]:
    if found.unsupported_rows:
        each = [f"{name!r} for {count:,}" for name, count in found.unsupported.items() if count]
        chosen = (
            f"The policy gives such an action to {counted(found.extrapolated, 'row')}, so that "
            "part of its cost is the model's forecast alone."
            if found.extrapolated
            else "Such an action is not chosen, and status says so."
        )
        yield (
            f"The log lacks overlap for {found.unsupported_rows:,} of {counted(rows, 'row')}: rows "
            f"like them almost never got some action ({listed(each)}). {chosen} `decide --explore` "
            "would fill the gap."
        )
    if unpriced:
        yield (
            f"The costs leave out {listed(list(map(repr, unpriced)))}, which the log shows, so "
            "there is no comparison with what was actually done."
        )


def _saving(saving: Saving) -> str:
    baseline = saving.baseline + " (beyond the limits)" * (not saving.attainable)
    sentence = wording.against(replace(saving, baseline=baseline, unobserved=0.0))
    return sentence + _extrapolation(saving.unobserved)


def _average(found: AverageEffect, checks: EffectChecks) -> str:
    what = "the mean" if found.label is None else f"the chance of {found.label!r}"
    rows = checks.unsupported[found.action] + checks.unsupported[checks.reference]
    return (
        f"On average, {found.action!r} in place of {checks.reference!r} changes {what} by "
        f"{'+' * (found.effect.value > 0)}{number(found.effect.value)} "
        f"({wording.interval(found.effect)})" + ", partly by extrapolation" * bool(rows) + "."
    )


def _extrapolation(share: float) -> str:
    return f" For {percent(share)} of the rows, that rule's cost is an extrapolation." * bool(share)
