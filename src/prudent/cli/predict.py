"""`prudent predict`."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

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

if TYPE_CHECKING:
    from prudent.tables import Source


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
    """
    if conformal_by and not conformal:
        raise PrudentError("--conformal-by needs --conformal FILE, with rows to calibrate on.")
    options.check_outputs(model, data, conformal, table=output)
    fitted = options.model_in(options.load_predictor(model))
    source = reading.open(data)
    if uncertainty and not hasattr(fitted, "uncertainty"):
        raise PrudentError(f"--uncertainty needs a model that `prudent fit` wrote, not {model}.")

    from prudent.runtime.cluster import connected
    from prudent.streaming import predict_file

    sets = conformal and _calibrated(fitted, reading.open(conformal), interval, conformal_by)
    extra = partial(_extra_columns, sets, fitted if uncertainty else None)
    with connected(scheduler), console.hiding_progress(output):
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
            n_jobs=jobs or -1,
        )
    summaries.note_tally(tally, output)
    if sets:
        console.note(sets.guarantee())


def _calibrated(model: Any, source: "Source", level: float, by: str | None) -> Any:
    from prudent.data import Roles
    from prudent.evaluation.conformal import Conformal
    from prudent.fitting.training import with_target
    from prudent.tables.frames import find_column

    target = find_column(options.target_of(model), source.names)
    frame = source.read(model.schema_, only=[target, *([by] if by else [])]).frame
    rows, notes = with_target(frame, Roles(target))
    console.note(*notes)
    return Conformal(model, level, by=by).calibrate(rows, rows[target])


def _extra_columns(sets: Any, model: Any, rows: Any) -> Any:
    import pandas as pd

    parts = []
    if sets:
        names = {"lower": "conformal_lower", "upper": "conformal_upper", "size": "set_size"}
        parts.append(sets.predict(rows).rename(columns=names))
    if model is not None:
        parts.append(model.uncertainty(rows).add_prefix("uncertainty_"))
    return pd.concat([part.set_axis(rows.index) for part in parts], axis=1)
