"""Options are dataclass fields, declared once. The Python keywords and the command line both come from them."""

import dataclasses
import operator
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar, dataclass_transform

from oclfim.core.errors import UsageError

Group = TypeVar("Group")


def option(default: Any, help: str, *flags: str, **argument: Any) -> Any:
    """Declare an option. `flags` are extra spellings, and `argument` goes to `add_argument`.

    A field whose default is False becomes a switch. Values from a shell arrive as text, so each
    group converts and checks its own in `__post_init__`.
    """
    return dataclasses.field(default=default, metadata={"help": help, "flags": flags, "argument": argument})


@dataclass_transform(frozen_default=True)
def keywords(declaration: type[Group]) -> type[Group]:
    """Mark a class whose bases are the option groups of one function, in the order in which help lists them.

    Type checkers and editors see a dataclass with every group's fields. Those of the last base come first, so that
    base holds the function's positional parameters. The class is never made, which spares the start-up its cost.
    """
    return declaration


def groups(declaration: Any) -> tuple[type, ...]:
    """The groups of a class that `keywords` marks."""
    return declaration.__bases__


def flag(name: str) -> str:
    """The command line's spelling of a keyword."""
    return "--" + name.replace("_", "-")


def pick(group: type[Group], options: Mapping[str, Any]) -> Group:
    """Make one group from the keywords that belong to it."""
    return group(**{name: options[name] for name in names(group) if name in options})


def names(group: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(group)]


def refuse_unknown(options: Iterable[str], *known_groups: type) -> None:
    known = list(dict.fromkeys(name for group in known_groups for name in names(group)))
    for name in options:
        if name not in known:
            import difflib

            close = difflib.get_close_matches(name, known, 1)
            remedy = f"Did you mean {close[0]}?" if close else f"The options are: {', '.join(known)}."
            raise UsageError(f"there is no option {name}. {remedy}")


def whole_number(name: str, value: Any, least: int = 1) -> int:
    try:
        number = int(value) if isinstance(value, str) else operator.index(value)
    except (TypeError, ValueError):
        number = None
    if number is None or number < least or isinstance(value, bool):
        raise UsageError(f"{flag(name)} must be a whole number, {least} or more, and not {value!r}.")
    return number


def one_of(name: str, value: Any, choices: Iterable[str]) -> None:
    if value not in list(choices):
        raise UsageError(f"{flag(name)} must be one of {', '.join(choices)}, and not {value!r}.")


def settle(group: Any, /, **values: Any) -> None:
    """Replace fields of a frozen group with their converted values, from its `__post_init__`."""
    for name, value in values.items():
        object.__setattr__(group, name, value)
