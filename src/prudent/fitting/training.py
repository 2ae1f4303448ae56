"""From a table and the name of its target to a fitted model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from prudent.data import Roles
from prudent.data.sampling import sample_table
from prudent.data.scan import Scan
from prudent.decisions import Costs
from prudent.diagnostics.hints import censoring_hints, exposure_hints
from prudent.errors import CostsError, PrudentError, TableError, suggest, warn
from prudent.estimators.classifier import Classifier
from prudent.estimators.regressor import Regressor
from prudent.fitting.actions import action_model, sample_rows, with_numbered_actions
from prudent.fitting.passes import fit_batches, fit_rows, fits_in_memory
from prudent.formulas.columns import read_columns
from prudent.formulas.formula import OUTCOME
from prudent.numerics.arrays import random_rows
from prudent.outcomes import detect_outcome, outcome_of_model
from prudent.outcomes.classes import stated_order
from prudent.policy.policy import Policy
from prudent.reductions.observed import as_running
from prudent.tables import Source
from prudent.tables.column import as_numbers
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
    order: list[str] | None = None,
    monotone: Mapping[str, Any] | None = None,
    encoders: Mapping[str, str] | None = None,
    unlabelled: bool = False,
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
    order, monotone, encoders, unlabelled, members, time_limit, seed, n_jobs
        As for `Classifier` and `Regressor`.
    """
    roles = roles.among(source.names)
    inputs = [
        n
        for n in roles.inputs(source.names)
        if n not in (roles.survived, roles.exposure, roles.action)
    ]
    if not inputs:
        raise TableError(f"{source.name} has no column left to predict {roles.target!r} from.")
    for test in costs.tests if costs else ():
        if not match_column(test, inputs):
            raise CostsError(
                f"[tests] names {test!r}, which is not among the columns to predict from. "
                + suggest(test, inputs)
            )
    needed = roles.needed(source.names) | _cost_columns(costs, source.names, roles)
    unread = [name for name in roles.ignore if name not in needed]
    # The costs name an action as the file spells it, be that 10% or 007.
    unread += [roles.action] if roles.action else []
    if whole := fits_in_memory(source):
        frame = source.read(ignore=unread).frame
    else:
        cells = sample_table(
            Scan(source), sample_rows(source) if roles.action else _TYPING_ROWS, seed
        )
        frame = source.converter(ignore=unread, sample=cells).frame(cells)
    frame = with_numbered_actions(frame, roles.action) if roles.action else frame
    rows, notes = roles.with_target(frame)
    priced, quantity = (costs.labels, bool(costs.quantity)) if costs else ((), False)
    asked = _asked(outcome, order, roles, rows[roles.target])
    kind, reason = detect_outcome(rows[roles.target], asked, priced, quantity)
    model: Any
    if roles.action or roles.propensity:
        model = action_model(
            roles,
            rows,
            kind,
            outcome,
            costs,
            order=order,
            monotone=monotone,
            encode=encoders,
            unlabelled=unlabelled,
        )
    elif kind.labels is None:
        model = Regressor(outcome, survived=roles.survived, exposure=roles.exposure)
    else:
        model = Classifier(order=order)
    model.set_params(members=members, time_limit=time_limit, random_state=seed, n_jobs=n_jobs)
    if not roles.action:
        model.set_params(monotone=monotone, encoders=encoders, unlabelled=unlabelled)
    if roles.action and not whole:
        notes = [f"Read a random sample of {len(frame):,} of the table's rows."]
    if whole or roles.action:
        # Mistakes in the costs should not wait for the fit. A sample may lack a rare class.
        if costs is not None:
            target = kind.training_target(rows[roles.target])
            costs.for_outcome(None if kind.labels is None else list(target.unique()))
            read_columns(costs.inputs, rows, len(rows))
        others = frame[frame[roles.target].isna()]
        fit_rows(model, rows, roles, kind, others if unlabelled else None)
        if unlabelled:
            notes = []  # the model's notes say what became of them
        elif len(others):
            model.compare_unlabelled(rows, others)
    else:
        rows = fit_batches(model, Scan(source, n_jobs), roles, seed=seed, outcome=kind)
        notes = []  # the model's notes count what was left out
    if kind.labels is None and not (roles.censored or roles.survived or roles.exposure):
        for hint in _hints_from_ignored(rows, roles):
            model.notes_.append(hint)
            warn(hint)
    if roles.censoring and roles.survived:
        rows = as_running(
            rows, model.roles_.censored, roles.censoring.mask(rows), roles.target, roles.survived
        )
    reason = "" if asked != outcome else reason
    found = f"Target {roles.target!r} is modelled as {outcome_of_model(model).describe()}{reason}."
    return Training(model, costs, rows, kind.training_target(rows[roles.target]), [found, *notes])


def _asked(outcome: str, order: list[str] | None, roles: Roles, target: pd.Series) -> str:
    """The kind of outcome that the options call for, between them."""
    numeric = [role for role in ("censored", "survived", "exposure") if getattr(roles, role)]
    if order and outcome not in ("auto", "class", "ordered"):
        raise PrudentError(f"--order is for classes, so it cannot go with --outcome {outcome}.")
    if numeric and (order or outcome == "class" or target.dtype.kind not in "iuf"):
        raise PrudentError(
            f"--{numeric[0]} needs a target that is a time, a count or an amount, and "
            f"{target.name!r} would be modelled as classes. Name the numeric column as --target."
        )
    if outcome == "ordered" and not order and target.dtype.kind not in "iuf":
        if stated_order(target) is None:
            raise PrudentError(
                f"The order of the classes of {target.name!r} is not known. Give it from lowest to "
                "highest, as in --order low,mid,high."
            )
        return "class"
    return "class" if order else "real" if numeric and outcome == "auto" else outcome


def _hints_from_ignored(rows: pd.DataFrame, roles: Roles) -> list[str]:
    """A column that tells of censoring is often ignored as a leak, and the model never sees it."""
    if not roles.ignore:
        return []
    rows = rows.iloc[random_rows(len(rows), _TYPING_ROWS, 0)]
    y, ignored = as_numbers(rows[roles.target]), rows[list(roles.ignore)].copy()
    for name, cells in ignored.items():
        numbers = pd.to_numeric(cells, errors="coerce") if cells.dtype.kind == "O" else cells
        ignored[name] = numbers if numbers.count() > len(cells) / 2 else cells
    return [*censoring_hints(ignored, y, str(roles.target)), *exposure_hints(ignored, y)]


def _cost_columns(costs: Costs | None, names: list[str], roles: Roles) -> set[str | None]:
    used = {match_column(name, names) for name in (costs.columns if costs else ())}
    if (target := roles.target) in used and target != roles.survived:
        raise CostsError(
            f"The costs use the target column {target!r}, which is not known when deciding. Give "
            f"a cost for each class, or write {OUTCOME} for a number."
        )
    return used
