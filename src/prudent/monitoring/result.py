"""What `drift` found, as plain data and in words."""

from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from prudent.evaluation.verdict.result import plain
from prudent.notebook import Displayed, Listing
from prudent.phrases import counted, percent

_COLUMNS_NAMED = 5
_FIELDS = ["drifted", "size", "p_value", "event", "before", "after"]


@dataclass(frozen=True)
class Shift:
    """How one column, or the predictions or actions, differ from the reference.

    Attributes
    ----------
    drifted : bool
        Whether the difference is both significant and large enough to matter.
    size : float
        Cohen's h between `before` and `after`.
    p_value : float
        Corrected for all the comparisons that were made.
    event, before, after
        The event that changed most, such as "above 120", and its shares of the rows.
    events : dict
        The shares, before and after, of every event.
    """

    name: str
    drifted: bool
    size: float
    p_value: float
    event: str
    before: float
    after: float
    events: dict[str, tuple[float, float]]

    def change(self) -> str:
        return f"{self.event} in {percent(self.after)} of rows, against {percent(self.before)}"

    def cells(self) -> list[str]:
        """The event and its shares as text, unless they read the same."""
        before, after = percent(self.before), percent(self.after)
        return ["none", "", ""] if before == after else [self.event, before, after]


@dataclass(frozen=True, repr=False)
class Drift(Displayed):
    """What `drift` found.

    Attributes
    ----------
    rows : int
    shifts : tuple of Shift
        One for each column, worst first. `columns` has them as a frame.
    predictions : Shift
        Of the mean predictive distribution: the outcomes that the model expects.
    combinations : Shift or None
        Of the share of rows that `Novelty` finds unusual. Rows with groups or a time have none.
    actions : Shift or None
        Of a policy's choices, under no limit but `max_share`.
    notes : tuple of str
        What was not compared, and why.
    """

    rows: int
    shifts: tuple[Shift, ...]
    predictions: Shift
    combinations: Shift | None
    actions: Shift | None
    notes: tuple[str, ...]

    @property
    def drifted(self) -> bool:
        parts = (*self.shifts, self.predictions, self.combinations, self.actions)
        return any(part.drifted for part in parts if part)

    @property
    def columns(self) -> pd.DataFrame:
        """A row for each column, worst first, with the fields of its `Shift`."""
        names = pd.Index([shift.name for shift in self.shifts], name="column")
        cells = [[getattr(shift, field) for field in _FIELDS] for shift in self.shifts]
        return pd.DataFrame(cells, names, _FIELDS)

    def sentences(self) -> list[str]:
        """The findings in plain words, ending with the `notes`."""
        moved = [shift for shift in self.shifts if shift.drifted]
        rows, columns = counted(self.rows, "row"), counted(len(self.shifts), "column")
        found = [f"No drift was found in {rows} and {columns}."]
        if self.drifted:
            found = [f"Drift was found in {rows}: {len(moved) or 'none'} of {columns} moved."]
        found += [f"{shift.name} is {shift.change()}." for shift in moved[:_COLUMNS_NAMED]]
        if self.combinations and self.combinations.drifted:
            found.append(f"The combination of values is {self.combinations.change()}.")
        for shift, opening in (
            (self.predictions, "the model expects"),
            (self.actions, "the policy chooses"),
        ):
            if shift and shift.drifted:
                found.append(f"The {shift.name} moved: {opening} {shift.change()}.")
            elif shift:
                found.append(f"The {shift.name} show no clear drift.")
        return [*found, *self.notes]

    def table(self, most: int) -> tuple[list[str], list[list[str]]]:
        """The header and cells of a table, for reading, of the `most` worst columns."""
        header = ["Column", "Drifted", "Largest change", "Before", "After", "Size"]
        return header, [
            [
                one.name,
                "yes" if one.drifted else "",
                *one.cells(),
                f"{one.size:.2f}",
            ]
            for one in self.shifts[:most]
        ]

    def to_dict(self) -> dict[str, Any]:
        """The findings, ready for `json.dumps`."""
        parts = asdict(self)
        columns = parts.pop("shifts")
        return plain(
            {"drifted": self.drifted, "sentences": self.sentences(), "columns": columns, **parts}
        )

    def _display(self) -> list[str | Listing]:
        return [*self.sentences(), Listing("Columns", self.columns.reset_index(), bars="size")]

    def __repr__(self) -> str:
        return "\n".join(self.sentences())
