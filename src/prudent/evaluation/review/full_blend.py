"""What a readable model costs: its held-out rows against those of the full blend."""

import numpy as np
import pandas as pd

from prudent.decisions import Costs
from prudent.decisions.costs import as_costs
from prudent.decisions.guarantees import Outcomes, calibrated
from prudent.decisions.problems import problem_of
from prudent.distributions import Distribution
from prudent.errors import CostsError
from prudent.evaluation.review.pairing import Pairing, paired_values
from prudent.evaluation.review.parts import Comparison, ScoreGain
from prudent.evaluation.review.records import RowResults
from prudent.evaluation.verdict.eval_set import SAMPLE_ROWS, EvalSet
from prudent.evaluation.verdict.pricing import pricing_of


def against_full_blend(cases: EvalSet, full: Distribution, costs: Costs | None) -> Comparison:
    """`cases` are of classes, and `full` has the blend's beliefs about the same rows."""
    priced, total = as_costs(costs).for_outcome(cases.classes.labels), cases.size()
    if priced.coupled and cases.counts is not None:
        copies = cases.drawn(SAMPLE_ROWS, seed=0)
        cases, full = cases.as_cases(copies), full[copies]
    priced = priced.scaled(len(cases), total)
    pricing = pricing_of(cases, priced)
    records = RowResults.of(pricing, costs is not None, np.empty(0), [])
    problem, notes = problem_of(full, priced, cases.data, cases.rounds), []
    if priced.guarantees:
        try:
            seen = Outcomes(cases.outcome, cases.weights, cases.blocks)
            problem = problem.with_costs(calibrated(problem, seen))
        except CostsError:
            notes.append("These rows do not show that the full blend could keep the guarantees.")
    records.values.update(paired_values("against", pricing, problem.choice))
    ours, theirs, rows = records["score"], cases.observation.loss(full), records.rows
    score = ScoreGain("log loss", rows.mean(ours), rows.mean(theirs), rows.student(theirs - ours))
    pairing = Pairing("against", "the full blend", records, tuple(notes), score)
    return pairing.compare(pd.DataFrame(), np.zeros(0, dtype=np.intp))
