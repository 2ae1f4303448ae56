"""Flags a text that is empty, or made of words that the training texts did not use."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np

from prudent.distributions.flags import Flag, Reason
from prudent.features.grams import word_counts
from prudent.numerics.arrays import Floats, Ints, Labels, Shape, random_rows

_MAX_TEXTS = 10_000
_FLAGGED_SHARE = 0.01  # Of ordinary texts.
_MOSTLY_KNOWN = 0.5


@dataclass(frozen=True)
class Vocabulary:
    """The out-of-vocabulary rate of a column of text.

    Attributes
    ----------
    known : the checksums of the words that two or more training texts used
    usual_share : a text is flagged if a smaller share of its words is known
    may_be_empty : whether training texts often were
    """

    known: Annotated[Ints, Shape("words")]
    usual_share: float
    may_be_empty: bool

    @classmethod
    def learn(cls, texts: Labels) -> Self:
        texts = texts[random_rows(len(texts), _MAX_TEXTS, 0)]
        may_be_empty = bool(np.mean(texts == "") > _FLAGGED_SHARE)
        counts, words = word_counts(texts[texts != ""])
        uses = np.bincount(counts.indices, minlength=len(words))
        # Left out, a training text knows only the words that two others used.
        shares = _known_shares(counts, uses > 2)
        usual = np.quantile(shares, _FLAGGED_SHARE, method="lower") if len(shares) else 0.0
        known = np.unique(_checksums(words[uses > 1]))
        return cls(known, min(float(usual), _MOSTLY_KNOWN), may_be_empty)

    def reasons(self, name: str, texts: Labels) -> Iterator[Reason]:
        empty = texts == ""
        if not self.may_be_empty:
            yield Reason(Flag.NEW_GAP, empty, f"{name} is empty, as it seldom was in training")
        counts, words = word_counts(texts)
        shares = _known_shares(counts, np.isin(_checksums(words), self.known))
        unfamiliar = ~empty & (shares < self.usual_share)
        yield Reason(Flag.UNFAMILIAR_TEXT, unfamiliar, f"unfamiliar words in {name}")


def _known_shares(counts: Any, known: Any) -> Floats:
    return (counts @ known.astype(float)) / np.maximum(counts.sum(axis=1), 1)


def _checksums(words: Labels) -> Ints:
    return np.array([zlib.crc32(word.encode(errors="replace")) for word in words], dtype=np.uint32)
