"""Estimators that follow scikit-learn's contract and predict whole distributions."""

import lazy_loader

# One line in __init__.pyi makes a model public, savable and, if it has a `member_name`, a member.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
