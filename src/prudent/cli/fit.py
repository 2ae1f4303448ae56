"""`prudent fit`."""

from typing import Annotated, Literal

from cyclopts import Parameter, validators

from prudent.cli import console, options, summaries
from prudent.cli.options import Data, File, Ignore, Json, Reading, Report, Scheduler, Seed

Outcome = Literal["auto", "class", "real", "positive", "count", "proportion", "zero-inflated"]


def fit(
    data: Data,
    /,
    *,
    target: str,
    output: Annotated[File, Parameter(alias="-o")],
    costs: File | None = None,
    report: Report = None,
    model: list[str] | None = None,
    outcome: Outcome = "auto",
    ignore: Ignore = None,
    weight: str | None = None,
    time: str | None = None,
    group: str | None = None,
    time_limit: Annotated[float | None, Parameter(validator=validators.Number(gt=0))] = None,
    seed: Seed = 0,
    jobs: Annotated[int | None, Parameter(validator=validators.Number(gt=0))] = None,
    scheduler: Scheduler = None,
    json: Json = False,
    reading: Reading = options.AS_FOUND,
) -> None:
    """Fit a model to a table, and say how far to trust it.

    Parameters
    ----------
    target
        The column to predict.
    output
        Where to save the model.
    costs
        A TOML file of costs, which is saved with the model.
    model
        Use only this kind of model, such as linear, tree or boosting. Repeat it to blend several.
    outcome
        What the target is, if not what it looks like.
    weight
        A column that counts how often each row occurs.
    time
        A column that orders the rows, so that the model is judged only on later ones.
    group
        A column whose groups are held out whole, so that the model is judged on new groups.
    time_limit
        Seconds after which no further member is started.
    jobs
        How many cores to use. By default, all.
    """
    options.check_outputs(data, costs, model=output, report=report)
    stated, source = options.read_costs(costs), reading.open(data)

    from prudent.numerics.cluster import connected
    from prudent.storage import save
    from prudent.workflows.training import Roles, train
    from prudent.workflows.verdict import held_out_verdict

    roles = Roles(target, tuple(ignore or ()), weight, group, time)
    with connected(scheduler):
        training = train(
            source,
            roles,
            stated,
            outcome=outcome,
            members=model,
            time_limit=time_limit,
            seed=seed,
            n_jobs=jobs or -1,
        )
    save(training.to_save(), output)
    console.note(f"Saved the model to {output}.")
    verdict = held_out_verdict(training.model, training.rows, stated, importance=bool(report))
    if report:
        regions = summaries.regions_of(training.model, training.rows, training.target, stated)
        summaries.write_page(verdict, report, regions=regions)
    summaries.say_verdict(verdict, training.notes, json=json)
