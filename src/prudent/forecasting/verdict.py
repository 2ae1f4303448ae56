"""What the backtests showed, as figures and as sentences."""

from dataclasses import asdict, dataclass
from typing import Any

from prudent.evaluation.verdict import wording
from prudent.evaluation.verdict.parts import MemberWeight, Saving, Score
from prudent.evaluation.verdict.result import plain
from prudent.notebook import Displayed, Listing
from prudent.numerics.arrays import Floats, Labels
from prudent.phrases import counted, number, percent
from prudent.validation.estimates import Estimate

LEVEL = 0.8
FAN_LEVELS = (0.025, 0.1, 0.5, 0.9, 0.975)
RULE = "the seasonal naive rule"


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
    """The mean cost of a decision, as it turned out and as the model expected."""

    description: tuple[str, ...]
    realised: float
    expected: float
    saving: Saving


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

    @property
    def beats_naive(self) -> bool:
        """Whether it clearly did: in cost if there are costs, and otherwise in score."""
        gain = self.costs.saving.saving if self.costs else self.score.gain
        return bool(gain and gain.lower > 0)

    def sentences(self) -> list[str]:
        """The answer in plain words. If the naive rule was not beaten, that comes first."""
        gain = self.costs.saving.saving if self.costs else self.score.gain
        rows = counted(self.forecasts, "backtested total" if self.total else "backtested forecast")
        rows += f" of {self.series:,} series from {counted(self.origins, 'origin')}"
        found = []
        if gain and not self.beats_naive:
            verb = "did worse than" if gain.upper < 0 else "did not clearly beat"
            found.append(
                f"In backtests, the {'decisions' if self.costs else 'model'} {verb} {RULE}."
            )
        if costs := self.costs:
            found += [
                f"On {rows}, the decisions cost {number(costs.realised)} a row; the model forecast "
                f"{number(costs.expected)}.",
                wording.against(costs.saving),
            ]
        found.append(wording.skill(self.score, None if self.costs else rows, RULE))
        return [*found, self._coverage(), *wording.members(self.members), *self.warnings]

    def to_dict(self) -> dict[str, Any]:
        """Everything but the fans' values, ready for `json.dumps`."""
        fans = {part: [fan.name for fan in getattr(self, part)] for part in ("largest", "worst")}
        first = {"sentences": self.sentences(), "beats_naive": self.beats_naive}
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
        return f"{held}." + f" They are too {width} to be taken at face value." * (not self.sound)

    def _display(self) -> list[str | Listing]:
        steps = ({**vars(step), "covered": step.covered.value} for step in self.steps)
        return [*self.sentences(), Listing.of("By step", steps)]

    def __repr__(self) -> str:
        return "\n".join(self.sentences())
