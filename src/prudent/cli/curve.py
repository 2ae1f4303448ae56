"""`prudent curve`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from prudent.cli import console, options, summaries
from prudent.cli.options import Column, Columns, Count, Data, File, Json, Report, Seed, Share
from prudent.errors import PrudentError, TableError

if TYPE_CHECKING:
    from prudent.tables import Source

_MAX_NUMBERED_CLASSES = 12


def curve(
    data: Data,
    /,
    *,
    x: Columns,
    y: Column,
    at: Annotated[list[str] | None, Parameter(metavar="VALUE")] = None,
    interval: Share = 0.9,
    max_order: Count = 9,
    order: Annotated[int | None, Parameter(metavar="N")] = None,
    costs: File | None = None,
    report: Report = None,
    seed: Seed = 0,
    json: Json = False,
    reading: options.Reading = options.AS_FOUND,
) -> None:
    """Fit a curve to two columns, or draw the decision regions of two columns and a class.

    Parameters
    ----------
    x
        The column along the curve. Give it twice for decision regions.
    y
        The column to predict: numbers for a curve, classes for decision regions.
    at
        Predict at this value of x. Can be repeated.
    interval
        The share of new points that the band should hold.
    max_order
        The highest order of polynomial to try.
    order
        Fit the polynomial of this order, whatever predicts best.
    costs
        A TOML file of costs, for decision regions.
    """
    options.check_outputs(data, costs, report=report)
    source = reading.open(data)

    from prudent.tables.frames import find_column

    *across, up = names = [find_column(name, source.names) for name in (*x, y)]
    if len(across) > 2 or len(set(names)) < len(names):
        raise PrudentError("Give one --x or two, and a --y, each a different column.")
    if len(across) == 2:
        if at:
            raise PrudentError("--at is for a curve along one --x. Use `prudent fit` and predict.")
        if order is not None:
            raise PrudentError("--order is for a curve along one --x. Leave out one or the other.")

        _decision_regions(source, across, up, costs, report, seed, json=json)
        return
    if costs:
        raise PrudentError("--costs is for decision regions: give two --x and a class as --y.")

    from prudent.curves import fit_curve

    rows = source.read(only=names).frame
    result = fit_curve(
        rows[across], rows[[up]], max_order=max_order, order=order, interval=interval, seed=seed
    )
    try:
        points = result.predict(at) if at else None
    except TableError:
        kind = "dates, such as 2024-12-31" if result.x_column.kind == "date" else "numbers"
        raise PrudentError(f"--at takes {kind}, not {' and '.join(at or ())}.") from None
    summaries.write_page(result, report)
    if json:
        asked = [] if points is None else points.to_dict("records")
        console.print_json({"sentences": result.sentences(), **result.to_dict(), "at": asked})
        return
    console.print_text("On held-out points (a lower log score is better):")
    console.print_records(result.comparison.reset_index().to_dict("records"))
    console.print_text("", *result.sentences())
    if points is not None:
        console.print_text("")
        console.print_table([result.x_name, *points.columns[1:]], points.itertuples(index=False))


def _decision_regions(
    source: "Source",
    x: list[str],
    y: str,
    costs: Path | None,
    report: Path | None,
    seed: int,
    *,
    json: bool,
) -> None:
    classes = source.read(only=[y]).frame[y]
    if classes.dtype.kind in "iuf" and classes.nunique() > _MAX_NUMBERED_CLASSES:
        raise PrudentError(
            f"Decision regions need classes as --y, and {y!r} holds numbers. Give one --x "
            "for a curve, or use `prudent fit`."
        )

    from prudent import fit

    others = [name for name in source.names if name not in (*x, y)]
    policy = fit(source, y, costs, ignore=others, outcome="class", seed=seed, report=report)
    _how_modelled, *notes = policy.notes_
    summaries.print_verdict(policy.verdict_, notes, json=json)
    hint = "Add --report FILE.html to see the regions."
    console.note(f"Wrote the report to {report}." if report else hint)
