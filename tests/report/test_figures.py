"""Figures draw the numbers that they were given, and things show well in a notebook."""

from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import prudent
from prudent import distributions, report
from prudent.report.canvas import label_text


def texts(figure):
    drawing = ElementTree.fromstring(figure._repr_svg_())
    return [text.text for text in drawing.iter("{http://www.w3.org/2000/svg}text")]


def test_lines_and_bars_are_the_results_own_numbers(classes, numbers, curve, exploration):
    verdict = classes[0]
    for figure, values in [
        (report.plot_roc(verdict), verdict.classes.rankings[0].recall),
        (report.plot_precision_recall(verdict), verdict.classes.rankings[0].precision),
        (report.plot_reliability(verdict), verdict.classes.reliability[0].observed),
        (report.plot_threshold(verdict), verdict.costs.threshold.realised),
        (report.plot_coverage(numbers), numbers.numbers.coverage.observed),
        (report.plot_errors(curve.orders), curve.orders["loo_rms"]),
    ]:
        assert_allclose(figure.axes[0].lines[0].get_ydata(), values)
    bars = report.plot_information(exploration).axes[0].patches
    assert [bar.get_width() for bar in bars] == [link.information for link in exploration.links]
    bars = report.plot_sensitivity(numbers).axes[0].patches
    ends = [bar.get_x() + bar.get_width() for bar in bars]
    assert_allclose(ends, [change.saving for change in numbers.costs.sensitivity])


def test_the_wrong_kind_of_verdict_is_refused_with_a_way_out(classes, numbers):
    with pytest.raises(prudent.PrudentError, match="use plot_reliability"):
        report.plot_pit(classes[0])
    with pytest.raises(prudent.PrudentError, match="use plot_pit"):
        report.plot_roc(numbers)


def test_a_density_is_drawn_as_a_curve_and_counts_as_stems():
    x, height = report.plot_distribution(distributions.Normal(3, 2)).axes[0].lines[-1].get_data()
    assert_allclose(height, stats.norm.pdf(x, 3, 2), rtol=2e-3)
    x, height = report.plot_distribution(distributions.Poisson(3)).axes[0].lines[-1].get_data()
    assert_allclose(height, stats.poisson.pmf(x, 3))
    x, height = report.plot_distribution(distributions.Poisson(900)).axes[0].lines[-1].get_data()
    assert np.trapezoid(height, x) == pytest.approx(0.995, abs=0.005)


def test_labels_stay_text(names):
    labels = [*names, "_hidden", r"a\$b"]
    belief = distributions.Categorical(np.full((5, 5), 0.2), labels=labels)
    drawn = texts(report.plot_distribution(belief, labels))
    assert [drawn.count(label) for label in labels[1:]] == [2] * 4
    assert names[0] in drawn


def test_long_names_keep_both_ends():
    short = label_text("concentration_of_nitrate_in_2024", 20)
    assert len(short) <= 20
    assert short.startswith("concentration")
    assert short.endswith("2024")


@pytest.mark.parametrize("column", [0, -1])
def test_dependence_on_a_number_or_a_category(column, table):
    X = table.drop(columns=table.columns[1])
    model = prudent.models.BayesianLinearRegressor().fit(X, table.iloc[:, 1])
    dependence = prudent.partial_dependence(model, X, X.columns[column])
    line = report.plot_dependence(dependence).axes[0].lines[0]
    assert_allclose(line.get_xdata() if column else line.get_ydata(), dependence["mean"])


def test_the_users_settings_neither_apply_nor_change(numbers):
    expected = report.plot_pit(numbers)._repr_svg_()
    with matplotlib.rc_context(
        {"font.size": 30, "axes.facecolor": "black", "savefig.bbox": "tight"}
    ):
        assert report.plot_pit(numbers)._repr_svg_() == expected
        assert matplotlib.rcParams["font.size"] == 30


def test_models_and_distributions_show_in_a_notebook(table, names):
    model = prudent.models.GaussianClassifier().fit(table.iloc[:, :2], table.iloc[:, -1])
    assert "GaussianClassifier" in model._repr_html_()
    assert names[0] not in model._repr_html_()
    shown = model.predict_dist(table)._repr_html_()
    assert "240 rows" in shown
    assert "&lt;script&gt;" in shown
