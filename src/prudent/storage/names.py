"""The name under which a model file stores each class.

A stored name never changes. To rename or move a class, or to rename one of its fields, edit its
line here. A public estimator needs no line, as its public name is its stored name.
"""

from functools import cache
from importlib import import_module

PUBLIC_PACKAGES = ("prudent.models", "prudent", "prudent.probability")


class Stored:
    """A class's path within prudent, and each renamed field as `stored_name="present_name"`."""

    def __init__(self, path: str, **renamed: str) -> None:
        self.module, _, self.name = f"prudent.{path}".rpartition(".")
        self.renamed = renamed


STORED = {
    "ActionBlend": Stored("actions.blend.ActionBlend"),
    "AmountBlend": Stored("stack.amounts.AmountBlend"),
    "Attenuation": Stored("lifetimes.attenuation.Attenuation"),
    "Background": Stored("stack.background.Background"),
    "Calibration": Stored("decisions.prevalence.Calibration"),
    "CategoryCode": Stored("features.codes.CategoryCode"),
    "CensoredRegression": Stored("stack.time_scale.CensoredRegression"),
    "ClassBlend": Stored("stack.class_blend.ClassBlend", lone="singletons"),
    "ClassMoments": Stored("models.generative.discriminant.ClassMoments"),
    "Column": Stored("tables.column.Column"),
    "ColumnClassifier": Stored("models.wide.columns.ColumnClassifier"),
    "ColumnMoments": Stored("models.column_moments.ColumnMoments"),
    "ColumnRegressor": Stored("models.wide.columns.ColumnRegressor"),
    "Components": Stored("models.unsupervised.components.Components"),
    "Contrast": Stored("actions.contrasts.Contrast"),
    "CumulativeLogit": Stored("stack.ordinal.CumulativeLogit"),
    "DateCode": Stored("features.codes.DateCode"),
    "Ellipsoid": Stored("models.ellipsoids.Ellipsoid"),
    "Encoder": Stored("features.encoder.Encoder"),
    "Expansion": Stored("features.expansion.Expansion"),
    "Extrapolation": Stored("stack.extrapolation.Extrapolation"),
    "Factor": Stored("numerics.factor.Factor"),
    "Factorisation": Stored("models.wide.factorisation.Factorisation"),
    "Factors": Stored("models.unsupervised.factors.Factors"),
    "ForecastAssumptions": Stored("forecasting.assumptions.Assumptions"),
    "ForecastBacktest": Stored("forecasting.backtests.Backtest"),
    "ForecastBasis": Stored("forecasting.covariates.Basis"),
    "ForecastBlend": Stored("forecasting.blend.Blend"),
    "ForecastBooster": Stored("forecasting.pooled.Booster"),
    "ForecastCalendar": Stored("forecasting.periods.Calendar"),
    "ForecastCounts": Stored("forecasting.counts.SmallCounts"),
    "ForecastLearnt": Stored("forecasting.backtests.Learnt"),
    "ForecastMembers": Stored("forecasting.members.Members"),
    "ForecastPanel": Stored("forecasting.panel.Panel"),
    "ForecastPooled": Stored("forecasting.pooled.Pooled"),
    "ForecastPretrained": Stored("forecasting.pretrained.Pretrained"),
    "ForecastSmoothing": Stored("forecasting.smoothing.Smoothing"),
    "ForecastSpread": Stored("forecasting.spread.Spread"),
    "Form": Stored("stack.calibration.ErrorShape", pull="recentring"),
    "GaussianBasis": Stored("features.bases.GaussianBasis"),
    "Grams": Stored("features.grams.Grams"),
    "Groups": Stored("models.unsupervised.novelty_score.GroupDensities", surprises="surprisals"),
    "HazardModel": Stored("stack.hazards.HazardModel"),
    "HeldOutSample": Stored("policy.held_out.HeldOutSample"),
    "Histogram": Stored("stack.histogram.Histogram"),
    "Identities": Stored("models.wide.factorisation.Identities"),
    "IsotonicQuantiles": Stored("stack.isotonic.IsotonicQuantiles"),
    "Kernel": Stored("models.kernel.gaussian_process.Kernel"),
    "Landmarks": Stored("models.kernel.nystrom.Landmarks"),
    "Laplace": Stored("models.linear.laplace.LaplacePosterior"),
    "LeafShares": Stored("models.trees.leaves.LeafShares"),
    "LevelBlend": Stored("stack.levels.LevelBlend"),
    "LifetimeBlend": Stored("stack.lifetimes.LifetimeBlend"),
    "Location": Stored("stack.location.Location"),
    "Measurements": Stored("policy.measurements.Measurements"),
    "Member": Stored("stack.members.Member"),
    "Moments": Stored("numerics.moments.Moments"),
    "NumberBlend": Stored("stack.number_blend.NumberBlend", difficulty="scale_model"),
    "NumberCode": Stored("features.codes.NumberCode"),
    "OrdinalBlend": Stored("stack.ordinal.OrdinalBlend"),
    "Overdispersion": Stored("stack.rates.Overdispersion"),
    "PairClassifier": Stored("models.wide.pairs.PairClassifier"),
    "PairRegressor": Stored("models.wide.pairs.PairRegressor"),
    "Parametric": Stored("lifetimes.parametric.Parametric"),
    "Parts": Stored("models.unsupervised.base.MixedColumns"),
    "Periods": Stored("lifetimes.periods.Periods"),
    "PiecewiseLinear": Stored("models.neural.piecewise.PiecewiseLinear"),
    "Placement": Stored("stack.calibration.LocationScale", least="min_scale"),
    "PolynomialBasis": Stored("features.bases.PolynomialBasis"),
    "Pool": Stored("stack.pool.LogPool"),
    "Posterior": Stored("numerics.posterior.Posterior"),
    "Pretrained": Stored("pretrained.encoder.Pretrained"),
    "Propensities": Stored("actions.propensities.Propensities"),
    "QuantileCalibration": Stored(
        "stack.calibration.QuantileCalibration", placement="location_scale", form="shape"
    ),
    "RadialBasis": Stored("models.wide.bases.RadialBasis"),
    "RateBlend": Stored("stack.rates.RateBlend"),
    "Reference": Stored("stack.reference.Reference"),
    "Scale": Stored("stack.location.Scale"),
    "Scaling": Stored("models.scaling.Scaling"),
    "Schema": Stored("tables.schema.Schema"),
    "ScreenedClassifier": Stored("models.wide.screened.ScreenedClassifier"),
    "ScreenedRegressor": Stored("models.wide.screened.ScreenedRegressor"),
    "Selection": Stored("stack.selection.Selection"),
    "SharedError": Stored("stack.shared_error.SharedError"),
    "Shrinkage": Stored("actions.contrasts.Shrinkage"),
    "SplineBasis": Stored("features.splines.SplineBasis"),
    "StandardTerms": Stored("models.linear.generalised.StandardTerms"),
    "Statistics": Stored("models.linear.ridge_fits.Statistics"),
    "Summary": Stored("stack.summary.Summary"),
    "Support": Stored("lifetimes.spans.Support"),
    "Tally": Stored("models.generative.base.ClassCounts"),
    "Target": Stored("stack.target.TargetTransform", fences="clip_limits"),
    "Terms": Stored("features.grams.Terms"),
    "TextCode": Stored("features.text.TextCode"),
    "TimeScale": Stored("stack.time_scale.TimeScale"),
    "Trees": Stored("numerics.trees.Trees"),
    "Unskewing": Stored("lifetimes.unskewing.Unskewing"),
    "VectorBasis": Stored("models.wide.bases.VectorBasis"),
    "VectorCode": Stored("features.vectors.VectorCode"),
    "Warp": Stored("stack.warp.Warp"),
    "WideClassifier": Stored("models.wide.linear.WideClassifier"),
    "WideRegressor": Stored("models.wide.linear.WideRegressor"),
    "WordBasis": Stored("models.wide.bases.WordBasis"),
}
_NAMES = {(entry.module, entry.name): name for name, entry in STORED.items()}


def stored_name(kind: type) -> str | None:
    """The name that a file gives this class; None if it cannot be stored."""
    public = kind.__name__ if public_class(kind.__name__) is kind else None
    return _NAMES.get((kind.__module__, kind.__name__), public)


def stored_class(name: str) -> type | None:
    entry = STORED.get(name)
    return getattr(import_module(entry.module), entry.name) if entry else public_class(name)


def renamed_fields(name: str) -> dict[str, str]:
    """The present name of each field that is stored under another."""
    return STORED[name].renamed if name in STORED else {}


@cache
def public_class(name: str) -> type | None:
    for package in PUBLIC_PACKAGES:
        module = import_module(package)
        if name[:1].isupper() and name in module.__all__:
            kind = getattr(module, name)
            return kind if isinstance(kind, type) and not issubclass(kind, Exception) else None
    return None
