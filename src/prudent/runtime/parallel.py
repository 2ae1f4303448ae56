"""Runs independent tasks on threads, or on whatever executor stands in for them."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from prudent.runtime.progress import Advance, progress

T = TypeVar("T")

remote: ContextVar[Executor | None] = ContextVar("remote", default=None)
"""The executor, such as a cluster's, of tasks that are marked `portable`."""
_worker = threading.local()


def thread_count(n_jobs: int | None) -> int:
    """How many threads `n_jobs` stands for; one inside a task, which already has its core."""
    from joblib import effective_n_jobs

    return 1 if getattr(_worker, "busy", False) else int(effective_n_jobs(n_jobs))


def run_tasks(
    tasks: Sequence[Callable[[], T]],
    n_jobs: int | None = -1,
    *,
    label: str | None = None,
    portable: bool = False,
) -> list[T]:
    """The tasks' results, in order.

    BLAS is held to one thread meanwhile, so cores are not oversubscribed and sums round the same
    way whatever `n_jobs` is. A `portable` task can be pickled and is worth sending to a cluster.
    """
    with progress(label, len(tasks)) as advance:
        if portable and (executor := remote.get()):
            return _gather(executor, tasks, advance)
        threads = min(thread_count(n_jobs), len(tasks))
        with one_blas_thread():
            if threads > 1:
                with ThreadPoolExecutor(threads) as pool:
                    return _gather(pool, tasks, advance)
            results = []
            for task in tasks:
                results.append(_run(task) if len(tasks) > 1 or n_jobs == 1 else task())
                advance(1)
            return results


@contextmanager
def one_blas_thread() -> Iterator[None]:
    held = getattr(_worker, "busy", False)
    with nullcontext() if held else _thread_pools().limit(limits=1, user_api="blas"):
        yield


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  (SciPy's own BLAS must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _run(task: Callable[[], T]) -> T:
    with one_blas_thread():
        was_busy, _worker.busy = getattr(_worker, "busy", False), True
        try:
            return task()
        finally:
            _worker.busy = was_busy


def _gather(executor: Executor, tasks: Sequence[Callable[[], T]], advance: Advance) -> list[T]:
    futures = [executor.submit(_run, task) for task in tasks]
    try:
        for future in as_completed(futures):
            future.result()
            advance(1)
    finally:
        for future in futures:
            future.cancel()
    return [future.result() for future in futures]
