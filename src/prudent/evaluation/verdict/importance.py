"""Adds permutation importance to a verdict. It is measured on a sample, to take seconds."""

import heapq
import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import clone

from prudent.distributions import Categorical
from prudent.errors import PrudentWarning
from prudent.estimators.base import Stack
from prudent.estimators.predictor import FitRecord, Predictor
from prudent.evaluation.importance import permutation_rises
from prudent.evaluation.observations import Logged
from prudent.evaluation.observations.censored import is_whole
from prudent.evaluation.verdict.eval_set import EvalSet
from prudent.evaluation.verdict.parts import Importance
from prudent.evaluation.verdict.result import Verdict
from prudent.numerics.arrays import Floats, random_rows
from prudent.prediction import Prediction
from prudent.tables.frames import find_column, match_column
from prudent.validation import make_folds

_Predict: TypeAlias = Callable[[pd.DataFrame], Prediction]

_FITTED_ROWS = 4500
# Each column costs a prediction of every shuffled row.
_PREDICTIONS = 40_000
# Past the first of these, that cost grows as the square of the columns, so only some are tried.
_MAX_COLUMNS, _CANDIDATES = 500, 15
_CHOOSING_ROWS, _LEVELS_AND_CLASSES = 1000, 10  # By which those are chosen.


def with_importance(
    verdict: Verdict,
    record: FitRecord,
    predict: _Predict,
    fresh: EvalSet,
    seed: int,
    whose: str = "the model",
    every: pd.DataFrame | None = None,
) -> Verdict:
    """Shuffles each column among rows that the model was not fitted on.

    `every` holds those rows and any others that help to choose among many columns.
    """
    names, chosen = _predictors(record, fresh.data), ""
    if not names:
        return replace(verdict, importance_method="The model reads no column that can be shuffled.")
    rows = max(_PREDICTIONS // len(names), 200)
    # A forecaster needs every row, as the earlier ones are the history of the later.
    cases = fresh if record.reads_history else fresh.sample(rows, seed)
    if len(names) > _MAX_COLUMNS:
        names = _candidates(predict, cases.data if every is None else every, names)
        chosen = f" Only the {len(names)} most correlated with the predictions were tried."
    repeats = int(np.clip(rows // len(cases), 1, 1 if chosen else 3))
    weights, sets = cases.weights if np.ptp(cases.weights) else None, [[name] for name in names]

    def losses(frame: pd.DataFrame) -> Floats:
        return cases.observation.loss(cases.as_logged(predict(frame)))

    rises = permutation_rises(losses, cases.data, sets, weights, repeats, seed)
    grouped = cases.blocks is not None and np.ptp(cases.blocks) > 0
    weighing = cases.rows if grouped else replace(cases.rows, blocks=None)
    found = map(Importance, names, map(weighing.student, rises))
    return replace(
        verdict,
        importance=tuple(sorted(found, key=lambda each: -each.loss.value)),
        importance_method=(
            f"The rise in {verdict.scores[0].name} when the column is shuffled among "
            f"{len(cases):,} rows that {whose} had not seen. Columns that carry the same "
            f"information share the credit.{chosen}"
        ),
    )


def _predictors(record: FitRecord, frame: pd.DataFrame) -> list[str]:
    # How long a row has lasted conditions its forecast, and a forecast's time names its row.
    fixed = [record.roles.survived, record.roles.time if record.reads_history else None]
    names = record.schema.names if record.schema else record.columns or frame.columns
    found = (match_column(name, frame.columns) for name in names if name not in fixed)
    return [name for name in found if name is not None]


def _candidates(predict: _Predict, frame: pd.DataFrame, names: Iterable[str]) -> list[str]:
    """Chosen without the outcomes of the rows to be shuffled, so their intervals still hold."""
    frame = frame.iloc[random_rows(len(frame), _CHOOSING_ROWS, 0)]
    belief = predict(frame).reference
    predicted = belief.probabilities.T if isinstance(belief, Categorical) else belief.median()[None]
    predicted = predicted[np.argsort(-predicted.sum(axis=1))[:_LEVELS_AND_CLASSES]]
    predicted = predicted - predicted.mean(axis=1, keepdims=True)

    def strength(cells: pd.Series) -> float:
        if cells.dtype.kind in "iufb":
            terms = cells.to_numpy(float, na_value=np.nan)[None]
        else:
            common = cells.value_counts().index[:_LEVELS_AND_CLASSES]
            terms = 1.0 * (common.get_indexer(cells) == np.arange(_LEVELS_AND_CLASSES)[:, None])
        known = np.isfinite(terms)
        means = terms.sum(axis=1, where=known) / np.maximum(known.sum(axis=1), 1)
        terms = np.where(known, terms - means[:, None], 0)
        explained = ((terms @ predicted.T) ** 2).sum(axis=1) / ((terms**2).sum(axis=1) + 1e-300)
        return float(explained.max())

    found = filter(None, (match_column(name, frame.columns) for name in names))
    return heapq.nlargest(_CANDIDATES, found, key=lambda name: strength(frame[name]))


def with_refitted_importance(verdict: Verdict, model: Stack, cases: EvalSet, seed: int) -> Verdict:
    """The model has seen all these rows, so a copy is fitted on some and tried on the rest."""
    cases = cases.sample(_FITTED_ROWS, seed)
    if len(cases) < 20 or (cases.blocks is not None and len(np.unique(cases.blocks)) < 4):
        return replace(verdict, importance_method="There are too few rows or groups to tell.")
    labels = pd.factorize(cases.outcome)[0] if verdict.classes else None
    train, test = make_folds(len(cases), 3, labels=labels, groups=cases.blocks, seed=seed)[0]
    if labels is not None:
        test = test[np.isin(labels[test], labels[train])]
    fitting = cases[train]
    if fitting.follow_up is not None and fitting.follow_up.censored.all():
        return replace(verdict, importance_method="There are too few events to tell.")
    copy = _refitted(model, fitting)
    if copy.record().actions and len(copy.record().actions) < len(cases.prediction.actions):
        return replace(verdict, importance_method="Some action has too few rows to tell.")
    whose = f"a copy of the model, fitted on {len(train):,} others,"
    return with_importance(
        verdict, copy.record(), copy.prediction, cases[test], seed, whose, cases.data
    )


def _refitted(model: Stack, cases: EvalSet) -> Predictor:
    record, frame, y = model.record(), cases.data, cases.outcome
    inputs = frame.to_numpy()
    if record.schema:
        action = [find_column(record.roles.action, frame.columns)] if record.roles.action else []
        inputs = frame[[*record.schema.find(frame.columns), *action]]
    options: dict[str, object] = {"sample_weight": cases.weights, "groups": cases.blocks}
    if cases.follow_up is not None:
        options["censored"] = cases.follow_up.censored
        # `fit` takes a censored count to be at least y.
        y = y + cases.follow_up.censored * is_whole(cases.belief)
    if isinstance(cases.observation, Logged):
        options["propensity"] = cases.observation.assignment.given
    with warnings.catch_warnings():
        # The model's own fit has warned of all this, with the counts of the whole table.
        warnings.simplefilter("ignore", PrudentWarning)
        return clone(model).fit(inputs, y, **options)
