"""`prudent serve`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from prudent.cli import console, options
from prudent.cli.options import Columns, File, ModelFile, OtherCosts, Related
from prudent.errors import PrudentError

if TYPE_CHECKING:
    import pandas as pd


def serve(
    model: ModelFile,
    /,
    *,
    port: Annotated[int, Parameter(metavar="N")] = 8000,
    host: Annotated[str, Parameter(metavar="ADDRESS")] = "127.0.0.1",
    log: File | None = None,
    period: Annotated[str | None, Parameter(metavar="DURATION")] = None,
    expect: Annotated[int | None, Parameter(metavar="ROWS")] = None,
    costs: OtherCosts = None,
    background: File | None = None,
    keep: Columns | None = None,
    related: Related = None,
    stock: File | None = None,
    sales: File | None = None,
) -> None:
    """Predict, decide and explain over HTTP, and on one page.

    Parameters
    ----------
    port
        The port to listen on. 0 takes any that is free.
    host
        The address to listen on. Any but loopback needs a token in PRUDENT_TOKEN.
    log
        Keep every decision in this SQLite file, which evaluate and drift can read.
    period
        How often max_count starts afresh, such as 8h or 1d.
    expect
        How many rows arrive in a period, so that slots are kept for those that gain most.
    background
        A table of typical rows to explain against, in place of those that the model keeps.
    keep
        A field to log that neither the model nor the costs read. Can be repeated.
    stock
        For a forecaster: list the orders for this table of stock, by the [stock] of --costs.
    sales
        For a forecaster: its latest history, and the rows ahead that hold any known columns.
    """
    if stock and not costs:
        raise PrudentError("--stock needs --costs, a TOML file with a [stock] section.")
    saved = options.load_predictor(model, None if stock else costs)

    from prudent import server
    from prudent.explanation.files import read_background
    from prudent.related import parse_related
    from prudent.tables import Source

    future = _rows_ahead(saved, sales) if sales else None
    server.serve(
        saved,
        host=host,
        port=port,
        log=log,
        period=period,
        expect=expect,
        background=background and read_background(saved, Source(background)),
        keep=keep or (),
        related=parse_related(related),
        stock=server.Stock(stock, costs, future) if stock else None,
        ready=lambda url: console.note(f"Serving {model} at {url} until Ctrl-C."),
    )


def _rows_ahead(saved: object, sales: Path) -> "pd.DataFrame | None":
    """Gives the forecaster the sales as more history."""
    from prudent.forecasting import Forecaster
    from prudent.forecasting.reading.export import prepare
    from prudent.policy.policy import model_of
    from prudent.tables import Source

    if not isinstance(forecaster := model_of(saved), Forecaster):
        raise PrudentError("--sales needs a forecaster, as `prudent forecast --save` writes.")
    return prepare(forecaster, Source(sales).read(forecaster.schema_).frame).rows
