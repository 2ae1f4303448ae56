"""Lifts the types of columns, and pretrained encoders."""

import ast
import re
from typing import Any

from prudent.tables.words import spell

_DEFAULT_TOKENS = {
    "sentence-transformers/all-MiniLM-L6-v2": 256,
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": 128,
}
_BYTES = re.compile(r"""b(['"])(?:(?!\1)[ -\[\]-~]|\\[\\'tnr]|\\x[0-9a-f]{2})*\1""")


def decode_levels(node: dict[str, Any]) -> None:
    """Format 1 held text that a table stored as bytes under levels such as b'Paris'."""
    match node:
        case {"kind": "Column", "state": {"levels": {"tuple": [*levels]} as held}}:
            if all(isinstance(level, str) and _BYTES.fullmatch(level) for level in levels):
                decoded = [spell(ast.literal_eval(level)) for level in levels]
                if len(set(decoded)) == len(levels):
                    held["tuple"] = decoded


def state_default_encoders(node: dict[str, Any]) -> None:
    """Format 2 left the limit on tokens to the encoder's folder, which a copy may not state."""
    match node:
        case {"kind": "Pretrained", "state": {"name": str(name)} as state}:
            if name in _DEFAULT_TOKENS:
                state["text"] = {"kind": "TextSettings", "state": {"tokens": _DEFAULT_TOKENS[name]}}


def keep_durations_in_seconds(node: dict[str, Any]) -> None:
    """Format 2 counted durations in seconds, and did not say which columns held them."""
    if node["kind"] == "Column" and node["state"].get("kind") == "number":
        node["state"]["seconds"] = True


STEPS = {1: [decode_levels], 2: [state_default_encoders, keep_durations_in_seconds]}
