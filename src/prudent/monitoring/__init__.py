"""Drift: whether new rows, and what a model makes of them, differ from those it was fitted on."""

from prudent.monitoring.detection import drift
from prudent.monitoring.result import Drift, Shift

__all__ = ["Drift", "Shift", "drift"]
