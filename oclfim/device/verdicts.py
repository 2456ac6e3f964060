"""Whether a device works. A listed device may miscount, lose work or crash, so its first use is an examination.

That runs in a child process (oclfim/diagnostics/first_use.py), where a compiler that aborts takes nothing with it.
The verdict is kept for as long as the driver stays the same.
"""

import dataclasses
import json
from dataclasses import dataclass

from oclfim.device import cache, children, programs
from oclfim.device.opencl import cl

EXAMINER = "oclfim.diagnostics.first_use"
EXAMINATION = 2  # raise this when the examination changes, so that devices sit it again
LONGEST_PROBLEM = 400


@dataclass(frozen=True)
class Rates:
    """What the self-test measured, for the cost model."""

    words: float = 1.0  # 64-bit words ANDed and counted per second
    touches: float = 1.0  # scattered reads or writes of cached memory per second
    copy: float = 1.0  # bytes per second from the host to the device


@dataclass(frozen=True)
class Verdict:
    problem: str = ""  # empty if the device works
    instructions: tuple[str, ...] = ()  # that it works with; see cl/common/instructions.h
    cuts_loops: bool = False  # see cl/common/watch.h
    rates: Rates = dataclasses.field(default_factory=Rates)

    def as_json(self) -> bytes:
        return json.dumps(dataclasses.astuple(self)).encode()

    @classmethod
    def of_json(cls, text: bytes) -> "Verdict":
        problem, instructions, cuts_loops, rates = json.loads(text)
        return cls(problem, tuple(instructions), cuts_loops, Rates(*rates))


provisional: dict[int, Verdict] = {}  # by index: what the examiner's own jobs go by
_known: dict[str, Verdict] = {}


def saved_verdict(handle: cl.Device, instructions: tuple[str, ...]) -> Verdict | None:
    key = _key(handle, instructions)
    if key not in _known and (saved := cache.load(key)):
        _known[key] = Verdict.of_json(saved)
    return _known.get(key)


def verdict_on(index: int, handle: cl.Device, instructions: tuple[str, ...], again: bool) -> Verdict:
    """A CPU is examined with its own instructions, and without them if that fails. `again` ignores what is saved."""
    if index in provisional:
        return provisional[index]
    if not again and (saved := saved_verdict(handle, instructions)):
        return saved
    verdict = examine(index, instructions)
    if verdict.problem and instructions:
        verdict = examine(index, ())
    _known[_key(handle, instructions)] = verdict
    cache.save(_key(handle, instructions), verdict.as_json())
    return verdict


def examine(index: int, instructions: tuple[str, ...]) -> Verdict:
    answer, failure = children.ask(EXAMINER, [index, instructions])
    verdict = Verdict(failure) if failure else Verdict.of_json(answer)
    return dataclasses.replace(verdict, problem=" ".join(verdict.problem.split())[:LONGEST_PROBLEM])


def _key(handle: cl.Device, instructions: tuple[str, ...]) -> str:
    """Cards of one model share a verdict, as it is their driver that is examined."""
    return f"verdict {EXAMINATION} {programs.identity(handle)} {handle.max_compute_units} {instructions}"
