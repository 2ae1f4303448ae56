"""What a verdict was asked for beyond its own figures: `by`, `current` and `against`."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from prudent.data import Dataset
from prudent.data.targets import check_row_order
from prudent.decisions import Costs
from prudent.decisions.costs import as_costs
from prudent.decisions.guarantees import Outcomes, calibrated
from prudent.decisions.problems import Choice, Problem, problem_of
from prudent.errors import CostsError, PrudentError, TableError, suggest
from prudent.estimators.adapter import as_predictor
from prudent.estimators.predictor import FitRecord, Predictor
from prudent.estimators.probes import check_fitted
from prudent.evaluation.verdict.eval_set import EvalSet
from prudent.numerics.arrays import Labels, Table
from prudent.phrases import listed
from prudent.policy.policy import costs_of
from prudent.tables.frames import match_column
from prudent.tables.labels import match_labels
from prudent.validation.splits import per_row

Asked = Mapping[tuple[str, str], pd.Series | None]
"""By argument and name: a value for each row of the table, or None for the column of that name."""


def asked_for(X: Table, by: Any, **others: Any) -> Asked:
    """Without `X`, columns can only be named."""
    stated = [("by", each) for each in (by if isinstance(by, list | tuple) else [by])]
    found: dict[tuple[str, str], pd.Series | None] = {}
    for argument, given in [*stated, *others.items()]:
        if isinstance(given, str):
            found[argument, given] = None
        elif given is not None:
            if X is None or not np.ndim(given):
                raise PrudentError(f"{argument} takes a column's name, not {given!r:.40}.")
            check_row_order(X, **{argument: given})
            values = per_row(given, len(X), argument)
            found[argument, argument if values.name is None else str(values.name)] = values
    return found


def read_asked(asked: Asked, batch: Dataset) -> Iterator[tuple[tuple[str, str], pd.Series]]:
    for (argument, name), given in asked.items():
        if given is not None:
            yield (argument, name), given.iloc[batch.rows].set_axis(batch.inputs.index).rename(name)
        elif batch.name and match_column(name, [batch.name]):
            raise PrudentError(
                f"{argument} names the target {batch.name!r}, which is not known when a row is "
                "decided. Name another column."
            )
        elif found := match_column(name, batch.inputs.columns):
            yield (argument, name), batch.inputs[found]
        else:
            hint = suggest(name, batch.inputs.columns)
            raise TableError(f"{argument} names {name!r}, which the table lacks. {hint}")


class Rival:
    """Another model of the same rows, whose predictions an evaluation set carries.

    Attributes
    ----------
    costs : those that it chooses with
    columns : those that it reads
    """

    name = "the other model"

    def __init__(self, costs: Costs, columns: list[str]) -> None:
        self.costs, self.columns, self.notes = costs, columns, list[str]()

    def choice(self, cases: EvalSet, rows: int, priced_at: Costs) -> Choice:
        """Coded as the choices under `priced_at` are. The whole table has `rows` cases."""
        problem = self._problem(cases, self.costs.scaled(len(cases), rows))
        if self.costs.quantity:
            return problem.choice
        return match_labels(problem.costs.actions, priced_at.actions)[problem.choice]

    def _problem(self, cases: EvalSet, costs: Costs) -> Problem:
        assert cases.rival is not None
        return problem_of(cases.rival, costs, cases.data, cases.rounds)


class FullBlend(Rival):
    """The blend that taught a readable model. Its guarantees are calibrated on the same rows."""

    name = "the full blend"

    def _problem(self, cases: EvalSet, costs: Costs) -> Problem:
        problem = super()._problem(cases, costs)
        if not costs.guarantees:
            return problem
        try:
            seen = Outcomes(cases.outcome, cases.weights, cases.blocks)
            return problem.with_costs(calibrated(problem, seen))
        except CostsError:
            self.notes = ["These rows do not show that the full blend could keep the guarantees."]
            return problem


def comparable(against: object, first: FitRecord) -> Predictor:
    check_fitted(against, "against")
    other = as_predictor(against)
    record = other.record()
    if not _same_labels(first.outcome.labels, record.outcome.labels):
        raise PrudentError(
            f"against predicts {record.outcome.describe()}, and the model "
            f"{first.outcome.describe()}. Give two models of the same outcome."
        )
    if record.actions and not _same_labels(first.actions, record.actions):
        raise PrudentError(
            "against was fitted to a log of other actions than the model was. Give two models of "
            "the same actions."
        )
    return other


def rival_of(other: Predictor, first: FitRecord, stated: Costs | None) -> Rival:
    """It chooses with its own costs if both sides have some, and else with the first model's."""
    record, own = other.record(), costs_of(other)
    costs = as_costs(stated).for_outcome(first.outcome.labels)
    rival = Rival(own if stated and own else costs, record.columns or [])
    unpriced = match_labels(rival.costs.actions, costs.actions) < 0
    if unpriced.any() or bool(costs.quantity) != bool(rival.costs.quantity):
        raise PrudentError(
            f"against chooses {_choices(rival.costs)}, and the model {_choices(costs)}. Give both "
            "the same costs: with --costs, or in Python as against=other.model."
        )
    if rival.costs.statement != costs.statement:
        rival.notes.append(
            "The other model chooses with its own costs. Both sets of choices are then priced with "
            "this model's costs."
        )
    if own and not stated:
        rival.notes.append("This model has no costs, so the other's are not used either.")
    names = record.roles.target, first.roles.target
    if all(names) and names[0] != names[1]:
        rival.notes.append(f"The other model was fitted to {names[0]!r}, not {names[1]!r}.")
    return rival


def _same_labels(first: Labels | list[object] | None, second: Labels | list[object] | None) -> bool:
    if first is None or second is None:
        return first is second
    return sorted(match_labels(second, first)) == list(range(len(first)))


def _choices(costs: Costs) -> str:
    return "a quantity" if costs.quantity else f"among {listed(costs.actions)}"
