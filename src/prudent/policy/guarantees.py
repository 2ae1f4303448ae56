"""Calibrates the guarantees in some costs on a model's held-out rows."""

import pandas as pd

from prudent.decisions import Costs
from prudent.decisions.guarantees import Outcomes, calibrated
from prudent.decisions.problems import problem_of
from prudent.errors import CostsError
from prudent.estimators.predictor import FitRecord
from prudent.prediction import Prediction


def with_guarantees(costs: Costs, record: FitRecord, rows: pd.DataFrame | None = None) -> Costs:
    """`rows` are those given to `fit`; by default, the held-out ones that the model has kept."""
    if not costs.needs_calibrating:
        return costs
    held_out, kept = record.held_out, record.reference and record.reference.held_out_rows
    if held_out is not None and rows is not None:
        data = rows.iloc[held_out.rows].reset_index(drop=True)
    elif held_out is not None and isinstance(kept, pd.DataFrame):
        data = kept
    else:
        raise CostsError(
            "min_recall and min_precision are calibrated on held-out rows, which only a newly "
            "fitted Classifier has. Fit again with these costs."
        )
    places = data.index.to_numpy()
    beliefs = held_out.beliefs or {None: held_out.belief}
    some = {action: belief[places] for action, belief in beliefs.items()}
    blocks = None if held_out.blocks is None else held_out.blocks[places]
    return calibrated(
        problem_of(Prediction(some), costs.with_time(record.roles.time), data),
        Outcomes(held_out.outcome[places], held_out.weights[places], blocks),
    )
