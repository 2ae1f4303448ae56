import numpy as np

from prudent.pretrained import cache


def test_a_full_cache_evicts_its_oldest_vectors(tmp_path, monkeypatch):
    monkeypatch.setenv(cache.CACHE, str(tmp_path))
    monkeypatch.setattr(cache, "MAX_BYTES", 2**18)
    keys = [str(number).encode() for number in range(600)]
    for start in range(0, len(keys), 10):
        cache.write({key: np.full(384, int(key)) for key in keys[start : start + 10]})
    found = cache.read(keys, 384)
    assert 100 < len(found) < 170
    assert set(found) == set(keys[-len(found) :])
    assert all((vector == int(key)).all() for key, vector in found.items())
    assert (tmp_path / "vectors.sqlite").stat().st_size < 1.25 * cache.MAX_BYTES
