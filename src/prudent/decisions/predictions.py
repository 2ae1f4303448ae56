"""A distribution for each row, summed up as the columns of a table."""

from collections.abc import Mapping, Sequence

import pandas as pd

from prudent.distributions import Distribution
from prudent.distributions.checks import finite, numbers
from prudent.numerics.arrays import Labels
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
    for each, as `mean_<action>`, and then `effect_<action>` against the first. Several targets
    give them for each, as `mean_<target>`.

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
    columns = summary_columns(prediction.summaries(), interval, quantiles, above)
    status = prediction.status.copy()
    return pd.DataFrame(columns | prediction.effects() | {"status": status}, copy=False)


def summary_columns(
    beliefs: Mapping[str, Distribution],
    interval: float = 0.9,
    quantiles: Sequence[float] = (),
    above: Sequence[float] = (),
) -> dict[str, Labels]:
    """`beliefs` are by their columns' suffix. Classes beside a number get no quantiles."""
    columns, kinds = dict[str, Labels](), list(map(outcome_of, beliefs.values()))
    mixed = any(kind.labels is None for kind in kinds)
    for (ending, belief), kind in zip(beliefs.items(), kinds, strict=True):
        asked = ((), ()) if mixed and kind.labels is not None else (quantiles, above)
        found = kind.columns(belief, interval, *asked)
        columns |= {name + ending: values for name, values in found.items()}
    return columns
