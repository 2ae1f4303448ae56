"""Self-training: a member guesses labels, neighbours smooth them, and it is fitted again."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from prudent.blend.defaults import MemberSpec, Specs
from prudent.blend.neighbourhood import nearest
from prudent.errors import PrudentError
from prudent.features.coded import Coded
from prudent.models.base import ClassifierModel
from prudent.models.early_stopping import EarlyStoppingModel
from prudent.models.wide.linear import WideModel
from prudent.numerics.arrays import Floats, Ints, random_rows

MAX_UNLABELLED = 20_000
"""The search for neighbours takes the square of this."""

_NEIGHBOURS = 15
# In few dimensions, labels can also follow a long, thin cluster to its end.
_ROUNDS, _FAR_ROUNDS = 5, 50
_STUDENTS = ("vectors", "words", "gp", "linear")  # The first of these that the blend has.
_NUMBER_WEIGHT = 0.5  # A guessed number has no confidence of its own to be weighted by.


@dataclass(frozen=True)
class Unlabelled:
    """The unlabelled rows, and a point for each labelled row and then for each of these."""

    coded: Coded
    points: Floats

    def fit(
        self, spec: MemberSpec, model: Any, coded: Coded, y: Any, weights: Floats, rows: Ints
    ) -> Any:
        """Fit the model to these labelled rows, and to as many unlabelled ones as it can take.

        The other labelled rows play no part, so they stay held out.
        """
        most = max(spec.max_rows - len(rows), 1) if spec.max_rows else MAX_UNLABELLED
        others = random_rows(len(self.coded), most, 0)
        known, unknown = coded[rows], self.coded[others]
        teacher = clone(model).fit(known, y[rows], weights[rows])
        if classes := isinstance(teacher, ClassifierModel):
            given = y[rows, None] == teacher.classes_
            guessed = unknown.by_blocks(teacher.predict_proba)
        else:
            given, guessed = y[rows, None], unknown.by_blocks(teacher.predict)[:, None]
        near = random_rows(len(rows), MAX_UNLABELLED, 0)
        points = self.points[np.append(rows[near], len(coded) + others)]
        spread = spread_labels(points, given[near], guessed, spec.spreading)
        labels = teacher.classes_[spread.argmax(axis=1)] if classes else spread[:, 0]
        confidence = spread.max(axis=1) if classes else np.full(len(others), _NUMBER_WEIGHT)
        every = np.append(y[rows], labels), np.append(weights[rows], confidence)
        return model.fit(known.above(unknown), *every)


def spread_labels(points: Floats, given: Floats, guessed: Floats, rounds: int) -> Floats:
    """Each guess averaged over its nearest neighbours in each round, with `given` held fixed."""
    from scipy.sparse import csr_array

    places = nearest(points, _NEIGHBOURS)[0][len(given) :]
    starts = np.arange(0, places.size + 1, places.shape[1])
    shares = np.full(places.size, 1 / places.shape[1])
    graph = csr_array((shares, places.ravel(), starts), (len(places), len(points)))
    for _ in range(rounds):
        guessed = graph @ np.vstack([given, guessed])
    return guessed


def students(specs: Specs) -> Specs:
    """Copies of one member, which are to learn from the unlabelled rows too."""
    able = [name for name, spec in specs.items() if not isinstance(spec.model, EarlyStoppingModel)]
    if not able:
        raise PrudentError(
            "unlabelled needs a member that does not stop early, as guessed labels could not tell "
            "it when. Add 'gp' or 'linear' to the members."
        )
    name = next((each for each in _STUDENTS if each in able), able[0])
    found = {f"self-trained {name}": replace(specs[name], spreading=_ROUNDS)}
    if not isinstance(specs[name].model, WideModel):
        found[f"propagated {name}"] = replace(specs[name], spreading=_FAR_ROUNDS)
    return found
