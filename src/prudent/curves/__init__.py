"""Fits and describes a curve through two columns."""

from prudent.curves.fitting import fit_curve
from prudent.curves.result import Curve

__all__ = ["Curve", "fit_curve"]
