"""The default model of an outcome that depends on an action that is a number."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from prudent.data import Dataset
from prudent.data.dataset import take
from prudent.data.targets import require
from prudent.decisions.problems.price_response import Form, Link, Response, linked
from prudent.distributions import Distribution
from prudent.distributions.flags import Flag
from prudent.errors import PrudentError
from prudent.estimators.action_model import LogModel
from prudent.estimators.predictor import FitRecord, Hindcast
from prudent.features.coded import Coded
from prudent.numerics.arrays import Floats, Table, row_blocks
from prudent.numerics.levels import LEVELS
from prudent.outcomes import NUMBERS
from prudent.phrases import number
from prudent.reductions.actions.dosing import Dosing, ResponseBlend, too_little_variation
from prudent.reductions.hurdle import Hurdle
from prudent.reductions.numbers import NumberModel, number_reduction
from prudent.reductions.rows import evidence, is_lifetime
from prudent.runtime.threads import within_n_jobs
from prudent.tables.column import as_numbers
from prudent.tables.frames import as_frame, match_column
from prudent.validation.estimates import Z_95

_DIRECTIONS = {None: 0, "down": -1, "up": 1}
_MIN_ROWS = 100
_FEW_ZEROS = 0.01
_FAR = 0.25  # of a row's range: an amount further beyond it is flagged


class ResponseModel(LogModel):
    """Dose response: each row's distribution at any price, discount or dose, learnt from a log.

    Parameters
    ----------
    action : str
        The column of X with each row's amount. A new row is predicted at its own amount or, if
        it has none, at the one that rows like it usually got. `prediction(X).at(amounts)` gives
        the distributions at any others.
    direction : {"down", "up"}, optional
        The only way in which the mean outcome may move as the amount rises.
    outcome, members, time_limit, random_state, n_jobs, survived, exposure, encoders, effort
        As for `Regressor`.
    unlabelled : bool
        Self-training on the rows with no outcome too. They need no amount.

    How the amounts were set is always learnt, so a `propensity` is only kept from the inputs.
    """

    blend_: ResponseBlend

    def __init__(
        self,
        action: str,
        *,
        direction: str | None = None,
        outcome: str = "auto",
        members: Any = None,
        time_limit: float | None = None,
        random_state: int | None = 0,
        n_jobs: int | None = -1,
        survived: str | None = None,
        exposure: str | None = None,
        encoders: Any = None,
        effort: str = "default",
        unlabelled: bool = False,
    ) -> None:
        self.action = action
        self.direction = direction
        self.outcome = outcome
        self.members = members
        self.time_limit = time_limit
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.survived = survived
        self.exposure = exposure
        self.encoders = encoders
        self.effort = effort
        self.unlabelled = unlabelled

    def _learn(self, data: Dataset, column: str, y: Any) -> None:
        if self.direction not in _DIRECTIONS:
            raise PrudentError(f'direction is "down" or "up", not {self.direction!r}.')
        data, outcome, hidden = self._numbers(data)
        amounts = _known_amounts(data.inputs[column])
        _require_no_stray_zero(data.inputs[column], amounts)
        form = self._form(data, amounts)
        # Ordered grades are taken as counts, whose mean can be scaled.
        outcome = NUMBERS["count"] if outcome.name == "ordered" or form.binary else outcome
        self.outcome_ = outcome.name
        # A sold-out count is held as one less than was sold.
        sold = data.target + (data.censored if data.censored is not None and outcome.whole else 0)
        for name in _revenues(data.inputs.drop(columns=column), amounts * sold):
            self.notes_.append(f"Set aside {name!r}, which is {column!r} times the outcome.")
            hidden.append(name)
        of_amounts = replace(data, target=amounts, censored=None, exposure=None)
        scores = np.hstack([evidence(data), evidence(of_amounts)])
        training = self._training(data, data.target, scores, column, hidden)
        inner = number_reduction(self.members, outcome, self.roles_, data)
        inner = replace(inner, readable=False) if isinstance(inner, Hurdle) else inner
        dosing = Dosing(self.members, inner, form, outcome.whole, amounts)
        self.blend_, found = self._reduce(dosing, training, data, "CRPS")
        self._conclude(data, training, found, "CRPS")
        assert self.held_out_
        if not self.final_ages_:
            self.held_out_ = replace(self.held_out_, response=found.response)
        self._note_lifetimes(data, self.outcome_, self.outcome)
        for warning in self._slope_warnings():
            self._warn(warning)

    @within_n_jobs
    def prediction(self, X: Table) -> Response:
        coded, frame = self._coded(X), as_frame(X)
        given = np.full(len(coded), np.nan)
        if (column := match_column(self.action, frame.columns)) is not None:
            given = as_numbers(frame[column])
        given = np.where(np.isfinite(given), given, np.nan)
        blocks = row_blocks(len(coded), len(LEVELS), cells=2**21)
        needed = self._given(X)
        first, *others = (
            self.blend_.response(coded[rows], given[rows], take(needed, rows)) for rows in blocks
        )
        found = first.followed_by(others) if others else first
        curves, positions = found.curves, linked(found.form.amount_link, given)
        far = np.abs(positions - np.clip(positions, curves.low, curves.high))
        belief = self._with_status(found.reference, coded, needed)
        base = found.base.with_reasons_of(belief)
        words = f"rows like this almost never got such a {self.action}"
        belief = belief.with_flag(
            Flag.UNSUPPORTED_ACTION, far > _FAR * (curves.high - curves.low), words
        )
        joint = self._joined({None: belief}, X, coded)
        return replace(found, marginals=joint.marginals, copula=joint.copula, base=base)

    def predict_dist(self, X: Table) -> Distribution:
        """Each row's distribution at its own amount, or else at its usual one."""
        return self.prediction(X).belief()

    def hindcast(self, data: Dataset) -> Hindcast:
        _known_amounts(self._taken(data.inputs))
        return super().hindcast(data)

    def like_held_out(self, X: Table) -> Distribution:
        """Each row's belief at an amount drawn as the log's were."""
        found = self.prediction(X)
        noise = np.random.default_rng(0).standard_normal(len(found))
        return found.at(found.amounts(found.curves.usual + found.curves.spread * noise))

    def record(self) -> FitRecord:
        return replace(super().record(), responds=True)

    @property
    def _outcome_model(self) -> NumberModel:
        return self.blend_.outcomes

    def _model_inputs(self, coded: Coded) -> list[Coded]:
        return [self.blend_.inputs(coded)]

    def _uncertainty(self, X: Table, coded: Coded) -> pd.DataFrame:
        """The shares at each row's usual amount, of the variance at its own."""
        parts = super()._uncertainty(X, coded)
        return parts.mul(self.predict_dist(X).var() / parts["total"].to_numpy(), axis=0)

    def _copies(self, actions: pd.Series) -> int:
        return 2

    def _form(self, data: Dataset, amounts: Floats) -> Form:
        y = data.target
        if not np.ptp(amounts):
            raise too_little_variation(self.action, f"is {amounts[0]:g} in every row")
        if data.weights.sum() < _MIN_ROWS and len(data) < _MIN_ROWS:
            raise PrudentError(
                f"A curve needs {_MIN_ROWS} rows to be learnt from, not {len(data)}."
            )
        link: Link = "identity"
        if is_lifetime(self.roles_, data) or data.exposure is not None:
            link = "log"
        elif y.min() >= 0 and self.outcome != "real":
            link = "logit" if y.max() <= 1 and self.outcome in ("auto", "proportion") else "log"
        binary = link == "logit" and bool(np.isin(y, [0, 1]).all())
        amount_link: Link = "log" if amounts.min() > 0 else "identity"
        return Form(self.action, amount_link, link, binary, _DIRECTIONS[self.direction])

    def _slope_warnings(self) -> Iterator[str]:
        slopes, direction = self.blend_.slopes, self.blend_.form.direction
        average = slopes.contrast.shrinkage.average + slopes.shift
        if average * direction < -Z_95 * slopes.error:
            yield (
                f"The outcome may only go {self.direction} with {self.action!r}, but here it "
                f"goes the other way (a slope of {number(average)}). Something that is not in the "
                "columns probably drove both. Add it, or run an experiment."
            )


