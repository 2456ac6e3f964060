"""The options that choose groups, and those that ask for an answer for each."""

from collections.abc import Mapping
from typing import Any

from oclfim.core.errors import UsageError
from oclfim.core.labels import as_labels
from oclfim.core.options import option, pick, settle
from oclfim.core.records import record
from oclfim.store.groups.names import as_name

PERIODS = "COLUMN:day, :week, :month or :year takes the period of a date"
CHOICE = "may be repeated, and may be a pattern with * or a range FIRST..LAST"


@record
class GroupChoice:
    """Which groups to use."""

    group: Any = option(None, f"only this group of the store; {CHOICE}", action="append", metavar="NAME")

    def __post_init__(self) -> None:
        if self.group is not None:
            settle(self, group=tuple(map(as_name, as_labels(self.group))))
            if not self.group:
                raise UsageError("the list of groups is empty. Name at least one, or leave --group out.")


@record
class Grouping(GroupChoice):
    """Groups of transactions."""

    group_by: Any = option(None, f"a separate answer for each value of this column; {PERIODS}", metavar="COLUMN")
    each_group: bool = option(False, "a separate answer for each group of the store, or for each chosen one")


def by_group(options: Mapping[str, Any]) -> bool:
    """Whether a call asks for a separate answer for each group."""
    return options.get("group_by") is not None or bool(options.get("each_group"))


def checked_grouping(options: Mapping[str, Any]) -> Grouping:
    grouping = pick(Grouping, options)
    if options.get("store") is not None and grouping.group_by is not None:
        raise UsageError(
            "--group-by names a column of an input, and a store is already read. Pass it to build, and "
            "--each-group here."
        )
    if options.get("store") is None and grouping.group_by is None and (grouping.group or grouping.each_group):
        given = "--group chooses among" if grouping.group else "--each-group is for"
        raise UsageError(f"{given} the groups of a --store. For an input, name their column with --group-by.")
    return grouping
