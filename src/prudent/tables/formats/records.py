"""Reads JSON Lines: one object for each row."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pandas as pd

from prudent.errors import TableError
from prudent.tables.formats.text import TextFile


class JsonLines:
    """Values keep the types that JSON gives them, and a key that a row lacks is a gap."""

    separator = None

    def __init__(self, file: TextFile) -> None:
        self.file = file
        keys: dict[str, Any] = {}
        self.rows = 0
        for _, record in self._records():  # a key may first appear on the last line
            keys.update(record)
            self.rows += 1
        if not keys:
            raise TableError(f"{file.name} is empty. It needs a JSON object on each line.")
        self.headers = list(keys)

    def chunks(self, rows: int) -> Iterator[pd.DataFrame]:
        records = self._records()
        while chunk := dict(islice(records, rows)):
            index = pd.Index(list(chunk), name="line")
            yield pd.DataFrame(list(chunk.values()), index, self.headers, dtype=object)

    def _records(self) -> Iterator[tuple[int, dict[str, Any]]]:
        with self.file.open() as text:
            for number, line in enumerate(text, 1):
                if line.strip():
                    yield number, self._parse(line, number)

    def _parse(self, line: str, number: int) -> dict[str, Any]:
        start = 0
        try:
            record = json.loads(line)
            if "\\ud" in line.lower():  # half of a surrogate pair is no character
                json.dumps(record, ensure_ascii=False).encode()
        except (ValueError, RecursionError) as error:
            record = None
            if isinstance(error, json.JSONDecodeError):
                start = max(0, error.pos - 40)
        if not isinstance(record, dict):
            raise TableError(
                f"{self.file.name}, line {number} is not a whole JSON object: "
                f"{line[start:].strip()[:60]!r}. JSON Lines has one object on each line, with no "
                "commas between them, no [ ] around them and nothing else."
            )
        return record
