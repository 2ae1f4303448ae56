"""The distribution of the rows' sum, with the error that they share."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from prudent.blend.joint import FactorCopula, Factors, indicator
from prudent.data.dataset import take
from prudent.data.scan import Scan, as_source
from prudent.data.targets import as_counts, check_row_order
from prudent.decisions import prediction_table
from prudent.decisions.potential import under_actions
from prudent.distributions import Categorical, concatenate
from prudent.distributions.lifetime import Lifetime
from prudent.errors import PrudentError, TableError, warn
from prudent.estimators.adapter import as_predictor, final_estimator, final_inputs, inputs_for
from prudent.estimators.predictor import FitRecord
from prudent.estimators.probes import check_fitted
from prudent.formulas.formula import Formula
from prudent.models.base import Model
from prudent.numerics.arrays import Floats, Ints, Table, row_blocks
from prudent.policy.policy import model_of
from prudent.prediction import Prediction
from prudent.reductions.actions.log import action_codes
from prudent.runtime.cluster import map_in_order
from prudent.runtime.threads import within_n_jobs
from prudent.tables.frames import as_frame, find_column, match_column
from prudent.tables.words import category_key, distinct, spell
from prudent.totals.running import RunningTotal, Total
from prudent.totals.targets import amount_of, amount_with_factors
from prudent.validation.scores import class_codes
from prudent.validation.splits import per_row

_BATCH_ROWS = 20_000
_NOTABLE_BLOCK_ROWS = 1.1  # a few repeated rows are held out together too, but are no grouping
_INDEPENDENT = (
    "The total takes the rows to be like the training rows, and independent but for the model's "
    "own error. A shock that moves many at once, such as a storm or a recession, is not in it."
)
_FROM_BACKTESTS = "Steps and series are taken to err together as much as they did in the backtests."
_IN_BLOCKS = "Rows of one group or period are taken to err together as much as held-out ones did."
_COUNTED = "Each row is added once for each of the cases that it stands for."
_ON_TAIL = "What lies past the last outcome seen is taken to be uncertain by a quarter of its mean."
_WHOLLY_SHARED = (
    "This model keeps no record of its held-out errors, so all its doubt is taken as shared by the "
    "rows, and none of its bias. A newly fitted Regressor or Classifier gives a better total."
)


class _Batch(NamedTuple):
    """Some rows, with each one's group, number of cases and, if it has its own, action."""

    frame: pd.DataFrame
    by: pd.Series
    cases: Ints
    actions: Ints | None = None


class _Sum(NamedTuple):
    """What to add up: the place of a class, or 0; and that of an action for all rows, or None.

    Of several targets, it is an `amount`, which is a formula in them.
    """

    output: int
    action: int | None
    amount: Formula | None = None


def total(
    model: object,
    X: Table,
    by: Any = None,
    *,
    label: Any = None,
    counts: Any = None,
    action: Any = None,
    target: str | None = None,
    seed: int = 0,
) -> Total:
    """The distribution of the sum of the rows' outcomes; with `by`, one row for each group.

    It includes the error that rows share because the model is uncertain, which in a large total
    outweighs their noise. `groups` names the result's rows, and `notes` says what it assumes.

    Parameters
    ----------
    model : fitted estimator, Forecaster or Policy
    X : table of shape (rows, columns)
        For a forecaster, the future rows.
    by : str, list of str, or array of shape (rows,), optional
        Columns of X, which the model need not use, or each row's group.
    label : optional
        For classes, the one whose rows are counted. By default True, or 1, if that is one of two.
    counts : array of shape (rows,), optional
        How many cases each row stands for. By default, the column of counts at fit, if X has it.
    action : label, or array of shape (rows,), optional
        Where actions change the outcome, what is done to all the rows or to each. By default the
        result has a row for each action, which `actions` names.
    target : str, optional
        Of several targets, the one to add up, or a formula in them such as "claims * size". By
        default it is the last or, with `label`, the first.
    seed : int
        Fixes the simulation.
    """
    check_fitted(model := model_of(model))
    predictor = as_predictor(model)
    record = predictor.record()
    frame = as_frame(X) if record.reads_history else predictor.frame(X)
    if not len(frame):
        raise TableError("The table has no rows to add up.")
    check_row_order(frame, by=by, counts=counts, action=action)
    groups, cases = _groups(frame, by), _cases(record, frame, counts)
    chosen = None if action is None else _action_codes(record, action, len(frame))
    places = _places(record) if chosen is None else [None]
    if record.roles.others and (target or label is None):
        sums = [_Sum(0, None, amount_of(record, target or record.roles.others[-1], label))]
    elif target:
        raise PrudentError("target is for a model that was fitted to several targets.")
    else:
        sums = [_Sum(_output(record, label), place) for place in places]
    batches = (
        _Batch(frame.iloc[rows], groups.iloc[rows], cases[rows], take(chosen, rows))
        for rows in row_blocks(len(frame), 1, _BATCH_ROWS)
    )
    totals = _totals(model, batches, sums, seed)
    if len(totals) == 1:
        return totals[0]
    groups_of, rows_of = totals[0].groups, totals[0].rows
    base = concatenate(each.base for each in totals)
    joined = Total(
        base, np.tile(groups_of, len(totals)), np.tile(rows_of, len(totals)), totals[0].notes
    )
    joined.actions = np.repeat(np.array(record.actions, dtype=object), len(groups_of))
    return joined.with_status(np.concatenate([each.status for each in totals]))


