"""The HTTP routes of a `Service`."""

import asyncio
import json
import math
import re
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from http import HTTPStatus
from importlib.resources import files
from pathlib import PurePath
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi.security import HTTPBearer
from starlette.requests import ClientDisconnect

from prudent import __version__
from prudent.errors import PrudentError
from prudent.server import uploads
from prudent.server.batching import Batcher
from prudent.server.bodies import Shown
from prudent.server.guard import body_of, require_local, require_token
from prudent.server.openapi import add_schemas, result_columns
from prudent.server.refusal import RequestError, located
from prudent.server.service import Service
from prudent.tables import Reading

_SUMMARIES = {
    "predict": "Each row's predictive distribution",
    "decide": "Each row's least-cost action, within the limits",
    "explain": "The reasons for each row's action or prediction",
    "outcomes": "Record what happened after earlier decisions",
    "reviews": "Record what a person did about earlier decisions",
    "find": "Past decisions, the newest first",
}
_SLOW = "explain", "find"
_PAGE_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_TABLE_TYPES = {
    "csv": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_QUOTED = re.compile(r'"((?:[^"\\]|\\["\\])*)"')  # a String of RFC 8941

Ending = Annotated[Literal["csv", "xlsx"], Query(alias="format")]


def build_app(service: Service, token: str | None) -> FastAPI:
    async def local(request: Request) -> None:
        require_local(request)

    async def bearer(request: Request) -> None:
        require_token(request, token or "")

    # FastAPI's documentation pages load their scripts from other sites, so they are left out.
    app = FastAPI(
        title=f"prudent: {service.target}",
        version=__version__,
        openapi_url=None,
        dependencies=[Depends(local)] if token is None else [],
        exception_handlers={PrudentError: _refused, ClientDisconnect: _abandoned},
    )
    guards = [] if token is None else [Depends(bearer), Depends(HTTPBearer(auto_error=False))]
    private, results = APIRouter(dependencies=guards), result_columns(service)
    # Explanations and files take far longer, so they have a thread that decisions never wait for.
    slow = partial(_on_thread, ThreadPoolExecutor(1))
    _add_json_routes(private, service, slow)
    _add_file_routes(private, service, slow)

    @private.get("/model", operation_id="model")
    def model() -> Response:
        """The target, costs and fields, and the state of the limits."""
        return _reply(service.description | service.status())

    @private.get("/overview", operation_id="overview")
    async def overview(today: Annotated[float, Query(allow_inf_nan=False)] = 0) -> Response:
        """The limits, the mix of actions and the costs. `today` began at that Unix time."""
        return _reply(await slow(service.overview, today))

    @private.get("/drift", operation_id="drift")
    async def drift() -> Response:
        """Whether the recent cases differ from the training rows."""
        return _reply(await slow(service.drift))

    document = cache(lambda: add_schemas(app.openapi(), service, results))

    @private.get("/openapi.json", include_in_schema=False)
    def openapi() -> Response:
        return _reply(document())

    app.include_router(private)

    # These tell nothing of the model, so they need no token.
    @app.get("/health", operation_id="health")
    def health() -> Response:
        """503 if a decision could not be recorded now."""
        service.log.file.check_health()
        return _reply({"status": "ok"})

    for file in (files("prudent.server") / "static").iterdir():
        if media_type := _PAGE_TYPES.get(PurePath(file.name).suffix):
            path = "/" if media_type == "text/html" else f"/{file.name}"
            app.get(path, include_in_schema=False)(_static_file(file.read_bytes(), media_type))
    return app


def _add_json_routes(
    router: APIRouter, service: Service, slow: Callable[..., Awaitable[Any]]
) -> None:
    quick = Batcher(service.answer)

    def endpoint(route: str) -> Callable[[Request], Awaitable[Response]]:
        async def answer(request: Request) -> Response:
            body = _parsed(await body_of(request))
            if route == "decide" and isinstance(body, dict):
                _add_key(body, request.headers.get("idempotency-key"))
            if route not in _SLOW:
                return _reply(await quick.submit((route, body)))
            [reply] = await slow(service.answer, [(route, body)])
            if isinstance(reply, Exception):
                raise reply
            return _reply(reply)

        return answer

    for route, summary in _SUMMARIES.items():
        router.post(f"/{route}", operation_id=route, summary=summary)(endpoint(route))


async def _reading(
    sheet: str | None = None,
    decimal: Literal[".", ","] | None = None,
    date_format: str | None = None,
    skip: int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
) -> Reading:
    return Reading(sheet, decimal, date_format, skip, encoding, separator)


def _add_file_routes(
    router: APIRouter, service: Service, slow: Callable[..., Awaitable[Any]]
) -> None:
    @router.post("/read", operation_id="read")
    async def read(
        request: Request, reading: Annotated[Reading, Depends(_reading)], cases: bool = True
    ) -> Response:
        """Turns the bytes of a CSV, Parquet, JSON Lines or xlsx file into rows."""
        content = await body_of(request)
        if cases:
            return _reply(await slow(uploads.read_cases, content, reading, service.fields))
        return _reply(await slow(uploads.read_any, content, reading))

    @router.post("/results", operation_id="results")
    async def results(
        request: Request,
        reading: Annotated[Reading, Depends(_reading)],
        ending: Ending = "csv",
        shown: Annotated[int, Query(ge=0)] = 0,
    ) -> Response:
        """Such a file with its results appended.

        The body may start with `shown` bytes of JSON, a list of the action that each row is to get.
        """
        body = await body_of(request)
        choices = Shown.read({"shown": _parsed(body[:shown])}).shown if shown else None
        content, decide = body[shown:], partial(service.file_results, shown=choices)
        table = await slow(uploads.with_results, content, reading, service.fields, decide, ending)
        return Response(table, media_type=_TABLE_TYPES[ending], headers=_HEADERS)

    if orders := service.orders:

        @router.get("/orders", operation_id="orders")
        async def order_list(
            ending: Annotated[Literal["json", "csv", "xlsx"], Query(alias="format")] = "json",
        ) -> Response:
            """What to order for the stock file as it is now."""
            if ending == "json":
                return _reply(await slow(orders.listed))
            table = await slow(orders.file, ending)
            return Response(table, media_type=_TABLE_TYPES[ending], headers=_HEADERS)


async def _on_thread(thread: ThreadPoolExecutor, work: Callable[..., Any], *arguments: Any) -> Any:
    return await asyncio.wrap_future(thread.submit(work, *arguments))


def _parsed(content: bytes) -> object:
    try:
        return json.loads(content, object_pairs_hook=_without_repeats, parse_constant=_non_finite)
    except RequestError:
        raise
    except (ValueError, RecursionError) as error:
        message = f'The body is not JSON in UTF-8 ({error}). Send {{"rows": [{{…}}]}}.'
        raise RequestError(message) from None


def _non_finite(name: str) -> float | None:
    """Python's clients write a gap as NaN."""
    return None if name == "NaN" else math.inf


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in pairs:
        if name in found:
            raise RequestError(f"An object has the field {name!r} twice. Remove one.")
        found[name] = value
    return found


def _add_key(body: dict[str, Any], header: str | None) -> None:
    if not header:
        return
    quoted = _QUOTED.fullmatch(header)
    key = re.sub(r"\\(.)", r"\1", quoted[1]) if quoted else header
    if body.get("key") not in (None, key):
        raise RequestError('Idempotency-Key and "key" differ. Give one of them.', "key")
    body["key"] = key


def _static_file(content: bytes, media_type: str) -> Callable[[], Awaitable[Response]]:
    async def endpoint() -> Response:
        return Response(content, media_type=media_type, headers=_HEADERS)

    return endpoint


def _reply(body: object, status: int = HTTPStatus.OK) -> Response:
    challenge = {"WWW-Authenticate": "Bearer"} if status == HTTPStatus.UNAUTHORIZED else {}
    content = json.dumps(body, allow_nan=False)
    return Response(content, status, _HEADERS | challenge, "application/json")


async def _refused(request: Request, error: PrudentError) -> Response:
    refusal = located(error)
    return _reply(refusal.body(), refusal.status)


async def _abandoned(request: Request, error: ClientDisconnect) -> Response:
    return Response(status_code=HTTPStatus.BAD_REQUEST)
