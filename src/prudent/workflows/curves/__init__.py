"""Fits and describes a curve through two columns."""

from prudent.workflows.curves.fitting import fit_curve
from prudent.workflows.curves.result import Curve

__all__ = ["Curve", "fit_curve"]
