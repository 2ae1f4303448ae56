"""Decides batches of requests, within the limits, and records them before they are answered."""

import math
import time
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import pandas as pd

from prudent.decisions import Allocation, Costs, decide, objectives, prediction_table
from prudent.distributions import Distribution
from prudent.errors import CostsError, warn
from prudent.evaluation.verdict.result import plain
from prudent.numerics.arrays import Floats
from prudent.phrases import listed
from prudent.policy.policy import Policy
from prudent.server.fields import Record, joined
from prudent.server.jobs import Job
from prudent.server.limits import Limits, Usage
from prudent.server.log import Log
from prudent.server.schedule import Schedule


class Decider:
    """A policy, the state of its limits, and its log."""

    def __init__(self, policy: Policy, log: Log, schedule: Schedule | None) -> None:
        self.policy, self.log, self.schedule = policy, log, schedule
        self.limits = _limits(policy, schedule, kept=log.path is not None)
        self.clock = time.time

    def answer(self, jobs: Sequence[Job]) -> list[Record]:
        """The answers to jobs of one batch, with distinct keys, as if each followed the last."""
        frame, first = joined([job.rows for job in jobs]), jobs[0]
        belief = self.policy.predict_dist(frame, first.base_rate)
        expected = objectives(belief, self.policy.costs, frame)[1] if self.limits else None
        with self.log.transaction():
            now, usage = self._usage()
            earlier = [job.key and self.log.earlier_answer(job.key, job.digest) for job in jobs]
            parts, allocation = slices(jobs), None
            if expected is not None:
                taking = [job.recorded and not old for job, old in zip(jobs, earlier, strict=True)]
                allocation = self._allocate(expected, parts, taking, usage, now)
            rows = self._decide(frame, belief, first, allocation)
            return [
                old or self._recorded(job, rows[part], now)
                for job, part, old in zip(jobs, parts, earlier, strict=True)
            ]

    def status(self) -> Record:
        """How many rows have been decided, and for each limit its use and a slot's price."""
        with self.log.transaction():
            now, usage = self._usage()
            limits = self.limits.status(usage, now) if self.limits else {}
        return {"decided": usage.ever.total(), "limits": limits}

    def _usage(self) -> tuple[float, Usage]:
        now = self.clock()
        usage = self.log.usage(self.schedule.start(now) if self.schedule else -math.inf)
        # A clock that is set back must not reopen a period.
        return max(now, usage.start), usage

    def _allocate(
        self, expected: Floats, parts: list[slice], taking: list[bool], usage: Usage, now: float
    ) -> Allocation:
        assert self.limits
        each = []
        for part, takes in zip(parts, taking, strict=True):
            each.append(self.limits.choose(expected[part], usage, now))
            if takes:
                self.limits.observe(expected[part])
                for place, rows in enumerate(np.bincount(each[-1].chosen).tolist()):
                    usage.add(self.policy.costs.actions[place], rows, now)
        return Allocation(np.concatenate([one.chosen for one in each]), each[0].slot_values, [])

    def _decide(
        self, frame: pd.DataFrame, belief: Distribution, job: Job, allocation: Allocation | None
    ) -> list[Record]:
        if self.policy.costs.tests:
            result = self.policy.decide(frame, job.base_rate, allocation=allocation)
        else:
            result = decide(belief, self.policy.costs, frame, allocation=allocation)
        if not job.summaries:
            return records(result)
        summaries = records(prediction_table(belief, **job.summaries))
        return [row | more for row, more in zip(records(result), summaries, strict=True)]

    def _recorded(self, job: Job, answers: list[Record], now: float) -> Record:
        if job.recorded:
            request = self.log.add_request(now, job.key, job.digest, job.rows.notes)
            answers = [
                {"id": self.log.add_decision(request, row, answer), **answer}
                for row, answer in zip(job.rows.records, answers, strict=True)
            ]
        return {"rows": answers, "notes": job.rows.notes}


def slices(jobs: Sequence[Job]) -> list[slice]:
    """Where each job's rows are among those of the batch."""
    ends = accumulate(len(job.rows) for job in jobs)
    return [slice(end - len(job.rows), end) for job, end in zip(jobs, ends, strict=True)]


def records(results: pd.DataFrame) -> list[Record]:
    """Result columns as rows that JSON can hold."""
    names, cells = results.columns.tolist(), plain(results.to_numpy(dtype=object))
    return [dict(zip(names, row, strict=True)) for row in cells]


def _limits(policy: Policy, schedule: Schedule | None, kept: bool) -> Limits | None:
    costs = policy.costs
    _refuse_what_cannot_hold(costs)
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
            "from the requests alone, and is rough at first. Fit again with --costs to keep some."
        )
    if not kept:
        warn("Without --log, the limits start afresh whenever the server does.")
    return limits


def _refuse_what_cannot_hold(costs: Costs) -> None:
    if floors := [repr(each.name) for each in costs.named if each.min_count or each.min_share]:
        raise CostsError(
            f"The min_count or min_share of {listed(floors)} cannot be promised, as the rows to "
            "fill it may never come. Serve --costs with a negative surcharge in its place; "
            "`prudent decide` on a large batch says how much."
        )
    if costs.budget:
        raise CostsError(
            "[budget] is shared by rows that are decided together, and requests come one at a "
            "time. Serve --costs that leave it out, or use `prudent decide` on the whole batch."
        )
