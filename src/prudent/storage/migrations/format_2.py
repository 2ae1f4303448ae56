"""The steps that lift an object of format 2 to format 3."""

from typing import Any

_ESTIMATORS = ("Regressor", "Classifier", "ActionModel", "Forecaster")
_ATTRIBUTES = {
    "target_name_": "target",
    "censoring_": "censored",
    "count_name_": "count",
    "propensity_name_": "propensity",
}
_PARAMETERS = ("survived", "exposure", "action", "time")
_DEFAULT_TOKENS = {
    "sentence-transformers/all-MiniLM-L6-v2": 256,
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": 128,
}


def name_the_first_forest(node: dict[str, Any]) -> None:
    """Formats 1 and 2 said by a number which forest finds the donors."""
    if node["kind"] == "Measurements" and node["state"].pop("version", 1) == 1:
        node["kind"] = "FirstMeasurements"


def nest_reductions(node: dict[str, Any]) -> None:
    """Format 2 kept a hurdle's parts on the `Regressor`, and a log's class labels on its model."""
    state = node["state"]
    if node["kind"] == "Regressor" and "atoms_" in state:
        parts = {name: state.pop(f"{name}_", None) for name in ("atoms", "hurdle", "blend")}
        state["reduction_"] = state.get("reduction_") or {"kind": "AmountBlend", "state": parts}
    if node["kind"] == "ActionModel":
        match state.get("blend_"):
            case {"state": {"outcomes": {"kind": "ClassBlend"} as blend} as actions}:
                labelled = {"blend": blend, "labels": state.get("labels_")}
                actions["outcomes"] = {"kind": "LabelBlend", "state": labelled}


def gather_roles(node: dict[str, Any]) -> None:
    """Format 2 kept the names of a few columns in attributes of their own, and lost the others."""
    state = node["state"]
    if node["kind"] not in _ESTIMATORS or "target_name_" not in state:
        return
    roles = {role: state.pop(name, None) for name, role in _ATTRIBUTES.items()}
    roles |= {role: state.get(role) for role in _PARAMETERS}
    state["roles_"] = {"kind": "Roles", "state": roles}


def state_default_encoders(node: dict[str, Any]) -> None:
    """Format 2 left the limit on tokens to the encoder's folder, which a copy may not state."""
    match node:
        case {"kind": "Pretrained", "state": {"name": str(name)} as state}:
            if name in _DEFAULT_TOKENS:
                state["text"] = {"kind": "TextSettings", "state": {"tokens": _DEFAULT_TOKENS[name]}}


def keep_durations_in_seconds(node: dict[str, Any]) -> None:
    """Format 2 counted durations in seconds, and did not say which columns held them."""
    if node["kind"] == "Column" and node["state"].get("kind") == "number":
        node["state"]["seconds"] = True


STEPS = (
    name_the_first_forest,
    nest_reductions,
    gather_roles,
    state_default_encoders,
    keep_durations_in_seconds,
)
