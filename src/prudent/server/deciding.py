"""Decides batches of requests, within the limits, and records them before they are answered."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from http import HTTPStatus

import numpy as np
import pandas as pd

from prudent.decisions import Allocation, objectives, prediction_table
from prudent.decisions.guarantees import unpromised
from prudent.decisions.potential import beliefs_by_action, under_actions, with_penalties
from prudent.decisions.problems import NamedActions, Problem, problem_of
from prudent.decisions.problems.price import PriceProblem
from prudent.errors import warn
from prudent.numerics.arrays import Floats, Ints, Labels
from prudent.phrases import listed
from prudent.policy.policy import Policy
from prudent.refusals import refuse
from prudent.server.bodies import Record
from prudent.server.fields import RequestRows, joined, records
from prudent.server.groups import Groups
from prudent.server.jobs import DecisionJob, slices
from prudent.server.limits import Limits
from prudent.server.log import Log, Transaction, Usages
from prudent.server.refusal import RequestError
from prudent.server.schedule import Schedule
from prudent.tables.decision_log import Entry
from prudent.tables.labels import match_labels

_GROUPS_SHOWN = 100


class Decider:
    """A policy, the state of its limits, and its log."""

    def __init__(self, policy: Policy, log: Log, schedule: Schedule | None, groups: Groups) -> None:
        self.policy, self.log, self.groups = policy, log, groups
        self.limits = _limits(policy, schedule, groups, kept=log.kept)
        # A day that is a group has counts of its own, and its schedule only paces them.
        self._renewal = None if groups.period else schedule
        self.clock = time.time
        self._action_column = policy.record().roles.action

    def answer(self, jobs: Sequence[DecisionJob], frame: pd.DataFrame) -> list[Record]:
        """The answers to jobs of one batch, with distinct keys, as if each followed the last."""
        options, parts = jobs[0].body, slices(jobs)
        problem = self._problem(frame, options.base_rate)
        objective = _objective(problem) if self.limits else None
        with self.log.transaction(writing=not options.what_if) as log:
            now, usages = self._usages(log)
            earlier = [log.earlier_answer(job.key, job.digest) if job.key else None for job in jobs]
            terms: list[Record] = [{} for _ in jobs]
            allocation = None
            if objective is not None:
                chosen = np.empty(len(objective), dtype=np.intp)
                for place, (job, part) in enumerate(zip(jobs, parts, strict=True)):
                    taking = not (options.what_if or earlier[place])
                    chosen[part], terms[place] = self._choose(
                        job, objective[part], usages, now, taking=taking
                    )
                allocation = Allocation(chosen, {}, [])
            columns = self._columns(problem, allocation, options.base_rate)
            if options.summaries:
                columns |= self._summaries(
                    problem, columns.get("action", columns.get("quantity")), options.summaries
                )
            rows, replies = records(columns), []
            for job, part, old, own_terms in zip(jobs, parts, earlier, terms, strict=True):
                if options.what_if:
                    replies.append(_tried(log, job, rows[part]) | own_terms)
                else:
                    replies.append(old or self._record(log, job, rows[part], now))
            return replies

    def file_results(self, frame: pd.DataFrame, shown: Sequence[object] | None) -> pd.DataFrame:
        """The columns of `decide` for these rows, with the actions that a list of them showed."""
        problem, actions, allocation = self._problem(frame), self.policy.costs.actions, None
        if shown is not None and isinstance(problem, NamedActions):
            chosen = match_labels(shown, actions)
            if len(chosen) != len(frame) or (chosen < 0).any():
                raise RequestError('"shown" needs one of the actions for each row.', "shown")
            allocation = Allocation(chosen, {}, [])
        return pd.DataFrame(self._columns(problem, allocation, None), frame.index)

    def policy_that_gives(self, rows: RequestRows, actions: Sequence[str]) -> Policy:
        """The policy with only those limits that stand in these rows' way, cut to what they got."""
        assert self.limits
        costs, taken = self.policy.costs, Counter(actions)
        priced = _objective(self._problem(joined([rows]))) + costs.surcharges
        own = priced[np.arange(len(rows)), match_labels(actions, costs.actions)]
        wanted = dict(zip(costs.actions, (priced < own[:, None]).sum(axis=0), strict=True))
        room = Counter[str]()
        with self.log.transaction(writing=False) as log:
            now, usages = self._usages(log)
            for group, count in Counter(self.groups.label(r, now) for r in rows.records).items():
                room.update(self.limits.room(usages[group], count))
        full = [name for name in room if wanted[name] or not room[name]]
        slots = {name: taken[name] for name in full if taken[name] < len(actions)}
        return self.policy.with_costs(unpromised(costs.with_limits(slots)))

    def status(self) -> Record:
        """How many rows have been decided, and for each limit its use and a slot's price.

        Under `per`, `limits` are those of a case that names no group, and `groups` has the latest.
        """
        with self.log.transaction(writing=False) as log:
            now, usages = self._usages(log)
            own = self.groups.label({}, now)
            others = sorted(set(usages.latest(_GROUPS_SHOWN)) - {own, ""})
            states = {
                group: self.limits.status(usages[group], now) if self.limits else {}
                for group in (own, *others)
            }
        return {
            "decided": usages.rows,
            "limits": states.pop(own),
            "period_ends": self._renewal.end(now) if self._renewal else None,
            "per": self.groups.field,
            "group": own or None,
            "groups": states,
        }

    def done_fields(self, done: object) -> Record:
        """Where actions change the outcome, the log has what was done in the model's own column."""
        return {self._action_column: done} if self._action_column else {}

    def _usages(self, log: Transaction) -> tuple[float, Usages]:
        now = self.clock()
        usages = log.usages(self._renewal.start(now) if self._renewal else -math.inf, self.groups)
        # A clock that is set back must not reopen a period.
        return max(now, usages.start), usages

    def _problem(self, frame: pd.DataFrame, base_rate: dict[str, float] | None = None) -> Problem:
        return problem_of(self.policy.beliefs(frame, base_rate), self.policy.costs, frame)

    def _choose(
        self, job: DecisionJob, objective: Floats, usages: Usages, now: float, *, taking: bool
    ) -> tuple[Ints, Record]:
        """The job's actions, and the terms on which they were chosen. It may take their slots."""
        assert self.limits
        if job.body.prices is not None:
            return self.limits.at_prices(objective, job.body.prices), {}
        chosen, groups = np.empty(len(objective), dtype=np.intp), []
        recorded = np.isin(np.arange(len(objective)), job.body.skip, invert=True)
        for group, rows in self.groups.split(job.rows.records, now).items():
            usage, own, counted = usages[group], objective[rows], recorded[rows]
            if job.body.as_file:
                slots = self.limits.file_slots(usage, len(rows), int(counted.sum()))
                allocation = self.limits.share(own, slots)
            else:
                slots = self.limits.room(usage, len(rows))
                allocation = self.limits.choose(own, usage, now)
            chosen[rows], values = allocation.chosen, allocation.slot_values
            prices = {name: values[name] if free else None for name, free in slots.items()}
            groups.append({"group": group, "rows": rows, "slots": slots, "prices": prices})
            if taking:
                self.limits.observe(own[counted])
                for place, count in enumerate(np.bincount(allocation.chosen[counted]).tolist()):
                    usage.add(self.policy.costs.actions[place], count, now)
        if len(groups) > 1:
            return chosen, {"groups": groups}
        return chosen, {"slots": slots, "prices": prices}

    def _columns(
        self, problem: Problem, allocation: Allocation | None, base_rate: dict[str, float] | None
    ) -> dict[str, Labels]:
        """Those of `Policy.decide`, without the cost of a frame."""
        if self.policy.costs.tests:
            results = self.policy.decide(problem.data, base_rate, allocation=allocation)
            return {str(name): cells.to_numpy() for name, cells in results.items()}
        return problem.decided(problem.allocate() if allocation is None else allocation)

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
        if references and job.body.new_references:
            _check_new(log, {at: name for at in job.to_record if (name := references[at])})
        request, numbered = log.add_request(now, job.key, job.digest, job.rows.notes), []
        for at in job.to_record:
            answer, reference = answers[at], references[at] if references else None
            fields = self.groups.logged(job.rows.logged(at), now)
            fields = fields | self.done_fields(_choice_of(answer))
            numbered.append({"id": log.add_decision(request, fields, answer, reference), **answer})
        return {"rows": numbered, "notes": job.rows.notes}


