"""Each group's actions, cost, errors and calibration."""

from collections.abc import Mapping, Sequence

import numpy as np

from prudent.evaluation.observations.pseudo_outcomes import compare_pseudo_shares
from prudent.evaluation.review.partition import Measure, Partition, clearest
from prudent.evaluation.review.parts import Breakdown, EventCheck, Group
from prudent.evaluation.review.records import RowResults
from prudent.numerics.arrays import Floats
from prudent.validation.estimates import Estimate, compare_shares, miscalibrated

_MOST_ACTIONS = 12


def breakdown(
    partition: Partition,
    records: RowResults,
    changed: Mapping[str, Measure],
    saving: Mapping[str, Measure],
) -> Breakdown:
    """`changed` and `saving` are those of each comparison, by its kind."""
    actions, single = _actions(records), _single_measures(records)
    of_class = _class_masks(records)
    missed = {
        label: Measure(f"the error rate on class '{label}'", records["error"] * mask, True)
        for label, mask in of_class.items()
    }
    by_class = {
        label: {name: one._replace(values=one.values * mask) for name, one in actions.items()}
        for label, mask in (of_class.items() if records.stated else ())
    }

    def by_group(measures: Mapping[str, Measure]) -> list[dict[str, Estimate]]:
        found = {name: partition.estimates(measure) for name, measure in measures.items()}
        places = range(len(partition.names))
        return [{name: each[at] for name, each in found.items() if at in each} for at in places]

    mixes, singles, misses, changes, savings = map(
        by_group, (actions, single, missed, changed, saving)
    )
    mixes_by_class = {label: by_group(measures) for label, measures in by_class.items()}
    checks = _calibration(partition, records)
    groups = tuple(
        Group(
            name=name,
            rows=partition.rows[partition.members[at]].size,
            actions=mixes[at],
            actions_by_class={label: mix[at] for label, mix in mixes_by_class.items() if mix[at]},
            quantity=singles[at].get("quantity"),
            cost=singles[at].get("cost"),
            score=singles[at]["score"],
            error_rate=singles[at].get("error_rate"),
            missed=misses[at],
            absolute_error=singles[at].get("absolute_error"),
            bias=singles[at].get("bias"),
            calibration=tuple(each[at] for each in checks),
            changed=changes[at],
            saving=savings[at],
        )
        for at, name in enumerate(partition.names)
    )

    def named(*names: str) -> list[Measure]:
        return [single[name] for name in names if name in single]

    errors = [*named("error_rate", "absolute_error"), *missed.values()]
    families: list[Sequence[Measure]] = [
        [*actions.values(), *named("quantity")],
        [_cost_or_profit(records)] if records.stated else [],
        # With costs, nobody acts on the likeliest class.
        named("absolute_error") if records.stated else errors,
        *([measure] for measure in saving.values()),
    ]
    tests = len(groups) * sum(map(len, families))
    contrasts = (
        clearest((found for measure in family for found in partition.contrasts(measure)), tests)
        for family in families
    )
    return Breakdown(partition.column, groups, tuple(filter(None, contrasts)))


def _cost_or_profit(records: RowResults) -> Measure:
    if records.rows.mean(records["cost"]) < 0:
        return Measure("the profit a row", -records["cost"])
    return Measure("the cost a row", records["cost"])


def _actions(records: RowResults) -> dict[str, Measure]:
    """Whether each row got each of the commonest actions, in the order of the costs."""
    if not (names := records.costs.actions):
        return {}
    codes = records["chosen"].astype(np.intp)
    uses = np.bincount(codes, records.rows.weights, len(names))
    verb = "given" if records.stated else "predicted"
    return {
        names[at]: Measure(f"the share {verb} '{names[at]}'", (codes == at).astype(float), True)
        for at in np.sort(np.argsort(-uses, kind="stable")[:_MOST_ACTIONS])
    }


def _single_measures(records: RowResults) -> dict[str, Measure]:
    """By the field of `Group` that each one fills."""
    measures = {"score": Measure("the score", records["score"])}
    if records.stated:
        measures["cost"] = Measure.of("the cost a row", records.values["cost"])
    if records.costs.quantity:
        name = "the mean quantity" if records.stated else "the mean forecast"
        measures["quantity"] = Measure(name, records["chosen"])
    if len(records.classes):
        return measures | {"error_rate": Measure("the error rate", records["error"], True)}
    return measures | {
        "absolute_error": Measure.of("the mean absolute error", records.values["absolute error"]),
        "bias": Measure.of("the bias", records.values["error"]),
    }


def _class_masks(records: RowResults) -> dict[str, Floats]:
    """1 in the rows of each class, and NaN in the others."""
    return {
        str(label): np.where(records.cells[0] == label, 1.0, np.nan) for label in records.classes
    }


def _calibration(partition: Partition, records: RowResults) -> list[list[EventCheck]]:
    """For each event, its check in each group."""
    rows, checks = partition.rows, []
    compare = compare_pseudo_shares if records.censored else compare_shares
    for event, (happened, forecast) in records.events.items():
        shares = compare(happened.values, forecast, partition.cells, rows.weights, rows.blocks)
        off = miscalibrated(shares, len(partition.names) * len(records.events))
        observed = partition.estimates(
            Measure(event, happened.values, not records.censored, happened)
        )
        checks.append(
            [
                EventCheck(event, float(shares.forecast[at]), observed[at], bool(off[at]))
                for at in observed
            ]
        )
    return checks
