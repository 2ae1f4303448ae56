"""What a client needs to know about the served model, above all its fields."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from prudent.errors import PrudentError
from prudent.explanation.background import background_for
from prudent.policy.policy import Policy
from prudent.server.bodies import Record
from prudent.server.fields import as_json, shown_levels
from prudent.tables import Column
from prudent.tables.decision_log import CENSORED
from prudent.tables.frames import as_frame, match_column
from prudent.tables.labels import match_labels

if TYPE_CHECKING:
    from prudent.server.service import Service

_TRIED = np.linspace(0.02, 0.98, 9)  # the quantiles at which the page tries other values


def describe(service: "Service") -> Record:
    """The target, costs and fields, each field with an `example` and other `values` to try."""
    policy, fields = service.policy, service.fields
    record, typical = policy.record(), _typical_rows(service)
    described = []
    for name, column in fields.columns.items():
        seen = typical.get(name, pd.Series([], dtype=object)).dropna()
        if column:
            field = _model_field(column, seen)
        elif name == service.decider.groups.field and name not in policy.costs.columns:
            field = _field("category", [], None)
        else:
            field = _cost_field(name, policy, seen)
        described.append(
            {"name": name, "optional": name in fields.optional, "priced": not column} | field
        )
    labels, censoring = record.outcome.labels, record.roles.censoring
    return {
        "target": service.target,
        "outcome": record.outcome.describe(),
        "classes": None if labels is None else [str(label) for label in labels],
        "censored": record.censored,
        "survived": record.roles.survived,
        "actions": policy.costs.actions,
        "costs": policy.costs.describe(),
        "logged": service.log.kept,
        "forecaster": service.forecaster is not None,
        "orders": service.orders is not None,
        "fields": described,
        "kept": fields.kept,
        "outcome_fields": [CENSORED, *(censoring.columns if censoring else ())]
        if record.censored
        else [],
    }


def example_row(description: Record) -> Record:
    """A row on which to try the model."""
    stand_ins = {"number": 1, "text": "example", "category": "example"}
    row = {}
    for field in description["fields"]:
        made_up = next(iter(field["values"]), stand_ins.get(field["kind"]))
        row[field["name"]] = made_up if field["example"] is None else field["example"]
    return row


def _typical_rows(service: "Service") -> dict[str, pd.Series]:
    """Typical values of as many of the fields as the model keeps some of."""
    frames = [service.policy.held_out.rows] if service.policy.held_out else []
    with suppress(PrudentError):
        frames.append(background_for(service.policy, service.background))
    if service.forecaster:
        frames.append(service.forecaster.future())
    if service.orders and service.orders.stock.future is not None:
        frames.append(as_frame(service.orders.stock.future))
    found = {}
    for frame in frames:
        for name in service.fields.columns:
            if spelt := match_column(name, frame.columns):
                found[name] = frame[spelt]
    return found


def _model_field(column: Column, seen: pd.Series) -> Record:
    if column.kind == "text":
        return _field("text", [], None)
    if column.kind == "category":
        levels = shown_levels(column.levels or sorted(set(seen.map(str))))
        commonest = [level for level in seen.map(str).value_counts().index if level in levels]
        return _field("category", levels, next(iter(commonest), None))
    values, example = _spread(seen)
    if column.kind == "boolean":
        return _field("boolean", [False, True], example)
    return _field("time" if column.time_of_day else column.kind, values, example)


def _cost_field(name: str, policy: Policy, seen: pd.Series) -> Record:
    """A column that only the costs use: a number, unless they compare it with text."""
    texts = [step.text for step in policy.costs.inputs if step.value == name and step.text]
    if not texts:
        return _field("number", *_spread(seen))
    others = shown_levels(sorted({value for value in seen if isinstance(value, str)}))
    unnamed = [
        value for value, at in zip(others, match_labels(others, texts), strict=True) if at < 0
    ]
    # To the costs all other values are alike, so one word can stand for those that are not known.
    return _field("category", [*texts, *(unnamed or [f"not {texts[0]}"])], texts[0])


def _spread(seen: pd.Series) -> tuple[list[Any], Any]:
    """Values across the range, and the median."""
    if seen.empty:
        return [], None
    ordered = seen.astype(str).sort_values() if seen.dtype == object else seen.sort_values()
    if ordered.dtype.kind == "f":  # the model keeps means of several rows, with many digits
        ordered = ordered.map(lambda x: x if x.is_integer() else float(f"{x:.4g}"))
    values = ordered.iloc[(_TRIED * len(seen)).astype(int)]
    return list(dict.fromkeys(values)), ordered.iloc[len(seen) // 2]


def _field(kind: str, values: list[Any], example: Any) -> Record:
    return {"kind": kind, "values": as_json(values), "example": as_json(example)}
