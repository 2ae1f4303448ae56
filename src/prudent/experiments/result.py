"""The answer of an experiment, and its words."""

from dataclasses import asdict, dataclass
from typing import Any

from prudent.evaluation.verdict.result import plain
from prudent.evaluation.verdict.wording import interval
from prudent.notebook import Displayed, Listing
from prudent.phrases import number, percent
from prudent.validation.estimates import Estimate

_NEGLIGIBLE = 1e-6  # of a row's cost: a smaller loss is shown as 0


@dataclass(frozen=True, repr=False)
class Experiment(Displayed):
    """Each dict is by arm, the control first. Effects are an arm's mean less the control's.

    Attributes
    ----------
    choice : the arm to use from now on, which may be the control; None to keep testing
    more_rows : about how many more rows are worth testing, over all arms; 0 with a choice
    if_stopped : the arm to use if the test ends now
    expected_loss : what that arm is expected to lose to the best one, for each row
    measure, is_rate, lower_is_better : what the means are
    rows, means, p_best : each arm's cases, its mean, and its chance of being the best
    effects : with 95% intervals that hold for one look
    always_valid : intervals that hold together, however often the test is looked at
    population, row_cost : the rows that will get the chosen arm, and the cost of testing one
    """

    choice: Any
    more_rows: int
    control: Any
    if_stopped: Any
    expected_loss: float
    measure: str
    is_rate: bool
    lower_is_better: bool
    rows: dict[Any, int]
    means: dict[Any, float]
    p_best: dict[Any, float]
    effects: dict[Any, Estimate]
    always_valid: dict[Any, tuple[float, float]]
    population: float
    row_cost: float
    notes: tuple[str, ...]
    warnings: tuple[str, ...]

    def sentences(self) -> list[str]:
        """The answer, then each arm, the loss of stopping, the assumptions and any warnings."""
        control, better = _named(self.control), "lower" if self.lower_is_better else "higher"
        shown = (
            f"{self.means[self.control]:.2%}" if self.is_rate else number(self.means[self.control])
        )
        loss = self.expected_loss if self.expected_loss > _NEGLIGIBLE * self.row_cost else 0
        return [
            self._answer(),
            f"Under {control}, the control, {self.measure} is {shown}, and {better} is better. "
            f"{self._standing(self.control)}",
            *map(self._effect, self.effects),
            f"Stopping now with {_named(self.if_stopped)} has an expected loss of {number(loss)} a "
            f"row against the best arm, or {number(loss * self.population)} in all.",
            f"This takes the choice to apply to {self.population:,.0f} rows (--population), and a "
            f"row of the test to cost {number(self.row_cost)} in the same units (--row-cost).",
            *self.notes,
            *self.warnings,
        ]

    def to_dict(self) -> dict[str, Any]:
        """Everything, ready for `json.dumps`."""
        return {"sentences": self.sentences(), **plain(asdict(self))}

    def _answer(self) -> str:
        if self.choice is None:
            return f"Keep testing, with about {self.more_rows:,} more rows over all the arms."
        enough = "more rows are not worth their cost"
        if self.choice == self.control:
            return f"Keep {_named(self.control)}: no arm is shown to be better, and {enough}."
        choice, control = _named(self.choice), _named(self.control)
        return f"Ship {choice}: it beats {control} on {self.measure}, and {enough}."

    def _effect(self, arm: object) -> str:
        effect, (lower, upper) = self.effects[arm], self.always_valid[arm]
        scale, unit = (100, " percentage points") if self.is_rate else (1, "")
        scaled = Estimate(*(scale * figure for figure in asdict(effect).values()))
        return (
            f"The effect of {_named(arm)} is {number(scaled.value)}{unit} ({interval(scaled)}; "
            f"always valid, {number(scale * lower)} to {number(scale * upper)}). "
            f"{self._standing(arm)}"
        )

    def _standing(self, arm: object) -> str:
        chance = percent(min(self.p_best[arm], 0.9999))  # no test makes it certain
        return f"On {self.rows[arm]:,} rows, its chance of being best is {chance}."

    def _display(self) -> list[str | Listing]:
        arms = (
            {"arm": str(arm), "rows": rows, "mean": self.means[arm], "best": self.p_best[arm]}
            for arm, rows in self.rows.items()
        )
        return [*self.sentences(), Listing.of("Arms", arms, bars="best")]

    def __repr__(self) -> str:
        return "\n".join(self.sentences())


def _named(arm: object) -> str:
    return repr(str(arm))
