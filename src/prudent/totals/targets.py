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
    """The rows share as much of the amount's spread as they do of its last target's.

    A model's error is an average of its rows' noise, so it depends on another target's model as
    the targets do on each other, and the amount's own spread has allowed for that.
    """
    joint = joint_of(prediction)
    inputs = [step for step in amount.inputs if not match_column(str(step.value), joint.names)]
    columns = read_columns(inputs, rows, len(rows), "target")
    belief = joint.distribution(amount, columns)
    if len(amount.steps) == 1 and amount.steps[0].text is not None:
        chance = joint.expected(amount, columns).clip(0, 1)
        belief = Discrete([0, 1], np.column_stack([1 - chance, chance])).with_reasons_of(belief)
    if not isinstance(joint.copula, FactorCopula):
        return belief, Factors(np.zeros((len(rows), 1)), np.zeros(len(rows)))
    name = [each for each in joint.names if match_column(each, amount.columns)][-1]
    sharing, marginal, output = joint.copula.sharing, joint.targets[name], 0
    sharing = replace(sharing, error=record.other_errors.get(name) or sharing.error)
    if isinstance(marginal, Categorical):
        marginal = indicator(marginal, output := len(marginal.labels) - 1)
    factors = sharing.factors(marginal, output)
    by = belief.std() / sharing.error.scale(marginal, output)
    clusters = [Cluster(names, loadings * by) for names, loadings in factors.clusters]
    common, blocks = factors.common * by[:, None], factors.blocks * by
    return belief, Factors(common, blocks, factors.block_rows, clusters)
