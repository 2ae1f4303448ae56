import numpy as np
import pandas as pd

from prudent.tables.origin import source_column


def test_a_series_computed_from_a_column_is_not_that_column():
    X = pd.DataFrame({"age": [20, 50], "p": [0.5, np.nan]}, index=[7, 3])
    assert source_column(X["age"] / 100, X) is None
    assert source_column(X["age"].astype(float), X) == "age"
    assert source_column(X["p"], X) == source_column(X["p"], X[["age"]]) == "p"
    assert source_column("p", X) == source_column(X["p"], X.to_numpy()) == "p"
    assert source_column(0.5, X) is source_column(X["p"].to_numpy(), X) is None
