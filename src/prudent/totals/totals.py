"""The distribution of the rows' sum, with the error that they share."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from prudent.data.scan import Scan, as_source
from prudent.data.targets import as_counts, check_row_order
from prudent.decisions import prediction_table
from prudent.distributions import Distribution
from prudent.distributions.discrete import Discrete
from prudent.distributions.lifetime import Lifetime
from prudent.errors import PrudentError, TableError, warn
from prudent.estimators.adapter import as_predictor
from prudent.evaluation.arguments import check_fitted
from prudent.models.predictive import (
    final_estimator,
    final_inputs,
    frame_for,
    inputs_for,
    predict_dist,
)
from prudent.numerics.arrays import Floats, Ints, Table, row_blocks
from prudent.outcomes import outcome_of_model
from prudent.policy.policy import model_of
from prudent.runtime.cluster import map_in_order
from prudent.runtime.threads import within_n_jobs
from prudent.tables.frames import find_column, match_column
from prudent.tables.words import category_key, distinct, spell
from prudent.totals.running import RunningTotal, Total
from prudent.validation.scores import class_codes
from prudent.validation.splits import per_row

_BATCH_ROWS = 20_000
_NOTABLE_BLOCK_ROWS = 1.1  # a few repeated rows are held out together too, but are no grouping
_INDEPENDENT = (
    "The total takes the rows to be like the training rows, and independent but for the model's "
    "own error. A shock that moves many at once, such as a storm or a recession, is not in it."
)
_IN_BLOCKS = "Rows of one group or period are taken to err together as much as held-out ones did."
_COUNTED = "Each row is added once for each of the cases that it stands for."
_ON_TAIL = "What lies past the last outcome seen is taken to be uncertain by a quarter of its mean."
_WHOLLY_SHARED = (
    "This model keeps no record of its held-out errors, so all its doubt is taken as shared by the "
    "rows, and none of its bias. A newly fitted Regressor or Classifier gives a better total."
)


def total(
    model: Any, X: Table, by: Any = None, *, label: Any = None, counts: Any = None, seed: int = 0
) -> Total:
    """The distribution of the sum of the rows' outcomes; with `by`, one row for each group.

    It includes the error that rows share because the model is uncertain, which in a large total
    outweighs their noise. `groups` names the result's rows, and `notes` says what it assumes.

    Parameters
    ----------
    model : fitted estimator or Policy
    X : table of shape (rows, columns)
    by : str or array of shape (rows,), optional
        A column of X, which the model need not use, or each row's group.
    label : optional
        For classes, the one whose rows are counted. By default True, or 1, if that is one of two.
    counts : array of shape (rows,), optional
        How many cases each row stands for. By default, the column of counts at fit, if X has it.
    seed : int
        Fixes the simulation.
    """
    check_fitted(model := model_of(model))
    frame = frame_for(model, X)
    check_row_order(frame, by=by)
    labels = outcome_of_model(model).labels
    if labels is None and label is not None:
        raise PrudentError("label is for counting a class, and this model predicts a number.")
    if labels is not None and label is None and labels.tolist() != [0, 1]:
        raise PrudentError(
            f"The total of a class counts its rows. Name one, as in label={labels.tolist()[0]!r}."
        )
    output = 0 if labels is None else 1 if label is None else int(class_codes([label], labels)[0])
    if isinstance(by, str):
        by = frame[find_column(by, frame.columns)]
    by = per_row(np.full(len(frame), None) if by is None else by, len(frame), "by")
    if not len(frame):
        raise TableError("The table has no rows to add up.")
    check_row_order(frame, counts=counts)
    cases, blocks = _cases(model, frame, counts), row_blocks(len(frame), 1, _BATCH_ROWS)
    batches = ((frame.iloc[rows], by.iloc[rows], cases[rows]) for rows in blocks)
    return _totals(model, batches, [output], seed)[0]


def total_file(
    model: Any,
    source: Any,
    by: str | None = None,
    *,
    interval: float = 0.9,
    quantiles: Sequence[float] = (),
    above: Sequence[float] = (),
    seed: int = 0,
) -> pd.DataFrame:
    """The totals of a file of any length, laid out as by `prediction_table`.

    There is a row for each group and, for classes, each class. ``attrs["notes"]`` has the
    assumptions.
    """
    check_fitted(model := model_of(model))
    scan = Scan(as_source(source))
    by, schema = by and find_column(by, scan.names), model.schema_
    labels = outcome_of_model(model).labels
    counted = filter(None, [_count_column(model, scan.names)])
    typed, known = scan.typing(schema, list(counted)), by and match_column(by, schema.names)
    levels = {level for column in schema.columns if column.name == known for level in column.levels}
    spellings: dict[str, str] = {}

    def group_of(value: Any) -> Any:
        """Spellings of one word are one group, under the first of them."""
        if not isinstance(value, str) or value in levels:
            return value
        return spellings.setdefault(category_key(value), spell(value)) or None

    def typing(cells: pd.DataFrame) -> Any:
        frame = typed(cells)
        if by is None:
            return frame, pd.Series(np.full(len(frame), None)), _cases(model, frame)
        # A column that the model does not use is not typed, so 007 is not 7.
        groups = frame[known] if known else cells.iloc[:, scan.names.index(by)]
        if groups.dtype.kind in "OU":
            codes, values = distinct(groups)
            named = np.array([*map(group_of, values), None], dtype=object)
            groups = pd.Series(named[codes])
        return frame, groups, _cases(model, frame)

    outputs = range(1 if labels is None else len(labels))
    totals, parts = _totals(model, scan.frames(typing, "Adding up"), outputs, seed), []
    for output, each in zip(outputs, totals, strict=True):
        keys = {"class": labels[output]} if labels is not None else {}
        table = prediction_table(each, interval, quantiles, above)
        table = pd.concat([pd.DataFrame({**keys, "rows": each.rows}), table], axis=1)
        if by:
            table.insert(0, f"{by} (group)" if by in table else by, pd.Series(each.groups.tolist()))
        parts.append(table)
    result = pd.concat(parts).sort_index(kind="stable").reset_index(drop=True)
    result.attrs["notes"] = totals[0].notes
    return result


def _count_column(model: Any, names: Iterable[str]) -> str | None:
    name = as_predictor(model).record().roles.count
    return name and match_column(name, names)


def _cases(model: Any, frame: pd.DataFrame, counts: Any = None) -> Ints:
    if counts is None:
        name = _count_column(model, frame.columns)
        counts = frame[name] if name else np.ones(len(frame))
    every = np.ones(len(frame), dtype=bool)
    return as_counts(per_row(counts, len(frame), "counts"), every).astype(np.intp)


@within_n_jobs
def _totals(model: Any, batches: Iterable[Any], outputs: Sequence[int], seed: int) -> list[Total]:
    whole, model = model, final_estimator(model)
    shared, counting = (
        getattr(model, "shared_error_", None),
        outcome_of_model(model).labels is not None,
    )
    notes = [_INDEPENDENT, *[_IN_BLOCKS] * bool(shared and shared.block_rows > _NOTABLE_BLOCK_ROWS)]
    if shared is None:
        notes.append(_WHOLLY_SHARED)
        warn(_WHOLLY_SHARED)
    running = [
        RunningTotal(partial(shared.shared_variance, output=k) if shared else _wholly_shared, seed)
        for k in outputs
    ]
    for (_, by, cases), (belief, coded, doubt) in map_in_order(partial(_predicted, whole), batches):
        for output, each in zip(outputs, running, strict=True):
            own = _indicator(belief, output) if counting else belief
            if shared:
                terms = shared.terms(coded, own, output)
            else:
                # A mutual information of I nats makes a chance vary by about 2 I p (1 - p).
                variance = 2 * doubt * own.var() if counting else doubt
                terms = np.column_stack([np.sqrt(variance), variance])
            each.add(own, by, terms, cases)
        notes += [_COUNTED] * bool((cases != 1).any() and _COUNTED not in notes)
        notes += [_ON_TAIL] * (isinstance(belief, Lifetime) and _ON_TAIL not in notes)
    return [each.result(notes, one_each=counting) for each in running]


def _predicted(whole: Any, frame: pd.DataFrame, *_: Any) -> tuple[Distribution, Any, Floats]:
    """A batch's beliefs, and what the shared error needs: its coded rows, or else their doubt."""
    model, X = final_estimator(whole), final_inputs(whole, inputs_for(whole, frame))
    belief, no_doubt = predict_dist(model, X), np.zeros(len(frame))
    if getattr(model, "shared_error_", None):
        return belief, model._coded(X), no_doubt
    return belief, None, model.doubt(X) if hasattr(model, "doubt") else no_doubt


def _indicator(belief: Any, output: int) -> Distribution:
    chance = belief.probabilities[:, output]
    return Discrete([0, 1], np.column_stack([1 - chance, chance])).with_status(belief.status)


def _wholly_shared(sums: Floats) -> Floats:
    """The most that the covariances can add up to, by the Cauchy–Schwarz inequality."""
    return np.maximum(sums[:, 0] ** 2 - sums[:, 1], 0)
