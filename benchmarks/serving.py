"""The rate of one-row /decide requests on the credit model, and the server's memory over them.

    python benchmarks/serving.py [--requests 100000] [--clients 32] [--model FILE]

The server logs every decision, and shares the machine with the clients. Its /health route, timed
alike, shows what FastAPI and uvicorn cost alone. First, the new credit rows are decided one at a
time, to show what pricing the review slots saves.
"""

import argparse
import csv
import http.client
import json
import re
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil

import prudent

EXAMPLES = Path(__file__).parents[1] / "examples"
PRUDENT = [sys.executable, "-m", "prudent"]
STAGES = 10


def credit_rows():
    with (EXAMPLES / "credit-new.csv").open() as file:
        return [
            {name: int(text) if text.isdigit() else text or None for name, text in row.items()}
            for row in csv.DictReader(file)
        ]


def load(port, path, rows, numbers, clients):
    """Requests a second, and each request's seconds, from clients that keep their connections."""

    def client(own):
        times = []
        with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            for number in own:
                start = time.perf_counter()
                body = rows and json.dumps({"rows": [rows[number % len(rows)]], "key": str(number)})
                connection.request("POST" if rows else "GET", path, body and body.encode())
                response = connection.getresponse()
                reply = response.read()
                assert response.status == 200, reply
                times.append(time.perf_counter() - start)
        return times

    start = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        times = np.concatenate(
            list(pool.map(client, [numbers[n::clients] for n in range(clients)]))
        )
    return len(numbers) / (time.perf_counter() - start), times


def measure(port, server, requests, clients):
    rows, sent = credit_rows(), 0

    def stage(count, clients):
        nonlocal sent
        before = sum(server.cpu_times()[:2])
        rate, times = load(port, "/decide", rows, range(sent, sent := sent + count), clients)
        cpu = (sum(server.cpu_times()[:2]) - before) / count
        bare, _ = load(port, "/health", None, range(min(count, 500)), clients)
        median, slow = 1000 * np.quantile(times, [0.5, 0.99])
        print(
            f"{sent:>8,} {clients:>7} {rate:>8.0f} {rate / bare:>9.2f} {median:>9.1f} {slow:>7.1f} "
            f"{1000 * cpu:>7.2f} {server.memory_info().rss / 2**20:>7.1f}"
        )

    print("requests clients a second of /health median ms  99% ms  CPU ms      MB")
    for few in 1, 4:
        stage(min(requests // STAGES, 1000), few)
    for _ in range(STAGES):
        stage(requests // STAGES, clients)


def compare_limits(model, folder):
    policy, rows = prudent.load(model), prudent.read_table(EXAMPLES / "credit-new.csv")
    counted = policy.with_costs(policy.costs.with_limits(policy.costs.limits(len(rows))))
    ways = {
        "max_share, priced": (policy, {}),
        "max_count, priced": (counted, {"period": "1w", "expect": len(rows)}),
        "max_count, in order of arrival": (counted, {}),
    }
    print(f"{policy.decide(rows)['expected_cost'].mean():6.1f} expected cost a row: as one file")
    for number, (name, (limited, options)) in enumerate(ways.items()):
        with warnings.catch_warnings(action="ignore"):
            service = prudent.server.Service(limited, log=f"{folder}/{number}.sqlite", **options)
        with service:
            replies = service.answer([("decide", {"rows": [row]}) for row in credit_rows()])
        print(f"{np.mean([reply['rows'][0]['expected_cost'] for reply in replies]):6.1f} {name}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=100_000)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--model", help="the credit model, if it has been fitted already")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        model = options.model or f"{folder}/credit.prudent"
        if not options.model:
            fit = ["fit", EXAMPLES / "credit.csv", "--target", "Status", "-o", model]
            costs = ["--costs", EXAMPLES / "credit.toml"]
            subprocess.run([*PRUDENT, *fit, *costs], check=True, capture_output=True)
        compare_limits(model, folder)
        serve = [*PRUDENT, "serve", model, "--port", "0", "--log", f"{folder}/log.sqlite"]
        with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as server:
            try:
                ports = (re.search(r"http://\S+:(\d+)", line) for line in server.stderr)
                port = int(next(filter(None, ports))[1])
                measure(port, psutil.Process(server.pid), options.requests, options.clients)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
