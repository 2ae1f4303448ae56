"""The `Verdict`, and its conversion to JSON."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from prudent.evaluation.review.parts import Breakdown, Comparison
from prudent.evaluation.review.wording import of_breakdown, of_comparison
from prudent.evaluation.verdict import effect_wording, price_wording, wording
from prudent.evaluation.verdict.effect_parts import EffectChecks
from prudent.evaluation.verdict.mistakes import Mistake
from prudent.evaluation.verdict.parts import (
    Balance,
    BaseRateShift,
    Censoring,
    ClassChecks,
    CostChecks,
    Importance,
    MemberWeight,
    NumberChecks,
    Score,
    Segment,
)
from prudent.evaluation.verdict.targets import TargetChecks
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
    balances : tuple of Balance
        Actual against expected: of a number's mean, or of each class in `classes.reliability`.
    targets : TargetChecks or None
        The same for the targets after the first, or for each cause of an ending.
    baseline : str
        What the scores' `guess` is, in words.
    unlike : float or None
        The share of fresh rows whose status is not ok, if that is more than chance explains.
    base_rate_shift : BaseRateShift or None
        A class that is clearly commoner or rarer in the fresh rows than in training.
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
    balances: tuple[Balance, ...] = ()
    targets: TargetChecks | None = None
    baseline: str = "guessing"
    unlike: float | None = None
    base_rate_shift: BaseRateShift | None = None

    def sentences(self, verbose: bool = False) -> list[str]:
        """The answer in about six sentences, then what else was asked for, then the `warnings`.

        `verbose` adds the other simpler rules, the sensitivities and the members' weights.
        """
        rows, costs, found = self.judged, self.costs, []
        if costs:
            logged = bool(self.effects or costs.response)
            found += [wording.realised(costs, rows, logged), *wording.headline(costs, logged)]
            found += price_wording.findings(costs)
            found += wording.guarantees(costs, self.fresh)
            if costs.risk:
                found.append(wording.risk(costs.risk))
        found += [words for each in self.claimed for words in of_comparison(each, verbose)]
        if self.effects:
            found += effect_wording.averages(self.effects)
        if verbose or not (costs and self.effects):
            found.append(wording.skill(self.scores[0], None if costs else rows, self.baseline))
        found += self._on_forecasts()
        found += self.targets.sentences() if self.targets else []
        found += wording.importance(self.importance, self.importance_method)
        found += [words for each in self.groups for words in of_breakdown(each, verbose)]
        if verbose and costs and not costs.leaks:
            found += [each for each in wording.other_rules(costs) if each not in found]
            found += [wording.sensitivity(costs)] if costs.sensitivity else []
        if verbose and not self.fresh:
            found += wording.members(self.members)
        return [*found, *self.warnings]

    @property
    def judged(self) -> str:
        """The rows, in words."""
        return counted(self.rows, "fresh row" if self.fresh else "held-out row")

    @property
    def claimed(self) -> tuple[Comparison, ...]:
        """The `comparisons`, unless the costs give the outcome away."""
        return () if self.costs and self.costs.leaks else self.comparisons

    def _on_forecasts(self) -> Iterator[str]:
        if self.costs and self.costs.detection:
            if not self.costs.leaks:
                yield wording.detection(self.costs.detection, decided=True)
        elif self.classes and self.classes.detection and not self.effects:
            yield wording.detection(self.classes.detection, decided=False)
        yield from wording.balance(self.balances)
        if self.classes:
            yield wording.probabilities(self.classes)
        if self.numbers:
            yield from wording.intervals(self.numbers, self.balances)
        if self.censoring:
            yield from wording.censoring(self.censoring)
        if self.effects:
            yield from effect_wording.assumptions(self.effects, priced=bool(self.costs))

    def to_dict(self) -> dict[str, Any]:
        """Everything, ready for `json.dumps`. A number that is not finite becomes None."""
        return {"sentences": self.sentences(verbose=True), **plain(dataclasses.asdict(self))}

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
