"""What the server answers, without the HTTP."""

import os
from collections.abc import Collection, Hashable, Sequence
from datetime import timedelta
from http import HTTPStatus
from itertools import islice
from typing import Any, Self

import numpy as np
import pandas as pd

from prudent.decisions import prediction_table
from prudent.distributions.flags import explained
from prudent.errors import PrudentError
from prudent.estimators.adapter import as_predictor
from prudent.estimators.predictor import Predictor
from prudent.explanation.background import background_for
from prudent.explanation.explaining import explain
from prudent.forecasting import Forecaster
from prudent.models.base import ClassifierModel, RegressorModel
from prudent.numerics.arrays import Table
from prudent.policy.policy import Policy, model_of
from prudent.related import Recipe
from prudent.related.statement import Sources
from prudent.server import history
from prudent.server.bodies import Decide, Explain, Find, Outcomes, Predict, Record, Reviews
from prudent.server.deciding import Decider
from prudent.server.description import describe, example_row
from prudent.server.fields import Fields, RequestRows, as_json, joined, records
from prudent.server.groups import Groups
from prudent.server.jobs import DecisionJob, Job, slices
from prudent.server.log import Log, seconds
from prudent.server.orders import OrderList, Stock
from prudent.server.outcomes import logged_name, record_outcomes, record_reviews
from prudent.server.refusal import RequestError, located
from prudent.server.schedule import Schedule
from prudent.tables import Column, Schema
from prudent.tables.frames import as_frame, match_column


