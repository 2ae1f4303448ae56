"""Fits a model to a table larger than memory, by reading it several times."""

from collections.abc import Callable, Collection
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from prudent.data.sampling import draw
from prudent.data.scan import Scan, Typing
from prudent.errors import PrudentError, TableError, warn
from prudent.models.passes import TrainingBatch
from prudent.numerics.arrays import Floats
from prudent.tables import Source
from prudent.tables.column import as_numbers
from prudent.tables.frames import as_frame, find_column
from prudent.tables.notes import gathering
from prudent.tables.words import locate

Summary = TypeVar("Summary")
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
    roles = {"weight": weight, "group": group, "time": time}
    fit_table(model, Scan(source, n_jobs), target, roles, ignore, sample_rows, seed)
    return model


def fit_table(
    model: Any,
    scan: Scan,
    target: str | None,
    roles: dict[str, str | None],
    ignore: Collection[str] = (),
    sample_rows: int | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Do the work of `fit_in_passes`, and give the rows of the sample, with every column."""
    from sklearn.base import is_classifier

    named = {
        role: find_column(name, scan.names)
        for role, name in {"target": target, **roles}.items()
        if name is not None
    }
    unused = {find_column(name, scan.names) for name in ignore}
    unused |= {name for role, name in named.items() if role != "time"}
    inputs = [name for name in scan.names if name not in unused]
    exact = hasattr(model, "fit_passes")
    if sample_rows is None:
        cells = _TYPING_SAMPLE_CELLS if exact else _FITTING_SAMPLE_CELLS
        sample_rows = max(1000, cells // len(scan.names))
    if sample_rows < 1:
        raise PrudentError(f"A sample needs at least one row, not {sample_rows}.")
    passes = TablePasses(scan, inputs, named, sample_rows, seed, exact, is_classifier(model))
    if exact:
        model.fit_passes(passes)
        notes = [f"Fitted to all {passes.rows:,} rows, in {passes.count + 1} passes."]
    else:
        notes = _fit_to_sample(model, passes, named)
    if passes.unlabelled:
        notes.append(f"{passes.unlabelled:,} rows have no {named['target']!r} and were left out.")
    if hasattr(model, "notes_"):
        model.notes_ = [*model.notes_, *notes]
    elif not exact and notes:
        warn(" ".join(notes))
    return passes.sample


def fits_in_memory(source: Source) -> bool:
    """Whether a table is small enough for an ordinary `fit`: 40 million cells."""
    if source.rows is not None:
        return source.rows * len(source.names) <= IN_MEMORY_CELLS
    so_far = accumulate(chunk.size for chunk in source.chunks())
    return all(cells <= IN_MEMORY_CELLS for cells in so_far)


def sample_of(
    source: Source, rows: int, seed: int = 0, ignore: Collection[str] = ()
) -> pd.DataFrame:
    """A typed frame of `rows` rows drawn by lot, in the table's order."""
    cells = draw(Scan(source), rows, seed)
    return source.typist(ignore=ignore, sample=cells).frame(cells)


def weights_in(cells: pd.Series) -> Floats:
    """A column of weights as numbers. A mistake is named by its line."""
    weights = as_numbers(cells)
    if not (sound := np.isfinite(weights) & (weights >= 0)).all():
        raise TableError(
            f"{locate(cells, int(sound.argmin()))}: a weight counts how often a row occurs, so it "
            "must be a number, 0 or more."
        )
    return weights


@dataclass(frozen=True)
class _Splitter:
    """Turns a batch of cells into inputs, outcomes and weights."""

    typing: Typing
    inputs: list[str]
    target: str | None
    weight: str | None

    def __call__(self, cells: pd.DataFrame) -> TrainingBatch:
        return self.split(self.labelled(self.typing(cells)))

    def labelled(self, frame: pd.DataFrame) -> pd.DataFrame:
        if self.target and (gaps := frame[self.target].isna().to_numpy()).any():
            return frame[~gaps]
        return frame

    def split(self, frame: pd.DataFrame) -> TrainingBatch:
        y = frame[self.target] if self.target else None
        return frame[self.inputs], y, weights_in(frame[self.weight]) if self.weight else None


class TablePasses:
    """`models.passes.Passes` over a table. Making one takes a pass, to draw the sample."""

    def __init__(
        self,
        scan: Scan,
        inputs: list[str],
        named: dict[str, str],
        sample_rows: int,
        seed: int,
        every_level: bool,
        every_class: bool,
    ) -> None:
        target, used = named.get("target"), [*inputs, *named.values()]
        shown = inputs * every_level + ([target] if target and every_class else [])
        weight = named.get("weight")
        cells = draw(scan, sample_rows, seed, levels_of=shown, target=target, weight=weight)
        typing: Typing = as_frame
        frame = cells
        if isinstance(scan.data, Source):
            unused = [name for name in scan.names if name not in used]
            typist = scan.data.typist(ignore=unused, sample=cells)
            with gathering() if every_level else nullcontext():  # a whole pass gives these notes
                frame, typing = typist.frame(cells), typist.without(unused).frame
        self._scan, self._split = scan, _Splitter(typing, inputs, target, weight)
        self.sample = self._split.labelled(as_frame(frame))
        if not len(self.sample):
            raise TableError(f"Column {target!r} is empty. Choose a target that has values.")
        self.drawn, self.rows = len(cells), scan.rows or 0
        self.count = self.unlabelled = 0

    def first(self) -> TrainingBatch:
        return self._split.split(self.sample)

    def total(self, summarise: Callable[[Any, Any, Any], Summary]) -> Summary:
        self.count += 1
        total: Any = None
        labelled = 0
        work = partial(_summary, self._split, summarise)
        for summary, rows in self._scan.map(work, f"Pass {self.count + 1}"):
            if rows:
                total = total + summary if labelled else summary
                labelled += rows
        self.rows, self.unlabelled = labelled, (self._scan.rows or 0) - labelled
        return total


def _summary(
    split: _Splitter, summarise: Callable[..., Summary], cells: pd.DataFrame, _: np.ndarray
) -> tuple[Summary | None, int]:
    batch = split(cells)
    return summarise(*batch) if len(batch[0]) else None, len(batch[0])


def _fit_to_sample(model: Any, passes: TablePasses, named: dict[str, str]) -> list[str]:
    X, y, weights = passes.first()
    keywords = {"group": "groups", "time": "time"}
    given = {keywords[role]: passes.sample[named[role]] for role in keywords if role in named}
    model.fit(X, y, **given, **({} if weights is None else {"sample_weight": weights}))
    if passes.drawn == passes.rows:
        passes.unlabelled = passes.rows - len(passes.sample)
        return []
    note = f"Fitted to a random sample of {passes.drawn:,} of the {passes.rows:,} rows."
    refitted = model.absorb(passes) if hasattr(model, "absorb") else []
    if refitted:
        note += (
            f" Then {', '.join(refitted)} learnt from every row, in passes; the other members, "
            "the blend and its held-out score rest on the sample."
        )
    return [note]
