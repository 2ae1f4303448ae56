"""The verdict on a table larger than memory, a batch at a time."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from prudent.data.scan import Scan, as_source
from prudent.decisions import Costs
from prudent.decisions.costs import as_costs
from prudent.estimators.adapter import as_predictor
from prudent.estimators.predictor import FitRecord
from prudent.formulas.conditions import Condition
from prudent.outcomes import Classes
from prudent.policy.policy import costs_of, model_of
from prudent.streaming.files import typing_for
from prudent.tables.decision_log import CENSORED, LoggedDecisions
from prudent.tables.frames import find_column, match_column

if TYPE_CHECKING:
    from prudent.evaluation.verdict import Verdict


def evaluate_file(
    model: object, source: Any, target: str, costs: Costs | None = None, **options: Any
) -> "Verdict":
    """The `Verdict` on a model or policy, from a table with known outcomes in `target`.

    `options` are those of `evaluate`, with `weight`, `group`, `time`, `count` and `propensity`
    given as column names, and `censored` as a formula.
    """
    from prudent.evaluation.review.files import columns_to_read
    from prudent.evaluation.verdict import evaluate_batches

    scan, fitted = Scan(as_source(source)), model_of(model)
    record = as_predictor(model).record()
    target, options = _as_logged(scan, record, target, options)
    target = find_column(target, scan.names)
    named = {
        key: find_column(options[key], scan.names)
        for key in ("weight", "group", "time", "count")
        if options.get(key)
    }
    costs = None if costs is None else as_costs(costs)
    stated = costs or costs_of(model)
    # The first batch cannot show what type the outcome is, but the model can.
    outcome = record.outcome.column(target)
    wanted, typed = columns_to_read(options, fitted, stated, scan.names, target)
    wanted += [*named.values(), *(stated.with_time(record.roles.time).wanted if stated else ())]
    roles = record.roles
    formula = options.get("censored") or roles.censored
    wanted += Condition(formula, "--censored").columns if formula else ()
    wanted += filter(None, [roles.count, roles.weight, roles.group, roles.time])
    if record.actions and roles.action and match_column(roles.action, scan.names):
        typed = [*typed, Classes(np.asarray(record.actions)).column(roles.action)]
    wanted += filter(None, [options.get("propensity") or roles.propensity])
    typing = typing_for(scan, fitted, wanted, outcome, *typed)
    # A typed frame names the model's columns as they were named at fit.
    known = record.schema.names if record.schema else []
    options |= {key: match_column(name, known) or name for key, name in named.items()}
    return evaluate_batches(
        model, partial(scan.frames, typing, "Evaluating"), target, costs, **options
    )


def _as_logged(
    scan: Scan, record: FitRecord, target: str, options: dict[str, Any]
) -> tuple[str, dict[str, Any]]:
    """The target and options, with what a log of `serve` says of its own columns."""
    log = scan.data.reader
    if not isinstance(log, LoggedDecisions):
        return target, options
    if log.overruled and not options.get("current"):
        options = options | {"current": log.done}
    if options.get("current") == log.done:
        # The service's limits held over a stream, so deciding afresh would give other advice.
        options = options | {"advised": log.advised}
    if not record.censored:
        return target, options
    # The log keeps the age at a decision apart from its end.
    target = log.target if match_column(target, [record.roles.survived or ""]) else target
    # Until an outcome is posted there is no such column, and no row for the formula to test.
    logged = CENSORED if CENSORED in scan.names else f"`{target}` < 0"
    return target, options | {"censored": options.get("censored") or logged}
