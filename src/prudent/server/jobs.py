"""A request to predict or decide, read from its JSON body."""

import hashlib
import json
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Any

from prudent.errors import suggest
from prudent.server.fields import Fields, Record, RequestRows, checked_rows
from prudent.server.refusal import RequestError

SUMMARIES = ("interval", "quantiles", "above")
OPTIONS = {
    "predict": ("rows", *SUMMARIES),
    "decide": ("rows", "key", "what_if", "base_rate", *SUMMARIES),
    "explain": ("rows", "id", "key", "changeable", "versus"),
    "outcomes": ("rows",),
}
MAX_LEVELS, MAX_KEY = 200, 255


@dataclass(frozen=True)
class Job:
    """`summaries` are the arguments of `prediction_table`, and `base_rate` the classes' shares."""

    route: str
    rows: RequestRows
    summaries: dict[str, Any]
    base_rate: dict[str, float] | None
    key: str | None
    what_if: bool

    @classmethod
    def read(cls, route: str, body: Any, fields: Fields) -> "Job":
        body = checked_body(body, OPTIONS[route])
        summaries: dict[str, Any] = {}
        if "interval" in body:
            summaries["interval"] = _numbers([body["interval"]], "interval")[0]
        summaries |= {name: _numbers(body[name], name) for name in SUMMARIES[1:] if name in body}
        key, what_if, rates = body.get("key"), body.get("what_if", False), body.get("base_rate")
        if key is not None and not (isinstance(key, str) and 0 < len(key) <= MAX_KEY):
            raise RequestError(f'"key" is text of 1 to {MAX_KEY} characters.', "key")
        if not isinstance(what_if, bool):
            raise RequestError('"what_if" is true or false.', "what_if")
        if rates is not None:
            if not isinstance(rates, dict) or not rates:
                raise RequestError('"base_rate" is shares by class: {"bad": 0.1}.', "base_rate")
            _numbers(list(rates.values()), "base_rate")
        rows = fields.read(body.get("rows"))
        return cls(route, rows, summaries, rates, None if what_if else key, what_if)

    @property
    def recorded(self) -> bool:
        return self.route == "decide" and not self.what_if

    @property
    def batch(self) -> Hashable:
        """Equal for jobs whose rows can go through the model together."""
        options = repr((self.summaries, self.base_rate))
        return self.route, self.what_if, options, self.rows.layout or id(self)

    @property
    def digest(self) -> str:
        """Tells a retry from another request with the same key. Logs store it."""
        if self.key is None:
            return ""
        return hashlib.sha256(json.dumps(self.rows.records, sort_keys=True).encode()).hexdigest()


def checked_body(body: Any, known: Collection[str]) -> Record:
    """The body without its nulls. An unknown option is refused: a misspelt what_if takes a slot."""
    if not isinstance(body, dict):
        raise RequestError('The body should be a JSON object, such as {"rows": [{…}]}.')
    for name in body:
        if name not in known:
            raise RequestError(f"There is no option {name!r} here. {suggest(name, known)}", name)
    try:
        checked_rows([{name: value for name, value in body.items() if name != "rows"}])
    except RequestError as error:
        name = error.location[-1]
        raise RequestError(f"{name!r} holds an infinite number or broken text.", name) from None
    return {name: value for name, value in body.items() if value is not None}


def _numbers(values: Any, name: str) -> list[float]:
    if isinstance(values, list) and len(values) <= MAX_LEVELS:
        numbers = [v for v in values if isinstance(v, int | float) and not isinstance(v, bool)]
        if len(numbers) == len(values) and all(abs(number) < 1e300 for number in numbers):
            return [float(number) for number in numbers]
    wanted = f"a list of up to {MAX_LEVELS} numbers" if name in SUMMARIES[1:] else "a number"
    raise RequestError(f'"{name}" takes {wanted}.', name)
