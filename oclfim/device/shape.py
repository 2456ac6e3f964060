"""Device profiles: the `-D` options that fit one kernel source to a CPU or to a GPU."""

import functools
import itertools

from oclfim.core.records import record
from oclfim.core.tuning import MAX_CHUNK_WIDTH

GROUPS = (32, 64, 128, 256)  # the sizes of team that the GPU profile may have
ZEN_3 = 25  # its CPU family
NATIVE = {"bmi2": "HAS_PEXT", "avx2": "HAS_AVX2", "avx512bw": "HAS_AVX512", "avx512_vpopcntdq": "HAS_VPOPCNT"}


@record
class Shape:
    name: str
    group: int  # work-items in a team: a work-group that shares one piece of work
    lanes: int  # 64-bit lanes in the word that one work-item handles at a time
    teams_per_unit: int  # teams that keep one compute unit busy
    deep_group: int  # the same two for the deep search, whose tasks are large and unequal, so teams are fewer
    deep_teams_per_unit: int
    tile_lanes: int  # of each row that pairs are counted on at a time; on a CPU, to fit the first-level cache
    tile_rows: int = 128  # that stay in the second-level cache while the others stream past
    chunk_width: int = MAX_CHUNK_WIDTH  # transactions
    units: int = 0  # compute units, if not the device's own number
    instructions: tuple[str, ...] = ()  # see cl/common/instructions.h

    @property
    def has_teams(self) -> bool:
        """Whether work-items share work, as a GPU's do."""
        return self.group > 1

    @property
    def defines(self) -> dict[str, int]:
        return {"GROUP": self.group, "LANES": self.lanes} | dict.fromkeys(self.instructions, 1)


CPU = Shape("cpu", group=1, lanes=8, teams_per_unit=1, deep_group=1, deep_teams_per_unit=1, tile_lanes=512)
GPU = Shape("gpu", group=64, lanes=1, teams_per_unit=16, deep_group=128, deep_teams_per_unit=6, tile_lanes=1024)
SHAPES = {shape.name: shape for shape in (CPU, GPU)}


def host_instructions(runtime: str) -> tuple[str, ...]:
    """What cl/common/instructions.h may use on this CPU, under the platform whose version is `runtime`."""
    instructions = _cpu_instructions()
    if not instructions or "PoCL 5." in runtime:  # Ubuntu 24.04's: it takes assembly for a call of its own, and aborts
        return instructions
    return *instructions, "HAS_ASSEMBLER"


@functools.cache
def _cpu_instructions() -> tuple[str, ...]:
    try:
        with open("/proc/cpuinfo") as lines:
            first_cpu = (line.split(":", 1) for line in itertools.takewhile(str.strip, lines))
            fields = {name.strip(): value.strip() for name, value in first_cpu}
    except OSError:
        return ()
    flags = set(fields.get("flags", "").split())
    if fields.get("vendor_id") in ("AuthenticAMD", "HygonGenuine") and int(fields["cpu family"]) < ZEN_3:
        flags.discard("bmi2")  # pext is microcode there, and takes up to 300 cycles
    return tuple(define for flag, define in NATIVE.items() if flag in flags)
