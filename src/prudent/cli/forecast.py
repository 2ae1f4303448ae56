"""`prudent forecast`."""

from typing import Annotated

from cyclopts import Parameter

from prudent.cli import options, summaries
from prudent.cli.options import Columns, Data, File, Reading, Share, Switch
from prudent.cli.series import AS_SAVED, Forecasting


def forecast(
    data: Data,
    /,
    *,
    forecasting: Forecasting = AS_SAVED,
    total: Switch = False,
    by: Columns | None = None,
    costs: File | None = None,
    interval: Share = 0.9,
    quantile: Annotated[list[float] | None, Parameter(metavar="P")] = None,
    reading: Reading = options.AS_FOUND,
) -> None:
    """Forecast each series of a history and, given costs, say what to order.

    Parameters
    ----------
    total
        One row for each series, of its sum over the horizon.
    by
        One row for each combination of these columns, summed over all else. Can be repeated.
    costs
        A TOML file of costs, by which to order.
    interval
        The probability between lower and upper.
    quantile
        Also give the quantile at this level. Can be repeated.
    """
    forecasting.check_outputs(data, costs)
    stated = options.read_costs(costs)
    stated = None if stated is None else stated.for_outcome(None)
    priced, of_steps = stated.columns if stated else (), None if total or by else stated
    with forecasting.prepared(data, reading, priced, by or (), of_steps) as prepared:
        from prudent.forecasting.tables import tabulate
        from prudent.tables import write_table

        found = tabulate(
            prepared, stated, total=total, by=by or (), interval=interval, quantiles=quantile or ()
        )
        summaries.write_page(found, forecasting.report)
        write_table(found.table, forecasting.output, verbatim=forecasting.verbatim)
    summaries.note_written(len(found.table), forecasting.output)
    forecasting.show(found.verdict, found.notes)
