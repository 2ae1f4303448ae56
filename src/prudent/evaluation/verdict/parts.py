"""The records that a verdict is made of. Shares and costs are per row, and weighted."""

from dataclasses import dataclass
from math import inf, nan

from scipy.special import ndtri

from prudent.decisions.wording import CostMatrix
from prudent.numerics.arrays import Floats
from prudent.validation.estimates import FALSE_ALARM_RATE, Estimate

_GAP_THAT_MATTERS = 0.05  # the share of a typical outcome by which a clear gap is worth a warning
_GAP_THAT_MATCHES = 0.1  # with a larger gap, clear or not, the forecasts are not said to match


@dataclass(frozen=True)
class Score:
    """A mean loss, beside that of guessing from the outcome alone.

    `gain` is the paired difference, positive where the model is better, and `skill` is that gain
    as a share of the guess's loss. The last three are None where no guess is comparable.
    """

    name: str
    model: Estimate
    guess: float | None
    gain: Estimate | None
    skill: float | None

    @classmethod
    def of(cls, name: str, model: Estimate, guess: float, gain: Estimate) -> "Score":
        return cls(name, model, guess, gain, gain.value / guess if 0 < guess < inf else None)


@dataclass(frozen=True)
class MemberWeight:
    """One model's share of the blend, and its own held-out loss by the verdict's first score."""

    name: str
    weight: float
    score: float | None


@dataclass(frozen=True)
class Importance:
    """Permutation importance: the rise in the verdict's first score when a column is shuffled."""

    column: str
    loss: Estimate


@dataclass(frozen=True)
class Reliability:
    """A reliability diagram: how often a class occurred, in bins of its forecast probability.

    Arrays are shaped (bins,); `lower` and `upper` bound `observed` at 95%. `error` is the mean
    gap. `sound` is false when some bin is off by an amount that matters and chance cannot explain.
    `conclusive` is true when the intervals rule out a mean gap that matters.
    """

    label: str
    forecast: Floats
    observed: Floats
    lower: Floats
    upper: Floats
    rows: Floats
    error: float
    sound: bool
    conclusive: bool


@dataclass(frozen=True)
class Ranking:
    """ROC and precision-recall curves of one class against the rest; arrays shaped (points,).

    `recall` is also the true positive rate. The first point flags no row and the last flags all.
    `net_benefit` has three rows: thresholds, and the decision curves of the model and of all.
    """

    label: str
    false_positive_rate: Floats
    recall: Floats
    precision: Floats
    auc: float
    average_precision: float
    base_rate: float
    net_benefit: Floats


@dataclass(frozen=True)
class Rejection:
    """The error rate on the rest against the share of least certain rows rejected; (points,)."""

    rejected: Floats
    error: Floats


@dataclass(frozen=True)
class Balance:
    """Actual against expected: a mean, the share of the class `label`, or endings for each row.

    `gap` is actual less expected. It is `off` if it matters and chance cannot explain it, and
    `close` if it is within a tenth of a typical outcome, or of the class's share. `target` is
    named if it is not the first.
    """

    label: str | None
    of_endings: bool
    actual: float
    expected: float
    gap: Estimate
    off: bool
    close: bool
    target: str | None = None

    @classmethod
    def of(
        cls,
        label: str | None,
        actual: float,
        gap: Estimate,
        scale: float,
        checks: int,
        of_endings: bool = False,
        target: str | None = None,
    ) -> "Balance":
        """`scale` is a typical outcome or share, and `checks` the number of balances tested."""
        size = abs(gap.value)
        clear = size > -ndtri(FALSE_ALARM_RATE / (2 * checks)) * gap.standard_error
        off = bool(clear and gap.excludes_zero and size > _GAP_THAT_MATTERS * scale)
        close = bool(size <= _GAP_THAT_MATCHES * scale)
        return cls(label, of_endings, actual, actual - gap.value, gap, off, close, target)

    @property
    def ran_lower(self) -> bool:
        """Than forecast. More endings than expected mean shorter outcomes."""
        return self.gap.value > 0 if self.of_endings else self.gap.value < 0


@dataclass(frozen=True)
class BaseRateShift:
    """A class's share of the fresh rows, and of the training rows."""

    label: str
    fresh: float
    trained: float


