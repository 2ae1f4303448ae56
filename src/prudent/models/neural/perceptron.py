"""A multilayer perceptron, whose parameters are one flat vector."""

from itertools import pairwise

import numpy as np

from prudent.numerics.arrays import Floats

_MAX_EXPONENT = 80  # Short of overflow in single precision.


def parameter_count(sizes: tuple[int, ...]) -> int:
    return sum((before + 1) * after for before, after in pairwise(sizes))


def layers(parameters: Floats, sizes: tuple[int, ...]) -> list[Floats]:
    """Views of a flat vector, each (inputs + 1, outputs) with the biases in the last row."""
    ends = np.cumsum([(before + 1) * after for before, after in pairwise(sizes)])
    parts = zip(np.split(parameters, ends[:-1]), sizes[1:], strict=True)
    return [part.reshape(-1, outputs) for part, outputs in parts]


def forward(matrices: list[Floats], X: Floats) -> Floats:
    for matrix in matrices[:-1]:
        X = X @ matrix[:-1]
        X += matrix[-1]
        # x (1 + tanh x) is a rescaled SiLU. As 2x / (1 + exp(-2x)) it takes half the time.
        gate = np.minimum(-2 * X, _MAX_EXPONENT)
        np.exp(gate, out=gate)
        gate += 1
        X /= gate
        X *= 2
    return X @ matrices[-1][:-1] + matrices[-1][-1]
