"""A fitted model's notebook display."""

from collections.abc import Iterator
from typing import Any

from prudent.notebook import Displayed, Listing

_LEVELS_SHOWN = 6


class ModelDisplay(Displayed):
    """Shows what a model learnt, where scikit-learn would show its settings."""

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def _heading(self) -> str:
        return f"{self!r}, fitted."

    def _findings(self: Any) -> Iterator[str | Listing]:
        """What the fit found. A subclass adds its own."""
        yield from self.notes_

    def _display(self: Any) -> Iterator[str | Listing]:
        if "expansion_" not in vars(self):
            yield f"{self!r}, not fitted yet."
            return
        yield self._heading()
        yield from self._findings()
        columns = (
            {"name": column.name, "type": column.kind, "values": first_levels(column.levels)}
            for column in (self.schema_.columns if self.schema_ else ())
        )
        yield Listing.of("Columns", columns)


def first_levels(levels: tuple[str, ...]) -> str:
    more = f" and {len(levels) - _LEVELS_SHOWN:,} more" if levels[_LEVELS_SHOWN:] else ""
    return ", ".join(levels[:_LEVELS_SHOWN]) + more
