"""A query built from named steps, and the quoting that keeps users' text as text."""

import re
from collections.abc import Iterable, Mapping
from typing import NoReturn

from prudent.errors import PrudentError

# PostgreSQL's limits are the tighter. It would cut a longer name short.
_MAX_STEPS, _MAX_NAME_BYTES = 1600, 63
_STEP = re.compile(r"\bv\d+\b")


def refuse(what: str, instead: str = "Use prudent decide or prudent serve.") -> NoReturn:
    raise PrudentError(f"SQL cannot hold {what}. {instead}")


def number(value: float) -> str:
    """Always with a point or an exponent, so that no division is of whole numbers."""
    return f"({float(value)!r})" if value < 0 else repr(abs(float(value)))


def text(value: str) -> str:
    return _quoted(value, "'")


def among(expression: str, values: Iterable[str]) -> str:
    return f"{expression} IN ({', '.join(map(text, sorted(values)))})"


def identifier(name: str) -> str:
    if not 0 < len(name.encode(errors="replace")) <= _MAX_NAME_BYTES:
        refuse(
            f"the name {name!r}, as PostgreSQL's have 1 to {_MAX_NAME_BYTES} bytes", "Rename it."
        )
    return _quoted(name, '"')


def column(name: str) -> str:
    """Without its table, SQLite would take the name of a missing column for text."""
    return f"cases.{identifier(name)}"


def case(branches: Iterable[tuple[str, str]], otherwise: str = "NULL") -> str:
    whens = "".join(f"\n      WHEN {test} THEN {value}" for test, value in branches)
    return f"CASE{whens}\n      ELSE {otherwise} END" if whens else otherwise


class Query:
    """Each step is a column, worked out in the first stage after the steps that it uses.

    Stages are materialised, or a database would write a step out again wherever it is used.

    Attributes
    ----------
    checks : conditions that a row must meet to get an answer
    """

    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._stages: dict[str, int] = {}
        self.checks: dict[str, None] = {}

    def read(self, expression: str) -> str:
        """The name of a step that reads the table. Its type is left as it is."""
        return self._step(expression, 0)

    def let(self, expression: str) -> str:
        """The name of a number that is worked out from other steps."""
        stage = max((self._stages.get(name, 0) for name in _STEP.findall(expression)), default=0)
        return self._step(f"CAST({expression} AS DOUBLE PRECISION)", stage + 1)

    def select(self, kept: Iterable[str], answers: Mapping[str, str]) -> str:
        """The whole query: these columns of the table, and then the answers by name."""
        outputs = {name: self.read(column(name)) for name in kept}
        valid = (
            self.let(case((f"NOT ({check})", "0") for check in self.checks))
            if self.checks
            else None
        )
        for name, answer in answers.items():
            outputs[name] = f"CASE WHEN {valid} IS NULL THEN {answer} END" if valid else answer
        self.read("0")  # A model that uses no column must still answer each row.
        stages, source = [], "cases"
        for stage in range(max(self._stages.values()) + 1):
            own = [
                f"{sql} AS {name}"
                for sql, name in self._names.items()
                if self._stages[name] == stage
            ]
            columns = ",\n    ".join(["*", *own] if stage else own)
            stages.append(
                f"stage{stage} AS MATERIALIZED (\n  SELECT\n    {columns}\n  FROM {source}\n)"
            )
            source = f"stage{stage}"
        columns = ",\n  ".join(f"{sql} AS {identifier(name)}" for name, sql in outputs.items())
        return f"WITH {', '.join(stages)}\nSELECT\n  {columns}\nFROM {source}\n"

    def _step(self, expression: str, stage: int) -> str:
        if expression not in self._names:
            if len(self._names) == _MAX_STEPS:
                refuse(f"a model of over {_MAX_STEPS:,} steps", "Use fewer columns or classes.")
            name = self._names[expression] = f"v{len(self._names) + 1}"
            self._stages[name] = stage
        return self._names[expression]


def _quoted(value: str, mark: str) -> str:
    if re.search("[\0\ud800-\udfff]", value):
        refuse(f"the text {value!r}, which has a NUL or is not Unicode", "Correct it.")
    return mark + value.replace(mark, 2 * mark) + mark
