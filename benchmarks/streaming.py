"""Scores a long file in batches, against pandas doing the same a chunk at a time.

Each run has a process of its own, so that its peak memory is its own. The files are resampled
from examples/credit.csv, with noise in the amounts so that few rows tie.
"""

import argparse
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples"
RUNS = ["predict:csv", "decide:parquet", "evaluate:parquet"]


def measured(work, *arguments):
    """The seconds that the work takes, and the peak memory in megabytes of its whole process."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(_measure, work, *arguments).result()


def _measure(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return time.perf_counter() - start, peak / (1e6 if sys.platform == "darwin" else 1e3)


def prepare(folder, sizes, endings, member):
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.parquet

    import prudent

    table = prudent.read_table(EXAMPLES / "credit.csv")
    model = prudent.Classifier(members=None if member == "all" else [member])
    model.fit(table.drop(columns="Status"), table["Status"])
    costs = prudent.Costs.from_file(EXAMPLES / "credit.toml")
    prudent.save(prudent.Policy(model, costs), folder / "policy.prudent")
    rng, cells = np.random.default_rng(0), pa.Table.from_pandas(table)
    writers = {"parquet": pyarrow.parquet.ParquetWriter, "csv": pyarrow.csv.CSVWriter}
    for rows, ending in product(sizes, sorted(endings)):
        with writers[ending](folder / f"{rows}.{ending}", cells.schema) as writer:
            for start in range(0, rows, 500_000):
                part = cells.take(rng.integers(len(cells), size=min(500_000, rows - start)))
                amounts = part["Amount"].to_numpy() + rng.integers(100, size=len(part))
                place = part.schema.get_field_index("Amount")
                writer.write_table(part.set_column(place, "Amount", pa.array(amounts)))


def score(command, path):
    import prudent
    from prudent import streaming

    policy, output = prudent.load(path.with_name("policy.prudent")), path.with_stem("out")
    if command == "predict":
        streaming.predict_file(policy, path, output)
    elif command == "decide":
        tally = streaming.decide_file(policy, path, output)
        assert tally.actions["review"] <= tally.rows // 10
    else:
        streaming.evaluate_file(policy, path, "Status")


def with_pandas(path):
    import pandas as pd

    import prudent
    from prudent.decisions import prediction_table

    model = prudent.load(path.with_name("policy.prudent")).model
    with path.with_stem("out").open("w") as output:
        for number, chunk in enumerate(pd.read_csv(path, chunksize=65_536)):
            results = prediction_table(model.predict_dist(chunk)).set_axis(chunk.index)
            chunk.join(results).to_csv(output, header=not number, index=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="1 is 1 and 10 million rows")
    parser.add_argument("--member", default="linear", help="a member's name, or all")
    parser.add_argument("--runs", nargs="+", default=RUNS, metavar="COMMAND:FORMAT")
    options = parser.parse_args()
    sizes = [int(options.scale * rows) for rows in (1e6, 1e7)]
    runs = [run.split(":") for run in options.runs]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        measured(prepare, folder, sizes, {ending for _, ending in runs}, options.member)
        for command, ending in runs:
            paths = [folder / f"{rows}.{ending}" for rows in sizes]
            (short, _), (long, memory) = (measured(score, command, path) for path in paths)
            print(
                f"{command}, {ending}: {sizes[0]:,} rows in {short:.1f} s, {sizes[1]:,} in "
                f"{long:.1f} s: {long / short:.1f}× the time (target: about 10), "
                f"{memory:.0f} MB (target: under 1000)",
                flush=True,
            )
            if (command, ending) == ("predict", "csv"):
                peer, _ = measured(with_pandas, paths[0])
                print(f"  pandas in chunks, {sizes[0]:,} rows: {peer / short:.1f}× as long")


if __name__ == "__main__":
    main()
