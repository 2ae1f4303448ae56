"""Ensembles of small neural networks."""

from functools import partial
from typing import Annotated, Any, ClassVar

import numpy as np
from scipy.special import log_softmax, softmax

from prudent.distributions import Distribution, Normal
from prudent.models.base import ClassifierModel, RegressorModel
from prudent.models.early_stopping import EarlyStoppingModel, Validation
from prudent.models.neural.perceptron import forward, layers, parameter_count
from prudent.models.neural.periodic import Periodic
from prudent.models.neural.piecewise import PiecewiseLinear
from prudent.models.scaling import Scaling
from prudent.numerics.arrays import Floats, Ints, Shape, Unsaved, row_blocks
from prudent.numerics.posterior import positive_noise
from prudent.numerics.settings import Count, NonNegative, Seed, check_whole

_PATIENCE, _MIN_GAIN = 6, 0.002  # In rounds, and as a share of the validation loss.
_PLATEAU = 1.015  # Validation losses within this ratio of each other count as flat.
_MAX_VALIDATION_ROWS = 4000


class Network(EarlyStoppingModel):
    """A deep ensemble of multilayer perceptrons, with early stopping.

    Parameters
    ----------
    networks : int
        How many are averaged.
    width : int
        The units in each hidden layer.
    sparsity : float
        A group lasso penalty, from 0 to about 0.3, that drops columns which do not help.
    most_rounds : int
        A round is 40 steps of gradient descent.
    random_state : int
    depth : int
        The number of hidden layers.
    bins : int
        Above 1, each numeric column is also given as so many piecewise-linear inputs.
    waves : int
        Above 0, each numeric column is also given as sines and cosines of so many frequencies.
    """

    member_name: ClassVar[str] = "network"
    randomised: ClassVar[bool] = True
    relative_weights: ClassVar[bool] = True

    scaling_: Scaling
    piecewise_: PiecewiseLinear | None = None
    periodic_: Periodic | None = None
    sizes_: tuple[int, ...]
    parameters_: Annotated[Floats, Shape("networks", "parameters")]
    history_: Annotated[list[Floats] | None, Unsaved]

    def __init__(
        self,
        networks: Count = 4,
        width: Count = 64,
        sparsity: NonNegative = 0.03,
        most_rounds: Count = 100,
        random_state: Seed = 0,
        *,
        depth: Count = 2,
        bins: Count = 1,
        waves: Annotated[int, partial(check_whole, least=0)] = 0,
    ) -> None:
        self.networks = networks
        self.width = width
        self.sparsity = sparsity
        self.most_rounds = most_rounds
        self.random_state = random_state
        self.depth = depth
        self.bins = bins
        self.waves = waves

    def stop_at(self, rounds: int) -> None:
        if self.history_:
            self.parameters_, self.history_ = self.history_[:rounds][-1], None

    def check_state(self) -> None:
        super().check_state()
        if self.parameters_.shape[1] != parameter_count(self.sizes_):
            raise ValueError("a network's parameters must fill its layers")
        columns = len(self.scaling_.centre)
        if any((each.columns >= columns).any() for each in self._embeddings()):
            raise ValueError("a network's embeddings must be of its columns")
        if self.sizes_[0] != self._encoded(np.zeros((1, columns))).shape[1]:
            raise ValueError("a network's inputs must match the columns")

    def _train(self, X: Floats, y: Any, weights: Floats, validation: Validation) -> None:
        from prudent.models.neural.training import adam

        classes, rng = isinstance(self, ClassifierModel), np.random.default_rng(self.random_state)
        self.scaling_, self.piecewise_, self.periodic_ = Scaling.of(X, weights), None, None
        if self.waves:
            self.periodic_ = Periodic.learn(self.scaling_(X), self.waves, rng)
        if self.bins > 1:
            self.piecewise_ = PiecewiseLinear.learn(self.scaling_(X), self.bins, rng)
        train, held_out = np.flatnonzero(~validation.rows), np.flatnonzero(validation.rows)
        held_out = held_out[:: 1 + len(held_out) // _MAX_VALIDATION_ROWS]
        inputs, watched = self._single_precision(X, train), self._single_precision(X, held_out)
        outputs = len(self.classes_) if classes else 2
        self.sizes_ = (inputs.shape[1], *[self.width] * self.depth, outputs)
        targets, shares = (each[train].astype(np.float32) for each in (y, weights / weights.mean()))
        runs = [
            adam(inputs, targets, shares, self.sizes_, self.sparsity, stream, classes=classes)
            for stream in rng.spawn(self.networks)
        ]
        self.history_, losses, best = [], [], 0
        for done in range(validation.rounds or self.most_rounds):
            self.parameters_ = np.array([next(run) for run in runs])
            self.history_.append(self.parameters_)
            found = [forward(layers(flat, self.sizes_), watched) for flat in self.parameters_]
            losses.append(weights[held_out] @ self._loss(np.array(found, float), y[held_out]))
            # Learning can begin on a plateau, where any gain counts and patience is longer.
            needed = _MIN_GAIN * min(losses[best], losses[0] - losses[best])
            if not len(held_out) or losses[-1] < losses[best] - needed:
                best = done
            patience = _PATIENCE * (3 if max(losses) < _PLATEAU * min(losses) else 1) + best // 4
            if done - best >= patience or validation.is_late():
                break
        self.losses_ = np.array(losses)

    def _embeddings(self) -> list[PiecewiseLinear | Periodic]:
        return [each for each in (self.piecewise_, self.periodic_) if each]

    def _encoded(self, X: Floats) -> Floats:
        standard = self.scaling_(X)
        return np.hstack([standard, *(embed(standard) for embed in self._embeddings())])

    def _single_precision(self, X: Floats, rows: Ints) -> Floats:
        inputs = np.empty((len(rows), self._encoded(X[:1]).shape[1]), dtype=np.float32)
        for block in row_blocks(*inputs.shape):
            inputs[block] = self._encoded(X[rows[block]])
        return inputs

    def _outputs(self, X: Floats) -> Floats:
        """(networks, rows, outputs), in double precision so that batching cannot change them."""
        networks = [layers(flat.astype(float), self.sizes_) for flat in self.parameters_]
        outputs = np.empty((len(networks), len(X), self.sizes_[-1]))
        for block in row_blocks(len(X), max(self.sizes_), cells=2**15):
            inputs = self._encoded(X[block])
            outputs[:, block] = [forward(matrices, inputs) for matrices in networks]
        return outputs

    def _loss(self, outputs: Floats, y: Any) -> Floats:
        raise NotImplementedError


class NetworkRegressor(RegressorModel, Network):
    """A deep ensemble of mean-variance networks. The parameters are those of `Network`."""

    gives: ClassVar = "spread"

    centre_: float
    unit_: float
    widening_: float

    def _fit(self, X: Floats, y: Floats, weights: Floats) -> None:
        held_out, outputs = self._fit_own_split(X, y, weights)
        mean, spread = _moments(outputs)
        errors = ((y[held_out] - self.centre_) / self.unit_ - mean) / spread
        self.widening_ = max(float(np.sqrt(np.average(errors**2, weights=weights[held_out]))), 0.5)

    def _train(self, X: Floats, y: Any, weights: Floats, validation: Validation) -> None:
        self.centre_, self.widening_ = float(y.mean()), 1.0
        self.unit_ = positive_noise(y.std(), self.centre_)
        standard = ((y - self.centre_) / self.unit_).astype(np.float32)
        super()._train(X, standard, weights, validation)

    def _loss(self, outputs: Floats, y: Any) -> Floats:
        return (outputs[..., 0].mean(axis=0) - y) ** 2

    def _belief(self, X: Floats) -> Distribution:
        mean, spread = _moments(self._outputs(X))
        return Normal(self.centre_ + self.unit_ * mean, self.unit_ * self.widening_ * spread)


class NetworkClassifier(ClassifierModel, Network):
    """A deep ensemble of softmax networks. The parameters are those of `Network`."""

    def _fit(self, X: Floats, y: Ints, weights: Floats) -> None:
        self._fit_own_split(X, y, weights)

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
