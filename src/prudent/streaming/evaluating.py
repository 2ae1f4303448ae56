"""The verdict on a table larger than memory, a batch at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from prudent.data import Dataset, Roles
from prudent.data.scan import Scan, as_source
from prudent.decisions import Costs
from prudent.decisions.costs import as_costs
from prudent.errors import PrudentError
from prudent.estimators.adapter import as_predictor
from prudent.evaluation.review.asked import asked_for
from prudent.evaluation.review.parts import Comparison
from prudent.evaluation.verdict.fresh import by_roles, fresh_verdict, propensity_among
from prudent.evaluation.verdict.result import Verdict
from prudent.formulas.conditions import Condition
from prudent.outcomes import Classes
from prudent.policy.policy import costs_of, model_of
from prudent.policy.regions import Regions, decision_regions, has_regions
from prudent.streaming.files import typing_for
from prudent.tables import Column, Source
from prudent.tables.decision_log import CENSORED, LoggedDecisions
from prudent.tables.frames import find_column, match_column
from prudent.tables.writing import Destination, appending


def evaluate_file(
    model: object,
    source: Any,
    target: str,
    costs: Costs | None = None,
    *,
    by: str | Sequence[str] | None = None,
    current: str | None = None,
    against: object = None,
    importance: bool = False,
    seed: int = 0,
    **options: str | None,
) -> Verdict:
    """The `Verdict` on a model or policy, from a table with known outcomes in `target`.

    The arguments are those of `evaluate`. `weight`, `group`, `time`, `count` and `propensity` name
    columns, and `censored` is a formula. They all default to those that the model was fitted with.
    """
    scan, predictor = Scan(as_source(source)), as_predictor(model)
    record, costs = predictor.record(), costs_of(model) if costs is None else as_costs(costs)
    roles, advised, fitted = replace(Roles(target), **options), None, record.roles  # type: ignore[arg-type]
    if isinstance(log := scan.data.reader, LoggedDecisions):
        current = current or (log.done if log.overruled else None)
        # The service's limits held over a stream, so deciding afresh would give other advice.
        advised = log.advised if current == log.done else None
        if record.censored:
            # The log keeps the age at a decision apart from its end.
            target = log.target if match_column(target, [fitted.survived or ""]) else target
            # Until an outcome is posted there is no such column, and no row for a formula to test.
            logged = CENSORED if CENSORED in scan.names else f"`{target}` < 0"
            roles = replace(roles, censored=roles.censored or logged)
    propensity = propensity_among(record, roles.propensity, scan.names)
    roles = replace(
        roles, target=(target := find_column(target, scan.names)), propensity=propensity
    )
    asked = asked_for(None, by, current=current, advised=advised)

    # The first batch cannot show what type a column is, but the models and the costs can.
    typed = [record.outcome.column(target)]
    typed += [record.others[name].column(name) for name in fitted.others]
    if record.actions and fitted.action:
        typed.append(Classes(np.asarray(record.actions)).column(fitted.action))
    if current and (actions := as_costs(costs).for_outcome(record.outcome.labels).actions):
        typed += [Column(name, "category", tuple(actions)) for name in (current, advised) if name]
    wanted = [fitted.count, fitted.weight, fitted.group, fitted.time, *roles.named.values()]
    wanted += [fitted.cause, *(name for _, name in asked)]
    if formula := roles.censored or fitted.censored:
        wanted += Condition(formula, "--censored").columns
    if against is not None:
        other = as_predictor(against).record()
        wanted += other.columns or ()
        typed += other.schema.columns if other.schema else ()
    for stated in filter(None, [costs, costs_of(against)]):
        wanted += stated.with_time(fitted.time).wanted
    typing = typing_for(scan, model_of(model), list(filter(None, wanted)), *typed)

    def read() -> Iterator[Dataset]:
        start = 0
        for frame in scan.frames(typing, "Evaluating"):
            try:
                yield by_roles(record, frame, roles, start=start)
            except PrudentError as error:
                where = f"Counting on from row {start:,}: " if start else ""
                raise type(error)(f"{where}{error}") from None
            start += len(frame)

    roles.among(scan.names)  # so that a misspelt name is matched against all the table's
    return fresh_verdict(predictor, read, costs, asked, against, importance, seed)


def write_changes(
    comparisons: Sequence[Comparison], source: Source, output: Destination, *, verbatim: bool
) -> int:
    """Write the source's rows that are treated differently, and say how many lines that made.

    Each gets `compared_with`, which is "current" or "against", then `before`, `after` and `saving`.
    """
    changes = pd.concat([each.to_frame().assign(compared_with=each.kind) for each in comparisons])
    changes = changes[["compared_with", "before", "after", "saving"]].sort_index(kind="stable")
    with appending(source, output, verbatim=verbatim) as writer:
        for cells in source.chunks():
            part = changes[changes.index.isin(cells.index)]
            writer.write(cells.loc[part.index], part)
    return len(changes)


def regions_of_file(model: object, source: Source, target: str, seed: int = 0) -> Regions | None:
    """The regions over the file's first batch; None for a model that has no plane to draw."""
    fitted, costs = model_of(model), costs_of(model)
    if not has_regions(fitted):
        return None
    wanted = [target, *(costs.wanted if costs else ())]
    rows = next(source.batches(as_predictor(fitted).record().schema, only=wanted)).frame
    return decision_regions(fitted, rows, rows[target], costs, seed=seed)
