"""The model's decisions paired, row by row, with those of another rule."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from prudent.evaluation.review.partition import Measure, Partition, clearest
from prudent.evaluation.review.parts import Comparison, GroupContrast, ScoreGain, Switch
from prudent.evaluation.review.records import RowResults
from prudent.numerics.arrays import Bools, Floats, Ints
from prudent.phrases import counted

_LISTED_ROWS, _MOST_SWITCHES = 1000, 100
# The search for where decisions differ takes this many columns, and splits one into quarters
# once it has more numbers than this.
_SEARCHED_COLUMNS, _SEARCHED_VALUES = 200, 8


@dataclass(frozen=True)
class Pairing:
    """`other` is the other rule's action or quantity in each row, or a gap where it has none."""

    kind: str
    name: str
    records: RowResults
    other: pd.Series
    notes: tuple[str, ...]
    score: ScoreGain | None = None

    @cached_property
    def saving(self) -> Measure:
        records, known = self.records, self._known
        cost = np.full(len(known), np.nan)
        priced = self.other[known], records.outcome[known], records.data[known]
        cost[known] = records.costs.realised(*priced)
        return Measure(f"the saving over {self.name}", cost - records.cost)

    @cached_property
    def changed(self) -> Measure:
        # Quantities that went through a file may differ in their last digits.
        differs = ~np.isclose(*self._numbers, rtol=1e-9, atol=0)
        return Measure(
            "the share treated differently", np.where(self._known, differs, np.nan), True
        )

    def compare(self, sample: pd.DataFrame, sampled: Ints) -> Comparison:
        """`sample` has the columns to search, for the rows at the positions `sampled`."""
        records, known, differs = self.records, self._known, self.changed.values == 1
        rows, saving = records.rows[known], self.saving.values
        changes = pd.DataFrame(
            {"before": self.other.array, "after": records.chosen.array, "saving": saving},
            records.data.index,
        )[differs]
        labels = changes.index[:_LISTED_ROWS].tolist()
        return Comparison(
            kind=self.kind,
            other=self.name,
            loss=records.loss,
            rows=rows.size,
            cost=rows.mean(records.cost[known]),
            other_cost=rows.mean((records.cost + saving)[known]),
            saving=rows.mean(saving[known]),
            score=self.score,
            changed=rows.shares(differs[known] * 1.0, np.zeros(known.sum(), dtype=np.intp))[0],
            switches=tuple(self._switches(np.flatnonzero(differs))),
            most_changed=self._most_changed(sample, sampled),
            first_changed=tuple(each if isinstance(each, int) else str(each) for each in labels),
            notes=(*self.notes, *self._notes()),
            changes=changes,
        )

    @cached_property
    def _known(self) -> Bools:
        return self.other.notna().to_numpy()

    @cached_property
    def _numbers(self) -> tuple[Floats, Floats]:
        return self.records.as_numbers(self.other), self.records.as_numbers(self.records.chosen)

    def _switches(self, differing: Ints) -> Iterator[Switch]:
        before, after = (each[differing] for each in self._numbers)
        if not (names := self.records.costs.actions):
            names, before, after = (
                ["lower", "higher"],
                1.0 * (before > after),
                1.0 * (after > before),
            )
        pairs = before.astype(np.intp) * len(names) + after.astype(np.intp)
        found, counts = np.unique(pairs, return_counts=True)
        for pair in found[np.argsort(-counts, kind="stable")][:_MOST_SWITCHES]:
            at, (old, new) = differing[pairs == pair], divmod(int(pair), len(names))
            rows = self.records.rows[at]
            yield Switch(names[old], names[new], rows.size, rows.mean(self.saving.values[at]))

    def _most_changed(self, sample: pd.DataFrame, sampled: Ints) -> GroupContrast | None:
        measure = self.changed
        if self.records.costs.quantity:
            measure = Measure(
                "the mean difference in quantity", np.abs(np.subtract(*self._numbers))
            )
        measure, rows = measure._replace(values=measure.values[sampled]), self.records.rows[sampled]
        partitions = [
            Partition.of(values, rows, _SEARCHED_VALUES)
            for _, values in sample.iloc[:, :_SEARCHED_COLUMNS].items()
        ]
        found = (pair for partition in partitions for pair in partition.contrasts(measure))
        higher = (pair for pair in found if pair[1].inside > pair[1].outside)
        return clearest(higher, sum(len(partition.names) for partition in partitions))

    def _notes(self) -> Iterator[str]:
        costs, known = self.records.costs, self._known
        if not known.all():
            left = counted(self.records.rows[~known].size, "row")
            yield f"The comparison with {self.name} leaves out {left} with no decision."
        if self.kind == "current" and (costs.budget or costs.floors(len(known))):
            yield f"The model keeps to any budget or floor; {self.name} need not have."
        for action, slots in costs.limits(len(known)).items():
            if (used := np.count_nonzero(self._numbers[0] == costs.actions.index(action))) > slots:
                yield (
                    f"The costs allow the model '{action}' in {counted(slots, 'row')}, but it is "
                    f"compared with {self.name}, where {used:,} get it."
                )
