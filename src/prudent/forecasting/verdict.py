"""What the backtests showed, as figures and as sentences."""

from dataclasses import asdict, dataclass
from typing import Any

from prudent.evaluation.verdict import wording
from prudent.evaluation.verdict.parts import Balance, MemberWeight, Saving, Score
from prudent.evaluation.verdict.result import plain
from prudent.forecasting.naive import AVERAGE, NAIVE
from prudent.notebook import Displayed, Listing
from prudent.numerics.arrays import Floats, Labels
from prudent.phrases import counted, percent
from prudent.validation.estimates import Estimate

LEVEL = 0.8
FAN_LEVELS = (0.025, 0.1, 0.5, 0.9, 0.975)
RULE = NAIVE


@dataclass(frozen=True)
class StepScore:
    """One step ahead: the score, the naive rule's, and the share that the interval `covered`."""

    step: int
    score: float
    naive: float
    covered: Estimate


@dataclass(frozen=True)
class Band:
    """A forecast's quantiles at `FAN_LEVELS`: (times, levels)."""

    times: Labels
    quantiles: Floats


@dataclass(frozen=True)
class Fan:
    """One series' latest history, with one of its backtests and its forecast, where it has them."""

    series: int
    name: str
    times: Labels
    values: Floats
    backtest: Band | None
    forecast: Band | None = None


@dataclass(frozen=True)
class DecisionCosts:
    """The mean cost of a decision, as it turned out and as the model expected.

    `savings` are over each of the simple rules, and `saving` is the first: the naive rule's.
    """

    description: tuple[str, ...]
    realised: float
    expected: float
    saving: Saving
    savings: tuple[Saving, ...]


@dataclass(frozen=True, repr=False)
class ForecastVerdict(Displayed):
    """Rolling backtests, none of which saw anything later than its origin.

    Attributes
    ----------
    total : whether `score`, `covered` and `costs` are of sums over the horizon
    forecasts, series, origins : how many were judged
    score : the CRPS over each series' mean seasonal change; its `guess` is the naive rule's
    covered : the share inside the 80% interval; an outcome on an atom at its end counts in part
    sound : false if that share is off by an amount that matters and chance cannot explain
    largest, worst : series by their recent size, and by their score against the naive rule's
    average : as `score`, against a seasonal moving average; None for a file that kept none
    balances : actual against expected
    """

    target: str | None
    total: bool
    forecasts: int
    series: int
    origins: int
    score: Score
    covered: Estimate
    sound: bool
    steps: tuple[StepScore, ...]
    costs: DecisionCosts | None
    members: tuple[MemberWeight, ...]
    warnings: tuple[str, ...]
    largest: tuple[Fan, ...]
    worst: tuple[Fan, ...]
    average: Score | None = None
    balances: tuple[Balance, ...] = ()

    @property
    def beats_naive(self) -> bool:
        """Whether it clearly did: in cost if there are costs, and otherwise in score."""
        gain = self.costs.saving.saving if self.costs else self.score.gain
        return bool(gain and gain.lower > 0)

    def sentences(self, verbose: bool = False) -> list[str]:
        """The answer in plain words. If a simple rule was not beaten, that comes first.

        `verbose` adds the weaker rule and the members' weights.
        """
        rows = counted(self.forecasts, "backtested total" if self.total else "backtested forecast")
        rows += f" of {self.series:,} series from {counted(self.origins, 'origin')}"
        scores = {RULE: self.score} | ({AVERAGE: self.average} if self.average else {})
        costs, found = self.costs, []
        gains = (
            [each.saving for each in costs.savings] if costs else [s.gain for s in scores.values()]
        )
        for rule, gain in zip(scores, gains, strict=True):
            if gain and gain.lower <= 0:
                verb = "did worse than" if gain.upper < 0 else "did not clearly beat"
                found.append(
                    f"In backtests, the {'decisions' if costs else 'model'} {verb} {rule}."
                )
                break
        shown = len(scores) if verbose else 1
        if costs:
            savings = sorted(costs.savings, key=lambda each: each.cost)
            profits = min(costs.realised, costs.expected, savings[0].cost) < 0
            found.append(wording.paid(rows, costs.realised, costs.expected, profits))
            found += [wording.against(each, profits) for each in savings[:shown]]
        for place, rule in enumerate(sorted(scores, key=lambda r: scores[r].guess or 0)[:shown]):
            found.append(wording.skill(scores[rule], None if costs or place else rows, rule))
        found += [*wording.balance(self.balances), self._coverage()]
        return [*found, *(wording.members(self.members) if verbose else ()), *self.warnings]

    def to_dict(self) -> dict[str, Any]:
        """Everything but the fans' values, ready for `json.dumps`."""
        fans = {part: [fan.name for fan in getattr(self, part)] for part in ("largest", "worst")}
        first = {"sentences": self.sentences(verbose=True), "beats_naive": self.beats_naive}
        return plain(first | asdict(self) | fans)

    def _coverage(self) -> str:
        held = f"Its {LEVEL:.0%} intervals held {percent(self.covered.value)} of the outcomes"
        held += f" (in the long run, {self.covered.lower:.0%} to {self.covered.upper:.0%})"
        if len(self.steps) > 1 and not self.total:
            first, last = self.steps[0], self.steps[-1]
            held += (
                f": {percent(first.covered.value)} at step {first.step} and "
                f"{percent(last.covered.value)} at step {last.step}"
            )
        width = "wide" if self.covered.value > LEVEL else "narrow"
        return (
            f"{held}." if self.sound else f"{held}. They are too {width} to be taken at face value."
        )

    def _display(self) -> list[str | Listing]:
        steps = ({**vars(step), "covered": step.covered.value} for step in self.steps)
        return [*self.sentences(), Listing.of("By step", steps)]

    def __repr__(self) -> str:
        return "\n".join(self.sentences())
