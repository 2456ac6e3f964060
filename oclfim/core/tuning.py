"""Settings for tests and benchmarks. They change how a job runs and never its answer, so users need none."""

import dataclasses

from oclfim.core.errors import UsageError
from oclfim.core.records import record

MAX_CHUNK_WIDTH = 1 << 16  # a TID within a chunk is 16 bits


@record
class Tuning:
    """A zero or an empty string leaves the choice to oclfim."""

    profile: str = ""  # "cpu" or "gpu": the shape of the kernels, whatever the device is
    native: bool = True  # use the CPU instructions that OpenCL C cannot spell
    tuned: bool = True  # use the sizes that `oclfim tune` saved
    group: int = 0  # work-items in a team of the GPU profile
    units: int = 0  # compute units to cut the work for; with the GPU profile, 132 gives an H100's shape
    checked: bool = False  # build the deep search with checks of its bounds
    tile_lanes: int = 0  # see oclfim/device/shape.py; a multiple of 8, up to 1024
    tile_rows: int = 0  # a multiple of 4
    copy: bool = False  # copy to and from the device even where it shares the host's memory
    block_bytes: int = 0  # text parsed at a time
    chunk_width: int = 0  # transactions per chunk
    ring_size: int = 0  # slots in the ring
    queues: int = 2  # compute queues per device
    async_reads: bool = True  # read ahead on threads, and not on demand
    resident: bool = True  # keep chunks in memory between passes when they fit
    work_bytes: int = 0  # memory for one partition of candidates or one batch of projections
    maker: str = ""  # how a CPU makes chunks: by "lanes" or by "parts"
    pairs: str = ""  # the level 2 kernel: "product", "tally" or "walk"
    gather: str = ""  # the projection kernel: "squeeze", "walk", or "late" for the projections that allow it
    merge: str = ""  # whether identical lines and transactions are merged: "always", "never", or any "head" that can be
    merge_by: str = ""  # how a store is merged: as "bitmaps" or as "lists"
    sort_items: bool = True  # False: the unsorted order of CSFPM, which APFMS improves on
    launch_work: int = 0  # work that a team of the deep search does before its launch ends
    checkpoint_seconds: int = 10  # between checkpoints; here zero means as often as possible

    @classmethod
    def parse(cls, text: str) -> "Tuning":
        """Read `queues=1,async_reads=0`."""
        defaults = dataclasses.asdict(cls())
        try:
            pairs = [pair.split("=") for pair in text.split(",") if pair]
            kinds = {name: type(defaults[name]) for name, _ in pairs}
            return cls(**{name: kinds[name](value if kinds[name] is str else int(value)) for name, value in pairs})
        except (KeyError, ValueError):
            raise UsageError(f"--tuning takes NAME=VALUE pairs, with these names: {', '.join(defaults)}.") from None
