"""The bodies of requests. Pydantic checks them, and writes their OpenAPI schemas."""

from typing import Annotated, Any, Generic, Literal, Self, TypeAlias, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    FiniteFloat,
    GetPydanticSchema,
    ValidationError,
    model_validator,
)
from pydantic_core import core_schema

from prudent.server.refusal import RequestError, invalid

# Each row is held as Python objects several times over, and other requests wait meanwhile.
MAX_ROWS = 10_000
MAX_EXPLAINED = 100  # each takes thousands of predictions
_MAX_LEVELS, _MAX_NAME, _MAX_NOTE, _MAX_TEXT = 200, 255, 2000, 2**23

Record: TypeAlias = dict[str, Any]
Row = TypeVar("Row")

Whole = Annotated[int, Field(gt=-(2**63), lt=2**63)]
# A bound on its length makes pydantic check that text is valid Unicode.
Text = Annotated[str, Field(max_length=_MAX_TEXT)]
Name = Annotated[str, Field(min_length=1, max_length=_MAX_NAME)]
Levels = Annotated[list[FiniteFloat], Field(max_length=_MAX_LEVELS)]
Choice = bool | Whole | FiniteFloat | Text


def one_of(kinds: Any, problem: str) -> Any:
    """A union that is refused with one sentence, in place of one for each of its members."""
    return Annotated[
        kinds,
        GetPydanticSchema(
            lambda source, handler: core_schema.custom_error_schema(
                handler(source), "cell_type", custom_error_message=problem
            )
        ),
    ]


Cell = one_of(Choice | None, "Give a finite number or text, or null for a gap")
Quantity = one_of(Whole | FiniteFloat | Text | None, "Give a finite number or text, or null")


class Body(BaseModel):
    """An unknown option is refused, as a misspelt `what_if` would take a slot."""

    model_config = ConfigDict(strict=True, extra="forbid", frozen=True)

    @classmethod
    def read(cls, body: object) -> Self:
        """Raises a `RequestError` at the first part that is wrong. A null option is left out."""
        if not isinstance(body, dict):
            raise RequestError('The body should be a JSON object, such as {"rows": [{…}]}.')
        try:
            return cls.model_validate({k: v for k, v in body.items() if v is not None})
        except ValidationError as error:
            raise invalid(error) from None


class Predict(Body, Generic[Row]):
    """Each row's predictive distribution."""

    rows: list[Row] = Field(min_length=1, max_length=MAX_ROWS)
    interval: FiniteFloat | None = Field(default=None, description="The chance of lower to upper.")
    quantiles: Levels | None = Field(default=None, description="Levels at which to give q_<level>.")
    above: Levels | None = Field(
        default=None, description="Values at which to give p_above_<value>."
    )

    @property
    def summaries(self) -> Record:
        """The arguments of `prediction_table`."""
        given = {"interval": self.interval, "quantiles": self.quantiles, "above": self.above}
        return {name: value for name, value in given.items() if value is not None}


class Decide(Predict[Row], Generic[Row]):
    """Each row's least-cost action, within the limits."""

    key: Name | None = Field(
        default=None, description="Names the request. A retry gets the first answer."
    )
    what_if: bool = Field(default=False, description="Take no slot, and keep no record.")
    base_rate: dict[Text, FiniteFloat] | None = Field(
        default=None, min_length=1, description="The classes' shares among such rows."
    )
    references: list[Name | None] | None = Field(
        default=None, description="What each case is called."
    )
    new_references: bool = Field(
        default=False, description="Refuse a reference that is repeated, or is in the log."
    )
    shown: list[Choice] | None = Field(
        default=None,
        description="Each row's choice as it was shown. If one has changed, the reply is 409.",
    )
    as_file: bool = Field(default=False, description="Share the slots among these rows alone.")
    skip: list[Whole] = Field(
        default=[], description="With as_file: positions of rows not to record."
    )
    prices: dict[Text, FiniteFloat | None] | None = Field(
        default=None,
        description="With what_if: decide each row alone, at an earlier reply's prices.",
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        _check_one_each(self.rows, references=self.references, shown=self.shown)
        if self.skip and not (self.as_file and set(self.skip) < set(range(len(self.rows)))):
            raise RequestError('"skip" goes with "as_file", and lists some of the rows.', "skip")
        if self.prices is not None and (self.as_file or not self.what_if):
            raise RequestError('"prices" goes with "what_if", and not "as_file".', "prices")
        return self


class Naming(Body):
    """The ways to name a decision."""

    id: Whole | None = Field(default=None, description="As /decide answered.")
    key: Name | None = Field(default=None, description="That of a request of one row.")
    reference: Name | None = Field(default=None, description="What the case was called.")

    @property
    def name(self) -> tuple[str, int | str] | None:
        """The first way that is used, and its value."""
        ways = {"id": self.id, "key": self.key, "reference": self.reference}
        return next(((by, value) for by, value in ways.items() if value is not None), None)


class Explain(Naming, Generic[Row]):
    """The reasons for each row's action or prediction, or for an earlier decision."""

    rows: list[Row] | None = Field(default=None, min_length=1, max_length=MAX_EXPLAINED)
    shown: list[Choice] | None = Field(
        default=None, description="Each row's action, if it is settled."
    )
    changeable: list[Text] | Text = Field(
        default=[], description="Columns in which to seek a change."
    )
    versus: Choice | None = Field(
        default=None, description="An action to compare with, and to seek."
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.rows is None) == (self.name is None):
            raise RequestError('Give either "rows" or the "id" of a decision.', "rows")
        _check_one_each(self.rows or [], shown=self.shown)
        return self


class Outcome(Naming):
    """What came of a decision. Other fields are facts, which are logged if they are to be kept."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[Text, Cell]  # type: ignore[valid-type]


class Outcomes(Body):
    """Record what happened after earlier decisions. Each row needs an `outcome`."""

    rows: list[Outcome] = Field(min_length=1, max_length=MAX_ROWS)
    partial: bool = Field(
        default=False,
        description="List as `unmatched` the rows that name no one decision, and keep the rest.",
    )


class Review(Naming):
    done: Choice = Field(description="The action or quantity that was really chosen.")
    note: str | None = Field(
        default=None, max_length=_MAX_NOTE, description="Why; needed to overrule."
    )


class Reviews(Body):
    """Record what a person did about earlier decisions."""

    rows: list[Review] = Field(min_length=1, max_length=MAX_ROWS)


class Find(Naming):
    """Past decisions, the newest first."""

    search: Text = Field(default="", description="Text in the reference, the fields or the note.")
    action: Text | None = Field(default=None, description="The action that was advised.")
    state: Literal["all", "unreviewed", "overruled", "no_outcome"] = "all"
    before: Whole | None = Field(default=None, description="Only decisions with a lower id.")
    count: int = Field(default=50, ge=1, le=1000)


class Shown(Body):
    shown: list[Choice]


def _check_one_each(rows: list[Any], **lists: list[Any] | None) -> None:
    for name, given in lists.items():
        if given is not None and len(given) != len(rows):
            raise RequestError(f'"{name}" needs one entry for each row.', name)
