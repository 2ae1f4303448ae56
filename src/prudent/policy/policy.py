"""A fitted model together with the costs that turn its predictions into actions."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast

import numpy as np
import pandas as pd

from prudent.data import Dataset, Roles
from prudent.decisions import (
    Allocation,
    BaseRateEstimate,
    Calibration,
    Costs,
    decide,
    estimate_base_rate,
    perfect_information_value,
    prediction_table,
    shift_base_rate,
)
from prudent.decisions.base_rates import Rates
from prudent.decisions.costs import as_costs
from prudent.decisions.potential import action_places
from prudent.decisions.problems.price import check_price_costs
from prudent.distributions import Categorical, Distribution
from prudent.distributions.checks import check_kind
from prudent.errors import CostsError, PrudentError, suggest, warn
from prudent.estimators.adapter import as_predictor, inputs_for, is_fitted, predict_dist
from prudent.estimators.predictor import FitRecord, Hindcast, Predictor
from prudent.formulas.conditions import unseen_texts
from prudent.models.base import Model
from prudent.notebook import Displayed, Listing
from prudent.numerics.arrays import Bools, Floats, Table
from prudent.policy.distillation import Student
from prudent.policy.guarantees import in_place_of, with_guarantees
from prudent.policy.held_out import HeldOutSample
from prudent.policy.measurements import Measurements
from prudent.policy.next_test import Imputations, impute, marginal_prediction, next_tests
from prudent.prediction import Beliefs, Prediction
from prudent.refusals import refuse
from prudent.related import Recipe
from prudent.related.statement import Sources
from prudent.runtime.threads import n_jobs_of, within_n_jobs
from prudent.tables import Column, Schema, Source
from prudent.tables.frames import has_names, match_column
from prudent.tables.notes import gathering

if TYPE_CHECKING:
    from prudent.evaluation.verdict import Verdict

_ENDED = "has already ended, so it was not decided"

Data = TypeVar("Data")
Fitted = TypeVar("Fitted")


@dataclass(init=False)
class Policy(Displayed, Predictor):
    """Decides rows with a fitted model and stated costs. `prudent.save` keeps both.

    Parameters
    ----------
    model : fitted estimator
        One of prudent's, a pipeline or search that ends in one, or any scikit-learn classifier.
    costs : Costs, path or mapping, optional
        By default the loss is zero-one for classes and squared for numbers.
    measurements : table, optional
        For costs with `[tests]`: training rows, which show what a test might find. By default they
        are those that a newly fitted model keeps. Up to 2,000 are kept, and saved.
    calibration : Calibration, optional
        For estimating base rates. By default it is learnt from the model's held-out predictions.
    held_out : HeldOutSample, optional
        Some of those predictions, which show what the policy does with ordinary rows.
    recipe : Recipe, optional
        How related tables become columns, as `prudent.fit` learnt it.
    """

    model: Model | Predictor
    costs: Costs
    measurements: Measurements | None
    calibration: Calibration | None
    held_out: HeldOutSample | None
    recipe: Recipe | None

    def __init__(
        self,
        model: object,
        costs: Costs | Mapping[str, Any] | str | os.PathLike[str] | None = None,
        measurements: Measurements | Table = None,
        calibration: Calibration | None = None,
        *,
        held_out: HeldOutSample | None = None,
        recipe: Recipe | None = None,
    ) -> None:
        if not is_fitted(model):
            raise PrudentError("A policy needs a fitted model. Call its fit first.")
        check_kind(
            "calibration", calibration, Calibration | None, "the result of Calibration.learn"
        )
        # Another library's estimator decides too, though only prudent's can be saved.
        self.model, self._predictor = cast(Model, model), as_predictor(model)
        self.recipe = recipe
        record = self.record()
        costs = as_costs(costs).with_targets(record.targets)
        refuse(targets=bool(record.roles.others or costs.targets), tests=bool(costs.tests))
        if record.actions and costs.statement:
            action_places(costs, record.actions)
        if record.responds and costs.statement:
            check_price_costs(costs, str(record.roles.action))
        check_known_when_deciding(costs, record.roles)
        suited = costs.for_outcome(record.outcome.labels).with_time(record.roles.time)
        self.costs = with_guarantees(suited, record)
        columns = record.schema.columns if record.schema else ()
        levels = {column.name: column.levels for column in columns if column.levels}
        for sentence in unseen_texts(costs.inputs, levels, "the costs"):
            warn(sentence)
        self.measurements = _measurements(record, measurements) if costs.tests else None
        self.calibration = calibration or _calibration(record)
        self.held_out = HeldOutSample.of(record, self.costs, held_out)
        self._prices = _prices(costs, self.measurements)
        self._students: dict[tuple[int, ...], Student] = {}
        self._verdict: Verdict | None = None
        self.notes_: list[str] = []

    @property
    def verdict_(self) -> "Verdict":
        """The verdict on held-out rows, from `prudent.fit`. It is not saved."""
        if self._verdict is None:
            raise AttributeError(
                "Only a policy that prudent.fit has just made has a verdict_. Use prudent.evaluate."
            )
        return self._verdict

    @property
    def n_jobs(self) -> int | None:
        return n_jobs_of(self.model)

    def attach(self, verdict: "Verdict", notes: list[str]) -> None:
        """Keep the fit's verdict, and its notes on how the table was read."""
        self._verdict, self.notes_ = verdict, notes

    def with_costs(self, costs: Costs) -> "Policy":
        """The same model, and all else that was learnt, under other costs."""
        costs = in_place_of(self.costs, as_costs(costs))
        kept = self.measurements, self.calibration
        return Policy(self.model, costs, *kept, held_out=self.held_out, recipe=self.recipe)

    def predict(
        self, data: Table, *, related: Sources | None = None, as_of: object = None
    ) -> pd.DataFrame:
        """The columns that `prudent predict` appends. The options are those of `decide`."""
        data = self._cases(data, related, as_of)
        table = prediction_table(self.beliefs(data))
        return table.set_axis(data.index) if isinstance(data, pd.DataFrame) else table

    def predict_dist(
        self,
        data: Table,
        base_rate: Rates | None = None,
        *,
        related: Sources | None = None,
        as_of: object = None,
    ) -> Distribution:
        """The belief that `decide` acts on, one distribution for each row."""
        if self.record().actions:
            raise PrudentError(
                "This policy has a distribution for each action, and this needs a single one. Use "
                "predict, or its model's predict_dists."
            )
        return self._prediction(self._cases(data, related, as_of), base_rate)[0].belief()

    def beliefs(self, data: Table, base_rate: Rates | None = None) -> Beliefs:
        """As `predict_dist`, but for an `ActionModel` it is a belief for each action.

        For a price or several targets it is the whole `Prediction`.
        """
        prediction = self._prediction(cases_for(self, data), base_rate)[0]
        if self.record().responds or self.record().others:
            return prediction
        return dict(prediction.marginals) if prediction.actions else prediction.belief()

    def record(self) -> FitRecord:
        return self._predictor.record()

    def prediction(self, X: Table) -> Prediction:
        return self._prediction(X, None)[0] if self.measurements else self._predictor.prediction(X)

    def hindcast(self, data: Dataset) -> Hindcast:
        return super().hindcast(data) if self.measurements else self._predictor.hindcast(data)

    def like_held_out(self, X: Table) -> Distribution:
        if self.measurements and not self.record().actions:
            return self.predict_dist(X)
        return self._predictor.like_held_out(self._with_test_columns(X))

    def as_logged(self, X: Table) -> Distribution:
        if not self.record().actions:
            return self.predict_dist(X)
        return self._predictor.as_logged(self._with_test_columns(X))

    def uncertainty(self, X: Table) -> pd.DataFrame:
        return self._predictor.uncertainty(X)

    def frame(self, X: Table) -> pd.DataFrame:
        return self._predictor.frame(X)

    def as_observed(self, data: Dataset) -> Dataset:
        return self._predictor.as_observed(data)

    def like_reference(self, frame: pd.DataFrame) -> pd.DataFrame:
        return self._predictor.like_reference(frame)

    def estimate_base_rate(self, data: Table) -> BaseRateEstimate:
        """The classes' shares among these unlabelled rows, with intervals."""
        kept = self.held_out.belief if self.held_out else None
        return estimate_base_rate(
            self.as_logged(data),
            calibration=self.calibration,
            reference=kept if isinstance(kept, Categorical) else None,
        )

    @within_n_jobs
    def decide(
        self,
        data: Table,
        base_rate: Rates | Literal["estimate"] | None = None,
        *,
        allocation: Allocation | None = None,
        explore: float | None = None,
        random_state: int | None = None,
        related: Sources | None = None,
        as_of: object = None,
    ) -> pd.DataFrame:
        """The least-cost action for each row, laid out as by `prudent.decide`.

        With `[tests]` there are three more columns: `next_test`, the measurement to buy first, if
        any is worth its price; `test_value`, what it is expected to save before that price; and
        `perfect_information_value`, what knowing the outcome would save.

        Parameters
        ----------
        data : table or path
        base_rate : mapping from label to share, or "estimate", optional
            The classes' shares among such rows, if they differ from those in training. Where
            actions change the outcome, they are the shares under treatment like the log's.
        allocation : Allocation, optional
            These rows' part of what `allocate` chose for a longer table.
        explore, random_state
            As for `prudent.decide`.
        related : mapping from name to source, optional
            The related tables that the fit was given.
        as_of : date, optional
            For a model of a log, which `data` then is: the day on which to decide each entity.
        """
        data, notes = self._cases(data, related, as_of), []
        if base_rate is not None and self.costs.guarantees:
            warn("The guarantees were calibrated at the training base rate, and may not hold now.")
        if isinstance(base_rate, str):
            if base_rate != "estimate":
                raise PrudentError(
                    f"{base_rate!r} is not a base rate. Did you mean 'estimate', or shares by "
                    "label such as {'bad': 0.1}?"
                )
            estimate = self.estimate_base_rate(data)
            base_rate, notes = estimate.rates, estimate.sentences()
        # A pipeline may take what is no table, such as a list of texts.
        frame = self.frame(data) if self.costs.wanted or has_names(data) else None
        if frame is not None:
            self.warn_if_counted(frame.columns)
        running = None if frame is None else self.running(frame)
        if frame is not None and running is not None:
            data = frame[running]
        cases = frame if running is None else data
        prediction, found = self._prediction(data, base_rate)
        result = decide(
            prediction,
            self.costs,
            cases,
            allocation=allocation,
            explore=explore,
            random_state=random_state,
        )
        result.attrs["notes"] = notes + result.attrs["notes"]
        if self.measurements:
            tests = next_tests(result, found, self.measurements, self._prices, self.costs)
            # No row shows two actions' outcomes, so what knowing both would save is unknown.
            most = np.full(len(result), np.nan)
            if not prediction.actions:
                most = perfect_information_value(prediction.belief(), self.costs, cases)
            for name, values in {**tests, "perfect_information_value": most}.items():
                result.insert(result.shape[1] - 1, name, values)
        if frame is None or running is None:
            return result
        whole = result.set_axis(np.flatnonzero(running)).reindex(range(len(frame)))
        return whole.fillna({"status": _ENDED}).set_axis(frame.index)

    @property
    def ending_columns(self) -> list[str]:
        """The columns that tell which rows have ended, unless the costs allow for that."""
        record = self.record()
        if not (record.final_ages and record.roles.censoring):
            return []
        columns = list(record.roles.censoring.columns)
        read = [*self.costs.columns, str(record.roles.target), str(record.roles.survived)]
        return [] if any(match_column(name, read) for name in columns) else columns

    def running(self, frame: pd.DataFrame) -> Bools | None:
        """Which rows are still to be decided; None if all are. One that has ended takes no slot."""
        if not self.ending_columns:
            return None
        kept = self.like_reference(frame.reset_index(drop=True)).index
        return None if len(kept) == len(frame) else np.isin(np.arange(len(frame)), kept)

    def warn_if_counted(self, names: Iterable[str]) -> None:
        """A row gets one action, so a limit cannot count the cases that it stands for."""
        name = self.record().roles.count
        if name and self.costs.coupled and match_column(name, names):
            warn(
                f"Limits and budgets count each row once here, whatever its {name!r}. To limit "
                "cases, give a row for each."
            )

    def _display(self) -> list[str | Listing]:
        model = self.model._display() if isinstance(self.model, Displayed) else [repr(self.model)]
        return [Listing("The policy's costs", {"": self.costs.describe()}), *model]

    def _cases(self, data: Table, related: Sources | None, as_of: object) -> Table:
        if isinstance(data, str | os.PathLike):
            source = Source(data)
            schema = None if self.recipe else schema_for(self, source.names)
            data = source.read(schema).frame.reset_index(drop=True)
        return cases_for(self, data, related, as_of=as_of)

    def _prediction(
        self, data: Table, base_rate: Rates | None
    ) -> tuple[Prediction, list[Imputations]]:
        predict = partial(self._predict, base_rate)
        if not self.measurements:
            return predict(data), []
        frame, names = self.frame(data), self.measurements.schema.names
        # An absent column is no evidence about the rows, whatever gaps meant in training.
        informative = self.measurements.informative_gaps()
        informative[[p for p in self._prices if not match_column(names[p], frame.columns)]] = False
        frame, record = self._with_test_columns(frame), self.record()
        found = list(impute(self.measurements, frame, list(self._prices), predict))
        if record.actions:
            return marginal_prediction(frame, found, informative, predict), found
        if self.measurements.smoothed and record.outcome.labels is not None:
            found = [self._smoothed(imputed, frame, base_rate) for imputed in found]
        prediction = marginal_prediction(frame, found, informative, predict)
        if self.measurements.reweighted:
            found = [imputed.agreeing_with(prediction.belief()) for imputed in found]
        return prediction, found

    def _with_test_columns(self, data: Table) -> Table:
        """A measurement that no row has yet may be left out of the table altogether."""
        if not self.measurements:
            return data
        frame, names = self.frame(data), self.measurements.schema.names
        absent = [names[p] for p in self._prices if not match_column(names[p], frame.columns)]
        return frame.reindex(columns=[*frame.columns, *absent])

    def _smoothed(
        self, imputed: Imputations, frame: pd.DataFrame, base_rate: Rates | None
    ) -> Imputations:
        assert self.measurements
        measurements, missing, record = self.measurements, imputed.missing, self.record()

        def teach(rows: pd.DataFrame) -> Floats:
            # Measurements hold no free text, which is then left empty.
            whole = rows.reindex(columns=record.columns or rows.columns)
            return cast(Categorical, self._predict(None, whole).belief()).probabilities

        if missing not in self._students:
            with gathering():
                self._students[missing] = measurements.student(missing, teach)
        student, like = self._students[missing], cast(Categorical, imputed.prediction.belief())
        values = measurements.read(frame.iloc[imputed.rows])[0]
        smooth = student(measurements.student_inputs(values, missing))
        if base_rate is not None:
            unshifted = self._predict(None, imputed.completed[:1]).belief()
            trained = cast(Categorical, unshifted).base_rate
            smooth = shift_base_rate(
                Categorical(smooth, like.labels, trained), base_rate
            ).probabilities
        return replace(imputed, smooth=smooth, smooth_share=student.share)

    def _predict(self, base_rate: Rates | None, data: Table) -> Prediction:
        """Label shift weighs each class alike whatever was done, so it moves every marginal."""
        if isinstance(self.model, Predictor) or self.record().actions or self.record().responds:
            prediction = self._predictor.prediction(data)
        else:  # Another library's regressor must give more than a point.
            prediction = Prediction.of(predict_dist(self.model, inputs_for(self.model, data)))
        if base_rate is None:
            return prediction
        if not prediction.actions:
            return prediction.with_reference(shift_base_rate(prediction.reference, base_rate))
        marginals = prediction.marginals.items()
        return Prediction({key: shift_base_rate(each, base_rate) for key, each in marginals})


