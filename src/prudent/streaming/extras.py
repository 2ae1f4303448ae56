"""Further columns for `predict_file`: conformal sets, and the parts of the uncertainty."""

from typing import Any

import pandas as pd

from prudent.data import Roles
from prudent.evaluation.conformal import Conformal
from prudent.tables import Source

_CONFORMAL_NAMES = {"lower": "conformal_lower", "upper": "conformal_upper", "size": "set_size"}


def conformal_from_file(
    model: Any, source: Source, target: str, level: float, by: str | None
) -> tuple[Conformal, list[str]]:
    """Conformal sets calibrated on a file's rows, and a note on any that have no target."""
    roles = Roles(target).among(source.names)
    frame = source.read(model.schema_, only=[str(roles.target), *filter(None, [by])]).frame
    rows, notes = roles.with_target(frame)
    return Conformal(model, level, by=by).calibrate(rows, rows[roles.target]), notes


def extra_columns(sets: Conformal | None, model: Any, rows: pd.DataFrame) -> pd.DataFrame:
    parts = [sets.predict(rows).rename(columns=_CONFORMAL_NAMES)] if sets else []
    if model is not None:
        parts.append(model.uncertainty(rows).add_prefix("uncertainty_"))
    return pd.concat([part.set_axis(rows.index) for part in parts], axis=1)
