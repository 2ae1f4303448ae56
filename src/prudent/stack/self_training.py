"""Self-training: a member guesses labels, neighbours smooth them, and it is fitted again."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from prudent.features.coded import Coded
from prudent.models.base import ClassifierModel
from prudent.models.early_stopping import EarlyStoppingModel
from prudent.numerics.arrays import Floats, Ints, random_rows
from prudent.stack.defaults import Specs
from prudent.stack.neighbourhood import nearest

MAX_UNLABELLED = 20_000
"""The search for neighbours takes the square of this."""

_NEIGHBOURS, _ROUNDS = 15, 5
# Each pair in turn: the members that gain most from labels that are smooth over neighbours.
_STUDENTS = (("vectors",), ("words",), ("linear", "gp"))
_NUMBER_WEIGHT = 0.5  # A guessed number has no confidence of its own to be weighted by.


@dataclass(frozen=True)
class Unlabelled:
    """The unlabelled rows, and a point for each labelled row and then for each of these."""

    coded: Coded
    points: Floats

    def fit(self, model: Any, coded: Coded, y: Any, weights: Floats, rows: Ints, most: int) -> Any:
        """Fit the model to these labelled rows, and to at most `most` of the unlabelled ones.

        The other labelled rows play no part, so they stay held out.
        """
        others = random_rows(len(self.coded), most, 0)
        known, unknown = coded[rows], self.coded[others]
        teacher = clone(model).fit(known, y[rows], weights[rows])
        if classes := isinstance(teacher, ClassifierModel):
            given = y[rows, None] == teacher.classes_
            guessed = unknown.by_blocks(teacher.predict_proba)
        else:
            given, guessed = y[rows, None], unknown.by_blocks(teacher.predict)[:, None]
        spread = spread_labels(self.points[np.append(rows, len(coded) + others)], given, guessed)
        labels = teacher.classes_[spread.argmax(axis=1)] if classes else spread[:, 0]
        confidence = spread.max(axis=1) if classes else np.full(len(others), _NUMBER_WEIGHT)
        every = np.append(y[rows], labels), np.append(weights[rows], confidence)
        return model.fit(known.above(unknown), *every)


def spread_labels(points: Floats, given: Floats, guessed: Floats) -> Floats:
    """Each guess averaged over its nearest neighbours, again and again, with `given` held fixed."""
    from scipy.sparse import csr_array

    places = nearest(points, _NEIGHBOURS)[0][len(given) :]
    starts = np.arange(0, places.size + 1, places.shape[1])
    shares = np.full(places.size, 1 / places.shape[1])
    graph = csr_array((shares, places.ravel(), starts), (len(places), len(points)))
    for _ in range(_ROUNDS):
        guessed = graph @ np.vstack([given, guessed])
    return guessed


def students(specs: Specs) -> Specs:
    """Copies of one or two members, which are to learn from the unlabelled rows too."""
    able = [name for name, spec in specs.items() if not isinstance(spec.model, EarlyStoppingModel)]
    choices = ([name for name in names if name in able] for names in _STUDENTS)
    names = next(filter(None, choices), able[:1])
    return {f"self-trained {name}": replace(specs[name], self_trained=True) for name in names}
