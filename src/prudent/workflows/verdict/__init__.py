"""How a model and its decisions fared on rows that it was not fitted on."""

from prudent.workflows.verdict.result import Verdict

__all__ = ["Verdict"]
