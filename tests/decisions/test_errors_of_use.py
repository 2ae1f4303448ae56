import numpy as np
import pytest

from prudent import decisions
from prudent.decisions import Costs, allocate
from prudent.distributions import Categorical, Mixture, Normal, QuantileTable, Transform
from prudent.errors import PrudentError

CLASSES, NUMBERS = Categorical([[0.2, 0.8], [0.6, 0.4]], ["a", "b"], [0.5, 0.5]), Normal([0, 1], 1)
REJECT = Costs({"reject": {"cost": 0.1, "max_count": 1}})
COSTS, TABLE = REJECT.for_outcome(["a", "b"]), np.ones((2, 3))

MISTAKES = {
    "allocation must be": lambda: decisions.decide(CLASSES, COSTS, allocation=3),
    "part of it": lambda: decisions.decide(
        CLASSES[0], COSTS, allocation=allocate(lambda: [TABLE], 2, COSTS)
    ),
    "batches must be": lambda: allocate([TABLE], 2, COSTS),
    "rows must be": lambda: allocate(lambda: [TABLE], "2", COSTS),
    "list no actions": lambda: allocate(lambda: [TABLE], 2, REJECT),
    "for 3 actions": lambda: allocate(lambda: [TABLE.T], 2, COSTS),
    "must be finite": lambda: allocate(lambda: [TABLE * np.nan], 2, COSTS),
    "beliefs must be": lambda: decisions.combine(CLASSES),
    "confidence must": lambda: decisions.estimate_base_rate(CLASSES, confidence="high"),
    "calibration must be": lambda: decisions.estimate_base_rate(CLASSES, calibration=3),
    "2 predictions but 1": lambda: decisions.Calibration.learn(CLASSES, ["a"]),
    "thresholds must be": lambda: decisions.reject_curve(CLASSES, None, "high"),
    "interval must": lambda: decisions.prediction_table(NUMBERS, "wide"),
    "above must be": lambda: decisions.prediction_table(NUMBERS, above=["x"]),
    "path must be": lambda: Costs.from_file(None),
    "table of names": lambda: COSTS.with_limits(3),
    "one column each": lambda: COSTS.matrix(TABLE),
    "n must be": lambda: NUMBERS.sample(-1),
    "rng must be": lambda: CLASSES.sample(1, "a"),
    "components must be": lambda: Mixture([1], 5),
    "lower must be": lambda: QuantileTable([0.1, 0.9], [1, 2], None),
    "inverse must be": lambda: Transform(np.exp, None, np.exp),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_wrong_argument_is_named(message):
    with pytest.raises(PrudentError, match=message):
        MISTAKES[message]()
