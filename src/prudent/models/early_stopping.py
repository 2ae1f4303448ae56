"""Early stopping: validation rows choose the number of training rounds."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np

from prudent.features.coded import Coded
from prudent.models.base import ClassifierModel, Model
from prudent.models.passes import StreamedRows
from prudent.numerics.arrays import Bools, Floats, Unsaved
from prudent.validation import make_folds


@dataclass(frozen=True)
class Validation:
    """When training stops: after `rounds`, or else when the loss on `rows` (a mask) stops falling.

    It stops sooner at the clock time `deadline`. A booster also trains on the coded rows of `more`.
    """

    rows: Bools
    deadline: float = np.inf
    rounds: int | None = None
    more: StreamedRows | None = None

    def is_late(self) -> bool:
        return time.time() > self.deadline


class EarlyStoppingModel(Model):
    """A subclass writes `_train` and `stop_at`."""

    losses_: Annotated[Floats | None, Unsaved]
    """The summed validation loss after each round."""

    def fit_rounds(
        self, X: Coded, y: Any, weights: Floats, watch: Validation, rounds: int | None = None
    ) -> Self:
        """Train on the rows outside `watch.rows`, keeping every round until `stop_at`."""
        table, target, weights, rows = self._usable_rows(X, y, weights)
        if isinstance(self, ClassifierModel):
            target = self._learn_classes(target, weights)
        matrix = self._learn_columns(table, weights)
        self._train(matrix, target, weights, replace(watch, rows=watch.rows[rows], rounds=rounds))
        return self

    def stop_at(self, rounds: int) -> None:
        """Keep only the first `rounds` rounds."""
        raise NotImplementedError

    def _train(self, X: Floats, y: Any, weights: Floats, validation: Validation) -> None:
        """Train, keeping every round, and set `losses_`."""
        raise NotImplementedError

    def _fit_own_split(self, X: Floats, y: Any, weights: Floats) -> tuple[Bools, Floats]:
        """Choose the rounds on a fifth of the rows, then train on all.

        Returns a mask of that fifth, and its held-out outputs.
        """
        labels = y if isinstance(self, ClassifierModel) else None
        held_out = np.zeros(len(X), dtype=bool)
        held_out[make_folds(len(X), labels=labels, seed=self.random_state)[0][1]] = True
        self._train(X, y, weights, Validation(held_out))
        rounds = best_rounds([self])
        self.stop_at(rounds)
        outputs = self._outputs(X[held_out])
        self._train(X, y, weights, Validation(np.zeros_like(held_out), rounds=rounds))
        self.stop_at(rounds)
        return held_out, outputs

    def _outputs(self, X: Floats) -> Floats:
        raise NotImplementedError


def best_rounds(models: Sequence[EarlyStoppingModel]) -> int:
    """The number of rounds with the least validation loss, summed over the folds.

    Stopping each fold at its own best round would bias its held-out score.
    """
    curves = [model.losses_ for model in models if model.losses_ is not None]
    longest = max(map(len, curves))
    total = sum(np.pad(curve, (0, longest - len(curve)), mode="edge") for curve in curves)
    return int(np.argmin(total)) + 1
