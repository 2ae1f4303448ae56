"""Lattice distributions: those on the integers."""

from collections.abc import Callable

import numpy as np

from prudent.distributions.base import Distribution, weighted
from prudent.numerics.arrays import Floats, row_blocks

_NEGLIGIBLE = np.array([[1e-15], [1 - 1e-15]])
_MAX_TERMS = 1024


class Lattice(Distribution):
    """A distribution on the whole numbers. A subclass supplies `_log_pmf`."""

    def _log_pmf(self, y: Floats) -> Floats:
        raise NotImplementedError

    def _log_mass(self, y: Floats) -> Floats:
        return np.where(y % 1 == 0, self._log_pmf(y), -np.inf)

    def _masses(self, run: Floats) -> Floats:
        """The masses of consecutive whole numbers, shape (terms, rows)."""
        return np.exp(self._log_pmf(run))

    def _expect(self, function: Callable[[Floats], Floats]) -> Floats:
        """A plain sum; or quadrature, in rows whose support is too wide to sum."""
        first, last = self._ppf(_NEGLIGIBLE)
        narrow = last - first < _MAX_TERMS
        terms = int(np.max(last - first, where=narrow, initial=0)) + 1
        total: Floats = np.zeros(len(self))
        for block in row_blocks(terms, len(self)):
            run = first + np.arange(block.start, block.stop)[:, None]
            total = total + weighted(self._masses(run) * (run <= last), function(run)).sum(axis=0)
        return total if narrow.all() else np.where(narrow, total, super()._expect(function))
