"""A pretrained encoder as a model file records it, and the vectors that it gives a column."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd

from prudent.errors import PrudentError
from prudent.numerics.arrays import Floats, Labels, Shape
from prudent.pretrained import cache, hub
from prudent.pretrained.networks import (
    EncoderNetwork,
    Medium,
    PictureNetwork,
    load_network,
    refusing,
)
from prudent.pretrained.text_settings import TextSettings
from prudent.runtime.progress import progress
from prudent.tables.pictures import PictureError, open_picture, picture_bytes, white_level

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
PICTURES = "facebook/dinov2-small"

# About half the words of English prose are its stop words, and under a tenth of other languages'.
_ENGLISH_SHARE, _SAMPLE_TEXTS = 0.25, 2000
# Between unit vectors. Rounding on other hardware moves one by about a thousandth.
_PROBE_TOLERANCE = 0.01


@dataclass(frozen=True)
class Pretrained:
    """What identifies an encoder. Its weights stay where they are.

    Attributes
    ----------
    name : on the hub, or the path of a folder
    revision : the hub's commit; None for a folder
    probe : the vector that it gave a fixed input
    text : how it reads a text
    white : the value that is white in the column's pictures of more than 8 bits
    """

    name: str
    revision: str | None
    medium: Medium
    probe: Annotated[Floats, Shape("width")]
    text: TextSettings | None = None
    white: float | None = None

    @classmethod
    def named(cls, name: str, medium: Medium, cells: Labels) -> Self:
        """Find the encoder, downloading it if need be. "auto" chooses one that suits the cells."""
        hub.require_extra("A pretrained encoder")
        name = default_encoder(medium, cells) if name == "auto" else name
        folder, revision = hub.find_for_fit(name)
        with refusing(name, medium):
            text = TextSettings.read(folder, name) if medium == "text" else None
        network = load_network(folder, text, name)
        white = None if text else white_level(pd.unique(cells))
        found = cls(name if revision else str(folder), revision, medium, network.probe, text, white)
        vars(found).update(network=network, _training_cells=frozenset(cells))
        return found

    def __str__(self) -> str:
        return f"{self.name} (revision {self.revision[:7]})" if self.revision else self.name

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: vars(self)[field.name] for field in fields(self)}

    @cached_property
    def network(self) -> EncoderNetwork:
        """The encoder on this machine, once the probe has shown it to be the same."""
        hub.require_extra(f"This model's encoder, {self.name},")
        folder = hub.find_again(self.name, self.revision)
        text = self.text
        if self.medium == "text" and text is None:
            with refusing(self.name, self.medium):
                text = TextSettings.read(folder, self.name).plain()
        network = load_network(folder, text, self.name)
        alike = network.probe.shape == self.probe.shape
        if not (alike and np.linalg.norm(network.probe - self.probe) <= _PROBE_TOLERANCE):
            raise PrudentError(
                f"The encoder in {folder} is not the one that the model was fitted with, {self}: "
                "it gives another vector for the same input. Restore that one, or fit again."
            )
        return network

    @cached_property
    def _training_cells(self) -> frozenset[str]:
        """Only these go to the cache on disk, so that no later request leaves a trace there."""
        return frozenset()

    @cached_property
    def _identity(self) -> bytes:
        return self.network.digest + repr((self.text, self.white)).encode()

    def encode(self, cells: Labels) -> tuple[Floats, Labels]:
        """Each cell's vector, NaN if it has none; and what is wrong with its picture, or ""."""
        codes, distinct = pd.factorize(cells)
        vectors = np.full((len(distinct), len(self.probe)), np.nan, dtype=np.float32)
        faults = np.full(len(distinct), "", dtype=object)
        keys: dict[int, bytes] = {}
        for place in np.flatnonzero(distinct != "").tolist():
            try:
                keys[place] = self._key(distinct[place])
            except PictureError as error:
                faults[place] = str(error)
        known = cache.read(list(keys.values()), len(self.probe)) if keys else {}
        # Texts of like length need little padding.
        new = sorted((p for p in keys if keys[p] not in known), key=lambda p: len(distinct[p]))
        if new:
            size = self.network.batch_size
            with progress(f"Encoding {self.medium}s", len(new)) as advance:
                for batch in (new[start : start + size] for start in range(0, len(new), size)):
                    made, faults[batch] = self._run(distinct[batch])
                    fresh = dict(zip((keys[p] for p in batch if not faults[p]), made, strict=True))
                    lasting = {keys[p] for p in batch if distinct[p] in self._training_cells}
                    cache.write(fresh, lasting)
                    known |= fresh
                    advance(len(batch))
        for place, key in keys.items():
            vectors[place] = known.get(key, np.nan)
        return vectors[codes], faults[codes]

    def _key(self, cell: str) -> bytes:
        text = self.medium == "text"
        content = cell.encode(errors="replace") if text else picture_bytes(cell)
        return hashlib.sha256(self._identity + content).digest()

    def _run(self, cells: Labels) -> tuple[Sequence[Floats], list[str]]:
        """The vectors of the cells that can be read, and each cell's fault."""
        network, inputs, faults = self.network, list(cells), [""] * len(cells)
        if isinstance(network, PictureNetwork):
            inputs = []
            for place, path in enumerate(cells):
                try:
                    inputs.append(open_picture(path, network.side, square=True, white=self.white))
                except PictureError as error:
                    faults[place] = str(error)
        return list(network(inputs)) if inputs else [], faults


def default_encoder(medium: Medium, cells: Labels) -> str:
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    if medium == "picture":
        return PICTURES
    sample = " ".join(cells[:: 1 + len(cells) // _SAMPLE_TEXTS]).lower()
    # By letters, so that a long run of a script without spaces does not count as one word.
    words = re.findall(r"[a-z]+|[^\W\da-z_]", sample)
    english = sum(word in ENGLISH_STOP_WORDS for word in words)
    return ENGLISH if english >= _ENGLISH_SHARE * len(words) else MULTILINGUAL
