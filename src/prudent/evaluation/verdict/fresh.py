"""The verdict on fresh rows, whether they are in memory or come in batches."""

import sys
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
from prudent.evaluation.arguments import check_fitted
from prudent.evaluation.review.request import Request
from prudent.evaluation.review.reviewing import review
from prudent.evaluation.verdict.assembly import build_verdict
from prudent.evaluation.verdict.eval_set import LOGGED_ROWS, SAMPLE_ROWS, EvalSet
from prudent.evaluation.verdict.fresh_rows import FreshRows
from prudent.evaluation.verdict.fresh_sets import FreshSets
from prudent.evaluation.verdict.importance import with_importance
from prudent.evaluation.verdict.result import Verdict
from prudent.numerics.arrays import Table
from prudent.policy.guarantees import with_guarantees
from prudent.policy.policy import costs_of
from prudent.prediction import Prediction
from prudent.runtime.cluster import map_in_order
from prudent.runtime.threads import within_n_jobs
from prudent.tables.frames import as_frame, match_column

_BATCH_ROWS = 50_000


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
    given: dict[str, Any] = {
        "sample_weight": sample_weight,
        "groups": groups,
        "time": time,
        "counts": counts,
    }
    given |= {"censored": censored, "propensity": _propensity(record, propensity, as_frame(X))}
    if y is None or isinstance(y, str):
        if not (target := y or record.roles.target):
            raise PrudentError("The model does not know its target's name. Give y.")
        arrays = {name: v for name, v in given.items() if v is not None and not isinstance(v, str)}
        weight, group, ordered_by, count, formula, chance = map(_name, given.values())
        roles = Roles(
            target, (), weight, group, ordered_by, count, censored=formula, propensity=chance
        )
        data = _by_roles(record, frame, roles, **arrays)
    else:
        data = Dataset.of(frame, y, **given, outcome=record.outcome)

    def read() -> Iterator[Dataset]:
        for start in range(0, max(len(data), 1), _BATCH_ROWS):
            batch = data.take(slice(start, start + _BATCH_ROWS))
            yield replace(batch, unlabelled=0) if start else batch

    request = Request.of(by, current, against, frame)
    return _verdict(predictor, read, costs, request, importance, seed)


def evaluate_batches(
    model: object,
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
    advised: str | None = None,
    against: object = None,
    importance: bool = False,
    seed: int = 0,
) -> Verdict:
    """As `evaluate`, for more rows than memory holds. Capacity limits hold over all of them.

    `read` is called at most four times, and gives the same batches afresh each time. `target`,
    `weight`, `group`, `time`, `count` and `propensity` name their columns, and `censored` is a
    formula. They all default to those that the model was fitted with. `advised` names the
    choices that the model gave at the time, to compare with `current` in place of new ones.
    """
    predictor = as_predictor(model)
    record = predictor.record()
    roles = Roles(target, (), weight, group, time, count, censored=censored)

    def batches() -> Iterator[Dataset]:
        start = 0
        for frame in map(as_frame, read()):
            own = replace(roles, propensity=_propensity(record, propensity, frame))
            try:
                yield _by_roles(record, frame, own, start=start)
            except PrudentError as error:
                where = f"Counting on from row {start:,}: " if start else ""
                raise type(error)(f"{where}{error}") from None
            start += len(frame)

    request = Request.of(by, current, against, advised=advised)
    return _verdict(predictor, batches, costs, request, importance, seed)


@within_n_jobs
def _verdict(
    predictor: Predictor,
    read: Callable[[], Iterable[Dataset]],
    costs: Costs | None,
    request: Request | None,
    importance: bool,
    seed: int,
) -> Verdict:
    record, costs = predictor.record(), costs_of(predictor) if costs is None else costs
    limit = LOGGED_ROWS if record.actions else SAMPLE_ROWS
    if record.reads_history:
        limit = sys.maxsize
    fresh = FreshRows(read, predictor, request.against if request else None, limit, seed)
    drawn = fresh.sample
    sets, cases = FreshSets(predictor, drawn, fresh.rows, seed), fresh.cases
    split = f"The rows were given as fresh, and the model was not fitted to them. {sets.guessing}"
    if costs is not None:
        costs = suited(costs, sets.sample.prediction).with_time(record.roles.time)
        costs = with_guarantees(costs, record)
    if record.actions and len(drawn) < fresh.rows:
        cases = sets.sample.size()
        costs = costs and costs.scaled(cases, fresh.cases)
        split += f" They are a random {cases:,} of {fresh.cases:,}, with their share of any limits."
    streamed = len(drawn) < fresh.rows and not record.actions

    def batches(given: Iterable[Dataset] = fresh) -> Iterator[tuple[Dataset, EvalSet]]:
        if not streamed:
            yield drawn, sets.sample
            return
        for (batch,), hindcast in map_in_order(predictor.hindcast, ((each,) for each in given)):
            yield batch, sets.of(batch, hindcast)

    def together() -> tuple[Dataset, EvalSet]:
        return next(batches([Dataset.concatenate(list(fresh))] if streamed else []))

    asked = review(request, record, costs, batches(), together, fresh)
    verdict = build_verdict(
        record,
        (each for _, each in batches()),
        sets.sample.sample(limit if record.actions else SAMPLE_ROWS, seed),
        costs,
        rows=cases,
        target=drawn.name or record.roles.target,
        fresh=True,
        split=split,
        seed=seed,
    )
    warnings = *fresh.notes, *sets.warnings, *verdict.warnings
    verdict = replace(verdict, warnings=warnings, **asked._asdict())
    if not importance:
        return verdict

    def predict(frame: pd.DataFrame) -> Prediction:
        if record.reads_history:
            return predictor.hindcast(replace(drawn, inputs=frame)).prediction
        return predictor.prediction(frame)

    return with_importance(verdict, record, predict, sets.sample, seed)


def _by_roles(record: FitRecord, frame: pd.DataFrame, roles: Roles, **given: Any) -> Dataset:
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


def _name(stated: object) -> str | None:
    return stated if isinstance(stated, str) else None


def _propensity(record: FitRecord, given: Any, frame: pd.DataFrame) -> Any:
    if given is not None and not record.actions:
        raise PrudentError("A propensity is for a model that was fitted with --action.")
    name = record.roles.propensity
    return given if given is not None or not name else match_column(name, frame.columns)
