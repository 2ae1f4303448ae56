"""Each group's actions, cost, errors and calibration."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from prudent.evaluation.review.pairing import Pairing
from prudent.evaluation.review.partition import Measure, Partition, clearest
from prudent.evaluation.review.parts import Breakdown, EventCheck, Group
from prudent.evaluation.review.rows import KeptRows
from prudent.validation.estimates import Estimate, miscalibrated

_MAX_ACTIONS = 12
_MAX_VALUES = 30  # up to this many different numbers, such as hours or grades, each make a group


def breakdown(by: pd.Series, kept: KeptRows, paired: Sequence[Pairing]) -> Breakdown:
    partition = Partition.of(by, kept.rows, _MAX_VALUES)
    actions, single = _actions(kept), _single_measures(kept)
    of_class = {str(kept.sample.classes.labels[c]): kept["class"].values == c for c in kept.classes}
    missed = {
        label: single["error_rate"].where(rows)._replace(name=f"the error rate on class '{label}'")
        for label, rows in of_class.items()
    }

    def by_group(measures: Mapping[str, Measure]) -> list[dict[str, Estimate]]:
        found = {name: partition.estimates(measure) for name, measure in measures.items()}
        places = range(len(partition.names))
        return [{name: each[at] for name, each in found.items() if at in each} for at in places]

    mixes, singles, misses = by_group(actions), by_group(single), by_group(missed)
    changes = by_group({each.kind: each.changed for each in paired})
    savings = by_group({each.kind: each.saving for each in paired})
    mixes_by_class = {
        label: by_group({name: share.where(rows) for name, share in actions.items()})
        for label, rows in (of_class.items() if kept.stated else ())
    }
    checks = list(_calibration(partition, kept))
    groups = tuple(
        Group(
            name=name,
            rows=partition.rows[partition.members[at]].size,
            actions=mixes[at],
            actions_by_class={label: mix[at] for label, mix in mixes_by_class.items() if mix[at]},
            missed=misses[at],
            calibration=tuple(each[at] for each in checks),
            changed=changes[at],
            saving=savings[at],
            **singles[at],
        )
        for at, name in enumerate(partition.names)
    )

    def named(*names: str) -> list[Measure]:
        return [single[name] for name in names if name in single]

    # With costs, nobody acts on the likeliest class.
    errors = named("absolute_error") + (
        [] if kept.stated else [*named("error_rate"), *missed.values()]
    )
    families = [[*actions.values(), *named("quantity")], _cost_or_profit(kept), errors]
    families += [[each.saving] for each in paired]
    tests = len(groups) * sum(map(len, families))
    contrasts = (
        clearest((found for measure in family for found in partition.contrasts(measure)), tests)
        for family in families
    )
    return Breakdown(partition.column, groups, tuple(filter(None, contrasts)))


def _cost_or_profit(kept: KeptRows) -> list[Measure]:
    if not kept.stated:
        return []
    cost = Measure.of("the cost a row", kept["cost"])
    profit = cost._replace(name="the profit a row", values=-cost.values)
    return [profit if kept.rows.mean(cost.values) < 0 else cost]


def _actions(kept: KeptRows) -> dict[str, Measure]:
    """Whether each row got each of the commonest actions, in the order of the costs."""
    if not (names := kept.costs.actions):
        return {}
    codes = kept["chosen"].values.astype(np.intp)
    uses = np.bincount(codes, kept.rows.weights, len(names))
    verb = "given" if kept.stated else "predicted"
    return {
        names[at]: Measure(f"the share {verb} '{names[at]}'", (codes == at).astype(float), True)
        for at in np.sort(np.argsort(-uses, kind="stable")[:_MAX_ACTIONS])
    }


def _single_measures(kept: KeptRows) -> dict[str, Measure]:
    """By the field of `Group` that each one fills."""
    measures = {"score": Measure.of("the score", kept["score"])}
    if kept.stated:
        measures["cost"] = Measure.of("the cost a row", kept["cost"])
    if kept.costs.quantity:
        name = "the mean quantity" if kept.stated else "the mean forecast"
        measures["quantity"] = Measure.of(name, kept["chosen"])
    if kept.sample.of_classes:
        return measures | {"error_rate": Measure("the error rate", kept["error"].values, True)}
    return measures | {
        "absolute_error": Measure.of("the mean absolute error", kept["absolute error"]),
        "bias": Measure.of("the bias", kept["error"]),
    }


def _calibration(partition: Partition, kept: KeptRows) -> Iterator[list[EventCheck]]:
    """For each event, its check in each group."""
    rows, cells = partition.rows, partition.cells
    for event in kept.events:
        happened, forecast = kept[event], kept[f"forecast of {event}"].values
        if rows.unobserved(happened):
            continue  # the model would only be agreeing with itself
        shares = kept.sample.compare_shares(
            happened.values, forecast, cells, rows.weights, rows.blocks
        )
        off = miscalibrated(shares, len(partition.names) * len(kept.events))
        yield [
            EventCheck(event, float(shares.forecast[at]), observed, bool(off[at]))
            for at, observed in shares.estimates().items()
        ]
