"""`oclfim recommend`, `oclfim evaluate` and `oclfim match`."""

from collections.abc import Sequence

from oclfim.api import evaluating, matching, recommending
from oclfim.cli.parser import Parser, run_job

INPUTS = "(INPUT... | --store DIR...)"


def recommend(arguments: Sequence[str]) -> None:
    usage = f"{INPUTS} --rules FILE [-k K] [-o FILE] [options]"
    run_job(Parser("recommend", usage, recommending.RecommendKeywords), recommending.recommend, arguments)


def evaluate(arguments: Sequence[str]) -> None:
    usage = f"{INPUTS} --rules FILE [-k K] [-o FILE] [options]"
    run_job(Parser("evaluate", usage, evaluating.EvaluateKeywords), evaluating.evaluate, arguments)


def match(arguments: Sequence[str]) -> None:
    usage = f"{INPUTS} (--itemsets FILE | --rules FILE) [-o FILE] [options]"
    run_job(Parser("match", usage, matching.MatchKeywords), matching.match, arguments)
