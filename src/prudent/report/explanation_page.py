"""The page of `explain`."""

from typing import Any

from prudent.explanation.result import Explanation
from prudent.phrases import counted
from prudent.report.explanation_figures import plot_contributions
from prudent.report.page import Grid, Page, Panel, Section

_DRAWN_ROWS, _LISTED_ROWS = 8, 500


def explanation_page(explanation: Explanation) -> Page:
    rows = len(explanation.value)
    return Page(
        kind=f"reasons for {counted(rows, 'row')}",
        title=f"Explaining {explanation.target or 'the outcome'}",
        tiles=[],
        sentences=[explanation.overview(), *explanation.sentences(1)[:1] * (rows == 1)],
        warnings=explanation.notes,
        sections=[
            Section("Over all the rows", [_overall(explanation)] if rows > 1 else []),
            Section("Row by row", [_row(explanation, at) for at in range(min(rows, _DRAWN_ROWS))]),
            Section("The other rows", [_table(explanation)] if rows > _DRAWN_ROWS else []),
            Section("How it was worked out", [_method(explanation)]),
        ],
    )


def _overall(explanation: Explanation) -> Panel:
    how = "How far each column moves a row from an average one, on average and either way."
    return Panel("The columns that count most", how, plot_contributions(explanation))


def _row(explanation: Explanation, row: int) -> Panel:
    record = explanation.records()[row]
    figure = plot_contributions(explanation, row)
    return Panel(explanation.labels()[row], record["summary"], figure, lines=_words(record))


def _table(explanation: Explanation) -> Panel:
    pairs = list(zip(explanation.labels(), explanation.records(), strict=True))
    rows = [
        (
            label,
            one["summary"],
            *[*one["reasons"], "", ""][:2],
            " ".join(_words(one)[len(one["reasons"][:2]) :]),
        )
        for label, one in pairs[_DRAWN_ROWS:_LISTED_ROWS]
    ]
    how = f"Up to row {_LISTED_ROWS}. The table that explain writes has every row and column."
    header = "Row", "Result", "First reason", "Second reason", "Also"
    return Panel("Reasons", how, grid=Grid(header, rows, words=len(header)))


def _words(record: dict[str, Any]) -> list[str]:
    return [*record["reasons"], *filter(None, [record["change"], record["caution"]])]


def _method(explanation: Explanation) -> Panel:
    if explanation.kind == "forecast":
        return Panel("The parts of a forecast", "They add up to its mean.")
    exactness = "Every subset of the columns was tried, so the contributions are exact."
    if not explanation.exact:
        exactness = "Orders of the columns were sampled, so each contribution is an estimate."
    lines = [
        "Each waterfall runs from an average row, the baseline (dashed), to this row (solid).",
        f"The baseline is the mean over {counted(len(explanation.background), 'background row')}.",
        exactness,
        "They describe the model. They do not say what changing a column would cause.",
    ]
    return Panel("Shapley values", "They add up to a row's value less its baseline.", lines=lines)
