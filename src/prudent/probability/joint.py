"""The joint distribution of a few discrete variables, by name and label."""

from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.types import is_list_like

from prudent.distributions.checks import numbers, shares
from prudent.errors import PrudentError, suggest
from prudent.numerics.arrays import Floats, Table
from prudent.numerics.settings import check_positive
from prudent.probability.observations import distinct, per_row, positions
from prudent.tables.frames import as_frame

_MAX_CELLS = 10_000_000


class JointTable:
    """A probability for every combination of some variables' labels.

    Parameters
    ----------
    probabilities : array with one axis for each variable
        It adds up to 1.
    labels : mapping from each variable's name to its labels, in the order of the axes

    Examples
    --------
    >>> table = JointTable([[0.1, 0.3], [0.4, 0.2]], {"sky": ["grey", "blue"], "dry": [1, 0]})
    >>> round(table.given(dry=0).probability(sky="grey"), 2)
    0.6
    """

    def __init__(self, probabilities: ArrayLike, labels: Mapping[str, Sequence[Any]]) -> None:
        table = numbers(probabilities, "probabilities")
        if not (hasattr(labels, "keys") and all(map(is_list_like, dict(labels).values()))):
            raise PrudentError("labels must map each variable to its labels, as {'dry': [0, 1]}.")
        self.labels = {name: list(values) for name, values in labels.items()}
        sizes = {name: len(values) for name, values in self.labels.items()}
        if table.shape != tuple(sizes.values()):
            raise PrudentError(f"probabilities has shape {table.shape}, but the labels {sizes}.")
        for name, values in self.labels.items():
            if len(set(values)) < len(values):
                raise PrudentError(f"{name} lists {max(values, key=values.count)!r} twice.")
        self.probabilities: Floats = shares(table.ravel(), "probabilities").reshape(table.shape)

    @classmethod
    def from_data(cls, data: Table, sample_weight: ArrayLike | None = None) -> "JointTable":
        """The relative frequencies of the combinations in a table's rows."""
        frame = as_frame(data)
        found = {name: distinct(cells, name) for name, cells in frame.items()}
        labels = {name: values for name, (_, values) in found.items()}
        shape = tuple(map(len, labels.values()))
        if prod(shape) > _MAX_CELLS:
            raise PrudentError(
                f"The table would have {prod(shape):,} cells. Keep fewer columns, or bin numbers."
            )
        weights = per_row(sample_weight, len(frame), "sample_weight")
        if not weights.sum():
            raise PrudentError("There are no rows to count.")
        cells = np.ravel_multi_index([codes for codes, _ in found.values()], shape)
        return cls(np.bincount(cells, weights, prod(shape)).reshape(shape) / weights.sum(), labels)

    @property
    def names(self) -> list[str]:
        return list(self.labels)

    def marginal(self, *names: str) -> "JointTable":
        """The table of these variables alone, in this order: the sum rule."""
        axes = list(map(self._axis, names))
        if len(set(axes)) < len(axes):
            raise PrudentError(f"Name each variable once, not {list(names)}.")
        kept = np.moveaxis(self.probabilities, axes, range(len(names)))
        table = kept.sum(axis=tuple(range(len(names), kept.ndim)))
        return JointTable(table, {name: self.labels[name] for name in names})

    def probability(self, **event: Any) -> float:
        """The probability that each named variable has this label, or one of a list of them."""
        return float(self._restricted(event).sum())

    def given(self, **evidence: Any) -> "JointTable":
        """The table once these variables have these labels (or one of a list): Bayes' rule."""
        table = self._restricted(evidence)
        if not table.any():
            raise PrudentError(f"{evidence} has probability 0, so nothing follows from it.")
        known = {name for name, label in evidence.items() if not is_list_like(label)}
        rest = [name for name in self.names if name not in known]
        return JointTable(table / table.sum(), self.labels).marginal(*rest)

    def conditional(self, name: str, given: str | Sequence[str]) -> pd.DataFrame:
        """p(name | given): a column per label, and a row per condition (NaN if impossible)."""
        conditions = _listed(given)
        joint = self.marginal(*conditions, name).probabilities.reshape(-1, len(self.labels[name]))
        index = self.marginal(*conditions).to_series().index
        index = index if len(conditions) > 1 else index.get_level_values(0)
        frame = pd.DataFrame(joint, index, pd.Index(self.labels[name], name=name))
        return frame.div(frame.sum(axis=1), axis=0)

    def independent(
        self, first: str, second: str, given: str | Sequence[str] = (), tolerance: float = 1e-9
    ) -> bool:
        """Whether p(first, second | given) factorises, to within a relative tolerance."""
        check_positive("tolerance", tolerance, zero=True)
        joint = self.marginal(first, second, *_listed(given)).probabilities
        product = joint.sum(axis=1, keepdims=True) * joint.sum(axis=0, keepdims=True)
        return np.allclose(joint * joint.sum(axis=(0, 1)), product, rtol=tolerance, atol=0)

    def expect(self, function: Callable[[pd.DataFrame], ArrayLike]) -> float:
        """The mean of a function of a frame that has a column per variable and a row per cell."""
        if not callable(function):
            raise PrudentError("expect takes a function, such as lambda cells: cells['x'] ** 2.")
        cells = self.to_series()
        cells = cells[cells > 0]
        values = numbers(function(cells.index.to_frame(index=False)), "The function's values")
        return float((cells.to_numpy() * values).sum())

    def mean(self, name: str) -> float:
        """The mean of a variable whose labels are numbers."""
        return float(self.marginal(name).probabilities @ numbers(self.labels[name], name))

    def covariance(self, first: str, second: str) -> float:
        """The covariance of two variables whose labels are numbers; of one twice, its variance."""
        one, other = self.mean(first), self.mean(second)
        return self.expect(lambda cells: (cells[first] - one) * (cells[second] - other))

    def to_series(self) -> pd.Series:
        """The probabilities, indexed by their labels."""
        index = pd.MultiIndex.from_product(self.labels.values(), names=self.names)
        return pd.Series(self.probabilities.ravel(), index, name="probability")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.probabilities, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        return repr(self.to_series().to_frame()) if self.labels else "JointTable of no variables"

    def _axis(self, name: str) -> int:
        if name not in self.names:
            raise PrudentError(f"There is no variable {name!r}. {suggest(name, self.names)}")
        return self.names.index(name)

    def _restricted(self, event: Mapping[str, Any]) -> Floats:
        """The probabilities, with 0 wherever the event does not hold."""
        table = self.probabilities.copy()
        for name, wanted in event.items():
            along = np.moveaxis(table, self._axis(name), 0)
            allowed = positions(wanted, self.labels[name], name)
            along[np.setdiff1d(np.arange(len(along)), allowed)] = 0
        return table


def _listed(names: str | Sequence[str]) -> list[str]:
    return list(names) if is_list_like(names) else [str(names)]
