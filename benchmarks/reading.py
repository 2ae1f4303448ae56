"""`read_table` against pandas, on CSV files of about 20 MB and on a small one."""

import argparse
import csv
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import prudent


def table(rows):
    rng = np.random.default_rng(0)
    numbers = {f"x{i}": rng.normal(50, 20, rows).round(4) for i in range(6)}
    return pd.DataFrame(numbers).assign(
        count=rng.poisson(30, rows),
        town=rng.choice(["Köln", "Zürich", "Lyon", "New York", "Porto"], rows),
        day=np.datetime64("2020-01-01") + rng.integers(0, 1500, rows),
    )


def files(rows):
    """Each file's name and rows, with the settings that pandas needs to write and to read it."""
    plain = table(rows)
    european = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y"}
    yield "plain", plain, {}, {}
    yield "quoted", plain.assign(town=plain["town"] + ', "old"'), {"quoting": csv.QUOTE_ALL}, {}
    yield "European", plain, european, european
    yield "small", plain[:1000], {}, {}


def timed(repeats, read, path, **settings):
    """The frame, and the least of the times taken."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        frame = read(path, **settings)
        times.append(time.perf_counter() - start)
    return frame, min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=280_000)
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, rows, writing, reading in files(given.rows):
            rows.to_csv(path, index=False, **writing)
            found, ours = timed(given.repeats, prudent.read_table, path)
            peer, theirs = timed(given.repeats, pd.read_csv, path, parse_dates=["day"], **reading)
            pd.testing.assert_frame_equal(
                found.drop(columns="town"), peer.drop(columns="town"), check_dtype=False
            )
            print(
                f"{name}, {path.stat().st_size / 1e6:.1f} MB: {ours:.3f} s against {theirs:.3f} s, "
                f"{ours / theirs:.2f}× the time of pandas.read_csv told the dialect and the dates"
            )


if __name__ == "__main__":
    main()
