"""Who may call the server, and how much they may send."""

import ipaddress
import secrets
from http import HTTPStatus
from urllib.parse import urlsplit

from starlette.requests import Request

from prudent.server.refusal import RequestError

# Room for the most rows that a request may hold, at some 800 bytes each.
MAX_BODY = 8 * 2**20
_PROXY_HEADERS = ("forwarded", "via", "x-real-ip", "x-forwarded-")


def is_loopback(host: str | None) -> bool:
    try:
        address = ipaddress.ip_address(host or "")
    except ValueError:
        return host == "localhost"
    if isinstance(address, ipaddress.IPv6Address) and address.ipv4_mapped:
        return address.ipv4_mapped.is_loopback
    return address.is_loopback


def require_token(request: Request, token: str) -> None:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    right = secrets.compare_digest(given.strip().encode(), token.encode())
    if not (right and scheme.lower() == "bearer"):
        message = "Send the server's token in the header Authorization: Bearer TOKEN."
        raise RequestError(message, status=HTTPStatus.UNAUTHORIZED)


def require_local(request: Request) -> None:
    """For a server with no token: refuse other machines, proxies and other sites' pages."""
    headers, host = request.headers, request.headers.get("host", "")
    # A proxy calls from this machine, on behalf of anyone.
    if any(name.startswith(_PROXY_HEADERS) for name in headers):
        raise RequestError(
            "This request came through a proxy, so the server needs a token. Start it with "
            "PRUDENT_TOKEN set.",
            status=HTTPStatus.FORBIDDEN,
        )
    # A site can point its own name at 127.0.0.1, and its pages then share the server's origin.
    if not is_loopback(_host_name(host)) or _is_remote(request):
        raise RequestError(
            "Without a token the server answers only this machine, at localhost or 127.0.0.1. "
            "For any other name or caller, start it with PRUDENT_TOKEN set.",
            status=HTTPStatus.FORBIDDEN,
        )
    # Following a link to the page is harmless. Browsers name the origin of every POST.
    linked = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
    foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site") and not linked
    own = f"{request.scope['scheme']}://{host}"
    if foreign or headers.get("origin", own) != own:
        message = "Pages of other sites may not call this server. Use its own page, or a program."
        raise RequestError(message, status=HTTPStatus.FORBIDDEN)


async def body_of(request: Request) -> bytes:
    """The body, which is refused as soon as it is known to be too long."""
    stated, body = request.headers.get("content-length", ""), bytearray()
    if stated.isdecimal():
        _check_length(float(stated))  # int() refuses a text of very many digits
    async for chunk in request.stream():
        body += chunk
        _check_length(len(body))
    return bytes(body)


def _check_length(length: float) -> None:
    if length > MAX_BODY:
        raise RequestError(
            f"The body is over {MAX_BODY // 2**20} MB. Send the rows in parts, or use "
            "`prudent decide`.",
            status=HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
        )


def _host_name(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None


def _is_remote(request: Request) -> bool:
    """For an app that someone else's server has put on a public address."""
    caller = request.client.host if request.client else ""
    return any(mark in caller for mark in ".:") and not is_loopback(caller)
