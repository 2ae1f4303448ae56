"""How often the verdict's 95% intervals of costs, savings and effects hold the truth.

    python benchmarks/intervals.py [--tables 400] [--only NAME] [--seed 1]

The beliefs are stated or fitted by least squares, so each table takes milliseconds. `holds` is
measured on the printed intervals. `width` is their mean width over what is needed: that of the
narrowest interval, a fixed number of standard errors to each side, that would have held 95% of the
time. For Gaussian periods that is Student's. `known` compares with the narrowest interval of one
fixed width, which only someone who knew the true spread could give. Both suit only light tails.
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import special, stats

from prudent import Costs
from prudent.data.assignment import Assignment
from prudent.decisions.potential import under_actions
from prudent.distributions import Categorical, Distribution, Normal, QuantileTable
from prudent.evaluation.observations import Censored, Logged, Observation
from prudent.evaluation.verdict.effects import check_effects
from prudent.evaluation.verdict.eval_set import EvalSet
from prudent.evaluation.verdict.pricing import pricing_of
from prudent.forecasting.judging import clusterings
from prudent.prediction import Prediction
from prudent.validation import Estimate
from prudent.validation.survival import follow_up

Found = dict[str, tuple[Estimate, float]]
LEVELS = special.expit(np.linspace(-11, 11, 89))
NEWSVENDOR = Costs({"quantity": {"under": 4, "over": 1}})
INSURE = Costs({"actions": {"keep": {"cost": "outcome"}, "sell": {"cost": "price"}}})
LEND = Costs({"actions": {"lend": {"cost": {"bad": 100, "good": 0}}, "refuse": {"cost": 3}}})
COVER = Costs({"actions": {"keep": {"cost": "100 * (outcome < 9)"}, "cover": {"cost": 30}}})
MAIL = Costs({"actions": {"none": {"cost": "-outcome"}, "mail": {"cost": "-outcome"}}})


def priced(cases: EvalSet, costs: Costs, other: float, truths: tuple[float, float]) -> Found:
    """The policy's cost, and its saving over one choice for every row."""
    pricing = pricing_of(cases, costs)
    chosen = pricing.problem.choice
    saving = pricing.values(np.full(len(cases), other), less=chosen)
    found = (cases.rows.estimate(each) for each in (pricing.values(chosen), saving))
    return dict(zip(("cost", "saving"), zip(found, truths, strict=True), strict=True))


def complete(y: np.ndarray, belief: Distribution, blocks=None, **columns) -> EvalSet:
    data, ones = pd.DataFrame(columns, range(len(y))), np.ones(len(y))
    return EvalSet(data, Prediction.of(belief), Observation(y), belief, belief, ones, blocks)


def gaussian(rng: np.random.Generator, rows: int, periods: int = 0) -> Found:
    """A newsvendor. With periods, half the variance is a shock that a period's rows share."""
    mean, noise, blocks = rng.normal(0, 1, rows), rng.normal(size=rows), None
    if periods:
        blocks = np.arange(rows) % periods
        noise = (noise + rng.normal(size=periods)[blocks]) / np.sqrt(2)
    cost = 5 * stats.norm.pdf(special.ndtri(0.8))
    saving = 5 * np.sqrt(2) * stats.norm.pdf(0) - cost
    return priced(complete(mean + noise, Normal(mean, 1), blocks), NEWSVENDOR, 0.0, (cost, saving))


def censored(rng: np.random.Generator, rows: int, bias: float) -> Found:
    """An early failure costs 100, and cover 30. Half the lives are cut short, at random."""
    mean = rng.choice([9.0, 11.0], rows)
    life, end = rng.normal(mean, 1.5), rng.uniform(5, 15, rows)
    y, belief = np.minimum(life, end), Normal(mean + bias, 1.5)
    seen = Censored(follow_up(belief, y, life > end, np.ones(rows), None))
    cost = (30 + 100 * special.ndtr(-2 / 1.5)) / 2
    return priced(replace(complete(y, belief), observation=seen), COVER, 1, (cost, 30 - cost))


