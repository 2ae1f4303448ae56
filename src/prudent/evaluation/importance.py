"""Drop-column and permutation importance, with paired standard errors."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from prudent.errors import PrudentError, warn
from prudent.estimators.adapter import as_predictor, is_fitted, refuse_forecaster
from prudent.evaluation.arguments import (
    Folds,
    check_estimator,
    check_fitted,
    forgets_a_fit,
    refuse_censored,
)
from prudent.evaluation.refitting import Trials
from prudent.evaluation.scorers import Scoring, as_score, default_score, score_name
from prudent.numerics.arrays import Floats, Ints, Table
from prudent.numerics.settings import check_choice, check_seed, check_whole
from prudent.policy.policy import model_of
from prudent.runtime.parallel import run_tasks
from prudent.tables.frames import find_column, match_column
from prudent.validation import Estimate


def importance(
    model: Any,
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
    (check_estimator if method == "refit" else check_fitted)(model)
    refuse_forecaster(model)
    refuse_censored(model, "importance", score if method == "shuffle" else None)
    trials = Trials.of(X, y, sample_weight, groups, time)
    sets = _column_sets(model, trials.frame, columns)
    if method == "refit":
        if forgets_a_fit(model):
            warn(
                "importance refits fresh copies on these rows, and ignores what the fitted model "
                "has learnt. For the columns that it relies on, give method='shuffle'."
            )
        splits, candidates = trials.folds(model, folds, seed), [(model, s) for s in [[], *sets]]
        score, (full, *without), tested = trials.cross_validate(candidates, splits, score, n_jobs)
        rises = [trials.estimate(losses - full, tested) for losses in without]
    else:
        score, rises = _by_shuffling(trials, model, score, sets, repeats, seed, n_jobs)
    index = pd.Index([" + ".join(names) for names in sets], name="column")
    table = pd.DataFrame(rises, index).rename(columns={"value": "importance"})
    table.attrs["score"] = score_name(score)
    return table.sort_values("importance", ascending=False, kind="stable")


def shuffles(rows: int, weights: Floats | None, repeats: int, seed: int | None) -> list[Ints]:
    """Permutations of the rows or, as weights count repeats, draws in proportion to them."""
    rng = np.random.default_rng(seed)
    if weights is None:
        return [rng.permutation(rows) for _ in range(repeats)]
    return [rng.choice(rows, rows, p=weights / weights.sum()) for _ in range(repeats)]


def _column_sets(
    model: Any, frame: pd.DataFrame, columns: Sequence[str | Sequence[str]] | None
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


def _by_shuffling(
    trials: Trials,
    model: Any,
    score: Scoring | None,
    sets: list[list[str]],
    repeats: int,
    seed: int | None,
    n_jobs: int | None,
) -> tuple[Scoring, list[Estimate]]:
    rows = np.arange(len(trials.frame))
    belief = trials.belief(model, rows)
    chosen = default_score(belief) if score is None else score
    full = trials.losses(chosen, belief, rows)
    permutations = shuffles(len(rows), trials.weights, repeats, seed)

    def rise(names: list[str]) -> Estimate:
        beliefs = (trials.taking(names, order).belief(model, rows) for order in permutations)
        rises = [trials.losses(chosen, each, rows) - full for each in beliefs]
        return trials.estimate(np.mean(rises, axis=0), rows)

    tasks = [partial(rise, names) for names in sets]
    return chosen, run_tasks(tasks, n_jobs, label="Shuffling each column")
