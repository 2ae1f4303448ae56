"""`prudent export`."""

from typing import Annotated

from cyclopts import Parameter

from prudent.cli import console
from prudent.cli.options import File, ModelFile, OtherCosts


def export(
    model: ModelFile,
    /,
    *,
    output: Annotated[File, Parameter(alias="-o")],
    costs: OtherCosts = None,
    keep: Annotated[list[str] | None, Parameter(metavar="COL")] = None,
    data: Annotated[str | None, Parameter(metavar="TABLE")] = None,
) -> None:
    """Write a scorecard, a linear model or a tree, with its costs, as one SQL query.

    Parameters
    ----------
    output
        Where to write the query. It reads a table named cases, in SQLite or PostgreSQL.
    keep
        A column of cases to give beside the answers, such as a key. Repeat for several.
    data
        The training table, if the query needs the rare levels that the model file conceals.
    """
    from prudent.errors import PrudentError
    from prudent.policy.policy import schema_for
    from prudent.sql.exporting import export_sql
    from prudent.storage import load
    from prudent.tables import read_table
    from prudent.tables.atomic import refuse_overwriting, replacing

    if output.suffix.lower() != ".sql":
        raise PrudentError(f"The query's file must end in .sql, and {output} does not.")
    refuse_overwriting(output, *(str(each) for each in (model, costs, data) if each))
    saved = load(model)
    rows = read_table(data, schema_for(saved, ())) if data else None
    query = export_sql(saved, costs, keep=keep or (), data=rows)
    with replacing(output) as temporary:
        temporary.write_bytes(query.encode())
    console.note(f"Wrote the query to {output}.")
