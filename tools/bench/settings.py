"""What the user chose for this run of the benchmark. __main__.py describes each field."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Settings:
    cache: Path  # inputs that were made, kept between runs
    scratch: Path = Path()  # a folder of the current case, removed after it
    disks: Sequence[Path] = ()  # the same, on each disk that takes shards
    peers: tuple[str, ...] = ()
    datasets: Path | None = None
    devices: str | None = None
    written: bool = True
    seed: int = 1
    shift: float = 1.0
    size: float = 1.0
    repeats: int = 3
    repeat_seconds: float = 2.0
    time_limit: float = 1800.0
    peer_limit: float = 30.0
    peer_memory: int | None = None
