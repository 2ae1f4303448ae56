"""Builds a verdict from the batches of an evaluation set and a sample of it."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import cast

import numpy as np

from prudent.decisions import Costs
from prudent.decisions.choices import suited
from prudent.decisions.problems import NamedActions
from prudent.decisions.problems.price_response import Response
from prudent.estimators.predictor import FitRecord
from prudent.evaluation.observations import Logged
from prudent.evaluation.review.asked import Rival
from prudent.evaluation.review.groups import breakdown
from prudent.evaluation.review.pairing import pairings
from prudent.evaluation.review.rows import KeptRows
from prudent.evaluation.review.segments import worst_segment
from prudent.evaluation.verdict import effects, wording
from prudent.evaluation.verdict.censoring import check_censoring
from prudent.evaluation.verdict.classes import check_classes
from prudent.evaluation.verdict.cost_totals import CostTotals
from prudent.evaluation.verdict.detection import by_likeliest_class
from prudent.evaluation.verdict.diagnostics import base_rate_shift, unlike_share, verdict_warnings
from prudent.evaluation.verdict.eval_set import SAMPLE_ROWS, EvalSet
from prudent.evaluation.verdict.mistakes import costliest_mistakes
from prudent.evaluation.verdict.numbers import check_numbers
from prudent.evaluation.verdict.parts import Balance, ClassChecks, MemberWeight, NumberChecks
from prudent.evaluation.verdict.pricing import LoggedPricing, Pricing
from prudent.evaluation.verdict.result import Verdict
from prudent.evaluation.verdict.savings import check_costs
from prudent.evaluation.verdict.targets import check_targets
from prudent.evaluation.verdict.totals import Totals
from prudent.numerics.arrays import Floats
from prudent.prediction import Prediction
from prudent.tables.frames import match_column


def build_verdict(
    record: FitRecord,
    batches: Iterable[EvalSet],
    priced: EvalSet,
    costs: Costs | None,
    *,
    rows: int,
    target: str | None,
    fresh: bool,
    split: str,
    seed: int,
    rival: Rival | None = None,
    unlabelled: int = 0,
) -> Verdict:
    """Sums come from the batches, which hold `rows` cases. `priced` are they, or a sample of them.

    Curves and segments come from a sample that may be smaller still. Under limits, groups and
    comparisons need all the rows in one batch. `unlabelled` more rows had no outcome.
    """
    sample, log = priced.sample(SAMPLE_ROWS, seed), priced.observation
    totals = Totals(sample)
    sums = None if costs is None else CostTotals(priced, costs, rows, _inputs(record, priced))
    limited = bool(costs and costs.coupled) or bool(rival and rival.costs.coupled)
    counted, groups, comparisons = _counted(batches, totals, rows, limited), [], []
    if rival or priced.asked:
        kept = KeptRows(priced, costs, rows, record.columns or [], rival)
        for cases in counted:
            kept.add(cases, sums.add(cases) if sums else None)
        paired = list(pairings(kept, unlabelled))
        groups = [breakdown(by, kept, paired) for by in kept.by]
        comparisons = [each.compare() for each in paired]
    elif sums:
        sums.add_all(counted)
    else:
        deque(counted, maxlen=0)
    pricing, effect_checks = sums.pricing if sums else None, None
    cost_checks = check_costs(sums, seed) if sums else None
    if isinstance(log, Logged):
        effect_checks = effects.check_effects(priced, log)
        if cost_checks and isinstance(pricing, LoggedPricing):
            effect_checks, cost_checks = effects.with_costs(effect_checks, cost_checks, pricing)
        # A log shows no cost for the actions not taken, so its mistakes are those of prediction.
        pricing = None
    balances = tuple(totals.balances())
    classes = numbers = censoring = None
    if sample.of_classes:
        classes = _class_checks(sample, totals, balances, pricing)
    else:
        numbers = _number_checks(sample, totals, balances, seed)
    if sample.follow_up is not None:
        censoring = check_censoring(sample, totals.mean("censored").value)
    scores, without = totals.scores(), totals.score_without_outliers()
    verdict = Verdict(
        target=target,
        rows=rows,
        fresh=fresh,
        split=" ".join([split, *_method(sample, rows, sums, seed)]),
        scores=(*scores, without) if without else tuple(scores),
        classes=classes,
        numbers=numbers,
        worst_segment=worst_segment(sample, record.schema, any(each.off for each in balances)),
        costs=cost_checks,
        members=_members(record, scored=not sample.has_entry),
        importance=(),
        importance_method="",
        warnings=(wording.outliers(without, totals.outliers, totals.furthest),) if without else (),
        censoring=censoring,
        groups=tuple(groups),
        comparisons=tuple(comparisons),
        mistakes=costliest_mistakes(record.schema, sample, pricing),
        effects=effect_checks,
        balances=balances,
        targets=check_targets(sample),
        baseline=next(iter(sample.baselines), "guessing"),
        unlike=unlike_share(totals.flagged, rows) if fresh else None,
        base_rate_shift=base_rate_shift(priced, record) if fresh else None,
    )
    warnings = verdict_warnings(verdict, priced, costs)
    return replace(verdict, warnings=(*verdict.warnings, *warnings))


def _class_checks(
    sample: EvalSet, totals: Totals, balances: tuple[Balance, ...], pricing: Pricing | None
) -> ClassChecks:
    """A class whose overall share is off is not sound, however its bins look."""
    found = check_classes(sample, totals.confusion, _margin(sample, pricing))
    curves = tuple(
        replace(curve, sound=curve.sound and not own.off, conclusive=curve.conclusive and own.close)
        for curve, own in zip(found.reliability, balances, strict=True)
    )
    detection = by_likeliest_class(found.confusion, found.labels)
    return replace(found, reliability=curves, detection=detection)


def _number_checks(
    sample: EvalSet, totals: Totals, balances: tuple[Balance, ...], seed: int
) -> NumberChecks:
    promised, width = (totals.mean(name).value for name in ("promised", "width"))
    found = check_numbers(sample, totals.mean("covered"), promised, width, seed)
    sound = found.sound and not any(each.off for each in balances)
    conclusive = found.conclusive and all(each.close for each in balances)
    return replace(found, sound=sound, conclusive=conclusive)


def _counted(
    batches: Iterable[EvalSet], totals: Totals, rows: int, limited: bool
) -> Iterator[EvalSet]:
    """Adds each batch to the totals, and hands it on as it is to be priced."""
    for cases in batches:
        if cases.follow_up is not None:
            cases = cases.in_parts(rows)
        totals.add(cases)
        yield cases.in_parts(rows) if limited and cases.follow_up is None else cases


def _inputs(record: FitRecord, sample: EvalSet) -> list[str]:
    """The columns that the model reads. Any other may have been recorded after the outcome."""
    present = sample.data.columns
    names = present if record.columns is None else record.columns
    return [found for name in names if (found := match_column(str(name), present))]


def _margin(sample: EvalSet, pricing: Pricing | None) -> Floats:
    """How near each row is to another action, as a share of what is at stake in that row.

    Limited actions are left out, because their boundary moves with the batch.
    """
    problem = NamedActions(Prediction.of(sample.belief), suited(None, sample.belief), sample.data)
    if pricing and pricing.cases is sample and pricing.problem.costs.actions:
        problem = cast(NamedActions, pricing.problem)
    costs = problem.costs
    limited = costs.limits(len(sample)) | costs.floors(len(sample))
    free = [at for at, name in enumerate(costs.actions) if name not in limited]
    free = free if len(free) > 1 else list(range(len(costs.actions)))
    if len(free) < 2:
        return np.zeros(len(sample))
    expected = (problem.objective + costs.surcharges)[:, free]
    best, second = np.partition(expected, 1, axis=1)[:, :2].T
    stakes = np.ones(len(sample))
    if costs.columns or costs.targets:
        by_class = (problem.cost_table(np.full(len(sample), c)) for c in sample.classes.labels)
        stakes = np.sum([np.ptp(each[:, free], axis=1) for each in by_class], axis=0)
    return np.divide(second - best, stakes, out=np.full(len(sample), np.inf), where=stakes > 0)


def _method(sample: EvalSet, rows: int, sums: CostTotals | None, seed: int) -> Iterator[str]:
    costs = sums.costs if sums else None
    if sample.blocks is None:
        yield "The 95% intervals take the rows to be independent."
    else:
        units = "or" if sample.crossed is None else "and among those of one"
        yield f"The 95% intervals allow for correlation among the rows of one group {units} period."
    weighted = (sample.weights != 1).any()
    if weighted:
        yield "Each row counts as many times as its weight."
    if costs and costs.coupled:
        whatever = ", whatever their weights" if weighted else ""
        where = f"within each {costs.per}" if costs.per else f"over all {rows:,} rows"
        yield (
            f"Limits, floors and any budget hold {where}{whatever}, and bind the simpler rules too."
        )
    responds = isinstance(sample.prediction, Response)
    if costs and not responds:
        sampled = " on the sample" if len(sample) < rows else ""
        yield f"The constant choice is the best one in hindsight{sampled}."
    if costs and sample.learns_rules:
        yield (
            "A rule that reads the rows is chosen and learnt on other folds of these same rows, "
            "and named as most folds chose it."
        )
    if sample.prediction.actions:
        yield (
            "Scores and calibration are those of the action taken. Effects and costs are doubly "
            "robust: a forecast, plus its error over the propensity where the row got that action. "
            "Where the log lacks overlap, intervals allow for forecasts that are all off by one "
            "standard deviation."
        )
    if responds:
        yield (
            "Scores and calibration are those of the amount that each row got. Costs are doubly "
            "robust: a forecast, plus its error at that amount, weighted towards the one chosen. "
            "The single markup or price is the best one by the forecast."
        )
    if sample.follow_up is not None:
        yield (
            "The chance of being observed is a Kaplan–Meier estimate among rows with a like "
            "forecast, up to the horizon where it falls below 10%. The CRPS stops at that horizon. "
            "Costs and coverage add the forecast's own view of each censored row, so that they "
            "are right up to the horizon if either the weights or the forecast are."
        )
    if costs and costs.tests:
        yield "Rows are decided as they stand, with no test bought."
    if len(sample) < rows and sample.prediction.actions:
        yield f"Curves and segments use a random {len(sample):,} of the rows (seed {seed})."
    elif len(sample) < rows and sums and sums.size < rows:
        yield (
            "Scores and coverage are over all rows. Costs and other figures use a random "
            f"{len(sample):,} of them (seed {seed}), with their share of any limits."
        )
    elif len(sample) < rows:
        yield (
            "Scores, costs, the first two savings, coverage and confusion are over all rows. Other "
            f"figures use a random {len(sample):,} of them (seed {seed})."
        )


def _members(record: FitRecord, scored: bool) -> tuple[MemberWeight, ...]:
    """Members were scored from time 0, so not as a verdict is whose rows enter later."""
    if (summary := record.summary) is None:
        return ()
    # The weights of a logarithmic pool sum to an inverse temperature, so they are normalised.
    weights, total = summary.weights, sum(summary.weights.values()) or 1.0
    return tuple(
        MemberWeight(
            name, weights[name] / total, summary.member_scores.get(name) if scored else None
        )
        for name in sorted(weights, key=lambda name: -weights[name])
    )
