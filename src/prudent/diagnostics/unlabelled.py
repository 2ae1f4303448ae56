"""Whether unlabelled rows may teach, and whether they did."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from prudent.blend.neighbourhood import embedded
from prudent.blend.self_training import Unlabelled
from prudent.blend.summary import CrossFitted
from prudent.diagnostics.selection import Selection
from prudent.errors import PrudentError
from prudent.features.coded import Coded
from prudent.features.vectors import DIRECTIONS, principal_directions
from prudent.numerics.arrays import Floats, Table
from prudent.phrases import counted, number
from prudent.validation.estimates import mean_estimate
from prudent.validation.splits import time_ranks


def overdue(labelled: Table, unlabelled: Table, time: str | None) -> Table:
    """The rows with no target that are no later than some with one. Others are not yet due."""
    frames = [X for X in (labelled, unlabelled) if isinstance(X, pd.DataFrame) and time in X]
    if len(frames) < 2:
        return unlabelled
    undated = frames[1][time].isna().to_numpy()
    ranks = time_ranks(pd.concat([frames[0][time].dropna(), frames[1][time][~undated]]))
    known = frames[0][time].count()
    kept = undated.copy()
    kept[~undated] = ranks[known:] <= ranks[:known].max(initial=-1)
    return frames[1][kept]


def checked_unlabelled(
    labelled: Coded, unlabelled: Coded, found: Selection | None, seed: int
) -> Unlabelled:
    """Refuses rows that differ plainly. `found` is the test on the ordinary columns."""
    both, count = labelled.above(unlabelled), len(labelled)
    points, clearest = embedded(both), found and repr(found.clearest)
    if found is None and (names := both.texts | both.vectors):
        wide = points if both.derived.all() else embedded(both, ordinary=False)
        leading = Coded.of_numbers((wide @ principal_directions(wide, DIRECTIONS)).astype(float))
        found = Selection.learn(leading[:count], leading[count:], seed)
        clearest = " or ".join(map(repr, names))
    if found is not None:
        raise PrudentError(
            f"The rows with no target differ plainly from those with one, in {clearest} (AUC "
            f"{found.auc:.2f}), so the labelled rows cannot show whether they help. Label a "
            "random sample of them, or fit without --unlabelled (unlabelled= in Python)."
        )
    # Their target encodings were learnt from every label, held out or not.
    of_category = np.array([bool(levels) for levels in both.levels])[both.sources()]
    encoded = both.summaries() | (both.derived & of_category)
    return Unlabelled(
        replace(unlabelled, values=np.where(encoded, np.nan, unlabelled.values)), points
    )


def judge(
    taught: CrossFitted, plain: CrossFitted, rows: int, weights: Floats, blocks: Any
) -> tuple[bool, str]:
    """Whether the unlabelled rows gain more than a paired standard error, and a note on that."""
    scores = plain.score(taught.belief), plain.score(plain.belief)
    gain = mean_estimate(scores[1] - scores[0], weights, blocks)
    with_them, without = (number(float(np.average(each, weights=weights))) for each in scores)
    used = bool(gain.value > gain.standard_error)
    return used, (
        f"{'Learnt from' if used else 'Tried and left out'} {counted(rows, 'unlabelled row')}: the "
        f"held-out score is {with_them} with them and {without} without, and the difference has a "
        f"standard error of {number(gain.standard_error)}."
    )
