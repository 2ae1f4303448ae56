"""The verdict on the rows that a blend held out in turn while it was fitted."""

from dataclasses import replace

import numpy as np
import pandas as pd

from prudent.blend.summary import HeldOut
from prudent.decisions import Costs
from prudent.decisions.choices import suited
from prudent.decisions.costs import as_costs
from prudent.errors import PrudentError
from prudent.estimators.adapter import is_fitted
from prudent.estimators.base import Stack
from prudent.evaluation.observations import Censored, Logged, Observation
from prudent.evaluation.review.asked import FullBlend
from prudent.evaluation.verdict.assembly import build_verdict
from prudent.evaluation.verdict.eval_set import LOGGED_ROWS, SAMPLE_ROWS, EvalSet
from prudent.evaluation.verdict.importance import with_refitted_importance
from prudent.evaluation.verdict.result import Verdict
from prudent.numerics.arrays import Table
from prudent.policy.guarantees import for_held_out, with_guarantees
from prudent.policy.policy import costs_of, model_of
from prudent.prediction import Prediction
from prudent.tables.frames import as_frame, match_column
from prudent.validation.estimates import row_weights
from prudent.validation.splits import block_codes
from prudent.validation.survival import follow_up


def held_out_verdict(
    model: object, X: Table, costs: Costs | None = None, *, importance: bool = False, seed: int = 0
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
        Also measure which columns matter, which takes one more fit on a sample.
    seed : int
    """
    fitted, costs = model_of(model), costs_of(model) if costs is None else costs
    record = fitted.record() if isinstance(fitted, Stack) and is_fitted(fitted) else None
    if not (isinstance(fitted, Stack) and record and record.held_out and record.summary):
        raise PrudentError(
            "Only a Classifier or Regressor that has just been fitted keeps its held-out "
            "predictions. Use evaluate, on fresh rows, or a Forecaster's own verdict()."
        )
    frame, held_out = as_frame(X), record.held_out
    if len(frame) <= held_out.rows.max() or not _contains(frame, record.examples):
        raise PrudentError(
            "These are not the rows that the model was fitted on, in the same order. Give the "
            "table that was given to fit, or use evaluate on fresh rows."
        )
    costs = None if costs is None else with_guarantees(as_costs(costs), record, frame)
    data = frame.iloc[held_out.rows]
    if held_out.entry is not None and (survived := record.roles.survived):
        # Costs must read the time from which each row was predicted, which may not be its own.
        name = match_column(survived, data.columns) or survived
        data = data.assign(**{name: np.maximum(held_out.entry, 0)})
    cases, how = _evaluation_set(held_out, data), record.summary.split.rstrip(".")
    # A log is priced whole, as its limits hold within each fold.
    limit = max(LOGGED_ROWS, len(cases)) if record.actions else SAMPLE_ROWS
    if costs is not None:
        costs = suited(costs, cases.prediction).with_time(record.roles.time)
        if held_out.counts is None:
            costs = for_held_out(costs, record, frame)
    rival = None
    if held_out.full_blend is not None:
        cases = replace(cases, rival=Prediction.of(held_out.full_blend))
        rival = FullBlend(suited(costs, cases.prediction), [])
    verdict = build_verdict(
        record,
        [cases],
        cases.sample(limit, seed),
        costs,
        rows=cases.size(),
        target=record.roles.target,
        fresh=False,
        split=f"Each row was predicted by models that were fitted without it: {how}.",
        seed=seed,
        rival=rival,
    )
    verdict = replace(verdict, warnings=(*record.notes, *verdict.warnings))
    return with_refitted_importance(verdict, fitted, cases, seed) if importance else verdict


def _evaluation_set(held_out: HeldOut, data: pd.DataFrame) -> EvalSet:
    y, belief = np.asarray(held_out.outcome), held_out.belief
    weights, observation = row_weights(held_out.weights, len(y)), Observation(y)
    prediction, folds, periods = held_out.response or Prediction.of(belief), None, None
    if held_out.censored is not None:
        observation = Censored(follow_up(belief, y, held_out.censored, weights, held_out.entry))
    if held_out.beliefs and held_out.assignment:
        prediction, folds = Prediction(held_out.beliefs), held_out.folds
        observation = Logged(observation, held_out.assignment, cross_fitted=True)
    if _grouped_and_timed(held_out):
        periods = block_codes(len(y), None, held_out.time)
    return EvalSet(
        data,
        prediction,
        observation,
        belief,
        held_out.guess,
        weights,
        held_out.blocks,
        periods,
        held_out.time,
        held_out.counts,
        folds,
    ).with_stronger_blocks()


def _grouped_and_timed(held_out: HeldOut) -> bool:
    """Whether the blocks are groups that share times, and not periods."""
    if held_out.time is None or held_out.blocks is None:
        return False
    blocks_at_each = pd.Series(held_out.blocks).groupby(held_out.time.to_numpy()).nunique()
    return len(blocks_at_each) > 1 and bool(blocks_at_each.max() > 1)


def _contains(frame: pd.DataFrame, examples: pd.DataFrame | None) -> bool:
    """Whether the training rows that a model remembers are in the frame, and in their order."""
    if examples is None or not frame.index.is_unique:
        return True
    # A counted row is remembered once for each part of its count.
    examples = examples[~examples.index.duplicated()]
    found = frame[frame.index.isin(examples.index)]
    return found.reindex(columns=examples.columns).equals(examples)
