"""The model for a table that has a column of actions."""

from typing import Any

import pandas as pd

from prudent.data import Roles
from prudent.decisions import Costs
from prudent.decisions.potential import action_places
from prudent.errors import PrudentError
from prudent.estimators.action_model import ActionModel
from prudent.outcomes import Outcome
from prudent.reductions.actions.log import learn_actions_of
from prudent.tables import Source

_SAMPLE_ROWS, _SAMPLE_CELLS = 300_000, 20_000_000


def sample_rows(source: Source) -> int:
    """How many rows to draw from a table larger than memory, as effects are learnt in one piece."""
    return min(_SAMPLE_ROWS, _SAMPLE_CELLS // len(source.names))


def with_numbered_actions(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """Actions written as plain whole numbers become numbers, as a target's classes do."""
    plain = frame[name].astype(str).str.fullmatch(r"0|-?[1-9][0-9]{0,8}", na=False).all()
    return frame.assign(**{name: frame[name].astype(int)}) if plain else frame


def action_model(
    roles: Roles,
    rows: pd.DataFrame,
    kind: Outcome,
    outcome: str,
    costs: Costs | None,
    **others: Any,
) -> ActionModel:
    """Unfitted, once the options and the costs are known to suit it. `others` must be unset."""
    if roles.action is None:
        raise PrudentError("--propensity is the chance of an action. Name that with --action.")
    others |= {role: getattr(roles, role) for role in ("censored", "survived", "exposure", "count")}
    if stated := [name for name, value in others.items() if value]:
        raise PrudentError(f"--action cannot be combined with --{stated[0]}. Leave one out.")
    if costs is not None:
        action_places(costs, learn_actions_of(rows[roles.action])[0].tolist())
    return ActionModel(roles.action, outcome=outcome if kind.labels is None else "class")
