"""What a total adds up of several targets, and the error that its rows share."""

from dataclasses import replace

import numpy as np
import pandas as pd

from prudent.blend.joint import Cluster, FactorCopula, Factors, indicator
from prudent.decisions.joint.prediction import joint_of
from prudent.distributions import Categorical, Discrete, Distribution
from prudent.errors import PrudentError
from prudent.estimators.predictor import FitRecord
from prudent.formulas.columns import read_columns
from prudent.formulas.formula import Formula, Step
from prudent.formulas.parser import parse
from prudent.numerics.arrays import Floats
from prudent.prediction import Prediction
from prudent.tables.frames import match_column


def amount_of(record: FitRecord, text: str, label: object) -> Formula:
    """A target by its name, the count of one of its classes, or a formula in the targets."""
    if name := match_column(text, record.targets):
        return Formula(text, (Step("column", name, None if label is None else str(label)),))
    formula = parse(text, "target")
    if label is not None or not any(match_column(each, record.targets) for each in formula.columns):
        raise PrudentError(f"target names one of {record.targets}, or is a formula in them.")
    return formula


def amount_with_factors(
    record: FitRecord, prediction: Prediction, amount: Formula, rows: pd.DataFrame
) -> tuple[Distribution, Factors]:
    """Each model's shared error moves the amount by its regression on that model's target."""
    joint = joint_of(prediction)
    inputs = [step for step in amount.inputs if not match_column(str(step.value), joint.names)]
    columns = read_columns(inputs, rows, len(rows), "target")
    belief, mean = joint.distribution(amount, columns), joint.expected(amount, columns)
    if len(amount.steps) == 1 and amount.steps[0].text is not None:
        chances = np.clip(np.column_stack([1 - mean, mean]), 0, 1)
        belief = Discrete([0, 1], chances).with_reasons_of(belief)
    if not isinstance(joint.copula, FactorCopula):
        return belief, Factors(np.zeros((len(rows), 1)), np.zeros(len(rows)))

    def slope(step: Step, marginal: Distribution) -> Floats:
        product = Formula(amount.text, (*amount.steps, step, Step("*")))
        own = joint.expected(Formula(amount.text, (step,)), columns)
        return (joint.expected(product, columns) - mean * own) / np.maximum(marginal.var(), 1e-300)

    first, parts = joint.copula.sharing, []
    named = {match_column(name, joint.names) for name in amount.columns}
    for name, link in reversed(list(zip(joint.names[1:], joint.links, strict=True))):
        if name in named and link.empty_at:
            named.add(joint.names[link.parent])
    for name, own in zip(joint.names, (joint.reference, *joint.later), strict=True):
        error = record.other_errors.get(name, first.error)
        if name not in named or error is None:
            continue
        sharing = first if name == joint.names[0] else replace(first, error=error, levels=[])
        if isinstance(own, Categorical):
            for output, label in list(enumerate(own.labels))[1:]:
                each = indicator(own, output)
                parts.append(
                    (sharing.factors(each, output), slope(Step("column", name, str(label)), each))
                )
        else:
            # The model of a size moves only the rows that have one.
            marginal = joint.targets[name]
            present = (1 - marginal.mass(0.0)) / np.maximum(1 - own.mass(0.0), 1e-12)
            parts.append((sharing.factors(own), present * slope(Step("column", name), marginal)))
    common = [factors.common * by[:, None] for factors, by in parts]
    blocks = np.sqrt(sum(((factors.blocks * by) ** 2 for factors, by in parts), 0 * mean))
    clusters = [
        Cluster(names, each * by) for factors, by in parts for names, each in factors.clusters
    ]
    return belief, Factors(
        np.column_stack([0 * mean, *common]), blocks, first.error.block_rows, clusters
    )
