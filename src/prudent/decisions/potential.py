"""Potential outcomes: a belief for each action, where the action changes the outcome."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from prudent.decisions.capacity import Allocation
from prudent.decisions.costs import Costs, as_costs
from prudent.distributions import Distribution, concatenate
from prudent.distributions.flags import Flag
from prudent.errors import CostsError, suggest
from prudent.numerics.arrays import Bools, Floats, Ints
from prudent.phrases import counted, listed
from prudent.prediction import Prediction
from prudent.tables.labels import match_labels

_PENALTY = 1e6  # times a row's largest cost: only a floor or a limit can outweigh that


def beliefs_by_action(prediction: Prediction, costs: Costs) -> list[Distribution]:
    """The belief under each of the costs' named actions, in their order."""
    if not prediction.actions:
        return [prediction.reference] * len(costs.named)
    every = list(prediction.marginals.values())
    return [every[place] for place in action_places(costs, prediction.actions)]


def action_places(costs: Any, actions: Sequence[Any]) -> Ints:
    """Where each of the costs' actions is among those that have a belief."""
    costs, names = as_costs(costs), [str(action) for action in actions]
    if "actions" not in costs.statement:
        raise CostsError(
            f"The outcome depends on the actions {listed(list(map(repr, names)))}, and the costs "
            f"must price them. Give costs with a section for each, such as "
            f"[actions.{names[0]!r}]."
        )
    places = match_labels(costs.actions, actions)
    if (places < 0).any():
        name = costs.actions[int(places.argmin())]
        raise CostsError(
            f"The costs name the action {name!r}, which the log never shows, so its effect is "
            f"unknown. Leave it out, or add rows that got it. {suggest(name, names)}"
        )
    if len(set(places)) < len(places):
        twice = names[int(np.bincount(places).argmax())]
        raise CostsError(f"The costs name the action {twice!r} twice. Remove one.")
    return places


def with_support(
    actions: Sequence[Any], beliefs: Sequence[Distribution], unsupported: Bools
) -> dict[Any, Distribution]:
    """Beliefs by action, flagged where they are `unsupported`."""
    marked = {}
    for action, belief, rows in zip(actions, beliefs, unsupported.T, strict=True):
        words = f"rows like this almost never got {str(action)!r}"
        marked[action] = belief.with_flag(Flag.UNSUPPORTED_ACTION, rows, words)
    return marked


def under_actions(beliefs: Sequence[Distribution], chosen: Ints) -> Distribution:
    """Each row's belief under its own action."""
    parts = concatenate(belief[chosen == place] for place, belief in enumerate(beliefs))
    return parts[np.argsort(np.argsort(chosen, kind="stable"))]


def without_penalties(allocation: Allocation, unsupported: Bools | None) -> Allocation:
    """Where limits force unsupported actions, slot values only show the penalty."""
    if unsupported is None:
        return allocation
    forced = unsupported[np.arange(len(unsupported)), allocation.chosen] & ~unsupported.all(axis=1)
    if not forced.any():
        return allocation
    note = (
        f"The limits and floors leave {counted(int(forced.sum()), 'row')} only an action that rows "
        "like them almost never got, so their expected costs are extrapolations."
    )
    return replace(allocation, slot_values={}, budget_price=None, notes=[note])


def with_penalties(table: Floats, unsupported: Bools | None) -> Floats:
    """A table of objectives, or an `allocation_table`, with a big M on unsupported actions."""
    if unsupported is None or not unsupported.any():
        return table
    count, table = unsupported.shape[1], table.copy()
    sizes = np.abs(table[:, :count]).max(axis=1, keepdims=True)
    # A row with no supported action is left to its least extrapolated cost.
    avoidable = unsupported & ~unsupported.all(axis=1, keepdims=True)
    table[:, :count] += _PENALTY * np.maximum(sizes, 1) * avoidable
    return table
