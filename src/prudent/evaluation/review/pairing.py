"""The model's decisions paired, row by row, with those of another rule."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from prudent.evaluation.observations import RowValues
from prudent.evaluation.review.partition import SEARCHED_COLUMNS, Measure, Partition, clearest
from prudent.evaluation.review.parts import Comparison, GroupContrast, ScoreGain, Switch
from prudent.evaluation.review.records import RowResults
from prudent.evaluation.verdict.pricing import Pricing
from prudent.numerics.arrays import Bools, Floats, Ints, Labels
from prudent.phrases import counted

_LISTED_ROWS, _MOST_SWITCHES = 1000, 100


def paired_values(
    kind: str, pricing: Pricing, before: Floats, after: Floats | None = None
) -> dict[str, RowValues]:
    """What a `Pairing` needs of one batch.

    `before` is the other rule's choice, NaN where it has none, and `after` is by default the
    model's.
    """
    own = pricing.problem.choice
    known = ~np.isnan(before if after is None else before + after)
    ours = own if after is None else np.where(known, after, own).astype(own.dtype)
    theirs = np.where(known, before, ours).astype(own.dtype)
    return {
        f"{kind} before": RowValues(np.where(known, before, np.nan)),
        f"{kind} after": RowValues(ours),
        f"{kind} cost": pricing.values(ours),
        f"{kind} other cost": pricing.values(theirs),
        f"{kind} saving": pricing.values(theirs, less=ours),
    }


@dataclass(frozen=True)
class Pairing:
    """The `records` hold the `paired_values` of this `kind`."""

    kind: str
    name: str
    records: RowResults
    notes: tuple[str, ...]
    score: ScoreGain | None = None

    @cached_property
    def saving(self) -> Measure:
        found = self.records.values[f"{self.kind} saving"]
        values = np.where(self._known, found.values, np.nan)
        return Measure(f"the saving over {self.name}", values, detail=found)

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
        rows = records.rows[known]
        before, after = (self._spelt(each[differs]) for each in self._numbers)
        changes = pd.DataFrame(
            {"before": before, "after": after, "saving": self.saving.values[differs]},
            records.cells[0].index[differs],
        )
        labels = changes.index[:_LISTED_ROWS].tolist()
        return Comparison(
            kind=self.kind,
            other=self.name,
            loss=records.loss,
            rows=rows.size,
            cost=rows.estimate(records.values[f"{self.kind} cost"][known]),
            other_cost=rows.estimate(records.values[f"{self.kind} other cost"][known]),
            saving=self.saving.estimate(records.rows, known),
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
        return ~np.isnan(self._numbers[0])

    @cached_property
    def _numbers(self) -> tuple[Floats, Floats]:
        return self.records[f"{self.kind} before"], self.records[f"{self.kind} after"]

    def _spelt(self, chosen: Floats) -> Labels:
        names = self.records.costs.actions
        return np.array(names, dtype=object)[chosen.astype(np.intp)] if names else chosen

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
            rows = self.records.rows
            yield Switch(names[old], names[new], rows[at].size, self.saving.estimate(rows, at))

    def _most_changed(self, sample: pd.DataFrame, sampled: Ints) -> GroupContrast | None:
        measure = self.changed
        if self.records.costs.quantity:
            measure = Measure(
                "the mean difference in quantity", np.abs(np.subtract(*self._numbers))
            )
        measure, rows = measure._replace(values=measure.values[sampled]), self.records.rows[sampled]
        partitions = [
            Partition.of(values, rows) for _, values in sample.iloc[:, :SEARCHED_COLUMNS].items()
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
        if costs.per:
            if self.kind == "current":
                yield f"The model keeps to each {costs.per}'s limits; {self.name} need not have."
            return
        for action, slots in costs.limits(len(known)).items():
            if (used := np.count_nonzero(self._numbers[0] == costs.actions.index(action))) > slots:
                yield (
                    f"The costs allow the model '{action}' in {counted(slots, 'row')}, but it is "
                    f"compared with {self.name}, where {used:,} get it."
                )
