"""What a fit records of its rows if their time survived is their final age."""

from dataclasses import replace

import numpy as np

from prudent.blend.members import TrainingSet
from prudent.blend.summary import CrossFitted, HeldOut
from prudent.data import Dataset
from prudent.data.dataset import take
from prudent.diagnostics.reference import Reference
from prudent.numerics.arrays import Floats, Ints
from prudent.reductions.lifetimes.entry import as_entry, draw_landmarks
from prudent.reductions.observed import entered_at
from prudent.tables import Schema


def at_landmarks(
    survived: str,
    schema: Schema | None,
    actions: list[object],
    data: Dataset,
    training: TrainingSet,
    found: CrossFitted,
) -> tuple[HeldOut, Reference | None]:
    """The held-out rows that outlast a landmark age, each predicted from it, and a reference.

    New rows are running ones, so the reference is of the running rows, at their own ages.
    """
    held, folds = data.take(training.folds.held), training.folds
    censored = np.zeros(len(held), dtype=bool) if held.censored is None else held.censored

    def predicted(places: Ints, entry: Floats) -> tuple[Dataset, HeldOut]:
        assert found.given_entry
        rows, own = entered_at(held.take(places), survived, entry), take(folds.blocks, places)
        if own is None and not np.diff(places).all():
            own = places  # the landmarks of one row share its outcome
        own = None if own is None else np.unique(own, return_inverse=True)[1]
        later = found.given_entry(places, entry)
        held_out = HeldOut.of(rows, later.belief, later.guess, own)
        return rows, held_out.with_log(actions, later, folds, places)

    rows, held_out = predicted(*draw_landmarks(held.target, censored, training.seed))
    reference = Reference.of_fit(schema, rows, held_out)
    if reference is None or not censored.any():
        return held_out, reference
    ages = as_entry(held.inputs[survived].to_numpy()[censored])
    now = predicted(np.flatnonzero(censored), ages)[1]
    running = data.take(np.flatnonzero(np.asarray(data.censored)))
    live = Reference.of_fit(schema, running, now)
    return held_out, live and replace(live, held_out_rows=reference.held_out_rows)
