"""A partial normal scores transform of the columns, for the members that learn hazards."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from scipy.special import expit, ndtri

from prudent.features.coded import Coded
from prudent.numerics.arrays import Floats, Ints, Shape

_LEVELS = expit(np.linspace(-5, 5, 41))
# The rest stays linear, so that values keep their order between the knots and beyond them.
_SHARE = 0.7


@dataclass(frozen=True)
class Unskewing:
    """Moves numbers most of the way to their normal scores.

    A log hazard seldom grows in step with a long-tailed column, and the events are too few for a
    smooth member to learn the bend.

    Attributes
    ----------
    columns : the positions of the inputs that are numbers, with over two values
    knots, scores : each one's quantiles, and their normal scores in its own units
    """

    columns: Annotated[Ints, Shape("columns")]
    knots: Annotated[Floats, Shape("columns", "levels")]
    scores: Annotated[Floats, Shape("columns", "levels")]

    @classmethod
    def learn(cls, coded: Coded) -> Self:
        columns, knots, scores = [], [], []
        for place, column in enumerate(coded.values.T):
            seen = np.sort(column[~np.isnan(column)])
            if coded.levels[place] or coded.derived[place] or len(np.unique(seen)) < 3:
                continue
            # Between two rows, as the knots are saved.
            above = np.maximum((_LEVELS * len(seen)).astype(int), 1)
            at = (seen[above - 1] + seen[above]) / 2
            ranks = np.searchsorted(seen, at) + np.searchsorted(seen, at, "right")
            columns.append(place)
            knots.append(at)
            scores.append(ndtri(ranks / (2 * len(seen))) * seen.clip(at[0], at[-1]).std())
        shape = len(columns), len(_LEVELS)
        return cls(np.array(columns, np.intp), np.reshape(knots, shape), np.reshape(scores, shape))

    def __call__(self, coded: Coded) -> Coded:
        values = coded.values.copy()
        for place, knots, scores in zip(self.columns, self.knots, self.scores, strict=True):
            column = values[:, place]
            values[:, place] = _SHARE * np.interp(column, knots, scores) + (1 - _SHARE) * column
        return replace(coded, values=values)
