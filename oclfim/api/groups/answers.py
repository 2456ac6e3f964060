"""`mine` with a separate answer for each group, and the delivery of any such answers."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import IO, Any

from oclfim.api.collect import MinedItemsets
from oclfim.api.delivery import Findings, deliver_to
from oclfim.api.groups.grouped import Grouped, GroupsSummary
from oclfim.api.groups.opening import OpenGroups, open_groups
from oclfim.api.itemsets import Itemsets
from oclfim.api.origins import note_origin
from oclfim.api.sources import Source
from oclfim.results import ItemsetTables, Summary
from oclfim.search.groups import GroupMiner
from oclfim.write.output import Output
from oclfim.write.writer import Writer

KEPT_BYTES = 4096  # about what a group's result takes besides its arrays


def mine(source: Source, output: Output) -> Grouped[Any] | GroupsSummary:
    def found(groups: OpenGroups, is_kept: bool) -> Iterator[tuple[str, Findings[Any]]]:
        for name, miner in groups.miners():
            origin = None
            if is_kept and not miner.query.holds_subsets:
                alone = Source(source.given, {**source.options, "group": name})
                origin = note_origin(alone, miner.store.catalog, miner.min_count)
            yield name, (_BundledItemsets if isinstance(miner, GroupMiner) else MinedItemsets)(miner, origin)

    with output.open(source.paths) as file, open_groups(source) as groups:
        return deliver_each(groups, found(groups, file is None and not output.count), output, file)


def deliver_each(
    groups: OpenGroups, found: Iterable[tuple[str, Findings[Any]]], output: Output, file: IO[bytes] | None
) -> Grouped[Any] | GroupsSummary:
    """Count, collect or write the findings of each group, as `deliver` does those of one."""
    job, results, summaries = groups.job, dict[str, Any](), list[Any]()
    with contextlib.ExitStack() as closer:
        lease, writer = closer.enter_context(job.budget.lease()), None
        if file is not None:
            writer = closer.enter_context(output.writer(file, job, output.format_for(groups.store.catalog.layout)))
        for name, findings in found:
            with groups.naming(name):
                if output.count:  # written at the end, as the greatest count decides the type of their column
                    result = deliver_to(None, findings, output)
                else:
                    result = findings.collect() if writer is None else deliver_to(writer, findings, output, name)
            summaries.append(getattr(result, "summary", result))
            if output.count:
                results[name] = result
            elif writer is None:
                results[name] = result
                remedy = "raise the threshold, or write them to a file with --output"
                lease.add(KEPT_BYTES + _nbytes(result), "the results of the groups", remedy)
        if writer is not None:
            if output.count:
                writer.counts(results)
            writer.keep(groups.summary().of(summaries))
    summary = groups.summary().of(summaries)
    return summary if writer is not None and not output.count else Grouped(results, summary)


class _BundledItemsets(MinedItemsets):
    """A small group's itemsets, which are at hand already."""

    _miner: GroupMiner
    _is_written = False

    def summary(self, found: int) -> Summary:
        """Of a group that has been written, only the totals are used, and the rest would take longer than its rows."""
        if not self._is_written:
            return super().summary(found)
        catalog, min_count = self._miner.store.catalog, self._miner.min_count
        return Summary(catalog.layout, catalog.transactions, catalog.distinct, catalog.skipped, min_count, found)

    def collect(self) -> Itemsets:
        miner = self._miner
        if (tables := miner.tables()) is None:
            return super().collect()
        summary = self.summary(sum(len(counts) for _, counts in tables.values()))
        return Itemsets(tables, miner.labels, summary, miner.query.holds_subsets, self._origin)

    def stream(self, writer: Writer | None, group: str | None) -> int:
        assert writer is not None, "groups are mined on one rank"
        miner, self._is_written = self._miner, True
        return writer.itemsets(
            miner.blocks_in_bundle(), miner.answer.known.labels, miner.store.catalog.transactions, group
        )


def _nbytes(result: Any) -> int:
    if isinstance(result, ItemsetTables):
        return sum(table.nbytes + counts.nbytes for table, counts in result.tables.values())
    nbytes: int = result.block.nbytes
    return nbytes
