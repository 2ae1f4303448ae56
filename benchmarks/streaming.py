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
from multiprocessing import get_context
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples"


def measured(work, *arguments):
    """The seconds that the work takes, and the peak memory in megabytes of its whole process."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(_measure, work, *arguments).result()


def _measure(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return time.perf_counter() - start, peak / (1e6 if sys.platform == "darwin" else 1e3)


def prepare(folder, sizes, member):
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
    rng = np.random.default_rng(0)
    schema = pa.Schema.from_pandas(table, preserve_index=False)
    for rows in sizes:
        with (
            pyarrow.parquet.ParquetWriter(folder / f"{rows}.parquet", schema) as parquet,
            pyarrow.csv.CSVWriter(folder / f"{rows}.csv", schema) as csv,
        ):
            for start in range(0, rows, 500_000):
                part = table.sample(min(500_000, rows - start), replace=True, random_state=rng)
                part["Amount"] += rng.integers(0, 100, len(part))
                for writer in (parquet, csv):
                    writer.write_table(pa.Table.from_pandas(part, schema))


def score(command, path):
    import prudent
    from prudent.workflows import streaming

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
    parser.add_argument("--formats", nargs="+", default=["parquet", "csv"])
    parser.add_argument("--commands", nargs="+", default=["predict", "decide", "evaluate"])
    options = parser.parse_args()
    sizes = [int(options.scale * rows) for rows in (1e6, 1e7)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        measured(prepare, folder, sizes, options.member)
        for ending in options.formats:
            for command in options.commands:
                short, long = (measured(score, command, folder / f"{n}.{ending}") for n in sizes)
                print(
                    f"{command} {ending}: {sizes[0]:,} rows {short[0]:.1f} s, {short[1]:.0f} MB; "
                    f"{sizes[1]:,} rows {long[0]:.1f} s, {long[1]:.0f} MB (target under 1000); "
                    f"{long[0] / short[0]:.1f}× the time for 10× the rows",
                    flush=True,
                )
                if (command, ending) == ("predict", "csv"):
                    peer, _ = measured(with_pandas, folder / f"{sizes[0]}.csv")
                    print(f"  pandas in chunks: {peer:.1f} s, {peer / short[0]:.1f}× as long")


if __name__ == "__main__":
    main()
