"""The cost model: seconds that a pass is expected to take, from the data's totals and the devices' rates.

It has the three terms of SGMiner's model (section V of the paper), each summed over all chunks: reading
from disk, copying to a device, and the kernels. The ring overlaps them, so a pass takes the longest of
the three, plus the host's own work. Kernel work is counted in the two units that the self-test measures:
64-bit words ANDed and counted, and scattered touches of memory. The constants were fitted on PoCL.
Every rank of a job works out the same costs, and so makes the same choices.
"""

import functools

import numpy as np

from oclfim.core.arrays import Rows, Sizes, ceil_div, offsets_of
from oclfim.search.deep import gather, merge
from oclfim.search.levelwise import product, sparse
from oclfim.search.levelwise.join import Joins
from oclfim.search.pairs import tally, walk
from oclfim.store import DiskChunk
from oclfim.stream import Feed

DISK_RATE = 2e9  # bytes per second from one SSD
LAUNCH = 6e-5  # seconds to queue one kernel
TURN = 3e-4  # seconds of the host's time for each chunk of a pass
HOST_COUNTER = 1.2e-9  # seconds to clear and then test one counter in the host's memory
GPU_TALLY = 0.5  # of a CPU's touches, as a GPU's work-items read a transaction together; measured on an H100
HOST_CANDIDATE = 4e-8  # seconds for each item of a join; a bound, as most joins may be pruned on the device
HOST_ROW = 3e-8  # seconds to lay out one row of a projection
FRESH_BYTE = 2e-10  # seconds for the system to provide a byte of memory that the process has not used yet
BATCH_PRICE = 4  # times that time, which a byte of a batch is taken to cost, as users mind the memory too
HOST_TILING = 6e-8  # seconds to find one candidate's cell in a tile


