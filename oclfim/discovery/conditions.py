"""The conditions that subgroups are described by: the items of a store, and the ranges that its bins add up to.

    items        os=ios | age=[-inf,35) | age=[35,60) | age=[60,inf)
    conditions   os=ios |                 age>=35 ------------------
                                                        age>=60 ----
                          age<35 -------
                          age<60 ---------------------

Each condition is the union of a run of items. Two that exclude or repeat each other are never joined.
"""

import collections
import functools
import itertools
import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from oclfim.core.arrays import Vector, offsets_of, ranges, run_offsets
from oclfim.core.labels import Labels, as_objects, find_labels, label_order, label_texts
from oclfim.core.records import record
from oclfim.discovery.population import Population, column_of
from oclfim.discovery.ranges import edge_text

BIN = re.compile(r"(.*)=\[(-inf|-?\d[\d.e+-]*),(inf|-?\d[\d.e+-]*)\)", re.DOTALL)
RARE = 1024  # an item in less than one transaction of so many is counted from its TIDs, and not as a bitmap
COARSE_EDGES = 3
LONGEST = 64  # descriptions are counted up to this length

# The kinds of condition, in the order in which those of a column are numbered.
FROM, BELOW, WITHIN, ITEM = range(4)


@record
class Conditions:
    """Arrays are indexed by condition. Those of one column and kind lie together, and the rare ones come last."""

    labels: Labels
    counts: Vector  # in the stores, where transactions with no outcome may count too
    columns: Vector  # a number for each column; an item that has none is a column by itself
    kinds: Vector
    spans: Vector  # [conditions, 2]: the run of each, in the arrays below
    items: Sequence[Vector]  # for each part of the population: its items, or -1 for one that it lacks
    common: int  # how many are not rare

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def none(self) -> int:
        """What fills up a short row in a table of itemsets."""
        return len(self)

    def only(self, kept: Vector) -> "Conditions":
        about = self.labels[kept], self.counts[kept], self.columns[kept], self.kinds[kept], self.spans[kept]
        return Conditions(*about, self.items, int(np.searchsorted(kept, self.common)))

    def without(self, labels: Sequence[Any]) -> "Conditions":
        return self.only(np.delete(np.arange(len(self)), find_labels(self.labels, labels)))

    @functools.cached_property
    def _runs(self) -> tuple[Vector, Vector]:
        """For each condition: the first one of its column and kind, and how many those are."""
        offsets = run_offsets(np.column_stack((self.columns, self.kinds)))
        sizes = np.diff(offsets)
        return np.repeat(offsets[:-1], sizes), np.repeat(sizes, sizes)

    def coarse(self) -> Vector:
        """Marks all but the open-ended ranges, and of those a few in each column that are evenly spaced."""
        firsts, sizes = self._runs
        picks = (sizes[:, None] + 1) * np.arange(1, COARSE_EDGES + 1) / (COARSE_EDGES + 1) - 1
        is_picked = (np.arange(len(self))[:, None] == firsts[:, None] + np.floor(picks + 0.5)).any(axis=1)
        return (self.kinds > BELOW) | (sizes <= COARSE_EDGES) | is_picked

    def other_ends(self, conditions: Vector) -> tuple[Vector, Vector]:
        """Pairs: the place of an open-ended range among these conditions, and another one of its column and kind."""
        firsts, sizes = (own[conditions] for own in self._runs)
        sizes = sizes * (self.kinds[conditions] <= BELOW)
        which, others = np.repeat(np.arange(len(conditions)), sizes), ranges(firsts, sizes)
        return which[others != conditions[which]], others[others != conditions[which]]

    def first_rivals(self) -> Vector:
        """A condition may be joined with those below this number. Only FROM and BELOW of one column go together."""
        offsets = run_offsets(self.columns)
        of_column = np.repeat(offsets[:-1], np.diff(offsets))
        return np.where(self.kinds == BELOW, self._runs[0], of_column)

    def places(self) -> Vector:
        """Of each condition in the order of labels, and then of `none`."""
        return np.append(np.argsort(label_order(self.labels)), self.none)

    def descriptions(self) -> Vector:
        """How many descriptions there are of each length from 0, as floats, whether or not they occur."""
        sizes = np.bincount(self.columns)
        lower, upper = (np.bincount(self.columns, self.kinds == kind, len(sizes)) for kind in (FROM, BELOW))
        intervals = np.minimum(lower * upper, np.maximum(lower, upper) * (np.maximum(lower, upper) - 1) / 2)
        numbers = np.ones(1)  # the coefficients of a product of polynomials, one for each column
        with np.errstate(over="ignore"):
            for (size, pairs), times in collections.Counter(
                zip(sizes.tolist(), intervals.tolist(), strict=True)
            ).items():
                chosen = np.arange(1, min(times, LONGEST) + 1)
                if pairs:
                    for _ in range(times):
                        numbers = np.convolve(numbers, [1, size, pairs])[: LONGEST + 1]
                elif size:
                    power = np.cumprod(np.append(1.0, (times + 1 - chosen) / chosen * size))
                    numbers = np.convolve(numbers, power)[: LONGEST + 1]
        return numbers

    def outlines(self, itemsets: Vector) -> Vector:
        """A table that is the same for itemsets that differ only in where their open-ended ranges start.

        Such a range gives a negative number for its column and kind, and any other condition its own number.
        """
        columns, kinds = np.append(self.columns, -1)[itemsets], np.append(self.kinds, ITEM)[itemsets]
        is_open = (kinds <= BELOW) & ((columns[:, :, None] == columns[:, None, :]).sum(axis=2) == 1)
        return np.sort(np.where(is_open, -1 - 2 * columns - kinds, itemsets), axis=1)


