"""How many threads work may use: our own, BLAS's and OpenMP's."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from numbers import Integral
from typing import Any, NamedTuple, Protocol, TypeVar, cast, runtime_checkable

from prudent.errors import PrudentError

Method = TypeVar("Method", bound=Callable[..., Any])

_limit: ContextVar[int] = ContextVar("limit", default=sys.maxsize)
_lock = threading.RLock()  # A generator that holds the limit may be collected at any moment.
_holders: list[Any] = []
"""For each holder of the process-wide limit, the limiter of the first."""


def thread_count(n_jobs: int | None) -> int:
    """How many threads `n_jobs` stands for, within any `limited_to` that is in force."""
    from joblib import effective_n_jobs

    if not (n_jobs is None or (isinstance(n_jobs, Integral) and n_jobs)):
        raise PrudentError(f"n_jobs is a number of cores, or -1 for all of them, not {n_jobs!r}.")
    return 1 if 1 in (n_jobs, _limit.get()) else min(_limit.get(), int(effective_n_jobs(n_jobs)))


@contextmanager
def limited_to(n_jobs: int | None) -> Iterator[None]:
    """Within this block, the calling thread's work uses at most `n_jobs` cores."""
    with ExitStack() as stack:
        threads = _limit.get() if n_jobs == -1 else thread_count(n_jobs)
        # Counting the cores reads files, which takes as long as predicting a row.
        if threads < _limit.get() and (threads == 1 or threads < thread_count(-1)):
            stack.enter_context(one_blas_thread())
            stack.enter_context(_pools().thread_openmp.limit(limits=threads))
            stack.callback(_limit.reset, _limit.set(threads))
        yield


@runtime_checkable
class _Threaded(Protocol):
    """Other libraries give n_jobs other meanings, and see to it themselves."""

    @property
    def n_jobs(self) -> int | None: ...

    def predict_dist(self, X: Any, /) -> Any: ...


def n_jobs_of(model: object) -> int | None:
    """The `n_jobs` of one of prudent's models or policies."""
    return model.n_jobs if isinstance(model, _Threaded) else -1


def within_n_jobs(method: Method) -> Method:
    """Runs a function `limited_to` the `n_jobs` of its first argument, a model or a policy."""

    @wraps(method)
    def limited(model: object, *arguments: Any, **options: Any) -> Any:
        with limited_to(n_jobs_of(model)):
            return method(model, *arguments, **options)

    return cast(Method, limited)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """A limit that is process-wide is set by the first holder and restored by the last."""
    pools = _pools()
    with _lock:
        # This pairing also makes threadpoolctl let another thread restore the shared limit.
        (own := ExitStack()).enter_context(pools.thread_blas.limit(limits=1))
        _holders.append(_holders[0] if _holders else pools.process_blas.limit(limits=1))
    try:
        yield
    finally:
        with _lock, own:
            first = _holders.pop()
            if not _holders:
                first.restore_original_limits()


class _Pools(NamedTuple):
    """Native thread pools, by whether a limit holds for the process or for the calling thread."""

    process_blas: Any
    thread_blas: Any
    thread_openmp: Any


def _pools() -> _Pools:
    # Only loaded libraries are found, and each of these loads an OpenMP of its own before it
    # sets `__all__`. Another thread may be midway through the import.
    packages = map(sys.modules.get, ("sklearn", "lightgbm"))
    return _find_pools(*(hasattr(package, "__all__") for package in packages))


@cache
def _find_pools(*loaded: bool) -> _Pools:
    import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own)
    from threadpoolctl import ThreadpoolController

    every = ThreadpoolController()
    blas = every.select(user_api="blas")
    others = [pool["filepath"] for pool in blas.info() if pool.get("threading_layer") != "pthreads"]
    return _Pools(
        blas.select(threading_layer="pthreads"),
        blas.select(filepath=others),
        every.select(prefix=["libgomp", "libomp", "libiomp"]),
    )


def openmp_threads() -> int:
    """On macOS, PyTorch and LightGBM each bring an OpenMP, and then a second thread crashes."""
    return 1 if sys.platform == "darwin" and "torch" in sys.modules else thread_count(-1)
