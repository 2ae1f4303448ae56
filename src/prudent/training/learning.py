"""From a table and the name of its target to a fitted estimator of the right kind."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from prudent.blend.choosing import with_max_columns
from prudent.blend.encoders import parse_encode
from prudent.blend.monotone import parse_monotone
from prudent.data import Roles
from prudent.data.sampling import sample_table
from prudent.data.scan import Scan
from prudent.decisions import Costs
from prudent.decisions.potential import action_places
from prudent.decisions.problems.price import check_price_costs
from prudent.diagnostics.hints import censoring_hints
from prudent.errors import CostsError, PrudentError, suggest, warn
from prudent.estimators.action_model import ActionModel
from prudent.estimators.base import Stack
from prudent.estimators.classifier import Classifier
from prudent.estimators.passes import fit_batches, fit_rows, fits_in_memory
from prudent.estimators.regressor import Regressor
from prudent.estimators.response_model import ResponseModel
from prudent.formulas.columns import read_columns
from prudent.numerics.arrays import random_rows
from prudent.outcomes import Outcome, detect_outcome
from prudent.outcomes.classes import stated_order
from prudent.policy.policy import check_known_when_deciding
from prudent.reductions.actions.log import learn_actions_of
from prudent.reductions.observed import as_running
from prudent.reductions.targets import in_order
from prudent.refusals import refuse
from prudent.tables import Source
from prudent.tables.column import as_numbers
from prudent.tables.frames import find_column, match_column
from prudent.training.options import Options

_TYPING_ROWS = 50_000
# Effects are learnt in one piece, so a log that is larger than memory is sampled.
_ACTION_ROWS, _ACTION_CELLS = 300_000, 20_000_000


@dataclass(frozen=True)
class Training:
    """A fitted model, with the rows that it was fitted on.

    Attributes
    ----------
    rows : the rows that have a target, with all their columns; a sample of a very long table
    notes : how the target is modelled, and which rows were left out
    """

    model: Stack
    rows: pd.DataFrame
    target: pd.Series
    notes: list[str]


def train(cases: Scan, roles: Roles, costs: Costs | None, options: Options) -> Training:
    """Fit a `Classifier`, a `Regressor` or an `ActionModel`, whichever the table calls for."""
    roles = roles.among(cases.names)
    if roles.propensity and not roles.action:
        raise PrudentError("--propensity is the chance of an action. Name that with --action.")
    refuse(targets=bool(roles.others), action=bool(roles.action), tests=bool(costs and costs.tests))
    frame, whole = read_cases(cases, roles, costs, options.seed)
    if roles.others:
        first, *others = in_order(frame[[roles.target, *roles.others]])
        roles = replace(roles, target=first, others=tuple(others))
    if costs and (roles.others or roles.cause):
        names = [str(roles.target), *roles.others] if roles.others else ["", str(roles.cause)]
        costs = costs.with_targets(names)
    if costs:
        _check_columns(costs, roles, cases.names)
    rows, notes = roles.with_target(frame)
    priced, quantity = (
        (costs.labels, bool(costs.quantity and not costs.subject)) if costs else ((), False)
    )
    asked = _asked_outcome(options, roles, rows[roles.target])
    kind, reason = detect_outcome(rows[roles.target], asked, priced, quantity)
    model = _estimator(kind, roles, options, cases.names, quantity)
    if whole or roles.action or roles.others:
        if costs:
            _check_costs(costs, kind, roles, rows)
        if not whole:
            notes = [f"Read a random sample of {len(frame):,} of the table's rows."]
        blank = frame[frame[roles.target].isna()]
        fit_rows(model, rows, roles, kind, blank if options.unlabelled else None)
        if options.unlabelled:
            notes = []  # the model's notes say what became of them
        elif len(blank):
            model.compare_unlabelled(rows, blank)
    else:
        rows = fit_batches(model, cases, roles, seed=options.seed, outcome=kind)
        notes = []  # the model's notes count what was left out
    if kind.labels is None and not (roles.censored or roles.survived or roles.exposure):
        for hint in _hints_from_ignored(rows, roles):
            model.notes_.append(hint)
            warn(hint)
    if costs and costs.tests:
        model.notes_.append("For [tests], the model file keeps up to 2,000 real training rows.")
    if roles.censoring and roles.survived:
        rows = as_running(
            rows, str(roles.censored), roles.censoring.mask(rows), str(roles.target), roles.survived
        )
    reason = "" if asked != options.outcome else reason
    words = "a duration" if roles.survived or roles.cause else model.record().outcome.describe()
    found = f"Target {roles.target!r} is modelled as {words}{reason}."
    return Training(model, rows, kind.training_target(rows[roles.target]), [found, *notes])


def read_cases(
    cases: Scan, roles: Roles, costs: Costs | None, seed: int
) -> tuple[pd.DataFrame, bool]:
    """The typed table, or a sample if it is larger than memory; and whether it is whole."""
    priced = {match_column(name, cases.names) for name in (costs.wanted if costs else ())}
    untyped = [name for name in roles.ignore if name not in roles.needed(cases.names) | priced]
    named = roles.action if not (costs and costs.quantity) else None
    if named:  # The costs name an action as the file spells it, be that 10% or 007.
        untyped.append(named)
    source = cases.data
    if isinstance(source, pd.DataFrame):
        return source, True
    whole = isinstance(source, Source) and fits_in_memory(source)
    if whole:
        frame = source.read(ignore=untyped).frame
    else:
        size = min(_ACTION_ROWS, _ACTION_CELLS // len(cases.names))
        frame = sample_table(cases, size if roles.action or roles.others else _TYPING_ROWS, seed)
        if isinstance(source, Source):
            frame = source.converter(ignore=untyped, sample=frame).frame(frame)
    return _with_numbered_actions(frame, named) if named else frame, whole


def _with_numbered_actions(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """Actions written as plain whole numbers become numbers, as a target's classes do."""
    plain = frame[name].astype(str).str.fullmatch(r"0|-?[1-9][0-9]{0,8}", na=False).all()
    return frame.assign(**{name: frame[name].astype(int)}) if plain else frame


