"""A result as one self-contained page."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from prudent.curves import Curve
from prudent.errors import PrudentError
from prudent.evaluation.verdict import Verdict
from prudent.explanation.result import Explanation
from prudent.exploration import Exploration
from prudent.forecasting import Forecast, ForecastVerdict
from prudent.monitoring import Drift
from prudent.policy.regions import Regions
from prudent.report.curve_page import curve_page
from prudent.report.drift_page import drift_page
from prudent.report.explanation_page import explanation_page
from prudent.report.exploration_page import exploration_page
from prudent.report.forecast_page import forecast_page
from prudent.report.order_page import order_page
from prudent.report.page import Page
from prudent.report.verdict_page import verdict_page
from prudent.stock.verdict import OrderVerdict
from prudent.tables.atomic import replacing

_PAGES: dict[type, Callable[[Any], Page]] = {
    Curve: curve_page,
    Exploration: exploration_page,
    Explanation: explanation_page,
    Drift: drift_page,
    Forecast: forecast_page,
    ForecastVerdict: forecast_page,
    OrderVerdict: order_page,
}


def write_report(
    result: Verdict | Curve | Exploration | Explanation | Drift | Forecast | OrderVerdict,
    path: str | os.PathLike[str],
    *,
    title: str | None = None,
    regions: Regions | None = None,
) -> None:
    """Write one HTML file that needs no network and runs no script.

    Parameters
    ----------
    result
        From `evaluate`, `fit_curve`, `explore`, `explain`, `drift` or `prudent.forecasting`, or
        the ``attrs["verdict"]`` of `order`.
    path : str or path
        An earlier file there is replaced only once the new one is whole.
    title : str, optional
        In place of the heading that is made from the columns' names.
    regions : Regions, optional
        From `decision_regions`, to draw on a verdict's page.
    """
    draw = next((page for kind, page in _PAGES.items() if isinstance(result, kind)), None)
    if draw is None and isinstance(result, Verdict):
        page = verdict_page(result, regions)
    elif draw is None:
        raise PrudentError(
            "A report is made from the result of evaluate, fit_curve, explore, explain, drift or "
            f"a forecast, not from a {type(result).__name__}."
        )
    elif regions is not None:
        raise PrudentError("Regions go on a verdict's page. To draw them alone, use plot_regions.")
    else:
        page = draw(result)
    html = replace(page, title=title or page.title).html()
    with replacing(path) as temporary:
        temporary.write_text(html, encoding="utf-8", errors="replace")
