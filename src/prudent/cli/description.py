"""The facts about a saved model or policy, as plain data."""

from dataclasses import asdict
from itertools import groupby
from typing import Any, TypeGuard

import numpy as np

from prudent.blend.summary import Summary
from prudent.decisions import Costs, decide
from prudent.distributions import Categorical
from prudent.estimators.adapter import as_predictor
from prudent.estimators.base import Stack
from prudent.estimators.predictor import FitRecord, Predictor
from prudent.evaluation.conformal import Conformal
from prudent.forecasting import Forecaster
from prudent.models.base import ClassifierModel, Model, RegressorModel
from prudent.models.linear.base import LinearModel
from prudent.models.linear.counts import CountModel
from prudent.models.linear.logistic import LogisticClassifier
from prudent.models.linear.scorecard.classifier import ScorecardClassifier
from prudent.models.trees.tree import Tree
from prudent.phrases import number
from prudent.policy.policy import costs_of, model_of
from prudent.tables import Schema

_MIN_CORRELATION = 0.01


def describe_model(saved: object) -> dict[str, Any]:
    """What `prudent show --json` prints. A part that does not apply to this model is empty."""
    model, costs = saved.model if isinstance(saved, Conformal) else model_of(saved), costs_of(saved)
    lists = "classes", "actions", "notes", "columns", "members", "coefficients", "rules"
    facts: dict[str, Any] = {
        "kind": type(model).__name__,
        **dict.fromkeys(("target", "outcome", "held_out", "provenance")),
        "levels": {},
        **{name: [] for name in lists},
        "costs": costs.describe() if costs else [],
    }
    if not isinstance(model, Model | Predictor):
        return facts
    record = as_predictor(model).record()
    facts |= {"target": record.roles.target, "actions": record.actions, "notes": record.notes}
    if isinstance(model, ClassifierModel | RegressorModel | Predictor):
        labels = record.outcome.labels
        facts |= {
            "outcome": record.outcome.describe(),
            "classes": [] if labels is None else [*labels],
        }
    if record.schema:
        facts["columns"] = [asdict(column) for column in record.schema.columns]
    if record.summary:
        facts |= {"held_out": asdict(record.summary), "members": _members(record.summary)}
    if record.schema and not record.actions:
        facts["levels"] = _levels(record, record.schema)
    if origin := record.provenance:
        facts["provenance"] = {"options": origin.options} | asdict(origin)
        del facts["provenance"]["stated"]
    readable: object = model.readable_ if isinstance(model, Stack) else model
    if _has_coefficients(readable):
        facts["coefficients"] = readable.coefficients().reset_index().to_dict("records")
    if isinstance(readable, Tree | ScorecardClassifier):
        facts["rules"] = readable.rules().splitlines()
    if isinstance(readable, ScorecardClassifier) and costs:
        facts["rules"] += _actions_by_points(readable, costs)
    return facts | model.description() if isinstance(model, Forecaster) else facts


def _has_coefficients(model: object) -> TypeGuard[LinearModel | CountModel | LogisticClassifier]:
    """A linear model of several targets has a table for each, so none is shown."""
    if isinstance(model, LinearModel):
        return len(model.posteriors_) == 1
    return isinstance(model, CountModel | LogisticClassifier)


def _actions_by_points(card: ScorecardClassifier, costs: Costs) -> list[str]:
    """The action for each run of totals, unless it depends on more than the total."""
    if costs.coupled or costs.columns or costs.tests:
        return []
    belief = Categorical(np.column_stack([1 - card.risks_, card.risks_]), card.classes_)
    lines, first = ["The action, by total points:"], 0
    for action, run in groupby(decide(belief, costs)["action"]):
        last = first + len(list(run)) - 1
        lines.append(f"{first:>5} to {last}: {action}")
        first = last + 1
    return lines


def _levels(record: FitRecord, schema: Schema) -> dict[str, list[dict[str, Any]]]:
    """The effects of each category whose levels differ, by the heading that says what they are."""
    tables, labels = {}, record.outcome.labels
    for each in record.levels:
        levels = next(column.levels for column in schema.columns if column.name == each.column)
        for output in np.flatnonzero(each.correlation > _MIN_CORRELATION):
            heading = f"{each.column}, whose levels have a spread of {number(each.spread[output])}"
            if each.log_odds and labels is not None:
                label = labels[output - len(each.spread)]
                heading += f" in the log odds of {label} (odds ratios to {levels[each.reference]})"
            elif each.residuals:
                heading += " in standardised residuals (higher means a smaller outcome)"
            tables[heading] = each.table(levels, int(output)).to_dict("records")
    return tables


def _members(summary: Summary) -> list[dict[str, Any]]:
    return [
        {"name": name, "weight": weight, summary.metric: summary.member_scores.get(name)}
        for name, weight in sorted(summary.weights.items(), key=lambda pair: -pair[1])
    ]
