"""Where a job's time goes: the progress bar while it runs, and the profile afterwards."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

BAR_DELAY = 0.5  # seconds before a bar shows, so that quick jobs stay quiet and never import tqdm


@dataclass
class Traffic:
    """What passed between the host and one device. Nothing is copied where the two share their memory."""

    sent: int = 0  # bytes
    received: int = 0
    waits: int = 0  # times that the host stood still for an answer


@dataclass
class Launches:
    """The runs of one kernel."""

    number: int = 0
    widest: int = 0  # work-items
    seconds: float = 0.0


@dataclass
class Phase:
    """One stage of a job. What the devices did comes from OpenCL events, and only with `profile`."""

    seconds: float = 0.0
    kernel_seconds: float = 0.0
    copy_seconds: float = 0.0
    disk_seconds: float = 0.0
    choice: str = ""  # the kernel or method that the cost model chose
    predicted_seconds: float = 0.0
    traffic: dict[int, Traffic] = field(default_factory=dict)  # by the device's index
    kernels: dict[str, Launches] = field(default_factory=dict)

    def note(self, choice: str, predicted_seconds: float) -> None:
        self.choice = ", ".join(dict.fromkeys(filter(None, [*self.choice.split(", "), choice])))
        self.predicted_seconds += predicted_seconds

    @property
    def overlap(self) -> float:
        """Seconds of disk, copy and kernel work per second of the phase. Above 1, they ran at once."""
        return (self.kernel_seconds + self.copy_seconds + self.disk_seconds) / self.seconds if self.seconds else 0.0


@dataclass
class Profile:
    phases: dict[str, Phase] = field(default_factory=dict)

    def __str__(self) -> str:
        return "\n\n".join("\n".join(table) for table in (self._times(), self._traffic(), self._kernels()))

    def _times(self) -> Iterator[str]:
        yield f"{'phase':<10}{'seconds':>9}{'predicted':>10}{'disk':>8}{'copy':>8}{'kernels':>8}{'overlap':>8}  choice"
        for name, phase in self.phases.items():
            predicted = f"{phase.predicted_seconds:.3f}" if phase.predicted_seconds else "-"
            yield (
                f"{name:<10}{phase.seconds:>9.3f}{predicted:>10}{phase.disk_seconds:>8.3f}{phase.copy_seconds:>8.3f}"
                f"{phase.kernel_seconds:>8.3f}{phase.overlap:>7.2f}x  {phase.choice}".rstrip()
            )

    def _traffic(self) -> Iterator[str]:
        yield f"{'phase':<10}{'device':>7}{'bytes to it':>17}{'bytes from it':>17}{'waits':>8}"
        for name, phase in self.phases.items():
            for device, traffic in phase.traffic.items():
                yield f"{name:<10}{device:>7}{traffic.sent:>17,}{traffic.received:>17,}{traffic.waits:>8,}"

    def _kernels(self) -> Iterator[str]:
        yield f"{'phase':<10}{'kernel':<22}{'launches':>9}{'most work-items':>17}{'seconds':>9}"
        for name, phase in self.phases.items():
            for kernel, launches in phase.kernels.items():
                yield f"{name:<10}{kernel:<22}{launches.number:>9,}{launches.widest:>17,}{launches.seconds:>9.3f}"


class Monitor:
    """Collects the profile and draws the bar. Phases nest, and time goes to the innermost."""

    def __init__(self, progress: bool = False, profiling: bool = False) -> None:
        self.profile = Profile()
        self.profiling = profiling
        self._progress = progress
        self.started = time.perf_counter()
        self._thread = threading.local()
        self._lock = threading.Lock()
        self._bar: Any = None
        self._task: tuple[str, int | None, str] = ("", None, "")
        self._done, self._remark = 0, ""
        self._latest = Phase()

    @property
    def current(self) -> Phase:
        """This thread's phase. A helper thread that has none works for the phase that began last."""
        stack = getattr(self._thread, "stack", None)
        return stack[-1] if stack else self._latest

    @contextlib.contextmanager
    def phase(self, name: str) -> Iterator[Phase]:
        """Time a block. A generator must leave the block before it yields."""
        phase = self._latest = self.profile.phases.setdefault(name, Phase())
        stack = self._thread.__dict__.setdefault("stack", [])
        stack.append(phase)
        start = time.perf_counter()
        try:
            yield phase
        finally:
            spent = time.perf_counter() - start
            stack.pop().seconds += spent
            if stack:
                self._latest = stack[-1]
                self._latest.seconds -= spent

    @contextlib.contextmanager
    def disk(self) -> Iterator[None]:
        phase, start = self.current, time.perf_counter()
        yield
        with self._lock:
            phase.disk_seconds += time.perf_counter() - start

    def begin(self, task: str, total: int | None, unit: str) -> None:
        """Start the bar anew."""
        with self._lock:
            self._close_bar()
            self._task, self._done = (task, total, unit), 0

    def advance(self, amount: int = 1) -> None:
        if not self._progress:
            return
        with self._lock:
            self._done += amount
            if self._bar is not None:
                self._bar.update(amount)
            elif time.perf_counter() - self.started > BAR_DELAY:
                from tqdm import tqdm

                task, total, unit = self._task
                self._bar = tqdm(
                    desc=task, total=total, initial=self._done, unit=unit, unit_scale=True, leave=False, file=sys.stderr
                )
                self._bar.set_postfix_str(self._remark)

    def remark(self, text: str) -> None:
        """Show this after the bar, until the next remark."""
        with self._lock:
            self._remark = text
            if self._bar is not None:
                self._bar.set_postfix_str(text, refresh=False)

    def close(self) -> None:
        with self._lock:
            self._close_bar()

    def _close_bar(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
