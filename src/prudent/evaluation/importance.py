"""Drop-column and permutation importance, with paired standard errors."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from prudent.distributions import Distribution
from prudent.errors import PrudentError, suggest
from prudent.evaluation.refitting import Trials
from prudent.evaluation.scorers import Score, as_score, default_score, score_name
from prudent.numerics.arrays import Floats, Ints, Table
from prudent.runtime.parallel import run_tasks
from prudent.tables.frames import find_column, match_column
from prudent.validation import Estimate


def importance(
    model: Any,
    X: Table,
    y: ArrayLike,
    score: Score | None = None,
    *,
    method: Literal["refit", "shuffle"] = "refit",
    columns: Sequence[str | Sequence[str]] | None = None,
    folds: int = 5,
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
    model : estimator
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
    folds : int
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
    score = as_score(score)
    if method not in (methods := ["refit", "shuffle"]):
        raise PrudentError(f"There is no method {method!r}. {suggest(method, methods)}")
    if repeats < 1:
        raise PrudentError(f"repeats must be at least 1, not {repeats}.")
    trials = Trials.of(X, y, sample_weight, groups, time)
    sets = _column_sets(model, trials.frame, columns)
    if method == "refit":
        splits = trials.folds(model, folds, seed)
        score, rises = _by_refitting(trials, model, score, sets, splits, n_jobs)
    else:
        score, rises = _by_shuffling(trials, model, score, sets, repeats, seed, n_jobs)
    table = pd.DataFrame(
        rises, index=pd.Index([" + ".join(names) for names in sets], name="column")
    )
    table = table.rename(columns={"value": "importance"})
    table.attrs["score"] = score_name(score)
    return table.sort_values("importance", ascending=False, kind="stable")


def _column_sets(
    model: Any, frame: pd.DataFrame, columns: Sequence[str | Sequence[str]] | None
) -> list[list[str]]:
    if columns is None:
        used = getattr(getattr(model, "schema_", None), "names", [])
        found = [match_column(name, frame.columns) for name in used]
        columns = [name for name in found if name] or list(frame.columns)
    return [
        [find_column(name, frame.columns) for name in _as_list(each)] for each in _as_list(columns)
    ]


def _as_list(names: str | Sequence[Any]) -> Sequence[Any]:
    return [names] if isinstance(names, str) else names


def _by_refitting(
    trials: Trials,
    model: Any,
    score: Score | None,
    sets: list[list[str]],
    splits: list[tuple[Ints, Ints]],
    n_jobs: int | None,
) -> tuple[Score, list[Estimate]]:
    tasks = [
        partial(_belief_without, trials, model, names, *split)
        for names in [[], *sets]
        for split in splits
    ]
    beliefs = run_tasks(tasks, n_jobs, label="Refitting without each column", portable=True)
    score = default_score(beliefs[0]) if score is None else score
    in_turn = iter(beliefs)
    full, *without = (
        np.concatenate([trials.losses(score, next(in_turn), test) for _, test in splits])
        for _ in range(len(sets) + 1)
    )
    tested = np.concatenate([test for _, test in splits])
    return score, [trials.estimate(losses - full, tested) for losses in without]


def _belief_without(
    trials: Trials, model: Any, names: list[str], train: Ints, test: Ints
) -> Distribution:
    """Holds the columns at one value, as a pipeline that names them would fail if they went."""

    def constant(cells: pd.Series) -> Any:
        return cells.array.take(np.full(len(cells), cells.notna().argmax()))

    reduced = trials.with_columns({name: constant(trials.frame[name]) for name in names})
    return reduced.belief(reduced.fitted(model, train), test)


def _by_shuffling(
    trials: Trials,
    model: Any,
    score: Score | None,
    sets: list[list[str]],
    repeats: int,
    seed: int | None,
    n_jobs: int | None,
) -> tuple[Score, list[Estimate]]:
    rows = np.arange(len(trials.frame))
    belief = trials.belief(model, rows)
    chosen = default_score(belief) if score is None else score
    full = trials.losses(chosen, belief, rows)
    rng = np.random.default_rng(seed)
    if trials.weights is None:
        permutations = [rng.permutation(rows) for _ in range(repeats)]
    else:
        shares = trials.weights / trials.weights.sum()
        permutations = [rng.choice(rows, len(rows), p=shares) for _ in range(repeats)]

    def losses(names: list[str], order: Ints) -> Floats:
        permuted = trials.with_columns(
            {name: trials.frame[name].array.take(order) for name in names}
        )
        return trials.losses(chosen, permuted.belief(model, rows), rows)

    def rise(names: list[str]) -> Estimate:
        return trials.estimate(
            np.mean([losses(names, each) - full for each in permutations], 0), rows
        )

    tasks = [partial(rise, names) for names in sets]
    return chosen, run_tasks(tasks, n_jobs, label="Shuffling each column")
