"""Cross-validation splits, proper scoring rules, and standard errors of scores."""

from prudent.validation.estimates import Estimate, mean_estimate
from prudent.validation.resampling import bootstrap
from prudent.validation.scores import brier, crps, log_score, pinball, pit
from prudent.validation.splits import make_folds, split_rows

__all__ = [
    "Estimate",
    "bootstrap",
    "brier",
    "crps",
    "log_score",
    "make_folds",
    "mean_estimate",
    "pinball",
    "pit",
    "split_rows",
]
