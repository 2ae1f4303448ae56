"""The `[stock]` section of a statement of costs."""

from dataclasses import dataclass
from typing import Any

from prudent.decisions.statement import check_name, check_table, read_formula
from prudent.errors import CostsError
from prudent.formulas.formula import Formula
from prudent.phrases import listed

_LISTS = ("due", "ages")
_VALUES = (
    *("on_hand", "lead_time", "review", "holding", "shortage", "fill_rate"),
    *("pack", "minimum", "maximum", "order_cost", "shelf_life", "waste"),
)
_WORDS = {
    "lead_time": "the lead time is {}",
    "review": "the periods between orders are {}",
    "holding": "a unit left at the end of a period costs {}",
    "shortage": "a unit short costs {}",
    "fill_rate": "the share of demand to serve from the shelf is {}",
    "pack": "a pack holds {}",
    "minimum": "the least order is {}",
    "maximum": "the largest order is {}",
    "order_cost": "an order costs {}",
    "shelf_life": "the shelf life is {}",
    "waste": "a unit that expires costs {}",
}


@dataclass(frozen=True)
class StockTerms:
    """How items are supplied and what their stock costs, as formulas in the stock table's columns.

    Attributes
    ----------
    values : the formula of each key that was stated
    due : what arrives at the start of the next period, of the one after, and so on
    due_on : a column of dates, if the first of `due` arrives then and not in the next period
    ages : the stock on hand by age, from that with all its shelf life left
    backorders : whether unmet demand waits. Otherwise it is lost.
    """

    values: dict[str, Formula]
    due: list[Formula]
    due_on: str | None
    ages: list[Formula]
    backorders: bool

    @classmethod
    def read(cls, entry: Any) -> "StockTerms":
        check_table(entry, "stock", (*_VALUES, *_LISTS, "due_on", "backorders"))
        _check_keys(entry)
        values = {key: read_formula(entry[key], f"stock.{key}") for key in _VALUES if key in entry}
        due, ages = (_formulas(entry.get(key, []), f"stock.{key}") for key in _LISTS)
        due_on = check_name(entry.get("due_on"), "stock.due_on")
        return cls(values, due, due_on, ages, entry.get("backorders", False))

    @property
    def formulas(self) -> list[Formula]:
        return [*self.values.values(), *self.due, *self.ages]

    def describe(self) -> list[str]:
        stated = [key for key in _WORDS if key in self.values]
        terms = listed([_WORDS[key].format(self.values[key].text) for key in stated])
        unmet = "waits for the next delivery" if self.backorders else "is lost"
        return [f"For each item, {terms}.", f"Demand that the shelf cannot serve {unmet}."]


def _check_keys(entry: dict[str, Any]) -> None:
    if "on_hand" not in entry and "ages" not in entry:
        raise CostsError('[stock] needs the stock on the shelf, as in on_hand = "on_hand".')
    if "lead_time" not in entry:
        raise CostsError("[stock] needs lead_time, in periods. It is 0 if an order comes at once.")
    if "holding" not in entry and "waste" not in entry:
        raise CostsError("[stock] needs holding, the cost of a unit left at the end of a period.")
    if ("shortage" in entry) == ("fill_rate" in entry):
        raise CostsError(
            "[stock] needs one of shortage, the cost of a unit short, and fill_rate, the share of "
            "demand to serve from the shelf."
        )
    for key in "waste", "ages":
        if key in entry and "shelf_life" not in entry:
            raise CostsError(f"stock.{key} needs shelf_life, the periods for which a unit keeps.")
    if not isinstance(entry.get("backorders", False), bool):
        raise CostsError("stock.backorders should be true or false, without quotes.")


def _formulas(stated: Any, where: str) -> list[Formula]:
    return [
        read_formula(each, where) for each in (stated if isinstance(stated, list) else [stated])
    ]
