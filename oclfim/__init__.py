"""Exact frequent itemsets and association rules, on any OpenCL device."""

import importlib
from typing import TYPE_CHECKING, Any

from oclfim.errors import DeviceError, DiskError, Error, InputError, LimitError, StoreError, UsageError

if TYPE_CHECKING:
    from oclfim.api.mining import mine
    from oclfim.api.stores import build, info
    from oclfim.device import list_devices
    from oclfim.results import Counts, Itemsets, Summary

__version__ = "0.1.0"

# Loaded on first use, so that `oclfim --help` and each command import only what they need.
_HOMES = {
    "mine": "api.mining",
    "build": "api.stores",
    "info": "api.stores",
    "list_devices": "device",
    "Counts": "results",
    "Itemsets": "results",
    "Summary": "results",
}

__all__ = [
    "Counts",
    "DeviceError",
    "DiskError",
    "Error",
    "InputError",
    "Itemsets",
    "LimitError",
    "StoreError",
    "Summary",
    "UsageError",
    "build",
    "info",
    "list_devices",
    "mine",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'oclfim' has no attribute {name!r}")
    return getattr(importlib.import_module(f"oclfim.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
