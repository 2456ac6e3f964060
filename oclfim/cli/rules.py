"""`oclfim rules`."""

from collections.abc import Sequence
from typing import Any

from oclfim.api import rules as api
from oclfim.cli.parser import Parser, tell


def rules(arguments: Sequence[str]) -> None:
    usage = "((INPUT... | --store DIR...) THRESHOLD | --itemsets FILE) --min-confidence C [-o FILE] [options]"
    parser = Parser("rules", usage, api.RulesKeywords)
    parser.add_inputs()
    options = {"output": "-"} | parser.options(arguments)
    result: Any = api.rules(**options)
    summary = result.summary if options.get("count") else result
    tell(summary, summary, "profile" in options)
