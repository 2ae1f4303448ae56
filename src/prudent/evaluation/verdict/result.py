"""The `Verdict`, and its conversion to JSON."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from prudent.evaluation.review.parts import Breakdown, Comparison
from prudent.evaluation.review.wording import of_breakdown, of_comparison
from prudent.evaluation.verdict import action_wording, wording
from prudent.evaluation.verdict.effect_parts import EffectChecks
from prudent.evaluation.verdict.mistakes import Mistake
from prudent.evaluation.verdict.parts import (
    Censoring,
    ClassChecks,
    CostChecks,
    Importance,
    MemberWeight,
    NumberChecks,
    Score,
    Segment,
)
from prudent.notebook import Displayed, Listing
from prudent.phrases import counted


@dataclass(frozen=True, repr=False)
class Verdict(Displayed):
    """The performance of a model and its decisions on rows that it was not fitted on.

    Attributes
    ----------
    target : str or None
        The outcome's name.
    rows : int
        How many rows were evaluated; a counted row is as many as its count.
    fresh : bool
        Whether they were new rows, rather than those held out in turn while fitting.
    split : str
        In words: where the rows came from, how intervals were formed, and what used a sample.
    scores : tuple of Score
        The main one first: log loss for classes, CRPS for numbers.
    classes, numbers : ClassChecks, NumberChecks
        Whichever does not apply is None.
    worst_segment : Segment or None
        None when there are too few rows to slice.
    costs : CostChecks or None
        None when no costs were given.
    members : tuple of MemberWeight
        Heaviest first; empty for a single model.
    importance : tuple of Importance
        Most important first; empty unless asked for. `importance_method` says how it was measured.
    warnings : tuple of str
        What deserves a second look, as sentences.
    censoring : Censoring or None
        None unless rows may be censored.
    groups, comparisons : tuples of Breakdown and of Comparison
        What `by`, and `current` and `against`, asked for.
    effects : EffectChecks or None
        None unless the actions change the outcome.
    mistakes : tuple of Mistake
        The costliest, if the model reads text or pictures.
    """

    target: str | None
    rows: int
    fresh: bool
    split: str
    scores: tuple[Score, ...]
    classes: ClassChecks | None
    numbers: NumberChecks | None
    worst_segment: Segment | None
    costs: CostChecks | None
    members: tuple[MemberWeight, ...]
    importance: tuple[Importance, ...]
    importance_method: str
    warnings: tuple[str, ...]
    censoring: Censoring | None = None
    groups: tuple[Breakdown, ...] = ()
    comparisons: tuple[Comparison, ...] = ()
    mistakes: tuple[Mistake, ...] = ()
    effects: EffectChecks | None = None

    def sentences(self) -> list[str]:
        """The answer in plain words: cost, saving, skill, trust, members, then the `warnings`."""
        rows = counted(self.rows, "fresh row" if self.fresh else "held-out row")
        if self.effects:
            opening = list(action_wording.sentences(self.effects, self.costs, rows))
        else:
            opening = wording.costs(self.costs, rows) if self.costs else []
        return [
            *opening,
            wording.skill(self.scores[0], None if self.costs else rows),
            *(wording.probabilities(self.classes) if self.classes else []),
            *(wording.intervals(self.numbers) if self.numbers else []),
            *(wording.censoring(self.censoring) if self.censoring else []),
            *wording.members(() if self.fresh else self.members),
            *wording.importance(self.importance),
            *(words for each in self.comparisons for words in of_comparison(each)),
            *(words for each in self.groups for words in of_breakdown(each)),
            *self.warnings,
        ]

    def to_dict(self) -> dict[str, Any]:
        """Everything, ready for `json.dumps`. A number that is not finite becomes None."""
        return {"sentences": self.sentences(), **plain(dataclasses.asdict(self))}

    def _display(self) -> list[str | Listing]:
        scores = (
            {"score": s.name, "model": s.model.value, "guessing": s.guess} for s in self.scores
        )
        columns = ({"column": i.column, "rise in loss": i.loss.value} for i in self.importance)
        return [
            *self.sentences(),
            Listing.of("Scores, lower being better", scores),
            Listing.of("Members", map(vars, self.members), bars="weight"),
            Listing.of("Permutation importance", columns, bars="rise in loss"),
        ]

    def __repr__(self) -> str:
        return "\n".join(self.sentences())


def plain(value: Any) -> Any:
    """Nested figures as JSON can hold them."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not np.isfinite(value) else value