@dataclass(frozen=True)
class Detection:
    """How well a rare class is found: by these `actions`, or else as the most probable class.

    `precision` is NaN if no row was flagged. `shares` are the rows that each action flagged.
    """

    label: str
    actions: tuple[str, ...]
    shares: tuple[float, ...]
    recall: float
    precision: float

    @classmethod
    def of(
        cls, label: str, shares: dict[str, float], caught: float, cases: float, flagged: float
    ) -> "Detection":
        precision = float(caught / flagged) if flagged else nan
        return cls(label, tuple(shares), tuple(shares.values()), float(caught / cases), precision)


@dataclass(frozen=True)
class ClassChecks:
    """The calibration and discrimination of class probabilities.

    `confusion[i, j]` counts rows of class i whose most probable class was j. `reliability` and
    `rankings` cover the rarer class of two, or else each class that occurred, up to the twelve
    commonest. `boundary` is the reliability over the fifth of rows whose decision was closest.
    """

    labels: tuple[str, ...]
    accuracy: float
    confusion: Floats
    reliability: tuple[Reliability, ...]
    boundary: Reliability
    rankings: tuple[Ranking, ...]
    rejection: Rejection
    detection: Detection | None = None


@dataclass(frozen=True)
class Coverage:
    """How often outcomes fell within central intervals; arrays shaped (levels,).

    It is read from the PIT, so an outcome on an atom at an interval's end counts only in part.
    """

    levels: Floats
    observed: Floats
    lower: Floats
    upper: Floats


@dataclass(frozen=True)
class NumberChecks:
    """The calibration of the predictive distributions of a number.

    `pit` is the share of rows in each of equal bins from 0 to 1. The central interval at `level`
    held `covered` of the outcomes at a mean `width`. It `promised` more than `level` if it ends
    on atoms, as with counts. `sound` is false when coverage or the PIT is off by an amount that
    matters and chance cannot explain, and `conclusive` is true when the intervals rule that out.
    `unobserved` is as in `CostChecks`.
    """

    pit: Floats
    coverage: Coverage
    level: float
    promised: float
    covered: Estimate
    width: float
    sound: bool
    conclusive: bool
    unobserved: float


@dataclass(frozen=True)
class SurvivalCurve:
    """One risk group's chance of passing each time; arrays shaped (points,).

    `observed` is the Kaplan–Meier estimate, which `lower` and `upper` bound at 95%. `predicted`
    chains the forecasts of the rows still at risk (Ederer II).
    """

    rows: float
    times: Floats
    predicted: Floats
    observed: Floats
    lower: Floats
    upper: Floats


@dataclass(frozen=True)
class Censoring:
    """The `share` of rows that are censored, and the `survival` of each risk group, lowest first.

    `past_horizon` is the share of outcomes that lie beyond where rows like theirs are observed.
    `tracks_forecast` is true where censoring follows each row's forecast, as a stock does.
    `since_entry` is true where the curves' times count from each row's entry.
    """

    share: float
    past_horizon: float
    tracks_forecast: bool
    since_entry: bool
    survival: tuple[SurvivalCurve, ...]


@dataclass(frozen=True)
class Segment:
    """The slice of rows where the forecast of `event` was most clearly off.

    Some slice always looks bad by chance, so `alarming` allows for the number `searched`.
    """

    description: str
    event: str
    rows: float
    forecast: float
    observed: float
    lower: float
    upper: float
    searched: int
    alarming: bool


@dataclass(frozen=True)
class Saving:
    """What a simpler rule would have cost, and the paired saving over it.

    `baseline` names the rule in words that follow "against", such as "always choosing 12".
    It obeys the same capacity limits as the policy, unless it is not `attainable`. `unobserved` is
    as in `CostChecks` or, for a log of actions, the share of rows whose cost is an extrapolation.
    If the rule was priced on only some of the rows, `own_cost` is the policy's cost on those.
    """

    baseline: str
    cost: float
    saving: Estimate
    unobserved: float = 0.0
    attainable: bool = True
    own_cost: float | None = None


@dataclass(frozen=True)
class ActionUse:
    """How often an action was taken, and its cost over those rows (NaN if there were none)."""

    action: str
    share: float
    forecast: float
    realised: float


@dataclass(frozen=True)
class Quantities:
    """A histogram of the quantities chosen: `edges` shaped (bins + 1,), `shares` (bins,)."""

    mean: float
    edges: Floats
    shares: Floats


