"""A mixed model with one random intercept: by REML for numbers, and by PQL for two classes."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from prudent.numerics.arrays import Floats, Ints

_LOG_RATIOS = (-12.0, 12.0)  # Bounds on the variance between levels, over that within them.
_MAX_LOG_ODDS_VARIANCE = 25.0  # Levels that fix the class would have an infinite one.
_RIDGE = 0.05  # In rows. It keeps collinear or separating columns finite.
_MAX_STEPS, _SETTLED = 15, 0.02
_MAX_MOVE, _MAX_LOGIT = 1.5, 12.0


@dataclass(frozen=True)
class RandomIntercepts:
    """The solution of Henderson's mixed-model equations.

    Attributes
    ----------
    between, within : the variances. For two classes, `within` is 1 over a row's mean information.
    effects : (levels,) the best linear unbiased predictions
    own, shared : the effects' covariance is ``diag(own) + shared @ shared.T``
    fitted : (rows,) the linear predictor
    """

    between: float
    within: float
    effects: Floats
    own: Floats
    shared: Floats
    fitted: Floats

    def errors(self, reference: int | None = None) -> Floats:
        """The standard error of each effect, or of its difference from this level's."""
        if reference is None:
            return np.sqrt(self.own + (self.shared**2).sum(axis=1))
        apart = ((self.shared - self.shared[reference]) ** 2).sum(axis=1)
        variances = self.own + self.own[reference] + apart
        variances[reference] = 0
        return np.sqrt(variances)


def fit_numbers(X: Floats, codes: Ints, levels: int, y: Floats, w: Floats) -> RandomIntercepts:
    """`X` holds the other columns, standardised; `codes` each row's level, and `w` its weight."""
    return _solve(X, codes, levels, y - np.average(y, weights=w), w, known_noise=False)


def fit_events(X: Floats, codes: Ints, levels: int, y: Floats, w: Floats) -> RandomIntercepts:
    """Penalised quasi-likelihood, for `y` of 0 and 1. The effects are in log odds."""
    logits = np.full(len(y), logit((w @ y + 0.5) / (w.sum() + 1)))
    for _ in range(_MAX_STEPS):
        chances = expit(logits)
        information = chances * (1 - chances)
        working = logits + (y - chances) / information
        found = _solve(X, codes, levels, working, w * information, known_noise=True)
        # A full Newton step overshoots, and then diverges, where a level has many rare events.
        step = (found.fitted.clip(-_MAX_LOGIT, _MAX_LOGIT) - logits).clip(-_MAX_MOVE, _MAX_MOVE)
        logits = logits + step
        if np.abs(step).mean() < _SETTLED and np.abs(step).max() < _MAX_MOVE / 4:
            break
    return replace(found, within=1 / float(np.average(information, weights=w)))


def _solve(
    X: Floats, codes: Ints, levels: int, y: Floats, w: Floats, *, known_noise: bool
) -> RandomIntercepts:
    """The levels are absorbed by a Schur complement, so that thousands cost little."""
    from scipy.optimize import minimize_scalar
    from scipy.sparse import csr_array

    unit = 1.0 if known_noise else float(np.sqrt(np.average(y**2, weights=w)))
    columns = np.column_stack([np.ones(len(y)), X, y / unit])
    sums = csr_array((w, (codes, np.arange(len(y)))), (levels, len(y))) @ columns
    sizes, freedom = sums[:, 0], max(w.sum() - X.shape[1] - 1, 1)
    gram = columns.T @ (columns * w[:, None])
    gram += np.diag(np.r_[1e-9, np.full(X.shape[1], _RIDGE), 1e-9 * w.sum()])

    def root(ratio: float) -> Floats:
        return np.linalg.cholesky(gram - sums.T @ (sums / (sizes + 1 / ratio)[:, None]))

    def deviance(log_ratio: float) -> float:
        ratio = np.exp(log_ratio)
        *pivots, residual = np.diag(root(ratio))
        misfit = residual**2 if known_noise else 2 * freedom * np.log(residual)
        return float(misfit + 2 * np.log(pivots).sum() + np.log1p(ratio * sizes).sum())

    bounds = (_LOG_RATIOS[0], np.log(_MAX_LOG_ODDS_VARIANCE)) if known_noise else _LOG_RATIOS
    best = minimize_scalar(deviance, bounds=bounds, method="bounded", options={"xatol": 0.01})
    ratio = float(np.exp(best.x))
    factor, shrunk = root(ratio), sums / (sizes + 1 / ratio)[:, None]
    inverse = np.linalg.inv(factor[:-1, :-1]).T
    slopes = inverse @ factor[-1, :-1]
    effects = shrunk[:, -1] - shrunk[:, :-1] @ slopes
    within = 1.0 if known_noise else float((unit * factor[-1, -1]) ** 2 / freedom)
    return RandomIntercepts(
        ratio * within,
        within,
        unit * effects,
        within / (sizes + 1 / ratio),
        np.sqrt(within) * shrunk[:, :-1] @ inverse,
        unit * (columns[:, :-1] @ slopes + effects[codes]),
    )
