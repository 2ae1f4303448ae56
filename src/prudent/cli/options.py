"""The arguments that several commands share, and the checks on them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

from cyclopts import Group, Parameter, validators

from prudent.errors import PrudentError

if TYPE_CHECKING:
    from prudent.decisions import Costs
    from prudent.estimators.predictor import Predictor
    from prudent.models.base import Model
    from prudent.tables import Source

_INPUT_ENDINGS = (".csv", ".tsv", ".gz", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".toml")


def _expanded(hint: type, tokens: Any) -> Path:
    from prudent.tables.atomic import as_path

    # A shell leaves the ~ of --costs=~/costs.toml alone.
    return as_path(tokens[0].value)


def _as_typed(hint: type, tokens: Any) -> str:
    """A table may be in a database, whose address a `Path` would spoil."""
    return "-" if tokens[0].value == "./-" else str(tokens[0].value)


def _check_share(hint: type, value: float) -> None:
    if not 0 < value < 1:
        raise ValueError("Give a share between 0 and 1, such as 0.9.")


_POSITIVE = validators.Number(gt=0)

# What kind of value an option takes.
File: TypeAlias = Annotated[Path, Parameter(converter=_expanded, metavar="FILE")]
Place: TypeAlias = Annotated[str, Parameter(converter=_as_typed, metavar="TABLE")]
Column: TypeAlias = Annotated[str, Parameter(metavar="COL")]
Columns: TypeAlias = Annotated[list[str], Parameter(metavar="COL")]
Count: TypeAlias = Annotated[int, Parameter(metavar="N", validator=_POSITIVE)]
Seconds: TypeAlias = Annotated[float, Parameter(metavar="SECONDS", validator=_POSITIVE)]
Share: TypeAlias = Annotated[float, Parameter(metavar="P", validator=_check_share)]
Switch: TypeAlias = Annotated[bool, Parameter(show_default=False)]

# Options that mean the same to every command.
Data: TypeAlias = Annotated[
    Place,
    Parameter(
        help="CSV, TSV, JSON Lines, Parquet (file or folder), xlsx, DATABASE#TABLE, or - to pipe."
    ),
]
ModelFile: TypeAlias = Annotated[File, Parameter(help="A file that `prudent fit` wrote.")]
OtherCosts: TypeAlias = Annotated[
    File | None, Parameter(help="A TOML file of costs, in place of any saved with the model.")
]
Output: TypeAlias = Annotated[
    Place | None,
    Parameter(
        alias="-o",
        help="Write the rows to this .csv, .tsv, .jsonl, .parquet, .xlsx or DATABASE#TABLE.",
    ),
]
Report: TypeAlias = Annotated[File | None, Parameter(help="Also write a one-page HTML report.")]
Json: TypeAlias = Annotated[Switch, Parameter(help="Print the summary as JSON.")]
Importance: TypeAlias = Annotated[
    Switch, Parameter(help="Also measure which columns matter, as --report does.")
]
Verbatim: TypeAlias = Annotated[
    Switch, Parameter(help="Put no ' before text that a spreadsheet would run.")
]
Ignore: TypeAlias = Annotated[
    Columns | None, Parameter(help="A column to leave out. Can be repeated.")
]
Weight: TypeAlias = Annotated[
    Column | None, Parameter(help="A column of how much each row matters.")
]
Cases: TypeAlias = Annotated[
    Column | None, Parameter(help="A column of how many cases each row stands for.")
]
Censored: TypeAlias = Annotated[
    str | None,
    Parameter(
        metavar="FORMULA",
        help='True where the target is only a lower bound, such as "sales >= stock".',
    ),
]
Encode: TypeAlias = Annotated[
    list[str] | None,
    Parameter(
        metavar="COL[=MODEL]",
        help="Read a column of text or of pictures' paths with a pretrained encoder, which is "
        "downloaded unless MODEL is a folder. Can be repeated.",
    ),
]
Related: TypeAlias = Annotated[
    list[str] | None,
    Parameter(
        metavar="NAME=SOURCE",
        help="A related table. At the fit, add its key and time, as in "
        "orders=orders.csv,on=customer,time=date. Can be repeated.",
    ),
]
AsOf: TypeAlias = Annotated[
    str | None,
    Parameter(
        metavar="DATE",
        help="For a model fitted with --entity: the day. By default, the day after the log's last.",
    ),
]
Jobs: TypeAlias = Annotated[Count | None, Parameter(help="How many cores to use. By default, all.")]
Scheduler: TypeAlias = Annotated[
    str | None, Parameter(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
]
Seed: TypeAlias = Annotated[
    int,
    Parameter(
        metavar="N", help="Fixes all that is random.", validator=validators.Number(gte=0, lt=2**31)
    ),
]


@Parameter(name="*", group=Group.create_ordered("Reading the table"))
@dataclass(frozen=True, kw_only=True)
class Reading:
    """Mirrors `tables.Reading`, which cannot be imported without pandas.

    Parameters
    ----------
    query
        A SELECT that gives the rows of a database.
    sheet
        The workbook's sheet, by name or by number from 1.
    decimal
        The decimal mark: . or ,
    date_format
        How dates are written, such as %d/%m/%Y.
    skip
        How many lines stand above the header.
    encoding
        The text encoding, such as cp1252.
    separator
        What stands between the cells: , or ; or | or tab
    category
        A column of codes, such as postcodes, that only look like numbers. Can be repeated.
    """

    query: Annotated[str | None, Parameter(metavar="SQL")] = None
    sheet: Annotated[str | None, Parameter(metavar="NAME")] = None
    decimal: Annotated[Literal[".", ","] | None, Parameter(metavar="MARK", show_choices=False)] = (
        None
    )
    date_format: Annotated[str | None, Parameter(metavar="FORMAT")] = None
    skip: Annotated[int | None, Parameter(metavar="N")] = None
    encoding: Annotated[str | None, Parameter(metavar="NAME")] = None
    separator: Annotated[str | None, Parameter(metavar="MARK")] = None
    category: Annotated[tuple[str, ...], Parameter(metavar="COL", show_default=False)] = ()

    def open(self, place: Path | str) -> "Source":
        from prudent import tables

        return tables.Source(place, tables.Reading(**asdict(self)))

    def open_cases(
        self,
        saved: object,
        place: Path | str,
        related: list[str] | None,
        as_of: str | None = None,
        *,
        labelled: bool = False,
    ) -> "Source":
        """The table, with what the model's recipe makes of any related tables."""
        from prudent.policy.policy import cases_for
        from prudent.related import parse_related

        tables = parse_related(related)
        return cases_for(saved, self.open(place), tables, as_of=as_of, labelled=labelled)


