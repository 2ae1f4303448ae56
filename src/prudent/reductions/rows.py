"""What a `Regressor` does with its rows when they are censored, truncated or exposed."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from prudent.blend.monotone import refuse_monotone
from prudent.data import Dataset
from prudent.errors import PrudentError
from prudent.numerics.arrays import Floats, random_rows
from prudent.outcomes import NUMBERS, Number
from prudent.phrases import counted, number
from prudent.reductions import observed
from prudent.reductions.lifetimes.mixture import LifetimeBlend
from prudent.validation.survival import kaplan_meier

# Each becomes up to twelve rows, one for each period.
_MOST_LIFETIMES = 200_000
_RESIDUAL_LIMIT = 5.0


def given_column(model: Any) -> tuple[str, str] | None:
    """The role and name of the column that prediction needs, though it is no evidence."""
    named = [(role, getattr(model, role)) for role in ("survived", "exposure")]
    return next((pair for pair in named if pair[1] is not None), None)


def checked_outcome(model: Any, data: Dataset, detected: Number) -> Number:
    """The kind of number, once the options are known to work together."""
    options = {"censored": data.censored, "survived": model.survived, "exposure": model.exposure}
    stated = [name for name, value in options.items() if value is not None]
    ordered = {"the outcome 'ordered'": detected.name == "ordered"}
    refuse_monotone(model.monotone, dict.fromkeys(stated, True) | ordered)
    if not stated:
        return detected
    if model.unlabelled:
        raise PrudentError(
            f"{stated[0]} cannot be combined with unlabelled, which guesses whole outcomes. Leave "
            "one of them out."
        )
    if "exposure" in stated[1:]:
        raise PrudentError(
            f"{stated[0]} cannot be combined with exposure. Model the rate, the outcome over its "
            "exposure, as the censored target."
        )
    if model.outcome in ("ordered", "proportion"):
        raise PrudentError(
            f"{stated[0]} cannot be combined with the outcome {model.outcome!r}, as it needs a "
            "count or an amount with no upper limit. Leave the outcome to be detected."
        )
    if stated == ["censored"] and not np.any(data.censored):
        return detected
    if stated == ["exposure"] and not detected.whole and (data.target == 0).any():
        return NUMBERS["zero-inflated"]
    return detected if detected.whole else NUMBERS["positive"]


def training_rows(model: Any, data: Dataset) -> tuple[Dataset, list[str], list[str]]:
    """The rows to learn from, the columns that are no evidence, and notes on both."""
    hidden: list[str] = []
    notes: list[str] = []
    rows = len(data)
    if given := given_column(model):
        data, hidden = observed.with_given(data, *given), [given[1]]
    if model.exposure is not None:
        data = observed.exposed(data, model.exposure)
        left_out = f"Rows with no exposure, left out: {rows - len(data):,}."
        return data, hidden, [left_out] * (len(data) < rows)
    if model.survived is None and data.censored is None:
        return data, hidden, notes
    observed.require_no_negatives(data, "a censored time or count")
    if model.survived is None and not np.any(data.censored):
        return replace(data, censored=None), hidden, ["No row is censored."]
    for name in observed.censoring_flags(data):
        if name not in hidden:
            hidden.append(name)
            notes.append(f"Set aside column {name!r}: it gives away which rows are censored.")
    data = observed.more_than(data, _at_least(model))
    if model.survived is not None:
        data = observed.with_delayed_entry(data, model.survived)
    if len(data) < rows:
        notes.append(
            f"Rows that did not outlast {model.survived!r}, left out: {rows - len(data):,}."
        )
    if len(data) > _MOST_LIFETIMES:
        notes.append(f"Fitted to a random sample of {_MOST_LIFETIMES:,} of {len(data):,} rows.")
        data = data.take(random_rows(len(data), _MOST_LIFETIMES, model.random_state))
    observed.require_events(data)
    return data, hidden, notes


def test_rows(model: Any, data: Dataset) -> Dataset:
    data = observed.more_than(data, _at_least(model))
    if model.survived is None or not len(data):
        return data
    data = observed.with_given(data, "survived", model.survived)
    if model.roles_.censored and data.censored is not None:
        frame = observed.as_running(
            data.inputs, model.roles_.censored, data.censored, model.survived
        )
        data = replace(data, inputs=frame)
    data = observed.with_delayed_entry(data, model.survived)
    if data.entry is None:
        return observed.with_landmarks(data, model.survived, int(data.rows[0]))
    return data


def evidence(data: Dataset, exposure: str | None) -> Floats:
    """What target encoding explains, as (rows, 1): a score that no extreme outcome rules."""
    y = data.target
    if data.censored is not None:
        # Martingale residuals.
        curve = kaplan_meier(y, ~data.censored, data.weights, entry=data.entry)
        at_entry = 1 if data.entry is None else curve.sf(data.entry)
        residuals = ~data.censored + np.log((curve.sf_before(y) + 1e-9) / (at_entry + 1e-9))
    elif exposure is not None:
        # Pearson residuals.
        expected = data.inputs[exposure].to_numpy() * y.sum() / data.inputs[exposure].sum()
        residuals = (y - expected) / np.sqrt(expected)
    else:
        return ndtri((pd.DataFrame(y).rank().to_numpy() - 0.5) / len(y))
    return np.clip(residuals / (residuals.std() or 1), -_RESIDUAL_LIMIT, _RESIDUAL_LIMIT)[:, None]


def lifetime_notes(model: Any, blend: LifetimeBlend, data: Dataset) -> list[str]:
    notes = []
    if data.censored is not None:
        cases = data.censored.sum() if data.counts is None else data.counts @ data.censored
        meaning = "more than the time shown"
        if _at_least(model):
            meaning = (
                "at least the count shown. If the target is a duration, which is more than that, "
                "give --outcome positive"
            )
        elif model.outcome == "auto" and model.survived is None and not (data.target % 1).any():
            meaning += ". If the target is a count, which is at least that, give --outcome count"
        notes.append(f"Censored: {counted(int(cases), 'row')}, taken as {meaning}.")
    if data.entry is not None:
        notes.append(f"Each training row is taken as watched only from its {model.survived!r} on.")
    elif model.survived is not None:
        notes.append(
            f"Column {model.survived!r} is a training row's final age, so the verdict predicts "
            "rows from earlier ages drawn at random, as if they were running then. A row may recur."
        )
    return [
        *notes,
        f"No row was seen past {number(blend.last_seen)}. Beyond it, predictions follow a "
        f"{blend.tail} tail whose hazard does not fall, which the rows cannot check; p_tail is "
        "each row's chance of getting there.",
    ]


def _at_least(model: Any) -> bool:
    """Whether a censored outcome may equal its bound, as a count may and a duration may not."""
    return bool(NUMBERS[model.outcome_].whole and model.survived is None)
