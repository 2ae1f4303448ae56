"""The verdict on an `ActionModel`: from the rows that it held out, or from a later log."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from prudent.data import Dataset
from prudent.data.sampling import reservoir_sample
from prudent.decisions import Costs
from prudent.decisions.choices import suited
from prudent.decisions.potential import under_actions
from prudent.errors import PrudentError
from prudent.estimators.action_model import ActionModel
from prudent.evaluation.verdict import action_wording
from prudent.evaluation.verdict.action_costs import check_logged_costs
from prudent.evaluation.verdict.assembly import build_verdict
from prudent.evaluation.verdict.doubly_robust import ActionLog, PricedLog, widened
from prudent.evaluation.verdict.effect_parts import AverageEffect, EffectChecks
from prudent.evaluation.verdict.eval_set import SAMPLE_ROWS, EvalSet
from prudent.evaluation.verdict.fresh_sets import FreshSets
from prudent.evaluation.verdict.result import Verdict
from prudent.numerics.arrays import Ints

_MIN_ROWS = 20
_MAX_ROWS = 200_000  # each has a distribution for each action
_METHOD = (
    "Scores and calibration are those of the action taken. Effects and costs are doubly robust: "
    "a forecast, plus its error over the propensity where the row got that action. Where the log "
    "lacks overlap, intervals allow for forecasts that are all off by one standard deviation."
)
_COSTS_METHOD = (
    "The savings' intervals hold all together. The best constant choice is the best in hindsight, "
    "and keeps the limits."
)


def fresh_log_verdict(
    model: ActionModel, read: Callable[[], Iterable[Dataset]], costs: Costs | None, seed: int
) -> Verdict:
    rows = unlabelled = 0

    def counted() -> Iterator[Dataset]:
        nonlocal rows, unlabelled
        for batch in read():
            rows, unlabelled = rows + len(batch), unlabelled + batch.unlabelled
            yield batch

    data = reservoir_sample(counted(), _MAX_ROWS, seed)
    if data.censored is not None or data.counts is not None:
        raise PrudentError("An ActionModel is not judged on censored or counted rows.")
    if len(data) < _MIN_ROWS:
        raise PrudentError(f"A log needs {_MIN_ROWS} rows to be judged by, not {len(data)}.")
    beliefs = model.predict_dists(data.inputs)
    assignment, warnings = model.assignment(data, beliefs, seed)
    belief = under_actions(list(beliefs.values()), assignment.taken)
    sets = FreshSets(data, belief, whole=True, lowered=False)
    cases = sets.of(data, belief)
    split = f"The rows were given as fresh, and the model was not fitted to them. {sets.guessing}"
    if len(data) < rows:
        split += f" They are a random {len(data):,} of {rows:,}, with their share of any limits."
    verdict = build_verdict(
        model,
        [cases],
        cases.sample(SAMPLE_ROWS, seed),
        None,
        rows=len(data),
        target=data.name or model.target_name_,
        fresh=True,
        split=split,
        seed=seed,
    )
    if unlabelled:
        warnings.append(f"{unlabelled:,} of the rows had no outcome, and were left out.")
    costs = None if costs is None else suited(costs, beliefs).scaled(len(data), rows)
    log = ActionLog(cases, beliefs, assignment, _shuffled(np.zeros(len(data), np.intp), seed))
    return _with_effects(replace(verdict, warnings=(*warnings, *verdict.warnings)), log, costs)


def with_held_out_effects(
    verdict: Verdict, model: ActionModel, cases: EvalSet, costs: Costs | None, seed: int
) -> Verdict:
    """Adds to a verdict on the predictions alone."""
    held = model.held_out_log_
    assert held
    return _with_effects(
        verdict, ActionLog(cases, held.beliefs, held.assignment, _shuffled(held.folds, seed)), costs
    )


def _with_effects(verdict: Verdict, log: ActionLog, costs: Costs | None) -> Verdict:
    names, unsupported = list(map(str, log.beliefs)), log.assignment.unsupported
    effects = EffectChecks(
        names[0],
        tuple(_average_effects(log)),
        propensities_given=log.assignment.given is not None,
        unsupported=dict(zip(names, unsupported.sum(axis=0).tolist(), strict=True)),
        unsupported_rows=int(unsupported.any(axis=1).sum()),
    )
    checks, split, unpriced = None, f"{verdict.split} {_METHOD}", []
    if costs is not None:
        priced = PricedLog(log, suited(costs, log.beliefs))
        checks, gain, hidden = check_logged_costs(priced)
        extrapolated = int(priced.of(priced.unsupported).sum())
        effects = replace(effects, extrapolated=extrapolated, gain=gain, hidden_cause=hidden)
        unpriced = [names[code] for code in np.unique(log.assignment.taken[priced.taken < 0])]
        split += f" {_COSTS_METHOD}"
    warnings = (*verdict.warnings, *action_wording.warnings(effects, verdict.rows, unpriced))
    return replace(verdict, costs=checks, effects=effects, split=split, warnings=warnings)


def _average_effects(log: ActionLog) -> Iterator[AverageEffect]:
    beliefs, y = list(log.beliefs.values()), log.cases.outcome
    labels = log.cases.classes.labels.tolist() if log.cases.of_classes else [None]
    for label in labels[len(labels) == 2 :]:
        forecast = np.column_stack([b.mean() if label is None else b.mass(label) for b in beliefs])
        observed = (y if label is None else y == label)[:, None]
        scores = log.scores(forecast, observed, np.arange(len(beliefs)))
        noise = log.noise((observed - forecast)[np.arange(len(y)), log.assignment.taken])
        for code, action in list(enumerate(log.beliefs))[1:]:
            named = None if label is None else str(label)
            share = log.cases.mean(log.assignment.unsupported[:, [0, code]].sum(axis=1))
            effect = log.estimate(scores[:, code] - scores[:, 0])
            yield AverageEffect(str(action), named, widened(effect, bias=share * noise))


def _shuffled(folds: Ints, seed: int) -> list[Ints]:
    order = np.random.default_rng(seed).permutation(len(folds))
    return [order[folds[order] == fold] for fold in np.unique(folds)]
