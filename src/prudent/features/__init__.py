"""Frames to matrices, and bases that bend them."""

from prudent.features.bases import GaussianBasis, PolynomialBasis
from prudent.features.splines import SplineBasis

__all__ = ["GaussianBasis", "PolynomialBasis", "SplineBasis"]
