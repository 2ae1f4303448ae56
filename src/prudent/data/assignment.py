"""How the rows of a log came by their actions."""

from dataclasses import dataclass

import numpy as np

from prudent.numerics.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Assignment:
    """Each row's action and its propensities.

    Attributes
    ----------
    taken : (rows,) the position of each row's action
    chances : (rows, actions) learnt out of fold
    cutoffs : (actions,) the chance below which each action is unsupported
    given : (rows,) the stated chance of the action taken, or None
    misfit : (rows, any) control variates for the outcome's errors
    """

    taken: Ints
    chances: Floats
    cutoffs: Floats
    given: Floats | None
    misfit: Floats | None = None

    def __getitem__(self, rows: Ints) -> "Assignment":
        given = None if self.given is None else self.given[rows]
        misfit = None if self.misfit is None else self.misfit[rows]
        return Assignment(self.taken[rows], self.chances[rows], self.cutoffs, given, misfit)

    @property
    def unsupported(self) -> Bools:
        return self.chances < self.cutoffs

    @property
    def propensity(self) -> Floats:
        """The chance of the action taken. A learnt one is clipped, to bound its inverse."""
        if self.given is not None:
            return self.given
        own = self.chances[np.arange(len(self.taken)), self.taken]
        return np.maximum(own, np.minimum(self.cutoffs[self.taken], 1))
