"""An outcome that is one of some labelled classes."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from prudent.distributions import Categorical, Distribution
from prudent.errors import PrudentError, TableError, suggest
from prudent.numerics.arrays import Bools, Floats, Ints, Labels
from prudent.outcomes.base import MARGINAL, Outcome
from prudent.tables.column import Column, LabelColumn
from prudent.tables.labels import match_labels
from prudent.tables.words import spell
from prudent.validation.scores import brier, class_codes, log_score

_LABELS_SHOWN = 8


class Classes(Outcome):
    """A categorical outcome."""

    labels: Labels
    scores: ClassVar = {"log loss": log_score, "Brier score": brier}
    main_score = "log_score"
    point_name = "most probable class"

    def __init__(self, labels: Any) -> None:
        self.labels = np.asarray(labels)

    def describe(self) -> str:
        shown = [*map(str, self.labels[:_LABELS_SHOWN]), *["..."] * (len(self) > _LABELS_SHOWN)]
        return f"{len(self)} classes ({', '.join(shown)})"

    def __len__(self) -> int:
        return len(self.labels)

    def column(self, name: str) -> Column:
        return LabelColumn(name, "category", tuple(map(spell, self.labels)))

    def training_target(self, cells: pd.Series) -> pd.Series:
        if cells.nunique() < 2:
            raise TableError(
                f"The target {cells.name!r} is {str(cells.iloc[0])!r} in every row, so there is "
                "nothing to tell apart. Add rows of the other classes."
            )
        if len(cells) > 2 and cells.is_unique:
            raise TableError(
                f"The target {cells.name!r} is different in every row, like a name, so no class "
                "can be learnt. Choose a target whose values recur, or one of numbers."
            )
        cells = whole_labels(cells)
        return cells.astype(str) if cells.dtype.kind == "f" else cells

    def match(self, y: Any) -> tuple[Labels, Bools]:
        codes = class_codes(y, self.labels, gaps=True)
        return self.labels[codes], codes >= 0

    def point(self, belief: Categorical) -> Labels:
        return belief.mode()

    def residuals(self, belief: Categorical, y: Labels) -> tuple[Floats, Floats]:
        chances, happened = belief.probabilities, class_codes(y, self.labels)[:, None]
        return (happened == np.arange(len(self))) - chances, chances * (1 - chances)

    def baseline(self, belief: Categorical, y: Labels, weights: Floats) -> tuple[Distribution, str]:
        if belief.base_rate is not None and belief.base_rate.all():
            words = "Guessing means giving every row the classes' shares in training."
            return Categorical(belief.base_rate, self.labels), words
        # Jeffreys' prior of half a row a class, as a sample may lack a class that the whole has.
        counts = np.bincount(class_codes(y, self.labels), weights, len(self)) + 0.5
        return Categorical(counts / counts.sum(), self.labels), MARGINAL

    def columns(
        self,
        belief: Categorical,
        interval: float,
        quantiles: Sequence[float],
        above: Sequence[float],
    ) -> dict[str, Labels]:
        if len(quantiles) or len(above):
            raise PrudentError("Quantiles and thresholds need a numeric outcome, not classes.")
        chances = zip(self.labels, belief.probabilities.T.copy(), strict=True)
        return {"prediction": belief.mode(), **{f"p_{label}": p for label, p in chances}}


def whole_labels(cells: pd.Series) -> pd.Series:
    """Gaps made whole numbers into floats, and a column should be p_1 rather than p_1.0."""
    whole = cells.dtype.kind == "f" and (cells == cells.round()).all() and cells.abs().max() < 2**53
    return cells.astype(np.int64) if whole else cells


def stated_order(y: Any) -> list[Any] | None:
    """The categories of an ordered pandas Categorical."""
    dtype = getattr(y, "dtype", None)
    return (
        list(dtype.categories) if dtype is not None and getattr(dtype, "ordered", False) else None
    )


def class_ranks(labels: Labels, order: Any) -> Ints | None:
    """Each class's place in the order; None if there is none, or it cannot matter."""
    if order is None:
        return None
    if not pd.api.types.is_list_like(order) or isinstance(order, set | dict):
        raise PrudentError(f"order lists the classes from lowest to highest, not {order!r}.")
    places = match_labels(np.array(list(order), dtype=object), labels)
    places = places[places >= 0]
    mentions = np.bincount(places, minlength=len(labels))
    if (mentions != 1).any():
        label = labels.tolist()[int((mentions != 1).argmax())]
        raise PrudentError(
            f"The order must name each class once, but names {label!r} "
            + (f"nowhere. {suggest(label, order)}" if label in labels[mentions == 0] else "again.")
        )
    return np.argsort(places) if len(labels) > 2 else None
