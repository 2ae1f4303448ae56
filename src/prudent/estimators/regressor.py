"""The default model of a number."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd

from prudent.blend.cases import divide_counts
from prudent.blend.class_blend import ClassBlend
from prudent.blend.members import Member, TrainingSet
from prudent.blend.number_blend import NumberBlend
from prudent.blend.summary import CrossFitted
from prudent.data import Dataset
from prudent.data.targets import numeric_target
from prudent.diagnostics.hints import (
    accrual_hints,
    censoring_hints,
    exposure_hints,
    is_named_as_duration,
    ordered_hints,
)
from prudent.distributions import Distribution, concatenate
from prudent.distributions.rows import add_status
from prudent.estimators.base import Stack, index_of
from prudent.estimators.predictor import FitRecord
from prudent.features.coded import Coded
from prudent.models.base import RegressorModel
from prudent.models.notes import CONSTANT_TARGET
from prudent.numerics.arrays import Floats, Shape, Table, row_blocks
from prudent.numerics.levels import LEVELS
from prudent.outcomes import Number, number_outcome
from prudent.prediction import Prediction
from prudent.reductions import observed
from prudent.reductions import rows as reductions
from prudent.reductions.hurdle import AmountBlend, learn_amounts
from prudent.reductions.lifetimes.landmarks import at_landmarks
from prudent.reductions.lifetimes.mixture import LifetimeBlend, learn_lifetimes
from prudent.reductions.ordinal.levels import LevelBlend, learn_levels
from prudent.reductions.rates import RateBlend, learn_rates
from prudent.runtime.threads import one_blas_thread, within_n_jobs
from prudent.tables import Column, Schema


class Regressor(RegressorModel, Stack):
    """A calibrated distribution for a number, from a blend of models, with no tuning.

    Parameters
    ----------
    outcome : {"auto", "real", "positive", "count", "proportion", "zero-inflated", "ordered"}
        Which values are possible. By default it is detected; `outcome_` says as what.
    members : list, optional
        Names such as "linear", "gp" or "forest", or estimators: prudent's or scikit-learn's. By
        default, those that can pay at the table's size.
    time_limit : float, optional
        Seconds. Members stop early or are left out to meet it; the first is always fitted.
    random_state : int
    n_jobs : int
        Threads, or -1 for all cores. It does not change the result.
    survived : str, optional
        A column of X, or the target's own name: how long each row is known to have lasted.
        Predictions are conditioned on it, and it is no evidence.
    exposure : str, optional
        A column of X to which the mean is proportional, such as the years insured.
    monotone : dict, optional
        "up" or "down" for each column that may move the median only that way.
    encoders : dict, optional
        For each column of text or of pictures' paths, a pretrained encoder: "auto", a name on the
        Hugging Face hub, or a folder. It needs the `pretrained` extra.
    unlabelled : bool
        Whether rows with no target teach too, as far as held-out labelled rows show that they help.

    Attributes
    ----------
    outcome_ : the kind of number
    summary_ : held-out scores, and each member's weight
    notes_ : sentences on what the fit noticed
    schema_ : the columns and their types
    atoms_ : values with a probability of their own, such as the zero of an amount
    last_observed_ : if rows were censored, the outcome past which predictions rest on a stated tail
    """

    outcome_: str
    atoms_: Annotated[Floats, Shape("atoms")]
    hurdle_: ClassBlend | None
    """Which of the atoms a row is on or, as the last class, none."""
    blend_: NumberBlend | None
    """The amount off the atoms. None if the target never varied, or was reduced."""
    reduction_: LifetimeBlend | RateBlend | LevelBlend | None = None
    final_ages_: bool = False
    """Whether `survived` was recorded at each training row's end, and not at its entry."""

    def __init__(
        self,
        outcome: str = "auto",
        members: Any = None,
        time_limit: float | None = None,
        random_state: int | None = 0,
        n_jobs: int | None = -1,
        *,
        survived: str | None = None,
        exposure: str | None = None,
        monotone: Any = None,
        encoders: Any = None,
        unlabelled: bool = False,
    ) -> None:
        self.outcome = outcome
        self.members = members
        self.time_limit = time_limit
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.survived = survived
        self.exposure = exposure
        self.monotone = monotone
        self.encoders = encoders
        self.unlabelled = unlabelled

    @within_n_jobs
    @one_blas_thread()
    def fit(
        self,
        X: Table,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        time: Any = None,
        *,
        censored: Any = None,
        counts: Any = None,
    ) -> Self:
        """Learn from a raw frame or an array, and one number for each row.

        Parameters
        ----------
        groups, time : array of shape (rows,), optional
            Give one if new rows will come from new groups, or later. Rows are held out likewise.
        censored : bool array of shape (rows,), optional
            True where `y` is only a lower bound: a count is at least `y`, a duration more.
        counts : array of shape (rows,), optional
            How many cases each row stands for.
        """
        roles = {"groups": groups, "time": time, "censored": censored, "counts": counts}
        data = self._cases(X, y, sample_weight, **roles)
        self.roles_ = replace(self.roles_, survived=self.survived, exposure=self.exposure)
        data = replace(data, target=numeric_target(data.target))
        outcome = reductions.checked_outcome(self, data, number_outcome(self.outcome, data.target))
        self.outcome_, self.reduction_ = outcome.name, None
        self.atoms_, self.hurdle_, self.blend_ = np.zeros(0), None, None
        self._hint(data, outcome)
        data, hidden, notes = reductions.training_rows(self, data)
        self.notes_ += notes
        self._warn_of_accrual(data, hidden)
        data = divide_counts(data, self._seed())
        evidence = reductions.evidence(data, self.exposure)
        training = self._prepare(data, data.target, evidence, hidden)
        found = self._learn(data, training, outcome)
        self._summarise(data, training, found, "CRPS", self._model.weights)
        if isinstance(self.reduction_, LifetimeBlend):
            self.notes_ += reductions.lifetime_notes(self, self.reduction_, data)
        self.final_ages_ = self.survived is not None and data.entry is None
        if self.final_ages_:
            self.held_out_, self.reference_ = at_landmarks(self, data, training, found)
        return self

    def record(self) -> FitRecord:
        found = super().record()
        return replace(found, last_observed=self.last_observed_, final_ages=self.final_ages_)

    @property
    def members_(self) -> dict[str, Member]:
        return self._model.members

    @property
    def schema_(self) -> Schema | None:
        schema = super().schema_
        if schema is None or not (given := reductions.given_column(self)):
            return schema
        return Schema((*schema.columns, Column(given[1], "number")))

    @property
    def last_observed_(self) -> float | None:
        return self.reduction_.last_seen if isinstance(self.reduction_, LifetimeBlend) else None

    @within_n_jobs
    def predict(self, X: Table) -> Floats:
        """The mean of each row's distribution."""
        return self._coded(X).by_blocks(
            lambda *rows: self._model.belief(*rows).mean(), self._given(X)
        )

    @within_n_jobs
    def predict_dist(self, X: Table) -> Distribution:
        """One predictive distribution for each row, with its status."""
        coded, given = self._coded(X), self._given(X)
        belief = concatenate(
            self._model.belief(coded[rows], None if given is None else given[rows])
            for rows in row_blocks(len(coded), len(LEVELS), cells=2**21)
        )
        status = self._status(coded)
        if given is not None:
            add_status(status, np.isnan(given), f"{self.survived} is missing, so taken as 0")
        return belief.with_status(status)

    def prediction(self, X: Table) -> Prediction:
        return Prediction.of(self.predict_dist(X))

    @within_n_jobs
    def uncertainty(self, X: Table) -> pd.DataFrame:
        """Each row's standard deviation: `total`, whose square is `noise`² + `limited_data`².

        `limited_data` is what the members, their folds and their posteriors disagree about, and
        grows outside the training range. More rows like this one would shrink it; only better
        columns would shrink the noise.
        """
        return self._uncertainty(X, self._coded(X))

    def doubt(self, X: Table) -> Floats:
        """The variance that comes from limited data: the square of that part of `uncertainty`."""
        return self.uncertainty(X)["limited_data"].to_numpy() ** 2

    def as_observed(self, data: Dataset) -> Dataset:
        return reductions.test_rows(self, data)

    def like_reference(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The new rows that `reference_` stands for: those with an exposure, or still running."""
        return observed.live_rows(
            frame, self.exposure, self.roles_.censored if self.final_ages_ else None
        )

    def check_state(self) -> None:
        super().check_state()
        if isinstance(self._model, RateBlend) != (self.exposure is not None):
            raise ValueError("a rate needs an exposure, and nothing else takes one")

    @property
    def _model(self) -> Any:
        return self.reduction_ or AmountBlend(self.atoms_, self.hurdle_, self.blend_)

    def _learn(self, data: Dataset, training: TrainingSet, outcome: Number) -> CrossFitted:
        if self.exposure is not None:
            exposure = data.inputs[self.exposure].to_numpy()
            self.reduction_, found = learn_rates(self.members, training, exposure, outcome)
        elif self.survived is not None or data.censored is not None:
            self.reduction_, found = learn_lifetimes(self.members, training, data, outcome.whole)
        elif outcome.name == "ordered" and np.ptp(data.target):
            self.reduction_, found = self._with_unlabelled(
                partial(learn_levels, self.members), training
            )
        else:
            learn = partial(learn_amounts, self.members, outcome=outcome)
            amounts, found = self._with_unlabelled(learn, training.constrained())
            if training.monotone:
                free = learn(training.unconstrained())[1]
                self._note_cost(training, found, free, "CRPS")
            self.atoms_, self.hurdle_, self.blend_ = amounts.atoms, amounts.hurdle, amounts.blend
            self.notes_ += [] if self.blend_ else [CONSTANT_TARGET]
            if (outliers := amounts.outliers(data.target)).size:
                self._warn(
                    f"Outlying targets, clipped while fitting: {len(outliers):,}, such as "
                    f"{outliers[0]:g}. Check that they are not errors."
                )
        return found

    def _hint(self, data: Dataset, outcome: Number) -> None:
        if data.censored is not None or reductions.given_column(self):
            return
        if self.outcome == "auto" and not outcome.whole:
            self.notes_ += ordered_hints(data.target)
        if isinstance(frame := data.inputs, pd.DataFrame):
            hints = censoring_hints(frame, data.target, data.name or "y")
            for hint in (*hints, *exposure_hints(frame, data.target)):
                self._warn(hint)

    def _warn_of_accrual(self, data: Dataset, hidden: list[str]) -> None:
        """Only for durations, as a stock rightly follows whatever predicts demand."""
        lasts = self.survived is not None or is_named_as_duration(data.name or "")
        if lasts and data.censored is not None and isinstance(data.inputs, pd.DataFrame):
            for hint in accrual_hints(data.inputs.drop(columns=hidden), data.target, data.censored):
                self._warn(hint)

    def _given(self, X: Table) -> Floats | None:
        given = reductions.given_column(self)
        return observed.given_values(X, *given) if given else None

    def _uncertainty(self, X: Table, coded: Coded) -> pd.DataFrame:
        def spread_and_share(*rows: Any) -> Floats:
            return np.c_[self._model.belief(*rows).std(), self._model.epistemic_share(*rows)]

        total, share = coded.by_blocks(spread_and_share, self._given(X)).T
        parts = {"noise": total * np.sqrt(1 - share), "limited_data": total * np.sqrt(share)}
        return pd.DataFrame(parts | {"total": total}, index_of(X))

    def _gains(self, X: Table, coded: Coded) -> pd.Series:
        uncertainty = self._uncertainty(X, coded)
        return np.log(uncertainty["total"] / uncertainty["noise"]).fillna(0)

    def _is_reduced(self) -> bool:
        return self.reduction_ is not None

    def _for_members(self) -> Callable[[Any], tuple[Any, Floats]]:
        return partial(_amounts_of, self.blend_.target if self.blend_ else np.positive, self.atoms_)


def _amounts_of(target: Callable[[Floats], Floats], atoms: Floats, y: Any) -> tuple[Any, Floats]:
    numbers = numeric_target(np.asarray(y))
    return target(numbers), (~np.isin(numbers, atoms)).astype(float)
