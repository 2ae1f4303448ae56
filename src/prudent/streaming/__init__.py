"""Predictions, decisions and verdicts for tables larger than memory."""

from prudent.streaming.files import (
    Tally,
    decide_beliefs,
    decide_file,
    decide_partitions,
    evaluate_file,
    predict_file,
    predict_partitions,
)

__all__ = [
    "Tally",
    "decide_beliefs",
    "decide_file",
    "decide_partitions",
    "evaluate_file",
    "predict_file",
    "predict_partitions",
]
