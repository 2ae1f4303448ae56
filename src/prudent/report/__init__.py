"""Results as figures, and figures as one page. Nothing here computes a statistic."""

from prudent.report.action_sections import plot_gain
from prudent.report.calibration_figures import (
    plot_confusion,
    plot_coverage,
    plot_pit,
    plot_precision_recall,
    plot_rejection,
    plot_reliability,
    plot_roc,
)
from prudent.report.cost_figures import plot_actions, plot_sensitivity, plot_threshold
from prudent.report.curve_figures import plot_curve, plot_draws, plot_errors, plot_evidence
from prudent.report.distribution_figure import plot_distribution
from prudent.report.drift_page import plot_shift
from prudent.report.explanation_figures import plot_contributions
from prudent.report.exploration_figures import (
    plot_cluster_count,
    plot_clusters,
    plot_embedding,
    plot_information,
    plot_loadings,
    plot_pairs,
    plot_variance,
)
from prudent.report.fit_figures import plot_fit, plot_residuals, plot_surface
from prudent.report.forecast_figures import plot_fan, plot_step_coverage, plot_step_scores
from prudent.report.model_figures import (
    plot_dependence,
    plot_importance,
    plot_members,
    plot_regions,
)
from prudent.report.survival_figure import plot_survival
from prudent.report.tree_figure import plot_tree
from prudent.report.writing import write_report

__all__ = [
    "plot_actions",
    "plot_cluster_count",
    "plot_clusters",
    "plot_confusion",
    "plot_contributions",
    "plot_coverage",
    "plot_curve",
    "plot_dependence",
    "plot_distribution",
    "plot_draws",
    "plot_embedding",
    "plot_errors",
    "plot_evidence",
    "plot_fan",
    "plot_fit",
    "plot_gain",
    "plot_importance",
    "plot_information",
    "plot_loadings",
    "plot_members",
    "plot_pairs",
    "plot_pit",
    "plot_precision_recall",
    "plot_regions",
    "plot_rejection",
    "plot_reliability",
    "plot_residuals",
    "plot_roc",
    "plot_sensitivity",
    "plot_shift",
    "plot_step_coverage",
    "plot_step_scores",
    "plot_surface",
    "plot_survival",
    "plot_threshold",
    "plot_tree",
    "plot_variance",
    "write_report",
]
