"""`prudent predict`."""

from functools import partial
from typing import Annotated

from cyclopts import Parameter

from prudent.cli import console, options, summaries
from prudent.cli.options import (
    Column,
    Data,
    File,
    Jobs,
    ModelFile,
    Output,
    Reading,
    Scheduler,
    Share,
    Switch,
    Verbatim,
)
from prudent.errors import PrudentError


def predict(
    model: ModelFile,
    data: Data,
    /,
    *,
    output: Output = None,
    interval: Share = 0.9,
    quantile: Annotated[list[float] | None, Parameter(metavar="P")] = None,
    above: Annotated[list[float] | None, Parameter(metavar="VALUE")] = None,
    conformal: File | None = None,
    conformal_by: Column | None = None,
    uncertainty: Switch = False,
    total: Switch = False,
    by: Column | None = None,
    verbatim: Verbatim = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    reading: Reading = options.AS_FOUND,
) -> None:
    """Append each row's predictive distribution.

    Parameters
    ----------
    interval
        The probability between lower and upper, and the coverage of --conformal.
    quantile
        Also give the quantile at this level. Can be repeated.
    above
        Also give the probability of exceeding this value. Can be repeated.
    conformal
        Add intervals or class sets with guaranteed coverage, learnt from these fresh known rows.
    conformal_by
        A column within each of whose values that guarantee is to hold.
    uncertainty
        Also split the uncertainty into noise and limited data, which more labels would shrink.
    total
        Give the distribution of the rows' sum instead; for classes, of how many are in each.
    by
        With --total, a column for each of whose values to give one.
    """
    if by and not total:
        raise PrudentError("--by groups the rows of a total. Add --total.")
    if total and (conformal or uncertainty):
        raise PrudentError("--conformal and --uncertainty are for single rows, not for --total.")
    if conformal_by and not conformal:
        raise PrudentError("--conformal-by needs --conformal FILE, with rows to calibrate on.")
    options.check_outputs(model, data, conformal, table=output)
    saved, source = options.load_predictor(model), reading.open(data)

    from prudent.policy.policy import model_of
    from prudent.runtime.cluster import connected

    fitted = model_of(saved)
    if uncertainty and not hasattr(fitted, "uncertainty"):
        raise PrudentError(f"--uncertainty needs a model that `prudent fit` wrote, not {model}.")

    if total:
        from prudent.tables import write_table
        from prudent.tables.terminal import for_reading, on_screen
        from prudent.totals.totals import total_file

        with connected(scheduler), options.using_cores(jobs, fitted):
            table = total_file(
                fitted, source, by, interval=interval, quantiles=quantile or (), above=above or ()
            )
        shown = for_reading(table, keys=bool(by)) if on_screen(output) else table
        write_table(shown, output, verbatim=verbatim)
        console.note(*table.attrs["notes"])
        return

    from prudent.streaming import predict_file
    from prudent.streaming.extras import conformal_from_file, extra_columns

    sets = None
    if conformal:
        known, target = reading.open(conformal), options.target_of(fitted)
        with options.using_cores(jobs, fitted):
            sets, notes = conformal_from_file(fitted, known, target, interval, conformal_by)
        console.note(*notes)
    extra = partial(extra_columns, sets, fitted if uncertainty else None)
    with connected(scheduler), options.using_cores(jobs, fitted), console.hiding_progress(output):
        tally = predict_file(
            fitted,
            source,
            output,
            interval=interval,
            quantiles=quantile or (),
            above=above or (),
            extra=extra if sets or uncertainty else None,
            columns=[conformal_by] if conformal_by else [],
            verbatim=verbatim,
        )
    summaries.note_tally(tally, output)
    if sets:
        console.note(sets.guarantee())
