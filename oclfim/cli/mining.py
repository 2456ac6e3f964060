"""`oclfim mine`."""

from collections.abc import Sequence

from oclfim.api import mining
from oclfim.cli.parser import Parser, run_job


def mine(arguments: Sequence[str]) -> None:
    parser = Parser("mine", "(INPUT... | --store DIR...) THRESHOLD [-o FILE] [options]", mining.MineKeywords)
    run_job(parser, mining.mine, arguments)
