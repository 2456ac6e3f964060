"""SGMiner's counting, by prefix class. See cl/search/product.cl."""

from collections.abc import Iterator

import numpy as np

from oclfim.core.arrays import (
    CountArray,
    Offsets,
    Places,
    Rows,
    RowTable,
    Vector,
    ceil_div,
    offsets_of,
    portions,
    ranges,
)
from oclfim.device import Data, Queue, on_host
from oclfim.search.level import Candidates, Level, by_prefix
from oclfim.search.levelwise.join import Joins
from oclfim.search.pairs.select import frequent_cells, pairs_among
from oclfim.search.views import LAUNCH_SECONDS, ROW_PADDING, as_bitmaps
from oclfim.stream import Adder, Feed, Turn

TILE = 4
CELLS = TILE * TILE
Tiles = Vector  # uint32 [tiles, 4], each a Tile of cl/search/product.cl


def supports(feed: Feed, joins: Joins) -> CountArray:
    """The count of every candidate. Only tiles that hold one are counted."""
    tiles, cells = tiles_of(feed, joins.on_host())
    return on_host(_count_tiles(feed, *joins.used, tiles)).take(cells)


def tiles_of(feed: Feed, candidates: Candidates) -> tuple[Tiles, Places]:
    """The tiles that hold a candidate, and each candidate's cell among them.

            right  0 1 2 3 | 4 5        A class of six itemsets is two strips, and so three tiles. Candidate
    left  0 ... 3   tile 0 |            (5, 2) is in tile 1, in its line 5 % 4 and its column 2. Tiles go by
          4 ... 5   tile 1 | tile 2     blocks of right strips, which then stay in the cache.
    """
    offsets = candidates.level.class_offsets
    sizes = np.diff(offsets)
    strips = ceil_div(sizes, TILE)  # a strip is TILE itemsets of a class
    strip_class = np.repeat(np.arange(len(sizes)), strips)
    first_strips = offsets_of(strips)[:-1]
    place = ranges(first_strips * TILE, sizes)  # of each itemset, were every class padded to whole strips
    left, right = place[candidates.left], place[candidates.right]

    # Number the tiles of the strips in use, each against itself and the strips before it in its class.
    in_use = np.arange(left[0] // TILE, left[-1] // TILE + 1)
    own_first = first_strips[strip_class[in_use]]
    tile_offsets = offsets_of(in_use - own_first + 1)
    numbers = (tile_offsets[:-1] - own_first)[left // TILE - in_use[0]] + right // TILE
    wanted = np.zeros(tile_offsets[-1], bool)
    wanted[numbers] = True
    wanted_numbers = np.flatnonzero(wanted)
    strip = np.searchsorted(tile_offsets, wanted_numbers, "right") - 1
    owner = strip_class[in_use[strip]]
    first = offsets[owner]
    left_start = first + (in_use[strip] - own_first[strip]) * TILE
    right_start = first + (wanted_numbers - tile_offsets[strip]) * TILE
    order = np.argsort(first + (right_start - first) // (_cached_strips(feed) * TILE), kind="stable")
    tiles = np.column_stack((first, offsets[owner + 1] - 1, left_start, right_start)).astype(np.uint32)[order]

    tile_of = np.empty(len(wanted), np.int64)
    tile_of[wanted_numbers[order]] = np.arange(len(tiles))
    return tiles, tile_of[numbers] * CELLS + left % TILE * TILE + right % TILE


def frequent_pairs(feed: Feed, min_counts: CountArray) -> Iterator[Level]:
    """Level 2, from every pair of rows: those that reach the lowest of the rows' min counts."""
    min_count = int(min_counts.min())
    strips, cached = ceil_div(len(feed), TILE), _cached_strips(feed)
    limit = feed.job.work_bytes // (2 * CELLS * feed.count_type.itemsize)
    for first, end in portions(offsets_of(np.arange(1, strips + 1)), limit):
        # For each block of right strips, all the left strips that reach it.
        blocks = np.arange(0, end, cached)
        lefts = ranges(np.maximum(blocks, first), end - np.maximum(blocks, first))
        block_of = np.repeat(blocks, end - np.maximum(blocks, first))
        widths = np.minimum(lefts + 1 - block_of, cached)
        rows = min(len(feed), end * TILE)
        tiles = np.zeros((widths.sum(), 4), np.uint32)
        tiles[:, 1], tiles[:, 2], tiles[:, 3] = (
            rows - 1,
            np.repeat(lefts * TILE, widths),
            ranges(block_of, widths) * TILE,
        )
        yield from by_prefix(
            _pairs(feed, tiles, offsets_of(widths * CELLS), min_count), feed, range(first * TILE, rows)
        )


def _cached_strips(feed: Feed) -> int:
    """The strips in a block. That orders the tiles and so the counts, which must lie alike on every device."""
    job = feed.job
    return ceil_div(min(job.ranks.all(job.tuning.tile_rows or job.fastest.shape.tile_rows)), TILE)


def _pairs(feed: Feed, tiles: Tiles, cell_offsets: Offsets, min_count: int) -> Iterator[Level]:
    rows = np.arange(tiles[0, 1] + 1, dtype=np.uint32)
    counts = _count_tiles(feed, rows, rows[:, None], tiles)
    for cells, values in frequent_cells(feed, counts, min_count, cell_offsets):
        prefixes, partners = tiles[cells // CELLS, 2] + cells // TILE % TILE, tiles[cells // CELLS, 3] + cells % TILE
        yield pairs_among(feed, prefixes, partners, values)


def _count_tiles(feed: Feed, rows: Rows, table: RowTable, tiles: Tiles) -> Data:
    """The itemsets of `table` name these rows by their places."""
    # With many rows, a chunk is expanded to bitmaps and counted a range of lanes at a time.
    fitting = feed.job.work_bytes // (2 * feed.queues * 8 * len(rows)) - ROW_PADDING

    def driver(constants: Queue) -> Adder:
        device = constants.device
        most_lanes = max(8, min(feed.job.tuning.tile_lanes or device.shape.tile_lanes, fitting) // 8 * 8)
        kernel = device.kernel("search/product", "count_tiles", WIDE=feed.wide)
        classes = constants.put(table), table.shape[1], constants.put(tiles)

        def add(turn: Turn) -> Iterator[float]:
            for first_lane in range(0, turn.width, most_lanes):
                lanes = min(most_lanes, turn.width - first_lane)
                view, counts = as_bitmaps(turn, first_lane, lanes), turn.totals()
                at_once = 1 + int(LAUNCH_SECONDS * device.rates.words / (CELLS * (lanes + 16)))
                for first in range(0, len(tiles), at_once):
                    end = min(first + at_once, len(tiles))
                    teams = min(end - first, 16 * device.teams)
                    turn.queue.run(kernel, teams, *view, lanes, turn.shift, *classes, first, end, counts)
                    yield LAUNCH_SECONDS * (end - first) / at_once

        return add

    return feed.total(f"level {table.shape[1] + 1}", rows, len(tiles) * CELLS, feed.count_type, driver)
