"""The verdict on fresh rows, whether they are in memory or come in batches."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from prudent.data import Dataset, Roles
from prudent.data.sampling import reservoir_sample
from prudent.decisions import Costs
from prudent.distributions import Distribution
from prudent.errors import PrudentError
from prudent.evaluation.verdict.assembly import build_verdict
from prudent.evaluation.verdict.blocks import block_rule
from prudent.evaluation.verdict.eval_set import SAMPLE_ROWS, EvalSet, model_and_costs
from prudent.evaluation.verdict.importance import with_importance
from prudent.evaluation.verdict.result import Verdict
from prudent.models.predictive import predict_dist_or_point
from prudent.numerics.arrays import Table
from prudent.outcomes import outcome_of, outcome_of_model
from prudent.runtime.cluster import map_in_order
from prudent.tables.frames import as_frame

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
    importance : bool
        Also measure which columns matter, by shuffling them.
    seed : int
        Fixes the sample behind the curves of a long table, and the PIT at atoms.
    """
    fitted, costs = model_and_costs(model, costs)
    data = Dataset.of(as_frame(X), y, sample_weight, groups, time, outcome=outcome_of_model(fitted))

    def read() -> Iterator[Dataset]:
        for start in range(0, max(len(data), 1), _BATCH_ROWS):
            batch = data.take(slice(start, start + _BATCH_ROWS))
            yield replace(batch, unlabelled=0) if start else batch

    return _verdict(model, read, costs, importance, seed)


def evaluate_batches(
    model: Any,
    read: Callable[[], Iterable[pd.DataFrame]],
    target: str,
    costs: Costs | None = None,
    *,
    weight: str | None = None,
    group: str | None = None,
    time: str | None = None,
    importance: bool = False,
    seed: int = 0,
) -> Verdict:
    """As `evaluate`, for more rows than memory holds. Capacity limits hold over all of them.

    `read` is called at most twice, and gives the same batches afresh each time. `target`,
    `weight`, `group` and `time` name their columns.
    """
    fitted, costs = model_and_costs(model, costs)
    outcome = outcome_of_model(fitted)

    def batches() -> Iterator[Dataset]:
        start = 0
        for frame in map(as_frame, read()):
            roles = Roles(target, (), weight, group, time).among(frame.columns)
            X, y = frame.drop(columns=roles.target), frame[roles.target]
            try:
                yield Dataset.of(X, y, **roles.arguments(frame), outcome=outcome, start=start)
            except PrudentError as error:
                where = f"Counting on from row {start:,}: " * bool(start)
                raise type(error)(f"{where}{error}") from None
            start += len(frame)

    return _verdict(model, batches, costs, importance, seed)


def _verdict(
    model: Any,
    read: Callable[[], Iterable[Dataset]],
    costs: Costs | None,
    importance: bool,
    seed: int,
) -> Verdict:
    # A policy is judged on the beliefs that it acts on, which allow for tests not yet bought.
    predict, model = partial(_predict, model), model_and_costs(model, costs)[0]
    rows = unlabelled = 0

    def counted() -> Iterator[Dataset]:
        nonlocal rows, unlabelled
        for batch in read():
            rows, unlabelled = rows + len(batch), unlabelled + batch.unlabelled
            yield batch

    drawn = reservoir_sample(counted(), SAMPLE_ROWS, seed)
    if not rows:
        raise PrudentError("No row has both a known outcome and a weight above 0 to be judged by.")
    blocks_of, belief = block_rule(drawn, whole=len(drawn) == rows), predict(drawn)
    guess, guessing = outcome_of(belief).baseline(belief, drawn.target, drawn.weights)

    def cases(batch: Dataset, belief: Distribution) -> EvalSet:
        return EvalSet(batch.inputs, batch.target, belief, guess, batch.weights, blocks_of(batch))

    sample = cases(drawn, belief)
    batches: Iterable[EvalSet] = [sample]
    if len(drawn) < rows:
        scored = map_in_order(predict, ((batch,) for batch in read() if len(batch)))
        batches = (cases(batch, belief) for (batch,), belief in scored)
    split = f"The rows were given as fresh, and nothing was fitted to them. {guessing}"
    target = drawn.name or getattr(model, "target_name_", None)
    verdict = build_verdict(
        model, batches, sample, costs, target=target, fresh=True, split=split, seed=seed
    )
    if unlabelled:
        skipped = f"{unlabelled:,} of the rows had no outcome, and were left out."
        verdict = replace(verdict, warnings=(skipped, *verdict.warnings))
    return with_importance(verdict, model, sample, seed, "the model") if importance else verdict


def _predict(model: Any, batch: Dataset) -> Distribution:
    return predict_dist_or_point(model, batch.inputs)
