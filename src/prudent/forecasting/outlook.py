"""The distributions of future rows and of their totals, for old series and new ones."""

import numpy as np
import pandas as pd

from prudent.distributions import Distribution
from prudent.errors import TableError
from prudent.forecasting.backtests import Learnt
from prudent.forecasting.future import Future, localised
from prudent.forecasting.history import Rows
from prudent.numerics.arrays import Floats
from prudent.numerics.levels import LEVELS
from prudent.prediction import Prediction

_LEAST_PEERS, _PEER_SEASONS = 5, 4


class Outlook:
    """Forecasts every step of each series that has a row ahead."""

    def __init__(self, learnt: Learnt, ahead: Future, n_jobs: int | None) -> None:
        history, horizon = ahead.history, ahead.horizon
        self.ahead, self.kind = ahead, history.assumed.kind
        self.status = ahead.status(learnt.backtest.actual.shape[1])
        self.dependence = learnt.dependence
        series, self.places = np.unique(ahead.series, return_inverse=True)
        old = np.isfinite(history.values[series]).sum(axis=1) > 0
        self.quantiles = np.empty((len(series), horizon, len(LEVELS)))
        self.sums = np.empty((len(series), len(LEVELS)))
        for place in np.flatnonzero(~old):
            self.quantiles[place], self.sums[place] = _from_peers(ahead, series[place])
        if old.any():
            rows = Rows.of_windows(series[old], np.full(old.sum(), history.periods), horizon)
            found = learnt.members.predict(history, rows, n_jobs)
            other = (
                learnt.pretrained.quantiles(history, rows, horizon) if learnt.pretrained else None
            )
            own = learnt.blend.quantiles(found, self.kind, other, learnt.pretrained_share)
            self.quantiles[old] = own.reshape(-1, horizon, len(LEVELS))
            self.sums[old] = learnt.blend.total(found, own, horizon, self.kind)

    def steps(self) -> Distribution:
        quantiles = self.quantiles[self.places, self.ahead.steps - 1]
        return self.kind.distribution(LEVELS, quantiles).with_status(self.status)

    def prediction(self) -> Prediction:
        ahead = self.ahead
        copula = self.dependence.copula(ahead.series, ahead.steps, ahead.panel.attributes)
        return Prediction.of(self.steps(), copula)

    def totals(self) -> Distribution:
        """One for each series, in order of first appearance, with its first step's warning."""
        ahead, horizon, panel = self.ahead, self.ahead.horizon, self.ahead.panel
        counts = pd.Series(ahead.steps).groupby(self.places, sort=False).nunique()
        periods = panel.start + ahead.history.periods + np.arange(horizon)
        # The clocks may skip one of the hours.
        needed = localised(panel.table(0 * periods, periods), panel).index.nunique()
        if (short := counts < needed).any():
            series = ahead.series[self.places == short.idxmax()][0]
            raise TableError(
                f"A total covers all {horizon} steps, and {panel.name(series)} has rows for "
                f"{counts[short].iloc[0]}. Give every step, as future() does."
            )
        warnings = pd.Series(self.status).where(self.status != "ok")
        status = warnings.groupby(self.places, sort=False).first().fillna("ok")
        belief = self.kind.distribution(LEVELS, self.sums[counts.index])
        return belief.with_status(status.to_numpy(dtype=object))


def _from_peers(ahead: Future, series: int) -> tuple[Floats, Floats]:
    """A new series' quantiles for each step and for the total, from similar series of late."""
    values, season = ahead.history.values, ahead.history.assumed.season
    horizon = ahead.horizon
    likeness = sum(each == each[series] for each in ahead.panel.attributes.values())
    likeness = np.where(ahead.history.active[:, -1], likeness, -1)
    least = np.sort(likeness)[-min(_LEAST_PEERS, len(likeness))]
    recent = values[likeness >= max(least, 0), -max(_PEER_SEASONS * season, horizon) :]
    level = np.nanmean(recent)
    recent = np.where(np.isnan(recent), level, recent)
    phases = (np.arange(recent.shape[1]) - recent.shape[1]) % season
    steps = [
        np.quantile(recent[:, own] if (own := phases == step % season).any() else recent, LEVELS)
        for step in range(horizon)
    ]
    return np.array(steps), np.quantile(horizon * recent[:, -horizon:].mean(axis=1), LEVELS)
