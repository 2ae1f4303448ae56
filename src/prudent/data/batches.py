"""A dataset too long for memory, which is read in batches again and again."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from prudent.data.dataset import Dataset
from prudent.data.roles import Roles
from prudent.data.sampling import is_drawn, sample_with_levels
from prudent.data.scan import Scan, Typing
from prudent.data.targets import as_counts
from prudent.numerics.arrays import Ints, Table
from prudent.outcomes.classes import whole_labels
from prudent.tables import Source
from prudent.tables.frames import as_frame
from prudent.tables.notes import gathering

Summary = TypeVar("Summary")


class BatchedDataset:
    """A table with its roles, as `models.passes.Passes`. Making one takes a pass, for the sample.

    Parameters
    ----------
    every_level, every_class : bool
        Whether the sample must show each level of each input, and each value of the target.

    Attributes
    ----------
    sample : DataFrame
        The sampled rows that have a target, with every column. They settle the columns' types.
    sampled, rows, unlabelled, passes : int
        How many rows were sampled, have a target and lack one; and how many passes were made.
    unit_weight : float
        The weight of an average case in the sample.
    """

    def __init__(
        self,
        scan: Scan,
        roles: Roles,
        sample_rows: int,
        seed: int,
        *,
        every_level: bool = False,
        every_class: bool = False,
    ) -> None:
        inputs, target = roles.inputs(scan.names), roles.target
        shown = inputs * every_level + ([target] if target and every_class else [])
        drawn = sample_with_levels(scan, sample_rows, seed, shown, roles)
        cells, self._drawn, self._seed = drawn.inputs, drawn.rows, seed
        typing: Typing = as_frame
        frame = cells
        if isinstance(scan.data, Source):
            used = {*inputs, *roles.needed(scan.names)}
            unused = [name for name in scan.names if name not in used]
            converter = scan.data.converter(ignore=unused, sample=cells)
            with gathering() if every_level else nullcontext():  # a whole pass gives these notes
                frame, typing = converter.frame(cells), converter.without(unused).frame
        self._scan, self._split = scan, _Splitter(typing, inputs, roles)
        self.sample = roles.with_target(as_frame(frame))[0]
        if every_class and isinstance(scan.data, Source):
            self.sample = self.sample.assign(**{str(target): whole_labels(self.sample[target])})
        self.sampled, self.rows = len(cells), scan.rows or 0
        self.passes, self.unlabelled = 1, 0
        given = roles.arguments(self.sample)
        cases = np.asarray(given.get("counts", np.ones(len(self.sample))), dtype=float)
        self.unit_weight = float(np.mean(given.get("sample_weight", 1) * cases) / cases.mean())

    def first(self) -> tuple[Table, Table, Table]:
        return self._split(self.sample)

    def total(self, summarise: Callable[[Any, Any, Any], Summary]) -> Summary:
        self.passes += 1
        total: Any = None
        labelled = 0
        work = partial(self._split.summary, summarise)
        for summary, rows in self._scan.map(work, f"Pass {self.passes}"):
            if rows:
                total = total + summary if labelled else summary
                labelled += rows
        self.rows, self.unlabelled = labelled, (self._scan.rows or 0) - labelled
        return total

    def unsampled(self, function: Callable[[Dataset], Summary], most: int) -> Iterator[Summary]:
        """A picklable function of each batch's rows that count and are not in the sample.

        With the sample they are at most about `most` rows, drawn at random.
        """
        self.passes += 1
        share = most / (self._scan.rows or most)
        work = partial(self._split.unsampled, function, self._drawn, share, self._seed)
        for results in self._scan.map(work, f"Pass {self.passes}"):
            yield from results


@dataclass(frozen=True)
class _Splitter:
    """Turns a batch into inputs, outcomes and weights. It is sent to the workers."""

    typing: Typing
    inputs: list[str]
    roles: Roles

    def __call__(self, frame: pd.DataFrame) -> tuple[Table, Table, Table]:
        y = frame[self.roles.target] if self.roles.target else None
        given = self.roles.arguments(frame)
        weights = given["sample_weight"].to_numpy() if self.roles.weight else None
        if self.roles.count:
            counts = as_counts(given["counts"], np.ones(len(frame), dtype=bool))
            weights = counts if weights is None else counts * weights
        return frame[self.inputs], y, weights

    def summary(
        self, summarise: Callable[..., Summary], cells: pd.DataFrame, _: Ints
    ) -> tuple[Summary | None, int]:
        frame = self.roles.labelled(self.typing(cells))
        return summarise(*self(frame)) if len(frame) else None, len(frame)

    def unsampled(
        self,
        function: Callable[[Dataset], Summary],
        sampled: Ints,
        share: float,
        seed: int,
        cells: pd.DataFrame,
        ids: Ints,
    ) -> list[Summary]:
        """One result, or none if no row is left. The ids of the `sampled` rows are sorted."""
        wanted = is_drawn(ids, share, seed) & (sampled[sampled[:-1].searchsorted(ids)] != ids)
        frame = self.roles.labelled(self.typing(cells)[wanted])
        if not len(frame):
            return []
        rows = Dataset.of(
            frame[self.inputs], frame[self.roles.target], **self.roles.arguments(frame)
        )
        return [function(rows)] if len(rows) else []
