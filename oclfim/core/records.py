"""Dataclasses for the values that stages hand to each other."""

from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

Declared = TypeVar("Declared")


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
def record(declaration: type[Declared]) -> type[Declared]:
    """A dataclass that has only an `__init__`, and is compared by identity. The type checker keeps it frozen.

    Python compiles each method of a dataclass at import. A job imports dozens of them, and start-up is most of a small
    job. What users hold, and settings that are compared, are ordinary frozen dataclasses.
    """
    return dataclass(declaration, eq=False, repr=False)
