"""Monotone constraints: the columns in which a model's prediction may only rise, or only fall."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from prudent.errors import PrudentError, suggest
from prudent.features.bases import Basis
from prudent.features.splines import SplineBasis
from prudent.models.base import ClassifierModel, Model
from prudent.numerics.arrays import Floats, Ints, Labels
from prudent.numerics.settings import check_choice
from prudent.tables.labels import match_labels

Monotone: TypeAlias = Mapping[str, Any] | None
"""For each constrained column, "up" or "down", or the class that a higher value favours."""


def directions(monotone: Monotone, classes: Labels | None = None) -> dict[str, int]:
    """+1 for each column in which the prediction, or the second class's probability, rises."""
    if monotone is None:
        return {}
    example = "up" if classes is None else classes.tolist()[-1]
    if not isinstance(monotone, Mapping):
        raise PrudentError(
            f"monotone must be a dict such as {{'Income': {example!r}}}, not {monotone!r}."
        )
    if classes is None:
        for name, way in monotone.items():
            check_choice(f"monotone[{name!r}]", way, ("up", "down"))
        return {name: 1 if way == "up" else -1 for name, way in monotone.items()}
    if monotone and len(classes) != 2:
        raise PrudentError(
            f"monotone needs two classes, and there are {len(classes)}. Merge them into two, or "
            "leave it out."
        )
    signs = {}
    for name, way in monotone.items():
        if not np.isscalar(way) or (code := match_labels([way], classes)[0]) < 0:
            raise PrudentError(
                f"monotone[{name!r}] is the class that a higher value favours, and cannot be "
                f"{way!r}. {suggest(way, classes)}"
            )
        signs[name] = 2 * int(code) - 1
    return signs


def column_signs(model: Model) -> Ints:
    """The direction of each column of a model's matrix, or 0 where it is free."""
    expansion = model.expansion_
    numbers = {
        name: at for at, name in enumerate(expansion.names) if not expansion.is_indicator(at)
    }
    kinds = {column.name: column.kind for column in model.schema_.columns} if model.schema_ else {}
    signs = np.zeros(len(expansion.names), dtype=int)
    classes = model.classes_ if isinstance(model, ClassifierModel) else None
    for name, sign in directions(model.monotone, classes).items():
        # A date has calendar columns beside it, and a category has no order.
        if (kind := kinds.get(name, "number")) not in ("number", "boolean"):
            raise PrudentError(
                f"monotone names {name!r}, which is a {kind} column. Make it a number, or leave "
                "it out."
            )
        if name not in numbers:
            raise PrudentError(
                f"monotone names {name!r}, which is not a column of numbers. "
                + suggest(name, numbers)
            )
        signs[numbers[name]] = sign
    return signs


def weight_constraints(model: Model, basis: Basis | None = None) -> Floats | None:
    """A matrix A such that the weights w of [1, terms] are monotone if A @ w ≥ 0; None if free."""
    signs = column_signs(model)
    if not signs.any():
        return None
    if basis is None:
        rows = np.diag(signs)[signs != 0]
    elif isinstance(basis, SplineBasis):
        rows = np.vstack([sign * basis.rises(at) for at, sign in enumerate(signs) if sign])
    else:
        raise PrudentError("monotone works with no basis or a SplineBasis. Give one of those.")
    return np.pad(rows.astype(float), ((0, 0), (1, 0)))
