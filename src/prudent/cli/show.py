"""`prudent show`."""

from typing import Any

from prudent.cli import console, options
from prudent.cli.options import Json, ModelFile

_LEVELS_SHOWN = 6


def show(model: ModelFile, /, *, json: Json = False) -> None:
    """Describe a saved model: its columns, members and costs, and any rules or coefficients."""
    from prudent.storage import load

    facts = _facts(load(model))
    if json:
        console.say_json(facts)
        return
    console.say(_opening(facts), *facts["notes"])
    columns = [[one["name"], one["kind"], _some(one["levels"])] for one in facts["columns"]]
    if columns:
        console.say("", "Columns:")
        console.say_table(["name", "type", "values"], columns)
    scale = f", as log odds against {facts['classes'][0]}" if facts["classes"] else ""
    headings = {"members": "Members:", "coefficients": f"Coefficients{scale}, with 95% intervals:"}
    for part, heading in headings.items():
        if rows := facts[part]:
            console.say("", heading)
            console.say_records(rows)
    for part in ("rules", "costs"):
        if lines := facts[part]:
            console.say("", f"{part.capitalize()}:")
            console.say_lines(lines)


def _facts(saved: Any) -> dict[str, Any]:
    """Whatever applies to this model: one from Python need not be a blend, or predict at all."""
    from dataclasses import asdict

    from prudent.fitting.training import describe_outcome
    from prudent.models.base import ClassifierModel, RegressorModel
    from prudent.stack.base import Stack

    model = options.model_in(saved)
    schema = getattr(model, "schema_", None)
    blend, predicts = isinstance(model, Stack), isinstance(model, ClassifierModel | RegressorModel)
    readable = model.readable_ if blend else model
    return {
        "kind": type(model).__name__,
        "target": getattr(model, "target_name_", None),
        "outcome": describe_outcome(model) if predicts else None,
        "classes": list(getattr(model, "classes_", ())),
        "held_out": asdict(model.summary_) if blend else None,
        "notes": getattr(model, "notes_", []),
        "columns": [asdict(column) for column in schema.columns] if schema else [],
        "members": _members(model.summary_) if blend else [],
        "coefficients": _coefficients(readable),
        "rules": readable.rules().splitlines() if hasattr(readable, "rules") else [],
        "costs": saved.costs.describe() if hasattr(saved, "costs") else [],
    }


def _members(summary: Any) -> list[dict[str, Any]]:
    return [
        {"name": name, "weight": weight, summary.metric: summary.member_scores.get(name)}
        for name, weight in sorted(summary.weights.items(), key=lambda pair: -pair[1])
    ]


def _coefficients(model: Any) -> list[dict[str, Any]]:
    if not hasattr(model, "coefficients") or len(getattr(model, "posteriors_", ())) > 1:
        return []
    return model.coefficients().reset_index().to_dict("records")


def _opening(facts: dict[str, Any]) -> str:
    words = f"{'An' if facts['kind'][0] in 'AEIOU' else 'A'} {facts['kind']}"
    if facts["outcome"]:
        words += f" that predicts {facts['target'] or 'its target'} as {facts['outcome']}"
    if not (held_out := facts["held_out"]):
        return f"{words}."
    score, guess = (console.figure(held_out[key]) for key in ("score", "guess_score"))
    return (
        f"{words}, fitted on {held_out['rows']:,} rows.\n"
        f"Its held-out {held_out['metric']} is {score}, against {guess} for guessing."
    )


def _some(levels: list[str]) -> str:
    more = f" and {len(levels) - _LEVELS_SHOWN:,} more" if levels[_LEVELS_SHOWN:] else ""
    return ", ".join(levels[:_LEVELS_SHOWN]) + more
