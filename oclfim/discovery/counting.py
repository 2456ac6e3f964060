"""The passes that add up the outcomes of subgroups. See cl/subgroups/."""

import dataclasses
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from oclfim.core.arrays import Vector, ceil_div, offsets_of, ranges, run_sums
from oclfim.core.tuning import MAX_CHUNK_WIDTH
from oclfim.device import Array, Device, Queue
from oclfim.discovery.conditions import Conditions
from oclfim.discovery.population import Part, Population
from oclfim.discovery.totals import (
    BINARY_TERMS,
    COUNT,
    LEAST,
    MOST,
    NUMERIC_TERMS,
    POSITIVES,
    ItemsetTable,
    Scale,
    Totals,
)
from oclfim.runtime.job import Job
from oclfim.search.level import Candidates, Level
from oclfim.search.levelwise.product import CELLS, tiles_of
from oclfim.search.views import LAUNCH_SECONDS, ROW_PADDING, as_bitmaps
from oclfim.stream import Feed, Turn

SCOPE, ABSENT, FIRST_CONDITION = 0, 2, 3  # rows of the view; the positives are row 1
OUTCOME_ROWS = 64 + 8 + NUMERIC_TERMS  # the room that a numeric outcome takes beside the view, in rows
MOST_LANES = MAX_CHUNK_WIDTH // 64
PACKED_BYTES = 1 << 20  # for each team of a CPU; see cl/subgroups/tiles.cl
CPU_PATIENCE = 10  # times as long as a GPU's that a launch may take if nothing is packed; no display waits for it
TASKS_PER_TEAM = 16  # in the GPU profile, which keeps each work-item's loops short
NUMERIC_WORK = 128  # lanes that could be counted in the time that the outcomes of a subgroup in one lane take to add


class Counter:
    """Counts subgroups in every part of a population. `scale` is that of a numeric outcome."""

    def __init__(self, job: Job, population: Population, conditions: Conditions, scale: Scale | None) -> None:
        self.job, self.conditions, self.scale = job, conditions, scale
        self.terms = NUMERIC_TERMS if scale else BINARY_TERMS
        self._parts = [_Rows(job, *own, conditions) for own in zip(population.parts, conditions.items, strict=True)]

    def rescale(self, scale: Scale) -> None:
        self.scale = scale
        for rows in self._parts:
            rows.known = _KnownOutcomes(self.job)

    def sums(self, itemsets: ItemsetTable, task: str = "testing") -> Totals:
        """The exact totals of each itemset."""
        return self._sums(itemsets, None, task)[:, 0]

    def sums_within(self, itemsets: ItemsetTable, strata: ItemsetTable) -> Totals:
        """[itemsets, strata, terms]. A transaction is in the first of the strata that holds it, if any does."""
        return self._sums(itemsets, strata, "testing")

    def bounds(self, candidates: Candidates, itemsets: ItemsetTable, terms: Sequence[int], task: str) -> Totals:
        """These terms of the candidates, which are the `itemsets`. Those of a numeric outcome may be only bounds."""
        common = int(np.searchsorted(itemsets[:, 0], self.conditions.common))
        return self._bounds(candidates, itemsets, common, terms, task)

    def refinements(self, seeds: ItemsetTable) -> tuple[ItemsetTable, Totals, Vector]:
        """Each seed with each common condition in turn: the itemsets, totals that may be bounds, and their seeds."""
        common, none = self.conditions.common, self.conditions.none
        is_rare = np.any((seeds >= common) & (seeds != none), axis=1)
        owners = np.repeat(np.argsort(is_rare, kind="stable"), common + 1)
        added = np.tile(np.append(none, np.arange(common)), len(seeds))
        rows = np.column_stack((seeds[owners], added)).astype(np.uint32)  # a class for each seed, led by itself
        left = np.flatnonzero(added != none)
        candidates = Candidates(Level(rows, owners), left, left - 1 - added[left])
        terms = [COUNT, LEAST, MOST] if self.scale else [COUNT, POSITIVES]
        tiled = common * int(np.count_nonzero(~is_rare))
        return rows[left], self._bounds(candidates, rows[left], tiled, terms, "refining"), owners[left]

    def _bounds(
        self, candidates: Candidates, itemsets: ItemsetTable, common: int, terms: Sequence[int], task: str
    ) -> Totals:
        """The first `common` candidates have no rare item, and are counted in tiles."""
        totals = np.zeros((len(itemsets), self.terms), np.int64)
        if common < len(itemsets):
            totals[common:] = self.sums(itemsets[common:], task)
        if not common:
            return totals
        left, right = candidates.left[:common], candidates.right[:common]
        level = candidates.level[: left[-1] + 1]
        tiles, cells = tiles_of(self._parts[0].feed, Candidates(level, left, right))
        for rows in self._parts:
            wanted = terms if rows.part.is_positive is None else [COUNT]
            found = _Pass(rows, self.scale, level.rows, None).tiles(tiles, wanted, task)
            places = cells + cells // CELLS * (CELLS * (len(wanted) - 1))
            for place, term in enumerate(wanted):
                own = found[CELLS * place :].take(places)
                totals[:common, term] += own
                if rows.part.is_positive:
                    totals[:common, POSITIVES] += own
        return totals

    def _sums(self, itemsets: ItemsetTable, strata: ItemsetTable | None, task: str) -> Totals:
        cells = 1 if strata is None else len(strata)
        totals = np.zeros((len(itemsets), cells, self.terms), np.int64)
        at_once = 1 + self.job.work_bytes // (cells * 32 * (self.terms + itemsets.shape[1]))
        for first in range(0, len(itemsets), at_once):
            for rows in self._parts:
                own = _Pass(rows, self.scale, itemsets[first : first + at_once], strata).sums(task)
                if rows.part.is_positive:
                    own[..., POSITIVES] = own[..., COUNT]
                totals[first : first + at_once] += own
        return totals


