"""Records what happened after earlier decisions."""

from collections.abc import Collection
from http import HTTPStatus
from typing import Any

import pandas as pd

from prudent.errors import PrudentError
from prudent.formulas.conditions import Condition
from prudent.outcomes import Outcome, outcome_of_model
from prudent.server.fields import Record, as_json, checked_rows, typed
from prudent.server.log import Log
from prudent.server.refusal import RequestError
from prudent.tables.decision_log import CENSORED
from prudent.tables.frames import match_column

_REFERENCES = ("id", "key")


def logged_name(target: str, inputs: Collection[str]) -> str:
    """A target that is also the time survived must not overwrite the time at the decision."""
    return "outcome" if match_column(target, inputs) else target


def read_outcomes(
    rows: Any, target: str, model: Any, inputs: Collection[str]
) -> list[tuple[Record, Record]]:
    """For each row, what names its decision, and the facts: the target and any other fields."""
    rows, values, outcome = checked_rows(rows), [], outcome_of_model(model)
    for position, row in enumerate(rows):
        if (name := match_column(target, row) or "outcome") not in row:
            message = f'Row {position} lacks the field "outcome". Add it.'
            raise RequestError(message, "rows", position, "outcome")
        values.append(row.pop(name))
    cells = pd.Series(typed("outcome", outcome.column("outcome"), values), name="outcome")
    try:
        matched, known = outcome.match(cells)
    except PrudentError as error:
        at = next((at for at in cells.drop_duplicates().index if _refuses(outcome, cells[[at]])), 0)
        raise RequestError(str(error), "rows", int(at), "outcome") from None
    if getattr(model, "survived", None):
        _mark_censored(rows, target, matched, model.roles_.censored)
    pairs, logged = [], logged_name(target, inputs)
    for row, value, is_known in zip(rows, as_json(matched), known, strict=True):
        reference = {name: row.pop(name) for name in _REFERENCES if name in row}
        # The model is judged on what it was told at the time.
        facts = {name: fact for name, fact in row.items() if not match_column(name, inputs)}
        pairs.append((reference, facts | {logged: value if is_known else None}))
    return pairs


def log_outcomes(log: Log, pairs: list[tuple[Record, Record]], now: float) -> list[Record]:
    """Keeps all of them or none, and gives each decision's id."""
    if log.path is None:
        message = "Outcomes need a log to be kept in. Start the server with --log FILE."
        raise RequestError(message, status=HTTPStatus.CONFLICT)
    with log.transaction():
        numbers = [log.decision(pair[0], "rows", at)[0] for at, pair in enumerate(pairs)]
        for number, (_, facts) in zip(numbers, pairs, strict=True):
            log.add_outcome(now, number, facts)
    return [{"id": number} for number in numbers]


def _mark_censored(rows: list[Record], target: str, outcomes: Any, formula: str | None) -> None:
    """Each row says afresh whether it is still running, as at its decision every row was."""
    test, untold = Condition(formula, "censored") if formula else None, {}
    for at, row in enumerate(rows):
        names = (match_column(name, row) for name in (test.columns if test else ()))
        told = {name: row.pop(name) for name in names if name and name != CENSORED}
        if test and CENSORED not in row and pd.notna(outcomes[at]):
            untold[at] = told | {target: outcomes[at]}
        elif row.setdefault(CENSORED, False) not in (0, 1):
            raise RequestError(f'"{CENSORED}" is true or false.', "rows", at, CENSORED)
    try:
        marks = (
            test.mask(pd.DataFrame(list(untold.values()), list(untold))) if test and untold else ()
        )
    except PrudentError as error:
        raise RequestError(
            f'Say whether each row is still running: give "{CENSORED}", true or false, or the '
            f"fields of {formula}. {error}",
            "rows",
        ) from None
    for at, mark in zip(untold, marks, strict=True):
        rows[at][CENSORED] = bool(mark)


def _refuses(outcome: Outcome, cell: pd.Series) -> bool:
    try:
        outcome.match(cell)
    except PrudentError:
        return True
    return False
