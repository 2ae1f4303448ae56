"""Fits a model to a table larger than memory, by reading it several times."""

import inspect
from collections.abc import Collection
from itertools import accumulate
from typing import Any, TypeVar

import pandas as pd

from prudent.data import Roles
from prudent.data.batches import BatchedDataset
from prudent.data.scan import Scan
from prudent.decisions.conditions import Condition
from prudent.errors import PrudentError, warn
from prudent.outcomes import Outcome
from prudent.stack.self_training import MAX_UNLABELLED
from prudent.tables import Source

Fitted = TypeVar("Fitted")

# Fixed sizes, not shares of this machine's memory, so that a fit is the same on any machine.
IN_MEMORY_CELLS = 40_000_000
_FITTING_SAMPLE_CELLS = 20_000_000
_TYPING_SAMPLE_CELLS = 2_000_000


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
    seed: int = 0,
    n_jobs: int | None = -1,
) -> Fitted:
    """Fit a model in bounded memory, and return it.

    A model that has `fit_passes` learns from every row. `Regressor` and `Classifier` are fitted to
    a sample, and then refit what members they can to every row. Any other model sees only the
    sample. `notes_` says which happened.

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
    seed : int
        Chooses the sample.
    n_jobs : int
        How many batches to work on at once, up to four. Under `connected`, workers do this.
    """
    scan = Scan(source, n_jobs)
    for name, argument in ("count", count and "counts"), ("censored", censored and "censored"):
        if argument and argument not in inspect.signature(model.fit).parameters:  # type: ignore[attr-defined]
            raise PrudentError(f"A {type(model).__name__} takes no {name}. Use a Regressor.")
    given = {role: getattr(model, role, None) for role in ("survived", "exposure")}
    test = Condition(censored, "censored") if censored else None
    ignored = tuple(set(ignore) - {target})
    roles = Roles(target, ignored, weight, group, time, count, **given, censored=test)
    fit_batches(model, scan, roles.among(scan.names), sample_rows, seed)
    return model


def fit_rows(
    model: Any,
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
    model.fit(rows[roles.inputs(rows.columns)], y, **roles.arguments(rows))
    if isinstance(roles.censored, Condition):
        model.censoring_ = roles.censored.formula.text
        for note in roles.censored.notes(rows):
            model.notes_.append(note)
            warn(note)


def fit_batches(
    model: Any,
    scan: Scan,
    roles: Roles,
    sample_rows: int | None = None,
    seed: int = 0,
    outcome: Outcome | None = None,
) -> pd.DataFrame:
    """Do the work of `fit_in_passes`, and give the rows of the sample, with every column."""
    from sklearn.base import is_classifier

    if getattr(model, "unlabelled", False):
        raise PrudentError(
            "unlabelled needs a table that fits in memory. Keep the labelled rows and a sample of "
            f"{MAX_UNLABELLED:,} others, which is all that it would use."
        )
    exact = hasattr(model, "fit_passes")
    if sample_rows is None:
        cells = _TYPING_SAMPLE_CELLS if exact else _FITTING_SAMPLE_CELLS
        sample_rows = max(1000, cells // len(scan.names))
    if sample_rows < 1:
        raise PrudentError(f"A sample needs at least one row, not {sample_rows}.")
    data = BatchedDataset(
        scan, roles, sample_rows, seed, every_level=exact, every_class=is_classifier(model)
    )
    if exact:
        model.fit_passes(data)
        notes = [f"Fitted to all {data.rows:,} rows, in {data.passes} passes."]
    else:
        fit_rows(model, data.sample, roles, outcome)
        notes = _refit_members(model, data)
    if data.unlabelled:
        notes.append(f"{data.unlabelled:,} rows have no {roles.target!r} and were left out.")
    if hasattr(model, "notes_"):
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


def _refit_members(model: Any, data: BatchedDataset) -> list[str]:
    """After a fit to the sample, refit what can learn from every row. Returns a note on it."""
    if data.sampled == data.rows:
        data.unlabelled = data.rows - len(data.sample)
        return []
    note = f"Fitted to a random sample of {data.sampled:,} of the {data.rows:,} rows."
    if (
        refitted := model.absorb(data, unit_weight=data.unit_weight)
        if hasattr(model, "absorb")
        else []
    ):
        note += (
            f" Then {', '.join(refitted)} learnt from every row, in passes; the other members, "
            "the blend and its held-out score rest on the sample."
        )
    return [note]
