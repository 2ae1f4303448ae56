"""What the server answers, without the HTTP."""

import os
from collections import Counter
from collections.abc import Hashable, Sequence
from datetime import timedelta
from http import HTTPStatus
from typing import Any, Self

from prudent.decisions import prediction_table
from prudent.errors import PrudentError
from prudent.evaluation.verdict.result import plain
from prudent.explanation.background import background_for
from prudent.explanation.explaining import explain
from prudent.models.base import ClassifierModel, RegressorModel
from prudent.numerics.arrays import Table
from prudent.policy.policy import Policy, model_of
from prudent.server.deciding import Decider, records, slices
from prudent.server.fields import Fields, Record, as_json, joined
from prudent.server.jobs import OPTIONS, Job, checked_body
from prudent.server.log import Log
from prudent.server.outcomes import log_outcomes, logged_name, read_outcomes
from prudent.server.refusal import RequestError, located
from prudent.server.schedule import Schedule
from prudent.tables.frames import as_frame

MAX_EXPLAINED = 100  # rows in a request: each takes thousands of predictions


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
        How many rows arrive in a period.
    background : table, optional
        As for `explain`.
    """

    def __init__(
        self,
        model: Any,
        *,
        log: str | os.PathLike[str] | None = None,
        period: str | timedelta | None = None,
        expect: int | None = None,
        background: Table = None,
    ) -> None:
        self.saved, self.model = model, model_of(model)
        schedule = Schedule.of(period, expect)
        if hasattr(self.model, "predict_dists"):
            raise PrudentError("serve cannot take a model fitted with --action. Use decide.")
        if not isinstance(self.model, ClassifierModel | RegressorModel):
            raise PrudentError(
                "serve takes a Policy or one of prudent's models of a class or a number, not a "
                f"{type(self.model).__name__}. To open a model file, use prudent.load."
            )
        self.policy = model if isinstance(model, Policy) else Policy(model)
        if (schema := self.model.schema_) is None:
            raise PrudentError("serve needs a model fitted on named columns, not on an array.")
        if pictures := [column.name for column in schema.columns if column.picture]:
            raise PrudentError(
                f"serve cannot take a model of pictures: {pictures[0]!r} holds paths, by which a "
                "request could open any picture on this machine. Use predict or decide."
            )
        for encoder in getattr(getattr(self.model, "encoder_", None), "pretrained", {}).values():
            _ = encoder.network  # A missing encoder should stop the start, not the first request.
        costs = self.policy.costs
        self.target: str = getattr(self.model, "target_name_", None) or "outcome"
        self.fields = dict.fromkeys(
            ("decide", "explain"), Fields(schema, costs.columns, costs.tests)
        )
        self.fields["predict"] = Fields(schema)
        self.background = None if background is None else background_for(model, background)
        self.log = Log(log, logged_name(self.target, schema.names))
        try:
            self.decider = Decider(self.policy, self.log, schedule)
        except PrudentError:
            self.close()
            raise

    def predict(self, rows: Any, **options: Any) -> Record:
        """The columns of `prediction_table`, which takes the `options`."""
        return self._one("predict", rows, options)

    def decide(self, rows: Any, **options: Any) -> Record:
        """The columns of `decide`, and each decision's `id`.

        Parameters
        ----------
        key : str, optional
            A request that repeats a key gets the first answer again, and takes no slot.
        what_if : bool
            Answer as things stand, but take no slot and keep no record.
        base_rate, interval, quantiles, above
            As for `Policy.decide` and `prediction_table`.
        """
        return self._one("decide", rows, options)

    def explain(self, rows: Any = None, **options: Any) -> Record:
        """`Explanation.records` for what the rows would get now, or for the decision with an `id`.

        `changeable` and `versus` are as for `prudent.explain`.
        """
        return self._one("explain", rows, options)

    def outcomes(self, rows: Any) -> Record:
        """Log what happened. Each row has a decision's `id`, its `outcome`, and any other facts."""
        return self._one("outcomes", rows, {})

    def status(self) -> Record:
        """How many rows were `decided`, and for each of the `limits` its use and a slot's price."""
        return self.decider.status()

    def close(self) -> None:
        self.log.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def answer(self, requests: Sequence[tuple[str, Any]]) -> list[Any]:
        """For each route and body, the reply or the exception. Like rows share one model run."""
        replies: list[Any] = [None] * len(requests)
        batches: dict[Hashable, dict[int, Job]] = {}
        keys: set[str | None] = set()
        for place, (route, body) in enumerate(requests):
            try:
                if route in ("explain", "outcomes"):
                    method = self._explain if route == "explain" else self._outcomes
                    replies[place] = method(checked_body(body, OPTIONS[route]))
                    continue
                job = Job.read(route, body, self.fields[route])
                # A retry must find its first attempt in the log.
                alone = job.key is not None and job.key in keys
                batches.setdefault(place if alone else job.batch, {})[place] = job
                keys.add(job.key)
            except Exception as error:  # a fault must reach its own request, and no other
                replies[place] = self._refusal(error)
        for batch in batches.values():
            for place, reply in zip(batch, self._batch(list(batch.values())), strict=True):
                replies[place] = reply
        return replies

    def _one(self, route: str, rows: Any, options: Record) -> Record:
        if rows is not None and not isinstance(rows, list):
            rows = as_frame(rows).to_dict("records")
        [reply] = self.answer([(route, as_json({"rows": rows, **options}))])
        if isinstance(reply, Exception):
            raise reply
        return reply

    def _batch(self, jobs: list[Job]) -> list[Any]:
        try:
            return self.decider.answer(jobs) if jobs[0].route == "decide" else self._predict(jobs)
        except Exception as error:
            if isinstance(error, RequestError) and error.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
                return [error] * len(jobs)
            if len(jobs) > 1:  # nothing was kept, so each can be tried alone
                return [reply for job in jobs for reply in self._batch([job])]
            return [self._refusal(error)]

    def _refusal(self, error: Exception) -> Exception:
        fields = self.fields["decide"].columns
        return located(error, fields) if isinstance(error, PrudentError) else error

    def _predict(self, jobs: list[Job]) -> list[Record]:
        belief = self.model.predict_dist(joined([job.rows for job in jobs]))
        rows = records(prediction_table(belief, **jobs[0].summaries))
        parts = zip(jobs, slices(jobs), strict=True)
        return [{"rows": rows[part], "notes": job.rows.notes} for job, part in parts]

    def _explain(self, body: Record) -> Record:
        rows, actions = body.get("rows"), None
        if "id" in body or "key" in body:
            if rows is not None:
                raise RequestError('Give "rows" or the "id" of a decision, not both.', "rows")
            with self.log.transaction():
                _, action, fields = self.log.decision(body)
            rows, actions = [fields], [action]
        read, model = self.fields["explain"].read(rows, MAX_EXPLAINED), self.saved
        if limited := self.policy.costs.limits(1):
            # With just the slots that the rows get, explain's allocation is the service's.
            actions = actions or [row["action"] for row in self.decide(rows, what_if=True)["rows"]]
            taken = Counter(actions)
            slots = {name: taken[name] for name in limited if taken[name] < len(actions)}
            model = self.policy.with_costs(self.policy.costs.with_limits(slots))
        options = {name: body[name] for name in ("changeable", "versus") if name in body}
        if isinstance(options.get("versus"), list | dict):
            raise RequestError('"versus" is the name of one action.', "versus")
        explanation = explain(model, joined([read]), background=self.background, **options)
        answers, notes = plain(explanation.records()), [*read.notes, *explanation.notes]
        if "rows" not in body and actions and str(answers[0].get("action", action)) != str(action):
            notes.append(f"The decision was {action!r}, under another model, costs or base rate.")
        return {"rows": answers, "notes": notes}

    def _outcomes(self, body: Record) -> Record:
        inputs = self.fields["decide"].columns
        facts = read_outcomes(body.get("rows"), self.target, self.model, inputs)
        return {"rows": log_outcomes(self.log, facts, self.decider.clock()), "notes": []}
