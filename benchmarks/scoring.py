"""CRPS as the peers were scored. It imports no model, which would add to a run's peak memory."""

import numpy as np

LEVELS = np.arange(1, 100) / 100


def crps(quantiles, y):
    """Twice the mean pinball loss of each row's quantiles at `LEVELS`."""
    errors = np.asarray(y)[:, None] - quantiles
    return 2 * np.maximum(LEVELS * errors, (LEVELS - 1) * errors).mean()
