"""Puts a verdict together from batches of cases and a sample of them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from prudent.decisions import Costs, expected_costs
from prudent.decisions.choices import suited
from prudent.distributions import Categorical
from prudent.evaluation.verdict.actions import judge_actions
from prudent.evaluation.verdict.cases import Cases
from prudent.evaluation.verdict.cautions import cautions
from prudent.evaluation.verdict.classes import check_classes
from prudent.evaluation.verdict.numbers import check_numbers
from prudent.evaluation.verdict.parts import CostChecks, Member
from prudent.evaluation.verdict.quantities import judge_quantities
from prudent.evaluation.verdict.result import Verdict
from prudent.evaluation.verdict.segments import worst_segment
from prudent.evaluation.verdict.totals import Totals
from prudent.numerics.arrays import Floats
from prudent.stack.summary import Summary


def judge(
    model: Any,
    batches: Iterable[Cases],
    sample: Cases,
    costs: Costs | None,
    *,
    target: str | None,
    fresh: bool,
    split: str,
    seed: int,
) -> Verdict:
    """Sums come from the batches, which are read once, and curves from the sample."""
    totals = Totals(sample.belief)
    costs = None if costs is None else suited(costs, sample.belief)
    spent = _read_through(batches, totals, sample, costs)
    classes = numbers = None
    if isinstance(sample.belief, Categorical):
        classes = check_classes(sample, totals.confusion, _margin(sample, costs))
    else:
        promised, width = (totals.means[name].value for name in ("promised", "width"))
        numbers = check_numbers(sample, totals.means["covered"], promised, width, seed)
    verdict = Verdict(
        target=target,
        rows=totals.rows,
        fresh=fresh,
        split=" ".join([split, *_method(sample, totals.rows, costs, seed)]),
        scores=totals.scores(),
        classes=classes,
        numbers=numbers,
        worst_segment=worst_segment(sample, getattr(model, "schema_", None)),
        costs=spent,
        members=_members(model),
        importance=(),
        importance_method="",
        warnings=(),
    )
    return replace(verdict, warnings=tuple(cautions(verdict, sample, totals.flagged, model)))


def _read_through(
    batches: Iterable[Cases], totals: Totals, sample: Cases, costs: Costs | None
) -> CostChecks | None:
    def tallied() -> Iterator[Cases]:
        for cases in batches:
            totals.add(cases)
            yield cases

    if costs is not None:
        return (judge_quantities if costs.quantity else judge_actions)(tallied(), sample, costs)
    for cases in batches:
        totals.add(cases)
    return None


def _margin(sample: Cases, costs: Costs | None) -> Floats:
    """How near each row is to another action, as a share of what is at stake in that row.

    Limited actions are left out, because their boundary moves with the batch.
    """
    costs = suited(costs, sample.belief)
    limited = costs.limits(len(sample))
    free = [at for at, name in enumerate(costs.actions) if name not in limited]
    free = free if len(free) > 1 else list(range(len(costs.actions)))
    if len(free) < 2:
        return np.zeros(len(sample))
    assert isinstance(sample.belief, Categorical)
    steering = (expected_costs(sample.belief, costs, sample.data) + costs.surcharges)[:, free]
    best, second = np.partition(steering, 1, axis=1)[:, :2].T
    stakes = np.ones(len(sample))
    if costs.columns:
        by_class = (
            costs.matrix([label] * len(sample), sample.data) for label in sample.belief.labels
        )
        stakes = np.sum([np.ptp(each[:, free], axis=1) for each in by_class], axis=0)
    return np.divide(second - best, stakes, out=np.full(len(sample), np.inf), where=stakes > 0)


def _method(sample: Cases, rows: int, costs: Costs | None, seed: int) -> Iterator[str]:
    if sample.blocks is None:
        yield "The 95% intervals take the rows to be independent."
    else:
        yield "The 95% intervals allow for likeness among the rows of one group or period."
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


def _members(model: Any) -> tuple[Member, ...]:
    if not isinstance(summary := getattr(model, "summary_", None), Summary):
        return ()
    # Pooled classes' weights add up to a temperature, which is no member's own.
    weights, total = summary.weights, sum(summary.weights.values()) or 1.0
    return tuple(
        Member(name, weights[name] / total, summary.member_scores.get(name))
        for name in sorted(weights, key=lambda name: -weights[name])
    )
