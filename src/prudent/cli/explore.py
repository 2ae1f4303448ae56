"""`prudent explore`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from prudent.cli import console, options, summaries
from prudent.cli.options import Column, Count, Data, File, Ignore, Json, Reading, Report, Seed

if TYPE_CHECKING:
    from prudent.exploration import Exploration


def explore(
    data: Data,
    /,
    *,
    target: Column | None = None,
    output: Annotated[File | None, Parameter(alias="-o")] = None,
    report: Report = None,
    ignore: Ignore = None,
    clusters: Count | None = None,
    fill: options.Switch = False,
    encode: options.Encode = None,
    seed: Seed = 0,
    verbatim: options.Verbatim = False,
    json: Json = False,
    reading: Reading = options.AS_FOUND,
) -> None:
    """Summarise a table's columns, and find its clusters, principal components and outliers.

    Parameters
    ----------
    target
        A column to colour the plots by and rank the others against.
    output
        Write the rows to this file, each with its cluster, coordinates and novelty.
    clusters
        How many clusters to find. By default the data decide.
    fill
        Write the rows with their gaps filled, each with a 90% interval or a probability.
    """
    if fill and not (output or json):
        output = Path("-")
    options.check_outputs(data, table=output, report=report)
    source = reading.open(data)

    from prudent.blend.encoders import parse_encode
    from prudent.exploration import explore_file

    result = explore_file(
        source,
        target,
        output,
        ignore=ignore or (),
        clusters=clusters,
        seed=seed,
        verbatim=verbatim,
        fill=fill,
        encoders=parse_encode(encode, source.names) if encode else None,
    )
    summaries.note_written(len(result.rows), output)
    summaries.write_page(result, report)
    if str(output) == "-":
        console.note(*result.sentences())
    elif json:
        console.print_json(result.to_dict())
    else:
        _print_findings(result)


def _print_findings(result: "Exploration") -> None:
    columns = [
        [one.name, one.kind, f"{one.missing:.1%}" if one.missing else "", one.distinct, one.typical]
        for one in result.columns
    ]
    console.print_text("Columns:")
    console.print_table(["name", "type", "gaps", "values", "median (range), or commonest"], columns)
    if result.target and result.links:
        console.print_text("", f"The mutual information with {result.target}:")
        console.print_table(
            ["name", "nats"], ([one.column, one.information] for one in result.links)
        )
    if len(result.clusters) > 1:
        clusters = [
            [number, f"{one.share:.0%}", "; ".join(filter(None, [*one.traits, one.outcome]))]
            for number, one in enumerate(result.clusters)
        ]
        console.print_text("", "Clusters:")
        console.print_table(["cluster", "share", "what sets it apart"], clusters)
    console.print_text("", *result.sentences())
