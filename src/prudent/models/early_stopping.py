"""Models that improve round by round, and stop when held-out rows say so."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np

from prudent.features.coded import Coded
from prudent.models.base import ClassifierModel, Model
from prudent.numerics.arrays import Bools, Floats, Unsaved
from prudent.validation import make_folds


@dataclass(frozen=True)
class Validation:
    """The rows to judge each round on rather than learn from, and the clock time to stop by."""

    rows: Bools
    deadline: float = np.inf

    def is_late(self) -> bool:
        return time.time() > self.deadline


class EarlyStoppingModel(Model):
    """A subclass writes `_train` and `stop_at`."""

    losses_: Annotated[Floats | None, Unsaved]
    """The watched rows' summed loss after each round."""

    def fit_rounds(
        self, X: Coded, y: Any, weights: Floats, watch: Validation, rounds: int | None = None
    ) -> Self:
        """Train on the unwatched rows, keeping every round until `stop_at` is called."""
        table, target, weights, rows = self._usable_rows(X, y, weights)
        if isinstance(self, ClassifierModel):
            target = self._learn_classes(target, weights)
        matrix = self._learn_columns(table, weights)
        self._train(matrix, target, weights, Validation(watch.rows[rows], watch.deadline), rounds)
        return self

    def stop_at(self, rounds: int) -> None:
        """Forget all that was learnt after this many rounds."""
        raise NotImplementedError

    def _train(
        self, X: Floats, y: Any, weights: Floats, watch: Validation, rounds: int | None
    ) -> None:
        """Train for `rounds`, or if None until the watched rows stop improving; set `losses_`."""
        raise NotImplementedError

    def _fit_own_split(self, X: Floats, y: Any, weights: Floats) -> tuple[Bools, Floats]:
        """Choose the rounds on a fifth of the rows, then train on all.

        Returns that fifth, and what the model said of it before it had seen it.
        """
        labels = y if isinstance(self, ClassifierModel) else None
        watched = np.zeros(len(X), dtype=bool)
        watched[make_folds(len(X), labels=labels, seed=self.random_state)[0][1]] = True
        self._train(X, y, weights, Validation(watched), None)
        rounds = best_rounds([self])
        self.stop_at(rounds)
        said = self._outputs(X[watched])
        self._train(X, y, weights, Validation(np.zeros_like(watched)), rounds)
        self.stop_at(rounds)
        return watched, said

    def _outputs(self, X: Floats) -> Floats:
        raise NotImplementedError


def best_rounds(models: Sequence[EarlyStoppingModel]) -> int:
    """The one number of rounds that serves all the folds best.

    Stopping each fold at its own best round would flatter the rows that chose it.
    """
    curves = [model.losses_ for model in models if model.losses_ is not None]
    longest = max(map(len, curves))
    total = sum(np.pad(curve, (0, longest - len(curve)), mode="edge") for curve in curves)
    return int(np.argmin(total)) + 1
