"""The OpenAPI schemas of the routes that take JSON, from their pydantic types."""

from contextlib import suppress
from typing import Any, NotRequired

from pydantic import TypeAdapter
from typing_extensions import TypedDict

from prudent.errors import PrudentError
from prudent.server.bodies import Record
from prudent.server.description import example_row
from prudent.server.service import Service

_REFUSALS = {
    "413": {"description": "The body is too long, or holds too many rows."},
    "422": {"description": "detail[0].loc and .msg name the field at fault."},
}


def result_columns(service: Service) -> dict[str, Record]:
    """The types of each route's results, found by trying a row. That also warms the model up."""
    row, found = example_row(service.description), {}
    with suppress(PrudentError):  # the costs may not hold for a made-up row
        found["predict"] = _types(service.predict([row]))
        found["decide"] = {"id": NotRequired[int]} | _types(service.decide([row], what_if=True))
    return found | {"outcomes": {"id": int}, "reviews": {"id": int}}


def add_schemas(document: Record, service: Service, results: dict[str, Record]) -> Record:
    """FastAPI's document, with the bodies that the routes read for themselves."""
    types = []
    for route, body in service.bodies.items():
        row = _object(f"{route}_result", results.get(route, {}))
        reply = _object(f"{route}_reply", {"rows": list[row], "notes": list[str]})  # type: ignore[valid-type]
        types += [(route, "validation", TypeAdapter(body))]
        types += [(route, "serialization", TypeAdapter(reply))]
    schemas, shared = TypeAdapter.json_schemas(types, ref_template="#/components/schemas/{model}")  # type: ignore[arg-type]
    document.setdefault("components", {}).setdefault("schemas", {}).update(shared["$defs"])
    for route in service.bodies:
        operation = document["paths"][f"/{route}"]["post"]
        operation["requestBody"] = {"required": True} | _json(schemas[route, "validation"])
        operation["responses"]["200"] |= _json(schemas[route, "serialization"])
        operation["responses"] |= _REFUSALS
    return document


def _types(reply: Record) -> Record:
    [row] = reply["rows"]
    return {name: Any if value is None else type(value) | None for name, value in row.items()}


def _object(title: str, fields: Record) -> Any:
    return TypedDict(title, fields)  # type: ignore[operator]


def _json(schema: Record) -> Record:
    return {"content": {"application/json": {"schema": schema}}}
