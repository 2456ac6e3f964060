"""`oclfim mine`."""

from collections.abc import Sequence
from typing import Any

from oclfim.api import mining
from oclfim.cli.parser import Parser, tell
from oclfim.core.options import pick
from oclfim.runtime.ranks import Cluster, open_ranks


def mine(arguments: Sequence[str]) -> None:
    parser = Parser("mine", "(INPUT... | --store DIR...) THRESHOLD [-o FILE] [options]", mining.MineKeywords)
    parser.add_inputs()
    options = {"output": "-"} | parser.options(arguments)
    result: Any = mining.mine(**options)
    summary = result.summary if options.get("count") else result
    with open_ranks(pick(Cluster, options)) as ranks:
        if ranks.leads:
            tell(summary, summary, "profile" in options)
