"""The performance of a model and its decisions on rows that it was not fitted on."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
