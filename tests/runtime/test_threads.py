import importlib.util
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import prudent
from prudent.runtime.cluster import map_in_order
from prudent.runtime.parallel import run_tasks
from prudent.runtime.threads import limited_to, one_blas_thread, thread_count


def threads_of(user_api):
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == user_api}


@pytest.fixture
def four_cores(monkeypatch):
    monkeypatch.setattr("joblib.effective_n_jobs", lambda n: 5 + n if n < 0 else n)
    prudent.models.KMeans()  # loads SciPy's BLAS and scikit-learn's OpenMP
    with one_blas_thread():
        importlib.import_module("lightgbm")  # whose OpenMP is loaded after the pools were found
    # Not as a block, within which threadpoolctl ignores the limits of other threads.
    limits = threadpool_limits(2)
    yield
    with limits:
        pass


def test_limits_that_overlap_on_threads_hold_to_the_end_and_are_restored(four_cores):
    entered, left = threading.Event(), threading.Event()

    def second():
        with one_blas_thread():
            entered.set()
            left.wait()
            return threads_of("blas")

    with ThreadPoolExecutor(1) as pool:
        with one_blas_thread():
            later = pool.submit(second)
            entered.wait()
        left.set()
    assert later.result() == {1}
    assert threads_of("blas") == {2}


def test_one_job_keeps_nested_work_on_the_calling_thread(four_cores):
    with limited_to(1):
        assert set(run_tasks([threading.get_ident] * 8)) == {threading.get_ident()}
        assert threads_of("blas") | threads_of("openmp") == {1}
    assert threads_of("blas") | threads_of("openmp") == {2}
    assert thread_count(-1) == 4


def test_an_inner_limit_cannot_raise_an_outer_one(four_cores):
    with limited_to(2), limited_to(3):
        assert thread_count(-1) == 2
        assert run_tasks([lambda: thread_count(-1)] * 4) == [1] * 4


@pytest.mark.parametrize("n_jobs", [0, 1.5, "all"])
def test_a_wrong_number_of_jobs_is_named(n_jobs):
    with pytest.raises(prudent.PrudentError, match="n_jobs"):
        run_tasks([int], n_jobs)


@pytest.mark.slow
def test_trees_are_walked_where_no_cache_can_be_written(tmp_path, monkeypatch):
    # A file in place of each folder bars even root from writing.
    (tmp_path / "__pycache__").touch()
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "__pycache__"))
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    source = shutil.copy(Path(prudent.__file__).parent / "numerics" / "tree_walk.py", tmp_path)
    spec = importlib.util.spec_from_file_location("read_only_walk", source)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    X = np.arange(6.0)[:, None]
    trees = prudent.models.TreeClassifier().fit(X, list("aaabbb")).tree_
    nodes = trees.feature, trees.threshold, trees.gaps_right, trees.children
    assert module.walk(X, trees.roots, *nodes).tolist() == [[1, 1, 1, 2, 2, 2]]


def test_no_source_asks_numba_for_a_cache_that_may_not_exist():
    sources = Path(prudent.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if "cache=True" in path.read_text("utf-8")] == []


@pytest.mark.slow
def test_a_blend_on_one_job_starts_no_thread(four_cores, monkeypatch):
    X = np.random.default_rng(0).normal(size=(10_000, 3))
    monkeypatch.setattr(threading.Thread, "start", lambda thread: pytest.fail("started a thread"))
    model = prudent.Regressor(members=["linear", "tree"], n_jobs=1)
    assert len(model.fit(X, X[:, 0] + np.sin(99 * X[:, 1])).predict_dist(X)) == 10_000


def test_a_policy_keeps_to_its_models_one_job(four_cores, monkeypatch):
    X = np.random.default_rng(0).normal(size=(200, 2))
    model = prudent.Regressor(members=["linear"], n_jobs=1).fit(X, X[:, 0] + np.sin(99 * X[:, 1]))
    policy = prudent.Policy(
        model, prudent.Costs({"actions": {"go": {"cost": "outcome > 0"}, "stay": {"cost": 0.5}}})
    )
    monkeypatch.setattr(threading.Thread, "start", lambda thread: pytest.fail("started a thread"))
    assert set(policy.decide(np.tile(X, (11, 1)))["action"]) == {"go", "stay"}


@pytest.mark.parametrize(
    ("n_jobs", "tasks", "share"), [(1, 1, 1), (-1, 1, 4), (-1, 2, 2), (3, 9, 1), (-1, 0, None)]
)
def test_few_batches_share_out_the_cores(four_cores, n_jobs, tasks, share):
    results = map_in_order(lambda _: thread_count(-1), zip(range(tasks)), n_jobs)
    assert list(results) == [((task,), share) for task in range(tasks)]


@pytest.mark.parametrize("job", ["predict_file", "decide_file"])
@pytest.mark.parametrize(("given", "cores"), [({}, 3), ({"n_jobs": 2}, 2)])
def test_a_file_is_scored_on_its_models_cores(four_cores, job, given, cores, tmp_path, monkeypatch):
    (tmp_path / "in.csv").write_text("x,y\n" + "".join(f"{i},{i % 7 - i}\n" for i in range(40)))
    rows, seen = prudent.read_table(tmp_path / "in.csv"), []
    model = prudent.Regressor(members=["linear"], n_jobs=3).fit(rows[["x"]], rows["y"])
    real = model.prediction
    monkeypatch.setattr(model, "prediction", lambda X: seen.append(thread_count(-1)) or real(X))
    getattr(prudent.streaming, job)(model, tmp_path / "in.csv", tmp_path / "out.csv", **given)
    assert seen[-1] == cores
