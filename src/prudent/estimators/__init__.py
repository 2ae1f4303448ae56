"""The default models: a reduction round the blend, behind scikit-learn's interface."""
