"""One row's explanation in words."""

from typing import Any

import numpy as np
import pandas as pd

from prudent.explanation.changes import MOST_CHANGED
from prudent.numerics.arrays import Floats, Ints
from prudent.phrases import listed, number, percent

REASONS = 3
# A contribution under this share of the row's largest is no reason worth giving.
_NEGLIGIBLE = 0.02
_TEXT_LENGTH = 40


def subject(kind: str, choice: dict[str, Any], target: str | None) -> str:
    """What the row's value is."""
    match kind:
        case "margin":
            return f"the margin of '{choice['action']}' over '{choice['runner_up']}'"
        case "probability":
            return f"the probability of '{choice['prediction']}'"
        case "mean":
            return f"the mean of {target}" if target else "the mean"
    return "the quantity"


def summary(
    kind: str, choice: dict[str, Any], target: str | None, value: float, baseline: float
) -> str:
    if kind != "margin":
        shown = percent if kind == "probability" else number
        what = subject(kind, choice, target)
        return f"{what[0].upper()}{what[1:]} is {shown(value)}; the baseline is {shown(baseline)}."
    limited = ", but a limit keeps this row from it" * (value < 0)
    return (
        f"The action is '{choice['action']}'. '{choice['runner_up']}' would cost "
        f"{_more(value)}{limited}; at the baseline, {_more(baseline)}."
    )


def top_columns(kind: str, contributions: Floats, errors: Floats) -> Ints:
    """The largest contributions. For a choice: those for it, then the largest against if large."""
    sizes = np.abs(contributions)
    order = np.argsort(-sizes, kind="stable")
    order = order[(sizes > np.fmax(2 * errors, _NEGLIGIBLE * sizes.max()))[order]]
    if kind in ("mean", "quantity"):
        return order[:REASONS]
    against = order[:REASONS][contributions[order[:REASONS]] < 0]
    return np.r_[order[contributions[order] > 0][:REASONS], against[:1]]


def reason(kind: str, choice: dict[str, Any], column: str, value: Any, amount: float) -> str:
    fact = f"The gap in {column}" if pd.isna(value) else f"{column} = {cell(value)}"
    if kind == "margin":
        favoured = choice["action" if amount > 0 else "runner_up"]
        return f"{fact} favours '{favoured}' by {number(abs(amount))}."
    size = f"{number(100 * abs(amount))} points" if kind == "probability" else number(abs(amount))
    return f"{fact} {'raises' if amount > 0 else 'lowers'} it by {size}."


def change(
    kind: str, cells: list[dict[str, Any]], changeable: tuple[str, ...], sought: str | None
) -> str:
    noun = {"margin": "action", "probability": "prediction"}.get(kind, kind)
    if not cells:
        some = f"up to {MOST_CHANGED} of " * (len(changeable) > MOST_CHANGED)
        aim = f"alter the {noun}" if sought is None else f"get '{sought}'"
        return f"No realistic change to {some}{listed(changeable)} was found to {aim}."
    edits = [f"{c['column']} = {cell(c['to'])} (now {cell(c['from'])})" for c in cells]
    result = number(cells[0]["action"]) if kind == "quantity" else f"'{cells[0]['action']}'"
    return f"With {listed(edits)}, the {noun} would be {result}."


def caution(status: str) -> str:
    return "" if status == "ok" else f"Take care, as the row is unlike the training rows: {status}."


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


def _more(amount: float) -> str:
    return f"{number(abs(amount))} {'less' if amount < 0 else 'more'}"
