"""The verdict on fresh rows, whether they are in memory or come in batches."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from prudent.decisions import Costs
from prudent.distributions import Categorical, Distribution, QuantileTable
from prudent.errors import PrudentError
from prudent.evaluation.verdict.assembly import build_verdict
from prudent.evaluation.verdict.eval_set import SAMPLE_ROWS, EvalSet, model_and_costs
from prudent.evaluation.verdict.importance import with_importance
from prudent.evaluation.verdict.known import Known, block_rule, draw
from prudent.evaluation.verdict.result import Verdict
from prudent.models.predictive import predict_dist_or_point
from prudent.numerics.arrays import Floats, Labels, Table
from prudent.runtime.cluster import map_in_order
from prudent.tables.frames import as_frame, find_column
from prudent.validation.scores import outcome_column
from prudent.validation.splits import per_row

_BATCH_ROWS = 50_000
_GUESS_LEVELS = (np.arange(200) + 0.5) / 200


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
    """Judge a fitted model, and the decisions made from it, on rows that it has never seen.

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
    frame = as_frame(X)
    outcome = per_row(outcome_column(y), len(frame), "y")
    by = _one_of(groups, time)
    order = None if by is None else per_row(by, len(frame), "groups" if time is None else "time")
    fitted, costs = model_and_costs(model, costs)
    known = Known.of(fitted, frame, outcome, sample_weight, order)

    def read() -> Iterator[Known]:
        starts = range(0, max(len(known), 1), _BATCH_ROWS)
        return (known.take(slice(start, start + _BATCH_ROWS)) for start in starts)

    target = getattr(fitted, "target_name_", None) if outcome.name is None else str(outcome.name)
    return _verdict(model, read, costs, target, time is not None, importance, seed)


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
    by = _one_of(group, time)

    def batches() -> Iterator[Known]:
        start = 0
        for frame in map(as_frame, read()):
            outcome, weights, order = (
                None if name is None else frame[find_column(name, frame.columns)]
                for name in (target, weight, by)
            )
            assert outcome is not None
            try:
                yield Known.of(fitted, frame.drop(columns=outcome.name), outcome, weights, order)
            except PrudentError as error:
                where = f"Counting on from row {start:,}: " * bool(start)
                raise type(error)(f"{where}{error}") from None
            start += len(frame)

    return _verdict(model, batches, costs, target, time is not None, importance, seed)


def _one_of(groups: Any, time: Any) -> Any:
    if groups is not None and time is not None:
        raise PrudentError("Intervals are formed by group or by time, not by both. Give one.")
    return groups if time is None else time


def _verdict(
    model: Any,
    read: Callable[[], Iterable[Known]],
    costs: Costs | None,
    target: str | None,
    in_time: bool,
    importance: bool,
    seed: int,
) -> Verdict:
    # A policy is judged on the beliefs that it acts on, which allow for tests not yet bought.
    believe, model = partial(_belief_about, model), model_and_costs(model, costs)[0]
    drawn, rows, unknown = draw(read(), SAMPLE_ROWS, seed)
    blocks_of = block_rule(drawn, in_time, whole=len(drawn) == rows)
    belief = believe(drawn)
    guess, guessing = _guess(belief, drawn.outcome, drawn.weights)

    def cases(known: Known, belief: Distribution) -> EvalSet:
        return EvalSet(known.data, known.outcome, belief, guess, known.weights, blocks_of(known))

    sample = cases(drawn, belief)
    batches: Iterable[EvalSet] = [sample]
    if len(drawn) < rows:
        scored = map_in_order(believe, ((known,) for known in read() if len(known)))
        batches = (cases(known, belief) for (known,), belief in scored)
    split = f"The rows were given as fresh, and nothing was fitted to them. {guessing}"
    verdict = build_verdict(
        model, batches, sample, costs, target=target, fresh=True, split=split, seed=seed
    )
    if unknown:
        skipped = f"{unknown:,} of the rows had no outcome, and were left out."
        verdict = replace(verdict, warnings=(skipped, *verdict.warnings))
    return with_importance(verdict, model, sample, seed, "the model") if importance else verdict


def _belief_about(model: Any, known: Known) -> Distribution:
    return predict_dist_or_point(model, known.data)


def _guess(belief: Distribution, outcome: Labels, weights: Floats) -> tuple[Distribution, str]:
    """One distribution for every row, and a sentence on what it is."""
    hindsight = "Guessing means giving every row the spread of these very outcomes."
    if not isinstance(belief, Categorical):
        knots = np.quantile(outcome, _GUESS_LEVELS, weights=weights, method="inverted_cdf")
        return QuantileTable(_GUESS_LEVELS, knots, outcome.min(), outcome.max()), hindsight
    if belief.base_rate is not None and belief.base_rate.all():
        words = "Guessing means giving every row the classes' shares in training."
        return Categorical(belief.base_rate, belief.labels), words
    # Half a row for each class, as the sample may lack one that the whole has.
    counts = np.bincount(belief.codes(outcome), weights, len(belief.labels)) + 0.5
    return Categorical(counts / counts.sum(), belief.labels), hindsight
