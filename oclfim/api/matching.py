"""`oclfim.match`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from oclfim.api.baskets import Baskets, UseSummary, open_baskets
from oclfim.api.delivery import write_table
from oclfim.api.given import GivenItemsets, SavedGroupChoice, distinct, given_itemsets, given_rules, source_and_group
from oclfim.api.public import delivers
from oclfim.api.sources import Inputs, Source, settings_of
from oclfim.association.baskets import Matcher
from oclfim.core.arrays import Vector
from oclfim.core.columns import Picked, Table, joined_ids, picked
from oclfim.core.errors import UsageError
from oclfim.core.labels import Labels
from oclfim.core.options import keywords, option, pick
from oclfim.core.ragged import ItemLists
from oclfim.core.records import record
from oclfim.read import ReadOptions
from oclfim.results.frames import Tabular
from oclfim.runtime.budget import Lease
from oclfim.runtime.job import Job, Resources
from oclfim.write.output import TableDestination

BYTES_PER_MATCH, BYTES_PER_BASKET = 8, 96  # at the peak of collecting them


@record
class MatchOptions(Inputs):
    """What to look for."""

    itemsets: Any = option(None, "saved itemsets, or a file with an itemset on each line", metavar="FILE")
    rules: Any = option(None, "saved rules, whose antecedents are looked for", metavar="FILE")


class Matches(Tabular):
    """Which transactions hold which itemsets. As a frame, it has a row for each transaction and each that it holds.

    `ids` has each transaction's own key, or else its position. `held` lists, for each, places in `itemsets`.
    """

    summary: UseSummary

    def __init__(self, ids: Vector, held: ItemLists, sets: ItemLists, labels: Labels) -> None:
        self.ids, self.held, self.labels, self._sets = ids, held, labels, sets

    @property
    def itemsets(self) -> list[tuple[Any, ...]]:
        """Those that were looked for, as tuples of labels."""
        return self._sets.objects(self.labels).tolist()

    def __len__(self) -> int:
        return len(self.held.items)

    def to_sparse(self) -> Any:
        """A SciPy CSR matrix of booleans, with a row for each of `ids` and a column for each of `itemsets`."""
        try:
            from scipy.sparse import csr_matrix
        except ImportError:
            raise UsageError("to_sparse() needs SciPy. Run `pip install scipy`, or use to_arrow().") from None
        arrays = np.ones(len(self), bool), self.held.items.astype(np.int32), self.held.offsets.copy()
        return csr_matrix(arrays, shape=(len(self.ids), len(self._sets)))

    def columns(self, rows: int | None = None) -> Table:
        offsets = self.held.offsets if rows is None else np.minimum(self.held.offsets, rows)
        transactions = np.repeat(np.arange(len(self.ids)), np.diff(offsets))
        return {"id": picked(self.ids, transactions), "items": Picked(self.held.items[:rows], self._sets)}

    def __repr__(self) -> str:
        return f"<Matches: {len(self):,} of {len(self._sets):,} itemsets in {len(self.ids):,} transactions>"


@keywords
class MatchKeywords(TableDestination, SavedGroupChoice, ReadOptions, Resources, MatchOptions): ...


@delivers(MatchKeywords, Matches, UseSummary)
def match(source: Any = None, itemsets: Any = None, **options: Any) -> Matches | UseSummary:
    """Tell which transactions of `source`, or of the saved `store`, hold each itemset or each antecedent of `rules`.

    `itemsets` is whatever `support` takes, and `source` is read as their own input was. With `output`, the matches are
    streamed there, and the summary is returned.

    >>> match([["tea", "jam"], ["tea"]], [["jam"], ["tea"]]).to_arrow().to_pydict()
    {'id': [0, 0, 1], 'items': [['jam'], ['tea'], ['tea']]}
    """
    if (itemsets is None) == (options.get("rules") is None):
        raise UsageError("say what to look for: pass either --itemsets or --rules.")
    named, group = source_and_group(source, options | {"itemsets": itemsets})
    output = pick(TableDestination, options)
    with output.open(named.paths) as file, named.job() as job, job.budget.lease() as lease:
        sought = _sought(named, job, group)
        sets = _whole(sought, lease)
        with open_baskets(named, job, sought.settings) as baskets:
            parts = _matches(baskets, sets, sought)
            if file is not None:
                rows = write_table(output, file, job, (part.columns() for part in parts), sought.labels)
                return baskets.summary(len(sets), rows, "match")
            held = []
            for part in parts:
                nbytes = lease.nbytes + BYTES_PER_MATCH * len(part) + BYTES_PER_BASKET * len(part.ids)
                lease.hold(nbytes, "the matches", "look for fewer itemsets; or stream them to a file with --output")
                held.append(part)
            ids, lists = joined_ids([part.ids for part in held]), ItemLists.joined([part.held for part in held])
            made = Matches(ids, lists, sets, sought.labels)
            made.summary = baskets.summary(len(sets), len(made), "match")
            return made


def _sought(source: Source, job: Job, group: str | None) -> GivenItemsets:
    if source.options.get("rules") is None:
        return given_itemsets(source.options["itemsets"], job, group)
    rules = given_rules(source.options["rules"], job, group)
    return distinct(rules.antecedents, rules.labels, settings_of(rules.summary))


def _whole(sought: GivenItemsets, lease: Lease) -> ItemLists:
    parts = []
    for block in sought.blocks():
        nbytes = lease.nbytes + 2 * (block.items.nbytes + block.offsets.nbytes)
        lease.hold(nbytes, "the itemsets to look for", "look for fewer at a time")
        parts.append(ItemLists(block.offsets, block.items >> 1))
    return ItemLists.joined(parts)


def _matches(baskets: Baskets, sets: ItemLists, sought: GivenItemsets) -> Iterator[Matches]:
    """For runs of the baskets. There is always one."""
    meeting = baskets.meet(sought.labels, [sets], sought.settings)
    matcher = Matcher(baskets.job, meeting.sets(sets), meeting.rarity)
    if not baskets.rows:
        yield Matches(np.empty(0, np.int64), ItemLists.joined([]), sets, sought.labels)
    for piece in baskets:
        ids = piece.ids
        for held in matcher.matches(piece.lists.as_sets(meeting.items)):
            yield Matches(ids[: len(held)], held, sets, sought.labels)
            ids = ids[len(held) :]
