"""The verdict on fresh rows, whether they are in memory or come in batches."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from prudent.data import Dataset, Roles
from prudent.decisions import Costs
from prudent.decisions.choices import suited
from prudent.errors import PrudentError
from prudent.estimators.adapter import as_predictor
from prudent.estimators.predictor import FitRecord, Predictor
from prudent.estimators.probes import check_fitted
from prudent.evaluation.review.asked import Asked, asked_for, comparable, rival_of
from prudent.evaluation.verdict.assembly import build_verdict
from prudent.evaluation.verdict.cost_totals import needs_one_batch
from prudent.evaluation.verdict.eval_set import LOGGED_ROWS, SAMPLE_ROWS, EvalSet
from prudent.evaluation.verdict.fresh_rows import FreshRows
from prudent.evaluation.verdict.importance import with_importance
from prudent.evaluation.verdict.result import Verdict
from prudent.numerics.arrays import Table
from prudent.policy.guarantees import with_guarantees
from prudent.policy.policy import costs_of
from prudent.prediction import Prediction
from prudent.runtime.threads import within_n_jobs
from prudent.tables.frames import as_frame, match_column

_BATCH_ROWS, _ROWS_IN_MEMORY = 50_000, 1_000_000


def evaluate(
    model: object,
    X: Table,
    y: ArrayLike | None = None,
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
    against: object = None,
    importance: bool = False,
    seed: int = 0,
) -> Verdict:
    """Evaluate a fitted model, and the decisions made from it, on rows that it has never seen.

    Parameters
    ----------
    model : estimator or Policy
        Any of prudent's or scikit-learn's, in a pipeline or search too. A forecaster's fresh rows
        are later periods. Rows that a blend was fitted on are recognised and left out.
    X : table of shape (rows, columns)
        With any columns that the costs use.
    y : array of shape (rows,) or column name, optional
        Rows where it is missing are left out, with a warning in the verdict. By default the column
        that was the target at the fit. Unless it is an array, the other roles may be names too
        (`censored` a formula), and default to the fit's.
    costs : Costs, optional
        By default a policy's own. Without costs, only the predictions are judged.
    sample_weight : array of shape (rows,), optional
        How many times each row counts.
    groups, time : array of shape (rows,), optional
        Give either or both where rows depend on each other, so that the intervals are wide enough.
        By default the columns that had those roles at the fit, if X has them.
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
    check_fitted(model)
    predictor = as_predictor(model)
    record, frame = predictor.record(), predictor.frame(X)
    given: dict[str, Any] = {"sample_weight": sample_weight, "groups": groups, "time": time}
    propensity = propensity_among(record, propensity, as_frame(X).columns)
    given |= {"counts": counts, "censored": censored, "propensity": propensity}
    if y is None or isinstance(y, str):
        if not (target := y or record.roles.target):
            raise PrudentError("The model does not know its target's name. Give y.")
        arrays = {name: v for name, v in given.items() if v is not None and not isinstance(v, str)}
        names = (each if isinstance(each, str) else None for each in given.values())
        weight, group, ordered_by, count, formula, chance = names
        roles = Roles(target, (), weight, group, ordered_by, count)
        data = by_roles(
            record, frame, replace(roles, censored=formula, propensity=chance), **arrays
        )
    else:
        data = Dataset.of(frame, y, **given, outcome=record.outcome)

    def read() -> Iterator[Dataset]:
        for start in range(0, max(len(data), 1), _BATCH_ROWS):
            batch = data.take(slice(start, start + _BATCH_ROWS))
            yield replace(batch, unlabelled=0) if start else batch

    asked = asked_for(frame, by, current=current)
    return fresh_verdict(predictor, read, costs, asked, against, importance, seed)


@within_n_jobs
def fresh_verdict(
    predictor: Predictor,
    read: Callable[[], Iterable[Dataset]],
    costs: Costs | None,
    asked: Asked,
    against: object,
    importance: bool,
    seed: int,
) -> Verdict:
    """`read` is called at most three times, and gives the same batches afresh each time."""
    record, costs = predictor.record(), costs_of(predictor) if costs is None else costs
    other = None if against is None else comparable(against, record)
    fresh = FreshRows(read, predictor, other, asked, seed)
    sample, size = fresh.sample, fresh.cases
    split = f"The rows were given as fresh, and the model was not fitted to them. {fresh.guessing}"
    if costs is not None:
        costs = suited(costs, sample.prediction).with_time(record.roles.time)
        costs = with_guarantees(costs, record)
    rival = None if other is None else rival_of(other, record, costs)
    batches: Iterable[EvalSet] = [sample]
    if len(sample) < fresh.rows and record.actions:
        size = sample.size()
        costs = costs and costs.scaled(size, fresh.cases)
        split += f" They are a random {size:,} of {fresh.cases:,}, with their share of any limits."
    elif len(sample) < fresh.rows:
        limited = bool(costs and costs.coupled) or bool(rival and rival.costs.coupled)
        together = limited and bool(asked or rival)
        if costs and needs_one_batch(costs) and fresh.rows <= _ROWS_IN_MEMORY:
            together = True
        batches = fresh.batches(together)
    verdict = build_verdict(
        record,
        batches,
        sample.sample(LOGGED_ROWS if record.actions else SAMPLE_ROWS, seed),
        costs,
        rows=size,
        target=fresh.given.name or record.roles.target,
        fresh=True,
        split=split,
        seed=seed,
        rival=rival,
        unlabelled=fresh.unlabelled,
    )
    verdict = replace(verdict, warnings=(*fresh.notes, *verdict.warnings))

    def predict(frame: pd.DataFrame) -> Prediction:
        if record.reads_history:
            return predictor.hindcast(replace(fresh.given, inputs=frame)).prediction
        return predictor.prediction(frame)

    return with_importance(verdict, record, predict, sample, seed) if importance else verdict


def by_roles(record: FitRecord, frame: pd.DataFrame, roles: Roles, **given: Any) -> Dataset:
    """The weight, count and censoring default to the fit's. `given` overrides any of the roles."""
    fitted, names = record.roles, frame.columns
    roles = replace(
        roles,
        weight=roles.weight or (fitted.weight and match_column(fitted.weight, names)),
        count=roles.count or (fitted.count and match_column(fitted.count, names)),
        censored=roles.censored or (None if "censored" in given else fitted.censored),
    ).among(names)
    needed = fitted.survived and match_column(fitted.survived, names) == roles.target
    X, y = frame if needed else frame.drop(columns=roles.target), frame[roles.target]
    return Dataset.of(X, y, **roles.arguments(frame) | given, outcome=record.outcome)


def propensity_among(record: FitRecord, given: Any, names: Iterable[str]) -> Any:
    """What was given, or else the column that the fit used, if it is there."""
    if given is not None and not record.actions:
        raise PrudentError("A propensity is for a model that was fitted with --action.")
    name = record.roles.propensity
    return given if given is not None or not name else match_column(name, names)
