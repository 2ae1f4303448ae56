"""Runs a stream of tasks on threads, or on a Dask cluster, which schedules and retries them."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from prudent.errors import ClusterError
from prudent.runtime.parallel import POLL_SECONDS, Remote, on_one_core, remote
from prudent.runtime.threads import limited_to, one_blas_thread, thread_count

T = TypeVar("T")
Arguments: TypeAlias = tuple[Any, ...]
_Runner: TypeAlias = tuple[Callable[..., Any], int]
"""What starts a task and gives its future, and how many tasks may wait at once."""

# Each thread holds a batch, so this bounds memory on a machine with many cores.
_MAX_THREADS = 4
# A worker that died needs longer to restart than a running one does to answer.
_RESTART_TIMEOUTS = 3

_client: ContextVar[Any] = ContextVar("client", default=None)


@contextmanager
def connected(scheduler: Any, timeout: float = 5.0) -> Iterator[None]:
    """Within this block, passes, scoring and the stack's folds run on a cluster's workers.

    Parameters
    ----------
    scheduler : str, distributed.Client or None
        An address such as tcp://host:8786, or a client, which is left open. None changes nothing.
    timeout : float
        Seconds to wait for the scheduler, and again for its first worker. If the last worker
        leaves midway, another has three times as long to arrive.

    Raises
    ------
    ClusterError
        If the cluster cannot be reached, lacks prudent, or is lost or emptied midway.
    """
    if scheduler is None:
        yield
        return
    try:
        import dask
        import distributed
    except ImportError:
        raise ClusterError("A cluster needs Dask: pip install 'prudent[dask]'.") from None
    with ExitStack() as stack:
        # Batches are sent on purpose, and a few at a time.
        stack.enter_context(
            dask.config.set({"distributed.admin.large-graph-warning-threshold": "10GB"})
        )
        client = scheduler
        if not isinstance(scheduler, distributed.Client):
            client = stack.enter_context(_connect(scheduler, timeout))
        _check_workers(client, timeout)
        check = partial(_await_a_worker, client, _RESTART_TIMEOUTS * timeout)
        stack.callback(remote.reset, remote.set(Remote(client.get_executor(pure=False), check)))
        stack.callback(_client.reset, _client.set(client))
        try:
            yield
        except distributed.KilledWorker as error:
            raise ClusterError(
                "The same task killed several workers, most likely for lack of memory. "
                "Give each worker more memory or fewer threads."
            ) from error
        except Exception as error:
            if client.status == "running":
                raise
            raise ClusterError("The scheduler was lost midway. Restart it and retry.") from error


def default_client() -> Any:
    """The client that the caller has opened for Dask's own use, unless one is connected here."""
    if _client.get() is not None or "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].default_client()
    except ValueError:
        return None


def workers_can_read(paths: list[Path]) -> bool:
    """Whether these files are there on every worker."""
    client = _client.get()
    if client is None:
        return True
    # A worker that dies during the check is ignored.
    return all(client.run(lambda: all(map(Path.is_file, paths)), on_error="ignore").values())


def map_in_order(
    function: Callable[..., T], arguments: Iterable[Arguments], n_jobs: int | None = -1
) -> Iterator[tuple[Arguments, T]]:
    """Each tuple of arguments with its result, from the cluster or else from threads.

    Only a few are in flight, and they run while the caller reads more arguments or deals with a
    result. An argument may be a Dask delayed value, which is computed where it is needed.
    """
    if (client := _client.get()) is None:
        cores, rest = thread_count(n_jobs), iter(arguments)
        # Reading ahead shows whether there are too few tasks to keep every core busy.
        ahead = list(islice(rest, min(cores, _MAX_THREADS)))
        runner, arguments = _threads(function, max(len(ahead), 1), cores), chain(iter(ahead), rest)
        del ahead  # or these batches would be held to the end
    else:
        runner = _workers(function, client)
    pending: deque[tuple[Arguments, Any]] = deque()
    with runner as (submit, window):
        try:
            for each in arguments:
                pending.append((each, submit(*each)))
                if len(pending) > window:
                    yield pending[0][0], _result(pending.popleft()[1])
            while pending:
                yield pending[0][0], _result(pending.popleft()[1])
        finally:
            for _, future in pending:
                future.cancel()


def _result(future: Any) -> Any:
    patience = POLL_SECONDS
    while cluster := remote.get():
        try:
            return future.result(patience)
        except TimeoutError:
            if future.status == "error":
                raise
            cluster.check()
            # A result that is ready but large takes longer to send.
            patience *= 2 if future.done() else 1
    return future.result()


@contextmanager
def _threads(function: Callable[..., Any], threads: int, cores: int) -> Iterator[_Runner]:
    def call(*arguments: Any) -> Any:
        given = [one.compute(scheduler="sync") if _is_delayed(one) else one for one in arguments]
        # A task can spread its blocks of rows over its share of the cores.
        with one_blas_thread(), limited_to(cores // threads):
            return function(*given)

    with one_blas_thread(), ThreadPoolExecutor(threads) as pool:
        # The caller's thread reads and writes, so with one job it must wait for each result.
        yield partial(pool.submit, call), threads if threads > 1 else 0


@contextmanager
def _workers(function: Callable[..., Any], client: Any) -> Iterator[_Runner]:
    from distributed.protocol.pickle import dumps, loads

    def submit(*arguments: Any) -> Any:
        given = [client.compute(one) if _is_delayed(one) else one for one in arguments]
        return client.submit(_on_one_core, shared, *given, pure=False)

    # Unlike scattered data, a task's result is made again if the worker that holds it dies.
    shared = client.submit(loads, dumps(function), pure=False)
    yield submit, 2 * max(1, sum(client.nthreads().values()))


def _on_one_core(function: Callable[..., T], *arguments: Any) -> T:
    return on_one_core(partial(function, *arguments))


def _is_delayed(value: Any) -> bool:
    return hasattr(type(value), "__dask_graph__")


def _connect(address: str, timeout: float) -> Any:
    from distributed import Client

    try:
        return Client(address, timeout=timeout, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise ClusterError(
            f"Cannot reach a Dask scheduler at {address}. Check that `dask scheduler` is running "
            "there, and give the address that it prints, such as tcp://host:8786."
        ) from error


def _await_a_worker(client: Any, timeout: float) -> None:
    try:
        client.wait_for_workers(1, timeout=timeout)
    except TimeoutError as error:
        raise ClusterError(
            f"The scheduler has no workers. Start one: dask worker {client.scheduler.address}"
        ) from error


def _check_workers(client: Any, timeout: float) -> None:
    from importlib.metadata import version

    _await_a_worker(client, timeout)
    ours = version("prudent")
    for worker, theirs in client.run(version, "prudent", on_error="return").items():
        if theirs != ours:
            raise ClusterError(f"The worker at {worker} lacks prudent {ours}. Install it there.")
