"""Prepares the rows of a numeric target that is censored, truncated or exposed."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtri

from prudent.data import Dataset, Roles
from prudent.numerics.arrays import Floats, random_rows
from prudent.outcomes import NUMBERS, Number, Outcome, number_outcome
from prudent.phrases import counted, listed, number
from prudent.reductions import observed
from prudent.reductions.lifetimes.mixture import LifetimeBlend
from prudent.refusals import refuse
from prudent.tables.frames import match_column
from prudent.validation.survival import kaplan_meier

# Each becomes up to twelve rows, one for each period.
MAX_LIFETIMES = 200_000
_RESIDUAL_LIMIT = 5.0


def is_lifetime(roles: Roles, data: Dataset) -> bool:
    return data.censored is not None or data.causes is not None or roles.survived is not None


def checked_outcome(asked: str, roles: Roles, data: Dataset) -> Number:
    """The kind of number, given what the roles say of it."""
    detected, exposed = number_outcome(asked, data.target), roles.exposure is not None
    bounded = asked in ("ordered", "proportion")
    refuse(censored=is_lifetime(roles, data), exposure=exposed, bounded=bounded)
    lasts = np.any(data.censored) or data.causes is not None or roles.survived is not None
    if detected.whole or not (exposed or lasts):
        return detected
    return NUMBERS["zero-inflated" if exposed and (data.target == 0).any() else "positive"]


def training_rows(
    roles: Roles, outcome: Number, data: Dataset, seed: int
) -> tuple[Dataset, list[str]]:
    """The rows to learn from, and notes on those left out."""
    rows, notes = len(data), []
    if roles.given:
        data = observed.with_given(data, *roles.given)
    if roles.exposure is not None:
        data = observed.exposed(data, roles.exposure)
        if len(data) < rows:
            notes.append(f"Rows with no exposure, left out: {rows - len(data):,}.")
    if not is_lifetime(roles, data):
        return data, notes
    observed.require_no_negatives(data, "a censored time or count")
    if not np.any(data.censored) and not is_lifetime(roles, replace(data, censored=None)):
        return replace(data, censored=None), ["No row is censored."]
    data = observed.more_than(data, at_least(roles, outcome))
    if roles.survived is not None:
        data = observed.with_delayed_entry(data, roles.survived)
    if len(data) < rows:
        notes.append(
            f"Rows that did not outlast {roles.survived!r}, left out: {rows - len(data):,}."
        )
    if len(data) > MAX_LIFETIMES:
        notes.append(f"Fitted to a random sample of {MAX_LIFETIMES:,} of {len(data):,} rows.")
        data = data.take(random_rows(len(data), MAX_LIFETIMES, seed))
    observed.require_events(data)
    return data, notes


def fresh_rows(roles: Roles, outcome: Outcome, data: Dataset) -> Dataset:
    """Later rows as a verdict needs them: censored means more than y, and `entry` is set."""
    data = observed.more_than(data, at_least(roles, outcome))
    if roles.survived is None or not len(data):
        return data
    data = observed.with_given(data, "survived", roles.survived)
    if roles.censored and data.censored is not None:
        frame = observed.as_running(data.inputs, roles.censored, data.censored, roles.survived)
        data = replace(data, inputs=frame)
    data = observed.with_delayed_entry(data, roles.survived)
    if data.entry is None:
        return observed.with_landmarks(data, roles.survived, int(data.rows[0]))
    return data


def evidence(data: Dataset) -> Floats:
    """What target encoding explains, as (rows, 1): a score that no extreme outcome rules."""
    y = data.target
    if data.censored is not None:
        # Martingale residuals.
        curve = kaplan_meier(y, ~data.censored, data.weights, entry=data.entry)
        at_entry = 1 if data.entry is None else curve.sf(data.entry)
        residuals = ~data.censored + np.log((curve.sf_before(y) + 1e-9) / (at_entry + 1e-9))
    elif data.exposure is not None:
        # Pearson residuals.
        expected = data.exposure * y.sum() / data.exposure.sum()
        residuals = (y - expected) / np.sqrt(expected)
    else:
        return ndtri((pd.DataFrame(y).rank().to_numpy() - 0.5) / len(y))
    return np.clip(residuals / (residuals.std() or 1), -_RESIDUAL_LIMIT, _RESIDUAL_LIMIT)[:, None]


def lifetime_notes(
    roles: Roles, outcome: Number, blend: LifetimeBlend, data: Dataset, *, detected: bool
) -> list[str]:
    """`detected` is whether the kind of number was left to be detected."""
    notes = []
    if data.censored is not None and data.censored.any():
        cases = data.censored.sum() if data.counts is None else data.counts @ data.censored
        meaning = "more than the time shown"
        if at_least(roles, outcome):
            meaning = (
                "at least the count shown. If the target is a duration, which is more than that, "
                "give --outcome positive"
            )
        elif detected and at_least(roles, NUMBERS["count"]) and not (data.target % 1).any():
            meaning += ". If the target is a count, which is at least that, give --outcome count"
        notes.append(f"Censored: {counted(int(cases), 'row')}, taken as {meaning}.")
    if data.causes is not None:
        notes.append(_causes_note(data))
    if data.entry is not None:
        notes.append(f"Each training row is taken as watched only from its {roles.survived!r} on.")
    elif roles.survived is not None:
        notes.append(
            f"Column {roles.survived!r} is a training row's final age, so the verdict predicts "
            "rows from earlier ages drawn at random, as if they were running then. A row may recur."
        )
    return [
        *notes,
        f"No row was seen past {number(blend.last_seen)}. Beyond it, predictions follow a "
        f"{blend.tail} tail whose hazard does not fall, which the rows cannot check; p_tail is "
        "each row's chance of getting there.",
    ]


def _causes_note(data: Dataset) -> str:
    """Names each cause, so that a state such as "alive" is seen if it was taken for one."""
    ended = np.ones(len(data), dtype=bool) if data.censored is None else ~data.censored
    cases = ended if data.counts is None else ended * data.counts
    totals = pd.Series(cases).groupby(data.causes).sum()
    causes = listed([f"{cause!r} ({count:,.0f})" for cause, count in totals.items()])
    return (
        f"Rows ended by {causes}. predict --incidence TIME (incidence in Python) gives each "
        "cause's chance. Every other figure is of the time to an ending of any cause."
    )


def at_least(roles: Roles, outcome: Outcome) -> bool:
    """Whether a censored outcome may equal its bound, as a count may and a duration may not."""
    whole = isinstance(outcome, Number) and outcome.whole
    return whole and roles.survived is None and roles.cause is None


def is_capped(roles: Roles, outcome: Outcome) -> bool:
    """Whether rows are censored by a limit on the outcome, such as a stock, and not by time."""
    if roles.censoring is None or roles.survived is not None:
        return at_least(roles, outcome)
    return match_column(roles.target or "y", roles.censoring.columns) is not None
