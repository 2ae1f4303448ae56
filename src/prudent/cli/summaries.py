"""Output that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from prudent.cli import console
from prudent.phrases import counted

if TYPE_CHECKING:
    from prudent.evaluation.verdict import Verdict
    from prudent.streaming import Tally


def print_verdict(
    verdict: "Verdict", notes: list[str], *, json: bool, verbose: bool = False
) -> None:
    if json:
        console.print_json({"notes": notes, **verdict.to_dict()})
        return
    if notes:
        console.print_text(*notes, "")
    if verdict.costs and verbose:
        console.print_text("The costs:")
        console.print_lines(verdict.costs.description)
        console.print_text("")
    console.print_text(*verdict.sentences(verbose))


def write_page(result: Any, path: Path | None, **options: Any) -> None:
    if path is not None:
        from prudent.report import write_report

        write_report(result, path, **options)
        console.note(f"Wrote the report to {path}.")


def note_written(rows: int, output: Path | str | None) -> None:
    if output is not None and str(output) != "-":
        console.note(f"Wrote {counted(rows, 'row')} to {output}.")


def note_tally(tally: "Tally", output: Path | str | None) -> None:
    """The counts of rows, actions and statuses, on standard error."""
    note_written(tally.rows, output)
    if tally.actions:
        mix = ", ".join(f"{action} {rows:,}" for action, rows in tally.actions.most_common())
        console.note(f"Actions: {mix}.")
    if (cost := tally.expected_cost) is not None:
        name = "profit" if cost < 0 else "cost"
        console.note(f"The expected {name} is {console.format_cell(abs(cost))} a row.")
    console.note(*tally.notes)
    if flagged := tally.rows - tally.statuses["ok"]:
        console.note(
            f"The status column marks {counted(flagged, 'row')} for a second look. "
            f"The commonest reason is: {tally.reasons.most_common(1)[0][0]}."
        )
