"""`prudent drift`."""

from typing import Annotated

from cyclopts import Parameter, validators

from prudent.cli import console, options, summaries
from prudent.cli.options import Column, Data, Ignore, Jobs, Json, ModelFile, Reading, Report

DRIFTED = 3
"""The exit code when there is drift."""

_COLUMNS_SHOWN = 20

Tolerance = Annotated[float, Parameter(metavar="H", validator=validators.Number(gte=0))]


def drift(
    model: ModelFile,
    data: Data,
    /,
    *,
    report: Report = None,
    reference: options.Place | None = None,
    time: Column | None = None,
    ignore: Ignore = None,
    tolerance: Tolerance = 0.15,
    related: options.Related = None,
    jobs: Jobs = None,
    json: Json = False,
    reading: Reading = options.AS_FOUND,
) -> None:
    """Say whether new rows differ from the training rows, and exit with 3 if so.

    Parameters
    ----------
    reference
        A table to compare with, in place of the model's summary of its training rows.
    time
        A column that always moves, and does not count. By default, the --time of the fit.
    tolerance
        The least change in a share of rows that matters, as Cohen's h: 0.15 is from 30% to 37%.
    """
    options.check_outputs(model, data, reference, report=report)
    saved = options.load_predictor(model)
    source = reading.open_cases(saved, data, related)

    from prudent import monitoring

    with options.using_cores(jobs, saved):
        found = monitoring.drift(
            saved,
            source,
            reference=reading.open_cases(saved, reference, related) if reference else None,
            time=time,
            ignore=ignore or (),
            tolerance=tolerance,
        )
    summaries.write_page(found, report)
    if json:
        console.print_json(found.to_dict())
    else:
        console.print_text(*found.sentences(), "", "The columns, worst first:")
        console.print_table(*found.table(_COLUMNS_SHOWN))
    if found.drifted:
        raise SystemExit(DRIFTED)
