"""`prudent evaluate`."""

from prudent.cli import options, summaries
from prudent.cli.options import Data, File, Json, ModelFile, Reading, Report, Scheduler, Seed


def evaluate(
    model: ModelFile,
    data: Data,
    /,
    *,
    costs: File | None = None,
    report: Report = None,
    target: str | None = None,
    weight: str | None = None,
    time: str | None = None,
    group: str | None = None,
    seed: Seed = 0,
    scheduler: Scheduler = None,
    json: Json = False,
    reading: Reading = options.AS_FOUND,
) -> None:
    """Judge a model and its decisions on fresh rows with known outcomes.

    Parameters
    ----------
    costs
        A TOML file of costs, in place of any that were saved with the model.
    target
        The column of outcomes, if it is not named as it was at fit.
    weight
        A column that counts how often each row occurs.
    time
        A column that orders the rows. Intervals then allow for neighbours being alike.
    group
        A column of groups. Intervals then allow for a group's rows being alike.
    """
    options.check_outputs(model, data, costs, report=report)
    saved = options.load_predictor(model, costs)
    fitted, stated = options.model_in(saved), getattr(saved, "costs", None)
    source = reading.open(data)

    from prudent.numerics.cluster import connected
    from prudent.workflows.streaming import evaluate_file
    from prudent.workflows.training import Roles

    roles = Roles(target or options.target_of(fitted), (), weight, group, time).among(source.names)
    with connected(scheduler):
        verdict = evaluate_file(
            saved,
            source,
            roles.target,
            weight=roles.weight,
            group=roles.group,
            time=roles.time,
            importance=bool(report),
            seed=seed,
        )
    if report:
        wanted = [roles.target, *(stated.columns if stated else ())]
        rows = next(source.batches(fitted.schema_, only=wanted)).frame
        regions = summaries.regions_of(fitted, rows, rows[roles.target], stated)
        summaries.write_page(verdict, report, regions=regions)
    summaries.say_verdict(verdict, [], json=json)
