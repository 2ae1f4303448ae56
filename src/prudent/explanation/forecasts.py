"""A forecast's reasons: its level, season, holidays and known columns."""

import numpy as np
import pandas as pd

from prudent.explanation.result import Explanation
from prudent.forecasting import Forecaster
from prudent.policy.policy import Policy

_NO_CHANGES = "No changes are sought for a forecast. To try another plan, forecast it."


def explain_forecast(
    forecaster: Forecaster, policy: Policy | None, rows: pd.DataFrame, changeable: bool
) -> Explanation:
    """The parts add up to the mean, so the baseline is 0."""
    parts, index = forecaster.components(rows).set_axis(rows.index), rows.index
    belief, choices = forecaster.predict_dist(rows), pd.DataFrame(index=index)
    if policy:
        choices = policy.decide(rows).filter(["action", "quantity"]).set_axis(index)
    return Explanation(
        kind="forecast",
        target=forecaster.record().roles.target,
        contributions=parts,
        standard_error=parts * 0.0,
        baseline=pd.Series(np.zeros(len(rows)), index, name="baseline"),
        value=pd.Series(belief.mean(), index, name="value"),
        choices=choices,
        status=pd.Series(belief.status, index, name="status"),
        changes=pd.DataFrame(columns=["row", "column", "from", "to", "action"]),
        changeable=(),
        versus=None,
        rows=rows.filter(parts.columns),
        background=rows.iloc[:0],
        exact=True,
        notes=(_NO_CHANGES,) if changeable else (),
    )
