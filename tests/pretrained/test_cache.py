import os

import numpy as np

from prudent.pretrained import cache


def test_a_full_cache_evicts_its_oldest_vectors(tmp_path, monkeypatch):
    monkeypatch.setenv(cache.CACHE, str(tmp_path))
    monkeypatch.setattr(cache, "MAX_BYTES", 2**18)
    monkeypatch.setattr(cache, "_MAX_RECENT", 5)
    keys = [str(number).encode() for number in range(600)]
    for start in range(0, len(keys), 10):
        cache.write({key: np.full(384, int(key)) for key in keys[start : start + 10]}, keys)
    found = cache.read(keys, 384)
    assert 100 < len(found) < 170
    assert set(found) == set(keys[-len(found) :])
    assert all((vector == int(key)).all() for key, vector in found.items())
    assert (tmp_path / "vectors.sqlite").stat().st_size < 1.25 * cache.MAX_BYTES


def test_only_lasting_vectors_reach_the_disk_and_only_their_owner_reads_them(tmp_path, monkeypatch):
    monkeypatch.setenv(cache.CACHE, str(tmp_path))
    monkeypatch.setattr(cache, "_recent", {})
    cache.write({b"request": np.ones(3)}, lasting=())
    assert set(cache.read([b"request", b"row"], 3)) == {b"request"}
    assert not list(tmp_path.iterdir())
    cache.write({b"request": np.ones(3), b"row": np.ones(3)}, lasting={b"row"})
    cache._recent.clear()
    assert set(cache.read([b"request", b"row"], 3)) == {b"row"}
    if os.name == "posix":
        assert (tmp_path / "vectors.sqlite").stat().st_mode & 0o777 == 0o600
