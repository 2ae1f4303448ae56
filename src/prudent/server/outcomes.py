"""Records what happened after earlier decisions."""

from collections.abc import Collection
from http import HTTPStatus
from typing import Any

import pandas as pd

from prudent.errors import PrudentError
from prudent.outcomes import Outcome
from prudent.server.fields import Record, as_json, checked_rows, typed
from prudent.server.log import Log
from prudent.server.refusal import RequestError
from prudent.tables.frames import match_column

_REFERENCES = ("id", "key")


def read_outcomes(
    rows: Any, target: str, outcome: Outcome, inputs: Collection[str]
) -> list[tuple[Record, Record]]:
    """For each row, what names its decision, and the facts: the target and any other fields."""
    rows, values = checked_rows(rows), []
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
    pairs = []
    for row, value, is_known in zip(rows, as_json(matched), known, strict=True):
        reference = {name: row.pop(name) for name in _REFERENCES if name in row}
        # The model is judged on what it was told at the time.
        facts = {name: fact for name, fact in row.items() if not match_column(name, inputs)}
        pairs.append((reference, facts | {target: value if is_known else None}))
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


def _refuses(outcome: Outcome, cell: pd.Series) -> bool:
    try:
        outcome.match(cell)
    except PrudentError:
        return True
    return False
