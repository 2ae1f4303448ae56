"""A distribution for each row, summed up as the columns of a table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from prudent.distributions import Categorical, Distribution
from prudent.errors import PrudentError
from prudent.numerics.arrays import Labels


def prediction_table(
    belief: Distribution,
    interval: float = 0.9,
    quantiles: Sequence[float] = (),
    above: Sequence[float] = (),
) -> pd.DataFrame:
    """One row for each distribution, ending with its `status`.

    Classes give `prediction` and `p_<label>`. Numbers give `mean`, `median`, `std`, `lower` and
    `upper`, then `q_<level>` and `p_above_<value>`.

    Parameters
    ----------
    belief : Distribution
    interval : float
        The probability between `lower` and `upper`.
    quantiles : sequence of float
        Levels between 0 and 1.
    above : sequence of float
        Values whose chance of being exceeded is wanted.
    """
    return pd.DataFrame(prediction_columns(belief, interval, quantiles, above), copy=False)


def prediction_columns(
    belief: Distribution,
    interval: float = 0.9,
    quantiles: Sequence[float] = (),
    above: Sequence[float] = (),
) -> dict[str, Labels]:
    for level in (interval, *quantiles):
        if not 0 < level < 1:
            raise PrudentError(f"An interval or quantile lies between 0 and 1: 0.9, not {level}.")
    if isinstance(belief, Categorical):
        if len(quantiles) or len(above):
            raise PrudentError("Quantiles and thresholds need a numeric outcome, not classes.")
        chances = zip(belief.labels, belief.probabilities.T.copy(), strict=True)
        columns = {"prediction": belief.mode(), **{f"p_{label}": p for label, p in chances}}
    else:
        tail = (1 - interval) / 2
        median, lower, upper, *rest = belief.quantiles([0.5, tail, 1 - tail, *quantiles]).T
        columns = {"mean": np.array(belief.mean()), "median": median, "std": np.array(belief.std())}
        columns |= {"lower": lower, "upper": upper}
        columns |= {f"q_{level:.15g}": q for level, q in zip(quantiles, rest, strict=True)}
        columns |= {f"p_above_{value:.15g}": belief.sf(value) for value in above}
    return {**columns, "status": belief.status.copy()}
