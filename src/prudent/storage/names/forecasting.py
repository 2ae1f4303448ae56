"""The stored names of a forecaster's parts."""

from prudent.storage.names.stored import Stored

STORED = {
    "ForecastAssumptions": Stored("forecasting.assumptions.Assumptions"),
    "ForecastBacktest": Stored("forecasting.backtests.Backtest"),
    "ForecastBasis": Stored("forecasting.covariates.Basis"),
    "ForecastBlend": Stored("forecasting.blend.Blend"),
    "ForecastBooster": Stored("forecasting.pooled.Booster"),
    "ForecastCalendar": Stored("forecasting.periods.Calendar"),
    "ForecastCommonLevel": Stored("forecasting.factors.common.CommonLevel"),
    "ForecastCounts": Stored("forecasting.counts.SmallCounts"),
    "ForecastDependence": Stored("forecasting.dependence.Dependence"),
    "ForecastEvents": Stored("forecasting.factors.events.Events"),
    "ForecastFactors": Stored("forecasting.factors.adjustment.Factors"),
    "ForecastLearnt": Stored("forecasting.backtests.Learnt"),
    "ForecastMembers": Stored("forecasting.members.Members"),
    "ForecastPanel": Stored("forecasting.panel.Panel"),
    "ForecastPooled": Stored("forecasting.pooled.Pooled"),
    "ForecastPretrained": Stored("forecasting.pretrained.Pretrained"),
    "ForecastResponses": Stored("forecasting.factors.responses.Responses"),
    "ForecastSeason": Stored("forecasting.factors.seasons.Season"),
    "ForecastSmoothing": Stored("forecasting.smoothing.Smoothing"),
    "ForecastSpread": Stored("forecasting.spread.Spread"),
    "ForecastStack": Stored("forecasting.backtests.Stack"),
}
