"""`prudent order`."""

from dataclasses import replace
from typing import TYPE_CHECKING

from prudent.cli import console, options, summaries
from prudent.cli.forecast import AS_SAVED, Forecasting
from prudent.cli.options import Data, File, Json, Output, Reading, Report, Switch, Verbatim
from prudent.errors import PrudentError

if TYPE_CHECKING:
    import pandas as pd


def order(
    sales: Data,
    /,
    *,
    stock: File,
    costs: File,
    forecasting: Forecasting = AS_SAVED,
    output: Output = None,
    report: Report = None,
    verbose: Switch = False,
    verbatim: Verbatim = False,
    json: Json = False,
    reading: Reading = options.AS_FOUND,
) -> None:
    """Say what to order today, from a sales history and the stock on hand and on its way.

    Parameters
    ----------
    stock
        A table with a row for each item: its --series columns, and those that the costs read.
    costs
        A TOML file with a [stock] section.
    verbose
        Also print the costs in words, each simple rule, and how the sales were read.
    """
    piped = output is None or str(output) == "-"
    if json and piped:
        raise PrudentError("--json prints the verdict, so give the orders a file with -o.")
    forecasting.check_outputs(sales, stock, costs, table=output, report=report)

    from prudent.decisions import Costs
    from prudent.stock import ordering
    from prudent.tables.writing import appending

    # A sheet, or lines to skip, belong to the sales.
    stated, source = Costs.from_file(costs), replace(reading, sheet=None, skip=None).open(stock)
    items = source.read()
    needed = int(ordering.stock_of(items.frame, stated).protected.max())
    if forecasting.load is None:
        forecasting = replace(forecasting, horizon=max(forecasting.horizon or 0, needed))
    with forecasting.prepared(sales, reading) as prepared:
        orders = ordering.order(prepared.model, items.frame, stated, prepared.rows)
        verdict = orders.attrs["verdict"]
        summaries.write_page(verdict, report)
        with appending(source, output, verbatim=verbatim) as writer:
            writer.write(items.cells, orders)
    summaries.note_written(len(orders), output)
    notes = [*orders.attrs["notes"], *prepared.notes, *prepared.model.notes_]
    if json:
        console.print_json({"notes": notes, **verdict.to_dict()})
        return
    show = console.note if piped else console.print_text
    show(*_summary(orders), *verdict.sentences(), "", *notes)
    if verbose:
        show("", *verdict.details())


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
