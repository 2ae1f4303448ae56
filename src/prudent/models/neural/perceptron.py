"""A multilayer perceptron, whose parameters are one flat vector."""

from itertools import pairwise

import numpy as np

from prudent.numerics.arrays import Floats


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
        # x (1 + tanh x) is a rescaled SiLU: smooth, and it cannot overflow.
        gate = np.tanh(X)
        gate += 1
        X *= gate
    return X @ matrices[-1][:-1] + matrices[-1][-1]
