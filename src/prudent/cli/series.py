"""The options that `prudent forecast` and `prudent order` share."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

from prudent.cli import console, options
from prudent.cli.options import Column, Columns, Count, File, Reading, Switch
from prudent.errors import PrudentError, warn

if TYPE_CHECKING:
    import pandas as pd

    from prudent.decisions import Costs
    from prudent.forecasting.forecaster import Forecaster
    from prudent.forecasting.reading.export import Prepared
    from prudent.forecasting.verdict import ForecastVerdict
    from prudent.stock.verdict import OrderVerdict

_WIDE_TIME, _WIDE_TARGET = "period", "value"


@Parameter(name="*", group=Group.create_ordered("The series, and the output"))
@dataclass(frozen=True, kw_only=True)
class Forecasting:
    """How an export becomes a forecaster, and where the results go.

    Parameters
    ----------
    target
        The column to forecast.
    time
        The column of dates or periods. Repeat it for several, such as a year and a month.
    wide
        The table has a column for each period. --time and --target then only name the output's.
    series
        A column that names the series, such as the shop or the item. Can be repeated.
    horizon
        How many periods ahead to forecast.
    holidays
        Learn the holidays of this country or region, such as DE or US-IL.
    effort
        How much time to spend on the fit.
    pretrained
        A Chronos model to add, such as amazon/chronos-2.
    save
        Save the forecaster, with its history, to this file.
    load
        A saved forecaster, to which the table is more history. It is not fitted again.
    known
        A column known ahead. By default, those filled in where the target is still to come.
    frequency
        Add the rows up by this period. By default it is detected.
    season
        The periods in a season, if not the calendar's.
    gaps
        What a period with no row means. By default it is detected, and a note says as what.
    outcome
        What the target is, if not what it looks like.
    verbose
        Print the whole verdict.
    """

    target: Column | None = None
    time: Columns | None = None
    wide: Switch = False
    series: Columns | None = None
    horizon: Count | None = None
    censored: options.Censored = None
    holidays: Annotated[str | None, Parameter(metavar="CODE")] = None
    effort: Literal["quick", "default", "thorough"] | None = None
    pretrained: Annotated[str | None, Parameter(metavar="MODEL")] = None
    save: File | None = None
    load: File | None = None
    known: Columns | None = None
    ignore: options.Ignore = None
    frequency: Literal["hour", "day", "week", "month", "quarter", "year"] | None = None
    season: Count | None = None
    gaps: Literal["zero", "unknown"] | None = None
    outcome: Literal["real", "positive", "count"] | None = None
    seed: options.Seed = 0
    jobs: options.Jobs = None
    scheduler: options.Scheduler = None
    output: options.Output = None
    report: options.Report = None
    verbose: Switch = False
    verbatim: options.Verbatim = False
    json: options.Json = False

    def check_outputs(self, *inputs: Path | str | None) -> None:
        """As `options.check_outputs`, but `--save` may replace the file that `--load` names."""
        if self.json and self.output in (None, "-"):
            raise PrudentError("--json prints the verdict, so give the rows a file with -o.")
        options.check_outputs(*inputs, table=self.output, model=self.save, report=self.report)
        options.check_outputs(self.load, table=self.output, report=self.report)

    def show(
        self, verdict: "ForecastVerdict | OrderVerdict", notes: list[str], *first: str
    ) -> None:
        """The verdict goes to standard error if the rows go to standard output."""
        if self.json:
            console.print_json({"notes": notes, **verdict.to_dict()})
        else:
            show = console.note if self.output in (None, "-") else console.print_text
            show(*first, *verdict.sentences(self.verbose), "", *notes)

    @contextmanager
    def prepared(
        self,
        data: Path | str,
        reading: Reading,
        priced: Collection[str] = (),
        by: Collection[str] = (),
        costs: "Costs | None" = None,
    ) -> Iterator["Prepared"]:
        """The forecaster with the export as its history, on `--jobs` cores or the cluster.

        It is saved once the block has ended without an error, so write the outputs in the block.
        The file also holds `costs` for single steps, or else those of the file that was loaded.
        """
        model, earlier = self._model()

        from prudent import storage
        from prudent.forecasting.reading.export import prepare
        from prudent.forecasting.reading.total_rows import total_labels
        from prudent.policy.policy import Policy
        from prudent.runtime.cluster import connected
        from prudent.tables.notes import gathering

        target = self.target or (_WIDE_TARGET if self.wide and not self.load else None)
        with connected(self.scheduler), options.using_cores(self.jobs):
            with gathering() as said:
                frame = self._read(model, data, reading)
            for topic, message in said.items():
                # `prepare` says what became of the rows that are labelled as totals.
                if not (topic.endswith(" totals") and total_labels(frame)):
                    warn(message)
            prepared = prepare(
                model,
                frame,
                target,
                censored=self.censored,
                ignore=self.ignore or (),
                wide=self.wide,
                priced=priced,
                by=by,
            )
            costs = costs or earlier
            kept = Policy(model, costs) if costs and self.save else model
            yield prepared
        if self.save:
            storage.save(kept, self.save)
            console.note(f"Saved the forecaster to {self.save}. The file holds the history.")

    def _read(self, model: "Forecaster", data: Path | str, reading: Reading) -> "pd.DataFrame":
        """The export, with its times as they are written, so that the output can spell them so."""
        from prudent.forecasting.intake import as_names
        from prudent.tables import Schema
        from prudent.tables.frames import find_column
        from prudent.tables.schema import DATE_FORMATS

        # A format with no day, such as %y%m, would turn columns of sales into dates too.
        stated, times = reading.date_format, as_names(model.time, "time")
        source = (reading if "%d" in (stated or "") else replace(reading, date_format=None)).open(
            data
        )
        ignore = self.ignore or ()
        if self.wide:
            frame = source.read(ignore=ignore).frame
        else:
            times = [find_column(name, source.names) for name in times]
            known = Schema(model.panel_.known_columns) if self.load else None
            batch = source.read(known, only=set(source.names).difference(times), ignore=ignore)
            frame, cells = batch.frame, batch.cells.set_axis(source.names, axis=1)
            for name in times:
                if cells[name].dtype.kind == "U" or cells[name].dtype == "str":
                    frame[name] = cells[name]
                else:
                    converter = source.converter(only=[name], sample=batch.cells)
                    frame[name] = converter.frame(batch.cells)[name]
        if stated and len(times) == 1:
            frame.attrs[DATE_FORMATS] = frame.attrs.get(DATE_FORMATS, {}) | {times[0]: stated}
        return frame

    def _model(self) -> tuple["Forecaster", "Costs | None"]:
        """A new forecaster, or the saved one with any costs that its file holds."""
        required = {"target": self.target, "time": self.time, "horizon": self.horizon}
        for name, value in ({"horizon": self.horizon} if self.wide else required).items():
            if value is None and self.load is None:
                raise PrudentError(f"Give a value for --{name}, or a saved forecaster with --load.")

        from prudent import storage
        from prudent.forecasting import Forecaster
        from prudent.policy.policy import costs_of, model_of

        time = self.time[0] if self.time and len(self.time) == 1 else self.time
        given: dict[str, Any] = vars(self) | {"time": time}
        names = signature(Forecaster).parameters
        settings = {name: given[name] for name in names if given.get(name) is not None}
        if self.load is None:
            settings.setdefault("time", _WIDE_TIME)
            return Forecaster(**settings, random_state=self.seed, n_jobs=self.jobs or -1), None
        saved = storage.load(self.load)
        model = model_of(saved)
        if not isinstance(model, Forecaster):
            raise PrudentError(
                f"{self.load} holds a {type(model).__name__}. Give a file that --save wrote."
            )
        fitted = model.get_params()
        for name, value in settings.items():
            if value != fitted[name]:
                raise PrudentError(
                    f"--{name} was settled at the fit. Leave it out, or leave out --load."
                )
        model.n_jobs = self.jobs or -1
        return model, costs_of(saved)


AS_SAVED = Forecasting()
