"""Keys that link tables. They are compared as text, so that 12, 12.0 and "12" are one key."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from prudent.errors import TableError, warn
from prudent.numerics.arrays import Ints
from prudent.phrases import percent
from prudent.tables.formats.stored import to_arrow
from prudent.tables.words import CATEGORY_GAPS, spell

_SEPARATOR = "\x1f"
_NEEDLESS_ENDING = r"^(-?\d+)\.0+$|^(\d{4}-\d\d-\d\d)[ T]00:00:00$"
_FEW_MATCHES = 0.1


def keys_of(columns: Sequence[pd.Series]) -> pd.Categorical:
    """Each row's key, from one column or several. It is a gap if any part is."""
    parts = [_as_text(column) for column in columns]
    if len(parts) > 1:
        joined = pc.binary_join_element_wise(*(p.dictionary_decode() for p in parts), _SEPARATOR)
        parts = [joined.dictionary_encode()]
    distinct = pd.Index(parts[0].dictionary.to_pylist(), dtype=object)
    return pd.Categorical.from_codes(parts[0].indices.fill_null(-1).to_numpy(), distinct)


def positions(keys: pd.Categorical, among: pd.Index) -> Ints:
    """Where each key is among these distinct ones, or -1."""
    return np.append(among.get_indexer(keys.categories), -1)[keys.codes]


def repeated_key(keys: pd.Categorical) -> str | None:
    """A key that several rows have, as a message shows it."""
    counts = np.bincount(keys.codes[keys.codes >= 0], minlength=1)
    return _shown(keys.categories[counts.argmax()]) if counts.max() > 1 else None


def check_matches(ours: pd.Categorical, theirs: pd.Categorical, name: str, parent: str) -> None:
    """Refuse keys that never match, or that differ only by the leading zeros of one table."""
    left, right = (keys.remove_unused_categories().categories for keys in (ours, theirs))
    if not len(left) or not len(right):
        raise TableError(f"The key is empty in every row of {name if len(left) else parent}.")
    alone, others = left[~left.isin(right)], right[~right.isin(left)]
    if len(alone) and len(others):
        bare, bare_others = (pd.Index([key.lstrip("0") for key in k]) for k in (alone, others))
        if (padded := bare.isin(bare_others)).any():
            ours_as = alone[padded][0]
            theirs_as = others[bare_others == ours_as.lstrip("0")][0]
            raise TableError(
                f"The keys are of differing types: {_shown(ours_as)} in {parent} is "
                f"{_shown(theirs_as)} in {name}. One table has lost its leading zeros, as happens "
                "when codes are stored as numbers. Write them alike."
            )
    examples = f"{_kind(left)} in {parent}, and {_kind(right)} in {name}"
    share = 1 - len(alone) / len(left), 1 - len(others) / len(right)
    if max(share) == 0:
        raise TableError(
            f"No key of {parent} matches one of {name}. The keys are {examples}. Check the "
            "columns that on= names, and that both tables write them alike."
        )
    if max(share) < _FEW_MATCHES:
        warn(f"Only {percent(share[0])} of the keys of {parent} match. They are {examples}.")


def check_types(ours: Sequence[pd.Series], theirs: Sequence[pd.Series], name: str) -> None:
    """Point out a key that one table stores as numbers and the other as text."""
    for left, right in zip(ours, theirs, strict=True):
        if (left.dtype.kind in "iuf") != (right.dtype.kind in "iuf"):
            warn(
                f"The key {right.name!r} of {name} is of differing types: numbers in one table "
                "and text in the other. The keys are matched by their digits."
            )


def _as_text(column: pd.Series) -> pa.DictionaryArray:
    # The work is done once for each distinct value.
    found = to_arrow(column)
    found = (found.cast(pa.string()) if found.type == pa.null() else found).dictionary_encode()
    values = found.dictionary
    if pa.types.is_integer(values.type) or pa.types.is_string(values.type):
        text = values.cast(pa.string())
    else:
        text = pa.array(map(spell, values.to_pylist()), pa.string())
    text = pc.replace_substring_regex(pc.utf8_trim_whitespace(text), _NEEDLESS_ENDING, r"\1\2")
    gaps = pc.is_in(text, pa.array(sorted(CATEGORY_GAPS)))
    return pc.if_else(gaps, None, text).dictionary_encode().take(found.indices)


def _shown(key: str) -> str:
    return repr(key.replace(_SEPARATOR, ", ")[:60])


def _kind(keys: pd.Index) -> str:
    numbers = all(key.removeprefix("-").isdigit() for key in keys[:100])
    return f"{'numbers' if numbers else 'text'} such as {_shown(keys[0])}"
