"""Work that is done in a child process: examining a device and, under a memory budget, compiling.

A child is a module with a function `answer`, from JSON arguments to bytes. A compiler keeps some 200 MB once it
has run, which a job with a budget cannot spare.
"""

import contextlib
import importlib
import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from oclfim.core.sizes import MIB
from oclfim.device import cache

CHILD_BYTES = 260 * MIB  # that a child with a compiler takes, beside the libraries that it shares with its parent
MARK = b"\noclfim answers\n"  # drivers may print to standard output too

_guards: list[Callable[[int], None]] = []  # of the jobs that are running under a budget


@contextlib.contextmanager
def guarded(make_room: Callable[[int], None]) -> Iterator[None]:
    """In this block, compile in children, and first let `make_room` refuse the bytes that one takes."""
    _guards.append(make_room)
    try:
        yield
    finally:
        _guards.remove(make_room)


def must_compile() -> bool:
    return bool(_guards)


def ask(module: str, arguments: Sequence[Any]) -> tuple[bytes, str]:
    """The child's answer, or else why there is none."""
    import subprocess  # slow to import, and only a first run needs it

    for make_room in list(_guards):
        make_room(CHILD_BYTES)
    if not Path(sys.executable or "").name.lower().startswith(("python", "pypy")):  # embedded, or frozen
        return importlib.import_module(module).answer(*arguments), ""
    environment = os.environ | cache.inherited() | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    environment.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")  # kernels state their group size: compile them once
    command = [sys.executable, "-P", "-m", __name__, module]
    done = subprocess.run(command, input=json.dumps(arguments).encode(), capture_output=True, env=environment)
    if MARK in done.stdout and not done.returncode:
        return done.stdout.partition(MARK)[2], ""
    last_words = done.stderr.decode(errors="replace").strip().splitlines()[-1:]
    return b"", " ".join([f"its driver ended a process with status {done.returncode}.", *last_words])


if __name__ == "__main__":
    reply = importlib.import_module(sys.argv[1]).answer(*json.load(sys.stdin))
    sys.stdout.buffer.write(MARK + reply)
    sys.stdout.flush()
    os._exit(0)  # some drivers crash as they are unloaded
