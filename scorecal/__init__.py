"""Calibrate credit-risk scorecards to one probability-of-default scale."""

import lazy_loader

__version__ = "0.3.0"

__getattr__, _, __all__ = lazy_loader.attach_stub(__name__, __file__)
# `from scorecal import *` and help() must work without the scikit-learn extra.
__all__ = [name for name in __all__ if name != "sklearn"]


def __dir__() -> list[str]:
    return list(__all__)
