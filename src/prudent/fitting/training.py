"""From a table and the name of its target to a fitted model."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from prudent.data import Roles
from prudent.data.sampling import sample_table
from prudent.data.scan import Scan
from prudent.decisions import Costs
from prudent.decisions.formula import OUTCOME
from prudent.decisions.rows import read_columns
from prudent.errors import CostsError, TableError, suggest
from prudent.fitting.passes import fit_batches, fit_rows, fits_in_memory
from prudent.outcomes import detect_outcome, outcome_of_model
from prudent.policy.policy import Policy
from prudent.stack.classifier import Classifier
from prudent.stack.regressor import Regressor
from prudent.tables import Source
from prudent.tables.frames import match_column

_TYPING_ROWS = 50_000


@dataclass(frozen=True)
class Training:
    """A fitted model, with the rows that it was fitted on.

    Attributes
    ----------
    rows : DataFrame
        The rows that have a target, with all their columns; a sample of a very long table.
    notes : list of str
        How the target is modelled, and which rows were left out.
    """

    model: Any
    costs: Costs | None
    rows: pd.DataFrame
    target: pd.Series
    notes: list[str]

    def to_save(self) -> Any:
        return self.model if self.costs is None else Policy(self.model, self.costs)


def train(
    source: Source,
    roles: Roles,
    costs: Costs | None = None,
    *,
    outcome: str = "auto",
    members: list[str] | None = None,
    time_limit: float | None = None,
    seed: int = 0,
    n_jobs: int = -1,
) -> Training:
    """Fit a `Classifier` or a `Regressor`, whichever the target calls for.

    Parameters
    ----------
    outcome : str
        "class", one of `Regressor`'s outcomes, or "auto".
    members, time_limit, seed, n_jobs
        As for `Classifier` and `Regressor`.
    """
    roles = roles.among(source.names)
    if not (inputs := roles.inputs(source.names)):
        raise TableError(f"{source.name} has no column left to predict {roles.target!r} from.")
    for test in costs.tests if costs else ():
        if not match_column(test, inputs):
            raise CostsError(
                f"[tests] names {test!r}, which is not among the columns to predict from. "
                + suggest(test, inputs)
            )
    needed = {roles.weight, roles.time, *_cost_columns(costs, source.names, roles.target)}
    unread = [name for name in roles.ignore if name not in needed]
    if whole := fits_in_memory(source):
        frame = source.read(ignore=unread).frame
    else:
        cells = sample_table(Scan(source), _TYPING_ROWS, seed)
        frame = source.converter(ignore=unread, sample=cells).frame(cells)
    rows, notes = roles.with_target(frame)
    priced, quantity = (costs.labels, bool(costs.quantity)) if costs else ((), False)
    kind, reason = detect_outcome(rows[roles.target], outcome, priced, quantity)
    model = Regressor(outcome=outcome) if kind.labels is None else Classifier()
    model.set_params(members=members, time_limit=time_limit, random_state=seed, n_jobs=n_jobs)
    if whole:
        # Mistakes in the costs should not wait for the fit. A sample may lack a rare class.
        if costs is not None:
            target = kind.training_target(rows[roles.target])
            costs.for_outcome(None if kind.labels is None else list(target.unique()))
            read_columns(costs.inputs, rows, len(rows))
        fit_rows(model, rows, roles, kind)
    else:
        rows = fit_batches(model, Scan(source, n_jobs), roles, seed=seed, outcome=kind)
        notes = []  # the model's notes count what was left out
    found = f"Target {roles.target!r} is modelled as {outcome_of_model(model).describe()}{reason}."
    return Training(model, costs, rows, kind.training_target(rows[roles.target]), [found, *notes])


def _cost_columns(costs: Costs | None, names: list[str], target: str | None) -> set[str | None]:
    used = {match_column(name, names) for name in (costs.columns if costs else ())}
    if target in used:
        raise CostsError(
            f"The costs use the target column {target!r}, which is not known when deciding. Give "
            f"a cost for each class, or write {OUTCOME} for a number."
        )
    return used
