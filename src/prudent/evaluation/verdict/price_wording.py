"""What a verdict says of an action that is a number."""

from collections.abc import Iterator

from prudent.evaluation.verdict.parts import CostChecks
from prudent.evaluation.verdict.wording import interval, other_rules
from prudent.phrases import number, percent

_EDGE_SHARE = 0.05


def findings(checks: CostChecks) -> Iterator[str]:
    if not (found := checks.response):
        return
    name, elasticity = found.action, found.elasticity
    yield from other_rules(checks)
    yield (
        f"The mean {name} would move from {number(found.logged)} to {number(found.chosen)}. The "
        f"mean elasticity is {number(elasticity.value)} ({interval(elasticity)})."
    )
    if found.at_edge > _EDGE_SHARE:
        yield (
            f"For {percent(found.at_edge)} of the rows, the best {name} lies at the edge of those "
            "that like rows were given, and a better one may lie beyond. `decide --explore` tries "
            "some."
        )
    yield f"All this assumes that the columns hold whatever drove both {name} and the outcome."
