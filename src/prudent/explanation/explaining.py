"""`explain`: Shapley values, reasons and counterfactual changes for some rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from prudent.diagnostics.background import BACKGROUND_ROWS, MAX_COLUMNS
from prudent.errors import CostsError, PrudentError, suggest, warn
from prudent.estimators.adapter import as_predictor, check_predicts
from prudent.estimators.predictor import FitRecord
from prudent.explanation.background import aligned, background_for
from prudent.explanation.changes import smallest_changes
from prudent.explanation.forecasts import explain_forecast
from prudent.explanation.hybrids import Hybrids
from prudent.explanation.outputs import Effect, Mean, Output, Probability
from prudent.explanation.policy_outputs import Margin, Quantity
from prudent.explanation.result import Explanation
from prudent.explanation.shapley import Shapley, shapley_values
from prudent.explanation.words import telling_words
from prudent.forecasting import Forecaster
from prudent.numerics.arrays import Floats, Ints, Labels, Table, random_rows
from prudent.numerics.settings import check_seed, check_whole
from prudent.phrases import counted
from prudent.policy.policy import Policy, cases_for, model_of
from prudent.related.statement import Sources
from prudent.runtime.threads import within_n_jobs
from prudent.tables.dates import clock_time
from prudent.tables.frames import find_column, match_column
from prudent.tables.notes import gathering

# Each row takes thousands of predictions, and joint changes grow as a cube.
MAX_ROWS, MAX_CHANGEABLE = 100_000, 30


@within_n_jobs
def explain(
    model: object,
    rows: Table,
    *,
    changeable: str | Sequence[str] = (),
    versus: Any = None,
    background: Table = None,
    permutations: int = 2,
    seed: int | None = 0,
    related: Sources | None = None,
    as_of: object = None,
) -> Explanation:
    """Shapley values of each row's prediction or decision, in the table's own columns.

    They explain a number's mean, the predicted class's probability, an action's effect or, for a
    policy, the chosen quantity or what the chosen action saves over another. They describe the
    model: a column's contribution is not its effect in the world. A forecast is split into its
    level, season, holidays and known columns instead.

    Parameters
    ----------
    model : Policy or fitted estimator
    rows : table of shape (rows, columns)
        With any columns that the costs use. Limits hold over these rows, as in `decide`.
    changeable : str or sequence of str
        Columns in which to look for the smallest change that would alter each row's action.
    versus : action, optional
        For rows that did not get this action: compare with it, and look for a change that would
        get it. By default it is the cheapest other that has room and whose cost depends on the row.
    background : table, optional
        The rows to compare with, of which a random 100 are used. By default, the training rows
        that the model keeps.
    permutations : int
        Up to six columns are explained exactly. With more, this many orders of the columns are
        tried both ways for each background row. Four times as many halve the error.
    seed : int, optional
    related, as_of
        As for `Policy.decide`.
    """
    fitted = model_of(model)
    check_predicts(fitted, "explain")
    check_whole("permutations", permutations, 1)
    check_seed("seed", seed)
    predictor, rows = as_predictor(model), cases_for(model, rows, related, as_of=as_of)
    frame, record = predictor.frame(rows), predictor.record()
    check_length(len(frame))
    if isinstance(model, Policy) and (running := model.running(frame)) is not None:
        frame = frame.drop(columns=[find_column(n, frame.columns) for n in model.ending_columns])
        warn(
            f"{counted(int((~running).sum()), 'row')} had already ended. `decide` leaves such "
            "rows out, but here they are explained as if they were still running."
        )
    if isinstance(fitted, Forecaster):
        policy = model if isinstance(model, Policy) else None
        return explain_forecast(fitted, policy, frame, bool(len(changeable)))
    if (width := len(record.columns or frame.columns)) > MAX_COLUMNS:
        raise PrudentError(
            f"The model uses {width:,} columns, and up to {MAX_COLUMNS:,} can be explained. Fit it "
            "on those that matter."
        )
    reference = background_for(model, background)
    output = _output(model, record, frame, versus)
    # The rows' own warnings have been given, and their hybrids would repeat them.
    with gathering():
        frame, reference, notes = aligned(model, frame, reference)
        statuses = predictor.prediction(frame).status
        columns = record.schema.columns if record.schema else ()
        categories = [column.name for column in columns if column.kind == "category"]
        names = _changeable(changeable, reference, [c.name for c in columns if c.kind == "text"])
        if names and output.unchangeable:
            names, notes = [], [*notes, output.unchangeable]
        sample = reference.iloc[random_rows(len(reference), BACKGROUND_ROWS, seed)]
        shapley = _shapley(output, Hybrids(frame, sample, categories), permutations, seed, notes)
        changes = _changes(output, Hybrids(frame, reference, categories), names, statuses)
        signs = pd.DataFrame(np.sign(shapley.contributions), columns=reference.columns)
        texts = [c.name for c in columns if c.kind == "text" and not c.picture and c.name in signs]
        words = {name: telling_words(output, frame, name, signs[name]) for name in texts}
        chances = output.chances(frame)

    # The search and the hybrids hold a time of day as hours, which nobody reads.
    for name in (column.name for column in columns if column.time_of_day and column.name in sample):
        frame, sample = (
            each.assign(**{name: each[name].map(clock_time, na_action="ignore")})
            for each in (frame, sample)
        )
        cells = changes["column"] == name, ["from", "to"]
        changes.loc[cells] = changes.loc[cells].map(clock_time, na_action="ignore")

    def by_column(values: Floats) -> pd.DataFrame:
        return pd.DataFrame(values, frame.index, reference.columns)

    return Explanation(
        kind=output.kind,
        target=record.roles.target,
        contributions=by_column(shapley.contributions),
        standard_error=by_column(shapley.standard_error),
        baseline=pd.Series(shapley.baseline, frame.index, name="baseline"),
        value=pd.Series(output.values, frame.index, name="value"),
        choices=pd.DataFrame(output.choices, frame.index),
        status=pd.Series(statuses, frame.index, name="status"),
        changes=changes.set_axis(frame.index[changes["row"]]),
        changeable=tuple(names),
        versus=output.versus,
        rows=frame[reference.columns],
        background=sample,
        exact=shapley.exact,
        notes=(*output.notes, *notes),
        words=words,
        chances=chances,
    )


def check_length(rows: int) -> None:
    if not rows:
        raise PrudentError("There are no rows to explain.")
    if rows > MAX_ROWS:
        raise PrudentError(
            f"Up to {MAX_ROWS:,} rows can be explained at once, as each takes thousands of "
            "predictions. Give the rows that matter, or a sample."
        )


def _output(model: object, record: FitRecord, rows: pd.DataFrame, versus: object) -> Output:
    if isinstance(model, Policy) and (model.costs.named or not record.actions):
        if not model.costs.quantity:
            return Margin(model, rows, versus)
    elif record.actions:
        return Effect(model, rows, versus)
    if versus is not None:
        raise PrudentError("versus names an action, so it needs a policy with named actions.")
    if isinstance(model, Policy):
        return Quantity(model, rows)
    return Mean(model, rows) if record.outcome.labels is None else Probability(model, rows)


def _changeable(wanted: Any, background: pd.DataFrame, texts: list[str]) -> list[str]:
    names = []
    for name in wanted if pd.api.types.is_list_like(wanted) else [wanted] * (wanted is not None):
        if (found := match_column(str(name), background.columns)) is None:
            raise PrudentError(
                f"changeable names {name!r}, which is not among the columns explained. "
                + suggest(name, background.columns)
            )
        if found in texts:
            raise PrudentError(f"changeable names {found!r}, which is free text. Leave it out.")
        names.append(found)
    if len(names := list(dict.fromkeys(names))) > MAX_CHANGEABLE:
        raise PrudentError(f"Up to {MAX_CHANGEABLE} columns can be changeable, not {len(names)}.")
    return names


def _shapley(
    output: Output, hybrids: Hybrids, permutations: int, seed: int | None, notes: list[str]
) -> Shapley:
    def everywhere(rows: Ints, sources: Ints) -> Floats:
        frame = hybrids.frame(rows, sources)
        return output(frame, rows, frame)

    def in_the_model(rows: Ints, sources: Ints) -> Floats:
        return output(hybrids.frame(rows, sources), rows, hybrids.rows.iloc[rows])

    try:
        return shapley_values(everywhere, output.values, hybrids, permutations, seed)
    except CostsError:  # such as one row's price below another's cost
        notes.append(
            "The costs are not valid for every mixture of these rows' and the background's values, "
            "so their formulas keep each row's own. Contributions are through the model alone."
        )
        return shapley_values(in_the_model, output.values, hybrids, permutations, seed)


def _changes(output: Output, hybrids: Hybrids, names: list[str], statuses: Labels) -> pd.DataFrame:
    try:
        return smallest_changes(output, hybrids, names, statuses).astype({"row": np.intp})
    except CostsError:
        raise CostsError(
            "The costs are not valid at some values of the changeable columns. Leave the columns "
            "that the costs use out of changeable."
        ) from None
