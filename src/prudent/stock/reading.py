"""From a stock table and the costs' `[stock]` to each item's terms and stock, checked."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from prudent.decisions.stock_terms import StockTerms
from prudent.formulas.columns import read_columns, require, require_finite
from prudent.formulas.formula import Formula
from prudent.numerics.arrays import Floats
from prudent.stock.shelves import NEVER, TERMS, Shelves

MAX_PERIODS = 1000
_DEFAULTS = {"review": 1, "shelf_life": NEVER}
_LEAST_PERIODS = {"lead_time": 0, "review": 1, "shelf_life": 1}


def read_shelves(terms: StockTerms, stock: pd.DataFrame) -> Shelves:
    """An error names the first row at fault. A pack that is not stated is left at 0."""
    values = {
        key: _values([each], f"stock.{key}", stock)[:, 0] for key, each in terms.values.items()
    }
    on_hand = values.pop("on_hand", None)
    _check_terms(values, stock)
    items = np.zeros(len(stock), TERMS)
    for key, value in (_DEFAULTS | values | {"backorders": terms.backorders}).items():
        items[key] = np.rint(value) if key in _LEAST_PERIODS else value
    items["shelf_life"][items["shelf_life"] > MAX_PERIODS] = NEVER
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
    due = _values(terms.due, "stock.due", stock)
    require(due.min(axis=1, initial=0) >= 0, "a delivery in stock.due is negative.", stock)
    return Shelves.of(items, _by_age(terms, on_hand, items["shelf_life"], stock), due)


def _check_terms(values: dict[str, Floats], stock: pd.DataFrame) -> None:
    for key, value in values.items():
        require(value >= 0, f"stock.{key} is negative.", stock)
        if key in _LEAST_PERIODS:
            least = _LEAST_PERIODS[key]
            require(
                (np.abs(value - np.rint(value)) < 1e-9) & (value >= least),
                f"stock.{key} should be a whole number of the sales' periods, and at least "
                f"{least}. Round it up, or forecast by a shorter period.",
                stock,
            )
    for key in values.keys() & {"lead_time", "review"}:
        require(values[key] < MAX_PERIODS, f"stock.{key} is past {MAX_PERIODS:,} periods.", stock)
    if "pack" in values:
        require(values["pack"] > 0, "stock.pack is 0. It is 1 for what comes singly.", stock)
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


def _values(formulas: Sequence[Formula], where: str, stock: pd.DataFrame) -> Floats:
    """Shape (items, formulas)."""
    table = np.empty((len(stock), len(formulas)))
    for column, formula in zip(table.T, formulas, strict=True):
        column[:] = formula(read_columns(formula.inputs, stock, len(stock), where))
        require_finite(column, where, stock)
    return table