AS_FOUND = Reading()


def places_of(related: list[str] | None) -> list[str]:
    """Where the related tables are, as no output may replace one."""
    from prudent.related import parse_related

    return [str(table.source) for table in parse_related(related).values()]


def read_costs(path: Path | None) -> "Costs | None":
    from prudent.decisions import Costs

    return None if path is None else Costs.from_file(path)


def load_predictor(path: Path, costs: Path | None = None) -> "Predictor | Model":
    """The model in a file, or its policy if it was saved with costs or is given some now."""
    from prudent.estimators.adapter import as_predictor
    from prudent.estimators.predictor import Predictor
    from prudent.models.base import ClassifierModel, RegressorModel
    from prudent.policy.policy import Policy
    from prudent.storage import load

    stated, saved = read_costs(costs), load(path)
    if not isinstance(saved, Predictor | ClassifierModel | RegressorModel):
        raise PrudentError(
            f"{path} holds a {type(saved).__name__}, which predicts no distribution for a row. "
            "Use it from Python, or give a model that `prudent fit` wrote."
        )
    if as_predictor(saved).record().schema is None:
        raise PrudentError(
            f"{path} was fitted on an array, so a table's columns cannot be matched to it by "
            "name. Fit it on a frame, or use it from Python."
        )
    if stated is None:
        return saved
    return saved.with_costs(stated) if isinstance(saved, Policy) else Policy(saved, stated)


@contextmanager
def using_cores(jobs: int | None, saved: object = None) -> Iterator[None]:
    """Holds all of a command's work to `--jobs`, in place of the `n_jobs` saved with its model."""
    from sklearn.base import BaseEstimator

    from prudent.policy.policy import model_of
    from prudent.runtime.threads import limited_to

    model = model_of(saved)
    if isinstance(model, BaseEstimator) and "n_jobs" in model.get_params(deep=False):
        model.set_params(n_jobs=-1)
    with limited_to(jobs or -1):
        yield


def target_of(saved: object) -> str:
    from prudent.estimators.adapter import as_predictor

    if (name := as_predictor(saved).record().roles.target) is None:
        raise PrudentError(
            "The model does not know what its target is called. Fit it on a named column, or give "
            "`prudent evaluate` a --target."
        )
    return name


def check_outputs(
    *inputs: Path | str | None,
    table: Path | str | None = None,
    model: Path | None = None,
    report: Path | None = None,
) -> None:
    """Refuses, before any long work, an output that could not or should not be written."""
    from prudent.tables.atomic import as_path, check_writable, refuse_overwriting
    from prudent.tables.writing import check_destination

    files = [path for path in (model, report) if path and str(path) != "-"]
    for path in files:
        refuse_overwriting(path, *filter(None, inputs))
        check_writable(path)
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise PrudentError(f"Cannot write {path}: permission is denied. Choose another place.")
    if table and str(table) != "-":
        check_destination(table, *inputs)
        files.append(as_path(table))
    if len({path.resolve() for path in files}) < len(files):
        raise PrudentError(f"Two outputs are both {files[0]}. Give each its own name.")
    # A slip of tab completion should not replace someone's table with a model or a page.
    for what, given, example in ("model", model, "model.prudent"), ("report", report, "page.html"):
        if given and (str(given) == "-" or given.suffix.lower() in _INPUT_ENDINGS):
            raise PrudentError(f"The {what} needs a file name such as {example}, not {given}.")
