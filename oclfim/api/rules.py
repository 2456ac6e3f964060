"""`oclfim.rules`."""

import collections
import contextlib
import dataclasses
import time
from collections.abc import Callable, Iterator
from typing import Any

from oclfim.api.delivery import deliver, open_on_first_rank
from oclfim.api.groups.options import Grouping, by_group
from oclfim.api.mined import splitter_of
from oclfim.api.named_items import KnownItems
from oclfim.api.public import delivers
from oclfim.api.rule_sets import Rules
from oclfim.api.sources import Inputs, Source, summarise
from oclfim.association import RuleOptions, RuleSummary, sourcing
from oclfim.association.block import RuleBlock
from oclfim.association.choose import Chooser
from oclfim.association.pruning import pruned_chooser
from oclfim.association.splitter import NOTHING, WHOLE, Share
from oclfim.core.errors import UsageError
from oclfim.core.options import keywords, option, pick
from oclfim.core.records import record
from oclfim.core.sizes import format_size
from oclfim.core.thresholds import Threshold
from oclfim.read import ReadOptions
from oclfim.results import Summary
from oclfim.results.origin import paths_of
from oclfim.runtime.job import Resources
from oclfim.runtime.ranks import Cluster, Ranks, open_ranks
from oclfim.search import Miner, Query
from oclfim.write.output import Output
from oclfim.write.room import free_bytes
from oclfim.write.writer import Writer

LEAST_LINE = 20  # bytes: `1 -> 2 (2, 1.0000)`
PACKING = 10  # times fewer, in a compressed file


@record
class ItemsetsOptions:
    """Rules from itemsets that were mined before."""

    itemsets: Any = option(None, "make the rules from these saved itemsets", metavar="FILE")
    transactions: int | None = option(None, "how many they were counted in, if the file does not say", metavar="N")


@keywords
class RulesKeywords(
    Threshold, RuleOptions, Query, ItemsetsOptions, Output, Grouping, ReadOptions, Resources, Cluster, Inputs
): ...


@delivers(RulesKeywords, Rules, RuleSummary)
def rules(source: Any = None, **options: Any) -> Any:
    """Find the association rules of `source`, of the saved `store`, or of `itemsets` that were mined before.

    The keywords are the options of `oclfim rules`. `itemsets` is an `Itemsets`, or the path of saved ones; a
    `source` or a `store` beside it names the transactions that they were mined from, for the subsets that they lack.

    Returns the rules. With `count=True` it returns only how many there are of each length. With `output`,
    a path or a binary file, it streams them there and returns the summary. With `group_by` or `each_group`, the
    rules or their numbers come as a `Grouped`.

    >>> [rule[:3] for rule in rules([["tea", "jam"], ["tea"]], min_count=1, min_confidence=1)]
    [(('jam',), ('tea',), 1)]
    """
    if options.get("itemsets") is None and _names_saved_itemsets(source, options):
        source, options = None, options | {"itemsets": paths_of(source)[0]}
    named, wanted, output = Source(source, options), pick(RuleOptions, options), pick(Output, options)
    output = dataclasses.replace(output, sort=output.sort or wanted.by is not None)
    if by_group(options):
        from oclfim.api.groups import rule_answers  # a job without groups does not pay for this import

        return rule_answers.rules(named, wanted, output)
    with (
        open_ranks(pick(Cluster, options)) as ranks,
        open_on_first_rank(output, named.paths, ranks) as file,
        _open_rules(named, wanted, ranks) as found,
    ):
        return deliver(found, output, file)


