"""Ensembles of small neural networks."""

from typing import Annotated, Any, ClassVar

import numpy as np
from scipy.special import log_softmax, softmax

from prudent.distributions import Distribution, Normal
from prudent.models.base import ClassifierModel, RegressorModel
from prudent.models.early_stopping import EarlyStoppingModel, Validation
from prudent.models.neural.perceptron import descend, forward, layers, parameter_count
from prudent.models.scaling import Scaling
from prudent.numerics.arrays import Floats, Ints, Shape, Unsaved, row_blocks
from prudent.numerics.posterior import positive_noise

_PATIENCE = 6
_MOST_WATCHED = 4000


class Network(EarlyStoppingModel):
    """What both network ensembles share. Held-out rows choose how long they train.

    Parameters
    ----------
    networks : int
        How many are averaged.
    width : int
        The units in each of the two hidden layers.
    sparsity : float
        The pull, from 0 to about 0.3, that switches off columns which do not help.
    most_rounds : int
        A round is 40 steps of gradient descent.
    random_state : int
    """

    member_name: ClassVar[str] = "network"
    randomised: ClassVar[bool] = True

    scaling_: Scaling
    sizes_: tuple[int, ...]
    parameters_: Annotated[Floats, Shape("networks", "parameters")]
    history_: Annotated[list[Floats] | None, Unsaved]

    def __init__(
        self,
        networks: int = 4,
        width: int = 64,
        sparsity: float = 0.03,
        most_rounds: int = 100,
        random_state: int | None = 0,
    ) -> None:
        self.networks = networks
        self.width = width
        self.sparsity = sparsity
        self.most_rounds = most_rounds
        self.random_state = random_state

    def stop_at(self, rounds: int) -> None:
        if self.history_:
            self.parameters_, self.history_ = self.history_[:rounds][-1], None

    def check_state(self) -> None:
        super().check_state()
        if self.parameters_.shape[1] != parameter_count(self.sizes_):
            raise ValueError("a network's parameters must fill its layers")

    def _descend(
        self,
        outputs: int,
        X: Floats,
        y: Any,
        weights: Floats,
        watch: Validation,
        rounds: int | None,
    ) -> None:
        self.scaling_ = Scaling.of(X, weights)
        self.sizes_ = (X.shape[1], self.width, self.width, outputs)
        taught, judged = ~watch.rows, np.flatnonzero(watch.rows)
        judged = judged[:: 1 + len(judged) // _MOST_WATCHED]
        inputs, targets = self.scaling_(X).astype(np.float32)[taught], y[taught]
        shares = (weights[taught] / weights.mean()).astype(np.float32)[:, None]

        def pull(outputs: Floats, rows: Ints) -> Floats:
            return self._pull(outputs, targets[rows]) * shares[rows]

        streams = np.random.default_rng(self.random_state).spawn(self.networks)
        descents = [descend(inputs, pull, self.sizes_, self.sparsity, rng) for rng in streams]
        self.history_, losses = [], []
        for done in range(rounds or self.most_rounds):
            self.parameters_ = np.array([next(descent) for descent in descents])
            self.history_.append(self.parameters_)
            losses.append(weights[judged] @ self._loss(self._outputs(X[judged]), y[judged]))
            best = int(np.argmin(losses)) if len(judged) else done
            if done - best >= _PATIENCE + best // 4 or watch.is_late():
                break
        self.losses_ = np.array(losses)

    def _outputs(self, X: Floats) -> Floats:
        """(networks, rows, outputs), in double precision so that batching cannot change them."""
        networks = [layers(flat.astype(float), self.sizes_) for flat in self.parameters_]
        outputs = np.empty((len(networks), len(X), self.sizes_[-1]))
        for block in row_blocks(len(X), max(self.sizes_), cells=2**15):
            inputs = self.scaling_(X[block])
            outputs[:, block] = [forward(matrices, inputs) for matrices in networks]
        return outputs

    def _pull(self, outputs: Floats, y: Any) -> Floats:
        raise NotImplementedError

    def _loss(self, outputs: Floats, y: Any) -> Floats:
        raise NotImplementedError


class NetworkRegressor(RegressorModel, Network):
    """Networks that each give a mean and a spread. The parameters are those of `Network`."""

    centre_: float
    unit_: float
    widening_: float

    def _fit(self, X: Floats, y: Floats, weights: Floats) -> None:
        watched, said = self._fit_own_split(X, y, weights)
        mean, spread = _moments(said)
        errors = ((y[watched] - self.centre_) / self.unit_ - mean) / spread
        self.widening_ = max(float(np.sqrt(np.average(errors**2, weights=weights[watched]))), 0.5)

    def _train(
        self, X: Floats, y: Any, weights: Floats, watch: Validation, rounds: int | None
    ) -> None:
        self.centre_, self.widening_ = float(y.mean()), 1.0
        self.unit_ = positive_noise(y.std(), self.centre_)
        standard = ((y - self.centre_) / self.unit_).astype(np.float32)
        self._descend(2, X, standard, weights, watch, rounds)

    def _pull(self, outputs: Floats, y: Any) -> Floats:
        # The Gaussian likelihood's gradient times the spread, so that hard rows are not abandoned.
        spread = _spread(outputs[:, 1])
        error = np.clip((outputs[:, 0] - y) / spread, -5, 5)
        return np.column_stack([error, spread * (1 - error**2)])

    def _loss(self, outputs: Floats, y: Any) -> Floats:
        return (outputs[..., 0].mean(axis=0) - y) ** 2

    def _belief(self, X: Floats) -> Distribution:
        mean, spread = _moments(self._outputs(X))
        return Normal(self.centre_ + self.unit_ * mean, self.unit_ * self.widening_ * spread)


class NetworkClassifier(ClassifierModel, Network):
    """Networks whose class probabilities are averaged. The parameters are those of `Network`."""

    def _fit(self, X: Floats, y: Ints, weights: Floats) -> None:
        self._fit_own_split(X, y, weights)

    def _train(
        self, X: Floats, y: Any, weights: Floats, watch: Validation, rounds: int | None
    ) -> None:
        self._descend(len(self.classes_), X, y, weights, watch, rounds)

    def _pull(self, outputs: Floats, y: Any) -> Floats:
        error = softmax(outputs, axis=1)
        error[np.arange(len(y)), y] -= 1
        return error

    def _loss(self, outputs: Floats, y: Any) -> Floats:
        return -log_softmax(outputs, axis=2)[:, np.arange(len(y)), y].mean(axis=0)

    def _probabilities(self, X: Floats) -> Floats:
        return softmax(self._outputs(X), axis=2).mean(axis=0)


def _spread(output: Floats) -> Floats:
    return np.exp(np.clip(output, -7, 3))


def _moments(outputs: Floats) -> tuple[Floats, Floats]:
    """The mean and standard deviation of the networks' Gaussians, mixed."""
    means, spreads = outputs[..., 0], _spread(outputs[..., 1])
    return means.mean(axis=0), np.sqrt(means.var(axis=0) + (spreads**2).mean(axis=0))
