"""A model as a service: limits that hold across requests, a log of decisions, and one page."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
