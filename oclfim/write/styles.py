"""Text formats for itemsets, each as the pieces that cl/write/text.cl puts together."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from oclfim.core.labels import Labels
from oclfim.write import spelling


@dataclass(frozen=True)
class Style:
    """A line is `opening`, the labels with `separator` between them, and the ending for its count."""

    header: str
    opening: str
    separator: str
    labels: Callable[[Labels], Iterable[str]]
    endings: Callable[[list[int], int], Iterable[str]]  # for these counts, of so many transactions


def _with_count(template: str) -> Callable[[list[int], int], Iterable[str]]:
    return lambda counts, _: map(template.format, counts)


def _with_support(template: str) -> Callable[[list[int], int], Iterable[str]]:
    return lambda counts, transactions: map(template.format, counts, map(transactions.__rtruediv__, counts))


STYLES = {
    "fimi": Style("", "", " ", spelling.as_words, _with_count(" ({})\n")),
    "spmf": Style("", "", " ", spelling.as_words, _with_count(" #SUP: {}\n")),
    "csv": Style("items,count,support\n", '"{', ",", spelling.in_braces, _with_support('}}",{},{}\n')),
    "jsonl": Style("", '{"items": [', ", ", spelling.as_json, _with_support('], "count": {}, "support": {}}}\n')),
}
