"""`prudent show`."""

from typing import Any

from prudent.cli import console
from prudent.cli.options import Json, ModelFile
from prudent.phrases import counted, first_few

_EXTREMES = 10  # of a column's levels, the highest and the lowest effects that are printed


def show(model: ModelFile, /, *, json: Json = False) -> None:
    """Describe a saved model: its columns, members and costs, and any rules or coefficients."""
    from prudent.cli.description import describe_model
    from prudent.storage import load
    from prudent.tables.labels import is_concealed

    facts = describe_model(load(model))
    if json:
        console.print_json(facts)
        return
    console.print_text(_headline(facts), *facts["notes"])
    columns = [
        [col["name"], "picture" if col["picture"] else col["kind"], _levels(col["levels"])]
        for col in facts["columns"]
    ]
    if columns:
        console.print_text("", "Columns:")
        console.print_table(["name", "type", "values"], columns)
    scale = f", as log odds against {facts['classes'][0]}" if facts["classes"] else ""
    headings = {"members": "Members:", "coefficients": f"Coefficients{scale}, with 95% intervals:"}
    for part, heading in headings.items():
        if rows := facts[part]:
            console.print_text("", heading)
            console.print_records(rows)
    for heading, rows in facts["levels"].items():
        console.print_text("", f"The effects of {heading}, with 95% intervals:")
        named = [row for row in rows if not is_concealed(row["level"])]
        if len(named) > 2 * _EXTREMES:
            named.sort(key=lambda row: -row["effect"])
            del named[_EXTREMES:-_EXTREMES]
        if named:
            console.print_records(named)
        if left := len(rows) - len(named):
            console.print_lines([f"… and {left:,} more, which --json gives."])
    for part in ("rules", "costs"):
        if lines := facts[part]:
            console.print_text("", f"{part.capitalize()}:")
            console.print_lines(lines)
    if origin := facts["provenance"]:
        console.print_text("", "The fit:")
        console.print_lines(f"{name} = {value}" for name, value in origin["options"].items())
        versions = ", ".join(f"{name} {number}" for name, number in origin["versions"].items())
        console.print_lines([versions, f"{origin['rows']:,} rows, SHA-256 {origin['fingerprint']}"])


def _levels(levels: tuple[str, ...]) -> str:
    from prudent.tables.labels import is_concealed

    named = tuple(level for level in levels if not is_concealed(level))
    parts = [first_few(named, 6)] if named else []
    if rare := len(levels) - len(named):
        parts.append(f"{counted(rare, 'rare level')}, not named in the file")
    return "; ".join(parts)


def _headline(facts: dict[str, Any]) -> str:
    headline = f"{'An' if facts['kind'][0] in 'AEIOU' else 'A'} {facts['kind']}"
    if facts["outcome"]:
        headline += f" that predicts {facts['target'] or 'its target'} as {facts['outcome']}"
    if facts["actions"]:
        headline += f" under each of the actions {', '.join(map(str, facts['actions']))}"
    if not (held_out := facts["held_out"]):
        return f"{headline}."
    score, baseline = (console.format_cell(held_out[key]) for key in ("score", "guess_score"))
    return (
        f"{headline}, fitted on {held_out['rows']:,} rows.\n"
        f"Its held-out {held_out['metric']} is {score}, against {baseline} for guessing."
    )