def backtests(rng: np.random.Generator, series: int, origins: int, shared: float) -> Found:
    """Random walks, forecast six steps at a time. Shocks are partly `shared`."""
    length = origins * 6 + 7
    shocks = np.sqrt(1 - shared) * rng.normal(size=(series, length))
    walks = np.cumsum(shocks + np.sqrt(shared) * rng.normal(size=length), axis=1)
    which, place, step = np.indices((series, origins, 6)).reshape(3, -1)
    origin, spread = 1 + place * 6, np.sqrt(1 + step)
    blocks, crossed = clusterings(which, origin, step, which * origins + place)
    cases = complete(walks[which, origin + step] - walks[which, origin - 1], Normal(0, spread))
    cost, flat = 5 * stats.norm.pdf([special.ndtri(0.8), 0]) * spread.mean()
    cases = replace(cases, blocks=blocks, crossed=crossed)
    return priced(cases, NEWSVENDOR, 0.0, (cost, flat - cost))


def lognormal(rng: np.random.Generator, rows: int, sigma: float, believed: float) -> Found:
    """Half the risks are kept, and half are sold for nothing."""
    belief = QuantileTable(LEVELS, np.exp(believed * special.ndtri(LEVELS)) * np.ones((rows, 1)), 0)
    mean, kept = np.exp(sigma**2 / 2), rng.random(rows) < 0.5
    cases = complete(rng.lognormal(0, sigma, rows), belief, price=np.where(kept, 2 * mean, 0))
    return priced(cases, INSURE, 0, (mean / 2, mean / 2))


def rare(
    rng: np.random.Generator, rows: int, chance: float, believed: float, shock: float | None = None
) -> Found:
    """With a `shock`, there are 12 periods, and each scales the risk by a log-normal factor."""
    risky, blocks, factor = rng.random(rows) < 0.2, None, 1.0
    if shock is not None:
        blocks = np.arange(rows) % 12
        factor = rng.lognormal(-(shock**2) / 2, shock, 12)[blocks]
    risk, forecast = (np.where(risky, 0.5, each) for each in (chance * factor, believed))
    belief = Categorical(np.column_stack([forecast, 1 - forecast]), ["bad", "good"])
    cases = complete(np.where(rng.random(rows) < risk, "bad", "good"), belief, blocks)
    cost = 0.8 * 100 * chance + 0.2 * 3
    return priced(cases, LEND, 1, (cost, 3 - cost))


def logged(y: np.ndarray, beliefs: list[Distribution], taken, share, x, folds=None) -> EvalSet:
    chances = np.tile([1 - share, share], (len(y), 1))
    assignment = Assignment(taken, chances, np.zeros(2), chances[np.arange(len(y)), taken])
    log = Logged(Observation(y), assignment, cross_fitted=folds is not None)
    prediction = Prediction(dict(zip(("none", "mail"), beliefs, strict=True)))
    belief = under_actions(beliefs, taken)
    return EvalSet(pd.DataFrame(x), prediction, log, belief, belief, np.ones(len(y)), rounds=folds)


def cross_fitted(rng: np.random.Generator, rows: int, share: float, effect: float) -> Found:
    """Each fold's policy is learnt from the others' outcomes. The effect is a slope."""
    x, taken = rng.normal(size=(rows, 3)), 1 * (rng.random(rows) < share)
    y, folds = x[:, 0] + effect * taken * x[:, 1] + rng.normal(size=rows), np.arange(rows) % 5
    terms, means, truth = np.column_stack([np.ones(rows), x]), np.empty((2, rows)), 0.0
    for fold in range(5):
        arms = [(folds != fold) & (taken == arm) for arm in (0, 1)]
        slopes = [np.linalg.lstsq(terms[own], y[own])[0] for own in arms]
        means[:, folds == fold] = [terms[folds == fold] @ each for each in slopes]
        change = slopes[1] - slopes[0]
        spread = np.linalg.norm(change[1:])
        truth -= effect * change[2] / spread * stats.norm.pdf(change[0] / spread) / 5
    cases = logged(y, [Normal(each, 1) for each in means], taken, share, x, folds)
    average = check_effects(cases, cases.observation).averages[0].effect
    return priced(cases, MAIL, 0, (truth, -truth)) | {"effect": (average, 0.0)}