class Service:
    """A model that answers requests, with limits that hold across them. Threads may share it.

    Each method takes the body of the route of its name, with `rows` as a table or a list of dicts,
    and returns the body of the reply: ``{"rows": [...], "notes": [...]}``.

    Parameters
    ----------
    model : Policy or fitted model
        One of prudent's, fitted on named columns.
    log : str or path, optional
        An SQLite file that keeps every decision, and so the state of the limits.
    period : str or timedelta, optional
        How often `max_count` starts afresh, such as "1d".
    expect : int, optional
        How many rows arrive in a period, in each group if the costs have `per`.
    background : table, optional
        As for `explain`.
    keep : collection of str
        Fields to log that neither the model nor the costs read. Any others leave no trace.
    related : mapping from name to source, optional
        For a model with related tables: where they are. They are read again as they grow.
    stock : Stock, optional
        For a forecaster: the stock for which to list orders.
    """

    def __init__(
        self,
        model: object,
        *,
        log: str | os.PathLike[str] | None = None,
        period: str | timedelta | None = None,
        expect: int | None = None,
        background: Table = None,
        keep: Collection[str] = (),
        related: Sources | None = None,
        stock: Stock | None = None,
    ) -> None:
        if not isinstance(model, Predictor | ClassifierModel | RegressorModel):
            raise PrudentError(
                "serve takes a Policy or one of prudent's models of a class or a number, not a "
                f"{type(model).__name__}. To open a model file, use prudent.load."
            )
        self._explained = model
        self.policy = model if isinstance(model, Policy) else Policy(model)
        self.forecaster = fitted if isinstance(fitted := model_of(model), Forecaster) else None
        if stock and not self.forecaster:
            raise PrudentError("--stock needs a forecaster, as `prudent forecast --save` writes.")
        self.orders = OrderList(self.forecaster, stock) if self.forecaster and stock else None
        recipe = self.policy.recipe
        if related and not recipe:
            raise PrudentError("The model was fitted without related tables. Leave --related out.")
        self._joiner = recipe.bind(related) if recipe else None
        record, costs = self.policy.record(), self.policy.costs
        inputs = _input_columns(self.policy)
        schema = _requested_columns(inputs, recipe) if recipe else inputs
        priced = [name for name in costs.columns if not match_column(name, inputs.names)]
        kept = [keep] if isinstance(keep, str) else list(keep)
        if record.roles.count:  # a verdict on the log needs it
            kept.append(record.roles.count)
        kept += record.others
        groups = Groups(costs.per, inputs)
        schedule = Schedule.of(period, expect, groups.period)
        if groups.field and groups.field not in (*inputs.names, *priced):
            (kept if groups.period else priced).append(groups.field)
        if costs.per and costs.time:
            kept.append(costs.time)
        self.target = record.roles.target or "outcome"
        self.fields = Fields(schema, priced, costs.tests, kept)
        self._logged = Fields(inputs, priced, costs.tests)
        self._predicted = Fields(schema)
        case, row = self.fields.row_type("Case"), self._predicted.row_type("Inputs")
        self.bodies: dict[str, Any] = {
            "predict": Predict[row],  # type: ignore[valid-type]
            "decide": Decide[case],  # type: ignore[valid-type]
            "explain": Explain[case],  # type: ignore[valid-type]
            "outcomes": Outcomes,
            "reviews": Reviews,
            "find": Find,
        }
        self.background = None if background is None else background_for(model, background)
        self.log = Log(log, logged_name(record, schema.names))
        try:
            self.decider = Decider(self.policy, self.log, schedule, groups)
            self.description = describe(self)
            if any(column.kind == "text" for column in schema.columns):
                # A missing encoder should stop the start, not the first request.
                self.predict([example_row(self.description)])
        except BaseException:
            self.close()
            raise

    def predict(self, rows: Table, **options: Any) -> Record:
        """The columns of `prediction_table`, which takes the `options`."""
        return self._one("predict", rows, options)

    def decide(self, rows: Table, **options: Any) -> Record:
        """The columns of `decide`, and each decision's `id`.

        Parameters
        ----------
        key : str, optional
            A request that repeats a key gets the first answer again, and takes no slot.
        what_if : bool
            Answer as things stand, but take no slot and keep no record.
        references : list of str, optional
            What each case is called, to find it by.
        base_rate, interval, quantiles, above
            As for `Policy.decide` and `prediction_table`.
        """
        return self._one("decide", rows, options)

    def explain(self, rows: Table = None, **options: Any) -> Record:
        """`Explanation.records` for what the rows would get now, or for the decision with an `id`.

        `changeable` and `versus` are as for `prudent.explain`.
        """
        return self._one("explain", rows, options)

    def outcomes(self, rows: Table, **options: Any) -> Record:
        """Log what happened. Each row has a decision's `id` or `reference`, and its `outcome`."""
        return self._one("outcomes", rows, options)

    def reviews(self, rows: Table) -> Record:
        """Log what a person chose. Each row names a decision, and has `done` and a `note`."""
        return self._one("reviews", rows, {})

    def find(self, **options: Any) -> Record:
        """Past decisions, the newest first, by `search`, `action`, `state` or `reference`."""
        return self._one("find", None, options)

    def status(self) -> Record:
        """How many rows were `decided`, and for each of the `limits` its use and a slot's price."""
        return self.decider.status()

    def overview(self, today: float) -> Record:
        """How the recent decisions are going. `today` began at this Unix time."""
        recent = list(islice(self.log.newest_first(), history.RECENT))
        costs = history.costs_so_far(self.decider, recent)
        return history.overview(self.decider, recent, today) | {"costs": costs}

    def drift(self) -> Record:
        """Whether the recent cases differ from the training rows."""
        from prudent.monitoring import drift

        recent = list(islice(self.log.newest_first(), history.RECENT))
        if not recent:
            raise RequestError("No decision is recorded yet.", status=HTTPStatus.CONFLICT)
        frame, groups = joined([self._logged.read([e.fields for e in recent])]), self.decider.groups
        if groups.field and groups.field not in frame:
            frame[groups.field] = [groups.label(e.fields, seconds(e.time)) for e in recent]
        return drift(self.policy, frame).to_dict()

    def file_results(self, frame: pd.DataFrame, shown: Sequence[object] | None) -> pd.DataFrame:
        """What `prudent decide` appends to these typed rows, or would for the actions `shown`."""
        if self._joiner:
            frame = self._joiner.fresh().add(frame)
        return self.decider.file_results(frame, shown)

    def close(self) -> None:
        self.log.file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def answer(self, requests: Sequence[tuple[str, object]]) -> list[Record | Exception]:
        """For each route and body, the reply or the exception. Like rows share one model run."""
        replies: dict[int, Record | Exception] = {}
        batches: dict[Hashable, dict[int, Job]] = {}
        keys: set[str | None] = set()
        for place, (route, content) in enumerate(requests):
            try:
                body = self.bodies[route].read(content)
                if not isinstance(body, Predict):
                    replies[place] = self._alone(body)
                    continue
                job = self._job(body)
                # A retry must find its first attempt in the log.
                alone = job.key is not None and job.key in keys
                # A forecaster takes the rows of a series as one plan, so requests stay apart.
                alone = alone or self.forecaster is not None
                batches.setdefault(("alone", place) if alone else job.batch, {})[place] = job
                keys.add(job.key)
            except Exception as error:  # a fault must reach its own request, and no other
                replies[place] = _refusal(error)
        for batch in batches.values():
            replies.update(zip(batch, self._batch(list(batch.values())), strict=True))
        return [replies[place] for place in range(len(requests))]

    def _one(self, route: str, rows: Table, options: Record) -> Record:
        if rows is not None and not isinstance(rows, list):
            rows = as_frame(rows).to_dict("records")
        [reply] = self.answer([(route, as_json({"rows": rows, **options}))])
        if isinstance(reply, Exception):
            raise reply
        return reply

    def _job(self, body: Predict[Record]) -> Job:
        if isinstance(body, Decide):
            return DecisionJob(body, self._read(self.fields, body.rows))
        return Job(body, self._read(self._predicted, body.rows))

    def _read(self, fields: Fields, rows: list[Record]) -> RequestRows:
        read = fields.read(rows)
        return read.widened(self._joiner) if self._joiner else read

    def _batch(self, jobs: list[Job]) -> list[Record | Exception]:
        try:
            frame = joined([job.rows for job in jobs])
            if decisions := [job for job in jobs if isinstance(job, DecisionJob)]:
                return [*self.decider.answer(decisions, frame)]
            return [*self._predict(jobs, frame)]
        except Exception as error:
            if isinstance(error, RequestError) and error.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
                return [error] * len(jobs)
            if len(jobs) > 1:  # nothing was kept, so each can be tried alone
                return [reply for job in jobs for reply in self._batch([job])]
            return [_refusal(error)]

    def _predict(self, jobs: list[Job], frame: pd.DataFrame) -> list[Record]:
        prediction = as_predictor(model_of(self.policy)).prediction(frame)
        beliefs = prediction.marginals if prediction.actions else prediction.belief()
        rows = records(prediction_table(beliefs, **jobs[0].body.summaries))
        parts = zip(jobs, slices(jobs), strict=True)
        return [{"rows": rows[part], "notes": job.rows.notes} for job, part in parts]

    def _alone(self, body: Explain[Record] | Outcomes | Reviews | Find) -> Record:
        match body:
            case Explain():
                return self._explain(body)
            case Outcomes():
                return record_outcomes(body, self.decider, self.fields)
            case Reviews():
                return record_reviews(body, self.decider)
            case Find():
                return history.find(self.log, body)

    def _explain(self, body: Explain[Record]) -> Record:
        rows, shown, entry = body.rows, body.shown, None
        if rows is None:
            with self.log.transaction(writing=False) as log:
                entry = log.entry(body)
            rows, shown = [entry.fields], [entry.advised]
        read = self._logged.read(rows) if entry else self._read(self.fields, rows)
        frame, model = joined([read]), self._explained
        if self.decider.limits:
            shown = shown or [row["action"] for row in self.decide(rows, what_if=True)["rows"]]
            model = self.decider.policy_that_gives(read, [str(action) for action in shown])
        explanation = explain(
            model, frame, background=self.background, changeable=body.changeable, versus=body.versus
        )
        answers, notes = as_json(explanation.records()), [*read.notes, *explanation.notes]
        beliefs = self.policy.prediction(frame).marginals.values()
        for answer, *flags in zip(answers, *(belief.flags for belief in beliefs), strict=True):
            answer["meanings"] = explained(np.bitwise_or.reduce(flags))
        if entry and str(answers[0].get("action", entry.advised)) != str(entry.advised):
            changed = (
                f"The decision was {entry.advised!r}, under another model, costs or base rate."
            )
            answers[0]["changed"] = changed
            notes.append(changed)
        return {"rows": answers, "notes": notes}


def _input_columns(policy: Policy) -> Schema:
    record = policy.record()
    if (schema := record.schema) is None:
        raise PrudentError("serve needs a model fitted on named columns, not on an array.")
    if pictures := [column.name for column in schema.columns if column.picture]:
        raise PrudentError(
            f"serve cannot take a model of pictures: {pictures[0]!r} holds paths, by which a "
            "request could open any picture on this machine. Use predict or decide."
        )
    # Those that name a series have no type of their own.
    keys = [Column(name, "category") for name in record.columns or () if name not in schema.names]
    return Schema((*keys, *schema.columns))


def _requested_columns(inputs: Schema, recipe: Recipe) -> Schema:
    """A request holds what links a case to the related tables, in place of their summaries."""
    columns = {name: Column(name, "category") for name in recipe.keys}
    if recipe.time:
        columns[recipe.time.name] = recipe.time
    own = {column.name: column for column in inputs.columns if column.name not in recipe.columns}
    return Schema(tuple((columns | own).values()))


def _refusal(error: Exception) -> Exception:
    return located(error) if isinstance(error, PrudentError) else error
