"""Format 2 kept a hurdle's parts on the `Regressor`, and a log's class labels on its model."""

from typing import Any


def nest_reductions(node: dict[str, Any]) -> None:
    state = node["state"]
    if node["kind"] == "Regressor" and "atoms_" in state:
        parts = {name: state.pop(f"{name}_", None) for name in ("atoms", "hurdle", "blend")}
        state["reduction_"] = state.get("reduction_") or {"kind": "AmountBlend", "state": parts}
    if node["kind"] == "ActionModel":
        match state.get("blend_"):
            case {"state": {"outcomes": {"kind": "ClassBlend"} as blend} as actions}:
                labelled = {"blend": blend, "labels": state.get("labels_")}
                actions["outcomes"] = {"kind": "LabelBlend", "state": labelled}


STEPS = {2: [nest_reductions]}
