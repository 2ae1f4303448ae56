"""The `encoders` argument: which columns a pretrained encoder reads, and notes on the others."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from prudent.errors import PrudentError, TableError, suggest
from prudent.features.coded import Coded
from prudent.pretrained.encoder import Pretrained
from prudent.tables import Column, Schema
from prudent.tables.frames import match_column
from prudent.tables.pictures import ENDINGS, names_pictures
from prudent.tables.words import distinct

# With this many rows for each class, an encoder adds little to the n-grams.
_ROWS_TO_DO_WITHOUT = 5000


def parse_encode(entries: list[str], names: list[str]) -> dict[str, str]:
    """`encoders`, from the command line's COL or COL=MODEL. Either part may hold an = itself."""
    parsed: dict[str, str] = {}
    for entry in entries:
        splits = [(entry[:at], entry[at + 1 :]) for at, sign in enumerate(entry) if sign == "="]
        splits.append((entry, "auto"))
        name, model = next((pair for pair in splits if match_column(pair[0], names)), splits[0])
        if parsed.setdefault(name, model) != model:
            raise PrudentError(f"--encode gives {name!r} two encoders. Keep one.")
    return parsed


def with_encoders(encoders: Any, frame: pd.DataFrame) -> tuple[Schema, dict[str, Pretrained]]:
    """The frame's schema, in which the columns to encode are text or pictures; their encoders."""
    asked = checked_encoders(encoders, list(frame.columns))
    others = frame.drop(columns=list(asked)) if asked else frame
    columns = {each.name: each for each in Schema.learn(others).columns}
    for name, column in columns.items():
        # The words of a path may name its class, as those of a new picture will not.
        if column.kind == "text" and names_pictures(distinct(frame[name])[1]):
            columns[name] = Schema.learn(frame[[name]].astype("category")).columns[0]
    found = {}
    for name, model in asked.items():
        if frame[name].dtype.kind in "iufbmM":
            raise TableError(f"Column {name!r} holds no text and no paths of pictures to encode.")
        column = Column(name, "text")
        column = columns[name] = replace(column, picture=names_pictures(distinct(frame[name])[1]))
        if not (cells := column.array(frame[name])).any():
            raise TableError(f"Column {name!r} is empty, so there is nothing to encode.")
        try:
            found[name] = Pretrained.named(model, "picture" if column.picture else "text", cells)
        except PrudentError as error:
            if column.picture:
                raise
            hint = f"Column {name!r} is taken as text, as its cells do not end like {ENDINGS[0]}."
            raise PrudentError(f"{error} {hint}") from error
    return Schema(tuple(columns[name] for name in frame.columns)), found


def encoding_notes(
    schema: Schema, pretrained: Mapping[str, Pretrained], rows_per_class: float
) -> Iterator[str]:
    for column in schema.columns:
        name = column.name
        remedy = f"--encode {name} (encoders= in Python), which downloads a pretrained encoder"
        if name in pretrained:
            yield f"Column {name!r} is encoded by {pretrained[name]}."
        elif column.kind == "text" and rows_per_class < _ROWS_TO_DO_WITHOUT:
            yield f"Column {name!r} is read as n-grams. It would likely help to give {remedy}."
        elif column.kind == "category" and column.levels and names_pictures(column.levels):
            yield f"Column {name!r} names pictures, left unopened. To use them, give {remedy}."


def fault_warnings(coded: Coded, frame: pd.DataFrame) -> Iterator[str]:
    for name, faults in coded.faults.items():
        if len(rows := np.flatnonzero((faults != "") & frame[name].notna().to_numpy())):
            yield (
                f"Pictures in {name!r} that could not be used: {len(rows):,} of {len(faults):,}, "
                f"such as {frame[name].iloc[rows[0]]} ({faults[rows[0]]}). Their rows were learnt "
                "from without them."
            )


def checked_encoders(encoders: Any, names: list[str]) -> dict[str, str]:
    if encoders is None:
        return {}
    if not isinstance(encoders, Mapping) or not all(
        isinstance(model, str | os.PathLike) and str(model) for model in encoders.values()
    ):
        raise PrudentError(
            'encoders gives each column "auto", a name on the Hugging Face hub or a folder, as in '
            f'{{"message": "auto"}}, not {encoders!r}.'
        )
    asked = {}
    for key, model in encoders.items():
        if (name := match_column(str(key), names)) is None:
            raise PrudentError(
                f"encoders names {key!r}, which is not among the columns to predict from. "
                + (suggest(key, names) if names else "Give a frame, with named columns.")
            )
        asked[name] = str(model)
    return asked
