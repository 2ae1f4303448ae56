"""Builds a verdict from the batches of an evaluation set and a sample of it."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from prudent.decisions import Costs, expected_costs
from prudent.decisions.choices import suited
from prudent.evaluation.verdict.actions import evaluate_actions
from prudent.evaluation.verdict.classes import check_classes
from prudent.evaluation.verdict.diagnostics import verdict_warnings
from prudent.evaluation.verdict.eval_set import EvalSet
from prudent.evaluation.verdict.numbers import check_numbers
from prudent.evaluation.verdict.parts import MemberWeight
from prudent.evaluation.verdict.quantities import evaluate_quantities
from prudent.evaluation.verdict.result import Verdict
from prudent.evaluation.verdict.segments import worst_segment
from prudent.evaluation.verdict.totals import Totals
from prudent.numerics.arrays import Floats
from prudent.outcomes import outcome_of
from prudent.stack.summary import Summary


def build_verdict(
    model: Any,
    batches: Iterable[EvalSet],
    sample: EvalSet,
    costs: Costs | None,
    *,
    target: str | None,
    fresh: bool,
    split: str,
    seed: int,
) -> Verdict:
    """Sums come from the batches, which are read once, and curves from the sample."""
    totals = Totals(outcome_of(sample.belief))
    costs = None if costs is None else suited(costs, sample.belief)
    counted, cost_checks = map(totals.add, batches), None
    if costs is None:
        deque(counted, maxlen=0)
    else:
        evaluate_costs = evaluate_quantities if costs.quantity else evaluate_actions
        cost_checks = evaluate_costs(counted, sample, costs)
    classes = numbers = None
    if sample.of_classes:
        classes = check_classes(sample, totals.confusion, _margin(sample, costs))
    else:
        promised, width = (totals.means.estimate(name).value for name in ("promised", "width"))
        numbers = check_numbers(sample, totals.means.estimate("covered"), promised, width, seed)
    verdict = Verdict(
        target=target,
        rows=totals.rows,
        fresh=fresh,
        split=" ".join([split, *_method(sample, totals.rows, costs, seed)]),
        scores=totals.scores(),
        classes=classes,
        numbers=numbers,
        worst_segment=worst_segment(sample, getattr(model, "schema_", None)),
        costs=cost_checks,
        members=_members(model),
        importance=(),
        importance_method="",
        warnings=(),
    )
    warnings = verdict_warnings(verdict, sample, totals.flagged, model)
    return replace(verdict, warnings=tuple(warnings))


def _margin(sample: EvalSet, costs: Costs | None) -> Floats:
    """How near each row is to another action, as a share of what is at stake in that row.

    Limited actions are left out, because their boundary moves with the batch.
    """
    costs = suited(costs, sample.belief)
    limited = costs.limits(len(sample))
    free = [at for at, name in enumerate(costs.actions) if name not in limited]
    free = free if len(free) > 1 else list(range(len(costs.actions)))
    if len(free) < 2:
        return np.zeros(len(sample))
    expected = (expected_costs(sample.belief, costs, sample.data) + costs.surcharges)[:, free]
    best, second = np.partition(expected, 1, axis=1)[:, :2].T
    stakes = np.ones(len(sample))
    if costs.columns:
        by_class = (
            costs.matrix([label] * len(sample), sample.data) for label in sample.classes.labels
        )
        stakes = np.sum([np.ptp(each[:, free], axis=1) for each in by_class], axis=0)
    return np.divide(second - best, stakes, out=np.full(len(sample), np.inf), where=stakes > 0)


def _method(sample: EvalSet, rows: int, costs: Costs | None, seed: int) -> Iterator[str]:
    if sample.blocks is None:
        yield "The 95% intervals take the rows to be independent."
    else:
        yield "The 95% intervals allow for correlation among the rows of one group or period."
    weighted = (sample.weights != 1).any()
    if weighted:
        yield "Each row counts as many times as its weight."
    if costs and costs.limits(rows):
        yield (
            f"The capacity limits hold over all {rows:,} rows"
            + ", whatever their weights" * bool(weighted)
            + ", and bind both of the simpler rules too."
        )
    if costs:
        yield "The constant choice is the best one in hindsight."
    if costs and costs.tests:
        yield "Rows are decided as they stand, with no test bought."
    if len(sample) < rows:
        yield (
            "Scores, costs, savings, coverage and confusion are over all rows. The curves, "
            f"segments and changes of cost use a random {len(sample):,} of them (seed {seed})."
        )


def _members(model: Any) -> tuple[MemberWeight, ...]:
    if not isinstance(summary := getattr(model, "summary_", None), Summary):
        return ()
    # The weights of a logarithmic pool sum to an inverse temperature, so they are normalised.
    weights, total = summary.weights, sum(summary.weights.values()) or 1.0
    return tuple(
        MemberWeight(name, weights[name] / total, summary.member_scores.get(name))
        for name in sorted(weights, key=lambda name: -weights[name])
    )
