"""The table of a model's coefficients."""

from collections.abc import Sequence

import pandas as pd
from scipy import special

from prudent.numerics.arrays import Floats
from prudent.numerics.settings import check_share


def coefficient_table(
    names: Sequence[str], estimate: Floats, error: Floats, interval: float, df: float | None = None
) -> pd.DataFrame:
    """Gaussian or, given `df`, Student-t intervals for the intercept and then the named terms."""
    check_share("interval", interval)
    level = (1 + interval) / 2
    margin = error * (special.ndtri(level) if df is None else special.stdtrit(df, level))
    columns = {"estimate": estimate, "standard_error": error}
    columns |= {"lower": estimate - margin, "upper": estimate + margin}
    return pd.DataFrame(columns, pd.Index(["intercept", *names], name="term"))
