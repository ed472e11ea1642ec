"""growml grows a CNN while it trains it, within a parameter budget and a time budget.

The public API is listed in `__init__.pyi`. Each name is imported on first use, because torch is
slow to import and the command line often does not need it.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
