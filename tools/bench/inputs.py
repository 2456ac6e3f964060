"""The benchmark's inputs: public files, and generated ones that are cached."""

import hashlib
import sys
from dataclasses import dataclass
from pathlib import Path

from tools.bench.process import Command, run
from tools.bench.settings import Settings

GENERATOR = Path(__file__).parents[1] / "generator"
UNIVERSAL_ITEMS = 6  # that the form universal.dat adds to every transaction


class UnavailableError(Exception):
    """A case needs something that is not on this machine, so it is skipped."""


@dataclass(frozen=True)
class Public:
    """A FIMI file in the folder of public data sets."""

    name: str
    universal_items: int = 0  # items that are in every transaction

    def path(self, settings: Settings) -> Path:
        path = settings.datasets / f"{self.name}.dat" if settings.datasets else None
        if path is None or not path.is_file():
            raise UnavailableError(f"{self.name}.dat is not in the folder that --datasets or OCLFIM_DATASETS names")
        return path

    def min_count(self, nominal: int, settings: Settings) -> int:
        # From 2 to 1, every subset of every transaction becomes frequent: a different job, not a shifted one.
        return max(min(nominal, 2), round(nominal * settings.shift))


@dataclass(frozen=True)
class Generated:
    """The output of tools/generate."""

    name: str
    options: str
    transactions: int
    universal_items: int = 0

    def size(self, settings: Settings) -> int:
        return max(1, round(self.transactions * settings.size))

    def command(self, settings: Settings) -> Command:
        size = ["-D", self.size(settings), "--seed", settings.seed]
        return [sys.executable, "-m", "tools.generator", *self.options.split(), *map(str, size)]

    def path(self, settings: Settings) -> Path:
        command = self.command(settings)
        # The generator's source is part of the key, so that a change to it never leaves a stale input in use.
        sources = [source.read_bytes() for source in sorted(GENERATOR.glob("*.*"))]
        key = hashlib.sha256(repr((command[1:], sources)).encode()).hexdigest()[:10]
        path = settings.cache / f"{self.name}-seed{settings.seed}-{key}.dat"
        if not path.exists():
            print(f"generating {path}", file=sys.stderr)
            run([*command, "-o", path], time_limit=settings.time_limit).checked("the generator")
        return path

    def min_count(self, nominal: int, settings: Settings) -> int:
        return max(2, round(nominal * settings.shift * settings.size))


def in_form(source: Path, form: str, settings: Settings) -> Path:
    """A generated FIMI file, rewritten by forms.py."""
    key = hashlib.sha256(Path(__file__).with_name("forms.py").read_bytes()).hexdigest()[:6]
    path = source.with_suffix(f".{key}.{form}")
    if not path.exists():
        command: Command = [sys.executable, "-m", "tools.bench.forms", form, source, path, settings.seed]
        run(command, time_limit=settings.time_limit).checked(f"writing {path.name}")
    return path


Input = Public | Generated

CHESS = Public("chess")
CONNECT = Public("connect")
MUSHROOM = Public("mushroom", universal_items=1)
RETAIL = Public("retail")
T10 = Public("T10I4D100K")
BMS = Public("BMS-WebView-1")

T40 = Generated("T40I10D100K", "quest -T 40 -I 10 -N 1000", 100_000)
SPARSE_100K = Generated("T10I4D100KN100K", "quest -T 10 -I 4 -N 100K", 100_000)
SPARSE_1M = Generated("T10I4D1000KN100K", SPARSE_100K.options, 1_000_000)
DOCUMENTS = Generated("documents", "documents", 500_000)
Q_SCALE = Generated("Q-Scale", "quest -T 200 -I 25 -N 10K", 1_000_000)
SHORT = Generated("T10I4", "quest -T 10 -I 4 -N 1000", 10_000_000)
# Every row is a bitmap, so level 2 is a pure bit-matrix product.
DENSE = Generated("T200I10D1000KN2000", "quest -T 200 -I 10 -N 2000", 1_000_000)
# Few rows and many transactions: a pass spends about as long on the disk as in its kernels.
NARROW = Generated("T50I4D10000KN250", "quest -T 50 -I 4 -N 250", 10_000_000)
