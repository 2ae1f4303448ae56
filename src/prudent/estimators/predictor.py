"""What a fit hands to the verbs: `evaluate`, `decide`, `explain`, `drift`, `serve` and `total`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import pandas as pd

from prudent.blend.levels import LevelEffects
from prudent.blend.shared_error import SharedError
from prudent.blend.summary import HeldOut, Summary
from prudent.data import Dataset, Roles
from prudent.diagnostics.background import Background
from prudent.diagnostics.fingerprints import Fingerprints
from prudent.diagnostics.reference import Reference
from prudent.distributions import Distribution
from prudent.errors import PrudentError
from prudent.estimators.provenance import Provenance
from prudent.numerics.arrays import Ints, Table
from prudent.outcomes import Outcome
from prudent.prediction import Prediction
from prudent.tables import Schema
from prudent.tables.frames import as_frame


@dataclass(frozen=True)
class FitRecord:
    """What is known of a fitted model. A part that this model does not keep is None.

    Attributes
    ----------
    roles : what each column was for
    outcome : the kind of target
    schema : the types of the columns that a prediction needs
    columns : their names, which a model from another library may have without a schema
    actions : those that change the outcome, commonest first
    held_out : the held-out rows' predictions. They are not saved.
    examples : some training rows. They are not saved.
    last_observed : if rows were censored, the outcome past which no row was seen
    final_ages : whether the time survived was recorded at each training row's end
    provenance : the options, versions and rows of the fit, if `prudent.fit` made it
    fingerprints : hashes by which training rows are recognised
    levels : the effects of the categories with many levels
    others : the targets after the first, by name, or else the cause of an ending
    other_errors : the error that rows share in each of those targets
    responds : whether the action is a number, so that a prediction is a `Response`
    reads_history : whether it is a forecaster, whose rows are not answered one by one
    """

    roles: Roles
    outcome: Outcome
    schema: Schema | None = None
    columns: list[str] | None = None
    actions: list[Any] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    summary: Summary | None = None
    held_out: HeldOut | None = None
    examples: pd.DataFrame | None = None
    background: Background | None = None
    reference: Reference | None = None
    shared_error: SharedError | None = None
    last_observed: float | None = None
    final_ages: bool = False
    provenance: Provenance | None = None
    reads_history: bool = False
    responds: bool = False
    fingerprints: Fingerprints | None = None
    levels: list[LevelEffects] = field(default_factory=list)
    others: dict[str, Outcome] = field(default_factory=dict)
    other_errors: dict[str, SharedError | None] = field(default_factory=dict)

    @property
    def targets(self) -> list[str]:
        """The names of a `Joint` prediction; none if there is one target."""
        first = self.roles.target or "y" if self.roles.others else ""
        return [first, *self.others] if self.others else []

    @property
    def censored(self) -> bool:
        """Whether an outcome may be only a lower bound."""
        return self.last_observed is not None or self.roles.survived is not None


class Hindcast(NamedTuple):
    """What a model would have said of rows whose outcomes are known.

    Attributes
    ----------
    baselines : simple forecasts of the same rows, by name
    origins : rows with the same number are decided together
    """

    prediction: Prediction
    baselines: Mapping[str, Distribution] = {}
    origins: Ints | None = None


class Predictor:
    """A fitted model, as every verb sees it. `as_predictor` makes one of any other object."""

    reads_history: ClassVar[bool] = False
    """Whether it is a forecaster, which is known before any fit."""

    def record(self) -> FitRecord:
        raise NotImplementedError

    def prediction(self, X: Table) -> Prediction:
        raise NotImplementedError

    def uncertainty(self, X: Table) -> pd.DataFrame:
        """Each row's `total` uncertainty, with the parts from `noise` and from `limited_data`."""
        raise PrudentError(
            "This model cannot tell noise from limited data. One that `prudent fit` wrote can."
        )

    def as_logged(self, X: Table) -> Distribution:
        """Each row's belief if its action is unknown, and is chosen as in the training rows."""
        return self.prediction(X).belief()

    def hindcast(self, data: Dataset) -> Hindcast:
        return Hindcast(self.prediction(data.inputs))

    def frame(self, X: Table) -> pd.DataFrame:
        """New rows as a frame, taken as the model itself would take them."""
        schema = self.record().schema
        return schema.frame(X) if schema else as_frame(X)

    def as_observed(self, data: Dataset) -> Dataset:
        """Fresh rows as a verdict needs them: censored means more than y, and `entry` is set."""
        return data

    def like_held_out(self, X: Table) -> Distribution:
        """Beliefs on the footing of the held-out ones, which `drift` compares them with."""
        return self.prediction(X).belief()

    def like_reference(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Those of the new rows that the record's `reference` stands for."""
        return frame
