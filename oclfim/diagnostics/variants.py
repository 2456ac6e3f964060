"""Every program with every choice of its options, and building them all ahead of a job."""

import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from oclfim.device import Device, programs
from oclfim.device.shape import Shape
from oclfim.search.deep.layout import COUNTINGS, TARGETS

VALUES = {"TARGET": tuple(TARGETS.values()), "COUNTING": COUNTINGS}  # any other option is 0 or 1
CALL = re.compile(r'\.kernel\(\s*"([\w/]+)",([^)]*)\)')


@dataclass(frozen=True)
class Variant:
    """A program and its options."""

    program: str
    options: Mapping[str, int]

    def __str__(self) -> str:
        return " ".join([self.program, *(f"{name}={value}" for name, value in self.options.items())])


def variants(shape: Shape) -> Iterator[Variant]:
    """The options are those that the drivers pass to `Device.kernel`, which is found in their source."""
    sources = (path.read_text("utf-8") for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    calls = [call for source in sources for call in CALL.findall(source)]
    in_use = {name.partition(".")[0] for name in programs.kernel_names(shape.name)}
    for program in sorted(in_use):
        passed = {tuple(sorted(re.findall(r"\b([A-Z_]+)=", rest))) for name, rest in calls if name == program}
        for names in sorted(passed) or [()]:
            values = ([shape.deep_group] if name == "GROUP" else VALUES.get(name, (0, 1)) for name in names)
            yield from (
                Variant(program, dict(zip(names, chosen, strict=True))) for chosen in itertools.product(*values)
            )


def compile_all(device: Device) -> Iterator[Variant]:
    """Put every variant into the cache, and yield each when it is there."""
    for variant in variants(device.shape):
        device.program(variant.program, **variant.options)
        yield variant