def _known_amounts(cells: pd.Series) -> Floats:
    amounts = as_numbers(cells)
    rule = "with [quantity] costs the action must be a number. Give it, or leave the row out."
    require(cells, np.isfinite(amounts), rule)
    return amounts


def _require_no_stray_zero(cells: pd.Series, amounts: Floats) -> None:
    """A few zeros, well apart from the rest, would take every curve off the log scale."""
    seen = np.unique(amounts)
    if len(seen) < 3 or seen[0] != 0 or np.mean(amounts == 0) > _FEW_ZEROS:
        return
    if seen[1] > max(0.05 * np.median(amounts), 2 * np.median(np.diff(seen))):
        rule = (
            f"this is 0, though nearly every row has {number(seen[1])} or more. If it stands for "
            "a gap or a gift, leave such rows out."
        )
        require(cells, amounts != 0, rule)


def _revenues(inputs: pd.DataFrame, products: Floats) -> list[str]:
    """The columns that are the amount times the outcome, in any unit and up to rounding."""
    rows, found = products != 0, []
    for name, cells in inputs.select_dtypes("number").items():
        ratios = cells.to_numpy(float, na_value=0)[rows] / products[rows]
        unit = np.median(ratios) if rows.any() else 0
        if unit and np.isclose(ratios, unit, rtol=0.01, atol=0).mean() > 0.9:
            found.append(str(name))
    return found
