"""`oclfim subgroups`."""

from collections.abc import Sequence
from typing import Any

from oclfim.api import subgroups as api
from oclfim.cli import say
from oclfim.cli.parser import Parser, tell

USAGE = (
    "(INPUT... | --store DIR...) (--outcome ITEM|COLUMN | --outcome-where SQL | --against INPUT | --group NAME) "
    "[-o FILE] [options]"
)


def subgroups(arguments: Sequence[str]) -> None:
    parser = Parser("subgroups", USAGE, api.SubgroupsKeywords)
    parser.add_inputs()
    options: dict[str, Any] = {"output": "-"} | parser.options(arguments)
    if options["output"] == "-":
        options.setdefault("format", "table")
    result = api.subgroups(**options)
    if not len(result) and (options["output"], options.get("format")) != ("-", "table"):  # a table says so itself
        say(f"oclfim: {result.summary.nothing}")
    tell(result.summary, result.summary, "profile" in options)
