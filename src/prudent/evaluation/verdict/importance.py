"""Adds permutation importance to a verdict. It is measured on a sample, to take seconds."""

import heapq
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from prudent.data.dataset import take
from prudent.distributions import Categorical
from prudent.evaluation.importance import importance
from prudent.evaluation.refitting import Trials
from prudent.evaluation.verdict.eval_set import EvalSet
from prudent.evaluation.verdict.parts import Importance
from prudent.evaluation.verdict.pseudo_outcomes import is_whole
from prudent.evaluation.verdict.result import Verdict
from prudent.models.predictive import predict_dist_or_point
from prudent.numerics.arrays import random_rows
from prudent.tables.frames import match_column
from prudent.validation import Estimate, crps, make_folds

_FITTED_ROWS = 4500
# Each column costs a prediction of every shuffled row.
_PREDICTIONS = 40_000
# Past the first of these, that cost grows as the square of the columns, so only some are tried.
_MAX_COLUMNS, _CANDIDATES = 500, 15
_CHOOSING_ROWS, _LEVELS_AND_CLASSES = 1000, 10  # By which those are chosen.


def with_importance(
    verdict: Verdict, model: Any, fresh: EvalSet, seed: int, whose: str, every: Any = None
) -> Verdict:
    """Shuffles each column among rows that the model was not fitted on.

    `every` holds those rows and any others that help to choose among many columns.
    """
    names = getattr(getattr(model, "schema_", None), "names", fresh.data.columns)
    rows = max(_PREDICTIONS // max(len(names), 1), 200)
    cases = fresh.sample(rows, seed)
    grouped = cases.blocks is not None and np.ptp(cases.blocks) > 0
    score: Any = "log_score" if verdict.classes else crps
    if (observed := cases.follow_up) is not None:
        score = lambda belief, y: observed.crps(belief)  # noqa: E731
    survived = getattr(model, "survived", None)
    # How long a row has lasted conditions its forecast, and is not evidence.
    tried, chosen = [name for name in names if name != survived] if survived else None, ""
    if len(names) > _MAX_COLUMNS:
        tried = _candidates(model, cases.data if every is None else every, tried or names)
        chosen = f" Only the {len(tried)} most correlated with the predictions were tried."
    table = importance(
        model,
        cases.data,
        cases.outcome,
        score,
        method="shuffle",
        columns=tried,
        repeats=int(np.clip(rows // len(cases), 1, 1 if chosen else 3)),
        sample_weight=cases.weights if (cases.weights != 1).any() else None,
        groups=cases.blocks if grouped else None,
        seed=seed,
    )
    return replace(
        verdict,
        importance=tuple(Importance(name, Estimate(*row)) for name, *row in table.itertuples()),
        importance_method=(
            f"The rise in {verdict.scores[0].name} when the column is shuffled among "
            f"{len(cases):,} rows that {whose} had not seen. Columns that carry the same "
            f"information share the credit.{chosen}"
        ),
    )


def _candidates(model: Any, frame: pd.DataFrame, names: Iterable[str]) -> list[str]:
    """Chosen without the outcomes of the rows to be shuffled, so their intervals still hold."""
    frame = frame.iloc[random_rows(len(frame), _CHOOSING_ROWS, 0)]
    belief = predict_dist_or_point(model, frame)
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


def with_refitted_importance(verdict: Verdict, model: Any, cases: EvalSet, seed: int) -> Verdict:
    """The model has seen all these rows, so a copy is fitted on some and tried on the rest."""
    cases = cases.sample(_FITTED_ROWS, seed)
    if len(cases) < 20 or (cases.blocks is not None and len(np.unique(cases.blocks)) < 4):
        return replace(verdict, importance_method="There are too few rows or groups to tell.")
    labels = pd.factorize(cases.outcome)[0] if verdict.classes else None
    train, test = make_folds(len(cases), 3, labels=labels, groups=cases.blocks, seed=seed)[0]
    if labels is not None:
        test = test[np.isin(labels[test], labels[train])]
    schema = model.schema_
    data = cases.data[schema.find(cases.data.columns)] if schema else cases.data.to_numpy()
    if cases.follow_up is None:
        copy = Trials.of(data, cases.outcome, cases.weights, cases.blocks, None).fitted(
            model, train
        )
    elif (censored := cases.follow_up.censored[train]).all():
        return replace(verdict, importance_method="There are too few events to tell.")
    else:
        # `fit` takes a censored count to be at least y.
        y = cases.outcome[train] + censored * is_whole(cases.belief)
        weights, groups = cases.weights[train], take(cases.blocks, train)
        copy = clone(model).fit(
            take(data, train), y, sample_weight=weights, groups=groups, censored=censored
        )
    whose = f"a copy of the model, fitted on {len(train):,} others,"
    return with_importance(verdict, copy, cases[test], seed, whose, cases.data)
