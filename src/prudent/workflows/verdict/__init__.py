"""How a model and its decisions fared on rows that it was not fitted on."""

from prudent.workflows.verdict.fresh import evaluate, evaluate_batches
from prudent.workflows.verdict.held_out import held_out_verdict
from prudent.workflows.verdict.result import Verdict

__all__ = ["Verdict", "evaluate", "evaluate_batches", "held_out_verdict"]
