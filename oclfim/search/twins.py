"""Twins: items that are in exactly the same transactions. See cl/search/twins.cl.

A closed or maximal itemset holds all of a set of twins or none, and a generator any one or none. So one of them is
searched for all, and n twins cost nothing where their pairs alone would cost n^2 / 2. The number of all itemsets
follows from the numbers with one twin and with none.
"""

import collections
import itertools
import math
from collections.abc import Iterator, Mapping

import numpy as np

from oclfim.core.arrays import CountArray, Hashes, Items, Offsets, Places, Sizes, offsets_of, portions, ranges, run_sums
from oclfim.core.errors import LimitError
from oclfim.core.families import Block, Tally
from oclfim.core.records import record
from oclfim.results.summary import explosion
from oclfim.runtime.job import Job
from oclfim.search.lookup import count_itemsets
from oclfim.store import Store
from oclfim.stream import Feed, Turn

FEWEST_TWINS = 200  # in a set that repays the passes that find it, and the listing of itemsets that are only counted
MOST_TWINS = 20_000  # whose subsets are searched for; their pairs take 3 GB


class TooManyTwins(LimitError):
    """Every subset of a set of twins is frequent, and there is no end to those."""


def check_twins(job: Job, store: Store, items: Items) -> None:
    """Refuse to search for all itemsets of these items if too many of them are twins."""
    leaders = _twins_among(job, store, items, MOST_TWINS + 1)[1]
    if (twins := 1 + int(np.bincount(leaders).max(initial=0))) > MOST_TWINS:
        raise TooManyTwins(
            f"{store.catalog.name}: {twins:,} items are in exactly the same transactions, and they alone make "
            f"2^{twins} - 1 itemsets. {explosion(store.catalog.longest)}Raise the threshold; or pass --target closed, "
            "--max-length or --max-transaction-size."
        )


def twins_last(job: Job, store: Store, items: Items) -> tuple[Items, Places]:
    """The items, with all but the first of each large set of twins at the end; and the place of that first for each."""
    followers, leaders = _twins_among(job, store, items, FEWEST_TWINS)
    if not len(followers):
        return items, leaders
    return np.append(np.delete(items, followers), items[followers]), leaders - np.searchsorted(followers, leaders)


def _twins_among(job: Job, store: Store, items: Items, fewest: int) -> tuple[Places, Places]:
    """In sets of `fewest` twins or more: the rising places of all but the first, and the place of the first."""
    catalog, none = store.catalog, np.empty(0, np.intp)
    if min(len(items), max((size for size, _ in catalog.longest), default=fewest)) < fewest:
        return none, none
    if not len(suspects := _often_equal(catalog.counts[items], fewest)[0]):
        return none, none
    with job.monitor.phase("twins"):
        alike, firsts = _often_equal(_hashes(Feed(job, store, items[suspects])), fewest)
    if not len(alike):
        return none, none
    pairs = suspects[np.column_stack((alike, firsts))[alike != firsts]]
    together = count_itemsets(job, store, items[pairs])  # hashes may be equal by chance
    followers, leaders = pairs[(together[:, None] == catalog.counts[items[pairs]]).all(axis=1)].T
    return followers, leaders


def _often_equal(values: CountArray | Hashes, fewest: int) -> tuple[Places, Places]:
    """The places of the values that come `fewest` times or more, and where each of those comes first."""
    _, firsts, which, times = np.unique(values, return_index=True, return_inverse=True, return_counts=True)
    places = np.flatnonzero(times[which] >= fewest)
    return places, firsts[which[places]]


def _hashes(feed: Feed) -> Hashes:
    salts = itertools.count(1 + feed.job.ranks.own, feed.job.ranks.size)

    def add(turn: Turn) -> None:
        kernel = turn.queue.device.kernel("search/twins", "hash_rows")
        turn.queue.run_each(kernel, len(feed), *turn.arguments, next(salts), turn.totals())

    return feed.sum("twins", np.arange(len(feed)), len(feed), np.uint64, lambda _: add)


def largest_set(job: Job, store: Store, items: Items) -> Places:
    """The places of the items in the largest set of twins. Empty if that has too few to matter."""
    followers, leaders = _twins_among(job, store, items, FEWEST_TWINS)
    if not len(leaders):
        return leaders
    leader = np.bincount(leaders).argmax()
    return np.append(leader, followers[leaders == leader])


def tally_with_twins(with_one: Mapping[int, int], twins: int) -> Tally:
    """The itemsets that hold any of so many twins, from how many of each length hold a given one and no other.

    Each other item of such an itemset is a family in which it is optional, less one without it; and so are the twins
    as a whole. Most of these families cancel, which matters as a long one takes long to count by length.
    """
    numbers = collections.Counter[int]()  # by the optional items; none is required
    for length, number in with_one.items():
        for kept in range(length):
            signed = number * math.comb(length - 1, kept) * (-1) ** (length - 1 - kept)
            numbers[kept + twins] += signed
            numbers[kept] -= signed
    return Tally({(0, optional): number for optional, number in numbers.items() if number})


@record
class Twins:
    """The twins that were left out of a search, in the numbering of its blocks."""

    offsets: Offsets  # item i stands for followers[offsets[i]:offsets[i + 1]] too
    followers: Places

    @classmethod
    def of(cls, leaders: Places, followers: Places, items: int) -> "Twins":
        return cls(offsets_of(np.bincount(leaders, minlength=items)), followers[np.argsort(leaders, kind="stable")])

    def restored(self, block: Block, shortest: int, longest: int | None, items_at_once: int) -> Iterator[Block]:
        """The block's itemsets with their twins, if they then have a wanted length."""
        lengths = block.sizes + run_sums(self._followers_of(block)[1], block.offsets)
        is_wanted = (shortest <= lengths) & (lengths <= (longest or lengths))
        block, offsets = block.where(is_wanted), offsets_of(lengths[is_wanted])
        for first, end in portions(offsets, items_at_once):
            some = block.between(first, end)
            starts, sizes = self._followers_of(some)
            owners = np.repeat(np.arange(len(some)) << 32, some.sizes)
            added = np.repeat(owners, sizes) | 2 * self.followers[ranges(starts, sizes)]
            items = np.sort(np.concatenate((owners | some.items, added))).astype(np.uint32)
            yield Block(offsets[first : end + 1] - offsets[first], items, some.counts)

    def alternated(self, block: Block, items_at_once: int) -> Iterator[Block]:
        """The block's itemsets, with each choice of one twin from each of their sets."""
        for table, counts in block.tables().values():
            for choices, own_counts in self._choices(table, counts, 0, 1 + items_at_once // table.shape[1]):
                yield Block.of_table(np.sort(choices, axis=1), own_counts)

    def _choices(
        self, table: Places, counts: CountArray, column: int, at_once: int
    ) -> Iterator[tuple[Places, CountArray]]:
        """The table's itemsets with every choice in this column and in the later ones."""
        if column == table.shape[1]:
            yield table, counts
            return
        starts = self.offsets[table[:, column]]
        sizes = self.offsets[table[:, column] + 1] - starts
        for first, end in portions(offsets_of(sizes + 1), at_once):
            lines = np.append(own := np.arange(first, end), np.repeat(own, sizes[own]))
            chosen = table[lines]
            chosen[len(own) :, column] = self.followers[ranges(starts[own], sizes[own])]
            yield from self._choices(chosen, counts[lines], column + 1, at_once)

    def _followers_of(self, block: Block) -> tuple[Places, Sizes]:
        starts = self.offsets[block.items >> 1]
        return starts, self.offsets[(block.items >> 1) + 1] - starts
