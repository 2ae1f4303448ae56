"""Calibrates the guarantees in some costs on a model's held-out rows."""

import pandas as pd

from prudent.decisions import Costs
from prudent.decisions.groups import for_some_rows
from prudent.decisions.guarantees import Outcomes, calibrated, uncalibrated
from prudent.decisions.problems import problem_of
from prudent.errors import CostsError
from prudent.estimators.predictor import FitRecord
from prudent.prediction import Prediction


def with_guarantees(costs: Costs, record: FitRecord, rows: pd.DataFrame | None = None) -> Costs:
    """`rows` are those given to `fit`; by default, the held-out ones that the model has kept."""
    # No two fits have the same held-out score, so it tells whose calibration the costs carry.
    model = float(record.summary.score) if record.summary else 0.0
    if not costs.guarantees or costs.statement.get("calibrated_for") == model:
        return costs
    costs = uncalibrated(costs)
    held_out, kept = record.held_out, record.reference and record.reference.held_out_rows
    timed = costs.with_targets(record.targets).with_time(record.roles.time)
    if held_out is not None and rows is not None:
        data = rows.iloc[held_out.rows].reset_index(drop=True)
        shared = for_held_out(timed, record, rows)
    elif held_out is not None and record.summary and isinstance(kept, pd.DataFrame):
        # Rows that are held out by time are whole days. Others are a sample of each day.
        among = record.summary.rows if held_out.time is None else len(held_out.rows)
        data, shared = kept, timed.scaled(len(kept), among) if timed.per else timed
    else:
        raise CostsError(
            "min_recall and min_precision are calibrated on held-out rows, which only a newly "
            "fitted Classifier has. Fit again with these costs."
        )
    places = data.index.to_numpy()
    beliefs = held_out.beliefs or {None: held_out.belief}
    some = {action: belief[places] for action, belief in beliefs.items()}
    prediction = held_out.response.take(places) if held_out.response else Prediction(some)
    blocks = None if held_out.blocks is None else held_out.blocks[places]
    found = calibrated(
        problem_of(prediction, shared, data),
        Outcomes(held_out.outcome[places], held_out.weights[places], blocks),
    )
    surcharges = {each.name: each.class_surcharge for each in found.named if each.guarantees}
    return Costs({**timed.with_class_surcharges(surcharges).statement, "calibrated_for": model})


def for_held_out(costs: Costs, record: FitRecord, rows: pd.DataFrame) -> Costs:
    """With the held-out rows' share of each day's limits. `rows` are those given to `fit`."""
    assert record.held_out
    return for_some_rows(costs, rows, record.held_out.rows, record.held_out.sampled)


def in_place_of(old: Costs, new: Costs) -> Costs:
    """The `new` costs, whose guarantees keep the old calibration only if nothing has changed."""
    stated = uncalibrated(new)
    unchanged = stated.with_time(old.time).statement == uncalibrated(old).statement
    return old if stated.guarantees and unchanged else stated
