"""Breiman's random forests, whole: exact trees at histogram speed, and everything that a forest can tell."""

from importlib import resources

import lazy_loader

# Not left to first use, which may be in a thread that outlives the script, when joblib can no longer be imported.
from .estimators import random_forests  # noqa: F401

__version__ = "0.2.0"

with resources.as_file(resources.files(__name__) / "__init__.pyi") as _stub:
    __getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, str(_stub))

# `import *` leaves out the modules, since some need extras.
__all__ = [name for name in _names if name not in ("dask", "datasets", "embed", "information", "plot")]
