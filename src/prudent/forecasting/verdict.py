"""A forecaster's verdict: the shared one, on its backtests, with scores by step and fans."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from prudent.evaluation.verdict.parts import Saving, Score
from prudent.evaluation.verdict.result import Verdict, plain
from prudent.evaluation.verdict.wording import against
from prudent.forecasting.fans import Fan
from prudent.forecasting.naive import NAIVE
from prudent.notebook import Listing
from prudent.phrases import counted, percent
from prudent.validation.estimates import Estimate

LEVEL = 0.8


@dataclass(frozen=True)
class StepScore:
    """One step ahead: the score, the naive rule's, and the share that the interval `covered`."""

    step: int
    score: float
    naive: float
    covered: Estimate


@dataclass(frozen=True, repr=False, kw_only=True)
class ForecastVerdict(Verdict):
    """A `Verdict` whose held-out rows are rolling backtests, which saw nothing past their origins.

    Its first score is the CRPS over each series' mean seasonal change, and its `baseline` is the
    better of the seasonal naive rule and a seasonal moving average.

    Attributes
    ----------
    total : whether the rows are sums over the horizon
    series, origins : how many were judged
    score : the first score, against the naive rule
    covered : the share inside the 80% interval; an outcome on an atom at its end counts in part
    steps : the same two for each step ahead
    largest, worst : series by their recent size, and by their score against the naive rule's
    """

    total: bool
    series: int
    origins: int
    score: Score
    covered: Estimate
    steps: tuple[StepScore, ...]
    largest: tuple[Fan, ...]
    worst: tuple[Fan, ...]

    @property
    def forecasts(self) -> int:
        return self.rows

    @property
    def judged(self) -> str:
        rows = counted(self.rows, "backtested total" if self.total else "backtested forecast")
        return f"{rows} of {self.series:,} series from {counted(self.origins, 'origin')}"

    @property
    def naive_saving(self) -> Saving | None:
        savings = self.costs.savings if self.costs else ()
        return next((each for each in savings if each.baseline.startswith(NAIVE)), None)

    @property
    def beats_naive(self) -> bool:
        """Whether it clearly did: in cost if there are costs, and otherwise in score."""
        gain = self.naive_saving.saving if self.naive_saving else self.score.gain
        return bool(gain and gain.lower > 0)

    def sentences(self, verbose: bool = False) -> list[str]:
        """As for any verdict. If the naive rule was not beaten, that comes first."""
        found = Verdict.sentences(replace(self, warnings=()), verbose)
        if self.costs and self.naive_saving and self.naive_saving is not self.costs.headline:
            naive = against(self.naive_saving, self.costs.has_profits)
            found += [] if naive in found else [naive]
        if not self.beats_naive:
            what = "decisions" if self.costs else "model"
            found.insert(0, f"In backtests, the {what} did not clearly beat {NAIVE}.")
        first, last = self.steps[0], self.steps[-1]
        if last is not first and not self.total:
            found.append(
                f"By step, its {LEVEL:.0%} intervals held {percent(first.covered.value)} at step "
                f"{first.step} and {percent(last.covered.value)} at step {last.step}."
            )
        return [*found, *self.warnings]

    def to_dict(self) -> dict[str, Any]:
        """As for any verdict, with the fans by name and the realised cost as a plain number."""
        found = Verdict.to_dict(replace(self, largest=(), worst=()))
        if self.costs and self.naive_saving:
            found["costs"] |= {
                "realised": found["costs"]["realised"]["value"],
                "expected": found["costs"]["forecast"],
                "saving": plain(asdict(self.naive_saving)),
            }
        return found | {
            "beats_naive": self.beats_naive,
            "forecasts": self.rows,
            "sound": bool(self.numbers and self.numbers.sound),
            "largest": [fan.name for fan in self.largest],
            "worst": [fan.name for fan in self.worst],
        }

    def _display(self) -> list[str | Listing]:
        steps = ({**vars(step), "covered": step.covered.value} for step in self.steps)
        return [*super()._display(), Listing.of("By step", steps)]
