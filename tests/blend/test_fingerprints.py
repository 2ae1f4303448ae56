"""Training rows are recognised, and rows that repeat by nature are not taken for them."""

import numpy as np
import pandas as pd

import prudent
from prudent.data import Dataset


def rows(seed, values):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.integers(values, size=300) / 3, "c": rng.choice(["a", "b"], 300)})
    return X, rng.choice(["no", "yes"], 300)


def test_training_rows_are_recognised_after_a_trip_through_files(tmp_path):
    (X, y), (fresh, outcomes) = rows(0, 10**6), rows(1, 10**6)
    prudent.save(prudent.Classifier(members=["linear"]).fit(X, y), tmp_path / "model")
    model = prudent.load(tmp_path / "model")
    pd.concat([X[:40], fresh]).to_csv(tmp_path / "mixed.csv", index=False)
    mixed = Dataset.of(prudent.read_table(tmp_path / "mixed.csv"), np.r_[y[:40], outcomes])
    found = model.fingerprints_.matches(model.schema_, mixed)
    assert found[:40].all()
    assert found[40:].sum() <= 2
    assert model.fingerprints_.overlap(found.sum(), len(found))


def test_a_coarse_table_repeats_without_overlapping():
    model = prudent.Classifier(members=["linear"]).fit(*rows(0, 100))
    found = model.fingerprints_.matches(model.schema_, Dataset.of(*rows(1, 100)))
    assert abs(found.mean() - model.fingerprints_.repeat_rate) < 0.1
    assert not model.fingerprints_.overlap(found.sum(), len(found))
    assert model.fingerprints_.overlap(300, 300)
