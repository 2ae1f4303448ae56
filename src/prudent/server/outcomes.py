"""Records what followed earlier decisions: what a person did about them, and how they ended."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from prudent.decisions import Costs
from prudent.errors import PrudentError, suggest
from prudent.estimators.predictor import FitRecord
from prudent.formulas.conditions import Condition
from prudent.phrases import listed
from prudent.server.bodies import Outcomes, Record, Reviews
from prudent.server.deciding import Decider
from prudent.server.fields import Fields, as_json, checked, typed
from prudent.server.refusal import RequestError
from prudent.tables.decision_log import CENSORED
from prudent.tables.frames import match_column
from prudent.tables.labels import match_labels

_OUTCOME = "outcome"


def logged_name(record: FitRecord, inputs: Collection[str]) -> str:
    """A target that is also the time survived must not overwrite the time at the decision."""
    target = record.roles.target or _OUTCOME
    return _OUTCOME if match_column(target, inputs) else target


def record_outcomes(body: Outcomes, decider: Decider, fields: Fields) -> Record:
    """Keeps all of them or none, but for the `unmatched`, and gives each decision's id."""
    decider.log.require_file("Outcomes")
    record, rows = decider.policy.record(), [dict(row.model_extra or {}) for row in body.rows]
    target = record.roles.target or _OUTCOME
    outcomes = _pop_outcomes(rows, target, record)
    facts = [{decider.log.target: outcome} for outcome in outcomes]
    if record.censored:
        marks = _pop_censoring(rows, outcomes, target, record.roles.censoring)
        facts = [fact | {CENSORED: mark} for fact, mark in zip(facts, marks, strict=True)]
    dropped: dict[str, None] = {}
    for fact, row in zip(facts, rows, strict=True):
        for name, value in row.items():
            # The model's own fields stay as they were, as it is judged on what it was told.
            if kept := match_column(name, fields.kept):
                fact[kept] = value
            elif not match_column(name, fields.columns):
                dropped[name] = None
    numbers: list[int | None] = []
    unmatched = []
    with decider.log.transaction(writing=True) as log:
        for at, (named, fact) in enumerate(zip(body.rows, facts, strict=True)):
            try:
                entry = log.entry(named, "rows", at)
            except RequestError as error:
                if not body.partial:
                    raise
                numbers.append(None)
                unmatched.append({"row": at, "problem": error.problem})
                continue
            _check_survived(outcomes[at], entry.fields.get(record.roles.survived or ""), at)
            log.add_outcome(decider.clock(), entry.id, fact)
            numbers.append(entry.id)
    notes = []
    if dropped:
        names = listed([repr(name) for name in list(dropped)[:10]])
        notes.append(f"The log does not keep {names}. To log a field, name it with --keep.")
    reply = {"rows": [{"id": number} for number in numbers], "notes": notes}
    return reply | {"unmatched": unmatched} if body.partial else reply


def _check_survived(outcome: object, survived: object, position: int) -> None:
    if not (isinstance(outcome, int | float) and isinstance(survived, int | float)):
        return
    if outcome < survived:
        raise RequestError(
            f"The case had already reached {survived:,g} when it was decided. Give the whole "
            "time, counted from its start.",
            "rows",
            position,
            _OUTCOME,
        )


def record_reviews(body: Reviews, decider: Decider) -> Record:
    """As `record_outcomes`. No limit refuses a person's choice, but it counts towards one."""
    decider.log.require_file("Reviews")
    numbers = []
    with decider.log.transaction(writing=True) as log:
        for at, row in enumerate(body.rows):
            entry, note = log.entry(row, "rows", at), (row.note or "").strip() or None
            done = _checked_choice(row.done, decider.policy.costs, at)
            if done != entry.advised and not note:
                raise RequestError("Say why this differs from the advice.", "rows", at, "note")
            log.add_review(decider.clock(), entry.id, done, note, decider.done_fields(done))
            numbers.append(entry.id)
    return {"rows": [{"id": number} for number in numbers], "notes": []}


def _checked_choice(done: object, costs: Costs, position: int) -> str | float:
    if costs.quantity:
        if isinstance(done, bool) or not isinstance(done, int | float):
            raise RequestError(f"{done!r} is not a quantity.", "rows", position, "done")
        return done
    place = int(match_labels([done], costs.actions)[0])
    if place < 0:
        problem = f"There is no action {done!r}. {suggest(done, costs.actions)}"
        raise RequestError(problem, "rows", position, "done")
    return costs.actions[place]


def _pop_outcomes(rows: list[Record], target: str, record: FitRecord) -> list[object]:
    """Each row's outcome as the model spells it, or None where it is not known."""
    values = []
    for position, row in enumerate(rows):
        name = _OUTCOME if _OUTCOME in row else match_column(target, row)
        if name is None:
            raise RequestError("The field is missing. Add it.", "rows", position, _OUTCOME)
        values.append(row.pop(name))
    cells = pd.Series(typed(_OUTCOME, record.outcome.column(_OUTCOME), values), name=_OUTCOME)
    matched, known = checked(record.outcome.match, cells)
    return [value if found else None for value, found in zip(as_json(matched), known, strict=True)]


def _pop_censoring(
    rows: list[Record], outcomes: list[object], target: str, test: Condition | None
) -> list[bool]:
    """Each row says afresh whether it is still running, as at its decision every row was."""
    marks, untold = np.zeros(len(rows), dtype=bool), {}
    for at, row in enumerate(rows):
        names = (match_column(name, row) for name in (test.columns if test else ()))
        told = {name: row.pop(name) for name in names if name and name != CENSORED}
        if CENSORED in row:
            if row[CENSORED] not in (0, 1):
                raise RequestError("Give true or false.", "rows", at, CENSORED)
            marks[at] = row.pop(CENSORED)
        elif outcomes[at] is not None:
            untold[at] = told | {target: outcomes[at]}
    if test and untold:
        try:
            marks[list(untold)] = test.mask(pd.DataFrame(list(untold.values()), list(untold)))
        except PrudentError as error:
            raise RequestError(
                f'Say whether each row is still running: give "{CENSORED}", true or false, or the '
                f"fields of {test.formula.text}. {error}",
                "rows",
            ) from None
    return marks.tolist()