class FoundRules:
    """A chooser's rules, as `Findings`. `mined` gives the summary of the itemsets that they come from."""

    def __init__(self, chooser: Chooser, mined: Callable[[], Summary]) -> None:
        self.job, self.chooser, self._mined = chooser.job, chooser, mined

    def count(self) -> dict[int, int]:
        return self.chooser.count()

    def collect(self) -> Rules:
        plan = self.chooser.plan
        return Rules(self.chooser.collect(), plan.labels, plan.options.measures, self.summary(0))

    def stream(self, writer: Writer | None, group: str | None) -> int:
        room, is_compressed = self.job.ranks.of(
            0, (free_bytes(writer.file), writer.is_compressed) if writer else (None, False)
        )
        if room is not None:
            most = room // LEAST_LINE * (PACKING if is_compressed else 1)
            self.chooser.refuse_more_than(most, f", too many for the {format_size(room)} that the disk has left")
        if writer is None:
            collections.deque(self.chooser.splits(share=NOTHING), maxlen=0)
            return 0
        return self._write(writer, group, WHOLE)

    def stream_share(self, writer: Writer) -> int:
        return self._write(writer, None, Share(self.job.ranks.own, self.job.ranks.size))

    def _write(self, writer: Writer, group: str | None, share: Share) -> int:
        chooser, plan = self.chooser, self.chooser.plan
        parts = self._by_lift(chooser.blocks(share), writer) if writer.is_for_people else chooser.splits(share=share)
        writer.keep(self.summary(0))
        return writer.rules(parts, plan.labels, plan.options.measures, plan.transactions, chooser.tests, group)

    def _by_lift(self, blocks: Iterator[RuleBlock], writer: Writer) -> Iterator[RuleBlock]:
        """Unlike `collect`, this stops at the writer's last row, and gives up the order if memory is short."""
        held, rows, nbytes, room = [], 0, 0, self.job.budget.spare // 2  # sorting takes three times as much
        with self.job.budget.lease() as lease:
            for block in blocks:
                held.append(block)
                rows, nbytes = rows + len(block), nbytes + block.nbytes
                writer.check_rows(rows)
                if nbytes > room or not lease.try_hold(2 * nbytes):
                    self.job.notes.append("the rules are too many to sort within --memory, so they come in no order.")
                    break
            else:
                if held:
                    with self.job.monitor.phase("sort"):
                        held = [RuleBlock.joined(held)]
                        held = [held.pop().sorted("lift")]
            yield from (held.pop() for _ in range(len(held)))
        yield from blocks

    def summary(self, found: int) -> RuleSummary:
        chooser, monitor = self.chooser, self.job.monitor
        mined = RuleSummary(**vars(self._mined()), rules=found, tests=chooser.tests)
        seconds, profile = time.perf_counter() - monitor.started, monitor.profile
        return dataclasses.replace(mined, itemsets=chooser.itemsets, seconds=seconds, profile=profile)


@contextlib.contextmanager
def _open_rules(source: Source, wanted: RuleOptions, ranks: Ranks) -> Iterator[FoundRules]:
    """The rules of the source's transactions, or of the itemsets that its keywords name."""
    if source.options.get("itemsets") is None:
        with source.miner(ranks) as miner:
            yield rules_of(miner, wanted, may_prune=True)
    elif ranks.comm:
        raise UsageError("--mpi shares the mining, and these itemsets are already mined. Leave it out.")
    else:
        with splitter_of(source, wanted) as (splitter, summary):
            yield FoundRules(
                Chooser(splitter), lambda: dataclasses.replace(summary, notes=tuple(splitter.itemsets.job.notes))
            )


def rules_of(miner: Miner, wanted: RuleOptions, may_prune: bool = False) -> FoundRules:
    """Their items are places in the miner's labels, unless the search `may_prune` some of those."""
    job, catalog = miner.job, miner.store.catalog
    wanted = KnownItems.of(catalog, miner.min_count).resolved(wanted, job.notes)
    pruned = pruned_chooser(miner, wanted) if may_prune else None
    chooser = pruned or Chooser(sourcing.from_search(miner, wanted), catalog.longest)
    return FoundRules(chooser, lambda: summarise(job, miner.store, miner.min_count, 0))


def _names_saved_itemsets(source: Any, options: dict[str, Any]) -> bool:
    """Transactions need a threshold, so one file without any may be saved itemsets."""
    if pick(Threshold, options).given or "top_k" in options or len(paths := paths_of(source)) != 1:
        return False
    from oclfim.write.loading import saved_kind

    return saved_kind(paths[0]) == "itemsets"
