"""Trains a multilayer perceptron, in its own module so that Numba loads only to fit one.

Written as plain loops over flat arrays, because Numba is slow to compile array expressions.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from prudent.models.neural.perceptron import layers, parameter_count
from prudent.numerics.arrays import Floats, Ints
from prudent.numerics.compiled import compiled

STEPS_PER_ROUND = 40

_RATE, _WEIGHT_DECAY, _WARM_UP_STEPS = 4e-3, 0.1, 20
_BETA_1, _BETA_2 = 0.9, 0.99
_TINY = 1e-18  # It keeps the moments of an idle weight from subnormal numbers, which are slow.
_TANH_LIMIT = 4.97  # Where the continued fraction below reaches 1.

single = np.float32
_fast = compiled(fastmath=True, error_model="numpy")


def adam(
    X: Floats,
    y: Floats,
    weights: Floats,
    sizes: tuple[int, ...],
    sparsity: float,
    rng: np.random.Generator,
    *,
    classes: bool,
) -> Iterator[Floats]:
    """AdamW with Polyak averaging: yields the averaged parameters after each round, without end.

    Averaging does the work of a falling rate, so that training can stop after any round. The
    arrays are in single precision. The outputs are logits if `y` holds the codes of `classes`, and
    else a mean and a log standard deviation.
    """
    state = np.zeros((4, parameter_count(sizes)), dtype=single)
    for matrix in layers(state[0], sizes)[:-1]:
        matrix[:] = rng.normal(0, 0.6 / np.sqrt(len(matrix)), matrix.shape)
    state[3] = state[0]
    batch, step = int(np.clip(2 * len(X) ** 0.5, 32, 256)), 0
    work = np.zeros((3, len(sizes), batch * max(sizes)), dtype=single)
    while True:
        batches = rng.integers(len(X), size=(STEPS_PER_ROUND, batch))
        _round(X, y, weights, classes, np.array(sizes), work, batches, state, step, float(sparsity))
        step += STEPS_PER_ROUND
        yield state[3].copy()


@_fast
def _round(
    X: Floats,
    y: Floats,
    weights: Floats,
    classes: bool,
    sizes: Ints,
    work: Floats,
    batches: Ints,
    state: Floats,
    step: int,
    sparsity: float,
) -> None:
    """`state` holds the parameters, their gradient's two moments, and their running average."""
    current, momentum, squares, average = state[0], state[1], state[2], state[3]
    slopes = np.empty_like(current)
    for done in range(len(batches)):
        step += 1
        gradient(X, y, weights, classes, sizes, work, batches[done], current, slopes)
        rate = single(_RATE * min(1, step / _WARM_UP_STEPS) * (1 - _BETA_2**step) ** 0.5)
        for i in range(len(current)):
            slope = slopes[i] + single(_TINY)
            momentum[i] += single(1 - _BETA_1) * (slope - momentum[i])
            squares[i] += single(1 - _BETA_2) * (slope * slope - squares[i])
            current[i] *= single(1 - _RATE * _WEIGHT_DECAY)
            current[i] -= rate * momentum[i] / (np.sqrt(squares[i]) + single(1e-7))
        # The group lasso's proximal step, with a group for each input.
        for column in range(sizes[0]):
            group, total = current[column * sizes[1] : (column + 1) * sizes[1]], single(0)
            for i in range(len(group)):
                total += group[i] * group[i]
            kept = single(max(1 - rate * sparsity / (np.sqrt(total / len(group)) + 1e-12), 0))
            for i in range(len(group)):
                group[i] *= kept
        share = single(max(10 / (step + 9), 0.002))
        for i in range(len(current)):
            average[i] += share * (current[i] - average[i])


@_fast
def gradient(
    X: Floats,
    y: Floats,
    weights: Floats,
    classes: bool,
    sizes: Ints,
    work: Floats,
    rows: Ints,
    parameters: Floats,
    into: Floats,
) -> None:
    """Back-propagate the loss of `rows`. `work` has room for three arrays in each layer."""
    values, slopes, errors = work[0], work[1], work[2]
    batch, last, start = len(rows), len(sizes) - 1, 0
    for i in range(batch):
        source, copy = X[rows[i]], values[0][i * sizes[0] :]
        for j in range(sizes[0]):
            copy[j] = source[j]
    for layer in range(last):
        before, after = sizes[layer], sizes[layer + 1]
        matrix = _matrix(parameters[start:], before + 1, after)
        outputs, bias = _matrix(values[layer + 1], batch, after), matrix[before]
        np.dot(_matrix(values[layer], batch, before), matrix[:before], outputs)
        for i in range(batch):
            for j in range(after):
                outputs[i, j] += bias[j]
        if layer + 1 < last:
            _activate(values[layer + 1][: batch * after], slopes[layer + 1])
        start += matrix.size
    outputs, above = _matrix(values[last], batch, after), _matrix(errors[last], batch, after)
    for i in range(batch):
        _loss_gradient(outputs[i], y[rows[i]], weights[rows[i]], classes, above[i])
    for layer in range(last - 1, -1, -1):
        before, after = sizes[layer], sizes[layer + 1]
        start -= (before + 1) * after
        matrix = _matrix(into[start:], before + 1, after)
        above, bias = _matrix(errors[layer + 1], batch, after), matrix[before]
        np.dot(_matrix(values[layer], batch, before).T, above, matrix[:before])
        for j in range(after):
            bias[j] = 0
        for i in range(batch):
            for j in range(after):
                bias[j] += above[i, j]
        if layer:
            error, slope = errors[layer], slopes[layer]
            matrix = _matrix(parameters[start:], before, after)
            np.dot(above, matrix.T, _matrix(error, batch, before))
            for i in range(batch * before):
                error[i] *= slope[i]


@_fast
def _matrix(flat: Floats, rows: int, columns: int) -> Floats:
    return flat[: rows * columns].reshape(rows, columns)


@_fast
def _activate(values: Floats, slopes: Floats) -> None:
    """x (1 + tanh x) in place, and its slope. Lambert's continued fraction gives tanh to 1e-4."""
    for i in range(len(values)):
        x = min(max(values[i], single(-_TANH_LIMIT)), single(_TANH_LIMIT))
        square = x * x
        above = single(135135) + square * (single(17325) + square * (single(378) + square))
        below = single(62370) + square * (single(3150) + square * single(28))
        gate = single(1) + x * above / (single(135135) + square * below)
        values[i] *= gate
        slopes[i] = gate + values[i] * (single(2) - gate)


@_fast
def _loss_gradient(output: Floats, y: Any, weight: Any, classes: bool, into: Floats) -> None:
    if classes:
        most, total = output[0], single(0)
        for j in range(len(output)):
            most = max(most, output[j])
        for j in range(len(output)):
            into[j] = np.exp(output[j] - most)
            total += into[j]
        for j in range(len(output)):
            into[j] = weight * (into[j] / total - (j == y))
    else:
        # The Gaussian likelihood's gradient times the spread, so that noisy rows still count.
        spread = np.exp(min(max(output[1], -7.0), 3.0))
        error = min(max((output[0] - y) / spread, -5.0), 5.0)
        into[0], into[1] = weight * error, weight * spread * (1 - error * error)
