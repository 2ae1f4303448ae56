"""From a stock table and the costs' `[stock]` to each item's terms and stock, checked."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from prudent.decisions import Costs
from prudent.decisions.stock_terms import StockTerms
from prudent.errors import CostsError, TableError
from prudent.formulas.columns import read_columns, require, require_finite
from prudent.formulas.formula import Formula
from prudent.numerics.arrays import Floats, Ints
from prudent.phrases import listed
from prudent.stock.shelves import NEVER, TERMS, UNLIMITED, Items, Shelves
from prudent.tables.frames import match_column

MAX_PERIODS = 1000
_MIN_PERIODS = {"lead_time": 0, "review": 1, "shelf_life": 1}
# What a key is where it is not stated, or its cell is blank. A pack of 0 is settled by the demand.
_DEFAULTS = {"review": 1, "shelf_life": NEVER, "maximum": UNLIMITED} | dict.fromkeys(
    ("pack", "minimum", "order_cost", "waste"), 0
)


@dataclass(frozen=True)
class Stock:
    """A stock table as the costs read it. `ages` and `due` are as for `Shelves.of`."""

    frame: pd.DataFrame
    costs: Costs
    items: Items
    ages: Floats
    due: Floats
    notes: list[str]

    @property
    def protected(self) -> Ints:
        """As for `Shelves`. The longest is the horizon that the orders need."""
        return self.items["lead_time"] + self.items["review"]

    def shelves(self, due_from: Ints) -> Shelves:
        """`due_from` is the step, from 0, at which each item's first delivery is due."""
        steps = due_from[:, None] + np.arange(self.due.shape[1])
        due = np.zeros((len(steps), steps.max(initial=-1) + 1))
        np.put_along_axis(due, steps, self.due, axis=1)
        return Shelves.of(self.items, self.ages, due)


def read_stock(stock: pd.DataFrame, costs: Costs) -> Stock:
    """An error names the first row at fault."""
    if (terms := costs.stock) is None:
        raise CostsError("Orders need costs with a [stock] section, which says how stock arrives.")
    if not len(stock):
        raise TableError("The stock table has no rows.")
    values = {
        key: _values([each], f"stock.{key}", stock, blanks=key in _DEFAULTS)[:, 0]
        for key, each in terms.values.items()
    }
    on_hand = values.pop("on_hand", None)
    _check_terms(values, stock)
    items = np.zeros(len(stock), TERMS)
    for key, value in (_DEFAULTS | values | {"backorders": terms.backorders}).items():
        filled = np.where(np.isnan(value), _DEFAULTS.get(key, 0), value)
        items[key] = np.rint(filled) if key in _MIN_PERIODS else filled
    items["shelf_life"][items["shelf_life"] > MAX_PERIODS] = NEVER
    _check_together(items, stock)
    due = _values(terms.due, "stock.due", stock, blanks=True)
    require(np.count_nonzero(due < 0, axis=1) == 0, "a delivery in stock.due is negative.", stock)
    counts = {key: np.isnan(each).sum() for key, each in (values | {"due": due.sum(1)}).items()}
    blank = listed([f"{key} ({count:,})" for key, count in counts.items() if count])
    notes = [f"Blank cells in the stock table, taken as no such term: {blank}."] if blank else []
    ages = _by_age(terms, on_hand, items["shelf_life"], stock)
    return Stock(stock, costs, items, ages, np.nan_to_num(due), notes)


def _check_together(items: Items, stock: pd.DataFrame) -> None:
    require(
        (items["holding"] > 0) | ((items["waste"] > 0) & (items["shelf_life"] < NEVER)),
        "neither holding nor waste costs anything, so no order would be too large.",
        stock,
    )
    require(
        items["fill_rate"] * items["review"] <= items["shelf_life"],
        "the fill rate cannot be met, as each delivery expires before the next one comes. "
        "Shorten stock.review, or lower stock.fill_rate.",
        stock,
    )


def _check_terms(values: dict[str, Floats], stock: pd.DataFrame) -> None:
    for key, value in values.items():
        require(~(value < 0), f"stock.{key} is negative.", stock)
        if key in _MIN_PERIODS:
            least = _MIN_PERIODS[key]
            require(
                ~((np.abs(value - np.rint(value)) > 1e-9) | (value < least)),
                f"stock.{key} should be a whole number of the sales' periods, and at least "
                f"{least}. Round it up, as in ceil(days / 7), or forecast by a shorter period.",
                stock,
            )
    for key in values.keys() & {"lead_time", "review"}:
        require(
            ~(values[key] >= MAX_PERIODS), f"stock.{key} is past {MAX_PERIODS:,} periods.", stock
        )
    if "pack" in values:
        require(values["pack"] != 0, "stock.pack is 0. It is 1 for what comes singly.", stock)
    if "fill_rate" in values:
        valid = (values["fill_rate"] > 0) & (values["fill_rate"] < 1)
        require(valid, "stock.fill_rate should be a share below 1, such as 0.95.", stock)


def _by_age(
    terms: StockTerms, on_hand: Floats | None, lives: Floats, stock: pd.DataFrame
) -> Floats:
    """The stock on hand, from the freshest: (items, ages)."""
    if on_hand is not None:
        require(
            (on_hand >= 0) | terms.backorders,
            "the stock on hand is negative. Count it again, or write on_hand = "
            f'"max({terms.values["on_hand"].text}, 0)". If it is owed to customers, add '
            "backorders = true.",
            stock,
        )
        if not terms.ages:
            return on_hand[:, None]
    ages = _values(terms.ages, "stock.ages", stock)
    require(ages.min(axis=1) >= 0, "a column of stock.ages is negative.", stock)
    past_its_life = ages * (np.arange(ages.shape[1]) >= lives[:, None])
    require(
        past_its_life.sum(axis=1) == 0, "stock.ages has stock older than its shelf life.", stock
    )
    if on_hand is not None:
        adds_up = np.isclose(ages.sum(axis=1), np.maximum(on_hand, 0))
        require(adds_up, "stock.ages does not add up to stock.on_hand.", stock)
        ages[:, 0] += np.minimum(on_hand, 0)
    return ages


def _values(
    formulas: Sequence[Formula], where: str, stock: pd.DataFrame, *, blanks: bool = False
) -> Floats:
    """Shape (items, formulas). With `blanks`, it is NaN where a formula reads an empty cell."""
    table = np.full((len(stock), len(formulas)), np.nan)
    for column, formula in zip(table.T, formulas, strict=True):
        filled = np.ones(len(stock), dtype=bool)
        for name in formula.columns if blanks else ():
            if found := match_column(name, stock.columns):
                filled &= stock[found].notna().to_numpy()
        rows = stock[filled]
        column[filled] = formula(read_columns(formula.inputs, rows, len(rows), where))
        require_finite(column[filled], where, rows)
    return table
