"""`prudent evaluate`."""

from prudent.cli import options, summaries
from prudent.cli.options import (
    Column,
    Data,
    Importance,
    Json,
    ModelFile,
    OtherCosts,
    Reading,
    Report,
    Scheduler,
    Seed,
    Weight,
)


def evaluate(
    model: ModelFile,
    data: Data,
    /,
    *,
    costs: OtherCosts = None,
    report: Report = None,
    importance: Importance = False,
    target: Column | None = None,
    weight: Weight = None,
    time: Column | None = None,
    group: Column | None = None,
    seed: Seed = 0,
    scheduler: Scheduler = None,
    json: Json = False,
    reading: Reading = options.AS_FOUND,
) -> None:
    """Judge a model and its decisions on fresh rows with known outcomes.

    Parameters
    ----------
    target
        The column of outcomes, if it is not named as it was at fit.
    time
        A column that orders the rows. Intervals then allow for neighbours being alike.
    group
        A column of groups. Intervals then allow for a group's rows being alike.
    """
    options.check_outputs(model, data, costs, report=report)
    saved, source = options.load_predictor(model, costs), reading.open(data)

    from prudent.runtime.cluster import connected
    from prudent.streaming import evaluate_file
    from prudent.streaming.regions import regions_of_file
    from prudent.tables.frames import find_column

    target = find_column(target or options.target_of(options.model_in(saved)), source.names)
    roles = {"weight": weight, "group": group, "time": time}
    with connected(scheduler):
        verdict = evaluate_file(
            saved, source, target, None, **roles, importance=importance or bool(report), seed=seed
        )
    regions = regions_of_file(saved, source, target, seed) if report else None
    summaries.write_page(verdict, report, regions=regions)
    summaries.print_verdict(verdict, [], json=json)
