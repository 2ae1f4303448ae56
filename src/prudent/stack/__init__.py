"""Many models, one calibrated distribution: `Regressor` and `Classifier`."""
