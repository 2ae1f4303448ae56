"""Prevalence estimation under label shift: the classes' shares among unlabelled rows."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from scipy.special import chdtrc, expit, kolmogorov, log_softmax, logit, ndtri, softmax

from prudent.decisions.base_rates import Rates, classes_only, trained_rates
from prudent.distributions import Categorical, Distribution
from prudent.distributions.checks import check_kind
from prudent.errors import PrudentError, warn
from prudent.numerics.arrays import Floats, Shape
from prudent.numerics.settings import check_share
from prudent.validation.estimates import row_weights

_ASSUMED_ROWS = 1000  # the labelled rows behind probabilities that come with no calibration
_TOO_WIDE = 0.15  # an interval wider than this is not called reliable
# Firm thresholding of the change, by its z-score: none of it is taken below the first, and all of
# it above the second. A weak model turns mere noise into a large change.
_EVIDENCE = (2.0, 4.0)
_DRIFT, _DRIFT_SIGNIFICANCE = 0.02, 0.01  # the Kolmogorov–Smirnov distance that matters
_TESTED_CLASSES = 5
_SLACK = 0.15  # in log odds
_DRIFTED = (
    "The inputs have drifted: no mix of the classes, as they were in training, gives these rows' "
    "probabilities. So the base rate cannot be estimated, and the training shares are kept. Run "
    "`prudent drift` to see what changed, and state the base rate or label a sample of the rows."
)


@dataclass(frozen=True)
class Calibration:
    """Bias-corrected temperature scaling: a slope and intercepts for log probabilities.

    An estimate of the base rate magnifies any miscalibration many times, so this is applied first.
    `counts` are the held-out rows in each class.
    """

    slope: float
    intercepts: Annotated[Floats, Shape("classes")]
    counts: Annotated[Floats, Shape("classes")]

    @classmethod
    def learn(
        cls, belief: Distribution, outcome: Any, weights: Floats | None = None
    ) -> "Calibration":
        """Learn from held-out probabilities and the true labels, shape (rows,)."""
        from scipy.optimize import minimize

        belief = classes_only(belief)
        logs, codes = _logs(belief), belief.codes(outcome)
        if codes.shape != (len(belief),):
            raise PrudentError(
                f"There are {len(belief):,} predictions but {codes.size:,} outcomes."
            )
        weights = row_weights(weights, len(codes)) * (codes >= 0)
        truth = (codes[:, None] == np.arange(logs.shape[1])) * weights[:, None]

        def loss(change: Floats) -> tuple[float, Floats]:
            fitted = log_softmax((1 + change[0]) * logs + change[1:], axis=1)
            errors = np.exp(fitted) * weights[:, None] - truth
            gradient = np.r_[np.sum(errors * logs), errors.sum(axis=0)]
            # A slight penalty keeps the answer finite when the classes are separable.
            return change @ change / 2 - np.sum(truth * fitted), gradient + change

        change = minimize(loss, np.zeros(logs.shape[1] + 1), jac=True, method="L-BFGS-B").x
        return cls(float(1 + change[0]), change[1:], np.maximum(truth.sum(axis=0), 0.5))

    def apply(self, belief: Categorical) -> Floats:
        if len(belief.labels) != len(self.intercepts):
            raise PrudentError("This calibration was learnt for other classes.")
        return softmax(self.slope * _logs(belief) + self.intercepts, axis=1)


@dataclass(frozen=True)
class BaseRateEstimate:
    """Each class's estimated share, by label, with the ends of an interval.

    `reliable` is false if an interval is too wide to act on. `taken` is how far the rates have
    moved, from 0 at the training shares to 1 at the maximum-likelihood ones. `drifted` is
    true if no mix of the classes explains the rows, and the training shares are then kept.
    """

    rates: dict[Any, float]
    lower: dict[Any, float]
    upper: dict[Any, float]
    confidence: float
    reliable: bool
    taken: float = 1.0
    drifted: bool = False

    def sentences(self) -> list[str]:
        if self.drifted:
            return [_DRIFTED]
        sentences = [
            f"An estimated {rate:.1%} of the rows are '{label}' ({self.confidence:.0%} interval "
            f"{self.lower[label]:.1%} to {self.upper[label]:.1%})."
            for label, rate in self.rates.items()
        ]
        if not self.taken:
            sentences.append("The rows show no clear change, so the training shares are kept.")
        elif self.taken < 1:
            sentences.append(
                f"The evidence of a change is modest, so the shares have moved only "
                f"{self.taken:.0%} of the way from those in training to the likeliest ones."
            )
        return sentences


def estimate_base_rate(
    belief: Distribution,
    trained: Rates | None = None,
    *,
    calibration: Calibration | None = None,
    confidence: float = 0.9,
    reference: Distribution | None = None,
) -> BaseRateEstimate:
    """The shares of the classes, with a warning if they are too uncertain.

    They move from the training shares to the maximum-likelihood ones as the evidence grows.
    It assumes that each class looks as it did in training.

    Parameters
    ----------
    belief : Categorical
        The probabilities of the unlabelled rows.
    trained : mapping from label to share, optional
        The shares in the training rows, if the belief does not carry them.
    calibration : Calibration, optional
        Without one, the probabilities are taken to be as well calibrated as 1,000 labelled rows
        could make them.
    confidence : float
        The interval allows for the limited number of both labelled and unlabelled rows.
    reference : Categorical, optional
        The probabilities of held-out training rows, by which that assumption is tested.
    """
    belief = classes_only(belief)
    check_share("confidence", confidence)
    check_kind("calibration", calibration, Calibration | None, "the result of Calibration.learn")
    if not len(belief):
        raise PrudentError("A base rate needs some rows to be estimated from.")
    if calibration:
        probabilities, counts = calibration.apply(belief), calibration.counts
    else:
        probabilities, counts = belief.probabilities, _ASSUMED_ROWS * trained_rates(belief, trained)
    former = counts / counts.sum()
    likelihoods = probabilities / former
    likeliest = _maximum_likelihood(likelihoods, former)
    covariance = _covariance(likelihoods, likeliest, counts)
    before = former if belief.base_rate is None and not trained else trained_rates(belief, trained)
    taken = _share_supported((likeliest - before)[:-1], covariance)
    labels = belief.labels.tolist()
    if reference is not None:
        held_out = classes_only(reference)
        usual = calibration.apply(held_out) if calibration else held_out.probabilities
        if _has_drifted(probabilities, usual, usual @ (likeliest / former)):
            warn(_DRIFTED)
            kept, unknown = dict(zip(labels, before.tolist(), strict=True)), (0.0, 1.0)
            low, high = (dict.fromkeys(labels, end) for end in unknown)
            return BaseRateEstimate(kept, low, high, confidence, False, 0.0, drifted=True)
    rates = before + taken * (likeliest - before)
    errors = np.sqrt(np.abs(np.r_[np.diag(covariance), covariance.sum()]))
    margin = ndtri((1 + confidence) / 2) * errors
    lower, upper = np.clip(likeliest - margin, 0, rates), np.clip(likeliest + margin, rates, 1)
    # A rare class's interval can be narrow in points, and yet leave open whether it has doubled.
    in_doubt = (upper - lower > _TOO_WIDE) | ((taken < 1) & (upper > 2 * rates))
    widest, reliable = int(np.argmax((upper - lower) * in_doubt)), not in_doubt.any()
    if not reliable:
        warn(
            "The model is too weak, or the rows too few, to estimate the base rate: the share of "
            f"'{belief.labels[widest]}' could be anything from {lower[widest]:.1%} to "
            f"{upper[widest]:.1%}. State the base rate instead, or label a sample of the rows."
        )
    share, low, high = (dict(zip(labels, v.tolist(), strict=True)) for v in (rates, lower, upper))
    return BaseRateEstimate(share, low, high, confidence, reliable, taken)


def _has_drifted(new: Floats, usual: Floats, weights: Floats) -> bool:
    """Whether new rows' probabilities differ from the usual ones, weighted to the new shares.

    If only the shares have changed, they do not. It is a weighted Kolmogorov–Smirnov test.
    """
    shares = weights / weights.sum()
    size = 1 / (1 / len(new) + shares @ shares)
    tested = np.argsort(-new.mean(axis=0))[: min(new.shape[1] - 1, _TESTED_CLASSES)]
    for column in tested:
        order, own = np.argsort(usual[:, column]), np.sort(new[:, column])
        expected = np.r_[0, np.cumsum(shares[order])]
        # The held-out rows had other models, so a value that many rows share has moved a little.
        lowest, highest = (
            expected[np.searchsorted(usual[order, column], expit(logit(own) + slack), "right")]
            for slack in (-_SLACK, _SLACK)
        )
        below, upto = (np.searchsorted(own, own, side) / len(own) for side in ("left", "right"))
        distance = max((lowest - below).max(), (upto - highest).max())
        if distance > _DRIFT and kolmogorov(distance * np.sqrt(size)) < _DRIFT_SIGNIFICANCE:
            return True
    return False


def _logs(belief: Categorical) -> Floats:
    return np.log(np.maximum(belief.probabilities, 1e-12))


def _maximum_likelihood(likelihoods: Floats, former: Floats) -> Floats:
    """The fixed point of Saerens's EM, found by L-BFGS, as EM is slow for a weak model.

    One pseudo-row at the former rates keeps every class possible.
    """
    from scipy.optimize import minimize

    rows = len(likelihoods)

    def loss(log_rates: Floats) -> tuple[float, Floats]:
        rates = softmax(log_rates)
        mixed = likelihoods @ rates
        expected = rates * ((1 / mixed) @ likelihoods) + former
        return -np.log(mixed).sum() - former @ np.log(rates), (rows + 1) * rates - expected

    options = {"ftol": 1e-14, "gtol": 1e-6}
    bounds = [(-30, 30)] * len(former)
    found = minimize(loss, np.log(former), jac=True, bounds=bounds, options=options)
    return softmax(found.x)


def _share_supported(change: Floats, covariance: Floats) -> float:
    """How much of an estimated change to take, by Wald's test of no change."""
    wald = change @ np.linalg.lstsq(covariance, change)[0]
    z_score = -ndtri(chdtrc(len(change), max(wald, 0)) / 2)
    return float(np.interp(z_score, _EVIDENCE, (0, 1)))


def _covariance(likelihoods: Floats, rates: Floats, counts: Floats) -> Floats:
    """A sandwich estimate for all the rates but the last.

    Each class's mean score is known only from its labelled rows.
    """
    ratios = likelihoods / (likelihoods @ rates)[:, None]
    rows, scores = len(ratios), ratios[:, :-1] - ratios[:, -1:]
    information = scores.T @ scores / rows
    within = ratios / ratios.sum(axis=0)
    importance, means = rates**2 / counts, within.T @ scores
    labelled = (scores.T * (within @ importance)) @ scores - (means.T * importance) @ means
    floor = 1e-9 * np.eye(len(information))
    inverse = np.linalg.inv(information + floor)
    return inverse / rows + inverse @ labelled @ inverse
