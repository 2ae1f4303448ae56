"""Reads a folder of pictures, with a subfolder for each class, as a table."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from prudent.tables.formats.in_memory import InMemory
from prudent.tables.pictures import ENDINGS


class PictureFolder(InMemory):
    """Each picture's path within the folder, and its label: the subfolder that it is under.

    A picture at the top has no label. Hidden files and folders are skipped.
    """

    def __init__(self, folder: Path) -> None:
        paths = sorted(_pictures(folder))
        cells = [("/".join(parts), parts[0] if parts[1:] else None) for parts in paths]
        super().__init__(pd.DataFrame(cells, columns=["picture", "label"], dtype=object))


def holds_pictures(folder: Path) -> bool:
    """Whether a folder is one of pictures, and not of Parquet files with a picture beside them."""
    return any(_pictures(folder)) and not any(folder.rglob("*.parquet"))


def _pictures(folder: Path) -> Iterator[tuple[str, ...]]:
    # A class's folder may be a link, which a recursive search would not follow.
    for path in (found for top in folder.iterdir() for found in (top, *top.rglob("*"))):
        parts = path.relative_to(folder).parts
        hidden = any(part.startswith((".", "__MACOSX")) for part in parts)
        if path.suffix.lower() in ENDINGS and not hidden and not path.is_dir():
            yield parts
