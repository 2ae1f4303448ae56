"""Paired cross-validated comparison of models, and learning curves."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from prudent.data.dataset import take
from prudent.errors import PrudentError, warn
from prudent.estimators.probes import Learner, refuse_censored
from prudent.evaluation.refitting import Folds, Trials
from prudent.evaluation.scorers import Scoring, as_score, default_score, score_name
from prudent.numerics.arrays import Floats, Ints, Table
from prudent.numerics.settings import check_positive, check_seed
from prudent.phrases import listed
from prudent.runtime.parallel import run_tasks
from prudent.validation import mean_estimate
from prudent.validation.splits import mixed_rows


def compare(
    models: Mapping[str, object] | Sequence[object],
    X: Table,
    y: ArrayLike,
    score: Scoring | None = None,
    *,
    folds: Folds = 5,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    time: ArrayLike | None = None,
    seed: int | None = 0,
    n_jobs: int | None = -1,
) -> pd.DataFrame:
    """Cross-validate models on the same folds, with paired standard errors of the differences.

    Parameters
    ----------
    models : mapping from name to estimator, or sequence of estimators
        Any scikit-learn estimators. Copies are fitted; these are left as they are. To compare
        models as they were fitted, use `evaluate` with `against`.
    X : table of shape (rows, columns)
    y : array of shape (rows,)
    score : str, Costs or callable, optional
        As for `scorer`. By default the log score for classes and the CRPS for numbers, or the
        squared error if some model predicts only a point.
    folds : int, list of (train, test) positions, or scikit-learn splitter
    sample_weight, groups, time : array of shape (rows,), optional
        Groups and times shape both the folds and the standard errors.
    seed, n_jobs : int, optional

    Returns
    -------
    DataFrame
        One row per model, best first: its mean loss as `score`, its `difference` from the best,
        the paired `standard_error` of that difference, and a `verdict` of "best", "too close to
        call" (the 95% interval of the difference holds 0) or "worse". `attrs["score"]` names the
        loss.
    """
    score = as_score(score)
    named = _named(models)
    check_seed("seed", seed)
    if fitted := [repr(name) for name, each in named.items() if each.forgets_a_fit]:
        warn(
            "compare refits fresh copies on each fold, so it judges settings and ignores what the "
            f"fitted models have learnt ({listed(fitted)}). To compare them as they are, on rows "
            "that neither has seen, use evaluate(one, X, y, against=other)."
        )
    trials = Trials.of(X, y, sample_weight, groups, time)
    splits = trials.folds(next(iter(named.values())), folds, seed)
    if len({each.of_classes for each in named.values()}) > 1:
        raise PrudentError("Classifiers cannot be compared with regressors. Give one kind only.")
    candidates = [(each, ()) for each in named.values()]
    score, losses, tested = trials.cross_validate(candidates, splits, score, n_jobs)
    table = _ranked(dict(zip(named, losses, strict=True)), trials, tested)
    table.attrs["score"] = score_name(score)
    return table


def _named(models: Mapping[str, object] | Sequence[object]) -> dict[str, Learner]:
    # A pipeline or an ensemble has a length too, but is one model.
    if isinstance(models, BaseEstimator) or not isinstance(models, Collection) or len(models) < 2:
        raise PrudentError("Give at least two models to compare, in a list or a dict by name.")
    if not isinstance(models, Mapping):
        names = [" ".join(repr(model).split()) for model in models]
        if len(set(names)) < len(names):
            names = [f"{place}. {name}" for place, name in enumerate(names, 1)]
        models = dict(zip(names, models, strict=True))
    for model in models.values():
        refuse_censored(model, "compare")
    return {name: Learner(model, "Each of models") for name, model in models.items()}


def _ranked(losses: dict[str, Floats], trials: Trials, rows: Ints) -> pd.DataFrame:
    means = pd.Series({name: trials.estimate(loss, rows).value for name, loss in losses.items()})
    best, *others = means.sort_values(kind="stable").index
    table = {best: (means[best], 0.0, 0.0, "best")}
    for name in others:
        with np.errstate(invalid="ignore"):
            gap = trials.estimate(losses[name] - losses[best], rows)
        verdict = "worse" if gap.lower > 0 or gap.value == np.inf else "too close to call"
        table[name] = (means[name], gap.value, gap.standard_error, verdict)
    columns = ["score", "difference", "standard_error", "verdict"]
    return pd.DataFrame.from_dict(table, orient="index", columns=columns).rename_axis("model")


def learning_curve(
    model: object,
    X: Table,
    y: ArrayLike,
    score: Scoring | None = None,
    *,
    sizes: Sequence[float] = (0.1, 0.2, 0.4, 0.7, 1.0),
    folds: Folds = 5,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    time: ArrayLike | None = None,
    seed: int | None = 0,
    n_jobs: int | None = -1,
) -> pd.DataFrame:
    """The learning curve: training and held-out loss as the training set grows.

    `sizes` are shares of each fold's training rows, or counts of rows if over 1. Every size is
    scored on the same held-out rows. Smaller sets keep the classes in proportion, take groups one
    after another, and keep the latest times. The other parameters are those of `compare`.

    Returns
    -------
    DataFrame
        Indexed by the mean number of rows fitted on: `training` and `held_out` loss, the
        `standard_error` of the latter, and the `gap` between them. A wide gap means overfitting,
        which more rows or a simpler model would cure.
    """
    score, learner = as_score(score), Learner(model)
    refuse_censored(model, "learning_curve")
    check_seed("seed", seed)
    sizes = np.ravel(sizes).tolist()
    for size in sizes:
        check_positive("Each of sizes", size)
    trials = Trials.of(X, y, sample_weight, groups, time)
    splits = trials.folds(learner, folds, seed)
    smallest = min(len(train) for train, _ in splits)
    if not sizes or max(sizes) > smallest:
        raise PrudentError(
            f"sizes must be shares up to 1, or counts up to the {smallest} rows that every fold "
            f"can train on, not {sizes}."
        )
    labels = pd.factorize(trials.outcome)[0] if learner.of_classes else None
    place = np.argsort(mixed_rows(len(trials.frame), labels, groups, time, seed))
    losses_of = partial(_train_and_test_loss, trials, learner, score)
    tasks = [
        partial(losses_of, _training_subset(train, place, size, labels), test)
        for size in sizes
        for train, test in splits
    ]
    results = iter(run_tasks(tasks, n_jobs, label="Fitting on growing samples", portable=True))
    tested = np.concatenate([test for _, test in splits])
    table = {}
    for _ in sizes:
        counts, training, losses = zip(*(next(results) for _ in splits), strict=True)
        held_out, fitted = trials.estimate(np.concatenate(losses), tested), np.mean(training)
        row = fitted, held_out.value, held_out.standard_error, held_out.value - fitted
        table[round(np.mean(counts))] = row
    columns = ["training", "held_out", "standard_error", "gap"]
    return pd.DataFrame.from_dict(table, orient="index", columns=columns).rename_axis("rows")


def _training_subset(train: Ints, place: Ints, size: float, labels: Ints | None) -> Ints:
    """The training rows that come last in the order, and one of each class that they lack."""
    ordered = train[np.argsort(-place[train])]
    kept = np.arange(len(train)) < max(round(size if size > 1 else size * len(train)), 2)
    if labels is not None:
        kept[np.unique(labels[ordered], return_index=True)[1]] = True
    return np.sort(ordered[kept])


def _train_and_test_loss(
    trials: Trials, learner: Learner, score: Scoring | None, train: Ints, test: Ints
) -> tuple[int, float, Floats]:
    fitted = trials.fitted(learner, train)
    held_out = trials.belief(fitted, test)
    score = default_score(held_out) if score is None else score
    training = trials.losses(score, trials.belief(fitted, train), train)
    mean = mean_estimate(training, take(trials.weights, train)).value
    return len(train), mean, trials.losses(score, held_out, test)
