"""`prudent forecast`."""

from typing import Annotated, Any, Literal

from cyclopts import Parameter

from prudent.cli import console, options, summaries
from prudent.cli.options import (
    Censored,
    Column,
    Columns,
    Count,
    Data,
    File,
    Ignore,
    Jobs,
    Json,
    Output,
    Reading,
    Report,
    Scheduler,
    Seed,
    Share,
    Switch,
    Verbatim,
)
from prudent.errors import PrudentError


def forecast(
    data: Data,
    /,
    *,
    target: Column | None = None,
    time: Column | None = None,
    series: Columns | None = None,
    horizon: Count | None = None,
    total: Switch = False,
    costs: File | None = None,
    censored: Censored = None,
    pretrained: Annotated[str | None, Parameter(metavar="MODEL")] = None,
    output: Output = None,
    report: Report = None,
    save: File | None = None,
    load: File | None = None,
    known: Columns | None = None,
    ignore: Ignore = None,
    frequency: Literal["hour", "day", "week", "month", "quarter", "year"] | None = None,
    season: Count | None = None,
    gaps: Literal["zero", "unknown"] | None = None,
    outcome: Literal["real", "positive", "count"] | None = None,
    interval: Share = 0.9,
    quantile: Annotated[list[float] | None, Parameter(metavar="P")] = None,
    verbatim: Verbatim = False,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    json: Json = False,
    reading: Reading = options.AS_FOUND,
) -> None:
    """Forecast each series of a history and, given costs, say what to order.

    Parameters
    ----------
    target
        The column to forecast.
    time
        The column of dates, or of period numbers.
    series
        A column that names the series, such as the shop or the item. Can be repeated.
    horizon
        How many periods ahead to forecast.
    total
        One row for each series, of its sum over the horizon.
    costs
        A TOML file of costs, by which to order.
    pretrained
        A Chronos model to add, such as amazon/chronos-2.
    save
        Save the forecaster, with its history, to this file.
    load
        A saved forecaster, to which the table is more history. It is not fitted again.
    known
        A column known ahead. By default, those filled in where the target is still to come.
    frequency
        Add the rows up by this period. By default it is detected.
    season
        The periods in a season, if not the calendar's.
    gaps
        What a period with no row means. By default it is detected, and a note says as what.
    outcome
        What the target is, if not what it looks like.
    interval
        The probability between lower and upper.
    quantile
        Also give the quantile at this level. Can be repeated.
    """
    if json and (output is None or str(output) == "-"):
        raise PrudentError("--json prints the verdict, so give the forecasts a file with -o.")
    options.check_outputs(data, costs, table=output, model=save, report=report)
    options.check_outputs(load, table=output, report=report)
    given = {"time": time, "series": series, "horizon": horizon, "known": known, "season": season}
    given |= {"pretrained": pretrained, "frequency": frequency, "gaps": gaps, "outcome": outcome}
    settings: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    for name, value in {"target": target, "time": time, "horizon": horizon}.items():
        if value is None and load is None:
            raise PrudentError(f"Give a value for --{name}, or a saved forecaster with --load.")
    stated, source = options.read_costs(costs), reading.open(data)

    from prudent import storage
    from prudent.forecasting import Forecaster, forecast_table
    from prudent.runtime.cluster import connected
    from prudent.tables import write_table

    model = storage.load(load) if load else Forecaster(**settings, random_state=seed)
    if not isinstance(model, Forecaster):
        raise PrudentError(f"{load} holds a {type(model).__name__}. Give a file that --save wrote.")
    for name, value in settings.items():
        if value != getattr(model, name):
            raise PrudentError(
                f"--{name} was settled at the fit. Leave it out, or leave out --load."
            )
    with connected(scheduler), options.using_cores(jobs):
        found = forecast_table(
            model.set_params(n_jobs=jobs or -1),
            source.read(model.schema_ if load else None, ignore=ignore or ()).frame,
            target,
            stated,
            total=total,
            censored=censored,
            ignore=ignore or (),
            interval=interval,
            quantiles=quantile or (),
        )
    if save:
        storage.save(model, save)
        console.note(f"Saved the forecaster to {save}.")
    summaries.write_page(found, report)
    write_table(found.table, output, verbatim=verbatim)
    summaries.note_written(len(found.table), output)
    if json:
        console.print_json({"notes": found.notes, **found.verdict.to_dict()})
    else:
        show = console.note if output is None or str(output) == "-" else console.print_text
        show(*found.verdict.sentences(), "", *found.notes)