@dataclass(frozen=True)
class ThresholdCurve:
    """The cost of one threshold for all rows, with no capacity limit; arrays shaped (points,).

    `axis` says what the threshold is on and `rule` how it is used. `policy` is the realised cost
    of the least-cost actions on the same rows.
    """

    axis: str
    rule: str
    thresholds: Floats
    forecast: Floats
    realised: Floats
    policy: float


@dataclass(frozen=True)
class ResponseCurve:
    """For an action that is a number: the mean `outcomes` at some mean `amounts`, both (points,).

    `elasticity` is the rows' mean, at their usual amounts. `logged` and `chosen` are mean amounts,
    and `at_edge` is the share of choices at an end of the range that like rows were given.
    """

    action: str
    amounts: Floats
    outcomes: Floats
    elasticity: Estimate
    logged: float
    chosen: float
    at_edge: float


@dataclass(frozen=True)
class Sensitivity:
    """What happens when one cost is halved or doubled and every row is decided again.

    `changed` is the share of rows whose choice moves. `shares` is the new mix of actions, and
    `quantity` the new mean quantity; only one of them is filled. `cost` and `saving` (over the
    best constant action) are under the changed costs, and `regret` is what keeping the old choices
    would add to `cost`.
    """

    change: str
    changed: float
    shares: dict[str, float]
    quantity: float | None
    cost: float
    saving: float
    regret: float


@dataclass(frozen=True)
class RiskTradeOff:
    """The choices under `[risk]` against risk-neutral ones. Each pair has the averse first.

    `changed` is the share of rows whose choice differs. `given_up` is the paired rise in
    `mean_costs`, and `bought` the paired fall in `tail_costs`, the mean realised cost of the
    costliest `tail` of the rows. `forecast_tails` is the mean of each row's own forecast CVaR,
    which is what the choice weighs.
    """

    tail: float
    changed: float
    given_up: Estimate
    bought: Estimate
    mean_costs: tuple[float, float]
    tail_costs: tuple[float, float]
    forecast_tails: tuple[float, float]


@dataclass(frozen=True)
class GuaranteeCheck:
    """A guaranteed recall or precision, and what was `observed`; None if it is of no rows.

    It is `broken` if the whole of its 95% interval lies below the `least` that was guaranteed.
    """

    words: str
    least: float
    observed: Estimate | None
    broken: bool


@dataclass(frozen=True)
class CostChecks:
    """What the decisions cost.

    `surprise` is realised less forecast, paired, and `surprising` is true when it matters and
    chance cannot explain it. `savings` holds the best constant action, acting on the most probable
    class or the mean, and then the rules that need no model. Named actions fill `actions`; a
    numeric action fills `quantities`.

    Under censoring, `unobserved` is the share of rows whose cost turns on an outcome past the
    horizon, or 0 if that is at most 1%. There `realised.value` relies on the model, and its
    interval allows for any outcome. `bounds` hold for these rows whatever the censored ones hide.

    `detection` is for a rare class. `leaks` are the costs' columns that give the outcome away.
    `matrix` is the `description` as a grid, where it makes one. `guarantee_price` is what the
    `guarantees` add to the cost of a row.
    """

    description: tuple[str, ...]
    forecast: float
    realised: Estimate
    surprise: Estimate
    savings: tuple[Saving, ...]
    actions: tuple[ActionUse, ...]
    quantities: Quantities | None
    threshold: ThresholdCurve
    sensitivity: tuple[Sensitivity, ...]
    risk: RiskTradeOff | None = None
    surprising: bool = False
    unobserved: float = 0.0
    bounds: tuple[float, float] | None = None
    detection: Detection | None = None
    leaks: tuple[str, ...] = ()
    matrix: CostMatrix | None = None
    guarantees: tuple[GuaranteeCheck, ...] = ()
    guarantee_price: Estimate | None = None
    response: ResponseCurve | None = None

    @property
    def has_profits(self) -> bool:
        """Whether some mean cost is negative, so that a positive one is best called a loss."""
        return min(self.realised.value, self.forecast, self.headline.cost) < 0

    @property
    def headline(self) -> Saving:
        """The smallest of the savings over rules that keep the limits."""
        return min(self.savings, key=lambda each: (not each.attainable, each.saving.value))
