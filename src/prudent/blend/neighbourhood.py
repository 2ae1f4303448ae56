"""A space in which rows that lie close are alike, whatever mix of columns they have."""

from typing import Any

import numpy as np

from prudent.features.coded import Coded
from prudent.features.expansion import Expansion
from prudent.features.grams import Grams
from prudent.models.scaling import Scaling
from prudent.models.wide.bases import VectorBasis
from prudent.numerics.arrays import Floats, Ints, random_rows, row_blocks

_TERMS, _TOPICS, _TOPIC_ROWS = 2**15, 128, 10_000


def embedded(coded: Coded, *, ordinary: bool = True) -> Floats:
    """(rows, dimensions), centred. Vectors, texts without one, and the other columns count alike.

    No target enters it, so it treats labelled and unlabelled rows alike.
    """
    parts = [VectorBasis.learn(coded)[1]] if coded.vectors else []
    parts += [_topics(texts) for name, texts in coded.texts.items() if name not in coded.vectors]
    if ordinary and not coded.derived.all():
        inputs, weights = coded.inputs(), np.ones(len(coded))
        matrix = Expansion.learn(inputs, weights, "filled").expand(inputs)
        parts.append(Scaling.of(matrix, weights)(matrix))
    centred = [part - part.mean(axis=0) for part in parts] or [np.zeros((len(coded), 1))]
    scaled = [part / (np.sqrt((part**2).sum() / len(part)) or 1) for part in centred]
    return np.hstack(scaled).astype(np.float32)


def nearest(points: Floats, count: int) -> tuple[Ints, Floats]:
    """Each row's nearest other rows and their square distances, in no order: (rows, count)."""
    count = min(count, len(points) - 1)
    halves = np.einsum("rd,rd->r", points, points) / 2
    places, squares = np.empty((len(points), count), np.intp), np.empty((len(points), count))
    for block in row_blocks(len(points), len(points), cells=2**22):
        gaps = halves - points[block] @ points.T
        np.fill_diagonal(gaps[:, block], np.inf)
        places[block] = np.argpartition(gaps, count - 1, axis=1)[:, :count]
        squares[block] = 2 * (np.take_along_axis(gaps, places[block], 1) + halves[block, None])
    return places, squares.clip(0)


def _topics(texts: Any) -> Floats:
    """Latent semantic analysis of the n-grams, with rows of unit length."""
    from sklearn.preprocessing import normalize
    from sklearn.utils.extmath import randomized_svd

    grams, matrix = Grams.learn(texts[random_rows(len(texts), _TOPIC_ROWS, 0)], _TERMS)
    if not matrix.nnz:
        return np.zeros((len(texts), 1))
    topics = randomized_svd(matrix, min(_TOPICS, *matrix.shape), n_iter=2, random_state=0)[2].T
    blocks = row_blocks(len(texts), 1, cells=_TOPIC_ROWS)
    return normalize(np.vstack([grams(texts[block]) @ topics for block in blocks]))
