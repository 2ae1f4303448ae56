"""Drop-column and permutation importance, with paired standard errors."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from prudent.errors import PrudentError, warn
from prudent.estimators.adapter import (
    as_predictor,
    is_fitted,
    predict_dist_or_point,
    refuse_forecaster,
)
from prudent.estimators.probes import Learner, check_fitted, refuse_censored
from prudent.evaluation.refitting import Folds, Trials, with_cells_from
from prudent.evaluation.scorers import Scoring, as_score, default_score, score_name
from prudent.numerics.arrays import Floats, Table
from prudent.numerics.settings import check_choice, check_seed, check_whole
from prudent.policy.policy import model_of
from prudent.runtime.parallel import run_tasks
from prudent.tables.frames import find_column, match_column


def importance(
    model: object,
    X: Table,
    y: ArrayLike,
    score: Scoring | None = None,
    *,
    method: Literal["refit", "shuffle"] = "refit",
    columns: Sequence[str | Sequence[str]] | None = None,
    folds: Folds = 5,
    repeats: int = 5,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    time: ArrayLike | None = None,
    seed: int | None = 0,
    n_jobs: int | None = -1,
) -> pd.DataFrame:
    """Drop-column or permutation importance: the rise in held-out loss without each column.

    Parameters
    ----------
    model : estimator or Policy
    X : table of shape (rows, columns)
    y : array of shape (rows,)
    score : str, Costs or callable, optional
        As for `compare`. Cost formulas always see the true columns.
    method : {"refit", "shuffle"}
        "refit" cross-validates copies of the model with the column held constant: is it worth
        collecting? A duplicated column scores nothing. "shuffle" permutes the column among rows
        that a fitted model has not seen: how much does this model rely on it?
    columns : sequence, optional
        The columns to try; by default all that the model uses. A nested list is one group.
    folds : int, list of (train, test) positions, or scikit-learn splitter
        For "refit", which fits `folds` × (columns + 1) models.
    repeats : int
        For "shuffle", how many shuffles to average.
    sample_weight, groups, time : array of shape (rows,), optional
    seed, n_jobs : int, optional

    Returns
    -------
    DataFrame
        One row per column, most important first: `importance`, `standard_error`, and the 95%
        interval from `lower` to `upper`. `attrs["score"]` names the loss.
    """
    model, score = model_of(model), as_score(score)
    check_choice("method", method, ["refit", "shuffle"])
    check_whole("repeats", repeats, 1)
    check_seed("seed", seed)
    refuse_forecaster(model)
    if method == "refit" or not callable(score):  # the caller's own score may allow for censoring
        refuse_censored(model, "importance")
    trials = Trials.of(X, y, sample_weight, groups, time)
    sets = _column_sets(model, trials.frame, columns)
    if method == "refit":
        learner = Learner(model)
        if learner.forgets_a_fit:
            warn(
                "importance refits fresh copies on these rows, and ignores what the fitted model "
                "has learnt. For the columns that it relies on, give method='shuffle'."
            )
        splits, candidates = trials.folds(learner, folds, seed), [(learner, s) for s in [[], *sets]]
        chosen, (full, *without), tested = trials.cross_validate(candidates, splits, score, n_jobs)
        rises: list[Floats] = [losses - full for losses in without]
    else:
        check_fitted(model)
        tested = np.arange(len(trials.frame))
        chosen = default_score(trials.belief(model, tested[:1])) if score is None else score

        def losses(frame: pd.DataFrame) -> Floats:
            return trials.losses(chosen, predict_dist_or_point(model, frame), tested)

        rises = permutation_rises(losses, trials.frame, sets, trials.weights, repeats, seed, n_jobs)
    index = pd.Index([" + ".join(names) for names in sets], name="column")
    table = pd.DataFrame([trials.estimate(each, tested) for each in rises], index)
    table = table.rename(columns={"value": "importance"})
    table.attrs["score"] = score_name(chosen)
    return table.sort_values("importance", ascending=False, kind="stable")


def permutation_rises(
    losses: Callable[[pd.DataFrame], Floats],
    frame: pd.DataFrame,
    sets: Sequence[Sequence[str]],
    weights: Floats | None,
    repeats: int,
    seed: int | None,
    n_jobs: int | None = -1,
) -> list[Floats]:
    """Each row's mean rise in loss when each set of columns is shuffled among the rows.

    Weights count repeats, so under them the cells are drawn in proportion.
    """
    rng, usual, rows = np.random.default_rng(seed), losses(frame), len(frame)
    orders = [
        rng.permutation(rows)
        if weights is None
        else rng.choice(rows, rows, p=weights / weights.sum())
        for _ in range(repeats)
    ]

    def rise(names: Sequence[str]) -> Floats:
        return np.mean(
            [losses(with_cells_from(frame, names, order)) - usual for order in orders], 0
        )

    return run_tasks(
        [partial(rise, names) for names in sets], n_jobs, label="Shuffling each column"
    )


def _column_sets(
    model: object, frame: pd.DataFrame, columns: Sequence[str | Sequence[str]] | None
) -> list[list[str]]:
    if columns is None:
        schema = as_predictor(model).record().schema if is_fitted(model) else None
        used = schema.names if schema else []
        found = [match_column(name, frame.columns) for name in used]
        columns = [name for name in found if name] or list(frame.columns)
    sets = [_as_list(each) for each in _as_list(columns)]
    if not sets or not all(sets):
        raise PrudentError("columns names no column. Leave it out to try them all.")
    return [[find_column(str(name), frame.columns) for name in names] for names in sets]


def _as_list(names: Any) -> list[Any]:
    return list(names) if pd.api.types.is_list_like(names) else [names]