def small_arm(rng: np.random.Generator, rows: int) -> Found:
    """1% buy, whatever is done, and 4% are mailed. The model has learnt the overall spread."""
    taken = 1 * (rng.random(rows) < 0.04)
    y = (rng.random(rows) < 0.01) * rng.lognormal(4, 1, rows)
    levels = np.r_[0.01, 0.5, special.expit(np.linspace(4, 9, 21))]
    belief = QuantileTable(levels, np.quantile(y, levels) * np.ones((rows, 1)), 0)
    cases = logged(y, [belief, belief], taken, 0.04, np.empty((rows, 0)))
    return {"effect": (check_effects(cases, cases.observation).averages[0].effect, 0.0)}


CASES: dict[str, Callable[[np.random.Generator], Found]] = {
    "light, 50 rows": partial(gaussian, rows=50),
    "light, 200 rows": partial(gaussian, rows=200),
    "light, 20 periods": partial(gaussian, rows=400, periods=20),
    "light, 5 periods": partial(gaussian, rows=400, periods=5),
    "light, 3 periods": partial(gaussian, rows=400, periods=3),
    "lognormal 2, 200 rows": partial(lognormal, rows=200, sigma=2, believed=2),
    "lognormal 2, taken for 1.5": partial(lognormal, rows=200, sigma=2, believed=1.5),
    "1% loss, 200 rows": partial(rare, rows=200, chance=0.01, believed=0.01),
    "1% loss, taken for 0.3%": partial(rare, rows=300, chance=0.01, believed=0.003),
    "1% loss, 12 periods": partial(rare, rows=2400, chance=0.01, believed=0.01, shock=0),
    "1% loss, 12 with shocks": partial(rare, rows=2400, chance=0.01, believed=0.01, shock=0.8),
    "censored, 200 rows": partial(censored, rows=200, bias=0),
    "censored, a biased model": partial(censored, rows=200, bias=0.7),
    "backtests, 1 series": partial(backtests, series=1, origins=12, shared=0),
    "backtests, 20 series": partial(backtests, series=20, origins=8, shared=0),
    "backtests, 20 that share": partial(backtests, series=20, origins=8, shared=0.5),
    "backtests, 20, 3 origins": partial(backtests, series=20, origins=3, shared=0.5),
    "backtests, 3, no sharing": partial(backtests, series=20, origins=3, shared=0),
    "log, no effect": partial(cross_fitted, rows=600, share=0.5, effect=0),
    "log, an effect": partial(cross_fitted, rows=600, share=0.5, effect=1),
    "log, an arm of 40": partial(cross_fitted, rows=800, share=0.05, effect=1),
    "log, small arm, rare sales": partial(small_arm, rows=5000),
}


def summary(found: list[tuple[Estimate, float]]) -> str:
    table = np.array([(e.value, e.standard_error, e.lower, e.upper, truth) for e, truth in found])
    printed = np.isfinite(table[:, 3] - table[:, 2])
    if not printed.any():
        return "withheld 100%"
    value, error, lower, upper, truth = table[printed].T
    holds, width = ((lower <= truth) & (truth <= upper)).mean(), (upper - lower).mean()
    misses = np.sort((truth - value) / np.maximum(error, 1e-12))
    span = int(np.ceil(0.95 * len(misses))) - 1
    needed = (misses[span:] - misses[: len(misses) - span]).min() * error.mean()
    known = 2 * np.quantile(np.abs(value - truth), 0.95)
    return (
        f"withheld {1 - printed.mean():4.0%}  holds {holds:6.1%}  width {width / needed:.2f}  "
        f"known {width / known:.2f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=400)
    parser.add_argument("--only", default="")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    for name, simulate in CASES.items():
        if options.only in name:
            rng = np.random.default_rng(options.seed)
            tables = [simulate(rng) for _ in range(options.tables)]
            for figure in tables[0]:
                print(
                    f"{name:28} {figure:7} {summary([each[figure] for each in tables])}", flush=True
                )


if __name__ == "__main__":
    main()
