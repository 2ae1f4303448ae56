"""Stands a few principal components in for a column of text or pictures."""

from dataclasses import replace

import numpy as np

from prudent.blend.neighbourhood import embedded
from prudent.exploration.columns import Variable
from prudent.features.coded import Coded
from prudent.features.grams import word_counts
from prudent.features.vectors import principal_directions
from prudent.numerics.arrays import Floats, Labels
from prudent.pretrained.encoder import Pretrained
from prudent.tables import Column

_COMPONENTS, _NAMING_WORDS = 4, 2


def leading_components(variable: Variable, pretrained: Pretrained | None) -> list[Variable]:
    """Of the encoder's vectors or else of the n-grams. A text's are named by their words."""
    name, cells = variable.name, variable.values
    vectors = pretrained.encode(cells)[0] if pretrained else None
    known = ~variable.gaps() if vectors is None else ~np.isnan(vectors[:, 0])
    if not known.any():
        return []
    coded = Coded.of_numbers(np.empty((len(cells), 0)))
    coded = (
        replace(coded, texts={name: cells})
        if vectors is None
        else replace(coded, vectors={name: vectors})
    )
    points = embedded(coded[known])
    scores = points @ principal_directions(points, _COMPONENTS)
    scores = scores[:, scores.std(axis=0) > 1e-3]
    values = np.full((len(cells), scores.shape[1]), np.nan)
    values[known] = scores / scores.std(axis=0)
    words = [""] * scores.shape[1] if variable.column.picture else _words(cells[known], scores)
    return [
        Variable(Column(f"{name} {place + 1}{each}", "number"), values[:, place])
        for place, each in enumerate(words)
    ]


def _words(texts: Labels, scores: Floats) -> list[str]:
    """For each component, the words that correlate most with it, and most against it."""
    counts, words = word_counts(texts)
    present = (counts > 0).astype(float)
    shares = present.mean(axis=0)
    correlations = present.T @ scores / np.sqrt(shares * (1 - shares) + 1e-9)[:, None]
    if len(words) < 2 * _NAMING_WORDS:
        return [""] * scores.shape[1]
    ranked = words[np.argsort(-correlations, axis=0, kind="stable").T]
    return [
        f" ({', '.join(each[:_NAMING_WORDS])} over {', '.join(each[::-1][:_NAMING_WORDS])})"
        for each in ranked
    ]
