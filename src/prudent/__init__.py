"""Calibrated predictive distributions for tables, and the actions with the least expected cost."""

import lazy_loader

__version__ = "0.3.0"

# The public names are listed in __init__.pyi and imported on first use, so start-up stays quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
