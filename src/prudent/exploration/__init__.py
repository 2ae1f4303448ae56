"""Exploratory data analysis, with or without a target."""

from prudent.exploration.analysis import explore, explore_file
from prudent.exploration.filled import Filled
from prudent.exploration.filling import fill
from prudent.exploration.result import Exploration

__all__ = ["Exploration", "Filled", "explore", "explore_file", "fill"]
