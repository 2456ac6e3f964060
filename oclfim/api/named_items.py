"""From the items that options name to the labels that they mean, with a true note on each that can match nothing."""

import dataclasses
import functools
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

from oclfim.core.arrays import Vector
from oclfim.core.labels import Labels, find_labels, label_key, label_texts, wildcard
from oclfim.core.options import flag
from oclfim.read import ReadSettings
from oclfim.store import Catalog

Options = TypeVar("Options")

# The options that name items. `*` is any text in all but those whose every item must be there.
NEEDED = ("require", "antecedent_has", "consequent_has")
ALLOWED = ("antecedent", "consequent")
BANNED = ("exclude", "antecedent_lacks", "consequent_lacks")


@dataclasses.dataclass
class KnownItems:
    """The items of some transactions, or of itemsets that were mined before."""

    labels: Callable[[], Labels]  # asked for only if an option names an item
    settings: ReadSettings
    catalog: Catalog | None = None  # of the transactions, whose items the labels are
    min_count: int = 1

    @classmethod
    def of(cls, catalog: Catalog, min_count: int) -> "KnownItems":
        labels = functools.cache(lambda: catalog.labels(np.arange(len(catalog.counts))))
        return cls(labels, catalog.settings or ReadSettings(), catalog, min_count)

    def resolved(self, options: Options, notes: list[str]) -> Options:
        """A `Query` or `RuleOptions` that names items by their very labels."""
        named = {name: getattr(options, name, None) for name in (*NEEDED, *ALLOWED, *BANNED)}
        changes = {name: self._meant(name, wanted, notes) for name, wanted in named.items() if wanted}
        return dataclasses.replace(options, **changes) if changes else options  # type: ignore[type-var]

    @functools.cached_property
    def _rare(self) -> tuple[Labels, Vector] | None:
        """The labels that a threshold dropped, and bounds on their counts. None if they are not known."""
        if self.catalog is not None and self.catalog.floor == 1:
            return np.empty(0, object), np.empty(0, np.int64)
        return self.catalog.rare() if self.catalog and self.catalog.rare else None

    def _meant(self, option: str, wanted: Iterable[Any], notes: list[str]) -> list[Any]:
        labels, meant = self.labels(), list[Any]()
        for label, place in zip(wanted, self.settings.find(labels, wanted).tolist(), strict=True):
            places, rare = np.array([place] if place >= 0 else [], np.int64), np.empty(0, np.int64)
            if place < 0:
                places, rare = self._search(label, is_pattern=option not in NEEDED and "*" in str(label))
            meant += labels[places].tolist() if len(places) else [label] * (option in NEEDED)
            if fault := self._fault(option, label, places, rare):
                note = f"{flag(option)} {label!r}: {fault}"
                notes += [note] * (note not in notes)
        return meant

    def _search(self, label: Any, is_pattern: bool) -> tuple[Vector, Vector]:
        """For a label that is not among `labels`: the places that it matches there, and the counts of dropped items."""
        rare_labels, rare_counts = self._rare or (np.empty(0, object), np.empty(0, np.int64))
        itself = self.settings.find(rare_labels, [label])
        if itself[0] >= 0 or not is_pattern:
            return np.empty(0, np.int64), rare_counts[itself[itself >= 0]]
        return self._matching(self.labels(), str(label)), rare_counts[self._matching(rare_labels, str(label))]

    def _matching(self, labels: Labels, pattern: str) -> Vector:
        key = functools.partial(label_key, ignore_case=self.settings.ignore_case)
        matches = wildcard(key(pattern))
        return np.flatnonzero(np.fromiter(map(bool, map(matches, map(key, label_texts(labels)))), bool, len(labels)))

    def _fault(self, option: str, label: Any, places: Vector, rare_counts: Vector) -> str:
        """Why the label can be in no itemset, if that is so and matters."""
        if len(places) or len(rare_counts):
            if option in BANNED or self.catalog is None:
                return ""
            top = max(self.catalog.counts[places].max(initial=0), rare_counts.max(initial=0))
            if top >= self.min_count and len(places):
                return ""
            return (
                f"this is too rare to be in any itemset: its count is at most {top:,}, and the threshold is "
                f"{self.min_count:,}. Lower --min-support or --min-count."
            )
        for labels in (self.labels(), *(self._rare or ())[:1]):
            if (similar := find_labels(labels, [label], trimmed=True, ignore_case=True)[0]) >= 0:
                return f"no item is spelled so. Did you mean {labels[similar : similar + 1].tolist()[0]!r}?"
        if self._rare is not None:
            return "no transaction holds such an item. Check its spelling."
        holders = "itemset holds such an item" if self.catalog is None else "frequent item is called so"
        return f"no {holders}. It is either misspelled or too rare."
