"""The page of `drift`."""

from matplotlib.figure import Figure

from prudent.monitoring import Drift, Shift
from prudent.phrases import counted
from prudent.report.canvas import BLUE, MUTED, ORANGE, add_legend, category_canvas, in_percent
from prudent.report.page import Grid, Page, Panel, Section, Tile

_MAX_FIGURES, _MAX_EVENTS, _MAX_COLUMNS = 6, 10, 300


def drift_page(found: Drift) -> Page:
    moved = [shift for shift in found.shifts if shift.drifted]
    effects = {"Predictions": found.predictions, "Actions": found.actions}
    how = {
        "Predictions": "The share of each outcome that the model expects.",
        "Actions": "What the policy chooses, with no limit on counts.",
    }
    header, rows = found.table(_MAX_COLUMNS)
    table = Panel(
        "Every column, worst first",
        "The event whose share of the rows changed most. A column has drifted if that change is "
        "both beyond chance and large enough to matter; its size is Cohen's h.",
        grid=Grid(header, rows, words=3),
    )
    figures = [
        Panel(one.name, f"It is {one.change()}.", plot_shift(one)) for one in moved[:_MAX_FIGURES]
    ]
    return Page(
        kind="checking for drift",
        title="These rows have drifted" if found.drifted else "No drift was found",
        tiles=[
            Tile("Rows", f"{found.rows:,}", "compared with the reference"),
            Tile("Columns moved", f"{len(moved):,}", f"of {counted(len(found.shifts), 'column')}"),
            *(
                Tile(name, "Moved" if one.drifted else "Steady")
                for name, one in effects.items()
                if one
            ),
        ],
        sentences=found.sentences(),
        warnings=(),
        sections=[
            Section("The columns", [*figures, table]),
            Section(
                "What follows from them",
                [Panel(name, how[name], plot_shift(one)) for name, one in effects.items() if one],
            ),
        ],
    )


def plot_shift(shift: Shift) -> Figure:
    """The shares of rows in some events, in the reference and in the new rows."""
    events = [event for event, shares in shift.events.items() if max(shares) > 0]
    # Evenly spaced events show the whole range, and the one that changed most is always there.
    spaced = events[:: -(-len(events) // _MAX_EVENTS) or 1]
    shown = [event for event in shift.events if event in spaced or event == shift.event]
    with category_canvas(shown, "Share of rows", room=28) as (figure, axes):
        entries = []
        sides = ("Reference", MUTED), ("New rows", ORANGE if shift.drifted else BLUE)
        for side, (name, shade) in enumerate(sides):
            places = [place + 0.36 * side - 0.18 for place in range(len(shown))]
            shares = [shift.events[event][side] for event in shown]
            entries.append((axes.barh(places, shares, 0.34, color=shade), name))
        in_percent(axes.xaxis)
        add_legend(figure, entries)
        figure.set_figheight(figure.get_figheight() + 0.35)
    return figure
