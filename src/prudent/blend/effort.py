"""The `effort` argument: which members are fitted by default, and how large they are."""

from dataclasses import dataclass, replace

from sklearn.base import clone

from prudent.blend.defaults import MemberSpec, Specs
from prudent.errors import PrudentError
from prudent.models.neural.network import Network
from prudent.models.trees.boosting import Boosting
from prudent.models.trees.forest import Forest


@dataclass(frozen=True)
class Effort:
    """Changes to the usual members. They depend on the table alone, never on the machine.

    Attributes
    ----------
    without, also : members that are left out, and that are added wherever the network is fitted
    rounds : a booster may take this many times its rounds, at a rate divided by as much
    trees : a forest has this many times its trees
    networks : a network member averages this many times its networks
    """

    without: tuple[str, ...] = ()
    also: tuple[str, ...] = ()
    rounds: float = 1
    trees: float = 1
    networks: int = 1

    def applied(self, usual: Specs) -> Specs:
        specs = {name: self._resized(spec) for name, spec in usual.items()}
        for name in specs.keys() & self.without:
            specs[name] = replace(specs[name], by_default=False)
        for name in self.also if specs["network"].by_default else ():
            specs[name] = replace(specs[name], by_default=True)
        return specs

    def _resized(self, spec: MemberSpec) -> MemberSpec:
        model = spec.model
        if isinstance(model, Boosting):
            rounds = round(model.most_rounds * self.rounds)
            model = clone(model).set_params(rate=model.rate / self.rounds, most_rounds=rounds)
        elif isinstance(model, Forest):
            model = clone(model).set_params(trees=round(model.trees * self.trees))
        elif isinstance(model, Network):
            model = clone(model).set_params(networks=model.networks * self.networks)
        return replace(spec, model=model)


EFFORTS = {
    "quick": Effort(
        without=(
            *("splines", "gaussian", "quadratic", "gp"),
            *("smooth-boosting", "network", "smooth-network"),
            *("vector-kernel", "unscaled-ridge", "screened-boosting"),
        ),
        rounds=0.5,
        trees=0.3,
    ),
    "default": Effort(),
    "thorough": Effort(
        also=("smooth-boosting", "smooth-network", "piecewise-network"),
        rounds=3,
        trees=3,
        networks=4,
    ),
}


def checked_effort(effort: object) -> str:
    if not isinstance(effort, str) or effort not in EFFORTS:
        raise PrudentError(f"effort is one of {', '.join(map(repr, EFFORTS))}, not {effort!r}.")
    return effort
