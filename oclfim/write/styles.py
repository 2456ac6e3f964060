"""The text formats, each as the literals that the kernels put around the values of a row."""

import abc
from collections.abc import Callable, Mapping

from oclfim.core.labels import Labels, as_objects
from oclfim.write import spelling

Speller = Callable[[Labels], list[str]]
Shape = Mapping[str, bool]  # a table's column names, and whether each holds lists

ITEMSET_SHAPE: Shape = {"items": True, "count": False, "support": False}
SIDES: Shape = {"antecedent": True, "consequent": True}


class Style(abc.ABC):
    """A line is a frame of literals, with the value of one column between each two."""

    unbounded = ("inf", "-inf", "nan")
    joint = ""  # with which each line begins, but for the first
    footer = ""

    def __init__(self, label: Speller, separator: str, text: Speller) -> None:
        """`label` spells the labels of a list, and `text` a column that holds one text in each row."""
        self.label, self.separator, self.text = label, separator, text

    def header(self, names: list[str]) -> str:
        return ""

    @abc.abstractmethod
    def frame(self, shape: Shape, group: str | None) -> list[str]:
        """The literals before, between and after the values. A group is the same in each row, so the first holds it."""

    def _spelled(self, text: str) -> str:
        return self.text(as_objects([text]))[0]


class Words(Style):
    """The formats of other miners, which have lines for itemsets and for rules, and for nothing else."""

    def __init__(self, after_items: list[str], after_antecedent: list[str], rule_columns: list[str]) -> None:
        super().__init__(spelling.as_words, " ", spelling.as_words)
        self._after_items, self._after_antecedent, self.rule_columns = after_items, after_antecedent, rule_columns

    def frame(self, shape: Shape, group: str | None) -> list[str]:
        opening = "" if group is None else self._spelled(group) + "\t"
        return [opening, *(self._after_items if shape == ITEMSET_SHAPE else self._after_antecedent)]


class Delimited(Style):
    def __init__(self, label: Speller, delimiter: str, brackets: tuple[str, str]) -> None:
        super().__init__(label, ",", spelling.as_cells)
        self._delimiter, self._brackets = delimiter, brackets

    def header(self, names: list[str]) -> str:
        return self._delimiter.join(map(self._spelled, names)) + "\n"

    def frame(self, shape: Shape, group: str | None) -> list[str]:
        opening = "" if group is None else self._spelled(group) + self._delimiter
        return _with_brackets([opening, *[self._delimiter] * (len(shape) - 1), "\n"], shape, self._brackets)


class JsonLines(Style):
    """An object for each row."""

    unbounded = ("null", "null", "null")
    _before, _after = "", "\n"

    def __init__(self) -> None:
        super().__init__(spelling.as_json, ", ", spelling.as_json)

    def frame(self, shape: Shape, group: str | None) -> list[str]:
        opening = self._before + ("{" if group is None else f'{{"group": {self._spelled(group)}, ')
        keys = [f"{', ' if place else opening}{self._spelled(name)}: " for place, name in enumerate(shape)]
        return _with_brackets([*keys, "}" + self._after], shape, ("[", "]"))


class JsonArray(JsonLines):
    """The same lines, between brackets and with commas."""

    joint, footer = ",", "\n]\n"
    _before, _after = ",\n", ""

    def header(self, names: list[str]) -> str:
        return "["


def _with_brackets(literals: list[str], shape: Shape, brackets: tuple[str, str]) -> list[str]:
    for place, holds_lists in enumerate(shape.values()):
        if holds_lists:
            literals[place] += brackets[0]
            literals[place + 1] = brackets[1] + literals[place + 1]
    return literals


STYLES: dict[str, Style] = {
    "fimi": Words([" (", ")\n"], [" -> "], []),  # the kernel ends such a rule by itself; see BRIEF in cl/write/rows.cl
    "spmf": Words(
        [" #SUP: ", "\n"], [" ==> ", " #SUP: ", " #CONF: ", " #LIFT: ", "\n"], ["count", "confidence", "lift"]
    ),
    "csv": Delimited(spelling.in_quoted_braces, ",", ('"{', '}"')),
    "tsv": Delimited(spelling.in_braces, "\t", ("{", "}")),
    "jsonl": JsonLines(),
    "json": JsonArray(),
}