class _Rows:
    """One part's feed, which has a row for each item that a condition or the outcome needs."""

    def __init__(self, job: Job, part: Part, items: Vector, conditions: Conditions) -> None:
        self.part, self.items, self.conditions = part, items, conditions
        self.needed = _distinct(items[items >= 0], part.hidden)
        self.feed, self.known = Feed(job, part.store, self.needed), _KnownOutcomes(job)


class _KnownOutcomes:
    """Numeric outcomes that were put together from their digits, by device and chunk, while memory can be spared."""

    def __init__(self, job: Job) -> None:
        self.arrays: dict[tuple[int, int], tuple[Array, Array]] = {}
        self._on_host, self._on_devices, self._lock = job.budget.lease(), job.device_budget.lease(), threading.Lock()

    def make_room(self, device: Device, nbytes: int) -> bool:
        with self._lock:
            return (self._on_host if device.shares_memory else self._on_devices).try_add(nbytes)


class _Pass:
    """One pass over one part, for some itemsets.

    rows of the pass   | items that the view is made of | rare items, and the other digits |
    rows of the view   | scope | positives | absent | common conditions | strata |
    """

    def __init__(self, rows: _Rows, scale: Scale | None, itemsets: ItemsetTable, strata: ItemsetTable | None) -> None:
        part, conditions = rows.part, rows.conditions
        self._feed, self._known, self._scale = rows.feed, rows.known, scale
        is_used = np.zeros(len(conditions) + 1, bool)
        is_used[itemsets] = is_used[itemsets[:0] if strata is None else strata] = True
        common = np.flatnonzero(is_used[: conditions.common])
        rare = conditions.common + np.flatnonzero(is_used[conditions.common : -1])

        starts, ends = conditions.spans[common].T
        members, rare_items = rows.items[ranges(starts, ends - starts)], rows.items[conditions.spans[rare, 0]]
        sizes = np.append([len(part.scope), len(part.positives), 0], run_sums(members >= 0, offsets_of(ends - starts)))
        members = np.concatenate((part.scope, part.positives, members[members >= 0]))
        expanded = _distinct(members)
        row_of = np.full(len(part.labels) + 1, -1)  # in the pass, of each item; the last is for an absent one
        row_of[expanded] = np.arange(len(expanded))
        others = np.concatenate((rare_items[rare_items >= 0], part.hidden[: len(part.digits)]))
        items = np.concatenate((expanded, others[row_of[others] < 0]))
        row_of[items] = np.arange(len(items))
        self._rows, self._expanded = np.searchsorted(rows.needed, items), len(expanded)
        self._unions = offsets_of(sizes), row_of[members]
        digits = np.column_stack((row_of[part.hidden[: len(part.digits)]], *np.divmod(part.digits, 256)))
        self._digits = digits[np.argsort(part.digits)]
        self._digits = self._digits[self._digits[:, 2] > 0]

        self._united = FIRST_CONDITION + len(common)
        self._view_rows = self._united + (0 if strata is None else len(strata))
        numbers = np.full(len(conditions) + 1, SCOPE, np.uint32)
        numbers[common] = FIRST_CONDITION + np.arange(len(common))
        numbers[rare] = np.where(rare_items < 0, ABSENT, self._view_rows + row_of[rare_items])
        self._itemsets, self._strata = numbers[itemsets], None if strata is None else numbers[strata]

    def tiles(self, tiles: Vector, terms: Sequence[int], task: str) -> Vector:
        """The totals of [tile, term, cell], flat."""
        tolerance = self._scale.deviation / math.sqrt(self._feed.chunk_count) if self._scale else 0

        def driver(constants: Queue) -> Callable[[Turn], None]:
            device = constants.device
            kernel, slabs = (
                device.kernel("subgroups/tiles", "bound_tiles", NUMERIC=self._scale is not None),
                self._slabs(constants),
            )
            teams = _teams(device, len(tiles)) if not device.shape.has_teams else 0  # that pack their classes
            room = min(PACKED_BYTES, self._feed.job.work_bytes // (4 * self._feed.queues * teams + 1)) // 64 * 8
            wanted = constants.put(terms, np.uint32), len(terms)
            classes = constants.put(self._itemsets), self._itemsets.shape[1], constants.put(tiles)

            def add(turn: Turn) -> None:
                packing = turn.queue.scratch("packed", teams * room, np.uint64), room, np.float32(tolerance)
                for view, _, lane_terms in slabs(turn):
                    arguments = *view, turn.shift, lane_terms, *wanted, *packing, *classes
                    _launch(turn, kernel, len(tiles), CELLS * len(terms) * (view[-1] + 16), arguments)

            return add

        return self._run(task, len(tiles) * len(terms) * CELLS, len(tiles) * len(terms) * CELLS, driver)

    def sums(self, task: str) -> Totals:
        terms, cells = NUMERIC_TERMS if self._scale else BINARY_TERMS, 1 if self._strata is None else len(self._strata)
        present = np.flatnonzero((self._itemsets != ABSENT).all(axis=1))
        table = np.sort(self._itemsets[present], axis=1)[:, ::-1]  # a rare item comes first
        if self._strata is not None:
            strata_rows = np.tile(np.arange(self._united, self._view_rows, dtype=np.uint32), len(table))
            table = np.column_stack((np.repeat(table, cells, axis=0), strata_rows))
        # The work of an itemset for each lane of a chunk. A rare item is in few lanes, and its bitmap is never read.
        is_rare = bool((table[:, 0] >= self._view_rows).all())
        work = 1 if is_rare else table.shape[1] + (NUMERIC_WORK // cells if self._scale else 1)

        def driver(constants: Queue) -> Callable[[Turn], None]:
            kernel, slabs = self._kernel(constants.device, "sum_itemsets"), self._slabs(constants)
            itemsets = *self._scale_arguments, constants.put(table), table.shape[1]

            def add(turn: Turn) -> None:
                for view, *outcomes in slabs(turn):
                    arguments = *turn.arguments, *view, turn.shift, *outcomes, *itemsets
                    _launch(turn, kernel, len(table), work * (view[-1] + 16), arguments)

            return add

        totals = np.zeros((len(self._itemsets), cells, terms), np.int64)
        if len(table):
            totals[present] = self._run(task, len(table) * terms, len(table) * work, driver).reshape(-1, cells, terms)
        return totals

    def _run(
        self, task: str, size: int, work_per_lane: int, driver: Callable[[Queue], Callable[[Turn], None]]
    ) -> Vector:
        job = self._feed.job
        job.expect(work_per_lane * self._feed.columns / 64 / job.fastest.rates.words)
        return self._feed.sum(task, self._rows, size, np.int64, driver)

    def _kernel(self, device: Device, name: str) -> Any:
        return device.kernel("subgroups/sums", name, NUMERIC=self._scale is not None)

    @property
    def _scale_arguments(self) -> tuple[int, int, np.uint64]:
        scale = self._scale or Scale(0, 0, 0, 0)
        return scale.fine_bits, scale.coarse_bits, np.uint64(scale.centre)

    def _slabs(self, constants: Queue) -> Callable[[Turn], Iterator[tuple[Any, Array, Array]]]:
        """For a chunk, a function that makes the view of one range of lanes after another.

        It yields the VIEW of the kernels, the outcome of each transaction, and the terms of each lane.
        """
        job, device, scale = self._feed.job, constants.device, self._scale
        rows = self._expanded + self._view_rows + (OUTCOME_ROWS if scale else 0)
        fitting = job.work_bytes // (2 * self._feed.queues * 8 * rows) - ROW_PADDING
        most_lanes = max(8, min(job.tuning.tile_lanes or MOST_LANES, fitting) // 8 * 8)
        unions = [constants.put(part, np.uint32) for part in self._unions]
        outcomes = self._outcomes(constants)
        strata = None if self._strata is None else (constants.put(self._strata), *self._strata.shape[::-1])

        def slabs(turn: Turn) -> Iterator[tuple[Any, Array, Array]]:
            queue = turn.queue
            for first_lane in range(0, turn.width, most_lanes):
                lanes = min(most_lanes, turn.width - first_lane)
                items, stride = as_bitmaps(
                    dataclasses.replace(turn, spans=turn.spans[: self._expanded]), first_lane, lanes
                )
                bitmaps = queue.scratch("view", self._view_rows * stride, np.uint64)
                view = bitmaps, stride, self._view_rows, first_lane, lanes
                teams = min(self._united, 4 * device.teams)
                queue.run(self._kernel(device, "unite"), teams, *view, self._united, items, *unions)
                if strata:
                    words = lanes // device.shape.lanes
                    queue.run_each(self._kernel(device, "stratify"), words, *turn.arguments, *view, *strata)
                yield view, *(outcomes(turn, view) if scale else (bitmaps, bitmaps))  # those are never read

        return slabs

    def _outcomes(self, constants: Queue) -> Callable[[Turn, Any], tuple[Array, Array]]:
        """For a view, the outcome of each transaction and the terms of each lane. A whole chunk's are kept."""
        device, scale, known = constants.device, self._scale or Scale(0, 0, 0, 0), self._known
        digits = constants.put(self._digits, np.uint32), len(self._digits)

        def outcomes(turn: Turn, view: Any) -> tuple[Array, Array]:
            queue, (_, stride, _, first_lane, lanes) = turn.queue, view
            key, sizes = (device.index, turn.number), {"outcomes": 64 * lanes, "terms": NUMERIC_TERMS * stride}
            if lanes == turn.width and key in known.arrays:
                return known.arrays[key]
            keeps = lanes == turn.width and known.make_room(device, 8 * sum(sizes.values()))
            values, terms = (
                queue.empty(size, np.uint64) if keeps else queue.scratch(name, size, np.uint64)
                for name, size in sizes.items()
            )
            spread = queue.clear(queue.scratch("digits", 8 * 64 * lanes, np.uint8), 8 * 64 * lanes)
            kernel = self._kernel(device, "spread_digits")
            queue.run(kernel, _teams(device, digits[1]), *turn.arguments, first_lane, lanes, *digits, spread)
            reading = spread, np.int32(scale.exponent), np.int64(scale.lowest), *self._scale_arguments
            queue.run_each(self._kernel(device, "join_digits"), lanes, *view, *reading, values, terms)
            if keeps:
                known.arrays[key] = values, terms
            return values, terms

        return outcomes


def _launch(turn: Turn, kernel: Any, tasks: int, lanes_each: int, arguments: tuple[Any, ...]) -> None:
    """Run a kernel whose last arguments are a range of tasks and the totals, in launches that are short."""
    device, totals = turn.queue.device, turn.totals()
    seconds = LAUNCH_SECONDS * (CPU_PATIENCE if not device.shape.has_teams else 1)
    at_once = 1 + int(seconds * device.rates.words / lanes_each)
    for first in range(0, tasks, at_once):
        end = min(first + at_once, tasks)
        turn.queue.run(kernel, _teams(device, end - first), *arguments, first, end, totals)


def _teams(device: Device, tasks: int) -> int:
    """A CPU's teams take long runs of tasks, as each packs the classes that it meets."""
    if not device.shape.has_teams:
        return min(tasks, 4 * device.teams)
    return min(tasks, max(16 * device.teams, ceil_div(tasks, TASKS_PER_TEAM)))


def _distinct(*arrays: Vector) -> Vector:
    """`np.unique` would first import NumPy's masked arrays."""
    return np.flatnonzero(np.bincount(np.concatenate(arrays)))
