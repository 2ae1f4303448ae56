"""`prudent.fit`: all that the command of that name does."""

import os
from typing import Any

from prudent.data.scan import Scan
from prudent.decisions import Costs
from prudent.decisions.costs import as_costs
from prudent.evaluation.verdict import held_out_verdict
from prudent.policy.policy import Policy
from prudent.policy.regions import decision_regions, has_regions
from prudent.runtime.cluster import connected
from prudent.runtime.threads import limited_to
from prudent.storage import save
from prudent.tables import Source
from prudent.tables.atomic import as_path, check_writable, refuse_overwriting
from prudent.training.learning import Training, train
from prudent.training.options import Options


def fit(source: Any, target: str, costs: Any = None, **options: Any) -> Policy:
    """Fit the model that suits a table, and judge it and its decisions on held-out rows.

    Parameters
    ----------
    source : path, Source, frame or Dask DataFrame
        A file that is larger than memory is read in passes.
    target : str
        The column to predict.
    costs : path, Costs or mapping, optional
    **options
        The flags of `prudent fit`, with _ for -, as in `time="day"` or `time_limit=60`. Give a
        repeatable flag as a list; `monotone` and `encode` also take a dict. `output` saves the
        model, and `report` writes the page.

    Returns
    -------
    Policy
        Its `verdict_` is what the command prints, and its `model` is the fitted estimator.
    """
    chosen, stated = Options.of(options), None if costs is None else as_costs(costs)
    inputs = [as_path(path) for path in (source, costs) if isinstance(path, str | os.PathLike)]
    for path in map(as_path, filter(None, (chosen.output, chosen.report))):
        refuse_overwriting(path, *inputs)
        check_writable(path)
    with connected(chosen.scheduler):
        training = train(open_cases(source, chosen), target, stated, chosen)
    policy = Policy(training.model, stated)
    if chosen.output:
        save(policy if stated else training.model, chosen.output)
    with limited_to(chosen.jobs):
        _judge(policy, training, stated, chosen)
    return policy


def open_cases(source: Any, options: Options) -> Scan:
    """The table that has a row for each case."""
    if isinstance(source, str | os.PathLike):
        source = Source(source, options.reading)
    return Scan(source, options.jobs)


def _judge(policy: Policy, training: Training, costs: Costs | None, options: Options) -> None:
    model, rows, seed = training.model, training.rows, options.seed
    importance = options.importance or bool(options.report)
    verdict = held_out_verdict(model, rows, costs, importance=importance, seed=seed)
    policy.attach(verdict, training.notes)
    if options.report:
        from prudent.report import write_report

        regions = None
        if has_regions(model):
            regions = decision_regions(model, rows, training.target, costs, seed=seed)
        write_report(verdict, options.report, regions=regions)
