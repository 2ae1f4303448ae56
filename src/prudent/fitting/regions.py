"""From two columns of a table and its classes to their decision regions."""

from prudent.data import Roles
from prudent.decisions import Costs
from prudent.errors import PrudentError
from prudent.evaluation.verdict import Verdict, held_out_verdict
from prudent.fitting.training import train
from prudent.policy.regions import Regions, decision_regions
from prudent.tables import Source

_MOST_NUMBERED_CLASSES = 12


def fit_regions(
    source: Source, columns: list[str], target: str, costs: Costs | None = None, seed: int = 0
) -> tuple[Verdict, Regions, list[str]]:
    """The verdict and regions of a classifier on these columns, and notes on rows left out."""
    classes = source.read(only=[target]).frame[target]
    if classes.dtype.kind in "iuf" and classes.nunique() > _MOST_NUMBERED_CLASSES:
        raise PrudentError(
            f"Decision regions need classes as --y, and {target!r} holds numbers. Give one --x "
            "for a curve, or use `prudent fit`."
        )
    others = tuple(name for name in source.names if name not in (*columns, target))
    fit = train(source, Roles(target, others), costs, outcome="class", seed=seed)
    regions = decision_regions(fit.model, fit.rows, fit.target, costs, seed=seed)
    return held_out_verdict(fit.model, fit.rows, costs, seed=seed), regions, fit.notes[1:]
