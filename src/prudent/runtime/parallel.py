"""Runs independent tasks on threads, or on a cluster that stands in for them."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, ThreadPoolExecutor, wait
from contextvars import ContextVar
from typing import NamedTuple, TypeVar

from prudent.runtime.progress import Advance, progress
from prudent.runtime.threads import limited_to, one_blas_thread, thread_count

__all__ = ["one_blas_thread", "run_tasks", "thread_count"]

T = TypeVar("T")

POLL_SECONDS = 1.0


class Remote(NamedTuple):
    """A cluster's executor, and a check that raises if its tasks can no longer finish."""

    executor: Executor
    check: Callable[[], None]


remote: ContextVar[Remote | None] = ContextVar("remote", default=None)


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
        if portable and (cluster := remote.get()):
            return _gather(cluster.executor, tasks, advance, cluster.check)
        threads = min(thread_count(n_jobs), len(tasks))
        with one_blas_thread():
            if threads > 1:
                with ThreadPoolExecutor(threads) as pool:
                    return _gather(pool, tasks, advance)
            results = []
            with limited_to(n_jobs):
                for task in tasks:
                    results.append(task())
                    advance(1)
            return results


def on_one_core(task: Callable[[], T]) -> T:
    with one_blas_thread(), limited_to(1):
        return task()


def _gather(
    executor: Executor,
    tasks: Sequence[Callable[[], T]],
    advance: Advance,
    check: Callable[[], None] = lambda: None,
) -> list[T]:
    futures = [executor.submit(on_one_core, task) for task in tasks]
    pending = set(futures)
    try:
        while pending:
            done, pending = wait(pending, POLL_SECONDS, FIRST_COMPLETED)
            for future in done:
                if future.exception():
                    # A result that was lost with the last worker comes back as an obscure error.
                    check()
                future.result()
                advance(1)
            if not done:
                check()
    finally:
        for future in pending:
            future.cancel()
    return [future.result() for future in futures]
