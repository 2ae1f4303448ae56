"""`prudent evaluate`."""

from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from prudent.cli import console, options, summaries
from prudent.cli.options import (
    Cases,
    Censored,
    Column,
    Columns,
    Data,
    File,
    Importance,
    Jobs,
    Json,
    ModelFile,
    OtherCosts,
    Reading,
    Report,
    Scheduler,
    Seed,
    Verbatim,
    Weight,
)
from prudent.errors import PrudentError

if TYPE_CHECKING:
    from prudent.evaluation.verdict import Verdict


def evaluate(
    model: ModelFile,
    data: Data,
    /,
    *,
    costs: OtherCosts = None,
    related: options.Related = None,
    by: Columns | None = None,
    current: Column | None = None,
    against: File | None = None,
    output: Annotated[File | None, Parameter(alias="-o")] = None,
    report: Report = None,
    importance: Importance = False,
    target: Column | None = None,
    weight: Weight = None,
    count: Cases = None,
    censored: Censored = None,
    propensity: Column | None = None,
    time: Column | None = None,
    group: Column | None = None,
    seed: Seed = 0,
    scheduler: Scheduler = None,
    jobs: Jobs = None,
    json: Json = False,
    verbose: bool = False,
    verbatim: Verbatim = False,
    reading: Reading = options.AS_FOUND,
) -> None:
    """Judge a model and its decisions on fresh rows with known outcomes.

    Parameters
    ----------
    by
        Also give the figures of each group in this column. Can be repeated.
    current
        Compare with the decisions really made, which are in this column.
    against
        Compare with the model in this file.
    output
        With --current or --against, write the rows that would be treated differently here.
    target
        The column of outcomes, if it is not named as it was at fit.
    propensity
        For a model fitted with --action: the column of each row's chance of the action it got.
    time
        A column that orders the rows. Intervals then allow for neighbours being alike. By default,
        as at the fit.
    group
        A column of groups. Intervals then allow for a group's rows being alike. By default, as at
        the fit.
    verbose
        Also print the costs, every simpler rule, the sensitivities, and all tables for --by.
    """
    if output and (str(output) == "-" or not (current or against)):
        raise PrudentError("-o takes a file for the rows that differ from --current or --against.")
    options.check_outputs(
        model, data, costs, against, *options.places_of(related), table=output, report=report
    )
    saved = options.load_predictor(model, costs)
    source = reading.open_cases(saved, data, related, labelled=True)
    other = against and options.load_predictor(against, costs)

    from prudent.runtime.cluster import connected
    from prudent.streaming.evaluating import evaluate_file, regions_of_file, write_changes
    from prudent.tables.frames import find_column

    target = find_column(target or options.target_of(saved), source.names)
    with connected(scheduler), options.using_cores(jobs, saved):
        verdict = evaluate_file(
            saved,
            source,
            target,
            by=by,
            current=current,
            against=other,
            importance=importance or bool(report),
            seed=seed,
            weight=weight,
            group=group,
            time=time,
            count=count,
            censored=censored,
            propensity=propensity,
        )
        regions = regions_of_file(saved, source, target, seed) if report else None
    summaries.write_page(verdict, report, regions=regions)
    if output:
        written = write_changes(verdict.comparisons, source, output, verbatim=verbatim)
        summaries.note_written(written, output)
    summaries.print_verdict(verdict, [], json=json, verbose=verbose)
    if not json:
        _print_tables(verdict, verbose)


def _print_tables(verdict: "Verdict", verbose: bool) -> None:
    from prudent.evaluation.review import tables

    found = [table for each in verdict.claimed for table in tables.of_comparison(each)]
    found += [table for each in verdict.groups for table in tables.of_breakdown(each, verbose)]
    for table in found:
        console.print_text("", f"{table.title} (95% intervals):")
        console.print_table(table.header, table.rows)
