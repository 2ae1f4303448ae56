"""The facts about a fitted model or policy, as plain data."""

from dataclasses import asdict
from typing import Any

from prudent.estimators.base import Stack
from prudent.forecasting import Forecaster
from prudent.models.base import ClassifierModel, RegressorModel
from prudent.outcomes import outcome_of_model


def describe_model(saved: Any) -> dict[str, Any]:
    """What `prudent show --json` prints. A part that does not apply to this model is empty."""
    model = getattr(saved, "model", saved)
    schema = getattr(model, "schema_", None)
    summary = model.summary_ if isinstance(model, Stack) else None
    readable = model.readable_ if summary else model
    predicts = isinstance(model, ClassifierModel | RegressorModel | Stack)
    linear = hasattr(readable, "coefficients") and len(getattr(readable, "posteriors_", ())) <= 1
    facts = {
        "kind": type(model).__name__,
        "target": getattr(model, "target_name_", None),
        "outcome": outcome_of_model(model).describe() if predicts else None,
        "classes": list(getattr(model, "classes_", ())),
        "actions": list(getattr(model, "actions_", ())),
        "held_out": summary and asdict(summary),
        "notes": getattr(model, "notes_", []),
        "columns": [asdict(column) for column in schema.columns] if schema else [],
        "members": _members(summary) if summary else [],
        "coefficients": readable.coefficients().reset_index().to_dict("records") if linear else [],
        "rules": readable.rules().splitlines() if hasattr(readable, "rules") else [],
        "costs": saved.costs.describe() if hasattr(saved, "costs") else [],
    }
    return facts | model.description() if isinstance(model, Forecaster) else facts


def _members(summary: Any) -> list[dict[str, Any]]:
    return [
        {"name": name, "weight": weight, summary.metric: summary.member_scores.get(name)}
        for name, weight in sorted(summary.weights.items(), key=lambda pair: -pair[1])
    ]
