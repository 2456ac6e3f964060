"""Find which of many sets each basket holds, and what rules suggest for it. See cl/association/baskets.cl.

Baskets are `ItemLists` whose items rise, and are numbered like those of the sets.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from oclfim.association.block import RuleBlock
from oclfim.core.arrays import CountArray, Vector, offsets_of, portions, run_offsets, run_sums
from oclfim.core.ragged import ItemLists, row_order
from oclfim.device import Array
from oclfim.runtime.job import Job

SETS_PER_LAUNCH = 1 << 27  # that its baskets may have to try
BYTES_PER_ITEM, BYTES_PER_SET = 32, 96  # at the peak of filing


class _Filing:
    """Sets on the device, each filed under its two rarest items, or twice under its only one."""

    def __init__(self, job: Job, sets: ItemLists, rarity: CountArray) -> None:
        """`rarity` has a count for each item in baskets like those to come. It only affects the speed."""
        self.job, self.queue = job, job.queue()
        nbytes = BYTES_PER_ITEM * len(sets.items) + BYTES_PER_SET * len(sets)
        what = f"the index of {len(sets):,} rules or itemsets"
        self._leases = [budget.lease().hold(nbytes, what, "use fewer") for budget in (job.budget, job.device_budget)]

        items, by_count = len(rarity), np.argsort(rarity).astype(np.uint32)
        ranks, starts = np.argsort(by_count).astype(np.int32)[sets.items], sets.offsets[:-1]
        rarest = np.minimum.reduceat(ranks, starts)
        ranks[ranks == np.repeat(rarest, sets.sizes)] = items
        second = np.minimum.reduceat(ranks, starts)
        pairs = by_count[np.column_stack((rarest, np.where(second < items, second, rarest)))]
        self.order = row_order(pairs)  # the sets, as they are filed
        filed = ItemLists(run_offsets(pairs.view(np.int64)[self.order, 0]), self.order)
        firsts, seconds = pairs[self.order[filed.offsets[:-1]]].T
        partners = ItemLists(offsets_of(np.bincount(firsts, minlength=items)), seconds)
        self._sets_by_item = np.diff(filed.offsets[partners.offsets])

        # The kernels need only check the items that a set is not filed under.
        rest = sets.only((ranks < items) & (ranks != np.repeat(second, sets.sizes)))[self.order]
        signatures = np.bitwise_or.reduceat(np.uint64(1) << (sets.items % 64).astype(np.uint8), starts)[self.order]
        self.arguments = *self.put(rest), *self.put(partners), *self.put(filed), self.queue.put(signatures)

    def put(self, lists: ItemLists) -> tuple[Array, Array]:
        return self.queue.put(lists.offsets, np.int64), self.queue.put(lists.items, np.uint32)

    def launches(self, baskets: ItemLists, results: Vector) -> Iterator[tuple[int, int]]:
        """Cut baskets, which give so many results each, into ranges that take neither long nor much room."""
        tries = run_sums(self._sets_by_item[baskets.items], baskets.offsets)
        per_result = SETS_PER_LAUNCH // (1 + self.job.block_bytes // 16)
        return portions(offsets_of(tries + per_result * results + 1), SETS_PER_LAUNCH)

    def run(self, name: str, first: int, end: int, baskets: tuple[Array, Array], *arguments: Any) -> None:
        kernel = self.queue.device.kernel("association/baskets", name)
        self.queue.run_each(kernel, end - first, first, *baskets, *self.arguments, *arguments)


class Matcher:
    def __init__(self, job: Job, sets: ItemLists, rarity: CountArray) -> None:
        self._filing, self._bits = _Filing(job, sets, rarity), len(sets).bit_length()

    def matches(self, baskets: ItemLists) -> Iterator[ItemLists]:
        """For runs of the baskets, in order: the places of the sets that each holds, rising."""
        filing, queue = self._filing, self._filing.queue
        on_device, sizes = filing.put(baskets), np.empty(len(baskets), np.int64)
        for first, end in filing.launches(baskets, np.ones(len(baskets), np.int64)):
            with filing.job.monitor.phase("match"):
                found = queue.scratch("found", end - first, np.uint32)
                filing.run("match", first, end, on_device, 0, on_device[0], found)
                sizes[first:end] = queue.get(found, end - first)
        starts = offsets_of(sizes)
        starts_on_device = queue.put(starts)
        for first, end in filing.launches(baskets, sizes):
            with filing.job.monitor.phase("match"):
                offsets = starts[first : end + 1] - starts[first]
                found = queue.scratch("found", offsets[-1], np.uint32)
                filing.run("match", first, end, on_device, 1, starts_on_device, found)
                kind: type = np.uint32 if (end - first) << self._bits <= 1 << 32 else np.uint64  # 32 bits sort faster
                keys = np.repeat(np.arange(end - first, dtype=kind) << self._bits, sizes[first:end])
                keys |= queue.get(found, offsets[-1])
                keys.sort()
                keys &= (1 << self._bits) - 1
            yield ItemLists(offsets, keys.astype(np.uint32, copy=False))


class Recommender:
    """Suggests up to `k` items that a basket lacks, each by the best rule that has it on the right.

    Of rules with equal scores, the one with the higher count is better, and then the shorter, and then by label.
    """

    def __init__(self, job: Job, rules: RuleBlock, by: str, k: int, rarity: CountArray) -> None:
        self.k, usual = min(k, max(1, len(rarity))), rules.order(None)
        self._best_first = usual[np.lexsort((-rules.evidence.counts[usual], -rules.evidence.scores(by)[usual]))]
        self._filing = _Filing(job, rules.antecedents[self._best_first], rarity)
        self._consequents = self._filing.put(rules.consequents[self._best_first[self._filing.order]])

    def suggestions(self, baskets: ItemLists) -> Iterator[tuple[ItemLists, Vector]]:
        """For runs of the baskets, in order: the items for each, best first, and the place of the rule behind each."""
        filing, queue, k = self._filing, self._filing.queue, self.k
        on_device = filing.put(baskets)
        for first, end in filing.launches(baskets, np.full(len(baskets), k)):
            with filing.job.monitor.phase("recommend"):
                best = queue.scratch("best", (end - first) * k, np.int64)
                filing.run("recommend", first, end, on_device, *self._consequents, k, best)
                places = queue.get(best, (end - first) * k)
                is_filled = places >= 0
                found = places[is_filled]
                offsets = offsets_of(is_filled.reshape(-1, k).sum(axis=1))
            yield ItemLists(offsets, found.astype(np.uint32)), self._best_first[found >> 32]
