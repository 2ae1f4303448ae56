"""Forecasts of many series: a long table becomes rows of series, origin and step ahead."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
