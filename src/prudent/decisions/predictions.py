"""A distribution for each row, summed up as the columns of a table."""

from collections.abc import Sequence

import pandas as pd

from prudent.distributions.checks import finite, numbers
from prudent.numerics.settings import check_share
from prudent.outcomes import outcome_of
from prudent.prediction import Beliefs, as_prediction


def prediction_table(
    belief: Beliefs,
    interval: float = 0.9,
    quantiles: Sequence[float] = (),
    above: Sequence[float] = (),
) -> pd.DataFrame:
    """One row for each distribution, ending with its `status`.

    Classes give `prediction` and `p_<label>`. Numbers give `mean`, `median`, `std`, `lower` and
    `upper`, then `q_<level>` and `p_above_<value>`. A belief for each action gives those columns
    for each, as `mean_<action>`, and then `effect_<action>` against the first.

    Parameters
    ----------
    belief : Distribution, or a mapping from action to Distribution
    interval : float
        The probability between `lower` and `upper`.
    quantiles : sequence of float
        Levels between 0 and 1.
    above : sequence of float
        Values whose chance of being exceeded is wanted.
    """
    check_share("interval", interval)
    quantiles, above = (
        finite(quantiles, "quantiles").ravel().tolist(),
        numbers(above, "above").ravel().tolist(),
    )
    for level in quantiles:
        check_share("A quantile's level", level)
    prediction = as_prediction(belief)
    if prediction.actions:
        columns = {
            f"{name}_{action}": values
            for action, own in prediction.marginals.items()
            for name, values in outcome_of(own).columns(own, interval, quantiles, above).items()
        }
        return pd.DataFrame(columns | prediction.effects() | {"status": prediction.status})
    belief = prediction.reference
    columns = outcome_of(belief).columns(belief, interval, quantiles, above)
    return pd.DataFrame({**columns, "status": belief.status.copy()}, copy=False)
