"""What the user chose for this run of the benchmark. options.py describes each field."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Settings:
    cache: Path  # generated inputs, kept between runs
    scratch: Path  # outputs and stores, removed at the end
    peers: tuple[str, ...] = ()
    disks: Sequence[Path] = ()
    datasets: Path | None = None
    probe: Path | None = None
    seed: int = 1
    shift: float = 1.0
    size: float = 1.0
    repeats: int = 3
    repeat_seconds: float = 2.0
    patience: float = 10.0
    time_limit: float = 1800.0
    peer_limit: float = 8.0
    method_limit: float = 3.0
    peer_memory: int | None = None
