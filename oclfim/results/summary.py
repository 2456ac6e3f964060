"""What a job reports about itself, and the result of one that only counts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import ROUND_DOWN, Decimal, localcontext
from typing import Any

from oclfim.core.families import Tally
from oclfim.core.monitor import Profile

LONGEST_SHOWN = 30  # characters of a label


@dataclass(frozen=True)
class Summary:
    """How the input was read and what was found. As text, it is the summary line of the command line."""

    layout: str
    transactions: int
    items: int  # distinct, frequent or not
    skipped: int  # blank rows
    min_count: int
    itemsets: int
    seconds: float = 0.0
    notes: tuple[str, ...] = ()
    profile: Profile = field(default_factory=Profile, repr=False, compare=False)
    settings: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)  # see `Reading.settings`
    commonest: tuple[Any, ...] = field(default=(), compare=False)  # a few labels, which show what was read

    @property
    def reading(self) -> str:
        """What the input held."""
        shown = (
            repr(label) if len(str(label)) <= LONGEST_SHOWN else f"{str(label)[:LONGEST_SHOWN]!r}..."
            for label in self.commonest
        )
        commonest = f"; commonest: {', '.join(shown)}" if self.commonest else ""
        return reading_text(self.layout, self.transactions, self.items, self.skipped) + commonest

    def __str__(self) -> str:
        found = f"{plural(self.itemsets, 'itemset')} at min count {self.min_count:,}"
        return f"{found} in {self.seconds:.2f} s ({self.reading})"


def reading_text(layout: str, transactions: int, items: int, skipped: int) -> str:
    rows = f", {plural(skipped, 'row')} skipped" if skipped else ""
    return f"{layout}: {plural(transactions, 'transaction')}, {plural(items, 'item')}{rows}"


def plural(number: int, noun: str) -> str:
    return f"{Decimal(number):,} {noun}{'' if number == 1 else 'es' if noun.endswith('ch') else 's'}"


class Counts(Mapping[int, int]):
    """The number of itemsets of each length, exact at any size."""

    def __init__(self, by_length: Mapping[int, int], summary: Summary) -> None:
        self._by_length = dict(sorted(by_length.items()))
        self.summary = summary

    @property
    def total(self) -> int:
        return sum(self.values())

    def __getitem__(self, length: int) -> int:
        return self._by_length[length]

    def __iter__(self) -> Iterator[int]:
        return iter(self._by_length)

    def __len__(self) -> int:
        return len(self._by_length)

    def __repr__(self) -> str:
        return f"Counts({self._by_length})"


def count_by_length(tally: Tally, shortest: int, longest: int | None) -> dict[int, int]:
    """A family with n optional items has n-choose-k itemsets that hold k of them."""
    by_length: dict[int, int] = {}
    for (required, optional), number in tally.families.items():
        for chosen in range(optional + 1 if longest is None else min(optional, longest - required) + 1):
            if required + chosen >= max(shortest, tally.shortest):
                by_length[required + chosen] = by_length.get(required + chosen, 0) + number
            number = number * (optional - chosen) // (chosen + 1)
    return by_length


def rough(number: int) -> str:
    """In full, or rounded down to three digits if it is too long to take in."""
    with localcontext(rounding=ROUND_DOWN):
        return f"{number:,}" if number < 10**24 else f"{Decimal(number):.2e}"


def explosion(longest: Sequence[tuple[int, int]]) -> str:
    """A sentence for a refusal, with a space after it, on the longest transactions: their sizes and their numbers."""
    named = [f"number {number:,} has {size:,}" if number else f"one has {size:,}" for size, number in longest[:3]]
    sizes = f"Of the longest transactions, {', '.join(named)} items, and every" if named else "Every"
    return f"{sizes} subset of a frequent itemset is frequent. "