def model_of(predictor: Policy | Fitted) -> Model | Predictor | Fitted:
    """A policy's model; anything else as it is."""
    return predictor.model if isinstance(predictor, Policy) else predictor


def costs_of(predictor: object) -> Costs | None:
    return predictor.costs if isinstance(predictor, Policy) else None


def cases_for(
    model: object,
    data: Data,
    related: Sources | None = None,
    *,
    as_of: object = None,
    labelled: bool = False,
) -> Data:
    """The table of cases: `data`, with what a policy's recipe makes of any related tables."""
    if isinstance(model, Policy) and model.recipe:
        return model.recipe.apply(data, related, as_of=as_of, labelled=labelled)
    if related or as_of is not None:
        raise PrudentError("The model was fitted on one table, so it takes no related or as_of.")
    return data


def schema_for(model: object, present: Iterable[str]) -> Schema | None:
    """How to type the columns that a model or policy reads, in a table with these names."""
    record, costs = as_predictor(model).record(), costs_of(model)
    if record.schema is None:
        return None
    # A measurement that can be bought need not be in the table.
    schema = record.schema.without_absent(costs.tests if costs else (), list(present))
    # The names of a forecaster's series stay as they are written.
    keys = [
        Column(name, "text") for name in record.columns or () if name not in record.schema.names
    ]
    return Schema((*schema.columns, *keys))


