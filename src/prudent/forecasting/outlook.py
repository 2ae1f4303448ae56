"""The distributions of future rows and of their totals, for old series and new ones."""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtri

from prudent.distributions import Distribution
from prudent.distributions.flags import Flag
from prudent.forecasting.backtests import Learnt
from prudent.forecasting.future import Future
from prudent.forecasting.hidden import hidden_share, widened
from prudent.forecasting.history import Rows
from prudent.forecasting.members import taken
from prudent.forecasting.naive import AVERAGE, NAIVE, average_forecasts, naive_forecasts
from prudent.forecasting.recent_steps import RecentSteps, StepCopula
from prudent.numerics.arrays import Floats, Ints
from prudent.numerics.levels import LEVELS
from prudent.prediction import Prediction

_MIN_PEERS, _PEER_SEASONS = 5, 4


class Outlook:
    """Forecasts every step of each series that has a row ahead."""

    def __init__(self, learnt: Learnt, ahead: Future, n_jobs: int | None) -> None:
        history, horizon = ahead.history, ahead.horizon
        self.learnt, self.ahead, self.kind = learnt, ahead, history.assumed.kind
        self.series, self.places = np.unique(ahead.series, return_inverse=True)
        self.old = old = np.isfinite(history.values[self.series]).sum(axis=1) > 0
        self.quantiles = np.empty((len(old), horizon, len(LEVELS)))
        self.hidden = np.zeros((len(old), horizon))
        for place in np.flatnonzero(~old):
            self.quantiles[place] = _from_peers(ahead, self.series[place])[0]
        if old.any():
            rows = Rows.of_windows(self.series[old], np.full(old.sum(), history.periods), horizon)
            self.found = learnt.members.predict(history, rows, n_jobs)
            other = (
                learnt.pretrained.quantiles(history, rows, horizon) if learnt.pretrained else None
            )
            own = learnt.blend.quantiles(self.found, self.kind, other, learnt.pretrained_share)
            hidden = hidden_share(history, rows)
            own[hidden > 0] = widened(own[hidden > 0], hidden[hidden > 0])
            self.quantiles[old] = own.reshape(-1, horizon, len(LEVELS))
            self.hidden[old] = hidden.reshape(-1, horizon)
        self.recent = RecentSteps.find(learnt, ahead, n_jobs)
        if self.recent:
            self.quantiles[np.isin(self.series, self.recent.series)] = self.recent.steps()

    def steps(self) -> Distribution:
        return self._steps

    @cached_property
    def _steps(self) -> Distribution:
        cells = self.places, self.ahead.steps - 1
        belief = self.kind.distribution(LEVELS, self.quantiles[cells])
        belief = belief.with_reasons(self.ahead.reasons(self.learnt.backtest.actual.shape[1]))
        words = "such periods nearly always sold out"
        return belief.with_flag(Flag.CENSORED_HISTORY, self.hidden[cells] > 0, words)

    def prediction(self, rows: Ints | slice = slice(None)) -> Prediction:
        """The distributions of these future rows, with the copula that joins them into paths."""
        series, steps = self.ahead.series[rows], self.ahead.steps[rows]
        copula = self.learnt.dependence.copula(series, steps, self.ahead.panel.attributes)
        joint = StepCopula(copula, self.recent, series) if self.recent else copula
        return Prediction.of(self._steps[rows], joint)

    def totals(self) -> Distribution:
        """Each series' sum over the steps that have rows, in order of first appearance.

        It has the status of its first row that is flagged.
        """
        horizon, old = self.ahead.horizon, self.old
        asked = np.zeros((len(old), horizon), dtype=bool)
        asked[self.places, self.ahead.steps - 1] = True
        counts, sums = asked.sum(axis=1), np.empty((len(old), len(LEVELS)))
        for place in np.flatnonzero(~old):
            sums[place] = counts[place] * _from_peers(self.ahead, self.series[place])[1]
        for count in np.unique(counts[old]):
            alike = old & (counts == count)
            cells = asked & alike[:, None]
            found, quantiles = taken(self.found, cells[old].ravel()), self.quantiles[cells]
            sums[alike] = self.learnt.blend.total(found, quantiles, int(count), self.kind)
        if self.recent:
            for own, place in enumerate(np.searchsorted(self.series, self.recent.series)):
                sums[place] = self.recent.total(own, asked[place])
        steps = self.steps()
        first = pd.Series(steps.status != "ok").groupby(self.places, sort=False).idxmax()
        belief = self.kind.distribution(LEVELS, sums[first.index])
        return belief.with_reasons_of(steps[first.to_numpy()])

    def baselines(self, n_jobs: int | None) -> dict[str, Distribution]:
        """What the simple rules say of the same rows."""
        history, horizon = self.ahead.history, self.ahead.horizon
        rows = Rows.of_windows(self.series, np.full(len(self.series), history.periods), horizon)
        rules = {
            NAIVE: naive_forecasts(horizon, history, rows),
            AVERAGE: average_forecasts(horizon, history, rows, n_jobs),
        }
        asked = self.places * horizon + self.ahead.steps - 1
        return {
            name: self.kind.distribution(LEVELS, rule[asked, :1] + rule[asked, 1:2] * ndtri(LEVELS))
            for name, rule in rules.items()
        }


def _from_peers(ahead: Future, series: int) -> tuple[Floats, Floats]:
    """A new series' quantiles for each step and for their mean, from similar series of late."""
    values, season = ahead.history.values, ahead.history.assumed.season
    horizon = ahead.horizon
    likeness = sum(each == each[series] for each in ahead.panel.attributes.values())
    likeness = np.where(ahead.history.active[:, -1], likeness, -1)
    least = np.sort(likeness)[-min(_MIN_PEERS, len(likeness))]
    recent = values[likeness >= max(least, 0), -max(_PEER_SEASONS * season, horizon) :]
    level = np.nanmean(recent)
    recent = np.where(np.isnan(recent), level, recent)
    phases = (np.arange(recent.shape[1]) - recent.shape[1]) % season
    steps = [
        np.quantile(recent[:, own] if (own := phases == step % season).any() else recent, LEVELS)
        for step in range(horizon)
    ]
    return np.array(steps), np.quantile(recent[:, -horizon:].mean(axis=1), LEVELS)
