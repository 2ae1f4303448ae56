"""Stacked generalisation with calibration: `Regressor` and `Classifier`."""