def conditions_of(population: Population, min_count: int) -> Conditions:
    """Those that at least `min_count` transactions meet."""
    labels, items = _shared_items(population)
    counts = np.zeros(len(labels), np.int64)
    for part, own in zip(population.parts, items, strict=True):
        counts[own >= 0] += part.store.catalog.counts[own[own >= 0]]
    is_table = all(part.store.catalog.layout == "categorical" for part in population.parts)
    texts = label_texts(labels) if is_table else []
    for column in population.unused:
        counts[population.items_of(column, texts or label_texts(labels))] = 0
    bins = _bins(texts, counts)
    is_plain = counts >= min_count
    is_plain[[item for own in bins.values() for item, _ in own]] = False

    plain = np.flatnonzero(is_plain)
    order = np.concatenate((plain, np.array([item for own in bins.values() for item, _ in own], np.int64)))
    names: dict[str, int] = {}
    numbered = [names.setdefault(column_of(texts[item]), len(names)) for item in plain.tolist()] if is_table else None
    columns = np.arange(len(plain)) if numbered is None else np.array(numbered, np.int64)
    table = np.column_stack((columns, np.full(len(plain), ITEM), np.arange(len(plain)), np.arange(len(plain)) + 1))
    shown = labels[plain]
    if bins:
        range_labels, range_table = _ranges(bins, texts, len(plain), population)
        shown, table = np.concatenate((shown, range_labels)), np.concatenate((table, range_table))

    columns, kinds, spans = table[:, 0], table[:, 1], table[:, 2:]
    own_counts = np.diff(offsets_of(counts[order])[spans])[:, 0]
    is_kept = own_counts >= min_count
    # Weights make some items seem more or less common than their rows are. That changes only the speed.
    is_rare = (kinds == ITEM) & (own_counts * float(RARE) < population.transactions)
    top = np.zeros(len(columns) + len(plain) + 1, np.int64)
    np.maximum.at(top, columns, own_counts)
    kept = np.lexsort((kinds, columns, -top[columns], is_rare))
    kept = kept[is_kept[kept]]
    about = shown[kept], own_counts[kept], columns[kept], kinds[kept], spans[kept]
    return Conditions(*about, [own[order] for own in items], int(np.count_nonzero(~is_rare[kept])))


def _shared_items(population: Population) -> tuple[Labels, list[Vector]]:
    """The labels that describe transactions in any part, and each part's items for them."""
    first, *others = population.parts
    items = [np.delete(np.arange(len(first.labels)), first.hidden)]
    labels = first.labels[items[0]]
    for part in others:
        settings = part.store.catalog.settings
        places = (settings.find if settings else find_labels)(labels, part.labels.tolist())
        new = np.flatnonzero(places < 0)
        places[new] = len(labels) + np.arange(len(new))
        if labels.dtype != part.labels.dtype:
            labels = as_objects([*labels.tolist(), *part.labels[new].tolist()])
        else:
            labels = np.concatenate((labels, part.labels[new]))
        own = np.full(len(labels), -1)
        own[places] = np.arange(len(places))
        items = [*(np.append(earlier, np.full(len(new), -1)) for earlier in items), own]
    return labels, items


def _bins(texts: Sequence[str], counts: Vector) -> dict[str, list[tuple[int, str]]]:
    """For each column that was cut into bins: its items from the lowest, each with the text of its lower edge."""
    found = collections.defaultdict(list)
    for item, text in enumerate(texts):
        if text.endswith(")") and counts[item] and (match := BIN.fullmatch(text)):
            try:
                found[match[1]].append((float(match[2]), float(match[3]), item, match[2]))
            except ValueError:  # text that only looks like a bin
                continue
    return {
        name: [(item, edge) for _, _, item, edge in sorted(own)]
        for name, own in sorted(found.items())
        if all(before[1] <= after[0] < math.inf for before, after in itertools.pairwise(sorted(own)))
    }


def _ranges(
    bins: dict[str, list[tuple[int, str]]], texts: Sequence[str], start: int, population: Population
) -> tuple[Labels, Vector]:
    """The label of each range, and a table of its column, its kind and its run of items. Numbers begin at `start`."""
    found: list[tuple[str, int, int, int, int]] = []
    for column, (name, own) in enumerate(bins.items(), start):
        end = start + len(own)
        for at, (item, edge) in enumerate(own[1:], start + 1):
            shown = edge_text(edge, population.cut_by_us.get(name))
            found += [(f"{name}>={shown}", column, FROM, at, end), (f"{name}<{shown}", column, BELOW, start, at)]
            if at + 1 < end and name not in population.cut_by_us:
                found.append((texts[item], column, WITHIN, at, at + 1))
        start = end
    return as_objects(row[0] for row in found), np.array([row[1:] for row in found], np.int64).reshape(-1, 4)
