"""Run one command, and measure its time and peak memory."""

import os
import resource
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

MEGABYTE = 10**6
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
    ended: float  # by time.perf_counter, which all processes share

    @property
    def failure(self) -> str | None:
        """Why the time cannot be used, if so. A crash looks fast."""
        if self.timed_out:
            return f"stopped after {self.seconds:.3g} s"
        if self.status:
            return " ".join([f"failed with status {self.status}", *self.stderr.strip().splitlines()[-1:]])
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
    fed_by: Command | None = None,
) -> Run:
    """Run the command to its end or its time limit. The output of `fed_by` is piped in, and its memory not counted."""
    with ExitStack() as stack:
        stdout, stderr = (stack.enter_context(tempfile.TemporaryFile("w+", errors="replace")) for _ in range(2))
        feeder = stack.enter_context(subprocess.Popen([*map(str, fed_by)], stdout=subprocess.PIPE)) if fed_by else None
        start = time.perf_counter()
        process = subprocess.Popen(
            [*map(str, command)],
            stdin=feeder.stdout if feeder else subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            env={**os.environ, **(environment or {})},
        )
        if memory_limit:
            with suppress(ProcessLookupError):
                resource.prlimit(process.pid, resource.RLIMIT_DATA, (memory_limit, memory_limit))
        seconds, usage = _wait(process, start, time_limit)
        stdout.seek(0)
        stderr.seek(0)
        timed_out = process.returncode == -signal.SIGKILL and seconds >= time_limit
        printed = stdout.read(), stderr.read()
        result = Run(seconds, usage.ru_maxrss * 1024, process.returncode, timed_out, *printed, start + seconds)
    if feeder and feeder.returncode and not result.failure:
        raise BenchmarkError(f"the command that feeds the pipe failed with status {feeder.returncode}")
    return result


def _wait(process: subprocess.Popen, start: float, time_limit: float) -> tuple[float, resource.struct_rusage]:
    # Popen.kill would reap the child, and lose its resource usage.
    timer = threading.Timer(time_limit, os.kill, (process.pid, signal.SIGKILL))
    timer.start()
    try:
        # Leave the child unreaped until the timer has stopped, so that its id cannot pass to another process.
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        seconds = time.perf_counter() - start
    finally:
        timer.cancel()
        timer.join()
        os.kill(process.pid, signal.SIGKILL)  # matters only after Ctrl-C
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    return seconds, usage
