"""`prudent fit`."""

from dataclasses import asdict
from typing import Annotated, Literal

from cyclopts import Parameter

from prudent.cli import console, options, summaries
from prudent.cli.options import (
    Cases,
    Censored,
    Column,
    Data,
    Encode,
    File,
    Ignore,
    Importance,
    Jobs,
    Json,
    Reading,
    Report,
    Scheduler,
    Seconds,
    Seed,
    Weight,
)

Outcome = Literal[
    "auto", "class", "real", "positive", "count", "proportion", "zero-inflated", "ordered"
]


def fit(
    data: Data,
    /,
    *,
    target: Annotated[list[str], Parameter(metavar="COL")],
    output: Annotated[File, Parameter(alias="-o")],
    costs: File | None = None,
    report: Report = None,
    importance: Importance = False,
    model: Annotated[list[str] | None, Parameter(metavar="NAME")] = None,
    max_columns: Annotated[int | None, Parameter(metavar="N")] = None,
    outcome: Annotated[Outcome, Parameter(metavar="KIND")] = "auto",
    order: Annotated[str | None, Parameter(metavar="A,B,C")] = None,
    monotone: Annotated[list[str] | None, Parameter(metavar="COL=WAY")] = None,
    encode: Encode = None,
    related: options.Related = None,
    entity: Column | None = None,
    within: Annotated[str | None, Parameter(metavar="DURATION")] = None,
    effort: Literal["quick", "default", "thorough"] = "default",
    unlabelled: options.Switch = False,
    censored: Censored = None,
    cause: Column | None = None,
    survived: Column | None = None,
    exposure: Column | None = None,
    count: Cases = None,
    action: Column | None = None,
    propensity: Column | None = None,
    ignore: Ignore = None,
    weight: Weight = None,
    time: Column | None = None,
    group: Column | None = None,
    time_limit: Seconds | None = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    verbose: options.Switch = False,
    json: Json = False,
    reading: Reading = options.AS_FOUND,
) -> None:
    """Fit a model to a table, and say how far to trust it.

    Parameters
    ----------
    target
        The column to predict. Repeat for several, such as default and loss.
    output
        Where to save the model.
    costs
        A TOML file of costs, which is saved with the model.
    model
        Use only this kind of model, such as linear, gp, tree or boosting. Repeat to blend several.
    max_columns
        With --model scorecard, the most columns that it may use. By default, 8.
    outcome
        What the target is, if not what it looks like.
    order
        The classes from lowest to highest, so that neighbours share strength.
    monotone
        A column that may act one way only: up or down, or the class that a higher value favours.
    entity
        For a log of events: the column that says whose they are. The target is then any(),
        count() or sum(COL).
    within
        With --entity and --time, how far ahead the target looks, such as 90d.
    effort
        How much time to spend on accuracy.
    cause
        A column of what ended each row, where a lifetime can end in several ways.
    unlabelled
        Learn from the rows with no target too, as far as held-out rows show that they help.
    survived
        A column of how long each row has lasted so far, which may be the target. Predictions
        start from there.
    exposure
        A column to which the mean is proportional, such as the years insured.
    action
        A column of what was done to each row, where that changes the outcome.
    propensity
        With --action, a column of the chance that each row had of the action that it got.
    time
        A column that orders the rows, so that the model is judged only on later ones.
    group
        A column whose groups are held out whole, so that the model is judged on new groups.
    time_limit
        Seconds. Members stop early or are left out to meet it.
    verbose
        Print the whole verdict.
    """
    flags = dict(locals())
    options.check_outputs(data, costs, *options.places_of(related), model=output, report=report)

    import prudent

    for name in "data", "target", "costs", "verbose", "json", "reading":
        del flags[name]
    policy = prudent.fit(data, target, costs, **flags, **asdict(reading))
    console.note(f"Saved the model to {output}.")
    if report:
        console.note(f"Wrote the report to {report}.")
    summaries.print_verdict(policy.verdict_, policy.notes_, json=json, verbose=verbose)
