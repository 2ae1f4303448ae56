"""One class for each kind of target: its detection, labels, scores, baseline and columns."""

from prudent.outcomes.base import Outcome
from prudent.outcomes.classes import Classes
from prudent.outcomes.detection import detect_outcome, outcome_of
from prudent.outcomes.numbers import NUMBERS, Number, number_outcome

__all__ = [
    "NUMBERS",
    "Classes",
    "Number",
    "Outcome",
    "detect_outcome",
    "number_outcome",
    "outcome_of",
]
