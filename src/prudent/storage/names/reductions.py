"""The stored names of the reductions and the roles of columns."""

from prudent.storage.names.stored import Stored

STORED = {
    "ActionBlend": Stored("reductions.actions.blend.ActionBlend"),
    "AmountBlend": Stored("reductions.hurdle.AmountBlend"),
    "Attenuation": Stored("reductions.lifetimes.attenuation.Attenuation"),
    "TargetLink": Stored("decisions.joint.cells.Link"),
    "LaterTarget": Stored("reductions.targets.Target"),
    "CauseBlend": Stored("reductions.lifetimes.causes.CauseBlend"),
    "CensoredRegression": Stored("reductions.lifetimes.time_scale.CensoredRegression"),
    "Contrast": Stored("reductions.actions.contrasts.Contrast"),
    "CumulativeLogit": Stored("reductions.ordinal.classes.CumulativeLogit"),
    "HazardModel": Stored("reductions.lifetimes.hazards.HazardModel"),
    "LabelBlend": Stored("reductions.labels.LabelBlend"),
    "LevelBlend": Stored("reductions.ordinal.levels.LevelBlend"),
    "LifetimeBlend": Stored("reductions.lifetimes.mixture.LifetimeBlend"),
    "OrdinalBlend": Stored("reductions.ordinal.classes.OrdinalBlend"),
    "Overdispersion": Stored("reductions.rates.Overdispersion"),
    "Parametric": Stored("reductions.lifetimes.parametric.Parametric"),
    "Periods": Stored("reductions.lifetimes.periods.Periods"),
    "Propensities": Stored("reductions.actions.propensities.Propensities"),
    "RateBlend": Stored("reductions.rates.RateBlend"),
    "ResponseBlend": Stored("reductions.actions.dosing.ResponseBlend"),
    "ResponseForm": Stored("decisions.problems.price_response.Form"),
    "ResponseSlopes": Stored("reductions.actions.dosing.Slopes"),
    "Roles": Stored("data.roles.Roles"),
    "Shrinkage": Stored("reductions.actions.contrasts.Shrinkage"),
    "Support": Stored("reductions.lifetimes.spans.Support"),
    "TimeScale": Stored("reductions.lifetimes.time_scale.TimeScale"),
    "Unskewing": Stored("reductions.lifetimes.unskewing.Unskewing"),
}
