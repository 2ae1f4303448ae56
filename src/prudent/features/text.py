"""Latent semantic analysis of free text: a truncated SVD of the tf-idf of words and word pairs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Annotated, Any, Self

import numpy as np

from prudent.features.grams import concealed_terms, hashed
from prudent.features.target_encoding import Supervision, cross_fit_effects, ridge_effects
from prudent.numerics.arrays import Floats, Labels, Shape

MAX_TERMS = 20_000
TOPICS = 16

# Scripts written without spaces count each character as a word.
_WORD = r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W\u3040-\u30ff\u4e00-\u9fff]+"


@dataclass(frozen=True)
class TextCode:
    """Projects tf-idf vectors on their leading topics and on their ridge target encoding."""

    terms: tuple[str, ...]
    rarity: Annotated[Floats, Shape("terms")]  # The inverse document frequency.
    projection: Annotated[Floats, Shape("terms", "parts")]

    def __post_init__(self) -> None:
        if not len(set(self.terms)) == len(self.terms) == len(self.rarity):
            raise ValueError("each term must stand once, with one weight")

    @classmethod
    def learn(cls, texts: Labels, supervision: Supervision | None) -> tuple[Self, Floats]:
        from sklearn.utils.extmath import randomized_svd

        counter = _counter(min_df=2, max_features=MAX_TERMS)
        try:
            counts = counter.fit_transform(texts)
        except ValueError:  # No word occurs twice, so there is nothing to learn from.
            return cls((), np.zeros(0), np.zeros((0, 1))), np.zeros((len(texts), 1))
        rarity = 1 + np.log((1 + len(texts)) / (1 + counts.getnnz(axis=0)))
        frequencies = _tf_idf(counts, rarity)
        topics = randomized_svd(frequencies, min(TOPICS, *counts.shape), random_state=0)[2].T
        # If a topic varies only by rounding, scaling it would blow up the scores of new texts.
        topics = topics * (np.ptp(frequencies @ topics, axis=0) > 1e-9)
        terms = concealed_terms(counter.get_feature_names_out(), counts.getnnz(axis=0))
        code = cls(terms, rarity, topics)
        if supervision is None:
            return code, frequencies @ topics
        effects, scores = cross_fit_effects(frequencies, supervision, ridge_effects)
        code = replace(code, projection=np.hstack([topics, effects]))
        return code, np.hstack([frequencies @ topics, scores])

    def suffixes(self) -> list[str]:
        return [f" (wording {index + 1})" for index in range(self.projection.shape[1])]

    def encode(self, texts: Labels) -> Floats:
        if not self.terms or not len(texts):
            return np.zeros((len(texts), self.projection.shape[1]))
        return _tf_idf(self._counts.transform(texts), self.rarity) @ self.projection

    @cached_property
    def _counts(self) -> Any:
        from sklearn.feature_extraction.text import CountVectorizer

        analyser = partial(_stored_terms, _counter().build_analyzer(), frozenset(self.terms))
        return CountVectorizer(analyzer=analyser, vocabulary=self.terms, dtype=np.float64)


def _stored_terms(split: Callable[[str], list[str]], known: frozenset[str], text: str) -> list[str]:
    return [term if term in known else hashed(term) for term in split(text)]


def _counter(**options: Any) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer

    return CountVectorizer(ngram_range=(1, 2), token_pattern=_WORD, dtype=np.float64, **options)


def _tf_idf(counts: Any, rarity: Floats) -> Any:
    from sklearn.preprocessing import normalize

    counts.data = (1 + np.log(counts.data)) * rarity[counts.indices]
    return normalize(counts)
