"""Predictions, decisions and verdicts for tables larger than memory."""

from prudent.streaming.evaluating import evaluate_file
from prudent.streaming.files import (
    decide_beliefs,
    decide_file,
    decide_partitions,
    decide_probabilities,
    decide_quantiles,
    predict_file,
    predict_partitions,
)
from prudent.streaming.tally import Tally

__all__ = [
    "Tally",
    "decide_beliefs",
    "decide_file",
    "decide_partitions",
    "decide_probabilities",
    "decide_quantiles",
    "evaluate_file",
    "predict_file",
    "predict_partitions",
]
