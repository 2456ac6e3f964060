"""Text formats for itemsets, each as the pieces that cl/text.cl puts together."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from oclfim.labels import Labels, label_texts


@dataclass(frozen=True)
class Style:
    """A line is `opening`, the labels with `separator` between them, and the ending for its count."""

    header: str
    opening: str
    separator: str
    labels: Callable[[Labels], Iterable[str]]
    endings: Callable[[list[int], int], Iterable[str]]  # for these counts, of so many transactions


STYLES = {
    "fimi": Style("", "", " ", label_texts, lambda counts, _: map(" ({})\n".format, counts)),
}
