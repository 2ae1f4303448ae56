"""Where models and costs meet. Every workflow returns data and draws nothing."""

import lazy_loader

# `prudent.streaming` is this package's module, which must be reachable before it is imported.
__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submodules=["streaming"])
