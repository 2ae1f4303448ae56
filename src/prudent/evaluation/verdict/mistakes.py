"""The costliest mistakes of a model that reads text or pictures, for a person to look at."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from prudent.decisions.problems import NamedActions
from prudent.evaluation.verdict.eval_set import EvalSet
from prudent.evaluation.verdict.pricing import Pricing
from prudent.numerics.arrays import Bools, Floats, Labels
from prudent.outcomes import outcome_of
from prudent.tables import Schema

_SHOWN, _QUOTED_CHARACTERS = 12, 300


@dataclass(frozen=True)
class Mistake:
    """One row.

    Attributes
    ----------
    row : its label in the table's index, which for a file is its line
    texts, pictures : by column, the start of each text and the path of each picture
    chosen : the action or quantity or, without costs, the likeliest class or the mean
    loss : what that cost or, without costs, the row's log loss or CRPS
    """

    row: str
    texts: dict[str, str]
    pictures: dict[str, str]
    outcome: Any
    chosen: Any
    loss: float


def costliest_mistakes(
    schema: Schema | None, cases: EvalSet, pricing: Pricing | None
) -> tuple[Mistake, ...]:
    """Costliest first; none if the model reads no text and no pictures."""
    columns = [each for each in (schema.columns if schema else ()) if each.kind == "text"]
    if not columns:
        return ()
    chosen, losses, wrong = _losses(cases, pricing)
    if cases.follow_up is not None:
        wrong &= ~cases.follow_up.censored
    rows = np.flatnonzero(wrong)
    # Where many mistakes cost the same, the most confident come first.
    rows = rows[np.lexsort((-_losses(cases, None)[1][rows], -losses[rows]))][:_SHOWN]
    cells = Schema(tuple(columns)).arrays(cases.data.iloc[rows])
    return tuple(
        Mistake(
            str(cases.data.index[row]),
            {each.name: _start(cells[each.name][at]) for each in columns if not each.picture},
            {each.name: cells[each.name][at] for each in columns if each.picture},
            cases.outcome[row],
            chosen[row],
            float(losses[row]),
        )
        for at, row in enumerate(rows)
    )


def _losses(cases: EvalSet, pricing: Pricing | None) -> tuple[Labels, Floats, Bools]:
    """What was chosen for each row, its loss, and whether another choice would have been better."""
    if pricing is None:
        point = (kind := outcome_of(cases.belief)).point(cases.belief)
        return point, kind.loss(cases.belief, cases.outcome), point != cases.outcome
    problem = pricing.problem
    losses = problem.pricer(cases.outcome)(problem.choice)
    wrong = np.ones(len(cases), dtype=bool)
    if not problem.costs.quantity:
        wrong = losses > cast(NamedActions, problem).cost_table(cases.outcome).min(axis=1)
    return problem.spelt(problem.choice), losses, wrong


def _start(text: str) -> str:
    return text if len(text) <= _QUOTED_CHARACTERS else f"{text[: _QUOTED_CHARACTERS - 1]}…"
