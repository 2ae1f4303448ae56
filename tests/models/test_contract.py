"""Every estimator keeps scikit-learn's contract."""

from sklearn.utils.estimator_checks import parametrize_with_checks

import prudent

MODELS = [getattr(prudent.models, name) for name in prudent.models.__all__]
MODELS += [prudent.Classifier, prudent.Regressor]


def excused(estimator):
    reason = "Weights equal repetition only on average where rows are drawn at random."
    return {"check_sample_weight_equivalence_on_dense_data": reason} if estimator.randomised else {}


@parametrize_with_checks([model() for model in MODELS], expected_failed_checks=excused)
def test_scikit_learn_contract(estimator, check):
    check(estimator)
