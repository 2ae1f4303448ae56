"""The verdict on the rows that a blend held out in turn while it was fitted."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from prudent.decisions import Costs
from prudent.errors import PrudentError
from prudent.estimators.action_model import ActionModel
from prudent.evaluation.verdict.action_log import with_held_out_effects
from prudent.evaluation.verdict.assembly import build_verdict
from prudent.evaluation.verdict.eval_set import SAMPLE_ROWS, EvalSet, model_and_costs
from prudent.evaluation.verdict.importance import with_refitted_importance
from prudent.evaluation.verdict.result import Verdict
from prudent.numerics.arrays import Table
from prudent.tables.frames import as_frame, match_column
from prudent.validation.estimates import row_weights
from prudent.validation.survival import follow_up


def held_out_verdict(
    model: Any, X: Table, costs: Costs | None = None, *, importance: bool = False, seed: int = 0
) -> Verdict:
    """Evaluate a `Classifier` or `Regressor`, just fitted, on its own out-of-fold predictions.

    Parameters
    ----------
    model : Classifier, Regressor, ActionModel or Policy
    X : table of shape (rows, columns)
        The rows that it was fitted on, with any columns that the costs use.
    costs : Costs, optional
        By default a policy's own.
    importance : bool
        Also measure which columns matter, which takes one more fit on a sample. An
        `ActionModel` has no such measure.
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
    if len(frame) <= held_out.rows.max() or not _contains(frame, model.examples_):
        raise PrudentError(
            "These are not the rows that the model was fitted on, in the same order. Give the "
            "table that was given to fit, or use evaluate on fresh rows."
        )
    data, y = frame.iloc[held_out.rows], np.asarray(held_out.outcome)
    weights, observed = row_weights(held_out.weights, len(y)), None
    if held_out.censored is not None:
        observed = follow_up(held_out.belief, y, held_out.censored, weights, held_out.entry)
    if held_out.entry is not None:
        # Costs must read the time from which each row was predicted, which may not be its own.
        name = match_column(model.survived, data.columns) or model.survived
        data = data.assign(**{name: np.maximum(held_out.entry, 0)})
    cases = EvalSet(
        data,
        y,
        held_out.belief,
        held_out.guess,
        weights,
        held_out.blocks,
        held_out.time,
        held_out.counts,
        observed,
    )
    how = model.summary_.split.rstrip(".")
    verdict = build_verdict(
        model,
        [cases],
        cases.sample(SAMPLE_ROWS, seed),
        None if isinstance(model, ActionModel) else costs,
        rows=cases.size(),
        target=model.target_name_,
        fresh=False,
        split=f"Each row was predicted by models that were fitted without it: {how}.",
        seed=seed,
    )
    verdict = replace(verdict, warnings=(*model.notes_, *verdict.warnings))
    if isinstance(model, ActionModel):
        return with_held_out_effects(verdict, model, cases, costs, seed)
    return with_refitted_importance(verdict, model, cases, seed) if importance else verdict


def _contains(frame: pd.DataFrame, examples: pd.DataFrame | None) -> bool:
    """Whether the training rows that a model remembers are in the frame, and in their order."""
    if examples is None or not frame.index.is_unique:
        return True
    # A counted row is remembered once for each part of its count.
    examples = examples[~examples.index.duplicated()]
    found = frame[frame.index.isin(examples.index)]
    return found.reindex(columns=examples.columns).equals(examples)
