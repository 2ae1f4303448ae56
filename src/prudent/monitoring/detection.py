"""`drift`: two-sample tests of new rows against a model's reference, with no outcomes."""

import os
from collections.abc import Collection
from dataclasses import replace
from functools import partial

from prudent.estimators.base import Stack
from prudent.monitoring import subjects
from prudent.monitoring.result import Drift, Shift
from prudent.monitoring.samples import Samples
from prudent.monitoring.subjects import Subject
from prudent.monitoring.two_sample import ShareTests
from prudent.numerics.arrays import Table
from prudent.numerics.settings import check_positive
from prudent.phrases import counted, listed
from prudent.policy.policy import Policy, cases_for
from prudent.related.statement import Sources
from prudent.runtime.threads import within_n_jobs
from prudent.tables import Source
from prudent.tables.frames import find_column, match_column

LEVEL = 0.05
"""The chance of any false alarm."""

_MOSTLY = 0.9
_FEW_ROWS = 100  # below this, even a shift of half a standard deviation is often missed


@within_n_jobs
def drift(
    model: object,
    rows: Table,
    *,
    reference: Table = None,
    time: str | None = None,
    ignore: Collection[str] = (),
    tolerance: float = 0.15,
    related: Sources | None = None,
) -> Drift:
    """Whether new rows differ from the training rows, and the predictions and actions with them.

    Rows from the same source raise a false alarm at most 5% of the time.

    Parameters
    ----------
    model : fitted model or Policy
    rows : table, path or Source
        A file is read in batches, so it may be larger than memory.
    reference : table, path or Source, optional
        Rows to compare with, in place of the summary that `Classifier` and `Regressor` keep of
        their training rows. Other models, and files of release 0.1.0, need it.
    time : str, optional
        A column that always moves, and does not count. By default, the `time` of the fit.
    ignore : collection of str
        Other columns that do not count.
    tolerance : float
        The least difference in a share of rows that matters, as Cohen's h. The default is a rise
        from 5% to 9% or from 30% to 37%, or a shift of a fifth of a standard deviation.
    related : mapping from name to source, optional
        As for `Policy.decide`.
    """
    check_positive("tolerance", tolerance, zero=True)
    ignored = [*([ignore] if isinstance(ignore, str) else ignore), *filter(None, [time])]
    rows = cases_for(model, Source(rows) if isinstance(rows, str | os.PathLike) else rows, related)
    samples = Samples.read(model, rows, reference, time, ignored)
    new, known = samples.new, samples.reference
    ignored = [
        match_column(name, samples.schema.names) or find_column(name, new.frame.columns)
        for name in ignored
    ]
    uncounted = {*known.time_columns, *ignored}
    skipped = [name for name in samples.schema.names if name in uncounted]
    skipped += model.costs.tests if isinstance(model, Policy) else []

    columns = [one for one in subjects.columns(samples) if one.name not in skipped]
    # Novelty is calibrated for independent rows, with every column.
    joint = isinstance(samples.model, Stack) and known.independent and not skipped
    # Bonferroni's correction: the columns, the predictions and the novelty share the level.
    distinct = known.independent_rows(new.frame, samples.schema, new.total)
    shift = partial(_shift, distinct, tolerance, len(columns) + 1 + joint)
    shifts = sorted(map(shift, columns), key=lambda one: (one.p_value > LEVEL, -one.size))
    combinations = shift(subjects.novelty(samples)) if joint else None
    predictions, notes = shift(subjects.predictions(samples)), _notes(samples, skipped)
    if distinct < _MOSTLY * new.total:
        notes.append(f"The rows repeat each other, so they count as {distinct:,.0f}.")

    # Gatekeeping: predictions and actions follow from the inputs, so they count only once those
    # differ. Else a column that does not count, or the noise of held-out predictions, would alarm.
    moved = any(one and one.p_value <= LEVEL for one in [*shifts, combinations, predictions])
    if skipped and not (moved := any(one.drifted for one in shifts)) and predictions.drifted:
        predictions = replace(predictions, drifted=False)
        notes.append("The predictions do differ, but no column that counts does.")
    actions = None
    if isinstance(model, Policy):
        if obstacle := subjects.obstacle_to_actions(model, samples):
            notes.append(f"The actions were not compared, as {obstacle}.")
        else:
            actions = _shift(distinct, tolerance, 1, subjects.actions(model, samples))
            actions = replace(actions, drifted=actions.drifted and moved)
    return Drift(new.total, tuple(shifts), predictions, combinations, actions, tuple(notes))


def _shift(rows: float, tolerance: float, comparisons: int, subject: Subject) -> Shift:
    tests = ShareTests.of(subject.histogram, subject.histogram.events(subject.values), rows)
    worst = tests.worst(LEVEL / comparisons)
    size, p_value = float(tests.sizes[worst]), min(float(tests.p_values[worst]) * comparisons, 1.0)
    shares = list(zip(tests.before.tolist(), tests.after.tolist(), strict=True))
    events = dict(zip(subject.wording, shares, strict=True))
    drifted = p_value <= LEVEL and size >= tolerance
    return Shift(
        subject.name, drifted, size, p_value, subject.wording[worst], *shares[worst], events
    )


def _notes(samples: Samples, skipped: list[str]) -> list[str]:
    notes = [f"Not counted: {listed(skipped)}."] if skipped else []
    if left_out := samples.new.left_out:
        notes.append(f"Left out {counted(left_out, 'row')} that had ended or had no exposure.")
    if (fewest := min(samples.new.total, samples.reference_rows)) < _FEW_ROWS:
        notes.append(f"With only {counted(fewest, 'row')} on one side, only a large change shows.")
    if not samples.reference.independent:
        notes.append(
            "A change counts only if it exceeds those between groups or periods in training."
        )
    return notes
