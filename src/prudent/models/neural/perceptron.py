"""A multilayer perceptron, and its training by AdamW."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

import numpy as np

from prudent.numerics.arrays import Floats

STEPS_PER_ROUND = 40

_RATE, _WEIGHT_DECAY, _WARM_UP_STEPS = 4e-3, 0.1, 20
_BETA_1, _BETA_2 = 0.9, 0.99


def parameter_count(sizes: tuple[int, ...]) -> int:
    return sum((before + 1) * after for before, after in pairwise(sizes))


def layers(parameters: Floats, sizes: tuple[int, ...]) -> list[Floats]:
    """Views of a flat vector, each (inputs + 1, outputs) with the biases in the last row."""
    ends = np.cumsum([(before + 1) * after for before, after in pairwise(sizes)])
    parts = zip(np.split(parameters, ends[:-1]), sizes[1:], strict=True)
    return [part.reshape(-1, outputs) for part, outputs in parts]


def forward(
    matrices: list[Floats], X: Floats, trace: list[tuple[Floats, Floats]] | None = None
) -> Floats:
    """The outputs. `trace` collects each hidden layer's activations and gates."""
    for matrix in matrices[:-1]:
        X = X @ matrix[:-1]
        X += matrix[-1]
        # x (1 + tanh x) is a rescaled SiLU: smooth, and it cannot overflow.
        gate = np.tanh(X)
        gate += 1
        X *= gate
        if trace is not None:
            trace.append((X, gate))
    return X @ matrices[-1][:-1] + matrices[-1][-1]


def gradient(
    matrices: list[Floats], X: Floats, loss_gradient: Callable[[Floats], Floats], into: list[Floats]
) -> None:
    """Back-propagate the loss's gradient in the outputs, into views like `matrices`."""
    trace: list[tuple[Floats, Floats]] = []
    error = loss_gradient(forward(matrices, X, trace))
    for depth in reversed(range(len(matrices))):
        inputs = trace[depth - 1][0] if depth else X
        np.matmul(inputs.T, error, out=into[depth][:-1])
        error.sum(axis=0, out=into[depth][-1])
        if depth:
            gate = trace[depth - 1][1]
            slope = 2 - gate
            slope *= inputs
            slope += gate
            error = error @ matrices[depth][:-1].T
            error *= slope


def adam(
    X: Floats,
    loss_gradient: Callable[..., Floats],
    sizes: tuple[int, ...],
    sparsity: float,
    rng: np.random.Generator,
) -> Iterator[Floats]:
    """AdamW with Polyak averaging: yields the averaged parameters after each round, without end.

    Averaging does the work of a falling rate, so that training can stop after any round.
    `loss_gradient` takes a batch's outputs and its `rows`.
    """
    current, slope, momentum, squares = np.zeros((4, parameter_count(sizes)), dtype=np.float32)
    matrices, slopes = layers(current, sizes), layers(slope, sizes)
    for matrix in matrices[:-1]:
        matrix[:] = rng.normal(0, 0.6 / np.sqrt(len(matrix)), matrix.shape)
    average, batch, step = current.copy(), int(np.clip(len(X) // 8, 32, 256)), 0
    while True:
        for rows in rng.integers(len(X), size=(STEPS_PER_ROUND, batch)):
            step += 1
            gradient(matrices, X[rows], partial(loss_gradient, rows=rows), slopes)
            momentum += (1 - _BETA_1) * (slope - momentum)
            squares += (1 - _BETA_2) * (slope * slope - squares)
            rate = _RATE * min(1, step / _WARM_UP_STEPS) * (1 - _BETA_2**step) ** 0.5
            current *= 1 - _RATE * _WEIGHT_DECAY
            current -= rate * momentum / (np.sqrt(squares) + 1e-7)
            # The group lasso's proximal step, with a group for each input column.
            first = matrices[0][:-1]
            lengths = np.sqrt(np.vecdot(first, first) / first.shape[1])
            first *= np.maximum(1 - rate * sparsity / (lengths + 1e-12), 0)[:, None]
            average += max(10 / (step + 9), 0.002) * (current - average)
        yield average.copy()