def total_file(
    model: object,
    source: Any,
    by: str | Sequence[str] | None = None,
    *,
    interval: float = 0.9,
    quantiles: Sequence[float] = (),
    above: Sequence[float] = (),
    seed: int = 0,
) -> pd.DataFrame:
    """The totals of a file of any length, laid out as by `prediction_table`.

    There is a row for each group, each target, each action that changes the outcome and, for
    classes, each class. ``attrs["notes"]`` has the assumptions.
    """
    check_fitted(model := model_of(model))
    record, scan = as_predictor(model).record(), Scan(as_source(source))
    asked = [by] if isinstance(by, str) else by or ()
    names = [find_column(name, scan.names) for name in dict.fromkeys(asked)]
    asked_for = list(_file_sums(record))
    sums = [each for _, each in asked_for]
    totals, parts = _totals(model, _file_batches(record, scan, names), sums, seed), []
    for (keys, _), each in zip(asked_for, totals, strict=True):
        table = prediction_table(each, interval, quantiles, above)
        table = pd.concat([pd.DataFrame({**keys, "rows": each.rows}), table], axis=1)
        for position, name in enumerate(names):
            values = [group[position] if len(names) > 1 else group for group in each.groups]
            table.insert(position, f"{name} (group)" if name in table else name, pd.Series(values))
        parts.append(table)
    result = pd.concat(parts).sort_index(kind="stable").reset_index(drop=True)
    result.attrs["notes"] = totals[0].notes
    return result


def _file_sums(record: FitRecord) -> Iterator[tuple[dict[str, Any], _Sum]]:
    """Every sum, with the cells that name it."""
    if record.roles.others:
        kinds = record.outcome, *record.others.values()
        for name, kind in zip(record.targets, kinds, strict=True):
            for label in [None] if kind.labels is None else kind.labels:
                amount = amount_of(record, name, label)
                yield {"target": name, "class": label}, _Sum(0, None, amount)
        return
    labels = record.outcome.labels
    for place, output in product(_places(record), range(1 if labels is None else len(labels))):
        keys = {} if place is None else {"action": record.actions[place]}
        yield keys | ({} if labels is None else {"class": labels[output]}), _Sum(output, place)


def _output(record: FitRecord, label: Any) -> int:
    labels = record.outcome.labels
    if labels is None:
        if label is not None:
            raise PrudentError("label is for counting a class, and this model predicts a number.")
        return 0
    if label is None and labels.tolist() != [0, 1]:
        raise PrudentError(
            f"The total of a class counts its rows. Name one, as in label={labels.tolist()[0]!r}."
        )
    return 1 if label is None else int(class_codes([label], labels)[0])


def _places(record: FitRecord) -> Sequence[int | None]:
    return range(len(record.actions)) or [None]


def _action_codes(record: FitRecord, action: Any, rows: int) -> Ints:
    if not record.actions:
        raise PrudentError("action is for a model whose outcome depends on it: an ActionModel.")
    cells = per_row(action if np.ndim(action) else [action] * rows, rows, "action")
    return action_codes(cells.rename("action"), np.array(record.actions))


def _groups(frame: pd.DataFrame, by: Any) -> pd.Series:
    """Each row's group. A list as long as the table is of groups, unless it names columns."""
    names = [by] if isinstance(by, str) else by
    is_text = isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)
    if by is None or (
        is_text and (len(names) != len(frame) or all(match_column(n, frame.columns) for n in names))
    ):
        return _joined([frame[find_column(n, frame.columns)] for n in names or ()], len(frame))
    return per_row(by, len(frame), "by")


def _joined(columns: list[pd.Series], rows: int) -> pd.Series:
    """One column as it is, several as tuples, and none as one group."""
    if len(columns) < 2:
        return columns[0] if columns else pd.Series(np.full(rows, None))
    values = (cells.astype(object).where(cells.notna(), None) for cells in columns)
    return pd.Series(list(zip(*values, strict=True)))


def _cases(record: FitRecord, frame: pd.DataFrame, counts: Any = None) -> Ints:
    if counts is None:
        name = record.roles.count and match_column(record.roles.count, frame.columns)
        counts = frame[name] if name else np.ones(len(frame))
    every = np.ones(len(frame), dtype=bool)
    return as_counts(per_row(counts, len(frame), "counts"), every).astype(np.intp)


