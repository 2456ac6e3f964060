"""`oclfim recommend`, `oclfim evaluate` and `oclfim match`."""

from collections.abc import Callable, Sequence
from typing import Any

from oclfim.api import evaluating, matching, recommending
from oclfim.cli.parser import Parser, tell

INPUTS = "(INPUT... | --store DIR...)"


def recommend(arguments: Sequence[str]) -> None:
    usage = f"{INPUTS} --rules FILE [-k K] [-o FILE] [options]"
    _run(Parser("recommend", usage, recommending.RecommendKeywords), recommending.recommend, arguments)


def evaluate(arguments: Sequence[str]) -> None:
    usage = f"{INPUTS} --rules FILE [-k K] [-o FILE] [options]"
    _run(Parser("evaluate", usage, evaluating.EvaluateKeywords), evaluating.evaluate, arguments)


def match(arguments: Sequence[str]) -> None:
    usage = f"{INPUTS} (--itemsets FILE | --rules FILE) [-o FILE] [options]"
    _run(Parser("match", usage, matching.MatchKeywords), matching.match, arguments)


def _run(parser: Parser, function: Callable[..., Any], arguments: Sequence[str]) -> None:
    parser.add_inputs()
    options = {"output": "-"} | parser.options(arguments)
    summary = function(**options)
    tell(summary, summary, "profile" in options)
