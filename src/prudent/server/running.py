"""Puts a `Service` on a port."""

import os
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import timedelta
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from prudent.errors import PrudentError
from prudent.numerics.arrays import Table

if TYPE_CHECKING:
    from fastapi import FastAPI

    from prudent.server.service import Service

TOKEN_VARIABLE = "PRUDENT_TOKEN"
_SHUTDOWN_SECONDS = 10  # for the requests in hand
_SIGNAL_SECONDS = 0.2


def create_app(service: "Service", *, token: str | None = None) -> "FastAPI":
    """The service's routes and page, for any ASGI server.

    With a `token`, requests must bear it. Without one, only this machine is answered.
    """
    _check(token)
    from prudent.server.routes import build_app
    from prudent.server.service import Service

    if not isinstance(service, Service):
        raise PrudentError("create_app takes a Service: create_app(Service(model)).")
    return build_app(service, token)


def serve(
    model: object,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    log: str | os.PathLike[str] | None = None,
    period: str | timedelta | None = None,
    expect: int | None = None,
    background: Table = None,
    token: str | None = None,
    ready: Callable[[str], object] = print,
    **options: Any,
) -> None:
    """Answer HTTP requests with a model until the process is interrupted.

    Parameters
    ----------
    model, log, period, expect, background, **options
        As for `prudent.server.Service`.
    host : str
        The address to listen on. Any but loopback needs a token.
    port : int
        0 takes any that is free.
    token : str, optional
        What requests must bear. By default, the environment's PRUDENT_TOKEN.
    ready : callable
        Is given the server's URL, once requests can be sent to it.
    """
    if token is None:
        token = os.environ.get(TOKEN_VARIABLE) or None
    _check(token)
    import uvicorn

    from prudent.server.service import Service

    with (
        _bound(host, port, token) as listener,
        Service(
            model, log=log, period=period, expect=expect, background=background, **options
        ) as service,
    ):
        config = uvicorn.Config(
            create_app(service, token=token),
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        )
        address, port = listener.getsockname()[:2]
        ready(f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}")
        server = uvicorn.Server(config)
        # A notebook's thread has an event loop already, and this one stays free for signals.
        with ThreadPoolExecutor(1) as thread:
            try:
                running = thread.submit(server.run, [listener])
                # On Windows, Ctrl-C cannot interrupt a wait that has no timeout.
                while not wait([running], _SIGNAL_SECONDS).done:
                    pass
                running.result()
            finally:
                server.should_exit = True


def _check(token: str | None) -> None:
    if not all(map(find_spec, ("fastapi", "uvicorn"))):
        raise PrudentError("serve needs more libraries: pip install 'prudent[serve]'.")
    if token is not None and not (
        isinstance(token, str) and token and all("!" <= letter <= "~" for letter in token)
    ):
        raise PrudentError("The token goes in a header, so use ASCII letters, digits and signs.")


def _bound(host: str, port: int, token: str | None) -> socket.socket:
    from prudent.server.guard import is_loopback

    if token is None and not is_loopback(host):
        raise PrudentError(
            f"Other machines could reach {host!r}, so it needs a token. Set {TOKEN_VARIABLE} to a "
            "long random text, which clients then send as Authorization: Bearer TOKEN."
        )
    if not isinstance(port, int) or not 0 <= port < 2**16:
        raise PrudentError(f"--port is a whole number from 0 to 65535, not {port!r}.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        raise PrudentError(
            f"Cannot listen on {host}, port {port}: {getattr(error, 'strerror', error)}. Choose "
            "another --port or --host."
        ) from None
    # Nagle's algorithm would hold each reply's body back by 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
