"""A verdict on actions that change the outcome, as sentences."""

from collections.abc import Iterator

from prudent.evaluation.verdict import wording
from prudent.evaluation.verdict.confounding import MAX_ODDS_RATIO
from prudent.evaluation.verdict.effect_parts import AverageEffect, EffectChecks
from prudent.phrases import counted, listed, number

_MAX_EFFECTS = 6  # in sentences; the page and the JSON have them all


def averages(found: EffectChecks) -> list[str]:
    return [_average(each, found) for each in found.averages[:_MAX_EFFECTS]]


def assumptions(found: EffectChecks, priced: bool) -> Iterator[str]:
    if found.propensities_given:
        return
    assumption = (
        "No propensities were given, so all this assumes no hidden confounding: that nothing "
        "outside the columns affected both the action and the outcome."
    )
    if hidden := found.hidden_cause:
        factor = number(hidden.odds_ratio)
        if hidden.odds_ratio >= MAX_ODDS_RATIO:
            factor = f"more than {factor}"
        assumption += (
            f" To erase the saving over {hidden.baseline}, a hidden cause would have to change the "
            f"odds of an action by a factor of {factor}."
        )
    elif priced:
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


def measure(found: AverageEffect) -> str:
    if found.horizon is not None:
        return f"the mean up to {number(found.horizon)}"
    return "the mean" if found.label is None else f"the chance of {found.label!r}"


def _average(found: AverageEffect, checks: EffectChecks) -> str:
    sign = "+" if found.effect.value > 0 else ""
    unsupported = checks.unsupported[found.action] + checks.unsupported[checks.reference]
    how = ", partly by extrapolation" if unsupported else ""
    return (
        f"On average, {found.action!r} in place of {checks.reference!r} changes "
        f"{measure(found)} by {sign}{number(found.effect.value)} "
        f"({wording.interval(found.effect)}){how}."
    )
