"""What a replay says of the orders: their cost, service, stock and waste beside simple rules'."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from prudent.decisions import Costs
from prudent.evaluation.verdict.result import plain
from prudent.evaluation.verdict.wording import interval
from prudent.notebook import Displayed
from prudent.numerics.arrays import Bools, Floats
from prudent.phrases import counted, number, percent
from prudent.stock.replay import Replay, Trial
from prudent.validation.estimates import Estimate, amount_estimate

_FILL_TOLERANCE = 0.01
_CLUSTERS = 8  # With fewer items, an interval rests on runs of periods alone.


@dataclass(frozen=True)
class Performance:
    """How one rule did. Costs and units are for a period, over all the items.

    Attributes
    ----------
    stock, waste : the units left at the end of a period, and those that expired
    saving : its cost less that of prudent's orders
    trade_off : the stock and the fill rate at each of its settings, from the lowest
    """

    rule: str
    cost: Estimate
    fill_rate: Estimate
    stock: Estimate
    waste: Estimate
    saving: Estimate
    trade_off: list[tuple[float, float]]


@dataclass(frozen=True)
class OrderVerdict(Displayed):
    """How such orders would have done in the latest periods.

    Attributes
    ----------
    description : the costs in words
    period : such as "week"
    items, replayed, periods : how many items are ordered for, and the size of the replay
    orders : None if the history is too short for a replay
    rules : the simple rules, best first
    target_fill_rate : the items' targets, weighted by demand; None if a shortage has a cost
    shortage_factor : by which earlier periods say to multiply the cost of a shortage today
    """

    description: list[str]
    period: str
    items: int
    replayed: int = 0
    periods: int = 0
    orders: Performance | None = None
    rules: list[Performance] = field(default_factory=list)
    target_fill_rate: float | None = None
    shortage_factor: float = 1.0
    warnings: list[str] = field(default_factory=list)

    def sentences(self, verbose: bool = False) -> list[str]:
        """`verbose` adds the costs in words, and each simple rule."""
        costs = self.description if verbose else []
        if (ours := self.orders) is None:
            return [*costs, *self.warnings]
        sample = f"{self.replayed:,} of the " if self.replayed < self.items else ""
        aim = f"; the target is {self.target_fill_rate:.1%}" if self.target_fill_rate else ""
        scaled = ", scaled up to them all" if sample else ""
        lines = [
            f"Replayed over the last {counted(self.periods, self.period)} for {sample}"
            f"{counted(self.items, 'item')}{scaled}, such orders cost "
            f"{_amount(ours.cost, f' a {self.period}')}.",
            self._comparison(self.rules[0]),
            f"The share of demand served from the shelf was {_share(ours.fill_rate)}{aim}.",
            f"They held {_amount(ours.stock, f' units at the end of a {self.period}')}.",
        ]
        if ours.waste.value:
            lines.append(f"They wasted {_amount(ours.waste, f' units a {self.period}')}.")
        for each in self.rules if verbose else ():
            lines.append(
                f"Ordering up to {each.rule} cost {_amount(each.cost)}, served "
                f"{_share(each.fill_rate)} and held {_amount(each.stock)}."
            )
        if verbose and not self.target_fill_rate:
            lines.append(
                f"From past periods, today's orders weigh a shortage by {self.shortage_factor:.2f}."
            )
        return [*costs, *lines, *self.warnings]

    def to_dict(self) -> dict[str, Any]:
        """Ready for `json.dumps`."""
        return plain({"sentences": self.sentences()} | asdict(self))

    def __str__(self) -> str:
        return "\n".join(self.sentences())

    def _comparison(self, best: Performance) -> str:
        against = (
            f"Against the best simple rule, ordering up to {best.rule}, which cost "
            f"{number(best.cost.value)} and served {best.fill_rate.value:.1%},"
        )
        if best.saving.value >= 0:
            clear = "" if best.saving.lower > 0 else " That saving is not clear."
            return f"{against} they saved {_amount(best.saving)}.{clear}"
        clear = "" if best.saving.upper < 0 else " That loss is not clear."
        return f"{against} they lost {_amount(-best.saving)}.{clear}"


def order_verdict(replay: Replay | None, items: int, costs: Costs, period: str) -> OrderVerdict:
    """The later half of the replay is judged. The earlier half only tunes."""
    if replay is not None:
        judged = replay.counted.copy()
        judged[:, : judged.shape[1] // 2] = False
    if replay is None or not replay.demand[judged].any():
        warning = (
            "There is too little history to replay these orders, so nothing checks what they "
            "save or what share of demand they serve. They rest on the forecasts alone."
        )
        return OrderVerdict(costs.describe(), period, items, warnings=[warning])
    ours, *rules = (_Judge(replay, judged, items).performance(each) for each in replay.trials)
    targets = np.broadcast_to(replay.items["fill_rate"][:, None], judged.shape)
    target = float(np.average(targets[judged], weights=replay.demand[judged]))
    # A rule that is cheap because it misses the target is not the one to beat.
    rules.sort(key=lambda each: (each.fill_rate.value < target - _FILL_TOLERANCE, each.cost.value))
    return OrderVerdict(
        costs.describe(),
        period,
        items,
        replayed=len(replay.items),
        periods=int(judged.any(axis=0).sum()),
        orders=ours,
        rules=rules,
        target_fill_rate=target or None,
        shortage_factor=2 ** replay.trials[0].setting,
        warnings=_warnings(ours, target, float(replay.censored[judged].mean()), costs),
    )


@dataclass(frozen=True)
class _Judge:
    """`judged` marks the cells of items and periods that count."""

    replay: Replay
    judged: Bools
    items: int

    def performance(self, trial: Trial) -> Performance:
        tuned, tried, demand = trial.tuned, trial.at_settings, self.replay.demand
        usual = demand[self.judged].mean()
        short_share = tuned.short[self.judged].mean() / usual
        # The delta method for a ratio of means.
        served = self._mean(1 - short_share - (tuned.short - short_share * demand) / usual)
        stocks = self.items * tried.left[:, self.judged].mean(axis=1)
        fill_rates = 1 - tried.short[:, self.judged].mean(axis=1) / usual
        return Performance(
            trial.rule.name,
            cost=_within(self._mean(self.items * tuned.cost), np.inf),
            fill_rate=_within(served, 1),
            stock=_within(self._mean(self.items * tuned.left), np.inf),
            waste=_within(self._mean(self.items * tuned.wasted), np.inf),
            saving=self._mean(self.items * (tuned.cost - self.replay.trials[0].tuned.cost)),
            trade_off=list(zip(stocks.tolist(), fill_rates.tolist(), strict=True)),
        )

    def _mean(self, values: Floats) -> Estimate:
        """The long-run mean for these same items, so how they differ matters only in a sample.

        Costs depend on each other for as long as one order lasts, within an item and across items.
        """
        items, periods = np.nonzero(self.judged)
        terms, cells = self.replay.items, values[self.judged]
        runs = (periods - periods.min()) // (terms["lead_time"] + terms["review"]).max()
        if len(terms) < _CLUSTERS or not runs.any():
            return amount_estimate(cells, blocks=runs)
        counts = np.bincount(items)
        means = np.bincount(items, cells) / np.maximum(counts, 1)
        # Deviations from an item's own mean understate its spread.
        deviations = (cells - means[items]) * np.sqrt((runs.max() + 1) / runs.max())
        sampling = means[counts > 0].var() * (1 / len(terms) - 1 / self.items)
        return amount_estimate(
            cells.mean() + deviations,
            blocks=items * (runs.max() + 1) + runs,
            crossed=runs,
            extra_variance=sampling,
        )


def _warnings(ours: Performance, target: float, censored: float, costs: Costs) -> list[str]:
    found = []
    if ours.fill_rate.value < target - _FILL_TOLERANCE:
        found.append("The replay missed the fill rate's target by more than a point.")
    if censored >= 0.01:
        found.append(
            f"In {percent(censored)} of the replay the shelf was empty, so that demand is drawn "
            "from the forecast. This favours these orders over the simple rules."
        )
    if costs.budget:
        found.append("The budget is today's, so the replay has none.")
    return found


def _within(estimate: Estimate, most: float) -> Estimate:
    """Clipped to what is possible, unless the interval is withheld."""
    if not np.isfinite(estimate.standard_error):
        return estimate
    lower, upper = max(estimate.lower, 0.0), min(estimate.upper, most)
    return Estimate(estimate.value, estimate.standard_error, lower, upper)


def _amount(estimate: Estimate, unit: str = "") -> str:
    return f"{number(estimate.value)}{unit} ({interval(estimate)})"


def _share(estimate: Estimate) -> str:
    if not np.isfinite(estimate.standard_error):
        return f"{estimate.value:.1%}"
    return f"{estimate.value:.1%} (95% interval {estimate.lower:.1%} to {estimate.upper:.1%})"
