"""`prudent order`."""

from dataclasses import replace
from typing import TYPE_CHECKING

from prudent.cli import options, summaries
from prudent.cli.options import Data, File, Reading
from prudent.cli.series import AS_SAVED, Forecasting

if TYPE_CHECKING:
    import pandas as pd


def order(
    sales: Data,
    /,
    *,
    stock: File,
    costs: File,
    forecasting: Forecasting = AS_SAVED,
    reading: Reading = options.AS_FOUND,
) -> None:
    """Say what to order today, from a sales history and the stock on hand and on its way.

    Parameters
    ----------
    stock
        A table with a row for each item: its --series columns, and those that the costs read.
    costs
        A TOML file with a [stock] section.
    """
    forecasting.check_outputs(sales, stock, costs)

    from prudent.decisions import Costs
    from prudent.stock.ordering import order_for
    from prudent.stock.reading import read_stock
    from prudent.tables.writing import appending

    # A sheet, or lines to skip, belong to the sales.
    stated, source = Costs.from_file(costs), replace(reading, sheet=None, skip=None).open(stock)
    items = source.read()
    held = read_stock(items.frame, stated)
    needed = int(held.protected.max())
    if forecasting.load is None:
        forecasting = replace(forecasting, horizon=max(forecasting.horizon or 0, needed))
    with forecasting.prepared(sales, reading) as prepared:
        orders = order_for(prepared.model, held, prepared.rows)
        summaries.write_page(orders.attrs["verdict"], forecasting.report)
        with appending(source, forecasting.output, verbatim=forecasting.verbatim) as writer:
            writer.write(items.cells, orders)
    summaries.note_written(len(orders), forecasting.output)
    notes = [*orders.attrs["notes"], *prepared.notes, *prepared.model.notes_]
    forecasting.show(orders.attrs["verdict"], notes, *_summary(orders))


def _summary(orders: "pd.DataFrame") -> list[str]:
    ordered = orders["quantity"][orders["quantity"] > 0]
    lines = [
        f"Order {ordered.sum():,.10g} units, of {len(ordered):,} of the {len(orders):,} items."
    ]
    reasons = orders["status"][orders["status"] != "ok"].str.split("; ").explode().value_counts()
    if len(reasons):
        commonest = "; ".join(f"{reason} ({count:,})" for reason, count in reasons.head(5).items())
        lines.append(f"The status column marks: {commonest}.")
    return lines
