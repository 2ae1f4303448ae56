"""How the log of `serve` is judged, if its model predicts from a time survived."""

from typing import Any

from prudent.data.scan import Scan
from prudent.tables.decision_log import CENSORED, LoggedDecisions
from prudent.tables.frames import match_column


def as_logged(scan: Scan, model: Any, target: str, options: Any) -> tuple[str, dict[str, Any]]:
    """The target and options. A log keeps the age at a decision apart from what came of it."""
    log, survived = getattr(scan.data, "reader", None), getattr(model, "survived", None)
    if not (isinstance(log, LoggedDecisions) and survived):
        return target, options
    target = log.target if match_column(target, [survived]) else target
    # Until an outcome is posted there is no such column, and no row for the formula to test.
    logged = CENSORED if CENSORED in scan.names else f"`{target}` < 0"
    return target, options | {"censored": options.get("censored") or logged}
