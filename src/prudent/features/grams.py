"""The tf-idf of a text's word and letter n-grams, as a sparse matrix."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd

from prudent.numerics.arrays import Floats, Ints, Labels, Shape
from prudent.tables.labels import COMMON_FROM, digest
from prudent.tables.words import UNSPACED

MAX_CHARACTERS = 20_000
"""Of one text that are read."""

_LETTERS = range(2, 6)
# Letters also match misspellings and inflections, so they get three quarters of a row's square.
_WORD_SHARE = 0.25
# \w leaves out the vowel signs of Indic scripts, which would cut their words apart.
_WORD = re.compile(
    rf"[{UNSPACED}]|(?:(?![{UNSPACED}])[\w\u0300-\u036f\u0900-\u0963\u0966-\u0dff])+"
)


@dataclass(frozen=True)
class Terms:
    """A vocabulary, with each term's inverse document frequency. Rare terms are hashed."""

    terms: tuple[str, ...]
    rarity: Annotated[Floats, Shape("terms")]

    def __post_init__(self) -> None:
        if not len(set(self.terms)) == len(self.terms) == len(self.rarity):
            raise ValueError("each term must stand once, with one weight")

    @classmethod
    def learn(cls, counts: Any, terms: Labels, most: int) -> Self:
        texts = np.bincount(counts.indices, minlength=len(terms))
        kept = np.sort(np.argsort(-texts, kind="stable")[:most])
        rarity = 1 + np.log((1 + counts.shape[0]) / (1 + texts[kept]))
        return cls(concealed_terms(terms[kept], texts[kept]), rarity.astype(np.float32))

    def weigh(self, counts: Any, terms: Labels) -> Any:
        """Rows of unit length over this vocabulary, from counts over another."""
        from scipy.sparse import csr_array

        places = self._index.get_indexer(terms)
        places[places < 0] = self._index.get_indexer([hashed(term) for term in terms[places < 0]])
        places = places[counts.indices]
        known = places >= 0
        rows = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))[known]
        values = (1 + np.log(counts.data[known])) * self.rarity[places[known]]
        values /= np.sqrt(np.bincount(rows, values**2))[rows]
        return csr_array((values, (rows, places[known])), (counts.shape[0], len(self.terms)))

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.terms, dtype=object)


@dataclass(frozen=True)
class Grams:
    """Words and pairs of words, beside runs of two to five letters within words."""

    words: Terms
    letters: Terms

    @classmethod
    def learn(cls, texts: Labels, most: int) -> tuple[Self, Any]:
        """The `most` commonest n-grams, and the texts' matrix."""
        words, letters = _counts(texts)
        grams = cls(Terms.learn(*words, most // 2), Terms.learn(*letters, most // 2))
        return grams, grams._joined(words, letters)

    def __call__(self, texts: Labels) -> Any:
        return self._joined(*_counts(texts))

    def _joined(self, words: tuple[Any, Labels], letters: tuple[Any, Labels]) -> Any:
        from scipy.sparse import hstack

        parts = self.words.weigh(*words), self.letters.weigh(*letters)
        return hstack([parts[0] * _WORD_SHARE**0.5, parts[1] * (1 - _WORD_SHARE) ** 0.5], "csr")


def hashed(term: str) -> str:
    return f"#{digest(term)}"


def concealed_terms(terms: Labels, texts: Ints) -> tuple[str, ...]:
    """With a hash for each term that few `texts` have, such as a name or an account's number."""
    pairs = zip(terms, texts, strict=True)
    return tuple(str(term) if count >= COMMON_FROM else hashed(term) for term, count in pairs)


def word_counts(texts: Labels) -> tuple[Any, Labels]:
    """A sparse matrix (texts, words), and the words."""
    return _count(_folded(texts), _WORD.findall)


def _folded(texts: Labels) -> list[str]:
    return [unicodedata.normalize("NFKC", text[:MAX_CHARACTERS]).casefold() for text in texts]


def _counts(texts: Labels) -> tuple[tuple[Any, Labels], tuple[Any, Labels]]:
    folded = _folded(texts)
    # Each distinct token is cut into letters once, however often it occurs.
    tokens, distinct = _count(folded, str.split)
    letters, terms = _count(distinct, _letter_grams)
    return _count(folded, _word_grams), (tokens @ letters, terms)


def _word_grams(text: str) -> list[str]:
    words = _WORD.findall(text)
    return [*words, *map(" ".join, pairwise(words))]


def _letter_grams(token: str) -> list[str]:
    padded = f" {token} "
    return [padded[at : at + size] for size in _LETTERS for at in range(len(padded) - size + 1)]


def _count(texts: Iterable[str], split: Callable[[str], list[str]]) -> tuple[Any, Labels]:
    from scipy.sparse import csr_array

    places: dict[str, int] = {}
    found, ends = [], [0]
    for text in texts:
        found += [places.setdefault(term, len(places)) for term in split(text)]
        ends.append(len(found))
    ones = np.ones(len(found), dtype=np.float32)
    counts = csr_array((ones, np.array(found, dtype=int), ends), (len(ends) - 1, len(places)))
    counts.sum_duplicates()
    return counts, np.array(list(places), dtype=object)
