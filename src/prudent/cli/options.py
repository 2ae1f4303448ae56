"""The arguments that several commands share, and the checks on them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

from cyclopts import Group, Parameter, validators

from prudent.cli.start_up import import_scikit_learn
from prudent.errors import PrudentError

if TYPE_CHECKING:
    from prudent.decisions import Costs
    from prudent.tables import Source

_INPUT_ENDINGS = (".csv", ".tsv", ".gz", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".toml")


def _expanded(hint: type, tokens: Any) -> Path:
    from prudent.tables.atomic import as_path

    # A shell leaves the ~ of --costs=~/costs.toml alone.
    return as_path(tokens[0].value)


def _check_share(hint: type, value: float) -> None:
    if not 0 < value < 1:
        raise ValueError("Give a share between 0 and 1, such as 0.9.")


_POSITIVE = validators.Number(gt=0)

# What kind of value an option takes.
File: TypeAlias = Annotated[Path, Parameter(converter=_expanded, metavar="FILE")]
Column: TypeAlias = Annotated[str, Parameter(metavar="COL")]
Columns: TypeAlias = Annotated[list[str], Parameter(metavar="COL")]
Count: TypeAlias = Annotated[int, Parameter(metavar="N", validator=_POSITIVE)]
Seconds: TypeAlias = Annotated[float, Parameter(metavar="SECONDS", validator=_POSITIVE)]
Share: TypeAlias = Annotated[float, Parameter(metavar="P", validator=_check_share)]
Switch: TypeAlias = Annotated[bool, Parameter(show_default=False)]

# Options that mean the same to every command.
Data: TypeAlias = Annotated[
    File, Parameter(help="CSV, TSV, JSON Lines, Parquet (a file or a folder), xlsx, or - to pipe.")
]
ModelFile: TypeAlias = Annotated[File, Parameter(help="A file that `prudent fit` wrote.")]
OtherCosts: TypeAlias = Annotated[
    File | None, Parameter(help="A TOML file of costs, in place of any saved with the model.")
]
Output: TypeAlias = Annotated[
    File | None,
    Parameter(alias="-o", help="Write the rows to this .csv, .tsv, .jsonl, .parquet or .xlsx."),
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

    sheet: Annotated[str | None, Parameter(metavar="NAME")] = None
    decimal: Annotated[Literal[".", ","] | None, Parameter(metavar="MARK", show_choices=False)] = (
        None
    )
    date_format: Annotated[str | None, Parameter(metavar="FORMAT")] = None
    skip: Annotated[int | None, Parameter(metavar="N")] = None
    encoding: Annotated[str | None, Parameter(metavar="NAME")] = None
    separator: Annotated[str | None, Parameter(metavar="MARK")] = None
    category: Annotated[tuple[str, ...], Parameter(metavar="COL", show_default=False)] = ()

    def open(self, path: Path) -> "Source":
        from prudent import tables

        return tables.Source(path, tables.Reading(**asdict(self)))


AS_FOUND = Reading()


def read_costs(path: Path | None) -> "Costs | None":
    from prudent.decisions import Costs

    return None if path is None else Costs.from_file(path)


def load_predictor(path: Path, costs: Path | None = None) -> Any:
    """The model in a file, or its policy if it was saved with costs or is given some now."""
    import_scikit_learn()

    from prudent.models.base import Model
    from prudent.policy.policy import Policy, model_of
    from prudent.storage import load

    stated, saved = read_costs(costs), load(path)
    if getattr(saved, "reads_history", False):
        raise PrudentError(
            f"{path} holds a Forecaster, which works from the history of its series and not row by "
            f"row. Give it the latest rows with: prudent forecast DATA --load {path}"
        )
    if not (isinstance(saved, Policy | Model) and hasattr(saved, "predict_dist")):
        raise PrudentError(
            f"{path} holds a {type(saved).__name__}, which predicts no distribution for a row. "
            "Use it from Python, or give a model that `prudent fit` wrote."
        )
    if model_of(saved).schema_ is None:
        raise PrudentError(
            f"{path} was fitted on an array, so a table's columns cannot be matched to it by "
            "name. Fit it on a frame, or use it from Python."
        )
    if stated is None:
        return saved
    return saved.with_costs(stated) if isinstance(saved, Policy) else Policy(saved, stated)


@contextmanager
def using_cores(jobs: int | None, saved: Any = None) -> Iterator[None]:
    """Holds all of a command's work to `--jobs`, in place of the `n_jobs` saved with its model."""
    from prudent.policy.policy import model_of
    from prudent.runtime.threads import limited_to

    if hasattr(model := model_of(saved), "n_jobs"):
        model.n_jobs = -1
    with limited_to(jobs or -1):
        yield


def target_of(saved: Any) -> str:
    from prudent.policy.policy import model_of

    name: str | None = getattr(model_of(saved), "target_name_", None)
    if name is None:
        raise PrudentError(
            "The model does not know what its target is called. Fit it on a named column, or give "
            "`prudent evaluate` a --target."
        )
    return name


def check_outputs(
    *inputs: Path | None,
    table: Path | None = None,
    model: Path | None = None,
    report: Path | None = None,
) -> None:
    """Refuses, before any long work, an output that could not or should not be written."""
    from prudent.tables.atomic import check_writable, refuse_overwriting
    from prudent.tables.writing import check_destination

    outputs = [path for path in (table, model, report) if path and str(path) != "-"]
    for path in outputs:
        refuse_overwriting(path, *filter(None, inputs))
        (check_destination if path is table else check_writable)(path)
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise PrudentError(f"Cannot write {path}: permission is denied. Choose another place.")
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise PrudentError(f"Two outputs are both {outputs[0]}. Give each its own name.")
    # A slip of tab completion should not replace someone's table with a model or a page.
    for what, given, example in ("model", model, "model.prudent"), ("report", report, "page.html"):
        if given and (str(given) == "-" or given.suffix.lower() in _INPUT_ENDINGS):
            raise PrudentError(f"The {what} needs a file name such as {example}, not {given}.")
