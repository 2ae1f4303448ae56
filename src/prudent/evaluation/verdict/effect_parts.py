"""The records of a verdict on actions that change the outcome."""

from dataclasses import dataclass

from prudent.numerics.arrays import Floats
from prudent.validation.estimates import Estimate


@dataclass(frozen=True)
class AverageEffect:
    """What an action for everybody does to the mean, or to the chance of the class `label`.

    Under censoring it is the restricted mean, which counts no outcome past the `horizon`.
    """

    action: str
    label: str | None
    effect: Estimate
    horizon: float | None = None


@dataclass(frozen=True)
class GainCurve:
    """The saving over `untreated` for everybody, as rows are treated in order of forecast gain.

    Arrays are shaped (points,). A treated row gets its best other action, with no limit. `lower`
    and `upper` bound `realised` at 95%. `policy` is the policy's own share treated and saving.
    """

    untreated: str
    shares: Floats
    forecast: Floats
    realised: Floats
    lower: Floats
    upper: Floats
    policy: tuple[float, float]


@dataclass(frozen=True)
class HiddenCause:
    """The factor on an action's odds by which a hidden cause could erase the saving over a rule."""

    baseline: str
    odds_ratio: float


@dataclass(frozen=True)
class EffectChecks:
    """What the log says of the actions. Every estimate is doubly robust.

    Attributes
    ----------
    reference : the commonest action, against which `averages` are taken
    propensities_given : if false, all rests on there being no hidden confounding
    unsupported : for each action, the number of rows whose like almost never got it
    unsupported_rows : the number of rows for which that holds of any action
    extrapolated : the number of rows that the policy gave such an action
    gain, hidden_cause : None without costs; the second also without a clear saving to erase
    """

    reference: str
    averages: tuple[AverageEffect, ...]
    propensities_given: bool
    unsupported: dict[str, int]
    unsupported_rows: int
    extrapolated: int = 0
    gain: GainCurve | None = None
    hidden_cause: HiddenCause | None = None
