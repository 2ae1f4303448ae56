"""The categorical distribution over labelled classes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import entr, softmax

from prudent.distributions.base import Distribution, generator_for, ignore_float_errors, weighted
from prudent.distributions.checks import numbers, require, shares
from prudent.errors import PrudentError, suggest
from prudent.numerics.arrays import Floats, Ints, Labels

_SHOWN_CLASSES = 12


class Categorical(Distribution):
    """A probability for each class.

    Outcomes are matched to labels by equality or by their text, never by position. What needs an
    order or a distance (`cdf`, `mean`, `crps` and the like) works only if the labels are numbers.

    Parameters
    ----------
    probabilities : array of shape (rows, classes) or (classes,)
        Each row adds up to 1. A frame whose columns are the labels is read by name.
    labels : array of shape (classes,), optional
        By default a frame's columns, or else 0, 1, 2 and so on.
    base_rate : array of shape (classes,) or mapping from label, optional
        The classes' shares in the rows that the probabilities were learnt from.
    """

    _per_row = ("probabilities",)

    def __init__(
        self,
        probabilities: ArrayLike,
        labels: ArrayLike | None = None,
        base_rate: ArrayLike | Mapping[Any, float] | None = None,
    ) -> None:
        self.probabilities: Floats = np.atleast_2d(shares(probabilities, "probabilities"))
        classes, names = self.probabilities.shape[-1], _names(probabilities)
        self.labels: Labels = np.asarray((names or range(classes)) if labels is None else labels)
        if self.probabilities.ndim > 2 or self.labels.shape != (classes,):
            raise PrudentError(
                f"probabilities has shape {self.probabilities.shape} for {self.labels.size} "
                "labels. Give one column for each label."
            )
        texts = [str(label) for label in self.labels.tolist()]
        if len(set(texts)) < classes:
            raise PrudentError(f"The label {max(texts, key=texts.count)!r} appears twice.")
        # A frame's default column numbers are positions, not names.
        if names != list(range(classes)) and sorted(map(str, names)) == sorted(texts):
            self.probabilities = self.probabilities[:, np.argsort(self.codes(names))]
        self.base_rate: Floats | None = None if base_rate is None else self._by_label(base_rate)

    @classmethod
    def from_logits(
        cls,
        logits: Any,
        labels: ArrayLike | None = None,
        base_rate: ArrayLike | Mapping[Any, float] | None = None,
    ) -> Self:
        """The softmax of a network's output: an array, frame or tensor of shape (rows, classes).

        One column, of shape (rows, 1), is the log odds of the second of two classes. Shape
        (classes,) is one row. The other arguments are those of `Categorical`.
        """
        tensor = hasattr(logits, "detach")
        scores = np.atleast_2d(
            numbers(logits.detach().cpu().double() if tensor else logits, "logits")
        )
        if scores.shape[1:] == (1,):
            scores = np.hstack([np.zeros_like(scores), scores])
        elif hasattr(logits, "columns"):
            import pandas as pd

            return cls(pd.DataFrame(_softmax(scores), columns=_names(logits)), labels, base_rate)
        if labels is not None and scores.shape[1:] != np.shape(labels):
            raise PrudentError(
                f"logits has shape {np.shape(logits)} for {np.size(labels)} labels. Give a column "
                "for each label, or the log odds of two classes as logits.reshape(-1, 1)."
            )
        return cls(_softmax(scores), labels, base_rate)

    def codes(self, y: ArrayLike) -> Ints:
        """Each outcome's position among the labels, or −1 for a gap."""
        from prudent.tables.labels import UNKNOWN, match_labels  # pandas is slow to import

        outcomes = np.atleast_1d(np.asarray(y, dtype=object if isinstance(y, list) else None))
        codes = match_labels(outcomes.ravel(), labels := self.labels.tolist())
        for unknown in outcomes.ravel()[codes == UNKNOWN][:1].tolist():
            raise PrudentError(f"{unknown!r} is not one of the classes. {suggest(unknown, labels)}")
        return codes.reshape(outcomes.shape)

    def mass(self, y: ArrayLike) -> Floats:
        codes = self.codes(y)
        self._check_length(codes)
        return np.where(codes < 0, np.nan, self.probabilities[np.arange(len(self)), codes])

    @ignore_float_errors
    def log_prob(self, y: ArrayLike) -> Floats:
        return np.log(self.mass(y))

    def mode(self) -> Labels:
        return self.labels[self.probabilities.argmax(axis=1)]

    def mean(self) -> Floats:
        return self.probabilities @ self._values()

    def entropy(self) -> Floats:
        return entr(self.probabilities).sum(axis=1)

    def sample(self, n: int = 1, rng: np.random.Generator | int | None = None) -> Labels:
        levels = generator_for(n, rng).uniform(size=(n, len(self)))
        return self.labels[_inverse_cdf(self.probabilities, levels)]

    def _by_label(self, base_rate: Any) -> Floats:
        named = hasattr(base_rate, "keys")
        rates = shares(list(dict(base_rate).values()) if named else base_rate, "base_rate")
        codes = self.codes(_names(base_rate)) if named else np.arange(rates.size)
        if rates.ndim > 1 or sorted(codes) != list(range(len(self.labels))):
            raise PrudentError(f"base_rate needs one share for each of {self.labels.tolist()}.")
        return rates[np.argsort(codes)]

    def _values(self) -> Floats:
        if not all(isinstance(label, int | float) for label in self.labels.tolist()):
            raise PrudentError(
                f"Classes such as {self.labels.tolist()[0]!r} have no order or size. "
                "Use probabilities, mode(), mass() or log_prob()."
            )
        return self.labels.astype(np.float64)

    def _cdf(self, y: Floats) -> Floats:
        return np.minimum((self.probabilities * (self._values() <= y[..., None])).sum(axis=-1), 1)

    def _sf(self, y: Floats) -> Floats:
        return np.minimum((self.probabilities * (self._values() > y[..., None])).sum(axis=-1), 1)

    def _ppf(self, level: Floats) -> Floats:
        values = self._values()
        order = np.argsort(values)
        return values[order][_inverse_cdf(self.probabilities[:, order], level)]

    def _log_mass(self, y: Floats) -> Floats:
        return np.log((self.probabilities * (self._values() == y[..., None])).sum(axis=-1))

    def _expect(self, function: Callable[[Labels], Floats]) -> Floats:
        outcomes = np.broadcast_to(self.labels[:, None], self.probabilities.T.shape)
        return weighted(self.probabilities.T, function(outcomes)).sum(axis=0)

    def _partial_mean(self, threshold: Floats) -> Floats:
        excess = np.maximum(self._values() - threshold[..., None], 0)
        return (self.probabilities * excess).sum(axis=-1)

    def _mode_candidates(self) -> Floats:
        return np.broadcast_to(self._values()[:, None], self.probabilities.T.shape)

    def _concatenated(self, parts: Sequence[Self], join: Callable[[Any], Any]) -> Self:
        """Parts may list different classes. The base rate is their average over the rows."""
        every = np.concatenate([part.labels for part in parts])
        labels = every[np.sort(np.unique(every, return_index=True)[1])]
        known = Categorical(np.full(len(labels), 1 / len(labels)), labels)
        projections = [(part, np.eye(len(labels))[known.codes(part.labels)]) for part in parts]
        probabilities = np.vstack(
            [part.probabilities @ projection for part, projection in projections]
        )
        rates = [part.base_rate @ to for part, to in projections if part.base_rate is not None]
        if len(rates) < len(parts):
            return type(self)(probabilities, labels)
        shift = np.average(rates - rates[0], axis=0, weights=[len(part) or 1 for part in parts])
        return type(self)(probabilities, labels, np.maximum(rates[0] + shift, 0))

    def _summary(self) -> dict[str, Labels]:
        likeliest = np.sort(np.argsort(-self.probabilities.sum(axis=0))[:_SHOWN_CLASSES])
        columns = {f"p_{self.labels[each]}": self.probabilities[:, each] for each in likeliest}
        return {"mode": self.mode(), **columns}


def _softmax(logits: Floats) -> Floats:
    top = logits.max(axis=-1, initial=-np.inf)
    require(np.isfinite(top), top, "The largest of a row's logits must be finite")
    return softmax(logits, axis=-1)


def _names(values: Any) -> list[Any]:
    """A frame's columns, or the keys of a series or mapping."""
    if hasattr(values, "columns"):
        return list(values.columns)
    return list(values.keys()) if hasattr(values, "keys") else []


def _inverse_cdf(probabilities: Floats, level: Floats) -> Ints:
    """The first possible class at which the running total reaches the level."""
    running = probabilities.cumsum(axis=1)
    target = np.clip(level, np.finfo(np.float64).tiny, running[:, -1])
    return (running < target[..., None]).sum(axis=-1)
