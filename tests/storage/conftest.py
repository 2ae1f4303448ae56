import hashlib
import json
import runpy
import zipfile
from functools import cache
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def saved_kind(tmp_path_factory):
    """The file of a small model of a kind, with its answers beside it, as a release keeps them."""
    script = runpy.run_path(str(Path(__file__).with_name("release.py")))
    folder = tmp_path_factory.mktemp("kinds")
    return cache(lambda kind: script["release"](*script["example"](kind), folder))


@pytest.fixture(scope="session")
def unpack():
    """A model file's manifest, and its other entries by name."""

    def read(path):
        with zipfile.ZipFile(path) as archive:
            entries = {name: archive.read(name) for name in archive.namelist()}
        return json.loads(entries.pop("model.json")), entries

    return read


@pytest.fixture(scope="session")
def repack():
    """Writes a model file from docs/model-file.md alone, as another program would."""

    def write(path, manifest, entries, *, sealed=True):
        text = manifest if isinstance(manifest, str) else json.dumps(manifest)
        entries = {**entries, "model.json": text.encode()}
        if sealed:
            digest = hashlib.sha256()
            for name in sorted(entries.keys() - {"sha256.txt"}):
                digest.update(f"{name}\n{len(entries[name])}\n".encode() + entries[name])
            entries["sha256.txt"] = digest.hexdigest().encode()
        with zipfile.ZipFile(path, "w") as archive:
            for name, data in entries.items():
                archive.writestr(name, data)
        return path

    return write
