"""`prudent experiment`."""

from typing import Annotated

from cyclopts import Parameter

from prudent.cli import console, options
from prudent.cli.options import Cases, Column, Columns, Data, File, Json, Reading, Switch
from prudent.errors import PrudentError


def experiment(
    data: Data,
    /,
    *,
    target: Column,
    action: Column,
    count: Cases = None,
    costs: File | None = None,
    population: Annotated[float | None, Parameter(metavar="N")] = None,
    row_cost: Annotated[float | None, Parameter(metavar="X")] = None,
    control: Annotated[str | None, Parameter(metavar="ARM")] = None,
    split: Annotated[list[str] | None, Parameter(metavar="ARM=SHARE")] = None,
    before: Columns | None = None,
    rate_of: Annotated[str | None, Parameter(metavar="LABEL")] = None,
    lower_is_better: Switch = False,
    json: Json = False,
    reading: Reading = options.AS_FOUND,
) -> None:
    """Say whether to ship an arm of an A/B test, keep the present one, or keep testing.

    Parameters
    ----------
    target
        The outcome: a number, or one of two labels.
    action
        The column that says which arm each row got.
    costs
        A TOML file with an action for each arm, to compare the arms by their cost.
    population
        How many rows will get the chosen arm. By default a million, or ten times those tested.
    row_cost
        What one more row of the test costs. By default, 0.1% of the outcome's standard deviation.
    control
        The present arm. By default, one named like control or old, or the first in sorted order.
    split
        An arm's planned share, as in new=0.1. By default they are equal. Can be repeated.
    before
        A column that was fixed before the test, to narrow the intervals. Can be repeated.
    rate_of
        The label to count, where the target's are not yes and no.
    lower_is_better
        For an outcome such as churn or waiting time.
    """
    from prudent.experiments import analysis

    found = analysis.experiment(
        reading.open(data),
        target,
        action=action,
        count=count,
        costs=options.read_costs(costs),
        population=population,
        row_cost=row_cost,
        control=control,
        split=dict(map(_share, split or ())),
        before=before or (),
        rate_of=rate_of,
        lower_is_better=lower_is_better,
    )
    if json:
        console.print_json(found.to_dict())
    else:
        console.print_text(*found.sentences())


def _share(given: str) -> tuple[str, float]:
    arm, _, share = given.rpartition("=")
    try:
        return arm, float(share[:-1]) / 100 if share.endswith("%") else float(share)
    except ValueError:
        raise PrudentError(f"--split takes ARM=SHARE, as in new=0.1, not {given!r}.") from None
