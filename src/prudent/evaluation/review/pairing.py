"""The model's decisions paired, row by row, with those of another rule."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from prudent.errors import PrudentError
from prudent.evaluation.review.partition import SEARCHED_COLUMNS, Measure, Partition, clearest
from prudent.evaluation.review.parts import Comparison, GroupContrast, ScoreGain, Switch
from prudent.evaluation.review.rows import KeptRows
from prudent.numerics.arrays import Floats, Labels
from prudent.outcomes import outcome_of
from prudent.phrases import counted

_LISTED_ROWS, _MAX_SWITCHES = 1000, 100


def pairings(kept: KeptRows, unlabelled: int) -> Iterator["Pairing"]:
    """Those that were asked for. The table had `unlabelled` rows with no outcome."""
    for argument, name in kept.sample.asked:
        if argument != "current":
            continue
        made = Pairing("current", f"the decisions in '{name}'", kept, [])
        if not made.known.any():
            raise PrudentError(f"current names {name!r}, which is empty wherever an outcome is.")
        if any(each == "advised" for each, _ in kept.sample.asked):
            made.notes.append(
                "That comparison is of the advice given at the time. The figures before it decide "
                "all the rows afresh, so they may differ."
            )
        if unlabelled:
            made.notes.append(
                f"The comparison cannot see the {counted(unlabelled, 'row')} with no outcome. If "
                "the decisions made are what hid those, as declining a loan does, it says nothing "
                "of them."
            )
        yield made
    if kept.rival:
        yield Pairing("against", kept.rival.name, kept, kept.rival.notes)


class Pairing:
    """The other rule's choices, `before`, and the model's, `after`, where both are `known`."""

    def __init__(self, kind: str, name: str, kept: KeptRows, notes: list[str]) -> None:
        self.kind, self.name, self.kept, self.notes = kind, name, kept, notes
        self.before, self.after = kept[f"{kind} before"].values, kept[f"{kind} after"].values
        self.known = ~np.isnan(self.before)
        # Quantities that went through a file may differ in their last digits.
        self.differs = self.known & ~np.isclose(self.before, self.after, rtol=1e-9, atol=0)
        changed = Measure("the share treated differently", 1.0 * self.differs, is_share=True)
        self.changed = changed.where(self.known)
        self.saving = Measure.of(f"the saving over {name}", kept[f"{kind} saving"]).where(
            self.known
        )

    def compare(self) -> Comparison:
        kept, known, differs = self.kept, self.known, self.differs
        rows, labels = kept.rows[known], kept.index[differs]
        before, after = self._spelt(self.before[differs]), self._spelt(self.after[differs])
        changes = {"before": before, "after": after, "saving": self.saving.values[differs]}
        unstated = "squared error" if kept.costs.quantity else "error rate"
        return Comparison(
            kind=self.kind,
            other=self.name,
            loss="cost" if kept.stated else unstated,
            rows=rows.size,
            cost=rows.estimate(kept[f"{self.kind} cost"][known]),
            other_cost=rows.estimate(kept[f"{self.kind} other cost"][known]),
            saving=self.saving.estimate(kept.rows, known),
            score=self._score() if self.kind == "against" else None,
            changed=rows.shares(differs[known] * 1.0, np.zeros(known.sum(), dtype=np.intp))[0],
            switches=tuple(self._switches()),
            most_changed=self._most_changed(),
            first_changed=tuple(
                each if isinstance(each, int) else str(each)
                for each in labels[:_LISTED_ROWS].tolist()
            ),
            notes=(*self.notes, *self._unfairness()),
            changes=pd.DataFrame(changes, labels),
        )

    @np.errstate(invalid="ignore")
    def _score(self) -> ScoreGain:
        kept, name = self.kept, outcome_of(self.kept.sample.belief).loss_name
        ours, theirs, rows = kept["score"].values, kept["other score"].values, kept.rows
        return ScoreGain(name, rows.mean(ours), rows.mean(theirs), rows.student(theirs - ours))

    def _spelt(self, chosen: Floats) -> Labels:
        names = self.kept.costs.actions
        return np.array(names, dtype=object)[chosen.astype(np.intp)] if names else chosen

    def _switches(self) -> Iterator[Switch]:
        differing, rows, names = (
            np.flatnonzero(self.differs),
            self.kept.rows,
            self.kept.costs.actions,
        )
        before, after = self.before[differing], self.after[differing]
        if not names:
            names, before, after = (
                ["lower", "higher"],
                1.0 * (before > after),
                1.0 * (after > before),
            )
        pairs = before.astype(np.intp) * len(names) + after.astype(np.intp)
        found, counts = np.unique(pairs, return_counts=True)
        for pair in found[np.argsort(-counts, kind="stable")][:_MAX_SWITCHES]:
            at, (old, new) = differing[pairs == pair], divmod(int(pair), len(names))
            yield Switch(names[old], names[new], rows[at].size, self.saving.estimate(rows, at))

    def _most_changed(self) -> GroupContrast | None:
        measure, cells = self.changed, self.kept.searched.iloc[:, :SEARCHED_COLUMNS]
        if self.kept.costs.quantity:
            measure = Measure("the mean difference in quantity", np.abs(self.before - self.after))
        drawn = cells.index.to_numpy()
        measure, rows = measure._replace(values=measure.values[drawn]), self.kept.rows[drawn]
        partitions = [Partition.of(values, rows) for _, values in cells.items()]
        found = (pair for partition in partitions for pair in partition.contrasts(measure))
        higher = (pair for pair in found if pair[1].inside > pair[1].outside)
        return clearest(higher, sum(len(partition.names) for partition in partitions))

    def _unfairness(self) -> Iterator[str]:
        known = self.known
        costs = self.kept.costs.scaled(len(known), self.kept.size)
        if not known.all():
            left = counted(self.kept.rows[~known].size, "row")
            yield f"The comparison with {self.name} leaves out {left} with no decision."
        if self.kind == "current" and (costs.budget or costs.floors(len(known))):
            yield f"The model keeps to any budget or floor; {self.name} need not have."
        if costs.per:
            if self.kind == "current":
                yield f"The model keeps to each {costs.per}'s limits; {self.name} need not have."
            return
        for action, slots in costs.limits(len(known)).items():
            if (used := np.count_nonzero(self.before == costs.actions.index(action))) > slots:
                yield (
                    f"The model may choose '{action}' for only {counted(slots, 'row')}, while "
                    f"{self.name} chose it for {used:,}."
                )
