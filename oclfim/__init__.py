"""Exact frequent itemsets, association rules and subgroups, on any OpenCL device."""

import importlib
from typing import TYPE_CHECKING, Any

from oclfim.core.errors import (
    DeviceError,
    DiskError,
    Error,
    InputError,
    LimitError,
    NoteWarning,
    StoreError,
    UsageError,
)

if TYPE_CHECKING:
    from oclfim.api.evaluating import Evaluation, evaluate
    from oclfim.api.groups.grouped import Grouped
    from oclfim.api.itemsets import Itemsets
    from oclfim.api.lookups import support
    from oclfim.api.matching import Matches, match
    from oclfim.api.mining import mine
    from oclfim.api.previews import Preview, preview
    from oclfim.api.recommending import Recommendations, recommend
    from oclfim.api.reports import report
    from oclfim.api.rule_sets import Rules
    from oclfim.api.rules import rules
    from oclfim.api.saving import load
    from oclfim.api.stores import build, drop, info
    from oclfim.api.subgroups import Subgroups, subgroups
    from oclfim.device import list_devices
    from oclfim.reporting import Report
    from oclfim.results import Counts, Summary

__version__ = "0.2.0"

# Loaded on first use, so that `oclfim --help` and each command import only what they need.
_HOMES = {
    "mine": "api.mining",
    "rules": "api.rules",
    "report": "api.reports",
    "subgroups": "api.subgroups",
    "preview": "api.previews",
    "support": "api.lookups",
    "recommend": "api.recommending",
    "evaluate": "api.evaluating",
    "match": "api.matching",
    "load": "api.saving",
    "build": "api.stores",
    "drop": "api.stores",
    "info": "api.stores",
    "list_devices": "device",
    "Counts": "results",
    "Evaluation": "api.evaluating",
    "Matches": "api.matching",
    "Recommendations": "api.recommending",
    "Grouped": "api.groups.grouped",
    "Itemsets": "api.itemsets",
    "Preview": "api.previews",
    "Report": "reporting",
    "Rules": "api.rule_sets",
    "Subgroups": "api.subgroups",
    "Summary": "results",
}

__all__ = [
    "Counts",
    "DeviceError",
    "DiskError",
    "Error",
    "Evaluation",
    "Grouped",
    "InputError",
    "Itemsets",
    "LimitError",
    "Matches",
    "NoteWarning",
    "Preview",
    "Recommendations",
    "Report",
    "Rules",
    "StoreError",
    "Subgroups",
    "Summary",
    "UsageError",
    "build",
    "drop",
    "evaluate",
    "info",
    "list_devices",
    "load",
    "match",
    "mine",
    "preview",
    "recommend",
    "report",
    "rules",
    "subgroups",
    "support",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'oclfim' has no attribute {name!r}")
    return getattr(importlib.import_module(f"oclfim.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
