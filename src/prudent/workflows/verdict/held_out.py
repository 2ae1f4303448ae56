"""The verdict on the rows that a blend held out in turn while it was fitted."""

from dataclasses import replace
from typing import Any

import numpy as np

from prudent.decisions import Costs
from prudent.errors import PrudentError
from prudent.numerics.arrays import Table
from prudent.tables import as_frame
from prudent.validation.estimates import row_weights
from prudent.workflows.verdict.cases import SAMPLE_ROWS, Cases, model_and_costs
from prudent.workflows.verdict.columns import with_refitted_importance
from prudent.workflows.verdict.judging import judge
from prudent.workflows.verdict.result import Verdict


def held_out_verdict(
    model: Any, X: Table, costs: Costs | None = None, *, importance: bool = False, seed: int = 0
) -> Verdict:
    """Judge a `Classifier` or `Regressor`, just fitted, on its own out-of-fold predictions.

    Parameters
    ----------
    model : Classifier, Regressor or Policy
    X : table of shape (rows, columns)
        The rows that it was fitted on, with any columns that the costs use.
    costs : Costs, optional
        By default a policy's own.
    importance : bool
        Also measure which columns matter, which takes one more fit on a sample.
    seed : int
    """
    model, costs = model_and_costs(model, costs)
    held_out = getattr(model, "held_out_", None)
    if held_out is None:
        raise PrudentError(
            "Only a Classifier or Regressor that has just been fitted keeps its held-out "
            "predictions. Use evaluate, on fresh rows."
        )
    frame = as_frame(X)
    if len(frame) <= held_out.rows.max():
        raise PrudentError(f"X has only {len(frame):,} rows. Give the table that was given to fit.")
    cases = Cases(
        frame.iloc[held_out.rows],
        np.asarray(held_out.outcome),
        held_out.belief,
        held_out.guess,
        row_weights(held_out.weights, len(held_out.rows)),
        held_out.blocks,
    )
    how = model.summary_.split.rstrip(".")
    verdict = judge(
        model,
        [cases],
        cases.sample(SAMPLE_ROWS, seed),
        costs,
        target=model.target_name_,
        fresh=False,
        split=f"Each row was predicted by models that were fitted without it: {how}.",
        seed=seed,
    )
    verdict = replace(verdict, warnings=(*model.notes_, *verdict.warnings))
    return with_refitted_importance(verdict, model, cases, seed) if importance else verdict
