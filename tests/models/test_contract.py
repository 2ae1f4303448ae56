"""Every estimator keeps scikit-learn's contract."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import prudent
from prudent import models

MODELS = [getattr(models, name) for name in models.__all__]
MODELS += [prudent.Classifier, prudent.Regressor]

# The checks fit each estimator about a hundred times, and none depends on its size.
QUICK = {
    "trees": 5,
    "networks": 1,
    "width": 8,
    "most_rounds": 4,
    "rate": 0.5,
    "landmarks": 20,
    "tuning_rows": 60,
    "n_init": 1,
    "max_components": 3,
    "members": ["linear", "tree"],
    "n_jobs": 1,
}


def quick(kind):
    return kind(**{name: QUICK[name] for name in QUICK.keys() & kind().get_params()})


def excused(estimator):
    reason = "Weights equal repetition only on average where rows are drawn at random."
    return {"check_sample_weight_equivalence_on_dense_data": reason} if estimator.randomised else {}


@pytest.mark.slow
@parametrize_with_checks([quick(model) for model in MODELS], expected_failed_checks=excused)
def test_scikit_learn_contract(estimator, check):
    check(estimator)
