"""A cost as arithmetic on a row's columns, held in postfix order and evaluated on arrays."""

import operator
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from prudent.numerics.arrays import Floats

OUTCOME, QUANTITY = "outcome", "quantity"
CONSTANT, LINEAR, NONLINEAR = 0, 1, 2

# A comparison tests the sign of a difference, so that an undefined side stays undefined.
OPERATIONS: dict[str, tuple[int, Callable[..., Any]]] = {
    "+": (2, operator.add),
    "-": (2, operator.sub),
    "*": (2, operator.mul),
    "/": (2, operator.truediv),
    "**": (2, operator.pow),
    "min": (2, np.minimum),
    "max": (2, np.maximum),
    "negate": (1, operator.neg),
    "abs": (1, np.abs),
    "log": (1, np.log),
    "exp": (1, np.exp),
    "sqrt": (1, np.sqrt),
    "ceil": (1, np.ceil),
    ">": (1, lambda gap: np.heaviside(gap, 0.0)),
    ">=": (1, lambda gap: np.heaviside(gap, 1.0)),
    "<": (1, lambda gap: np.heaviside(-gap, 0.0)),
    "<=": (1, lambda gap: np.heaviside(-gap, 1.0)),
    "==": (1, lambda gap: 1.0 - np.abs(np.sign(gap))),
    "!=": (1, lambda gap: np.abs(np.sign(gap))),
}
COMPARISONS = (">", ">=", "<", "<=", "==", "!=")


class Step(NamedTuple):
    """An operation, a variable, or else a "number" or "column" with its value or name.

    A column with a `text` stands for 1 in the rows that hold that text, and 0 in the others.
    """

    kind: str
    value: float | str = ""
    text: str | None = None

    @property
    def key(self) -> str:
        """A column step's key among the arrays. No column that a formula names has a backtick."""
        return str(self.value) if self.text is None else f"{self.value}`{self.text}"


@dataclass(frozen=True)
class Formula:
    text: str
    steps: tuple[Step, ...]

    def __call__(self, columns: Mapping[str, Floats], **variables: Floats) -> Floats:
        """The values, broadcast over the arrays that are used. Undefined ones are not finite."""
        stack: list[Any] = []
        with np.errstate(all="ignore"):
            for step in self.steps:
                if step.kind == "number":
                    stack.append(np.float64(step.value))
                elif step.kind == "column":
                    stack.append(columns[step.key])
                elif step.kind in OPERATIONS:
                    count, function = OPERATIONS[step.kind]
                    stack[-count:] = [function(*stack[-count:])]
                else:
                    stack.append(variables[step.kind])
        return stack[0]

    @cached_property
    def inputs(self) -> tuple[Step, ...]:
        """The steps that read a column."""
        return tuple(dict.fromkeys(step for step in self.steps if step.kind == "column"))

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(str(step.value) for step in self.inputs))

    def uses(self, variable: str) -> bool:
        return Step(variable) in self.steps

    @cached_property
    def switches(self) -> tuple["Formula", ...]:
        """The switching functions, whose zeros are the jumps and kinks; innermost first."""
        found = []
        for kind, operands in self._operands():
            if kind in ("min", "max"):
                found.append((*operands[0], *operands[1], Step("-")))
            elif kind in ("abs", "log", "sqrt", "**", *COMPARISONS):
                found.append(operands[0])
        return tuple(Formula(self.text, steps) for steps in dict.fromkeys(found))

    def split(self, hidden: Collection[Step]) -> tuple["Formula", "Formula"] | None:
        """The least part through which alone it reads these steps, and itself with `outcome` there.

        None if every such part depends on the quantity.
        """
        parts = [part for _, operands in self._operands() for part in operands]
        for part in sorted(parts, key=len):
            steps: list[Step] = []
            for step in self.steps:
                steps.append(step)
                if tuple(steps[-len(part) :]) == part:
                    steps[-len(part) :] = [Step("part")]
            if Step(QUANTITY) not in part and set(hidden).isdisjoint(steps):
                rest = (Step(OUTCOME) if step.kind == "part" else step for step in steps)
                return Formula(self.text, part), Formula(self.text, tuple(rest))
        return None

    def linearity(self, variable: str) -> int:
        """Whether, between the zeros of its switches, it is CONSTANT, LINEAR or NONLINEAR."""
        stack: list[int] = []
        for kind, *_ in self.steps:
            if kind not in OPERATIONS:
                stack.append(LINEAR if kind == variable else CONSTANT)
                continue
            count = OPERATIONS[kind][0]
            parts = stack[-count:]
            if kind in COMPARISONS or not any(parts):
                result = CONSTANT
            elif kind == "*" or (kind == "/" and parts[1] == CONSTANT):
                result = min(sum(parts), NONLINEAR)
            else:
                result = (
                    max(parts) if kind in ("+", "-", "min", "max", "negate", "abs") else NONLINEAR
                )
            stack[-count:] = [result]
        return stack[0]

    def is_affine(self, steps: Collection[Step]) -> bool:
        """Whether it is one straight line in the value for which these steps stand."""
        own = Formula(self.text, tuple(Step("x") if step in steps else step for step in self.steps))
        return own.linearity("x") <= LINEAR and not any(each.uses("x") for each in own.switches)

    def _operands(self) -> Iterator[tuple[str, list[tuple[Step, ...]]]]:
        starts: list[int] = []
        for position, (kind, *_) in enumerate(self.steps):
            if kind not in OPERATIONS:
                starts.append(position)
                continue
            count = OPERATIONS[kind][0]
            bounds = [*starts[-count:], position]
            yield kind, [self.steps[bounds[i] : bounds[i + 1]] for i in range(count)]
            starts[-count:] = bounds[:1]
