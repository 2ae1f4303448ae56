"""Decision regions for a file."""

from prudent.estimators.adapter import as_predictor
from prudent.policy.policy import costs_of, model_of
from prudent.policy.regions import Regions, decision_regions, has_regions
from prudent.tables import Source


def regions_of_file(model: object, source: Source, target: str, seed: int = 0) -> Regions | None:
    """The regions over the file's first batch; None for a model that has no plane to draw."""
    fitted, costs = model_of(model), costs_of(model)
    if not has_regions(fitted):
        return None
    wanted = [target, *(costs.wanted if costs else ())]
    rows = next(source.batches(as_predictor(fitted).record().schema, only=wanted)).frame
    return decision_regions(fitted, rows, rows[target], costs, seed=seed)
