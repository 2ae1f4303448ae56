"""`prudent serve`."""

from typing import Annotated

from cyclopts import Parameter

from prudent.cli import console, options
from prudent.cli.options import File, ModelFile, OtherCosts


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
    """
    saved = options.load_predictor(model, costs)

    from prudent import server
    from prudent.explanation.files import read_background
    from prudent.tables import Source

    server.serve(
        saved,
        host=host,
        port=port,
        log=log,
        period=period,
        expect=expect,
        background=background and read_background(saved, Source(background)),
        ready=lambda url: console.note(f"Serving {model} at {url} until Ctrl-C."),
    )
