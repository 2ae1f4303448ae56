"""Format 1 held text that a table stored as bytes under levels such as b'Paris'."""

import ast
import re
from typing import Any

from prudent.tables.words import spell

_BYTES = re.compile(r"""b(['"])(?:(?!\1)[ -\[\]-~]|\\[\\'tnr]|\\x[0-9a-f]{2})*\1""")


def decode_levels(node: dict[str, Any]) -> None:
    match node:
        case {"kind": "Column", "state": {"levels": {"tuple": [*levels]} as held}}:
            if all(isinstance(level, str) and _BYTES.fullmatch(level) for level in levels):
                decoded = [spell(ast.literal_eval(level)) for level in levels]
                if len(set(decoded)) == len(levels):
                    held["tuple"] = decoded