class CostModel:
    def __init__(self, feed: Feed) -> None:
        self._feed, devices, ranks = feed, feed.job.devices, feed.job.ranks
        self._words = sum(ranks.all(sum(device.rates.words for device in devices)))
        self._touches = sum(ranks.all(sum(device.rates.touches for device in devices)))
        self._entries = feed.entries
        self._lanes = feed.columns / 64 + 8 * feed.chunk_count  # in one row, over all chunks
        files = {chunk.file.folder for chunk in feed.chunks if isinstance(chunk, DiskChunk)}
        disk = 0.0 if feed.resident or not files else feed.nbytes / (DISK_RATE * len(files))
        copy_rate = sum(device.rates.copy for device in devices if not device.shares_memory)
        copy = feed.nbytes / copy_rate if copy_rate and not feed.resident else 0.0
        self._transfer = max(ranks.all(max(disk, copy)))
        self._queues = max(ranks.all(feed.queues))
        self._on_gpus = all(ranks.all(not any(device.shares_memory for device in devices)))
        stay_on_gpu = self._on_gpus and ranks.size == 1 and len(devices) == 1  # a pass's totals; see `Feed.total`
        self._counter_seconds = 1 / self._touches if stay_on_gpu else HOST_COUNTER

    @functools.cached_property
    def _sparse_fits(self) -> bool:
        return sparse.fits(self._feed, np.arange(len(self._feed)))

    def _partners(self, rows: Rows | slice) -> Sizes:
        """How many of the rows before each of these one of its transactions holds, were items independent."""
        partners: Sizes = offsets_of(self._entries)[:-1][rows] / self._feed.columns
        return partners

    def _passes(self, nbytes: float, words: float = 0, touches: float = 0, launches: float = 4) -> float:
        """The time of as many passes as it takes to fill `nbytes` of results, which do this work in all."""
        feed = self._feed
        passes = 1 + nbytes // feed.job.work_bytes
        host = passes * feed.chunk_count / feed.job.ranks.size * (TURN + launches * LAUNCH + len(feed) * 5e-9)
        return float(max(passes * self._transfer, words / self._words + touches / self._touches) + host)

    def pairs(self) -> dict[str, float]:
        """Level 2, by each kernel."""
        feed, entries, rows = self._feed, self._entries, len(self._feed)
        counters, total, chunks = rows * rows / 2, entries.sum(), feed.chunk_count
        # Row r is tallied against ceil(r / BLOCK_ROWS) blocks.
        edges = np.arange(1, rows, tally.BLOCK_ROWS)
        blocks, tallied_rows = len(edges), float((rows - edges).sum())
        tallied_entries = np.add.reduceat(entries, edges) @ np.arange(1.0, blocks + 1)
        listed = entries.sum(where=entries < feed.longest_list)
        filling = 3 * total + 2 * feed.columns * blocks
        tally_touches = tally.touches(tallied_entries, chunks * tallied_rows) + filling
        tally_touches *= GPU_TALLY if self._on_gpus else 1
        walk_blocks = len(walk.blocks(feed))
        walk_touches = 1.5 * (entries @ self._partners(slice(None))) + 20 * total * (walk_blocks + 1) / 2
        return {
            "product": self._passes(8 * counters, (counters + 8 * rows) * self._lanes * 1.2, 2 * listed)
            + 3 * self._counter_seconds * counters,
            "tally": self._passes(5 * counters, 0, tally_touches, 2 * blocks)
            + self._counter_seconds * tally.BLOCK_ROWS * tallied_rows,
            "walk": self._passes(feed.job.work_bytes * (walk_blocks * (walk_blocks + 1) // 2 - 1), 0, walk_touches),
        }

    def level(self, class_sizes: Sizes, prefixes: Rows, length: int) -> dict[str, float]:
        """Joining classes of itemsets of this length, whose rarest rows are `prefixes`, by each method."""
        candidates = class_sizes * (class_sizes - 1.0) / 2
        strips = ceil_div(class_sizes, 4) * (class_sizes > 1)
        total, rows = candidates.sum(), min(len(self._feed), class_sizes.sum())
        words = (8 * (strips * (strips + 1.0)).sum() + 8 * length * np.count_nonzero(strips) + 16 * rows) * self._lanes
        walked = np.minimum(self._entries[prefixes], self._lanes * length / 40) + 4 * self._feed.chunk_count
        # A prefix's list is searched for in the other rows of its class's prefix or, if there are none, in each member.
        listed = np.where(self._entries[prefixes] < self._feed.longest_list, self._entries[prefixes], 0)
        searched = listed @ ((class_sizes > 1) * (class_sizes - 1 if length == 2 else length - 2))
        host = HOST_CANDIDATE * length * total
        expanding = self._entries.sum() * rows / len(self._feed)
        on_bitmaps = self._passes(64 * total, 1.5 * words, expanding)
        if self._sparse_fits:
            on_bitmaps = min(
                on_bitmaps, self._passes(64 * total, 0, (length + 5) * (candidates @ walked) + 2 * expanding)
            )
        return {
            "levelwise": on_bitmaps + host,
            "tid": self._passes(64 * total, 0, 12 * (candidates @ walked + searched)) + host,
        }

    def bitmaps(self, joins: Joins) -> dict[str, float]:
        """Counting candidates that have been pruned, by each kernel that works on bitmaps."""
        feed, level = self._feed, joins.level
        rows = joins.used[0]
        entries, strips = self._entries[rows].sum(), ceil_div(np.diff(level.class_offsets), product.TILE)
        tiles = min(len(joins), (strips * (strips + 1.0)).sum() / 2)
        words = 1.5 * (product.CELLS * tiles + 16 * len(rows)) * self._lanes
        costs = {"tiles": self._passes(0, words, entries) + HOST_TILING * len(joins)}
        if sparse.fits(feed, rows):
            counting = sparse.touches(feed, joins, not self._on_gpus)[-1] * feed.chunk_count
            costs["sparse"] = self._passes(0, 0, counting + 2 * entries + 16 * len(rows) * feed.chunk_count)
        return costs

    def gather(self, prefixes: Rows, sizes: Sizes, guarded: bool) -> dict[str, float]:
        """Gathering projections with so many rows each, by each kernel."""
        feed, entries = self._feed, self._entries
        nbytes = 8.0 * (gather.widths(feed, prefixes) @ sizes)
        reach = len(feed) if guarded else int(prefixes.max()) + 1
        share = min(1.0, sizes.sum() / reach)  # of the rows, that some projection uses
        passes, in_use = 1 + nbytes // feed.job.work_bytes, entries[:reach].sum() * share
        partners = entries.sum() / feed.columns if guarded else self._partners(prefixes)
        walked = entries[prefixes] @ (8 + 1.5 * share * partners * np.ones(len(prefixes)))
        squeezed = gather.TOUCHES_PER_SQUEEZED_LANE * 4 * ceil_div(sizes, 4).sum() * self._lanes
        costs = {"walk": self._passes(nbytes, 0, walked + passes * 8 * in_use + 2 * sizes.sum() * feed.chunk_count)}
        if reach * share * 8 * 1032 <= feed.job.work_bytes // (2 * self._queues):  # its bitmaps must fit
            costs["squeeze"] = self._passes(
                nbytes, passes * 16 * reach * share * self._lanes, squeezed + passes * in_use
            )
        fresh = FRESH_BYTE * nbytes if not self._on_gpus else 0
        return {kernel: cost + fresh + HOST_ROW * sizes.sum() for kernel, cost in costs.items()}

    def gather_late(self, prefixes: Rows, sizes: Sizes, guarded: bool, has_table: bool) -> float:
        """The same by the search itself, which takes no fresh memory but for the table of occurrences."""
        feed, entries = self._feed, self._entries
        partners = entries.sum() / feed.columns if guarded else self._partners(prefixes)
        walked = entries[prefixes] @ (8 + 1.5 * partners * np.ones(len(prefixes))) + 4 * sizes.sum()
        return float(walked / self._touches + (0 if has_table else self._passes(0, 0, 12 * entries.sum())))

    def merge(self, rows: Rows) -> float:
        """Merging the transactions that are alike in these rows."""
        entries, columns = self._entries[rows].sum(), self._feed.columns
        as_bitmaps = 8 * len(rows) * self._lanes, merge.touches(columns, len(rows)) + 2 * entries
        as_lists = 4 * entries + 24 * columns, 30 * columns + 10 * entries
        return min(self._passes(nbytes, 0, touches) + FRESH_BYTE * nbytes for nbytes, touches in (as_bitmaps, as_lists))

    def batch_bytes(self, prefixes: Rows, sizes: Sizes, guarded: bool) -> int:
        """The size of batch at which its memory costs about as much as the passes. Each pass of a walk transposes
        the whole feed, so batches of a fixed size would make the time grow with the square of the transactions.
        """
        if cheapest(self.gather(prefixes, sizes, guarded))[0] != "walk":
            return 0
        nbytes, one_pass = 8.0 * (gather.widths(self._feed, prefixes) @ sizes), 8 * self._entries.sum() / self._touches
        return int(np.sqrt(nbytes * one_pass / (BATCH_PRICE * FRESH_BYTE)))

    def search(self, prefixes: Rows, sizes: Sizes) -> float:
        """The first level of the depth-first search. What lies below it cannot be known beforehand."""
        members = np.minimum(sizes, prefixes + 1.0)  # they come before their prefix; the other rows are only guards
        pairs = members * (sizes + 4 - members / 2)
        return float((gather.widths(self._feed, prefixes) + 16) @ pairs / self._words)


def cheapest(costs: dict[str, float]) -> tuple[str, float]:
    return min(costs.items(), key=lambda cost: cost[1])
