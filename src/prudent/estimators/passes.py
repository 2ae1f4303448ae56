"""Fits a model to a table larger than memory, by reading it several times."""

import inspect
from collections.abc import Collection
from dataclasses import replace
from itertools import accumulate
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, cast, runtime_checkable

import pandas as pd

from prudent.blend.choosing import counterparts
from prudent.blend.long_boosting import LONG_BOOSTING
from prudent.blend.self_training import MAX_UNLABELLED
from prudent.blend.unsampled import MIN_SAMPLE_ROWS, LongTable
from prudent.data import Roles
from prudent.data.batches import BatchedDataset
from prudent.data.scan import Scan
from prudent.errors import PrudentError, warn
from prudent.estimators.base import Stack
from prudent.models.base import ClassifierModel, Model, RegressorModel
from prudent.numerics.settings import check_whole
from prudent.outcomes import Outcome
from prudent.tables import Source
from prudent.tables.frames import find_column

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

Fitted = TypeVar("Fitted")

# Fixed sizes, not shares of this machine's memory, so that a fit is the same on any machine.
IN_MEMORY_CELLS = 40_000_000
_FITTING_SAMPLE_CELLS = 20_000_000
_TYPING_SAMPLE_CELLS = 2_000_000


@runtime_checkable
class LearnsInPasses(Protocol):
    def fit_passes(self, passes: BatchedDataset, /) -> object: ...


def fit_in_passes(
    model: Fitted,
    source: Any,
    target: str | None = None,
    *,
    weight: str | None = None,
    group: str | None = None,
    time: str | None = None,
    count: str | None = None,
    censored: str | None = None,
    ignore: Collection[str] = (),
    sample_rows: int | None = None,
    boosting_rows: int | None = None,
    seed: int = 0,
    n_jobs: int | None = -1,
) -> Fitted:
    """Fit a model in bounded memory, and return it.

    A model that has `fit_passes` learns from every row. `Regressor` and `Classifier` are fitted to
    a sample, with one booster that learns from the other rows too, and then refit what members they
    can to every row. Any other model sees only the sample. `notes_` says which happened.

    Parameters
    ----------
    model : estimator
    source : str, path, Source or Dask DataFrame
        A file or a folder of Parquet. A frame in memory works too.
    target, weight : str, optional
        Columns of the table. Rows with no target are left out.
    group, time : str, optional
        Columns for the `groups` and `time` of `Regressor.fit` and `Classifier.fit`. The group is
        not an input; the time is, unless it is ignored.
    count, censored : str, optional
        For those two models: a column for `counts`, and a formula for `censored`, such as
        "sales >= stock". Their columns are not inputs.
    ignore : collection of str
        Columns that are not inputs.
    sample_rows : int, optional
        The size of the sample, which also settles the columns' types. By default it has
        2 million cells for a model that learns from every row, and 20 million for the others.
    boosting_rows : int, optional
        The most rows for that booster. By default, those that fit in 4 GB once binned.
    seed : int
        Chooses the sample.
    n_jobs : int
        How many batches to work on at once, up to four. Under `connected`, workers do this.
    """
    scan = Scan(source, n_jobs)
    for name, argument in ("count", count and "counts"), ("censored", censored and "censored"):
        if argument and argument not in inspect.signature(model.fit).parameters:  # type: ignore[attr-defined]
            raise PrudentError(f"A {type(model).__name__} takes no {name}. Use a Regressor.")
    parameters = cast("BaseEstimator", model).get_params(deep=False)
    given = {role: parameters.get(role) for role in ("survived", "exposure")}
    ignored = tuple(set(ignore) - {target})
    roles = Roles(target, ignored, weight, group, time, count, **given, censored=censored)
    fit_batches(model, scan, roles.among(scan.names), sample_rows, seed, None, boosting_rows)
    return model


def fit_rows(
    model: "BaseEstimator",
    rows: pd.DataFrame,
    roles: Roles,
    outcome: Outcome | None = None,
    unlabelled: pd.DataFrame | None = None,
) -> None:
    """Fit a model to rows in memory that have a target, which `outcome` types if it is given."""
    y = rows[roles.target] if roles.target else None
    y = y if outcome is None else outcome.training_target(y)
    if y is not None and unlabelled is not None and len(unlabelled):
        # They go last, so that the other rows keep their positions. They need no weight.
        rows = pd.concat([rows, unlabelled.assign(**{roles.weight: 1} if roles.weight else {})])
        y = (y if y.dtype == "category" else y.astype(object)).reindex(rows.index)
    names, arguments = roles.inputs(rows.columns), roles.arguments(rows)
    if roles.censoring:
        # The fit reads the formula itself, to tell a stock from a follow-up, and drops its columns.
        tested = [find_column(name, rows.columns) for name in roles.censoring.columns]
        names += [name for name in dict.fromkeys(tested) if name not in (*names, roles.target)]
        arguments["censored"] = roles.censored
    model.fit(rows[names], y, **arguments)
    if isinstance(model, Stack):
        model.roles_ = roles


