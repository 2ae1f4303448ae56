"""The columns that a review reads from a file, and the file of rows whose decisions differ."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from prudent.decisions import Costs
from prudent.decisions.costs import as_costs
from prudent.estimators.adapter import as_predictor
from prudent.evaluation.review.parts import Comparison
from prudent.policy.policy import costs_of
from prudent.tables import Column, Source
from prudent.tables.frames import match_column
from prudent.tables.writing import Destination, appending


def columns_to_read(
    options: dict[str, Any], fitted: object, costs: Costs | None, names: list[str], target: str
) -> tuple[list[str], list[Column]]:
    """For the `by`, `current` and `against` among the options: names, and the types known of some.

    A column that the table lacks is left for whatever reads it to report.
    """
    by, current, against = map(options.get, ("by", "current", "against"))
    record, rules = as_predictor(fitted).record(), [current, options.get("advised")]
    wanted = [*(by if isinstance(by, list | tuple) else [by]), *rules]
    typed: list[Column] = []
    if against is not None:
        other, other_costs = as_predictor(against).record(), costs_of(against)
        wanted += [*(other.columns or ()), *(other_costs.wanted if other_costs else ())]
        typed += other.schema.columns if other.schema else ()
    actions = as_costs(costs).for_outcome(record.outcome.labels).actions if current else []
    if actions:
        # An action may be spelt like a gap or a number.
        typed += [
            Column(name, "category", tuple(actions)) for name in rules if isinstance(name, str)
        ]
    own = [target, *(record.schema.names if record.schema else ()), record.roles.action or ""]
    by_name = {match_column(each.name, names): each for each in typed}
    extra = [each for name, each in by_name.items() if name and not match_column(name, own)]
    return [name for name in wanted if isinstance(name, str)], extra


def write_changes(
    comparisons: Sequence[Comparison],
    source: Source,
    output: Destination,
    *,
    verbatim: bool = False,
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