def _tried(log: Transaction, job: DecisionJob, answers: list[Record]) -> Record:
    """The reply to a `what_if`. A file that is in the log gets the answers that it got then."""
    reply = {"rows": answers, "notes": job.rows.notes}
    if not job.body.as_file:
        return reply | {"read": job.rows.records}
    waiting: list[Entry] = log.recorded(job.body.key)[::-1] if job.body.key else []
    # Rows may have been skipped, so the entries are matched to the rows in order.
    for position, case in enumerate(job.rows.records):
        known = {name: value for name, value in case.items() if value is not None}
        if waiting and all(waiting[-1].fields.get(name, v) == v for name, v in known.items()):
            entry = waiting.pop()
            answers[position] = {"id": entry.id, **entry.answer}
    return reply


def _check_new(log: Transaction, references: dict[int, str]) -> None:
    seen = set()
    for position, name in references.items():
        if earlier := log.numbers("reference", name):
            raise RequestError(
                f"“{name}” is already decision {earlier[-1]}, so nothing was recorded.",
                "references",
                position,
            )
        if name in seen:
            problem = f"“{name}” is an earlier row's reference too, so nothing was recorded."
            raise RequestError(problem, "references", position)
        seen.add(name)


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


def _limits(policy: Policy, schedule: Schedule | None, groups: Groups, kept: bool) -> Limits | None:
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
    if counted and not schedule and groups.period:
        warn(
            f"The slots of {listed(counted)} go in order of arrival. Give --expect, the number of "
            f"rows each {groups.period}, to keep them for the rows that gain most."
        )
    elif counted and not schedule:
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
