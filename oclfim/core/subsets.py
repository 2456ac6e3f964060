"""The one lookup of itemsets on the host. cl/association/subsets.h is the one on the device.

Each item has a random key, and an itemset's hash is the sum of its items' keys. So the hash of a subset is a
subtraction away, and that of a union an addition.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from oclfim.core.arrays import ItemTable, Vector, offsets_of
from oclfim.core.ragged import Ragged


def item_keys(items: int, seed: int = 0) -> Vector:
    """A random uint64 for each item, by SplitMix64, as numpy.random is slow to import."""
    keys = (np.arange(items, dtype=np.uint64) + np.uint64(seed << 32 | 1 << 63)) * np.uint64(0x9E3779B97F4A7C15)
    return scrambled(keys)


def scrambled(keys: Vector) -> Vector:
    """The last step of SplitMix64, after which every bit depends on every bit of the uint64 that went in."""
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        keys = (keys ^ keys >> np.uint64(30)) * np.uint64(factor)
    return keys ^ keys >> np.uint64(31)


class SetIndex:
    """Finds sets among its members: the rows of a table, or lists that are not empty. No member may come twice.

    Keys are drawn until the members' hashes all differ, so a member is always found, and never taken for another.
    """

    def __init__(self, members: Vector | Ragged, items: int) -> None:
        """Every item is below `items`."""
        self._members = members
        for seed in itertools.count():
            self._keys = item_keys(items, seed)
            own = self.hashes(members)
            order = np.argsort(own)
            self._hashes = np.append(own[order], ~np.uint64(0))  # the last one ends every search
            if (self._hashes[1:] != self._hashes[:-1]).all():
                break
        self._order = np.append(order, -1)
        bits = len(own).bit_length() + 1
        self._shift = np.uint64(64 - bits)
        self._starts = offsets_of(np.bincount(self._cells(own), minlength=1 << bits))

    def hashes(self, sets: Vector | Ragged) -> Vector:
        if isinstance(sets, Ragged):
            return np.add.reduceat(self._keys[sets.items], sets.offsets[:-1])
        return sum((self._keys[column] for column in sets.T), np.zeros(len(sets), np.uint64))

    def find(self, hashes: Vector) -> Vector:
        """The member with each hash, or -1. A set that is no member has a member's hash once in 2^64 / members."""
        places = self._starts[self._cells(hashes)]
        behind = np.flatnonzero(self._hashes[places] < hashes)
        while len(behind):
            places[behind] += 1
            behind = behind[self._hashes[places[behind]] < hashes[behind]]
        return np.where(self._hashes[places] == hashes, self._order[places], -1)

    def subsets_of(self, longer: ItemTable) -> Iterator[tuple[Vector, Vector]]:
        """For each column left out of a table: its rows that are then members, and those members.

        The members are a table too, with one column less and items in the same order. They are compared, so this is
        exact for any row.
        """
        members, whole = self._members, self.hashes(longer)
        assert not isinstance(members, Ragged)
        for column in range(longer.shape[1]):
            found = self.find(whole - self._keys[longer[:, column]])
            rows = np.flatnonzero(found >= 0)
            same = (np.delete(longer[rows], column, axis=1) == members[found[rows]]).all(axis=1)
            yield rows[same], found[rows[same]]

    def _cells(self, hashes: Vector) -> Vector:
        return (hashes >> self._shift).view(np.int64)
