"""What `drift` compares: each column, the predictions, the rows' novelty and the actions."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil

import numpy as np
import pandas as pd

from prudent.decisions import Costs, decide
from prudent.diagnostics.histogram import Histogram, measured
from prudent.diagnostics.status import comparable
from prudent.distributions import Distribution
from prudent.estimators.base import Stack
from prudent.exploration.columns import Variable
from prudent.monitoring.samples import SampledRows, Samples
from prudent.numerics.arrays import Bools, Floats, Labels
from prudent.outcomes import outcome_of
from prudent.phrases import listed
from prudent.policy.policy import Policy
from prudent.prediction import Beliefs, as_prediction
from prudent.tables import Column
from prudent.tables.frames import match_column
from prudent.tables.labels import UNKNOWN, match_labels

# The share of ordinary rows called unusual: large enough to test in a few hundred rows.
_UNUSUAL = 0.05


@dataclass(frozen=True)
class Subject:
    """A reference histogram, the new rows' `values` for it, and each of its events in words."""

    name: str
    histogram: Histogram
    values: Floats | Distribution
    wording: list[str]


def columns(samples: Samples) -> Iterator[Subject]:
    schema = samples.schema
    for column, array in zip(
        schema.columns, schema.arrays(samples.new.frame).values(), strict=True
    ):
        if histogram := samples.reference.columns.get(column.name):
            values = measured(column, array)[1]
            yield Subject(column.name, histogram, values, _wording(column, histogram))


def predictions(samples: Samples) -> Subject:
    histogram, belief = samples.reference.predictions, samples.new.belief
    target = samples.record.roles.target or "the outcome"
    if (labels := outcome_of(belief).labels) is None:
        events = _wording(Column(target, "number"), histogram)
    else:
        events = [f"= {label}" for label in labels]
    return Subject("predictions", histogram, belief, [f"{target} {event}" for event in events])


def novelty(samples: Samples) -> Subject:
    """Rows that break the relations between columns, which no single column need show."""
    model = samples.model
    assert isinstance(model, Stack)

    def unusual(rows: SampledRows) -> Floats:
        coded = comparable(model.expansion_, model._coded(rows.frame))
        return (model.novelty_.p_value(coded) <= _UNUSUAL).astype(float)

    share, count = _UNUSUAL, len(model.novelty_.held_out_)
    # Training rows look more ordinary than fresh ones, so given rows can only raise the share.
    if samples.old and (flags := unusual(samples.old)).mean() > share:
        share, count = float(flags.mean()), len(flags)
    # An unusual row is coded as an unseen level, whose share is tested only for a rise.
    histogram = Histogram("levels", (), (share, 0.0), count, 1.0)
    return Subject(
        "combinations", histogram, UNKNOWN * unusual(samples.new), ["unusual", "missing"]
    )


def obstacle_to_actions(policy: Policy, samples: Samples) -> str | None:
    if samples.record.actions and not policy.costs.named:
        return "no costs price them"
    if not (samples.old or policy.held_out):
        return "the policy keeps no record of its own. Give the training rows as the reference"
    for rows in filter(None, [samples.old, samples.new]):
        if not _decidable(policy.costs, rows.frame).any():
            return f"no row has all that the costs use: {listed(policy.costs.columns)}"
    return None


def actions(policy: Policy, samples: Samples) -> Subject:
    """The choices under any `max_share`. Other limits would make them depend on the batch size."""
    costs, column = policy.costs, Column("quantity", "number")
    if not costs.quantity:
        column = Column("action", "category", tuple(costs.actions))

    def chosen(belief: Beliefs, frame: pd.DataFrame) -> Labels:
        rows = np.flatnonzero(_decidable(costs, frame))
        shares = {one.name: one.max_share for one in costs.named if one.max_share is not None}
        # Rounded up, so that a handful of rows can always be placed.
        limited = costs.without("budget").with_limits(
            {name: ceil(shares[name] * len(rows)) for name in shares}
        )
        choices = decide(as_prediction(belief).take(rows), limited, frame.iloc[rows])[column.name]
        return match_labels(choices, column.levels) if column.levels else choices.to_numpy(float)

    def afresh(rows: SampledRows) -> Labels:
        whole = samples.record.roles.action or costs.targets
        beliefs = policy.beliefs(rows.frame) if whole else rows.belief
        return chosen(beliefs, rows.frame)

    kept = policy.held_out
    if samples.old:
        before = afresh(samples.old)
    else:
        assert kept
        before = chosen(kept.belief, kept.rows)
    kind, earlier = measured(column, before)
    histogram = Histogram.learn(kind, earlier)
    if count := len(column.levels):  # an action that was never taken needs its event too
        shares = np.bincount(earlier.astype(int), minlength=count + 2) / len(earlier)
        histogram = replace(histogram, cuts=tuple(range(count)), shares=tuple(shares))
    histogram = histogram.correlated(samples.reference.predictions, samples.reference_rows)
    wording = [f"{'' if count else 'a quantity '}{event}" for event in _wording(column, histogram)]
    return Subject("actions", histogram, afresh(samples.new), wording)


def _decidable(costs: Costs, frame: pd.DataFrame) -> Bools:
    names = [match_column(name, frame.columns) for name in costs.columns]
    return np.zeros(len(frame), bool) if None in names else frame[names].notna().all(axis=1).values


def _wording(column: Column, histogram: Histogram) -> list[str]:
    counts_words = column.kind == "text"
    variable = Variable(Column(column.name, "number") if counts_words else column, np.empty(0))
    unit = " words" if counts_words else ""
    cuts = [variable.formatted(cut) + unit for cut in histogram.cuts]
    if histogram.kind == "levels":
        return [*cuts, "a value unseen in training", "missing"]
    ways = ("before", "after") if column.kind == "date" else ("below", "above")
    events = [f"{ways[place >= len(cuts) // 2]} {cut}" for place, cut in enumerate(cuts)]
    return [*events, "missing"] if histogram.kind == "numbers" else events
