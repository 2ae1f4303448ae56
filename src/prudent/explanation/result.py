"""The result of `explain`."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from prudent.explanation import wording
from prudent.notebook import Displayed, Listing
from prudent.phrases import counted, listed

_SHOWN_ROWS = 10


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(Displayed):
    """Why each row got its prediction or action. Frames and series are indexed like the rows.

    Attributes
    ----------
    kind : {"mean", "probability", "effect", "margin", "quantity", "forecast"}
        What `value` is.
    target : str or None
        The outcome's name.
    contributions : DataFrame of shape (rows, columns)
        Shapley values. Each row's add up to its `value` less its `baseline`.
    standard_error : DataFrame of shape (rows, columns)
        From sampling the orders of the columns; 0 if `exact`.
    baseline : Series
        The mean of the same figure over the `background` rows.
    value : Series
    choices : DataFrame
        The `prediction` of a class, or the `action` and the `runner_up` that it is compared with.
    status : Series
        "ok", or how the row is unlike those that the model was fitted on.
    changes : DataFrame
        A line for each cell of each row's smallest change: the `row`'s position, the `column`, its
        value `from` and `to`, and the new `action`. A row for which none was found has no line.
    changeable, versus : as they were asked for
    rows, background : DataFrame
        The explained columns of the rows, and of those that they were compared with.
    exact : bool
    notes : tuple of str
    words : dict
        For each column of free text, each row's most telling words.
    chances : list of str
        For each row, a sentence on the chance that its choice turns on, if there is one.
    """

    kind: str
    target: str | None
    contributions: pd.DataFrame
    standard_error: pd.DataFrame
    baseline: pd.Series
    value: pd.Series
    choices: pd.DataFrame
    status: pd.Series
    changes: pd.DataFrame
    changeable: tuple[str, ...]
    versus: str | None
    rows: pd.DataFrame
    background: pd.DataFrame
    exact: bool
    notes: tuple[str, ...]
    words: dict[str, list[list[str]]] = field(default_factory=dict)
    chances: list[str] = field(default_factory=list)

    @property
    def reasons(self) -> pd.Series:
        """Each row's top reasons, as a list of sentences."""
        reasons = [record["reasons"] for record in self.records()]
        return pd.Series(reasons, self.value.index, name="reasons")

    @property
    def importance(self) -> pd.Series:
        """Each column's mean absolute contribution over the rows, the largest first."""
        sizes = self.contributions.abs().mean().rename("importance")
        return sizes.sort_values(ascending=False, kind="stable")

    def records(self) -> list[dict[str, Any]]:
        """Each row's figures and words, ready for `json.dumps`."""
        return self._records

    def sentences(self, rows: int | None = None) -> list[str]:
        """A paragraph for each of the first `rows` rows, by default all; then the notes."""
        paragraphs = [
            f"{label}: {wording.paragraph(record)}"
            for label, record in zip(self.labels()[:rows], self.records(), strict=False)
        ]
        if left := len(self.value) - len(paragraphs):
            paragraphs.append(f"… and {counted(left, 'more row')}.")
        return [*paragraphs, *self.notes]

    def overview(self) -> str:
        """One sentence on the columns that count most over all the rows."""
        sizes = self.importance
        if not (names := list(sizes.index[sizes > 0][: wording.REASONS])):
            return "No column makes any difference to these rows."
        return f"The largest contributions come from {listed(names)}."

    def labels(self) -> list[str]:
        """What each row is called: by its line in a file, or else by its index."""
        noun = "Line" if self.value.index.name == "line" else "Row"
        return [f"{noun} {label}" for label in self.value.index]

    def facts(self, row: int) -> dict[str, str]:
        """What each contribution is from, such as "Amount = 2700", for the row at this position."""
        cells = self.rows.iloc[[row]].astype(object).iloc[0]
        return {
            name: wording.fact(name, cells[name]) if name in cells else f"The {name}"
            for name in self.contributions
        }

    def to_frame(self) -> pd.DataFrame:
        """The choices, `value`, `baseline`, `reasons`, any `change`, contributions, `status`."""
        words = {"reasons": [" ".join(record["reasons"]) for record in self.records()]}
        if self.changeable:
            words["change"] = [record["change"] for record in self.records()]
        figures = {"value": self.value.array, "baseline": self.baseline.array}
        shares = {f"contribution_{name}": each.array for name, each in self.contributions.items()}
        choices = {name: each.array for name, each in self.choices.items()}
        return pd.DataFrame(
            choices | figures | words | shares | {"status": self.status.array}, self.value.index
        )

    def to_dict(self) -> dict[str, Any]:
        """Everything, ready for `json.dumps`."""
        notes = list(self.notes)
        return {"kind": self.kind, "exact": self.exact, "notes": notes, "rows": self.records()}

    def __repr__(self) -> str:
        return "\n".join(self.sentences(_SHOWN_ROWS))

    def _display(self) -> list[str | Listing]:
        if len(self.value) > 1:
            sizes = Listing(
                "Mean size of contribution",
                self.importance.rename_axis("column").reset_index(),
                bars="importance",
            )
            return [*self.sentences(_SHOWN_ROWS), sizes]
        columns = list(self.importance.index)
        cells = [wording.cell(self.rows[n].iloc[0]) if n in self.rows else "" for n in columns]
        amounts = self.contributions[columns].iloc[0].to_numpy()
        table = pd.DataFrame({"column": columns, "value": cells, "contribution": amounts})
        return [*self.sentences(), Listing("Contributions", table, bars="contribution")]

    @cached_property
    def _records(self) -> list[dict[str, Any]]:
        names = list(self.contributions)
        amounts, errors = self.contributions.to_numpy(), self.standard_error.to_numpy()
        choices = {name: each.tolist() for name, each in self.choices.items()}
        changes: dict[int, list[dict[str, Any]]] = {}
        for line in self.changes.to_dict("records"):
            changes.setdefault(line.pop("row"), []).append({k: _plain(v) for k, v in line.items()})
        records = []
        for row, (value, baseline) in enumerate(zip(self.value, self.baseline, strict=True)):
            choice = {name: _plain(values[row]) for name, values in choices.items()}
            change = changes.get(row, [])
            sought = None if str(choice.get("action")) == self.versus else self.versus
            facts, words = self.facts(row), {name: each[row] for name, each in self.words.items()}
            summary = wording.summary(self.kind, choice, self.target, value, baseline)
            record = {
                "explains": wording.subject(self.kind, choice, self.target),
                "value": value,
                "baseline": baseline,
                "contributions": dict(zip(names, amounts[row].tolist(), strict=True)),
                "summary": " ".join(filter(None, [summary, *self.chances[row : row + 1]])),
                "reasons": [
                    wording.reason(
                        self.kind,
                        choice,
                        facts[names[at]],
                        amounts[row, at],
                        words.get(names[at], []),
                    )
                    for at in wording.top_columns(self.kind, amounts[row], errors[row])
                ],
                "words": words,
                "status": self.status.iloc[row],
                "caution": wording.caution(self.status.iloc[row]),
                "changes": change,
                "change": wording.change(self.kind, change, self.changeable, sought)
                if self.changeable
                else "",
            }
            records.append(choice | record)
        return records


def _plain(value: Any) -> Any:
    """A cell as JSON can hold it."""
    if pd.isna(value):
        return None
    value = value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
    return value if isinstance(value, bool | int | float | str) else str(value)
