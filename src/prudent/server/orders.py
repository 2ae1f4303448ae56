"""A forecaster's order list, kept up with the stock file."""

import os
import threading
from dataclasses import dataclass

import pandas as pd

from prudent.errors import PrudentError
from prudent.forecasting import Forecaster
from prudent.numerics.arrays import Table
from prudent.phrases import listed
from prudent.server.bodies import Record
from prudent.server.fields import records
from prudent.server.uploads import appended
from prudent.stock.ordering import order
from prudent.tables import Source
from prudent.tables.frames import find_column
from prudent.tables.source import Batch


@dataclass(frozen=True)
class Stock:
    """The arguments of `prudent.order`, for a served forecaster. The stock is a file."""

    path: str | os.PathLike[str]
    costs: object
    future: Table = None


class OrderList:
    """The file is read again for each request, and ordered for again only if it has changed."""

    def __init__(self, forecaster: Forecaster, stock: Stock) -> None:
        if stock.future is None and (known := forecaster.panel_.known_columns):
            names = listed([repr(column.name) for column in known])
            raise PrudentError(
                f"The forecasts need {names} for the periods ahead. Give --sales, a file of the "
                "latest sales that has rows for those periods."
            )
        self._forecaster, self.stock, self._lock = forecaster, stock, threading.Lock()
        self._cells: pd.DataFrame | None = None
        self._current()

    def listed(self) -> Record:
        """The orders, each with the `columns` that name its item."""
        _, items, orders = self._current()
        record = self._forecaster.record()
        typed = record.schema.names if record.schema else []
        keys = [find_column(n, items.frame.columns) for n in record.columns or () if n not in typed]
        return {
            "rows": records(dict(items.frame[keys].items()) | dict(orders.items())),
            "columns": keys,
            "notes": orders.attrs["notes"],
            "verdict": orders.attrs["verdict"].sentences(),
        }

    def file(self, ending: str) -> bytes:
        """What `prudent order` writes."""
        source, items, orders = self._current()
        return appended(source, items.cells, orders, ending)

    def _current(self) -> tuple[Source, Batch, pd.DataFrame]:
        source = Source(self.stock.path)
        items = source.read()
        with self._lock:
            if self._cells is None or not items.cells.equals(self._cells):
                self._orders = order(
                    self._forecaster, items.frame, self.stock.costs, self.stock.future
                )
                self._cells = items.cells
            return source, items, self._orders