def fit_batches(
    model: "BaseEstimator",
    scan: Scan,
    roles: Roles,
    sample_rows: int | None = None,
    seed: int = 0,
    outcome: Outcome | None = None,
    boosting_rows: int | None = None,
) -> pd.DataFrame:
    """Do the work of `fit_in_passes`, and give the rows of the sample, with every column."""
    from sklearn.base import is_classifier

    if isinstance(model, Stack) and model.unlabelled:
        raise PrudentError(
            "unlabelled needs a table that fits in memory. Keep the labelled rows and a sample of "
            f"{MAX_UNLABELLED:,} others, which is all that it would use."
        )
    exact = isinstance(model, LearnsInPasses)
    if sample_rows is None:
        cells = _TYPING_SAMPLE_CELLS if exact else _FITTING_SAMPLE_CELLS
        sample_rows = max(1000, cells // len(scan.names))
    if sample_rows < 1:
        raise PrudentError(f"A sample needs at least one row, not {sample_rows}.")
    if boosting_rows is not None:
        check_whole("boosting_rows", boosting_rows, least=0)
    data = BatchedDataset(
        scan, roles, sample_rows, seed, every_level=exact, every_class=is_classifier(model)
    )
    if exact:
        model.fit_passes(data)
        notes = [f"Fitted to all {data.rows:,} rows, in {data.passes} passes."]
    elif data.sampled == data.rows:
        fit_rows(model, data.sample, roles, outcome)
        notes, data.unlabelled = [], data.rows - len(data.sample)
    else:
        notes = [f"Fitted to a random sample of {data.sampled:,} of the {data.rows:,} rows."]
        if isinstance(model, Stack):
            notes[0] += _fit_blend(model, data, roles, outcome, boosting_rows)
        else:
            fit_rows(model, data.sample, roles, outcome)
    if data.unlabelled:
        notes.append(f"{data.unlabelled:,} rows have no {roles.target!r} and were left out.")
    if isinstance(model, Model):
        model.notes_ = [*model.notes_, *notes]
    elif not exact and notes:
        warn(" ".join(notes))
    return data.sample


def fits_in_memory(source: Source) -> bool:
    """Whether a table is small enough for an ordinary `fit`: 40 million cells."""
    if source.rows is not None:
        return source.rows * len(source.names) <= IN_MEMORY_CELLS
    so_far = accumulate(chunk.size for chunk in source.chunks())
    return all(cells <= IN_MEMORY_CELLS for cells in so_far)


def _fit_blend(
    model: Stack, data: BatchedDataset, roles: Roles, outcome: Outcome | None, most: int | None
) -> str:
    """Fit to the sample and, as far as the members can, to the other rows; say which did."""
    long, note = LongTable(data, most), ""
    model._long_table = long if _can_boost(model, data, roles, most) else None
    try:
        fit_rows(model, data.sample, roles, outcome)
    finally:
        del model._long_table
    if model.held_out_:
        model.held_out_ = replace(model.held_out_, sampled=data.sampled / data.rows)
    if long.learnt and long.most_rows:
        drawn = "all" if long.most_rows >= data.rows else f"about {long.most_rows:,}"
        note = f" The member {LONG_BOOSTING} learnt from {drawn} of them, less those held out."
    elif long.obstacle:
        note = f" Boosting left out the others, as {long.obstacle}."
    if refitted := model.absorb(data, unit_weight=data.unit_weight):
        note += f" Once the blend was scored, {', '.join(refitted)} learnt from every row."
    return note


def _can_boost(model: Stack, data: BatchedDataset, roles: Roles, most: int | None) -> bool:
    """Whether a booster could learn from the unsampled rows, as they are and in good time."""
    reduced = roles.censored or roles.survived or roles.exposure
    return (
        isinstance(model, ClassifierModel | RegressorModel)  # An ActionModel fits to residuals.
        and "boosting" in (counterparts(model.members) or ["boosting"])
        and not (reduced or model.encoders)
        and len(data.sample) >= MIN_SAMPLE_ROWS
        and (most is None or most > data.sampled)
    )
