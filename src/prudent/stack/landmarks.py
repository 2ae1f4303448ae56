"""What a fit records of its rows if their time survived is their final age."""

from dataclasses import replace
from typing import Any

import numpy as np

from prudent.data import Dataset
from prudent.lifetimes.entry import as_entry
from prudent.numerics.arrays import Bools, Floats
from prudent.stack.members import TrainingSet
from prudent.stack.observed import with_landmarks
from prudent.stack.reference import Reference
from prudent.stack.summary import CrossFitted, HeldOut


def at_landmarks(
    model: Any, data: Dataset, training: TrainingSet, found: CrossFitted
) -> tuple[HeldOut, Reference | None]:
    """The held-out rows that outlast a landmark age, each predicted from it, and a reference.

    New rows are running ones, so the reference is of the running rows, at their own ages.
    """
    held, blocks = training.folds.held, training.folds.blocks

    def predicted(rows: Dataset, entry: Floats, kept: Bools) -> HeldOut:
        assert found.given_entry
        belief, guess = (each[np.flatnonzero(kept)] for each in found.given_entry(entry))
        own = None if blocks is None else np.unique(blocks[kept], return_inverse=True)[1]
        return HeldOut.of(rows.take(np.flatnonzero(kept)), belief, guess, own)

    rows = with_landmarks(data, model.survived, training.seed).take(held)
    outlasts = rows.target > rows.entry
    held_out = predicted(rows, np.asarray(rows.entry), outlasts)
    reference = Reference.of_fit(model.schema_, rows.take(np.flatnonzero(outlasts)), held_out)
    if reference is None or data.censored is None or not data.censored[held].any():
        return held_out, reference
    ages = as_entry(data.inputs[model.survived].to_numpy()[held])
    now = predicted(data.take(held), ages, data.censored[held])
    running = Reference.of_fit(model.schema_, data.take(np.flatnonzero(data.censored)), now)
    return held_out, running and replace(running, held_out_rows=reference.held_out_rows)