def check_known_when_deciding(costs: Costs, roles: Roles) -> None:
    """Refuse costs that read the outcome or the action from a column."""
    # A running row's target so far is its time survived.
    running = roles.target and match_column(roles.target, [roles.survived or ""])
    if roles.target and not running and match_column(roles.target, [*costs.columns, *costs.tests]):
        raise CostsError(
            f"The costs use the target column {roles.target!r}, which is not known when a row is "
            "decided. Give a cost for each class, or write outcome in the formula."
        )
    if roles.action and match_column(roles.action, costs.columns):
        raise CostsError(
            f"The costs use the column {roles.action!r}, which is the action still to be chosen. "
            "Give each action its own cost or, in [quantity], write quantity."
        )


def _measurements(record: FitRecord, given: Measurements | Table) -> Measurements:
    if isinstance(given, Measurements):
        return given
    examples = record.examples if given is None else given
    if examples is None:
        raise CostsError(
            "[tests] needs training rows to show what a test might find, and this model keeps "
            "none. Fit again with --costs, or pass them: Policy(model, costs, measurements=X)."
        )
    schema = record.schema or Schema.learn(examples)
    apart = record.roles.survived, record.roles.exposure
    return Measurements.learn(schema.select(n for n in schema.names if n not in apart), examples)


def _prices(costs: Costs, measurements: Measurements | None) -> dict[int, float]:
    """Each test's price, by its position among the measurements."""
    names = measurements.schema.names if measurements else []
    prices = {}
    for name, price in costs.tests.items():
        if (found := match_column(name, names)) is None:
            raise CostsError(
                f"[tests] names {name!r}, which is not a measurement that the model uses. "
                + suggest(name, names)
            )
        prices[names.index(found)] = price
    return prices


def _calibration(record: FitRecord) -> Calibration | None:
    held_out = record.held_out
    if held_out is None or record.actions or record.outcome.labels is None:
        return None
    return Calibration.learn(held_out.belief, held_out.outcome, held_out.weights)
