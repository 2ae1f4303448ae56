"""The zip itself: `model.json`, the arrays, and a checksum over both."""

import hashlib
import io
import json
import math
import tokenize
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from prudent import __version__
from prudent.errors import ModelFileError
from prudent.storage.migrations import FORMAT, migrate

MAX_UNPACKED_BYTES = 4 * 2**30
MAX_JSON_BYTES = 128 * 2**20
MANIFEST, CHECKSUM = "model.json", "sha256.txt"
ELEMENT_TYPES = {"b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8"}

Arrays = dict[str, np.ndarray[Any, Any]]

# What the zip, JSON and array-header readers raise on bytes that make no sense.
_GARBLED = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, OverflowError),
    *(ValueError, TypeError, SyntaxError, tokenize.TokenError),
)


def write_archive(path: Path, node: Any, arrays: Arrays) -> None:
    manifest = {"format": FORMAT, "prudent": __version__, "model": node}
    entries = {MANIFEST: json.dumps(manifest, allow_nan=False, separators=(",", ":")).encode()}
    for name, array in arrays.items():
        buffer = io.BytesIO()
        npy.write_array(buffer, array, version=(1, 0), allow_pickle=False)
        entries[name] = buffer.getvalue()
    entries[CHECKSUM] = _checksum(entries)
    _check_size({name: len(data) for name, data in entries.items()}, "The model")
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in entries.items():
            # A bare ZipInfo has a fixed date, so the same model gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)


def read_archive(path: Path) -> tuple[Any, Arrays]:
    """The model's node, in the present format, and its arrays."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise ModelFileError(f"Cannot read the model {path}: {error.strerror}.") from error
    with file:
        if file.read(2) != b"PK":
            raise _not_a_model(path)
        try:
            with zipfile.ZipFile(file) as archive:
                return _unpack(archive, path)
        except ModelFileError:
            raise
        except _GARBLED as error:
            raise damaged(path, "it is cut short or garbled") from error


def damaged(path: Path, reason: object) -> ModelFileError:
    return ModelFileError(f"{path} is damaged: {reason}. Copy it afresh, or fit the model again.")


def _not_a_model(path: Path) -> ModelFileError:
    return ModelFileError(f"{path} is not a model file. Give one that `prudent fit` wrote.")


def _unpack(archive: zipfile.ZipFile, path: Path) -> tuple[Any, Arrays]:
    listing = {entry.filename: entry for entry in archive.infolist()}
    if MANIFEST not in listing:
        raise _not_a_model(path)
    _check_size({name: entry.file_size for name, entry in listing.items()}, str(path))
    entries = {MANIFEST: _read(archive, listing.pop(MANIFEST))}
    manifest = json.loads(entries[MANIFEST])
    # The format comes before the checksum, which a later format may work out differently.
    match manifest:
        case {"format": int(number)} if number > FORMAT:
            raise ModelFileError(
                f"{path} was written by a newer prudent: its format is {number}, and this release "
                f"reads up to {FORMAT}. Upgrade prudent to load it."
            )
        case {"format": int(number), "model": node} if number > 0:
            entries |= {name: _read(archive, entry) for name, entry in listing.items()}
        case _:
            raise _not_a_model(path)
    if entries.pop(CHECKSUM, None) != _checksum(entries):
        raise damaged(path, "it was altered after it was saved, so its checksum does not match")
    del entries[MANIFEST]
    migrate(node, number)
    return node, {name: _array(entries.pop(name)) for name in list(entries)}


def _read(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("only deflate can be held to a stated size")
    with archive.open(entry) as stream:
        # With no size given, zipfile unpacks everything before it cuts to the stated size.
        return stream.read(entry.file_size)


def _check_size(sizes: Mapping[str, int], subject: str) -> None:
    for part, size, limit in (
        ("", sum(sizes.values()), MAX_UNPACKED_BYTES),
        (f" of {MANIFEST}", sizes[MANIFEST], MAX_JSON_BYTES),
    ):
        if size > limit:
            raise ModelFileError(
                f"{subject} unpacks to {size // 2**20:,} MiB{part}, over the limit of "
                f"{limit // 2**20:,} MiB. Fit a smaller model, with fewer rows or members."
            )


def _checksum(entries: Mapping[str, bytes]) -> bytes:
    digest = hashlib.sha256()
    for name in sorted(entries):
        digest.update(f"{name}\n{len(entries[name])}\n".encode())
        digest.update(entries[name])
    return digest.hexdigest().encode()


def _array(data: bytes) -> np.ndarray[Any, Any]:
    """Unlike `np.load`, allocates nothing on the header's word alone."""
    stream = io.BytesIO(data)
    if npy.read_magic(stream) != (1, 0):
        raise ValueError("unknown array format")
    shape, by_columns, dtype = npy.read_array_header_1_0(stream)
    if dtype.str[1:] not in ELEMENT_TYPES:
        raise ValueError("not an array of numbers")
    flat = np.frombuffer(data, dtype, offset=stream.tell())
    if math.prod(shape) != flat.size:
        raise ValueError("the array's header does not match its size")
    return flat.reshape(shape, order="F" if by_columns else "C").astype(dtype.newbyteorder("="))
