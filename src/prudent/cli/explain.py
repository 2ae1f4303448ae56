"""`prudent explain`."""

import sys
from typing import Annotated

from cyclopts import Parameter

from prudent.cli import console, options, summaries
from prudent.cli.options import (
    Columns,
    Count,
    Data,
    Jobs,
    Json,
    ModelFile,
    OtherCosts,
    Output,
    Reading,
    Report,
    Seed,
    Verbatim,
)
from prudent.errors import PrudentError

_SHOWN_ROWS = 20


def explain(
    model: ModelFile,
    data: Data,
    /,
    *,
    changeable: Columns | None = None,
    versus: Annotated[str | None, Parameter(metavar="ACTION")] = None,
    costs: OtherCosts = None,
    output: Output = None,
    report: Report = None,
    background: options.Place | None = None,
    permutations: Count = 2,
    related: options.Related = None,
    as_of: options.AsOf = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    json: Json = False,
    verbatim: Verbatim = False,
    reading: Reading = options.AS_FOUND,
) -> None:
    """Give the reasons for each row's prediction or action.

    Parameters
    ----------
    changeable
        A column in which to seek the smallest change that alters the action. Can be repeated.
    versus
        Explain why rows did not get this action, and seek a change that would get it.
    background
        A table of rows to compare with, in place of the training rows that the model keeps.
    permutations
        Four times as many halve the error of the contributions, and take four times as long.
    """
    if json and str(output) == "-":
        raise PrudentError("--json prints the explanation, so give the rows a file with -o.")
    options.check_outputs(
        model, data, costs, background, *options.places_of(related), table=output, report=report
    )
    saved = options.load_predictor(model, costs)
    source = reading.open_cases(saved, data, related, as_of)

    from prudent.explanation.files import explain_file, write_explanation

    with options.using_cores(jobs, saved):
        explanation = explain_file(
            saved,
            source,
            background=reading.open_cases(saved, background, related) if background else None,
            changeable=changeable or (),
            versus=versus,
            permutations=permutations,
            seed=seed,
        )
    summaries.write_page(explanation, report)
    if output or not (json or sys.stdout.isatty()):
        write_explanation(explanation, source, output, verbatim=verbatim)
        summaries.note_written(len(explanation.value), output)
        console.note(explanation.overview(), *explanation.notes)
    elif not json:
        console.print_text(*explanation.sentences(_SHOWN_ROWS))
        if len(explanation.value) > _SHOWN_ROWS:
            console.note("To get every row, give -o FILE.")
    if json:
        console.print_json(explanation.to_dict())