def _asked_outcome(options: Options, roles: Roles, target: pd.Series) -> str:
    """The kind of outcome that the options call for, between them."""
    outcome, numeric = options.outcome, target.dtype.kind in "iuf"
    if options.order and outcome not in ("auto", "class", "ordered"):
        raise PrudentError(f"--order is for classes, but --outcome says {outcome}. Leave one out.")
    censored, exposure = bool(roles.censored or roles.survived), bool(roles.exposure)
    classes = bool(options.order) or outcome == "class" or not numeric
    refuse(bounded=classes, censored=censored, exposure=exposure)
    if outcome == "ordered" and not options.order and not numeric:
        if stated_order(target) is None:
            raise PrudentError(
                f"The order of the classes of {target.name!r} is not known. Give it from lowest to "
                "highest, as in --order low,mid,high."
            )
        return "class"
    if options.order:
        return "class"
    return "real" if (censored or exposure) and outcome == "auto" else outcome


def _estimator(
    kind: Outcome, roles: Roles, options: Options, names: list[str], quantity: bool
) -> Stack:
    classes = kind.labels is not None
    ways = parse_monotone(options.monotone, names)
    model: Stack
    if roles.action and quantity:
        direction = ways.pop(match_column(roles.action, ways) or "", None)
        refuse(action=True, monotone=bool(ways))
        model = ResponseModel(roles.action, direction=direction, outcome=options.outcome)
    elif roles.action:
        refuse(action=True, monotone=bool(ways))
        model = ActionModel(roles.action, outcome="class" if classes else options.outcome)
    else:
        model = Classifier() if classes else Regressor(options.outcome)
    stated: dict[str, Any] = {
        "members": with_max_columns(options.model, options.max_columns),
        "order": list(options.order),
        "monotone": ways,
        "encoders": parse_encode(list(options.encode), names),
        "unlabelled": options.unlabelled,
        "effort": None if options.effort == "default" else options.effort,
        "survived": roles.survived,
        "exposure": roles.exposure,
    }
    model.set_params(**{name: value for name, value in stated.items() if value})
    model.set_params(time_limit=options.time_limit, random_state=options.seed, n_jobs=options.jobs)
    return model


def _hints_from_ignored(rows: pd.DataFrame, roles: Roles) -> list[str]:
    """A column that tells of censoring is often ignored as a leak, and the model never sees it."""
    if not roles.ignore:
        return []
    rows = rows.iloc[random_rows(len(rows), _TYPING_ROWS, 0)]
    y, ignored = as_numbers(rows[roles.target]), rows[list(roles.ignore)].copy()
    for name, cells in ignored.items():
        numbers = pd.to_numeric(cells, errors="coerce") if cells.dtype.kind == "O" else cells
        ignored[name] = numbers if numbers.count() > len(cells) / 2 else cells
    return list(censoring_hints(ignored, y, str(roles.target)))


def _check_columns(costs: Costs, roles: Roles, names: list[str]) -> None:
    inputs = [name for name in roles.inputs(names) if name not in roles.named.values()]
    for test in costs.tests:
        if not match_column(test, inputs):
            raise CostsError(
                f"[tests] names {test!r}, which is not among the columns to predict from. "
                + suggest(test, inputs)
            )
    check_known_when_deciding(costs, roles)


def _check_costs(costs: Costs, kind: Outcome, roles: Roles, rows: pd.DataFrame) -> None:
    """Mistakes in the costs should not wait for the fit."""
    if roles.action and costs.quantity:
        check_price_costs(costs, roles.action)
    elif roles.action:
        action_places(costs, learn_actions_of(rows[roles.action])[0].tolist())
    target = kind.training_target(rows[roles.target])
    costs.for_outcome(None if kind.labels is None else list(target.unique()))
    read_columns(costs.inputs, rows, len(rows))
    for step in costs.target_inputs:
        known = rows[[find_column(str(step.value), rows.columns)]].dropna()
        read_columns([step], known, len(known))
