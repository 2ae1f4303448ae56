"""Cells that are the paths of pictures, and the pictures that they name."""

import hashlib
import io
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from prudent.errors import TableError
from prudent.numerics.arrays import Floats, Labels
from prudent.tables.words import CATEGORY_GAPS, GAPS, distinct, per_row

FOLDER = "prudent.folder"
"""The key in a frame's `attrs` under which `read_table` leaves the folder of the table's file."""

ENDINGS = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".avif", ".heic")
MAX_PIXELS, MAX_BYTES = 64_000_000, 2**28

# Pillow hands some other formats, such as PostScript, to outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "AVIF")
_SAMPLE_CELLS, _SAMPLE_SIDE = 200, 256
_NOT_HOT = 0.999  # A few hot pixels must not darken all the others.
MISSING, BROKEN, ENORMOUS = "missing picture", "unreadable picture", "oversized picture"


class PictureError(TableError):
    """A picture cannot be used. The message is the reason that `status` gives."""


def names_pictures(values: Sequence[Any] | Labels) -> bool:
    """Whether most of these values, gaps aside, are the paths of pictures."""
    if getattr(values, "dtype", np.dtype(object)).kind not in "OU":
        return False
    some = np.asarray(values[:: 1 + len(values) // _SAMPLE_CELLS], dtype=object)
    # One search rules out nearly every column, of which there may be thousands.
    joined = " ".join(map(str, some)).lower()
    if not any(ending in joined for ending in ENDINGS):
        return False
    cells = [cell for each in some if (cell := str(each).strip().lower()) not in GAPS]
    return 2 * sum(cell.endswith(ENDINGS) for cell in cells) > len(cells)


def picture_paths(cells: pd.Series, gap: str | None) -> Labels:
    """The paths, made absolute from the table's folder or else from the working one."""
    folder = cells.attrs.get(FOLDER) or Path.cwd()
    codes, values = distinct(cells)
    written = (str(value).strip() for value in values)
    # A table from Windows has backslashes, and Windows takes forward ones too.
    paths = [
        gap if path in CATEGORY_GAPS else str(Path(folder, os.path.expanduser(path)))  # noqa: PTH111
        for path in (each.replace("\\", "/") for each in written)
    ]
    return per_row(np.array(paths, dtype=object), codes, gap)


def picture_bytes(path: str) -> bytes:
    file = Path(path)
    try:
        if not file.is_file():  # A pipe or a device might never end.
            raise PictureError(MISSING)
        if file.stat().st_size > MAX_BYTES:
            raise PictureError(ENORMOUS)
        return file.read_bytes()
    except OSError as error:
        raise PictureError(BROKEN) from error


def content_keys(paths: Labels) -> Labels:
    """A digest of each picture's file or, where that cannot be read, its path."""

    def key(path: str) -> str:
        try:
            return hashlib.sha256(picture_bytes(path)).hexdigest()
        except PictureError:
            return path

    codes, values = distinct(paths)
    return np.array([key(path) for path in values], dtype=object)[codes]


def open_picture(path: str, side: int, *, square: bool = False, white: float | None = None) -> Any:
    """The picture upright, in RGB and on white, resized to fit a square or to fill it.

    `white` is the brightest value of a picture that has more than 8 bits, as `white_level` gives.
    """
    from PIL import Image, ImageOps

    with _opened(path, side) as file:
        picture = _in_colour(ImageOps.exif_transpose(file), white)
    if square:
        return picture.resize((side, side), Image.Resampling.BICUBIC)
    picture.thumbnail((side, side))
    return picture


def white_level(paths: Labels) -> float | None:
    """One scale for a column's pictures of more than 8 bits: the range that they really fill."""
    tops: list[float] = []
    for path in paths[:: 1 + len(paths) // _SAMPLE_CELLS]:
        with suppress(PictureError), _opened(path, _SAMPLE_SIDE) as file:
            if _is_deep(file):
                tops.append(float(np.quantile(_values(file), _NOT_HOT)))
    return float(2 ** np.ceil(np.log2(max(*tops, 1.0)))) if tops else None


@contextmanager
def _opened(path: str, side: int) -> Iterator[Any]:
    from PIL import Image

    content = io.BytesIO(picture_bytes(path))
    Image.init()
    formats = [name for name in _FORMATS if name in Image.OPEN]
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(content, formats=formats) as file:
            file.draft(None, (2 * side, 2 * side))  # A large JPEG is decoded at a smaller scale.
            if file.width * file.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield file
    except Image.DecompressionBombError as error:
        raise PictureError(ENORMOUS) from error
    except Exception as error:  # Pillow's decoders raise errors of many kinds
        raise PictureError(BROKEN) from error


def _is_deep(picture: Any) -> bool:
    return bool(picture.mode.startswith(("I", "F")))


def _values(picture: Any) -> Floats:
    return np.nan_to_num(np.asarray(picture, dtype=np.float32))


def _in_colour(picture: Any, white: float | None) -> Any:
    from PIL import Image

    if _is_deep(picture):
        # Pillow would clip these at 255. A picture by itself is scaled by the bits that it fills.
        values = _values(picture)
        bright = np.quantile(values, _NOT_HOT)
        top = white or next((top for top in (1, 255, 4095, 65535) if bright <= top), bright)
        picture = Image.fromarray((values.clip(0, top) * (255 / top)).round().astype(np.uint8))
    if picture.has_transparency_data:
        paper = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(paper, picture.convert("RGBA"))
    return picture.convert("RGB")
