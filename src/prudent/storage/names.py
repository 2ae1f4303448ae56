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
    "ActionBlend": Stored("reductions.actions.blend.ActionBlend"),
    "AmountBlend": Stored("reductions.hurdle.AmountBlend"),
    "Attenuation": Stored("reductions.lifetimes.attenuation.Attenuation"),
    "Background": Stored("diagnostics.background.Background"),
    "Calibration": Stored("decisions.prevalence.Calibration"),
    "CategoryCode": Stored("features.codes.CategoryCode"),
    "CensoredRegression": Stored("reductions.lifetimes.time_scale.CensoredRegression"),
    "ClassBlend": Stored("blend.class_blend.ClassBlend", lone="singletons"),
    "ClassMoments": Stored("models.generative.discriminant.ClassMoments"),
    "Column": Stored("tables.column.Column"),
    "ColumnClassifier": Stored("models.wide.columns.ColumnClassifier"),
    "ColumnMoments": Stored("models.column_moments.ColumnMoments"),
    "ColumnRegressor": Stored("models.wide.columns.ColumnRegressor"),
    "Components": Stored("models.unsupervised.components.Components"),
    "Contrast": Stored("reductions.actions.contrasts.Contrast"),
    "CumulativeLogit": Stored("reductions.ordinal.classes.CumulativeLogit"),
    "DateCode": Stored("features.codes.DateCode"),
    "Ellipsoid": Stored("models.ellipsoids.Ellipsoid"),
    "Encoder": Stored("features.encoder.Encoder"),
    "Expansion": Stored("features.expansion.Expansion"),
    "Extrapolation": Stored("blend.extrapolation.Extrapolation"),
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
    "Form": Stored("blend.calibration.ErrorShape", pull="recentring"),
    "GaussianBasis": Stored("features.bases.GaussianBasis"),
    "Grams": Stored("features.grams.Grams"),
    "Groups": Stored("models.unsupervised.novelty_score.GroupDensities", surprises="surprisals"),
    "HazardModel": Stored("reductions.lifetimes.hazards.HazardModel"),
    "HeldOutSample": Stored("policy.held_out.HeldOutSample"),
    "Histogram": Stored("diagnostics.histogram.Histogram"),
    "Identities": Stored("models.wide.factorisation.Identities"),
    "IsotonicQuantiles": Stored("blend.isotonic.IsotonicQuantiles"),
    "Kernel": Stored("models.kernel.gaussian_process.Kernel"),
    "Landmarks": Stored("models.kernel.nystrom.Landmarks"),
    "Laplace": Stored("models.linear.laplace.LaplacePosterior"),
    "LeafShares": Stored("models.trees.leaves.LeafShares"),
    "LevelBlend": Stored("reductions.ordinal.levels.LevelBlend"),
    "LifetimeBlend": Stored("reductions.lifetimes.mixture.LifetimeBlend"),
    "Location": Stored("blend.location.Location"),
    "Measurements": Stored("policy.measurements.Measurements"),
    "Member": Stored("blend.members.Member"),
    "Moments": Stored("numerics.moments.Moments"),
    "NumberBlend": Stored("blend.number_blend.NumberBlend", difficulty="scale_model"),
    "NumberCode": Stored("features.codes.NumberCode"),
    "OrdinalBlend": Stored("reductions.ordinal.classes.OrdinalBlend"),
    "Overdispersion": Stored("reductions.rates.Overdispersion"),
    "PairClassifier": Stored("models.wide.pairs.PairClassifier"),
    "PairRegressor": Stored("models.wide.pairs.PairRegressor"),
    "Parametric": Stored("reductions.lifetimes.parametric.Parametric"),
    "Parts": Stored("models.unsupervised.base.MixedColumns"),
    "Periods": Stored("reductions.lifetimes.periods.Periods"),
    "PiecewiseLinear": Stored("models.neural.piecewise.PiecewiseLinear"),
    "Placement": Stored("blend.calibration.LocationScale", least="min_scale"),
    "PolynomialBasis": Stored("features.bases.PolynomialBasis"),
    "Pool": Stored("blend.pool.LogPool"),
    "Posterior": Stored("numerics.posterior.Posterior"),
    "Pretrained": Stored("pretrained.encoder.Pretrained"),
    "Propensities": Stored("reductions.actions.propensities.Propensities"),
    "QuantileCalibration": Stored(
        "blend.calibration.QuantileCalibration", placement="location_scale", form="shape"
    ),
    "RadialBasis": Stored("models.wide.bases.RadialBasis"),
    "RateBlend": Stored("reductions.rates.RateBlend"),
    "Reference": Stored("diagnostics.reference.Reference"),
    "Scale": Stored("blend.location.Scale"),
    "Scaling": Stored("models.scaling.Scaling"),
    "Schema": Stored("tables.schema.Schema"),
    "ScreenedClassifier": Stored("models.wide.screened.ScreenedClassifier"),
    "ScreenedRegressor": Stored("models.wide.screened.ScreenedRegressor"),
    "Selection": Stored("diagnostics.selection.Selection"),
    "SharedError": Stored("blend.shared_error.SharedError"),
    "Shrinkage": Stored("reductions.actions.contrasts.Shrinkage"),
    "SplineBasis": Stored("features.splines.SplineBasis"),
    "StandardTerms": Stored("models.linear.generalised.StandardTerms"),
    "Statistics": Stored("models.linear.ridge_fits.Statistics"),
    "Summary": Stored("blend.summary.Summary"),
    "Support": Stored("reductions.lifetimes.spans.Support"),
    "Tally": Stored("models.generative.base.ClassCounts"),
    "Target": Stored("blend.target.TargetTransform", fences="clip_limits"),
    "Terms": Stored("features.grams.Terms"),
    "TextCode": Stored("features.text.TextCode"),
    "TimeScale": Stored("reductions.lifetimes.time_scale.TimeScale"),
    "Trees": Stored("numerics.trees.Trees"),
    "Unskewing": Stored("reductions.lifetimes.unskewing.Unskewing"),
    "VectorBasis": Stored("models.wide.bases.VectorBasis"),
    "VectorCode": Stored("features.vectors.VectorCode"),
    "Warp": Stored("blend.warp.Warp"),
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
