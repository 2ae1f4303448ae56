"""What the outcome's model missed and a flexible one can still learn from the columns.

A doubly robust estimate is biased by the product of two models' errors. The members may be too
rigid for the outcome, so this is a second model of their errors, used only as a control variate.
"""

from dataclasses import replace

import numpy as np

from prudent.blend.means import fit_means, mean_of
from prudent.blend.members import TrainingSet
from prudent.blend.size import Size
from prudent.numerics.arrays import Floats
from prudent.reductions.actions.contrasts import contrast_members

_MAX_MOMENTS = 4  # each takes two more fits on every fold


def misfit(training: TrainingSet, errors: Floats) -> Floats:
    """Out-of-fold predictions of `errors` (rows, moments); 0 where they predict nothing."""
    from scipy.optimize import nnls

    named = None if Size.of(training.coded).is_wide else ["splines", "boosting"]
    specs = contrast_members(named, training, len(errors))
    found, roots = np.zeros(errors.shape), np.sqrt(training.weights)
    for at in range(errors.shape[1])[-_MAX_MOMENTS:]:
        means = fit_means(specs, replace(training, target=errors[:, at]), mean_of)[1]
        if means.size:
            found[:, at] = means @ nnls(roots[:, None] * means, roots * errors[:, at])[0]
    return found
