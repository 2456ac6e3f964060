"""Run one command, and measure its time and its own peak memory.

Linux charges a child with the peak memory of the process that it was forked from. So the command is forked from a
shell, which is tiny. The shell exits, this process adopts the orphan, and only then lets it start.
"""

import ctypes
import os
import resource
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

ROOT = Path(__file__).resolve().parents[2]
MEGABYTE = 10**6
PR_SET_CHILD_SUBREAPER = 36
# $0 is the file that gets the command's process id. The command starts when a line arrives on standard input.
LAUNCHER = 'exec 3<&0; (read go && exec "$@") <&3 3<&- & echo $! > "$0"'
Command = Sequence[str | int | float | Path]


class BenchmarkError(Exception):
    """A case cannot be measured, or its answer is wrong."""


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: int
    status: int
    timed_out: bool
    stdout: str
    stderr: str

    @property
    def failure(self) -> str | None:
        """Why the time cannot be used, if so. A crash looks fast."""
        if self.timed_out:
            return f"stopped after {self.seconds:.3g} s"
        if self.status:
            return " ".join([f"failed with status {self.status}", *self.stderr.strip().splitlines()[-1:]])[:300]
        return None

    def checked(self, name: str) -> Self:
        if self.failure:
            raise BenchmarkError(f"{name} {self.failure}")
        return self


def run(
    command: Command,
    *,
    time_limit: float,
    memory_limit: int | None = None,
    environment: Mapping[str, str] | None = None,
    folder: Path | None = None,
    fed_by: Command | None = None,
) -> Run:
    """Run the command in `folder`, to its end or its time limit. `fed_by` is piped in, and its memory not counted."""
    importable = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    environment = {**os.environ, "PYTHONPATH": importable, **(environment or {})}
    with ExitStack() as stack:
        stack.enter_context(_adopting_orphans())
        stdout, stderr, told = (stack.enter_context(tempfile.NamedTemporaryFile("w+", errors="replace")) for _ in "123")
        streams: dict = {"stdin": subprocess.PIPE, "stdout": stdout, "stderr": stderr, "bufsize": 0}
        launch = ["sh", "-c", LAUNCHER, told.name, *map(str, command)]
        shell = stack.enter_context(subprocess.Popen(launch, **streams, env=environment, cwd=folder, process_group=0))
        shell.wait()
        child = int(told.read())
        if memory_limit:
            resource.prlimit(child, resource.RLIMIT_DATA, (memory_limit, memory_limit))
        assert shell.stdin
        start = time.perf_counter()
        shell.stdin.write(b"\n")
        feeder = fed_by and stack.enter_context(
            subprocess.Popen([*map(str, fed_by)], stdout=shell.stdin, env=environment)
        )
        shell.stdin.close()
        end, status, peak_bytes = _wait(child, shell.pid, time_limit)
        timed_out = status == -signal.SIGKILL and end - start >= time_limit
        printed = (Path(file.name).read_text(errors="replace") for file in (stdout, stderr))
        result = Run(end - start, peak_bytes, status, timed_out, *printed)
    if feeder and feeder.returncode and not result.failure:
        raise BenchmarkError(f"the command that feeds the pipe failed with status {feeder.returncode}")
    return result


@contextmanager
def _adopting_orphans() -> Iterator[None]:
    prctl = ctypes.CDLL(None).prctl
    if prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise BenchmarkError("this system does not let a process adopt orphans, so memory cannot be measured")
    try:
        yield
    finally:
        prctl(PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)


def _wait(child: int, group: int, time_limit: float) -> tuple[float, int, int]:
    """The clock at the child's end, its status and its peak memory. Whatever it leaves in its group is ended."""
    timer = threading.Timer(time_limit, os.killpg, (group, signal.SIGKILL))
    timer.start()
    try:
        # Leave the child unreaped until the timer has stopped, so that its group's id cannot pass to another.
        os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
        end = time.perf_counter()
    finally:
        timer.cancel()
        timer.join()
        os.killpg(group, signal.SIGKILL)
        _, status, usage = os.wait4(child, 0)
        with suppress(ChildProcessError):
            while True:
                os.waitpid(-group, 0)
    return end, os.waitstatus_to_exitcode(status), usage.ru_maxrss * 1024
