"""What a client needs to know about the served model: its fields, and the OpenAPI schemas."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from prudent.errors import PrudentError
from prudent.explanation.background import background_for
from prudent.outcomes import outcome_of_model
from prudent.server.fields import MAX_ROWS, Record, as_json
from prudent.server.jobs import MAX_KEY, OPTIONS
from prudent.server.service import MAX_EXPLAINED, Service
from prudent.tables import Column

# A longer list would be of identifiers, which no form or client can use.
_MOST_LEVELS = 200
_TRIED = np.linspace(0.02, 0.98, 9)  # the quantiles at which the page tries other values
_TYPES = {"number": "number", "boolean": "boolean"}
_NUMBERS = {"type": "array", "items": {"type": "number"}}
_WORDS = {"type": "array", "items": {"type": "string"}}
_OPTIONS: dict[str, Record] = {
    "interval": {"type": "number", "description": "The probability between lower and upper."},
    "quantiles": _NUMBERS | {"description": "Levels at which to give q_<level>."},
    "above": _NUMBERS | {"description": "Values at which to give p_above_<value>."},
    "key": {"type": "string", "maxLength": MAX_KEY, "description": "Names a request."},
    "id": {"type": "integer", "description": "Names a decision, as /decide answered."},
    "what_if": {"type": "boolean", "description": "Take no slot, and keep no record."},
    "base_rate": {"type": "object", "additionalProperties": {"type": "number"}},
    "versus": {"type": "string", "description": "An action to compare with, and to seek."},
    "changeable": _WORDS | {"description": "Columns in which to seek a change of action."},
}


def describe(service: Service) -> Record:
    """The target, costs and fields, each field with an `example` and other `values` to try."""
    fields, seen = service.fields["decide"], pd.DataFrame()
    with suppress(PrudentError):
        seen = background_for(service.saved, service.background)
    outcome, costs = outcome_of_model(service.model), service.policy.costs
    return {
        "target": service.target,
        "outcome": outcome.describe(),
        "classes": None if outcome.labels is None else [str(label) for label in outcome.labels],
        "actions": costs.actions,
        "costs": costs.describe(),
        "logged": service.log.path is not None,
        "fields": [
            {"optional": name in fields.optional} | _field(name, column, seen.get(name))
            for name, column in fields.columns.items()
        ],
    }


def _field(name: str, column: Column | None, seen: pd.Series | None) -> Record:
    kind = column.kind if column else "cost"
    cells = pd.Series([]) if seen is None else seen.dropna()
    values: list[Any] = [False, True] if kind == "boolean" else []
    example = None
    if len(cells) and kind != "text":
        ordered = cells.astype(str).sort_values() if cells.dtype == object else cells.sort_values()
        values = values or list(dict.fromkeys(ordered.iloc[(_TRIED * len(cells)).astype(int)]))
        example = cells.mode().iloc[0] if kind == "category" else ordered.iloc[len(cells) // 2]
    if column and kind == "category":
        values = list(column.levels) if len(column.levels) <= _MOST_LEVELS else []
    return {"name": name, "kind": kind, "values": as_json(values), "example": as_json(example)}


def operations(service: Service, description: Record) -> dict[str, Record]:
    """Each route's part of the OpenAPI schema. Trying a row also loads and compiles the model."""
    fields = {field["name"]: field for field in description["fields"]}
    trial = {name: _example(field) for name, field in fields.items()}
    schemas = {}
    for route, options in OPTIONS.items():
        row = _object({"outcome": {}} | {name: _OPTIONS[name] for name in ("id", "key")}, "outcome")
        answer: Record = {"id": _OPTIONS["id"]} if route in ("decide", "outcomes") else {}
        if reads := service.fields.get(route):
            required = [name for name in reads.columns if name not in reads.optional]
            row = _object({name: _property(fields[name]) for name in reads.columns}, *required)
        if route in ("predict", "decide"):
            what_if = {"what_if": True} if route == "decide" else {}
            with suppress(PrudentError):  # the costs may not hold for a made-up row
                [given] = getattr(service, route)([trial], **what_if)["rows"]
                answer |= {name: _type_of(value) for name, value in given.items()}
        most = MAX_EXPLAINED if route == "explain" else MAX_ROWS
        known = _OPTIONS | {
            "rows": {"type": "array", "items": row, "minItems": 1, "maxItems": most}
        }
        body = _object({name: known[name] for name in options}, *["rows"] * (route != "explain"))
        reply = _object({"rows": {"type": "array", "items": _object(answer)}, "notes": _WORDS})
        schemas[route] = {
            "requestBody": {"required": True} | _json(body | {"additionalProperties": False}),
            "responses": {
                "200": {"description": "One row for each row sent, in order."} | _json(reply),
                "413": {"description": "The body is too long, or holds too many rows."},
                "422": {"description": "detail[0].loc and .msg name the field at fault."},
            },
        }
    return schemas


def _example(field: Record) -> Any:
    made_up = 1 if field["kind"] in ("number", "cost") else next(iter(field["values"]), None)
    return made_up if field["example"] is None else field["example"]


def _property(field: Record) -> Record:
    kinds = (
        ["number", "string"] if field["kind"] == "cost" else [_TYPES.get(field["kind"], "string")]
    )
    # Not an enum: an unseen category is answered, with a status that says so.
    examples = field["values"] if field["kind"] == "category" else [_example(field)]
    return {"type": [*kinds, "null"], "description": field["kind"], "examples": examples}


def _type_of(value: Any) -> Record:
    names = {float: "number", int: "number", str: "string", bool: "boolean"}
    return {} if value is None else {"type": [names[type(value)], "null"]}


def _object(properties: Record, *required: str) -> Record:
    return {"type": "object", "properties": properties, "required": list(required)}


def _json(schema: Record) -> Record:
    return {"content": {"application/json": {"schema": schema}}}
