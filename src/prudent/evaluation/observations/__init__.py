"""How outcomes were seen: in full, censored, or only under the action that was taken."""

from prudent.evaluation.observations.base import Observation
from prudent.evaluation.observations.censored import Censored
from prudent.evaluation.observations.logged import Logged
from prudent.evaluation.observations.values import RowValues, RowWeights

__all__ = ["Censored", "Logged", "Observation", "RowValues", "RowWeights"]
