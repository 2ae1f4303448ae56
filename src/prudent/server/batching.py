"""Dynamic batching: the requests that arrive while the model is busy are answered together."""

import asyncio
import queue
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

# Beyond this a batch saves little more, and its first request waits for its last.
_MAX_REQUESTS = 32


class Batcher:
    """Runs `answer`, which maps requests to replies or exceptions, on one thread of its own."""

    def __init__(self, answer: Callable[[Sequence[Any]], list[Any]]) -> None:
        self._answer = answer
        self._waiting: queue.SimpleQueue[tuple[Any, Future[Any]]] = queue.SimpleQueue()
        self._thread = ThreadPoolExecutor(1)

    async def submit(self, request: Any) -> Any:
        reply: Future[Any] = Future()
        self._waiting.put((request, reply))
        self._thread.submit(self._drain)
        return await asyncio.wrap_future(reply)

    def _drain(self) -> None:
        taken = [self._waiting.get() for _ in range(min(self._waiting.qsize(), _MAX_REQUESTS))]
        batch = [(asked, reply) for asked, reply in taken if reply.set_running_or_notify_cancel()]
        if not batch:
            return
        requests, futures = zip(*batch, strict=True)
        for future, reply in zip(futures, self._answer(requests), strict=True):
            if isinstance(reply, Exception):
                future.set_exception(reply)
            else:
                future.set_result(reply)
