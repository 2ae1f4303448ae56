"""Fits in passes over a Parquet file of 20 columns, and races scikit-learn on a tenth."""

import argparse
import tempfile
from pathlib import Path

from streaming import measured

COLUMNS = [f"x{i}" for i in range(20)]
TARGETS = ("number", "label")
CONTESTS = {
    "BayesianLinearRegressor": ("number", "linear_model", "BayesianRidge"),
    "LogisticClassifier": ("label", "linear_model", "LogisticRegression"),
    "GaussianClassifier": ("label", "discriminant_analysis", "QuadraticDiscriminantAnalysis"),
    "PCA": (None, "decomposition", "PCA"),
}


def prepare(path, rows):
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet

    rng = np.random.default_rng(0)
    slopes = rng.normal(size=len(COLUMNS)) / 3
    schema = pa.schema([*((name, "f8") for name in [*COLUMNS, "number"]), ("label", "i8")])
    with pyarrow.parquet.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for start in range(0, rows, 500_000):
            X = rng.normal(size=(len(COLUMNS), min(500_000, rows - start)))
            y = slopes @ X + rng.logistic(size=X.shape[1])
            writer.write_table(pa.table([*X, y, (y > 0).astype(int)], schema=schema))


def in_passes(name, target, path):
    import prudent

    unused = [other for other in TARGETS if other != target]
    model = prudent.fit_in_passes(getattr(prudent.models, name)(), path, target, ignore=unused)
    print(f"{name}: {model.notes_[-1]}", flush=True)


def in_memory(module, name, target, path):
    from importlib import import_module

    import pandas as pd

    table = pd.read_parquet(path)
    model = getattr(import_module(f"sklearn.{module}"), name)()
    model.fit(table[COLUMNS], table[target] if target else None)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="1 is 10 million rows")
    parser.add_argument("--models", nargs="+", default=list(CONTESTS), choices=list(CONTESTS))
    options = parser.parse_args()
    rows = int(options.scale * 1e7)
    with tempfile.TemporaryDirectory() as folder:
        long, short = Path(folder, "long.parquet"), Path(folder, "short.parquet")
        measured(prepare, long, rows)
        measured(prepare, short, rows // 10)
        for name in options.models:
            target, module, peer = CONTESTS[name]
            seconds, memory = measured(in_passes, name, target, long)
            print(f"  {seconds:.1f} s, {memory:.0f} MB (target: under 1000)")
            ours = measured(in_passes, name, target, short)
            theirs = measured(in_memory, module, peer, target, short)
            time, space = (own / other for own, other in zip(ours, theirs, strict=True))
            print(f"  {time:.2f}× the time and {space:.2f}× the memory of {peer} in memory")


if __name__ == "__main__":
    main()
