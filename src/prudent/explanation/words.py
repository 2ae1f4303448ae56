"""Occlusion: the words of a text that matter most, found by leaving each out in turn."""

import re

import numpy as np
import pandas as pd

from prudent.explanation.outputs import Output

_WORD = re.compile(r"\w+(?:['’]\w+)*")
_MAX_WORDS, _SHOWN_WORDS = 300, 3
# A word that does under this share of what the strongest one does is not worth naming.
_NEGLIGIBLE = 0.1


def telling_words(
    output: Output, rows: pd.DataFrame, name: str, signs: pd.Series
) -> list[list[str]]:
    """For each row, the words of this column that push its value the way of its sign."""
    found: list[list[str]] = []
    for row, (text, sign) in enumerate(zip(rows[name], signs, strict=True)):
        text = "" if pd.isna(text) else str(text)
        words = list(dict.fromkeys(word.casefold() for word in _WORD.findall(text)))[:_MAX_WORDS]
        if not words:
            found.append([])
            continue
        copies = np.full(len(words), row)
        shortened = rows.iloc[copies].assign(**{name: [_without(text, word) for word in words]})
        pushes = sign * (output.values[row] - output(shortened, copies, shortened))
        strongest = np.argsort(-pushes, kind="stable")[:_SHOWN_WORDS]
        least = max(_NEGLIGIBLE * pushes.max(), 0)
        found.append([words[place] for place in strongest if pushes[place] > least])
    return found


def _without(text: str, word: str) -> str:
    return _WORD.sub(lambda match: "" if match[0].casefold() == word else match[0], text)
