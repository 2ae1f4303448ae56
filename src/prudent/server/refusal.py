"""The error for a request that cannot be answered."""

from http import HTTPStatus
from typing import Any

from pydantic import ValidationError

from prudent.errors import PrudentError


class RequestError(PrudentError):
    """A refusal, with its HTTP status and the path to the part of the body that is at fault."""

    def __init__(
        self, problem: str, *location: str | int, status: int = HTTPStatus.UNPROCESSABLE_ENTITY
    ) -> None:
        super().__init__(_place(location) + problem)
        self.problem, self.location, self.status = problem, location, status

    def body(self) -> dict[str, Any]:
        """In FastAPI's layout, which generated clients know. `problem` leaves out the place."""
        detail = {
            "loc": ["body", *self.location],
            "msg": str(self),
            "type": HTTPStatus(self.status).name.lower(),
            "problem": self.problem,
        }
        return {"detail": [detail]}


def located(error: PrudentError) -> RequestError:
    """The library's error as a refusal, at the row and field that it names."""
    if isinstance(error, RequestError):
        return error
    if not isinstance(error.row, int):
        return RequestError(str(error))
    location = ("rows", error.row) if error.column is None else ("rows", error.row, error.column)
    return at_place(error, *location)


def at_place(error: PrudentError, *location: str | int) -> RequestError:
    """The library's error at a place that the caller knows, which the message then names once."""
    return RequestError(str(error).removeprefix(_place(location)), *location)


def invalid(error: ValidationError) -> RequestError:
    """The first of pydantic's complaints."""
    first = error.errors(include_url=False, include_input=False)[0]
    location, problem = first["loc"][:3], f"{first['msg']}."
    if isinstance(cause := first.get("ctx", {}).get("error"), RequestError):
        location, problem = (*location, *cause.location), cause.problem
    elif len(location) == 1:
        problem = f"{location[0]!r}: {problem}"
    if first["type"] == "too_long" and location == ("rows",):
        return RequestError(problem, *location, status=HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
    return RequestError(problem, *location)


def _place(location: tuple[str | int, ...]) -> str:
    """As the library's own messages begin."""
    match location:
        case ("rows", int(row), str(name)):
            return f"Column {name!r}, row {row}: "
        case ("rows", int(row)):
            return f"Row {row}: "
    return ""
