"""Every socket here is on loopback and is opened by the test itself."""

import os
import socket
import time
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import count

import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster, get_task_stream
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import prudent
from prudent import streaming
from prudent.cli import main
from prudent.errors import ClusterError, TableError
from prudent.models import BayesianLinearRegressor, LogisticClassifier, RobustRegressor
from prudent.runtime.cluster import connected
from prudent.runtime.parallel import run_tasks
from prudent.runtime.progress import watched_by

pytestmark = pytest.mark.slow

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=0, **LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, 2400))
    return pd.DataFrame({"a": a, "b": b, "y": a - 2 * b + noise})


@pytest.fixture(scope="module")
def folder(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    dd.from_pandas(table, npartitions=12).to_parquet(folder, write_index=False)
    return folder


@pytest.fixture(scope="module")
def policy(table):
    model = LogisticClassifier().fit(table[["a", "b"]], np.where(table["y"] > 0, "up", "down"))
    actions = {
        "buy": {"cost": {"up": 0, "down": 1}},
        "sell": {"cost": {"up": 1, "down": 0}},
        "ask": {"cost": 0.05, "max_count": 100},
    }
    return prudent.Policy(model, prudent.Costs({"actions": actions}))


def test_passes_run_on_both_workers_and_equal_the_local_ones(client, table, folder):
    local = prudent.fit_in_passes(BayesianLinearRegressor(), folder, "y")
    for source in (folder, dd.read_parquet(folder)):
        with get_task_stream(client) as tasks, connected(client.scheduler.address):
            found = prudent.fit_in_passes(BayesianLinearRegressor(), source, "y")
        assert len({task["worker"] for task in tasks.data}) == 2
        assert_allclose(found.predict(table), local.predict(table), atol=1e-12)


def test_the_stack_sends_its_folds_to_the_workers(client, table):
    X, y = table[["a", "b"]][:200], table["y"][:200]
    local = prudent.Regressor(members=["linear", "tree"]).fit(X, y)
    with get_task_stream(client) as tasks, connected(client):
        found = prudent.Regressor(members=["linear", "tree"]).fit(X, y)
    assert len(tasks.data) > 1
    assert_allclose(found.predict(X), local.predict(X), atol=1e-9)


@pytest.mark.parametrize(("command", "least"), [("decide", 24), ("predict --total", 12)])
def test_the_command_line_takes_a_scheduler(command, least, client, policy, folder, tmp_path):
    prudent.save(policy, tmp_path / "policy.prudent")
    words = [*command.split(), str(tmp_path / "policy.prudent"), str(folder), "-o"]
    assert main([*words, str(tmp_path / "local.csv")]) == 0
    with get_task_stream(client) as tasks:
        remote = [str(tmp_path / "cluster.csv"), "--scheduler", client.scheduler.address]
        assert main([*words, *remote]) == 0
    assert len(tasks.data) >= least
    assert (tmp_path / "cluster.csv").read_text() == (tmp_path / "local.csv").read_text()


def test_a_dask_frame_is_priced_on_the_default_client(client, policy, table):
    with Client(client.scheduler.address) as default:
        with get_task_stream(default) as tasks:
            lazy = streaming.decide_partitions(policy, dd.from_pandas(table, npartitions=3))
        assert_frame_equal(lazy.compute(), policy.decide(table), check_dtype=False)
    assert any("on_one_core" in str(task["key"]) for task in tasks.data)


def test_a_long_table_is_evaluated_on_the_workers(client, table, folder, monkeypatch):
    monkeypatch.setattr("prudent.evaluation.verdict.fresh_rows.SAMPLE_ROWS", 300)
    model = BayesianLinearRegressor().fit(table[["a", "b"]], table["y"])
    local = streaming.evaluate_file(model, folder, "y")
    with get_task_stream(client) as tasks, connected(client):
        found = streaming.evaluate_file(model, folder, "y")
    assert len(tasks.data) >= 12
    assert found.sentences() == local.sentences()


def test_a_workers_error_arrives_as_itself(client, policy, table, tmp_path):
    prudent.write_table(table.assign(a=np.inf), tmp_path / "in.csv")
    with pytest.raises(TableError, match="line 2: the value is infinite"), connected(client):
        streaming.predict_file(policy, tmp_path / "in.csv", tmp_path / "out.csv")


@contextmanager
def losing_a_worker(client):
    """Connect, and kill one of this cluster's own workers when three parts are done."""
    client.wait_for_workers(2)
    victim = psutil.Process(next(iter(client.run(os.getpid).values())))
    assert psutil.Process() in victim.parents()
    done = count(1)

    def kill_midway(rows):
        if next(done) == 3:
            victim.kill()

    with connected(client), watched_by(lambda label, total: nullcontext(kill_midway)):
        yield
    assert victim.pid not in client.run(os.getpid).values()


def test_scoring_survives_a_killed_worker(client, policy, folder, tmp_path):
    streaming.decide_file(policy, folder, tmp_path / "local.csv")
    with losing_a_worker(client):
        streaming.decide_file(policy, folder, tmp_path / "cluster.csv")
    assert (tmp_path / "cluster.csv").read_text() == (tmp_path / "local.csv").read_text()


def test_passes_survive_a_killed_worker(client, table, folder):
    local = prudent.fit_in_passes(BayesianLinearRegressor(), folder, "y")
    with losing_a_worker(client):
        found = prudent.fit_in_passes(BayesianLinearRegressor(), folder, "y")
    assert_allclose(found.predict(table), local.predict(table), atol=1e-12)


def test_an_unreachable_scheduler_is_a_clear_error():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))  # bound but not listening, so nothing else can answer
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(ClusterError, match=address), connected(address, timeout=0.3):
            pass


def test_a_scheduler_with_no_workers_is_a_clear_error():
    with (
        LocalCluster(n_workers=0, **LOOPBACK) as empty,
        pytest.raises(ClusterError, match="no workers"),
        connected(empty.scheduler_address, timeout=1),
    ):
        pass


@pytest.mark.parametrize("work", ["folds", "passes"])
def test_a_cluster_emptied_midway_is_a_clear_error(work, folder):
    with (
        LocalCluster(n_workers=1, processes=False, protocol="tcp", **LOOPBACK) as cluster,
        pytest.raises(ClusterError, match="no workers"),
        connected(cluster.scheduler_address, timeout=0.5),
        watched_by(lambda label, total: nullcontext(lambda done: cluster.scale(0))),
    ):
        {
            "folds": lambda: run_tasks([partial(time.sleep, 0.2)] * 50, label="", portable=True),
            "passes": lambda: prudent.fit_in_passes(RobustRegressor(), folder, "y"),
        }[work]()
