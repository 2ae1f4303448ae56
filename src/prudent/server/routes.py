"""The HTTP routes of a `Service`."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from importlib.resources import files
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.security import HTTPBearer
from starlette.requests import ClientDisconnect

from prudent import __version__
from prudent.server.batching import Batcher
from prudent.server.description import describe, operations
from prudent.server.guard import admit, body_of
from prudent.server.refusal import RequestError
from prudent.server.service import Service
from prudent.server.uploads import read_upload

_Endpoint = Callable[[Request], Awaitable[Response]]

_SUMMARIES = {
    "predict": "Each row's predictive distribution",
    "decide": "Each row's least-cost action, within the limits",
    "explain": "The reasons for each row's action or prediction",
    "outcomes": "Record what happened after earlier decisions",
}
# These hold nothing of the model, so they need no token.
_PAGE = {
    "/": ("page.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
    "/figures.js": ("figures.js", "text/javascript"),
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def build_app(service: Service, token: str | None) -> FastAPI:
    async def guard(request: Request) -> None:
        admit(request, token, [*_PAGE, "/health"])

    # FastAPI's documentation pages load their scripts from other sites, so they are left out.
    app = FastAPI(
        title=f"prudent: {service.target}",
        version=__version__,
        openapi_url=None,
        dependencies=[Depends(guard)],
        exception_handlers={RequestError: _refused, ClientDisconnect: _abandoned},
    )
    description = describe(service)
    secured = [] if token is None else [Depends(HTTPBearer(auto_error=False))]
    # Explanations and files take far longer, so they have a thread that decisions never wait for.
    quick, slow = Batcher(service.answer), ThreadPoolExecutor(1)

    async def answer(route: str, body: Any) -> Any:
        if route != "explain":
            return await quick.submit((route, body))
        [reply] = await asyncio.wrap_future(slow.submit(service.answer, [(route, body)]))
        if isinstance(reply, Exception):
            raise reply
        return reply

    for route, schema in operations(service, description).items():
        app.post(
            f"/{route}",
            operation_id=route,
            summary=_SUMMARIES[route],
            openapi_extra=schema,
            dependencies=secured,
        )(_json_route(route, answer))

    @app.post("/read", operation_id="read", dependencies=secured)
    async def read(request: Request) -> Response:
        """Turns the bytes of a CSV, Parquet, JSON Lines or xlsx file into rows."""
        task = slow.submit(read_upload, await body_of(request), service.fields["decide"])
        return _reply(await asyncio.wrap_future(task))

    @app.get("/model", operation_id="model", dependencies=secured)
    def model() -> Response:
        """The target, costs and fields, and the state of the limits."""
        return _reply(description | service.status())

    @app.get("/health", operation_id="health")
    async def health() -> Response:
        return _reply({"status": "ok"})

    @app.get("/openapi.json", include_in_schema=False)
    async def openapi() -> Response:
        return _reply(app.openapi())

    for path, (name, media_type) in _PAGE.items():
        app.get(path, include_in_schema=False)(_file_route(name, media_type))
    return app


def _json_route(route: str, answer: Callable[[str, Any], Awaitable[Any]]) -> _Endpoint:
    async def endpoint(request: Request) -> Response:
        content = await body_of(request)
        try:
            body = json.loads(content, object_pairs_hook=_without_repeats)
        except RequestError:
            raise
        except (ValueError, RecursionError) as error:
            message = f'The body is not JSON in UTF-8 ({error}). Send {{"rows": [{{…}}]}}.'
            raise RequestError(message) from None
        key = request.headers.get("idempotency-key")
        if key and route == "decide" and isinstance(body, dict):
            if body.get("key") not in (None, key):
                raise RequestError('Idempotency-Key and "key" differ. Give one of them.', "key")
            body["key"] = key
        return _reply(await answer(route, body))

    return endpoint


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in pairs:
        if name in found:
            raise RequestError(f"An object has the field {name!r} twice. Remove one.")
        found[name] = value
    return found


def _file_route(name: str, media_type: str) -> Callable[[], Awaitable[Response]]:
    content = (files("prudent.server") / "static" / name).read_bytes()

    async def endpoint() -> Response:
        return Response(content, media_type=media_type, headers=_HEADERS)

    return endpoint


def _reply(body: Any, status: int = HTTPStatus.OK) -> Response:
    challenge = {"WWW-Authenticate": "Bearer"} if status == HTTPStatus.UNAUTHORIZED else {}
    return Response(json.dumps(body), status, _HEADERS | challenge, "application/json")


async def _refused(request: Request, error: RequestError) -> Response:
    return _reply(error.body(), error.status)


async def _abandoned(request: Request, error: ClientDisconnect) -> Response:
    return Response(status_code=HTTPStatus.BAD_REQUEST)
