"""The error for a request that cannot be answered."""

import re
from collections.abc import Iterable
from http import HTTPStatus
from typing import Any

from prudent.errors import PrudentError


class RequestError(PrudentError):
    """A refusal, with its HTTP status and the path to the part of the body that is at fault."""

    def __init__(
        self, message: str, *location: str | int, status: int = HTTPStatus.UNPROCESSABLE_ENTITY
    ) -> None:
        super().__init__(message)
        self.location, self.status = location, status

    def body(self) -> dict[str, Any]:
        """In FastAPI's layout, which generated clients know."""
        kind = HTTPStatus(self.status).name.lower()
        return {"detail": [{"loc": ["body", *self.location], "msg": str(self), "type": kind}]}


def located(error: PrudentError, fields: Iterable[str] = ()) -> RequestError:
    """The library's error as a refusal, at the row and field that its message names."""
    if isinstance(error, RequestError):
        return error
    message = str(error)
    for name in fields:
        if found := re.match(rf"Column {re.escape(repr(name))}, row (\d+)", message):
            return RequestError(message, "rows", int(found[1]), name)
    found = re.match(r"Row (\d+):", message)
    return RequestError(message, "rows", int(found[1])) if found else RequestError(message)
