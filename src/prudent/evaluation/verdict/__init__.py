"""The performance of a model and its decisions on rows that it was not fitted on."""

from prudent.evaluation.verdict.fresh import evaluate
from prudent.evaluation.verdict.held_out import held_out_verdict
from prudent.evaluation.verdict.result import Verdict

__all__ = ["Verdict", "evaluate", "held_out_verdict"]