def _file_batches(record: FitRecord, scan: Scan, names: list[str]) -> Iterator[_Batch]:
    """The file's typed rows. Spellings of one word are one group, under the first of them."""
    columns = {column.name: column for column in record.schema.columns} if record.schema else {}
    wanted = [record.roles.count, record.roles.group]
    found = [match_column(name, scan.names) for name in wanted if name]
    only = None if record.reads_history else [name for name in found if name]
    typed = scan.typing(record.schema, only if columns else None)
    spellings: dict[tuple[str, str], str] = {}

    def groups_of(name: str, frame: pd.DataFrame, cells: pd.DataFrame) -> pd.Series:
        known = match_column(name, columns)
        # A column that the model does not use is not typed, so 007 is not 7.
        groups = frame[known] if known else cells.iloc[:, scan.names.index(name)]
        if groups.dtype.kind not in "OU":
            return groups
        levels = set(columns[known].levels if known else ())

        def group_of(value: Any) -> Any:
            if not isinstance(value, str) or value in levels:
                return value
            return spellings.setdefault((name, category_key(value)), spell(value)) or None

        codes, values = distinct(groups)
        return pd.Series(np.array([*map(group_of, values), None], dtype=object)[codes])

    def batch(cells: pd.DataFrame) -> Any:
        frame = typed(cells)
        by = _joined([groups_of(name, frame, cells) for name in names], len(frame))
        return _Batch(frame, by, _cases(record, frame))

    for each in scan.frames(batch, "Adding up"):
        yield _Batch(*each)


@within_n_jobs
def _totals(model: object, batches: Iterable[_Batch], sums: list[_Sum], seed: int) -> list[Total]:
    predictor = as_predictor(model)
    record, running = predictor.record(), [RunningTotal(seed) for _ in sums]
    if record.reads_history:
        frames, groups, cases, _ = zip(*batches, strict=True)
        if (np.concatenate(cases) != 1).any():
            raise PrudentError("A forecast's rows are periods, not cases. Leave counts out.")
        running[0].add_jointly(predictor.prediction(pd.concat(frames)), pd.concat(groups))
        return [running[0].result([_FROM_BACKTESTS])]
    notes = [_INDEPENDENT]
    if record.shared_error is None:
        notes.append(_WHOLLY_SHARED)
        warn(_WHOLLY_SHARED)
    elif record.shared_error.block_rows > _NOTABLE_BLOCK_ROWS:
        notes.append(_IN_BLOCKS)
    for arguments, (prediction, doubt) in map_in_order(partial(_predicted, model), batches):
        batch = _Batch(*arguments)
        for each, wanted in zip(running, sums, strict=True):
            if wanted.amount:
                belief, shared = amount_with_factors(record, prediction, wanted.amount, batch.frame)
                each.add(belief, batch.by, shared, batch.cases)
            else:
                _add(each, prediction, doubt, batch, wanted)
        if (batch.cases != 1).any():
            notes.append(_COUNTED)
        if any(isinstance(belief, Lifetime) for belief in prediction.marginals.values()):
            notes.append(_ON_TAIL)
    notes, counting = list(dict.fromkeys(notes)), record.outcome.labels is not None
    counting &= not sums[0].amount
    return [each.result(notes, one_each=counting) for each in running]


def _predicted(model: object, frame: pd.DataFrame, *_: object) -> tuple[Prediction, Floats]:
    """A batch's prediction and, for a model that keeps no held-out errors, its rows' doubt."""
    last, X = final_estimator(model), final_inputs(model, inputs_for(model, frame))
    prediction = as_predictor(last).prediction(X)
    if isinstance(prediction.copula, FactorCopula) or not isinstance(last, Model):
        return prediction, np.zeros(len(frame))
    return prediction, last.doubt(X)


def _add(
    running: RunningTotal, prediction: Prediction, doubt: Floats, batch: _Batch, wanted: _Sum
) -> None:
    beliefs, actions = list(prediction.marginals.values()), batch.actions
    if actions is not None:
        belief = under_actions(beliefs, actions)
    else:
        belief = beliefs[wanted.action or 0]
        actions = None if wanted.action is None else np.full(len(belief), wanted.action)
    if isinstance(belief, Categorical):
        belief = indicator(belief, wanted.output)
        # A mutual information of I nats makes a chance vary by about 2 I p (1 - p).
        doubt = 2 * doubt * belief.var()
    if isinstance(prediction.copula, FactorCopula):
        factors = prediction.copula.sharing.factors(belief, wanted.output, actions)
    else:
        factors = Factors(np.sqrt(doubt)[:, None], np.zeros(len(belief)))
    running.add(belief, batch.by, factors, batch.cases)
