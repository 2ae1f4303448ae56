"""The options of `prudent.fit`, which are the flags of `prudent fit`."""

import csv
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self, TypeAlias

from prudent.data import Roles
from prudent.errors import PrudentError, suggest
from prudent.related import parse_related
from prudent.tables import Reading

Path: TypeAlias = str | os.PathLike[str]
Target: TypeAlias = str | Sequence[str]

_REPEATABLE = ("model", "monotone", "encode", "ignore", "category")
# These say where one run reads and writes, and how fast. A model does not record them.
_OF_THE_RUN = ("related", "query", "output", "report", "importance", "jobs", "scheduler")


@dataclass(frozen=True)
class Options:
    """Each field is a flag of the command, with its default."""

    output: Path | None = None
    report: Path | None = None
    importance: bool = False
    model: Sequence[Any] = ()
    max_columns: int | None = None
    outcome: str = "auto"
    order: Sequence[Any] = ()
    monotone: Sequence[str] = ()
    encode: Sequence[str] = ()
    related: Any = None
    entity: str | None = None
    within: str | None = None
    effort: str = "default"
    unlabelled: bool = False
    censored: str | None = None
    cause: str | None = None
    survived: str | None = None
    exposure: str | None = None
    count: str | None = None
    action: str | None = None
    propensity: str | None = None
    ignore: Sequence[str] = ()
    weight: str | None = None
    time: str | None = None
    group: str | None = None
    time_limit: float | None = None
    seed: int = 0
    jobs: int = -1
    scheduler: str | None = None
    query: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    skip: int | None = None
    encoding: str | None = None
    separator: str | None = None
    category: Sequence[str] = ()

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """None stands for the default, and one value for a list of one."""
        names = [field.name for field in fields(cls)]
        for name in given.keys() - names:
            raise PrudentError(f"fit has no option {name!r}. {suggest(name, names)}")
        stated = {name: value for name, value in given.items() if value is not None}
        for name in stated.keys() & {field.name for field in fields(Roles)} - {"ignore"}:
            if not isinstance(stated[name], str):
                what = "a formula in the columns" if name == "censored" else "a column's name"
                raise PrudentError(
                    f"{name} takes {what}, not a {type(stated[name]).__name__}. Add the values "
                    "to the table as a column, and name that."
                )
        for name in stated.keys() & _REPEATABLE:
            stated[name] = _as_tuple(stated[name])
        if isinstance(related := stated.get("related"), str | list | tuple):
            stated["related"] = parse_related(_as_tuple(related))
        order = stated.pop("order", ())
        if isinstance(order, str):
            order = next(csv.reader([order], skipinitialspace=True))
        return replace(cls(**stated), order=tuple(order))

    def roles(self, target: Target) -> Roles:
        if not (names := _as_tuple(target)):
            raise PrudentError("Name a target.")
        if self.entity and names[1:]:
            raise PrudentError("With --entity, give one target, such as count().")
        return Roles(names[0], others=names[1:], **self._fields_of(Roles))

    @property
    def reading(self) -> Reading:
        return Reading(**self._fields_of(Reading))

    @property
    def recorded(self) -> dict[str, Any]:
        """The options that decide what is learnt, where they are not the defaults."""
        defaults = vars(Options())
        return {
            name: value
            for name, value in vars(self).items()
            if name not in _OF_THE_RUN and value != defaults[name]
        }

    def _fields_of(self, kind: type) -> dict[str, Any]:
        names = {field.name for field in fields(kind)}
        return {name: value for name, value in vars(self).items() if name in names}


def _as_tuple(value: Any) -> tuple[Any, ...]:
    if isinstance(value, Mapping):
        return tuple(f"{name}={setting}" for name, setting in value.items())
    return tuple(value) if isinstance(value, list | tuple | set) else (value,)
