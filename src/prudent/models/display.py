"""A fitted model's notebook display."""

from collections.abc import Iterator
from typing import Any

from prudent.notebook import Displayed, Listing, format_cell

_LEVELS_SHOWN = 6


class ModelDisplay(Displayed):
    """Shows what a model learnt, where scikit-learn would show its settings."""

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def _display(self: Any) -> Iterator[str | Listing]:
        if "expansion_" not in vars(self):
            yield f"{self!r}, not fitted yet."
            return
        target = getattr(self, "target_name_", None)
        yield f"{self!r}, fitted" + (f" to predict {target}." if target else ".")
        summary: Any = getattr(self, "summary_", None)
        if hasattr(summary, "member_scores"):
            yield (
                f"It was fitted on {summary.rows:,} rows. Its held-out {summary.metric} is "
                f"{format_cell(summary.score)}, against {format_cell(summary.guess_score)} for "
                "guessing."
            )
            members = (
                {"member": name, "weight": weight, summary.metric: summary.member_scores.get(name)}
                for name, weight in sorted(summary.weights.items(), key=lambda pair: -pair[1])
            )
            yield Listing.of("Members", members, bars="weight")
        yield from getattr(self, "notes_", ())
        if hasattr(self, "classes_"):
            shares = {"class": [str(label) for label in self.classes_], "share": self.base_rate_}
            yield Listing("Classes in training", shares, bars="share")
        if hasattr(self, "coefficients") and len(getattr(self, "posteriors_", ())) <= 1:
            yield Listing("Coefficients", self.coefficients().reset_index())
        columns = (
            {"name": column.name, "type": column.kind, "values": first_levels(column.levels)}
            for column in (self.schema_.columns if self.schema_ else ())
        )
        yield Listing.of("Columns", columns)


def first_levels(levels: tuple[str, ...]) -> str:
    more = f" and {len(levels) - _LEVELS_SHOWN:,} more" if levels[_LEVELS_SHOWN:] else ""
    return ", ".join(levels[:_LEVELS_SHOWN]) + more
