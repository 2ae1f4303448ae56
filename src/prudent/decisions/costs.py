"""The loss function: the cost of each action under each outcome."""

import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from prudent.decisions.sections import Action
from prudent.decisions.statement import (
    GUARANTEES,
    LIMITS,
    Statement,
    action_entries,
    check_name,
    check_number,
    check_table,
    read_actions,
    read_budget,
    read_quantity,
    read_risk,
    to_builtins,
)
from prudent.decisions.stock_terms import StockTerms
from prudent.decisions.wording import CostMatrix, cost_matrix, describe, describe_aims, variations
from prudent.distributions.checks import check_kind
from prudent.errors import CostsError, suggest
from prudent.formulas.columns import read_columns, require, require_finite
from prudent.formulas.formula import OUTCOME, QUANTITY, Formula, Step
from prudent.numerics.arrays import Floats, Ints, Labels, Table
from prudent.tables.column import as_numbers
from prudent.tables.frames import as_frame, find_column, match_column
from prudent.tables.labels import match_labels

_GRID_CLASSES = 12
_KEYS = (
    "actions",
    "quantity",
    "classes",
    "reject",
    "reject_below",
    "tests",
    "risk",
    "budget",
    "stock",
)
_SETTINGS = ("time", "sampled", "confidence", "targets", "calibrated_for")


