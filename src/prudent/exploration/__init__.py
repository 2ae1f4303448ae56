"""Exploratory data analysis, with or without a target."""

from prudent.exploration.analysis import explore, explore_file
from prudent.exploration.result import Exploration

__all__ = ["Exploration", "explore", "explore_file"]
