"""The text formats, each as the literals that the kernels put around the values of a row."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from oclfim.core.labels import Labels, as_objects
from oclfim.write import spelling

Speller = Callable[[Labels], list[str]]
Shape = Mapping[str, bool]  # a table's column names, and whether each holds lists

ITEMSET_SHAPE: Shape = {"items": True, "count": False, "support": False}
SIDES: Shape = {"antecedent": True, "consequent": True}


@dataclass(frozen=True)
class Style:
    """A line is a frame of literals, with the value of one column between each two."""

    name: str
    label: Speller  # for the labels of a list
    separator: str  # between them
    text: Speller  # for a column that holds one text in each row
    unbounded: tuple[str, str, str] = ("inf", "-inf", "nan")
    footer: str = ""
    joint: str = ""  # with which each line begins, but for the first

    def header(self, names: list[str]) -> str:
        return ""

    def frame(self, shape: Shape, group: str | None) -> list[str]:
        """The literals before, between and after the values. A group is the same in each row, so the first holds it."""
        raise NotImplementedError

    def _spelled(self, text: str) -> str:
        return self.text(as_objects([text]))[0]


@dataclass(frozen=True, kw_only=True)
class Words(Style):
    """The formats of other miners, which have lines for itemsets and for rules, and for nothing else."""

    itemset: tuple[str, ...]  # the literals after the items
    rule: tuple[str, ...]  # those after the antecedent
    rule_columns: tuple[str, ...]

    def frame(self, shape: Shape, group: str | None) -> list[str]:
        opening = "" if group is None else self._spelled(group) + "\t"
        return [opening, *(self.itemset if shape == ITEMSET_SHAPE else self.rule)]


@dataclass(frozen=True, kw_only=True)
class Delimited(Style):
    delimiter: str
    brackets: tuple[str, str]

    def header(self, names: list[str]) -> str:
        return self.delimiter.join(map(self._spelled, names)) + "\n"

    def frame(self, shape: Shape, group: str | None) -> list[str]:
        opening = "" if group is None else self._spelled(group) + self.delimiter
        return _with_brackets([opening, *[self.delimiter] * (len(shape) - 1), "\n"], shape, self.brackets)


@dataclass(frozen=True, kw_only=True)
class Keyed(Style):
    """A JSON object for each row."""

    beginning: str = ""
    line_end: str = "\n"

    def header(self, names: list[str]) -> str:
        return self.beginning

    def frame(self, shape: Shape, group: str | None) -> list[str]:
        opening = "{" if group is None else f'{{"group": {self._spelled(group)}, '
        opening = opening if self.line_end else f"{self.joint}\n{opening}"
        keys = [f"{', ' if place else opening}{self._spelled(name)}: " for place, name in enumerate(shape)]
        return _with_brackets([*keys, "}" + self.line_end], shape, ("[", "]"))


def _with_brackets(literals: list[str], shape: Shape, brackets: tuple[str, str]) -> list[str]:
    for place, holds_lists in enumerate(shape.values()):
        if holds_lists:
            literals[place] += brackets[0]
            literals[place + 1] = brackets[1] + literals[place + 1]
    return literals


_WORDS = spelling.as_words, " ", spelling.as_words
_JSON = spelling.as_json, ", ", spelling.as_json, ("null", "null", "null")
_ALL = (
    # The kernel ends a fimi rule by itself; see BRIEF in cl/write/rows.cl.
    Words("fimi", *_WORDS, itemset=(" (", ")\n"), rule=(" -> ",), rule_columns=()),
    Words(
        "spmf",
        *_WORDS,
        itemset=(" #SUP: ", "\n"),
        rule=(" ==> ", " #SUP: ", " #CONF: ", " #LIFT: ", "\n"),
        rule_columns=("count", "confidence", "lift"),
    ),
    Delimited("csv", spelling.in_quoted_braces, ",", spelling.as_cells, delimiter=",", brackets=('"{', '}"')),
    Delimited("tsv", spelling.in_braces, ",", spelling.as_cells, delimiter="\t", brackets=("{", "}")),
    Keyed("jsonl", *_JSON),
    Keyed("json", *_JSON, footer="\n]\n", joint=",", beginning="[", line_end=""),
)
STYLES: dict[str, Style] = {style.name: style for style in _ALL}
