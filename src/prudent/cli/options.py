"""The arguments that several commands share, and the checks on them."""

import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

from cyclopts import Group, Parameter, validators

from prudent.errors import PrudentError

if TYPE_CHECKING:
    from prudent.decisions import Costs
    from prudent.tables import Source

_INPUT_ENDINGS = (".csv", ".tsv", ".gz", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".toml")


def _expanded(hint: type, tokens: Any) -> Path:
    # A shell leaves the ~ of --costs=~/costs.toml alone.
    return Path(tokens[0].value).expanduser()


File: TypeAlias = Annotated[Path, Parameter(converter=_expanded)]
Data: TypeAlias = Annotated[
    File, Parameter(help="CSV, TSV, JSON Lines, Parquet (a file or a folder), xlsx, or - to pipe.")
]
ModelFile: TypeAlias = Annotated[File, Parameter(help="A file that `prudent fit` wrote.")]
Output: TypeAlias = Annotated[
    File | None,
    Parameter(alias="-o", help="Write the rows to this .csv, .tsv, .jsonl, .parquet or .xlsx."),
]
Report: TypeAlias = Annotated[File | None, Parameter(help="Also write a one-page HTML report.")]
Json: TypeAlias = Annotated[bool, Parameter(help="Print the summary as JSON.", show_default=False)]
Verbatim: TypeAlias = Annotated[
    bool,
    Parameter(help="Put no ' before text that a spreadsheet would run.", show_default=False),
]
Scheduler: TypeAlias = Annotated[
    str | None, Parameter(help="Run on the Dask cluster whose scheduler has this address.")
]
Seed: TypeAlias = Annotated[
    int,
    Parameter(help="Fixes all that is random.", validator=validators.Number(gte=0, lt=2**31)),
]
Share: TypeAlias = Annotated[float, Parameter(validator=validators.Number(gt=0, lt=1))]
Ignore: TypeAlias = Annotated[
    list[str] | None, Parameter(help="A column to leave out. Can be repeated.")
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
        The decimal mark.
    date_format
        How dates are written, such as %d/%m/%Y.
    skip
        How many lines stand above the header.
    encoding
        The text encoding, such as cp1252.
    """

    sheet: str | None = None
    decimal: Literal[".", ","] | None = None
    date_format: str | None = None
    skip: int | None = None
    encoding: str | None = None

    def open(self, path: Path) -> "Source":
        from prudent import tables

        return tables.Source(path, tables.Reading(**asdict(self)))


AS_FOUND = Reading()


def read_costs(path: Path | None) -> "Costs | None":
    from prudent.decisions import Costs

    return None if path is None else Costs.from_file(path)


def load_predictor(path: Path, costs: Path | None = None) -> Any:
    """The model in a file, or its policy if it was saved with costs or is given some now."""
    from prudent.storage import load
    from prudent.workflows.policy import Policy

    stated, saved = read_costs(costs), load(path)
    if not hasattr(saved, "predict_dist"):
        raise PrudentError(
            f"{path} holds a {type(saved).__name__}, which predicts no distribution. Use it from "
            "Python, or give a model that `prudent fit` wrote."
        )
    if stated is None:
        return saved
    return saved.with_costs(stated) if isinstance(saved, Policy) else Policy(saved, stated)


def model_in(saved: Any) -> Any:
    return getattr(saved, "model", saved)


def target_of(model: Any) -> str:
    name: str | None = getattr(model, "target_name_", None)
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
    for flag, given, example in ("-o", model, "model.prudent"), ("--report", report, "page.html"):
        if given and (str(given) == "-" or given.suffix.lower() in _INPUT_ENDINGS):
            raise PrudentError(f"{flag} takes a file name such as {example}, not {given}.")
