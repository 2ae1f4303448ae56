"""`prudent.fit`: all that the command of that name does."""

import os
from dataclasses import replace
from typing import Any

from prudent.data.scan import Scan
from prudent.decisions import Costs
from prudent.decisions.costs import as_costs
from prudent.decisions.guarantees import uncalibrated
from prudent.errors import warn
from prudent.estimators.provenance import Provenance
from prudent.evaluation.verdict import held_out_verdict
from prudent.policy.guarantees import with_guarantees
from prudent.policy.policy import Policy
from prudent.policy.regions import decision_regions, has_regions
from prudent.related import Prepared, prepare
from prudent.related.statement import as_related
from prudent.runtime.cluster import connected
from prudent.runtime.threads import limited_to
from prudent.storage import save
from prudent.tables import Source
from prudent.tables.atomic import as_path, check_writable, refuse_overwriting
from prudent.training.learning import Training, train
from prudent.training.options import Options, Path, Target


def fit(source: Any, target: Target, costs: Any = None, **options: Any) -> Policy:
    """Fit the model that suits a table, and judge it and its decisions on held-out rows.

    Parameters
    ----------
    source : path, Source, frame or Dask DataFrame
        A file that is larger than memory is read in passes.
    target : str or list of str
        The column to predict, or several, which are predicted jointly and which costs may name.
    costs : path, Costs or mapping, optional
    **options
        The flags of `prudent fit`, with _ for -, as in `time="day"` or `time_limit=60`. Give a
        repeatable flag as a list; `monotone` and `encode` also take a dict, and `related` a
        dict of `prudent.Related`. `output` saves the
        model, and `report` writes the page.

    Returns
    -------
    Policy
        Its `verdict_` is what the command prints, and its `model` is the fitted estimator.
    """
    chosen, stated = Options.of(options), None if costs is None else as_costs(costs)
    tables = [source, *(table.source for table in as_related(chosen.related).values())]
    inputs = [place for each in (*tables, costs) for place in _places(each)]
    for path in map(as_path, filter(None, (chosen.output, chosen.report))):
        refuse_overwriting(path, *inputs)
        check_writable(path)
    with connected(chosen.scheduler):
        policy, training = learn_policy(source, target, stated, chosen)
    if chosen.output:
        save_policy(policy, stated is not None, chosen.output, source)
    with limited_to(chosen.jobs):
        _judge(policy, training, stated, chosen)
    return policy


def prepare_cases(source: Any, target: Target, options: Options) -> Prepared[Any]:
    """The table that has a row for each case, with the summaries of any related tables."""
    if isinstance(source, str | os.PathLike):
        source = Source(source, options.reading)
    return prepare(
        source if isinstance(source, Source) else Scan(source).data,
        options.roles(target),
        related=options.related,
        entity=options.entity,
        within=options.within,
        seed=options.seed,
    )


def learn_policy(
    source: Any, target: Target, costs: Costs | None, options: Options
) -> tuple[Policy, Training]:
    cases, recorded = prepare_cases(source, target, options), options.recorded
    if options.outcome == "auto":
        options = replace(options, outcome=cases.outcome)
    training = train(Scan(cases.data, options.jobs), cases.roles, costs, options)
    model = training.model
    names = [model.roles_.target, *model.roles_.others]
    name = (
        names if names[1:] else (options.roles(target) if options.entity else model.roles_).target
    )
    provenance, latest = Provenance.of({"target": name, **recorded}, training.rows), None
    if options.entity and cases.recipe and cases.recipe.time:
        latest = str(training.rows[cases.recipe.time.name].max())
    model.provenance_ = replace(provenance, priced=costs is not None, latest=latest)
    for caveat in cases.caveats:
        model.notes_.append(caveat)
        warn(caveat)
    training.notes.extend(cases.notes)
    if costs is not None:
        costs = with_guarantees(uncalibrated(costs), model.record(), training.rows)
    return Policy(model, costs, recipe=cases.recipe), training


def save_policy(policy: Policy, priced: bool, output: Path, source: Any) -> None:
    """A policy that adds nothing to its model is saved as the model."""
    # The table shop.sqlite#orders is in the file shop.sqlite.
    places = [name for place in _places(source) for name in (place, place.rpartition("#")[0])]
    like = next((place for place in places if place and as_path(place).exists()), None)
    save(policy if priced or policy.recipe else policy.model, output, like=like)


def _places(table: object) -> list[str]:
    if isinstance(table, Source):
        return table.places
    return [os.fspath(table)] if isinstance(table, str | os.PathLike) else []


def _judge(policy: Policy, training: Training, costs: Costs | None, options: Options) -> None:
    model, rows, seed = training.model, training.rows, options.seed
    costs = policy.costs if costs and costs.guarantees else costs
    importance = options.importance or bool(options.report)
    verdict = held_out_verdict(model, rows, costs, importance=importance, seed=seed)
    policy.attach(verdict, training.notes)
    if options.report:
        from prudent.report import write_report

        regions = None
        if has_regions(model):
            regions = decision_regions(model, rows, training.target, costs, seed=seed)
        write_report(verdict, options.report, regions=regions)
