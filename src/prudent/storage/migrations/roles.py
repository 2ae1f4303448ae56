"""Format 2 kept the names of a few columns in attributes of their own, and lost the others."""

from typing import Any

_ESTIMATORS = ("Regressor", "Classifier", "ActionModel", "Forecaster")
_ATTRIBUTES = {
    "target_name_": "target",
    "censoring_": "censored",
    "count_name_": "count",
    "propensity_name_": "propensity",
}
_PARAMETERS = ("survived", "exposure", "action", "time")


def gather_roles(node: dict[str, Any]) -> None:
    state = node["state"]
    if node["kind"] not in _ESTIMATORS or "target_name_" not in state:
        return
    roles = {role: state.pop(name, None) for name, role in _ATTRIBUTES.items()}
    roles |= {role: state.get(role) for role in _PARAMETERS}
    state["roles_"] = {"kind": "Roles", "state": roles}


STEPS = {2: [gather_roles]}
