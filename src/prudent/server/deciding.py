"""Decides batches of requests, within the limits, and records them before they are answered."""

import math
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from http import HTTPStatus

import numpy as np
import pandas as pd

from prudent.decisions import Allocation, allocate, objectives, prediction_table
from prudent.decisions.potential import beliefs_by_action, under_actions, with_penalties
from prudent.decisions.problems import NamedActions, Problem, problem_of
from prudent.decisions.problems.price import PriceProblem
from prudent.decisions.rule import decision_columns
from prudent.errors import warn
from prudent.numerics.arrays import Floats, Labels
from prudent.phrases import listed
from prudent.policy.policy import Policy
from prudent.refusals import refuse
from prudent.server.bodies import Record
from prudent.server.fields import records
from prudent.server.jobs import DecisionJob, slices
from prudent.server.limits import Limits, Usage
from prudent.server.log import Log, Transaction
from prudent.server.refusal import RequestError
from prudent.server.schedule import Schedule
from prudent.tables.labels import match_labels


class Decider:
    """A policy, the state of its limits, and its log."""

    def __init__(self, policy: Policy, log: Log, schedule: Schedule | None) -> None:
        self.policy, self.log, self.schedule = policy, log, schedule
        self.limits = _limits(policy, schedule, kept=log.kept)
        self.clock = time.time
        self._action_column = policy.record().roles.action

    def answer(self, jobs: Sequence[DecisionJob], frame: pd.DataFrame) -> list[Record]:
        """The answers to jobs of one batch, with distinct keys, as if each followed the last."""
        options, parts = jobs[0].body, slices(jobs)
        problem = self._problem(frame, options.base_rate)
        objective = _objective(problem) if self.limits else None
        with self.log.transaction(writing=not options.what_if) as log:
            now, usage = self._usage(log)
            earlier = [log.earlier_answer(job.key, job.digest) if job.key else None for job in jobs]
            terms: list[Record] = [{} for _ in jobs]
            allocation = None
            if objective is not None:
                each = []
                for place, (job, part) in enumerate(zip(jobs, parts, strict=True)):
                    own, terms[place] = self._allocate(job, objective[part], usage, now)
                    each.append(own)
                    if not (options.what_if or earlier[place]):
                        self._count(job, objective[part], own, usage, now)
                chosen = np.concatenate([own.chosen for own in each])
                allocation = Allocation(chosen, each[0].slot_values, [])
            columns = self._columns(problem, allocation, options.base_rate)
            if options.summaries:
                columns |= self._summaries(
                    problem, columns.get("action", columns.get("quantity")), options.summaries
                )
            rows, replies = records(columns), []
            for job, part, old, own_terms in zip(jobs, parts, earlier, terms, strict=True):
                if options.what_if:
                    replies.append({"rows": rows[part], "notes": job.rows.notes, **own_terms})
                else:
                    replies.append(old or self._record(log, job, rows[part], now))
            return replies

    def file_results(self, frame: pd.DataFrame, slots: Mapping[str, int]) -> pd.DataFrame:
        """The columns of `decide` for rows that share these slots, as an `as_file` reply gave."""
        problem = self._problem(frame)
        allocation = self._sharing(_objective(problem), slots) if slots and self.limits else None
        return pd.DataFrame(self._columns(problem, allocation, None), frame.index)

    def policy_that_gives(self, frame: pd.DataFrame, actions: Sequence[str]) -> Policy:
        """The policy with only those limits that stand in these rows' way, cut to what they got."""
        assert self.limits
        costs, taken = self.policy.costs, Counter(actions)
        priced = _objective(self._problem(frame)) + costs.surcharges
        own = priced[np.arange(len(frame)), match_labels(actions, costs.actions)]
        wanted = dict(zip(costs.actions, (priced < own[:, None]).sum(axis=0), strict=True))
        with self.log.transaction(writing=False) as log:
            room = self.limits.room(self._usage(log)[1], len(frame))
        full = [name for name in room if wanted[name] or not room[name]]
        slots = {name: taken[name] for name in full if taken[name] < len(actions)}
        return self.policy.with_costs(costs.with_limits(slots))

    def status(self) -> Record:
        """How many rows have been decided, and for each limit its use and a slot's price."""
        with self.log.transaction(writing=False) as log:
            now, usage = self._usage(log)
            limits = self.limits.status(usage, now) if self.limits else {}
        renews = usage.start + self.schedule.seconds if self.schedule else None
        return {"decided": usage.rows_ever, "limits": limits, "period_ends": renews}

    def done_fields(self, done: object) -> Record:
        """Where actions change the outcome, the log has what was done in the model's own column."""
        return {self._action_column: done} if self._action_column else {}

    def _usage(self, log: Transaction) -> tuple[float, Usage]:
        now = self.clock()
        usage = log.usage(self.schedule.start(now) if self.schedule else -math.inf)
        # A clock that is set back must not reopen a period.
        return max(now, usage.start), usage

    def _problem(self, frame: pd.DataFrame, base_rate: dict[str, float] | None = None) -> Problem:
        return problem_of(self.policy.beliefs(frame, base_rate), self.policy.costs, frame)

    def _allocate(
        self, job: DecisionJob, objective: Floats, usage: Usage, now: float
    ) -> tuple[Allocation, Record]:
        """The job's actions, and the `slots` and `prices` on which they were chosen."""
        assert self.limits
        if job.body.prices is not None:
            return self.limits.at_prices(objective, job.body.prices), {}
        if job.body.as_file:
            slots = self.limits.file_slots(usage, len(objective), len(job.to_record))
            allocation = self._sharing(objective, slots)
        else:
            slots = self.limits.room(usage, len(objective))
            allocation = self.limits.choose(objective, usage, now)
        values = allocation.slot_values
        prices = {name: values[name] if free else None for name, free in slots.items()}
        return allocation, {"slots": slots, "prices": prices}

    def _sharing(self, objective: Floats, slots: Mapping[str, int]) -> Allocation:
        return allocate(lambda: [objective], len(objective), self.policy.costs.with_limits(slots))

    def _count(
        self, job: DecisionJob, objective: Floats, allocation: Allocation, usage: Usage, now: float
    ) -> None:
        assert self.limits
        self.limits.observe(objective[job.to_record])
        for place, rows in enumerate(np.bincount(allocation.chosen[job.to_record]).tolist()):
            usage.add(self.policy.costs.actions[place], rows, now)

    def _columns(
        self, problem: Problem, allocation: Allocation | None, base_rate: dict[str, float] | None
    ) -> dict[str, Labels]:
        """Those of `Policy.decide`, without the cost of a frame."""
        if self.policy.costs.tests:
            results = self.policy.decide(problem.data, base_rate, allocation=allocation)
            return {str(name): cells.to_numpy() for name, cells in results.items()}
        return decision_columns(problem, problem.allocate() if allocation is None else allocation)

    def _summaries(self, problem: Problem, actions: Labels | None, options: Record) -> Record:
        """Further columns of the distribution, under the chosen action if that changes it."""
        prediction, costs = problem.prediction, self.policy.costs
        belief = prediction.reference
        if prediction.actions:
            chosen = match_labels(actions, costs.actions)
            belief = under_actions(beliefs_by_action(prediction, costs), chosen)
        elif isinstance(problem, PriceProblem) and actions is not None:
            belief = problem.belief_at(actions)
        summaries = prediction_table(belief, **options).drop(columns="status")
        return {name: cells.to_numpy() for name, cells in summaries.items()}

    def _record(
        self, log: Transaction, job: DecisionJob, answers: list[Record], now: float
    ) -> Record:
        shown, references = job.body.shown, job.body.references
        if shown and not all(_same_choice(answers[at], shown[at]) for at in job.to_record):
            raise RequestError(
                "The decision has changed since it was shown, so nothing was recorded. Other "
                "cases may have taken the places that were free.",
                "shown",
                status=HTTPStatus.CONFLICT,
            )
        request, numbered = log.add_request(now, job.key, job.digest, job.rows.notes), []
        for at in job.to_record:
            answer, reference = answers[at], references[at] if references else None
            fields = job.rows.logged(at) | self.done_fields(_choice_of(answer))
            numbered.append({"id": log.add_decision(request, fields, answer, reference), **answer})
        return {"rows": numbered, "notes": job.rows.notes}


