"""The default model of a number."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from prudent.data import Roles
from prudent.data.dataset import take
from prudent.data.targets import in_days, numeric_target
from prudent.decisions.joint.prediction import CauseJoint
from prudent.distributions import Distribution, concatenate
from prudent.errors import PrudentError
from prudent.estimators.base import index_of
from prudent.estimators.reduced import ReducedModel
from prudent.features.coded import Coded
from prudent.models.base import RegressorModel
from prudent.models.notes import CONSTANT_TARGET
from prudent.numerics.arrays import Floats, Table, row_blocks
from prudent.numerics.levels import LEVELS
from prudent.prediction import Prediction
from prudent.reductions.hurdle import AmountBlend
from prudent.reductions.lifetimes.causes import checked_times
from prudent.reductions.numbers import NumberModel, number_reduction
from prudent.reductions.rates import RateBlend
from prudent.reductions.rows import evidence
from prudent.runtime.threads import one_blas_thread, within_n_jobs


class Regressor(RegressorModel, ReducedModel):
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
        Predictions are conditioned on it, and it is not used as a predictor.
    exposure : str, optional
        A column of X to which the mean is proportional, such as the years insured.
    monotone : dict, optional
        "up" or "down" for each column that may move the median only that way.
    encoders : dict, optional
        For each column of text or of pictures' paths, a pretrained encoder: "auto", a name on the
        Hugging Face hub, or a folder. It needs the `pretrained` extra.
    unlabelled : bool
        Whether rows with no target teach too, as far as held-out labelled rows show that they help.
    effort : {"quick", "default", "thorough"}
        How much time to spend for accuracy.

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
    reduction_: NumberModel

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
        effort: str = "default",
    ) -> None:
        self.outcome = outcome
        self.members = members
        self.time_limit = time_limit
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.effort = effort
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
        causes: Any = None,
        others: pd.DataFrame | None = None,
    ) -> Self:
        """Learn from a raw frame or an array, and one number for each row.

        Each argument after X may instead name a column of X. That column is then no predictor,
        unless it is the time.

        Parameters
        ----------
        groups, time : array of shape (rows,), optional
            For new rows that will come from new groups, or later. Rows are held out likewise.
            With both, later rows are held out, and intervals allow for the groups.
        censored : bool array of shape (rows,) or a formula such as "sales >= stock", optional
            True where `y` is only a lower bound: a count is at least `y`, a duration more.
        counts : array of shape (rows,), optional
            How many cases each row stands for.
        causes : array of shape (rows,), optional
            Which of some competing causes ended each row that is not censored. See `incidence`.
        others : frame, optional
            Further targets, classes or numbers, which `prediction` then gives jointly with `y`.
        """
        given = {"sample_weight": sample_weight, "groups": groups, "time": time}
        given |= {"censored": censored, "counts": counts, "causes": causes, "others": others}
        named = Roles(None, survived=self.survived, exposure=self.exposure)
        data, outcome, hidden = self._number_rows(self._read(X, y, named, given)[0], self.outcome)
        self.outcome_ = outcome.name
        training = self._prepare(data, data.target, evidence(data), hidden)
        reduction = number_reduction(self.members, outcome, self.roles_, data)
        self.reduction_, found = self._reduce(reduction, training, data, "CRPS")
        if isinstance(self.reduction_, AmountBlend):
            self._note_amounts(self.reduction_, data.target)
        self._conclude(data, training, found, "CRPS")
        self._note_lifetimes(data, outcome.name, self.outcome)
        return self

    @property
    def atoms_(self) -> Floats:
        return self.reduction_.atoms if isinstance(self.reduction_, AmountBlend) else np.zeros(0)

    @within_n_jobs
    def predict(self, X: Table) -> Floats:
        """The mean of each row's distribution."""
        return self._coded(X).by_blocks(
            lambda *rows: self.reduction_.belief(*rows).mean(), self._given(X)
        )

    @within_n_jobs
    def predict_dist(self, X: Table) -> Distribution:
        """One predictive distribution for each row, with its status."""
        return self._belief_of(X, self._coded(X))

    @within_n_jobs
    def prediction(self, X: Table) -> Prediction:
        coded = self._coded(X)
        return self._joined({None: self._belief_of(X, coded)}, X, coded)

    def _belief_of(self, X: Table, coded: Coded) -> Distribution:
        given = self._given(X)
        belief = concatenate(
            self.reduction_.belief(coded[rows], take(given, rows))
            for rows in row_blocks(len(coded), len(LEVELS), cells=2**21)
        )
        return self._with_status(belief, coded, given)

    @within_n_jobs
    def incidence(self, X: Table, at: ArrayLike) -> pd.DataFrame:
        """Cumulative incidence: each row's chance of having ended by the time `at`, by cause.

        There is a column for each cause, named by its label. `at` is one time, or one for each
        row. With `survived`, the chances are for a row that has lasted that long.
        """
        if not isinstance(joint := self.prediction(X), CauseJoint):
            raise PrudentError("incidence needs a model that was fitted with causes (--cause).")
        chances = joint.incidence(checked_times(at, len(joint)))
        return pd.DataFrame(chances, index_of(X), joint.causes)

    def check_state(self) -> None:
        super().check_state()
        if isinstance(self.reduction_, RateBlend) != (self.roles_.exposure is not None):
            raise ValueError("a rate needs an exposure, and nothing else takes one")

    @property
    def _outcome_model(self) -> NumberModel:
        return self.reduction_

    def _note_amounts(self, amounts: AmountBlend, y: Floats) -> None:
        if amounts.blend is None:
            self.notes_.append(CONSTANT_TARGET)
        outliers = amounts.outliers(y)
        if len(outliers):
            self._warn(
                f"Outlying targets, clipped while fitting: {len(outliers):,}, such as "
                f"{outliers[0]:g}. Check that they are not errors."
            )

    def _is_reduced(self) -> bool:
        return not isinstance(self.reduction_, AmountBlend)

    def _for_members(self) -> Callable[[Any], tuple[Any, Floats]]:
        amounts = self.reduction_
        assert isinstance(amounts, AmountBlend)
        target = amounts.blend.target if amounts.blend else np.positive
        return partial(_amounts_of, target, amounts.atoms)


def _amounts_of(target: Callable[[Floats], Floats], atoms: Floats, y: Any) -> tuple[Any, Floats]:
    numbers = numeric_target(np.asarray(in_days(y)))
    return target(numbers), (~np.isin(numbers, atoms)).astype(float)
