"""What a table holds, and the structure in it, with or without a target."""

from prudent.exploration.result import Exploration
from prudent.exploration.survey import explore

__all__ = ["Exploration", "explore"]
