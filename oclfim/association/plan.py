"""Which splits of an itemset are wanted, in terms of item numbers and whole numbers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from oclfim.association.measures import NEAR, rounded
from oclfim.association.options import NO_LIMIT, RuleOptions
from oclfim.core.arrays import ItemTable, Vector
from oclfim.core.labels import Labels, find_labels

NOT_LEFT, NOT_RIGHT, NEEDED = 1, 2, 4  # flags of an item, as in cl/association/rules.cl
NOWHERE = NOT_LEFT | NOT_RIGHT


@dataclass
class Floors:
    """What a rule must reach to leave the splitter. A search for the best rules raises these as it goes."""

    confidence: Fraction = Fraction(0)  # exact, with a denominator of at most the number of transactions
    count: int = 0
    lift: float = 0.0  # only a hint: a splitter may let lower ones pass

    def raise_to(self, measure: str, value: float, transactions: int) -> None:
        """Rule out what is clearly below this value, as far as the floors can."""
        value *= 1 - 2 * NEAR
        if measure == "confidence":
            self.confidence = max(self.confidence, least_fraction(value, transactions))
        elif measure == "support":
            self.count = max(self.count, int(value * transactions))
        elif measure == "lift":
            self.lift = max(self.lift, value)


class Plan:
    """The options name items by their very labels, and not by patterns."""

    def __init__(self, options: RuleOptions, labels: Labels, transactions: int, shortest: int = 1) -> None:
        self.options, self.labels, self.transactions = options, labels, transactions
        self.shortest = max(min(shortest, NO_LIMIT), options.min_antecedent + options.min_consequent)
        self.flags = np.zeros(len(labels), np.uint8)
        lacking = self._flag("antecedent", NOT_LEFT, NOT_RIGHT) + self._flag("consequent", NOT_RIGHT, NOT_LEFT)
        self.needed = int(np.count_nonzero(self.flags & NEEDED)) + lacking  # items that every rule holds
        self.filters_items = bool(self.needed or self.flags.any())

    def floors(self) -> Floors:
        """Those that the thresholds give."""
        confidence = least_fraction(self.options.min_confidence or Fraction(0), self.transactions)
        return Floors(confidence, lift=rounded(self.options.min_lift or 0))

    def consequent_sizes(self, length: int) -> range:
        """Those that the rules of an itemset of this length may have."""
        options = self.options
        least = max(options.min_consequent, length - options.max_antecedent)
        most = min(options.max_consequent, length - options.min_antecedent) if length >= self.shortest else 0
        return range(least, most + 1)

    def roles(self, table: ItemTable) -> tuple[Vector, Vector, Vector]:
        """Of a table of itemsets: the rows that can give a rule, and the items that must, or may, go to the right."""
        flags = self.flags[table]
        side = flags & NOWHERE
        usable = (side != NOWHERE).all(axis=-1) & (np.count_nonzero(flags & NEEDED, -1) == self.needed)
        return usable, side == NOT_LEFT, side == 0

    def choices(self, length: int, forced: int, free: int) -> range:
        """How many of an itemset's `free` items a consequent may take, beside the `forced` ones."""
        sizes = self.consequent_sizes(length)
        return range(max(0, sizes.start - forced), min(free + 1, sizes.stop - forced))

    def number(self, length: int, forced: int, free: int) -> int:
        """The rules of such an itemset. Where most sizes are allowed, the others are quicker to add up."""
        allowed = self.choices(length, forced, free)
        if 2 * len(allowed) <= free + 1:
            return sum(math.comb(free, chosen) for chosen in allowed)
        others = *range(allowed.start), *range(allowed.stop, free + 1)
        return (1 << free) - sum(math.comb(free, chosen) for chosen in others)

    def unfiltered(self, itemsets_by_length: Mapping[int, int]) -> dict[int, int]:
        """By length, how many rules of the allowed sizes so many itemsets give, whatever their items."""
        return {length: number * self.number(length, 0, length) for length, number in itemsets_by_length.items()}

    def _flag(self, side: str, off_this_side: int, off_the_other: int) -> int:
        """Apply one side's item filters. Returns how many of the items that it must hold do not exist."""
        only, has, lacks = (getattr(self.options, name) for name in (side, f"{side}_has", f"{side}_lacks"))
        if only is not None:
            self.flags[~self._named(only)] |= off_this_side
        if lacks:
            self.flags[self._named(lacks)] |= off_this_side
        if has:
            self.flags[self._named(has)] |= NEEDED | off_the_other
        return int((find_labels(self.labels, has) < 0).sum())

    def _named(self, wanted: tuple[object, ...]) -> Vector:
        named = np.zeros(len(self.labels) + 1, bool)  # the last is for the labels that are not found
        named[find_labels(self.labels, wanted)] = True
        return named[:-1]


def least_fraction(bound: Fraction | float, most: int) -> Fraction:
    """The least fraction that reaches a bound between 0 and 1, of those whose denominator is at most `most`.

    A quotient of counts reaches the one exactly when it reaches the other, and this one has small terms.
    """
    edge = Fraction(bound)
    if isinstance(bound, float) and bound:  # a quotient reaches a float when it rounds to it
        edge = (edge + Fraction(math.nextafter(bound, 0))) / 2
    nearest = edge.limit_denominator(most)
    if (float(nearest) if isinstance(bound, float) else nearest) >= bound:
        return nearest
    top, under = nearest.numerator, nearest.denominator  # its successor p/q has p * under - q * top = 1
    q = most - (most + pow(top, -1, under)) % under
    return Fraction((1 + q * top) // under, q)
