"""One row's explanation in words."""

from typing import Any

import numpy as np
import pandas as pd

from prudent.numerics.arrays import Floats, Ints
from prudent.phrases import listed, number, percent

REASONS = MAX_CHANGED = 3
# A contribution under this share of the row's largest is no reason worth giving.
_NEGLIGIBLE = 0.02
_TEXT_LENGTH = 40
LEVEL = "The level"


def subject(kind: str, choice: dict[str, Any], target: str | None) -> str:
    """What the row's value is."""
    match kind:
        case "margin":
            return f"what '{choice['action']}' saves over '{choice['runner_up']}'"
        case "probability":
            return f"the probability of '{choice['prediction']}'"
        case "mean" | "forecast":
            return f"the {kind} of {target}" if target else f"the {kind}"
        case "effect":
            on = f"the chance of '{choice['class']}'" if "class" in choice else target or "the mean"
            return f"the effect of '{choice['action']}' against '{choice['against']}' on {on}"
    return "the quantity"


def summary(
    kind: str, choice: dict[str, Any], target: str | None, value: float, baseline: float
) -> str:
    if kind == "margin":
        limited = ", but it is not open to this row" if value < 0 else ""
        return (
            f"The action is '{choice['action']}'. '{choice['runner_up']}' would cost "
            f"{_more(value)}{limited}. For an average row it would cost {_more(baseline)}."
        )
    what = subject(kind, choice, target)
    opening = f"{what[0].upper()}{what[1:]} is"
    if kind == "forecast":
        chosen = [f" The {name} is {cell(chosen)}." for name, chosen in choice.items()]
        return f"{opening} {number(value)}.{''.join(chosen)}"
    shown = percent if kind == "probability" else _points if "class" in choice else number
    return f"{opening} {shown(value)}; for an average row it is {shown(baseline)}."


def chance(target: str | None, limit: float, by_action: dict[Any, float]) -> str:
    """The probability that a choice turns on, under each action if actions change it."""
    figures = [f"{percent(chance)} with '{action}'" for action, chance in by_action.items()]
    figure = listed(figures) if figures[1:] else percent(*by_action.values())
    return f"The chance that {target or 'the outcome'} ends at {limit:.6g} or below is {figure}."


def top_columns(kind: str, contributions: Floats, errors: Floats) -> Ints:
    """The largest contributions. For a choice: those for it, then the largest against if large."""
    sizes = np.abs(contributions)
    order = np.argsort(-sizes, kind="stable")
    order = order[(sizes > np.fmax(2 * errors, _NEGLIGIBLE * sizes.max()))[order]]
    if kind == "forecast":
        return order
    if kind in ("mean", "effect", "quantity"):
        return order[:REASONS]
    against = order[:REASONS][contributions[order[:REASONS]] < 0]
    return np.r_[order[contributions[order] > 0][:REASONS], against[:1]]


def fact(column: str, value: Any) -> str:
    if isinstance(value, float) and abs(value) < 1000 and float(f"{value:.7g}") != value:
        value = float(f"{value:.4g}")  # It was worked out, not typed.
    return f"The gap in {column}" if pd.isna(value) else f"{column} = {cell(value)}"


def reason(kind: str, choice: dict[str, Any], fact: str, amount: float, words: list[str]) -> str:
    through = f", above all through {listed([f'“{word}”' for word in words])}" if words else ""
    if kind == "margin":
        favoured = choice["action" if amount > 0 else "runner_up"]
        return f"{fact} favours '{favoured}' by {number(abs(amount))}{through}."
    if fact == LEVEL:
        return f"{fact} is {number(amount)}."
    size = _points if kind == "probability" or "class" in choice else number
    return f"{fact} {'raises' if amount > 0 else 'lowers'} it by {size(abs(amount))}{through}."


def change(
    kind: str, cells: list[dict[str, Any]], changeable: tuple[str, ...], sought: str | None
) -> str:
    noun = {"margin": "action", "probability": "prediction"}.get(kind, kind)
    if not cells:
        some = f"up to {MAX_CHANGED} of " * (len(changeable) > MAX_CHANGED)
        aim = f"alter the {noun}" if sought is None else f"get '{sought}'"
        return f"No realistic change to {some}{listed(changeable)} was found to {aim}."
    edits = [f"{c['column']} = {cell(c['to'])} (now {cell(c['from'])})" for c in cells]
    result = number(cells[0]["action"]) if kind == "quantity" else f"'{cells[0]['action']}'"
    return f"With {listed(edits)}, the {noun} would be {result}."


def caution(status: str) -> str:
    if status == "ok":
        return ""
    plain = status.replace("novel row", "its values are seldom seen together")
    return f"Take care, as the row is unlike the training rows: {plain}."


def paragraph(record: dict[str, Any]) -> str:
    parts = record["summary"], *record["reasons"], record["change"], record["caution"]
    return " ".join(filter(None, parts))


def cell(value: Any) -> str:
    """A cell as it reads in a sentence. Numbers keep the digits that a change may turn on."""
    if pd.isna(value):
        return "empty"
    if isinstance(value, float | np.floating):
        return f"{value:.10g}"
    text = " ".join(str(value).removesuffix(" 00:00:00").split())
    return text if len(text) <= _TEXT_LENGTH else f"{text[: _TEXT_LENGTH - 1]}…"


def _points(share: float) -> str:
    return f"{number(100 * share)} points"


def _more(amount: float) -> str:
    return f"{number(abs(amount))} {'less' if amount < 0 else 'more'}"
