"""`oclfim rules`."""

from collections.abc import Sequence

from oclfim.api import rules as api
from oclfim.cli.parser import Parser, run_job


def rules(arguments: Sequence[str]) -> None:
    usage = "((INPUT... | --store DIR...) THRESHOLD | --itemsets FILE) --min-confidence C [-o FILE] [options]"
    parser = Parser("rules", usage, api.RulesKeywords)
    run_job(parser, api.rules, arguments)