@dataclass(init=False)
class Costs:
    """The cost of each action under each outcome, with any limits and prices of tests.

    Parameters
    ----------
    statement : dict or DataFrame
        A dict laid out like the costs file, or a matrix with a labelled row for each action and
        a labelled column for each class. If both axes hold the same labels, the one that holds
        the actions must be named "action".

    Examples
    --------
    >>> run, stop = {"cost": {"normal": 0, "worn": 20}}, {"cost": 1}
    >>> costs = Costs({"actions": {"run": run, "stop": stop}})
    >>> costs.actions, costs.labels
    (['run', 'stop'], ['normal', 'worn'])
    """

    statement: Statement

    def __init__(self, statement: Mapping[str, Any] | pd.DataFrame) -> None:
        if not isinstance(statement, Mapping | pd.DataFrame):
            raise CostsError(
                f"Costs are a dict or a labelled DataFrame, not a {type(statement).__name__}. "
                "To read a file, use Costs.from_file."
            )
        keys = *_KEYS, *_SETTINGS
        self.statement = check_table(to_builtins(statement), "The statement of costs", keys)
        stated = self.statement
        self.named = read_actions(stated)
        self.risk = read_risk(stated["risk"]) if "risk" in stated else None
        self.budget = read_budget(stated["budget"]) if "budget" in stated else None
        self.quantity = (
            read_quantity(stated["quantity"], self.risk, bool(self.budget))
            if "quantity" in stated
            else None
        )
        self.tests: dict[str, float] = {
            name: check_number(price, f"tests.{name}", 0)
            for name, price in check_table(stated.get("tests", {}), "tests").items()
        }
        self.stock = StockTerms.read(stated["stock"]) if "stock" in stated else None
        self.time = check_name(stated.get("time"), "time")
        self.sampled = check_number(stated.get("sampled", 1), "sampled", 1e-9, 1)
        self.confidence = check_number(stated.get("confidence", 0.95), "confidence", 0.5, 0.9999)
        self.guarantees = [each for action in self.named for each in action.guarantees]
        self.per = self._one_per()
        self._check_sections()
        self._check_budget()
        self.targets: list[str] = list(cast(list[str], stated.get("targets", [])))
        """The targets that formulas may name, if any does."""
        self.subject: Formula | None = None
        """What `outcome` stands for in the quantity's loss, if that names targets."""
        self.target_inputs = self._reading_targets(self._formulas)
        self._check_targets()

    @classmethod
    def from_file(cls, path: str | Path) -> "Costs":
        """Read a costs file, which is TOML."""
        check_kind("path", path, str | os.PathLike, "the path of a costs file")
        text = ""
        try:
            statement = tomllib.loads(text := Path(path).read_text(encoding="utf-8-sig"))
            if not statement:
                raise CostsError("the file is empty. State [actions], [quantity] or reject.")
            return cls(statement)
        except OSError as error:
            raise CostsError(f"Cannot read the costs file {path}: {error.strerror}.") from None
        except UnicodeDecodeError:
            raise CostsError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
        except CostsError as error:
            raise CostsError(f"{path}: {error}") from None
        except (ValueError, RecursionError) as error:
            # Quoted, the line shows what the eye misses, such as a no-break space.
            at = re.search(r"at line (\d+)", str(error))
            line = text.split("\n")[int(at[1]) - 1] if at else ""
            shown = f" in {line[:60]!r}" if line else ""
            raise CostsError(
                f"{path} is not valid TOML: {error}{shown}. Formulas, and names with spaces, go in "
                "straight quotes; numbers have a decimal point."
            ) from None

    @property
    def classes(self) -> list[str]:
        """The classes that are themselves actions, at a cost of 1 for each error."""
        classes = self.statement.get("classes", [])
        return classes if isinstance(classes, list) else []

    @cached_property
    def actions(self) -> list[str]:
        """The actions' names; none if the action is a quantity."""
        return [*self.classes, *(action.name for action in self.named)]

    @cached_property
    def labels(self) -> list[str]:
        """The classes that the costs name."""
        tables = [action.cost for action in self.named if isinstance(action.cost, dict)]
        return self.classes or list(tables[0] if tables else ())

    @cached_property
    def columns(self) -> list[str]:
        """The columns that the formulas use, other than targets."""
        return list(dict.fromkeys(str(step.value) for step in self.inputs))

    @property
    def wanted(self) -> list[str]:
        """The columns to read where a table has them: the formulas', and those of its groups."""
        return [*self.columns, *filter(None, (self.per, self.time))]

    @cached_property
    def inputs(self) -> list[Step]:
        """What the formulas read from those columns, for `read_columns`."""
        every = dict.fromkeys(step for part in self._formulas for step in part.inputs)
        return [step for step in every if step not in self.target_inputs]

    @cached_property
    def surcharges(self) -> Floats:
        """What is added to each action's cost when choosing, shape (actions,)."""
        return np.array([0.0] * len(self.classes) + [action.surcharge for action in self.named])

    def limits(self, rows: int) -> dict[str, int]:
        """The most that each limited action may take of this many rows."""
        slots = {action.name: action.slots(rows) for action in self.named}
        return {name: count for name, count in slots.items() if count is not None}

    def floors(self, rows: int) -> dict[str, int]:
        """The least that each action with a floor must take of this many rows."""
        return {each.name: each.least(rows) for each in self.named if each.least(1)}

    @cached_property
    def coupled(self) -> bool:
        """Whether a limit, a floor or a budget makes one row's choice depend on the others."""
        return bool(self.limits(1) or self.floors(1) or self.budget)

    def with_limits(
        self, limits: Mapping[str, int], *, floors: Mapping[str, int] | None = None
    ) -> "Costs":
        """These costs with the given counts, by action, in place of all their limits and floors.

        The counts, and any budget, hold over all the rows that are decided together.
        """
        statement = to_builtins(self.statement)
        statement.pop("sampled", None)
        statement.get("budget", {}).pop("per", None)
        entries = action_entries(statement)
        for entry in entries.values():
            for key in (*LIMITS, "per"):
                entry.pop(key, None)
        for key, counts in ("max_count", limits), ("min_count", floors or {}):
            for name, count in check_table(
                to_builtins(counts, "/limits"), "The limits", entries
            ).items():
                entries[name][key] = count
        return Costs(statement)

    @property
    def needs_calibrating(self) -> bool:
        return any(action.guarantees and not action.class_surcharge for action in self.named)

    def with_class_surcharges(self, by_action: Mapping[str, Mapping[str, float]]) -> "Costs":
        statement = to_builtins(self.statement)
        for name, surcharges in by_action.items():
            action_entries(statement)[name]["class_surcharge"] = surcharges
        return Costs(statement)

    def without_guarantees(self) -> "Costs":
        statement = to_builtins(self.statement)
        for entry, key in product(action_entries(statement).values(), GUARANTEES):
            entry.pop(key, None)
        return Costs(statement)

    def with_budget_times(self, factor: float) -> "Costs":
        if not self.budget:
            return self
        statement = to_builtins(self.statement)
        statement["budget"]["max"] *= factor
        return Costs(statement)

    def with_time(self, column: str | None) -> "Costs":
        """These costs with a model's time column, if they need one and name none themselves."""
        if self.time or not (self.per and column):
            return self
        return Costs({**self.statement, "time": column})

    def with_targets(self, names: Sequence[str]) -> "Costs":
        """These costs, with any of these names taken as a target and not as a column."""
        named = self.targets or any(match_column(name, names) for name in self.columns)
        if not named or list(names) == self.targets:
            return self
        return Costs({**self.statement, "targets": names})

    def names_targets(self, action: Action) -> bool:
        return bool(self._reading_targets(action.formulas))

    def single_formula(self, action: Action, labels: Labels | None) -> Formula:
        """An action's cost. In one that is by class, `outcome` becomes the class's place."""
        if not isinstance(action.cost, dict):
            return action.cost
        assert labels is not None
        steps, places = [Step("number", 0.0)], class_order(list(action.cost), labels, "A cost")
        for place, formula in zip(places, action.formulas, strict=True):
            test = Step(OUTCOME), Step("number", float(place)), Step("-"), Step("==")
            steps += [*formula.steps, *test, Step("*"), Step("+")]
        return Formula(action.name, tuple(steps))

    def without(self, *sections: str) -> "Costs":
        """These costs less some sections, such as "risk" or "budget"."""
        unwanted = check_table(dict.fromkeys(sections), "Costs.without", _KEYS)
        return Costs({key: part for key, part in self.statement.items() if key not in unwanted})

    def scaled(self, rows: int, among: int) -> "Costs":
        """These costs for a sample, with its proportion of the limits, floors and budget."""
        if not self.coupled or rows == among:
            return self
        if self.per:
            return Costs({**self.statement, "sampled": self.sampled * min(rows / among, 1)})
        limits = {name: -(-most * rows // among) for name, most in self.limits(among).items()}
        floors = {name: least * rows // among for name, least in self.floors(among).items()}
        return self.with_limits(limits, floors=floors).with_budget_times(rows / among)

    def for_outcome(self, labels: Sequence[Any] | Labels | None) -> "Costs":
        """These costs checked against the classes (None for a number), with defaults filled in."""
        if self.stock:
            raise CostsError(
                "[stock] is for stock that carries over, so it needs `prudent order` "
                "(prudent.order in Python). To decide each row alone, use [quantity]."
            )
        for each in self.guarantees:
            if labels is None or 0 not in match_labels(labels, [each.label]):
                known = suggest(each.label, () if labels is None else labels, "")
                raise CostsError(f"min_{each.measure} names no class: {each.label!r}. {known}")
        if labels is None:
            if self.labels or (self.named and "actions" not in self.statement):
                raise CostsError(
                    "These costs are for classes, but the outcome is a number. Use [quantity] or "
                    "formulas in outcome, or fit the target as classes."
                )
            complete = self.named or self.quantity
            return self if complete else Costs({**self.statement, "quantity": {"loss": "squared"}})
        if self.subject:
            return self
        if self.quantity or any(formula.uses(OUTCOME) for formula in self._formulas):
            raise CostsError(
                "These costs are for a numeric outcome, but the outcome is a class. Give each "
                f"action a cost by class, as in cost = {{ {labels[0]} = 0, ... }}, or fit the "
                "target as a number. For a column called outcome, write `outcome`."
            )
        if not self.classes and "actions" not in self.statement:
            return Costs({**self.statement, "classes": labels})
        if self.classes:
            class_order(self.classes, labels, "classes")
        for action in self.named:
            if isinstance(action.cost, dict):
                class_order(list(action.cost), labels, f"The cost of {action.name!r}")
        return self

    def describe(self) -> list[str]:
        """The costs read back in words, a sentence at a time."""
        if self.stock:
            return self.stock.describe() + describe_aims(None, self.budget)
        by_default = "actions" not in self.statement
        sentences = describe(self.named, self.quantity, self.tests, by_default)
        sure = f"is guaranteed, with {100 * self.confidence:g}% confidence."
        sentences += [f"{each.words} {sure}" for each in self.guarantees]
        return sentences + describe_aims(self.risk, self.budget)

    def as_matrix(self) -> CostMatrix | None:
        """The same as a grid, if the actions have a cost for each of a few classes."""
        if self.classes or not 0 < len(self.labels) <= _GRID_CLASSES:
            return None
        notes = describe([], None, self.tests, False) + describe_aims(self.risk, self.budget)
        return cost_matrix(self.named, self.labels, notes)

    def variations(self) -> list[tuple[str, "Costs"]]:
        """Each cost halved and then doubled, one at a time, with a description."""
        return [(words, Costs(statement)) for words, statement in variations(self.statement)]

    def matrix(self, outcome: Any, data: Table = None) -> Floats:
        """What every named action would have cost, given the outcomes: shape (rows, actions)."""
        cells = _one_column(outcome).rename("outcome")
        if self.quantity or not (self.classes or "actions" in self.statement):
            raise CostsError("These costs list no actions. See Costs.for_outcome.")
        columns = self._columns_as_seen(cells, data)
        result = np.empty((len(cells), len(self.actions)))
        if count := len(self.classes):
            result[:, :count] = positions(cells, self.classes, "class")[:, None] != range(count)
        for position, action in enumerate(self.named, count):
            values = result[:, position]
            if isinstance(action.cost, dict):
                codes = positions(cells, list(action.cost), "class")
                for code, formula in enumerate(action.cost.values()):
                    np.copyto(values, formula(columns), where=codes == code)
            elif action.cost.uses(OUTCOME):
                values[:] = action.cost(columns, outcome=as_numbers(cells))
            else:
                values[:] = action.cost(columns)
            require_finite(values, f"The cost of {action.name!r}", data)
        return result

    def realised(self, chosen: Any, outcome: Any, data: Table = None) -> Floats:
        """What the chosen actions or quantities cost, shape (rows,), without surcharges.

        Parameters
        ----------
        chosen, outcome : array-like of shape (rows,)
        data : table, optional
            The rows, if formulas use their columns.
        """
        chosen, outcome = _one_column(chosen), _one_column(outcome)
        if len(chosen) != len(outcome):
            raise CostsError(f"There are {len(chosen):,} choices but {len(outcome):,} outcomes.")
        if self.quantity:
            columns, loss = self._columns_as_seen(outcome, data), self.quantity.loss
            seen = {OUTCOME: as_numbers(outcome)} if (self.subject or loss).uses(OUTCOME) else {}
            seen = {OUTCOME: self.subject(columns, **seen)} if self.subject else seen
            values = loss(columns, quantity=as_numbers(chosen), **seen)
            return require_finite(values, f"The cost {loss.text!r}", data)
        if not self.classes and "actions" not in self.statement:
            known = list(outcome.dropna().unique())
            others = chosen[match_labels(chosen, [*known, "reject"]) < 0].dropna().unique()
            return self.for_outcome([*known, *others]).realised(chosen, outcome, data)
        actions = positions(chosen, self.actions, "action")
        return self.matrix(outcome, data)[np.arange(len(chosen)), actions]

    @cached_property
    def _formulas(self) -> list[Formula]:
        parts = self.quantity, *self.named, self.budget, self.stock
        return [formula for part in parts if part for formula in part.formulas]

    def _columns_as_seen(self, outcome: pd.Series, data: Table) -> dict[str, Floats]:
        """With any targets: the first is `outcome`, and a blank in another counts as 0."""
        columns = read_columns(self.inputs, data, len(outcome))
        for step in self.target_inputs:
            cells = outcome.rename(step.value)
            if not match_column(str(step.value), self.targets[:1]):
                frame = as_frame(data)
                cells = frame[find_column(str(step.value), frame.columns)]
            known = cells.notna().to_numpy()
            values = columns[step.key] = np.zeros(len(cells))
            values[known] = read_columns([step], cells[known].to_frame(), known.sum())[step.key]
        return columns

    def _reading_targets(self, formulas: list[Formula]) -> list[Step]:
        steps = dict.fromkeys(step for part in formulas for step in part.inputs)
        return [step for step in steps if match_column(str(step.value), self.targets)]

    def _check_targets(self) -> None:
        if not self.target_inputs:
            return
        quantity, known = self.quantity, self.budget.formulas if self.budget else []
        known += [*quantity.bounds.values(), *(quantity.slopes or ())] if quantity else []
        if early := self._reading_targets(known):
            raise CostsError(
                f"The target {early[0].value!r} is not known when a row is decided, so only a cost "
                "may name it: not a budget, a bound, under or over."
            )
        if self.classes or not (quantity or "actions" in self.statement):
            raise CostsError("Costs that name a target need [actions] or [quantity].")
        if quantity:
            if not (parts := quantity.loss.split([*self.target_inputs, Step(OUTCOME)])):
                raise CostsError(
                    "quantity.cost must read the targets through one amount, written the same "
                    'way each time, as in "max(claims * size - quantity, 0)". Or name actions.'
                )
            self.subject, self.quantity = parts[0], replace(quantity, loss=parts[1])

    def _one_per(self) -> str | None:
        """Groups are solved one at a time, so every limit needs the same ones."""
        found = {each.per for each in self.named if each.slots(1) is not None or each.least(1)}
        found |= {self.budget.per} if self.budget else set()
        if len(found) > 1:
            raise CostsError("Every limit, floor and budget needs the same per, or none has one.")
        if self.stock and any(found):
            raise CostsError("A budget for [stock] is for all of today's orders. Leave out per.")
        return found.pop() if found else None

    def _check_sections(self) -> None:
        stated = self.statement
        clashes = {
            "quantity": _KEYS[:5],
            "actions": ("classes", "reject_below"),
            "stock": _KEYS[:7],
        }
        for first, others in clashes.items():
            if first in stated and (clash := sorted(stated.keys() & set(others) - {first})):
                raise CostsError(f"The costs state both {first} and {clash[0]}. Keep one.")
        if "actions" in stated and not stated["actions"]:
            raise CostsError("[actions] is empty. Add a section such as [actions.approve].")
        if "classes" in stated and not self.classes:
            raise CostsError('classes should be a list of labels, such as ["good", "bad"].')
        if len(set(self.actions)) < len(self.actions):
            raise CostsError("A class and an action share a name. List them under [actions].")

        if self.guarantees and (self.tests or len(self.actions) < 2):
            raise CostsError("A guarantee needs another action to choose, and no [tests].")

    def _check_budget(self) -> None:
        use = self.budget.use if self.budget else None
        by_quantity = self.quantity or self.stock
        if use is not None and by_quantity and (isinstance(use, dict) or not use.uses(QUANTITY)):
            raise CostsError('budget.use should be a formula in quantity, as "price * quantity".')
        if use is not None and (self.classes or "actions" in self.statement):
            if not isinstance(use, dict) or not use:
                raise CostsError(
                    "With named actions, budget.use says what each action uses, as in "
                    f'use = {{ {self.actions[0]} = "price" }}.'
                )
            check_table(use, "budget.use", self.actions)


def as_costs(costs: Any) -> Costs:
    """Costs from whatever states them. None stands for the default loss."""
    if isinstance(costs, str | Path):
        return Costs.from_file(costs)
    return costs if isinstance(costs, Costs) else Costs({} if costs is None else costs)


def class_order(named: list[str], labels: Sequence[Any] | Labels, where: str) -> Ints:
    """Where each of the named classes is among the labels, which they must cover exactly."""
    texts = [str(label) for label in labels]
    if sorted(named) == sorted(texts) and len(set(texts)) == len(texts):
        return np.array([texts.index(name) for name in named])
    codes = match_labels(named, labels)
    missing = [label for code, label in enumerate(texts) if code not in codes]
    if (codes < 0).any():
        unknown = named[int(np.argmax(codes < 0))]
        transposed = " In a matrix, rows are actions and columns are classes."
        raise CostsError(
            f"{where} names the unknown class {unknown!r}. {suggest(unknown, missing or texts)}"
            + transposed * bool((codes < 0).all())
        )
    if missing:
        raise CostsError(f"{where} leaves out the class {missing[0]!r}. Add it.")
    if len(codes) > len(texts):
        twice = texts[int(np.bincount(codes).argmax())]
        raise CostsError(f"{where} names the class {twice!r} twice. Remove one.")
    return codes


def _one_column(values: Any) -> pd.Series:
    if np.ndim(values) > 1 and np.shape(values)[1:] != (1,):
        raise CostsError(f"Choices and outcomes are one column each, not shape {np.shape(values)}.")
    return pd.Series(np.ravel(values) if np.ndim(values) > 1 else values)


def positions(values: pd.Series, known: list[Any], kind: str) -> Ints:
    codes = match_labels(values, known)
    if (codes < 0).any():
        value = str(values.iloc[np.argmax(codes < 0)])
        problem = f"The costs know no {kind} {value!r}. {suggest(value, known)}"
        require(codes >= 0, problem, values.to_frame())
    return codes
