"""`prudent predict`."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Annotated, TypeAlias

from cyclopts import Parameter

from prudent.cli import console, options, summaries
from prudent.cli.options import (
    Column,
    Data,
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
    import pandas as pd

    from prudent.estimators.predictor import Predictor
    from prudent.evaluation.conformal import Conformal
    from prudent.tables import Source

_Columns: TypeAlias = "Callable[[pd.DataFrame], pd.DataFrame]"


def predict(
    model: ModelFile,
    data: Data,
    /,
    *,
    output: Output = None,
    interval: Share = 0.9,
    quantile: Annotated[list[float] | None, Parameter(metavar="P")] = None,
    above: Annotated[list[float] | None, Parameter(metavar="VALUE")] = None,
    conformal: options.Place | None = None,
    conformal_by: Column | None = None,
    uncertainty: Switch = False,
    incidence: Annotated[list[float] | None, Parameter(metavar="TIME")] = None,
    total: Switch = False,
    by: options.Columns | None = None,
    related: options.Related = None,
    as_of: options.AsOf = None,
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
    incidence
        For a model fitted with --cause, also give the chance of having ended by this time, from
        each cause. Can be repeated.
    total
        Give the distribution of the rows' sum instead; for classes, of how many are in each.
    by
        With --total, a column for each of whose values to give one. Can be repeated.
    """
    if by and not total:
        raise PrudentError("--by groups the rows of a total. Add --total.")
    if total and (conformal or uncertainty or incidence):
        raise PrudentError(
            "--conformal, --uncertainty and --incidence are for single rows, not for --total."
        )
    if conformal_by and not conformal:
        raise PrudentError("--conformal-by needs --conformal FILE, with rows to calibrate on.")
    options.check_outputs(model, data, conformal, *options.places_of(related), table=output)
    saved = options.load_predictor(model)

    from prudent.estimators.adapter import as_predictor
    from prudent.policy.policy import model_of
    from prudent.refusals import refuse
    from prudent.runtime.cluster import connected

    fitted, record = model_of(saved), as_predictor(saved).record()
    refuse(conformal=bool(conformal), forecaster=record.reads_history)
    with connected(scheduler):
        source = reading.open_cases(saved, data, related, as_of)

    if total:
        from prudent.tables import write_table
        from prudent.tables.terminal import for_reading, on_screen
        from prudent.totals.totals import total_file

        with connected(scheduler), options.using_cores(jobs, fitted):
            table = total_file(
                fitted, source, by, interval=interval, quantiles=quantile or (), above=above or ()
            )
        shown = for_reading(table, keys=len(by or ())) if on_screen(output) else table
        write_table(shown, output, verbatim=verbatim)
        console.note(*table.attrs["notes"])
        return

    from prudent.streaming import predict_file

    sets = None
    parts: list[_Columns] = []
    if conformal:
        with options.using_cores(jobs, fitted):
            known = reading.open_cases(saved, conformal, related, labelled=True)
            sets = _calibrated(fitted, known, interval, conformal_by)
        parts.append(partial(_conformal, sets))
    if uncertainty:
        parts.append(partial(_uncertainty, as_predictor(fitted)))
    parts += [partial(_incidence, fitted, time) for time in dict.fromkeys(incidence or ())]
    with connected(scheduler), options.using_cores(jobs, fitted), console.hiding_progress(output):
        tally = predict_file(
            fitted,
            source,
            output,
            interval=interval,
            quantiles=quantile or (),
            above=above or (),
            extra=partial(_joined, parts) if parts else None,
            columns=[conformal_by] if conformal_by else [],
            verbatim=verbatim,
        )
    summaries.note_tally(tally, output)
    if sets:
        console.note(sets.guarantee())


def _calibrated(model: object, source: "Source", level: float, by: str | None) -> "Conformal":
    from prudent.data import Roles
    from prudent.estimators.adapter import as_predictor
    from prudent.evaluation.conformal import Conformal
    from prudent.models.base import Model

    assert isinstance(model, Model)  # a forecaster has been refused
    roles = Roles(options.target_of(model)).among(source.names)
    wanted = filter(None, [roles.target, by, as_predictor(model).record().roles.action])
    frame = source.read(model.schema_, only=list(wanted)).frame
    rows, notes = roles.with_target(frame)
    console.note(*notes)
    return Conformal(model, level, by=by).calibrate(rows, rows[roles.target])


def _conformal(sets: "Conformal", rows: "pd.DataFrame") -> "pd.DataFrame":
    def renamed(name: str) -> str:
        if name.startswith("in_"):
            return name
        return f"set_{name}" if name.startswith("size") else f"conformal_{name}"

    return sets.predict(rows).rename(columns=renamed)


def _uncertainty(model: "Predictor", rows: "pd.DataFrame") -> "pd.DataFrame":
    return model.uncertainty(rows).add_prefix("uncertainty_")


def _incidence(model: object, time: float, rows: "pd.DataFrame") -> "pd.DataFrame":
    from prudent.estimators.regressor import Regressor

    if not isinstance(model, Regressor):
        raise PrudentError("--incidence needs a model fitted with --cause and no --action.")
    return model.incidence(rows, time).add_prefix("p_").add_suffix(f"_by_{time:.12g}")


def _joined(parts: list[_Columns], rows: "pd.DataFrame") -> "pd.DataFrame":
    import pandas as pd

    return pd.concat([part(rows).set_axis(rows.index) for part in parts], axis=1)
