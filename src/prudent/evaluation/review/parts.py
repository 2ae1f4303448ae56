"""The figures by group and of comparisons. Means are per row, and intervals are at 95%."""

from dataclasses import InitVar, dataclass

import pandas as pd

from prudent.validation.estimates import Estimate


@dataclass(frozen=True)
class GroupContrast:
    """A group whose mean differs from the other rows' by more than chance explains."""

    column: str
    group: str
    share_of_rows: float
    measure: str
    is_share: bool
    inside: float
    outside: float


@dataclass(frozen=True)
class EventCheck:
    """How often an event was forecast and observed. `clearly_off` allows for all the groups."""

    event: str
    forecast: float
    observed: Estimate
    clearly_off: bool


@dataclass(frozen=True, kw_only=True)
class Group:
    """The rows that share a value, or a range of values. What does not apply is None or empty.

    Attributes
    ----------
    actions : each action's share; without costs, each predicted class's
    actions_by_class : those shares among the rows of each true class, if there are costs
    quantity : the quantity chosen; without costs, the mean forecast
    cost : the realised cost
    score : the verdict's main score
    error_rate, missed : how often the most probable class is wrong, in all and by true class
    absolute_error, bias : of the mean forecast; a bias is positive where outcomes are higher
    changed, saving : those of each comparison, by its `kind`
    """

    name: str
    rows: int
    actions: dict[str, Estimate]
    actions_by_class: dict[str, dict[str, Estimate]]
    quantity: Estimate | None = None
    cost: Estimate | None = None
    score: Estimate
    error_rate: Estimate | None = None
    missed: dict[str, Estimate]
    absolute_error: Estimate | None = None
    bias: Estimate | None = None
    calibration: tuple[EventCheck, ...]
    changed: dict[str, Estimate]
    saving: dict[str, Estimate]


@dataclass(frozen=True)
class Breakdown:
    """One column's groups, and the clearest contrast in actions, in cost and in errors, if any."""

    column: str
    groups: tuple[Group, ...]
    contrasts: tuple[GroupContrast, ...]

    @property
    def has_profits(self) -> bool:
        """Whether the mean cost is negative, so that it is best shown as a profit."""
        return sum(group.rows * group.cost.value for group in self.groups if group.cost) < 0


@dataclass(frozen=True)
class Switch:
    """The rows that get one action from the other rule and another from the model."""

    before: str
    after: str
    rows: int
    saving: Estimate


@dataclass(frozen=True)
class ScoreGain:
    """Two models' scores, and the paired gain of the first."""

    name: str
    model: float
    other: float
    gain: Estimate


@dataclass(frozen=True)
class Comparison:
    """The model's decisions against another rule's, on the same rows and at the same costs.

    Attributes
    ----------
    kind : {"current", "against"}
    other : the other rule, in words
    loss : what `cost` measures: "cost" or, without costs, "error rate" or "squared error"
    cost, other_cost, saving : the saving is paired, and positive where the model costs less
    score : for another model, the two forecasts' main score
    changed : the share of rows that would be treated differently
    switches : those rows by their two actions, commonest first; quantities are lower or higher
    most_changed : the range or level of a column in which decisions differ most clearly, if any
    first_changed : the index labels, or a file's lines, of the first thousand of those rows
    """

    kind: str
    other: str
    loss: str
    rows: int
    cost: Estimate
    other_cost: Estimate
    saving: Estimate
    score: ScoreGain | None
    changed: Estimate
    switches: tuple[Switch, ...]
    most_changed: GroupContrast | None
    first_changed: tuple[int | str, ...]
    notes: tuple[str, ...]
    changes: InitVar[pd.DataFrame]

    def __post_init__(self, changes: pd.DataFrame) -> None:
        # Not a field, as a verdict's JSON must not grow with the rows.
        vars(self)["_changes"] = changes

    def to_frame(self) -> pd.DataFrame:
        """Each row that would be treated differently: `before`, `after` and the `saving`."""
        return vars(self)["_changes"].copy()