def _objective(problem: Problem) -> Floats:
    """What limited actions are chosen by, shaped (rows, actions)."""
    assert isinstance(problem, NamedActions)
    return with_penalties(problem.objective, problem.unsupported)


def _choice_of(answer: Record) -> object:
    return answer["action"] if "action" in answer else answer["quantity"]


def _same_choice(answer: Record, shown: object) -> bool:
    if "action" in answer:
        return str(answer["action"]) == str(shown)
    # A batch of another size may round differently.
    return isinstance(shown, int | float) and math.isclose(answer["quantity"], shown, rel_tol=1e-6)


def _limits(policy: Policy, schedule: Schedule | None, kept: bool) -> Limits | None:
    costs = policy.costs
    refuse(serve=True, budget=costs.budget is not None, floor=bool(costs.floors(1)))
    counted = [repr(action.name) for action in costs.named if action.max_count is not None]
    if schedule and not counted:
        warn("No action has a max_count, so --period and --expect have no effect.")
    if not costs.limits(1):
        return None
    sample: Floats = np.empty((0, len(costs.actions)))
    if (held_out := policy.held_out) is not None:
        sample = objectives(held_out.belief, costs, held_out.rows)[1]
    limits = Limits(costs, schedule, sample)
    if counted and not schedule:
        warn(
            f"The max_count of {listed(counted)} covers the log's whole life, and slots go in "
            "order of arrival. Give --period and --expect to renew it and keep slots for the rows "
            "that gain most."
        )
    if held_out is None and (schedule or any(action.max_share for action in costs.named)):
        warn(
            "The model keeps no held-out rows for these costs, so the price of a slot is learnt "
            "from the requests alone, and is rough at first."
        )
    if not kept:
        warn("Without --log, the limits start afresh whenever the server does.")
    return limits
