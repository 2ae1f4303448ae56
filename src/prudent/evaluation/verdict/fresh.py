"""The verdict on fresh rows, whether they are in memory or come in batches."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from prudent.data import Dataset, Roles
from prudent.data.sampling import reservoir_sample
from prudent.decisions import Costs
from prudent.distributions import Distribution
from prudent.errors import PrudentError
from prudent.estimators.action_model import ActionModel
from prudent.estimators.adapter import as_predictor
from prudent.evaluation.arguments import check_fitted
from prudent.evaluation.review.request import Request
from prudent.evaluation.review.reviewing import review
from prudent.evaluation.verdict.action_log import fresh_log_verdict
from prudent.evaluation.verdict.assembly import build_verdict
from prudent.evaluation.verdict.eval_set import SAMPLE_ROWS, EvalSet, model_and_costs
from prudent.evaluation.verdict.fresh_sets import FreshSets
from prudent.evaluation.verdict.importance import with_importance
from prudent.evaluation.verdict.result import Verdict
from prudent.models.predictive import final_estimator, frame_for, predict_dist_or_point
from prudent.numerics.arrays import Table
from prudent.outcomes import outcome_of_model
from prudent.runtime.cluster import map_in_order
from prudent.runtime.threads import within_n_jobs
from prudent.tables.frames import as_frame, match_column

_BATCH_ROWS = 50_000


def evaluate(
    model: Any,
    X: Table,
    y: ArrayLike,
    costs: Costs | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    time: ArrayLike | None = None,
    censored: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    propensity: Any = None,
    by: Any = None,
    current: Any = None,
    against: Any = None,
    importance: bool = False,
    seed: int = 0,
) -> Verdict:
    """Evaluate a fitted model, and the decisions made from it, on rows that it has never seen.

    Parameters
    ----------
    model : estimator or Policy
        Any of prudent's or scikit-learn's, in a pipeline or search too.
    X : table of shape (rows, columns)
        With any columns that the costs use.
    y : array of shape (rows,)
        Rows where it is missing are left out, with a warning in the verdict.
    costs : Costs, optional
        By default a policy's own. Without costs, only the predictions are judged.
    sample_weight : array of shape (rows,), optional
        How many times each row counts.
    groups, time : array of shape (rows,), optional
        Give one where rows depend on each other, so that the intervals are wide enough.
    censored : bool array of shape (rows,), optional
        Where `y` is only a lower bound: a duration is more than it, and a count at least it.
    counts : array of shape (rows,), optional
        How many cases each row stands for. Unlike weights, they take up capacity limits.
    propensity : array of shape (rows,), number or column name, optional
        As for `ActionModel.fit`, whose action must be in X. By default the column used there, if
        X has it; otherwise the propensities are learnt from these rows.
    by : column name, list of names, or array of shape (rows,), optional
        Also give the figures of each group. The model need not have seen the column.
    current : column name or array of shape (rows,), optional
        The decisions really made, to compare with row by row.
    against : fitted estimator or Policy, optional
        Another model to compare with, at this one's costs.
    importance : bool
        Also measure which columns matter, by shuffling them.
    seed : int
        Fixes the sample behind the curves of a long table, and the PIT at atoms.
    """
    fitted, costs = model_and_costs(model, costs)
    check_fitted(fitted)
    frame = frame_for(fitted, X)
    data = Dataset.of(
        frame,
        y,
        sample_weight,
        groups,
        time,
        censored=censored,
        counts=counts,
        propensity=_propensity(fitted, propensity, as_frame(X)),
        outcome=outcome_of_model(fitted),
    )

    def read() -> Iterator[Dataset]:
        for start in range(0, max(len(data), 1), _BATCH_ROWS):
            batch = data.take(slice(start, start + _BATCH_ROWS))
            yield replace(batch, unlabelled=0) if start else batch

    return _verdict(model, read, costs, Request.of(by, current, against, frame), importance, seed)


def evaluate_batches(
    model: Any,
    read: Callable[[], Iterable[pd.DataFrame]],
    target: str,
    costs: Costs | None = None,
    *,
    weight: str | None = None,
    group: str | None = None,
    time: str | None = None,
    censored: str | None = None,
    count: str | None = None,
    propensity: str | None = None,
    by: Any = None,
    current: str | None = None,
    against: Any = None,
    importance: bool = False,
    seed: int = 0,
) -> Verdict:
    """As `evaluate`, for more rows than memory holds. Capacity limits hold over all of them.

    `read` is called at most three times, and gives the same batches afresh each time. `target`,
    `weight`, `group`, `time`, `count` and `propensity` name their columns, and `censored` is a
    formula. The last three default to those that the model was fitted with.
    """
    fitted, costs = model_and_costs(model, costs)
    outcome, survived = outcome_of_model(fitted), getattr(fitted, "survived", None)
    censored = censored or as_predictor(fitted).record().roles.censored
    fitted_count = as_predictor(fitted).record().roles.count

    def batches() -> Iterator[Dataset]:
        start = 0
        for frame in map(as_frame, read()):
            counts = count or (fitted_count and match_column(fitted_count, frame.columns))
            roles = Roles(target, (), weight, group, time, counts, censored=censored)
            roles = replace(roles, propensity=_propensity(fitted, propensity, frame))
            roles = roles.among(frame.columns)
            needed = survived and match_column(survived, frame.columns) == roles.target
            X, y = frame if needed else frame.drop(columns=roles.target), frame[roles.target]
            try:
                yield Dataset.of(X, y, **roles.arguments(frame), outcome=outcome, start=start)
            except PrudentError as error:
                where = f"Counting on from row {start:,}: " * bool(start)
                raise type(error)(f"{where}{error}") from None
            start += len(frame)

    return _verdict(model, batches, costs, Request.of(by, current, against), importance, seed)


@within_n_jobs
def _verdict(
    model: Any,
    read: Callable[[], Iterable[Dataset]],
    costs: Costs | None,
    request: Request | None,
    importance: bool,
    seed: int,
) -> Verdict:
    if isinstance(fitted := model_and_costs(model, costs)[0], ActionModel):
        if request is not None:
            raise PrudentError(
                "by, current and against are not for an ActionModel. Its verdict compares with "
                "what was done; to judge a group or another model, evaluate that on its own."
            )
        return fresh_log_verdict(fitted, read, costs, seed)
    # A policy is judged on the beliefs that it acts on, which allow for tests not yet bought.
    policy, predict, model = model, partial(_predict, model), model_and_costs(model, costs)[0]
    given = rows = size = unlabelled = 0

    last = final_estimator(model)
    as_observed = getattr(last, "as_observed", lambda batch: batch)

    def observed() -> Iterator[Dataset]:
        return map(as_observed, read())

    def counted() -> Iterator[Dataset]:
        nonlocal given, rows, size, unlabelled
        for batch in read():
            given, batch = given + len(batch), as_observed(batch)
            rows, unlabelled = rows + len(batch), unlabelled + batch.unlabelled
            size += len(batch) if batch.counts is None else round(batch.counts.sum())
            yield batch

    drawn = reservoir_sample(counted(), SAMPLE_ROWS, seed)
    if not rows:
        raise PrudentError("No row has both a known outcome and a weight above 0 to be judged by.")
    belief = predict(drawn)
    sets = FreshSets(drawn, belief, len(drawn) == rows, lowered=hasattr(last, "as_observed"))
    again = [drawn] if len(drawn) == rows else observed()
    asked = review(
        request, policy, costs, again, replace(drawn, unlabelled=unlabelled), sets.blocks
    )
    sample = sets.of(drawn, belief)
    batches: Iterable[EvalSet] = [sample]
    if len(drawn) < rows:
        scored = map_in_order(predict, ((batch,) for batch in observed() if len(batch)))
        batches = (sets.of(batch, belief) for (batch,), belief in scored)
    verdict = build_verdict(
        model,
        batches,
        sample := sample.sample(SAMPLE_ROWS, seed),
        costs,
        rows=size,
        target=drawn.name or getattr(model, "target_name_", None),
        fresh=True,
        split=f"The rows were given as fresh, and nothing was fitted to them. {sets.guessing}",
        seed=seed,
    )
    notes = [f"{unlabelled:,} of the rows had no outcome, and were left out."] * bool(unlabelled)
    if rows != given or getattr(last, "final_ages_", False):
        notes.append(
            f"The {given:,} rows gave {rows:,} predictions, each from an age that its row "
            f"outlasted. Where {last.survived!r} is a row's final age, those are drawn at random."
        )
    if not np.any(drawn.censored) and getattr(last, "last_observed_", None) is not None:
        notes.append(
            "The model was fitted on censored rows, but these outcomes were all taken as whole. "
            "If some are only lower bounds, give `censored`, or every figure here is wrong."
        )
    verdict = replace(verdict, warnings=(*notes, *verdict.warnings), **asked._asdict())
    return with_importance(verdict, model, sample, seed, "the model") if importance else verdict


def _propensity(model: Any, given: Any, frame: pd.DataFrame) -> Any:
    if given is not None and not isinstance(model, ActionModel):
        raise PrudentError("A propensity is for a model that was fitted with --action.")
    name = as_predictor(model).record().roles.propensity
    return given if given is not None or not name else match_column(name, frame.columns)


def _predict(model: Any, batch: Dataset) -> Distribution:
    return predict_dist_or_point(model, batch.inputs)
