"""`oclfim.mine`."""

import collections
import contextlib
import os
from collections.abc import Iterator, Mapping
from typing import IO, Any, Literal, overload

from oclfim.api.collect import as_itemsets, collect, holds_subsets
from oclfim.api.origins import note_origin
from oclfim.api.sources import open_source, summarise
from oclfim.core.errors import UsageError
from oclfim.core.options import pick, refuse_unknown
from oclfim.core.thresholds import Threshold
from oclfim.read import ReadOptions
from oclfim.read.parts import every_part
from oclfim.results import Counts, Itemsets, Summary
from oclfim.results.origin import Origin, paths_of
from oclfim.runtime.files import refuse_overwriting, remove_partial_files
from oclfim.runtime.job import Resources
from oclfim.runtime.ranks import ALONE, Cluster, Ranks, open_ranks
from oclfim.search import Miner, Query, miner_for
from oclfim.write.output import ResumableOutput, write_counts, write_itemsets

MINE_OPTIONS = (Threshold, Query, ResumableOutput, ReadOptions, Resources, Cluster)
Target = str | os.PathLike[str] | IO[bytes]


@overload
def mine(source: Any = None, *, count: Literal[True], **options: Any) -> Counts: ...
@overload
def mine(source: Any = None, *, output: Target, **options: Any) -> Summary: ...
@overload
def mine(source: Any = None, **options: Any) -> Itemsets: ...
def mine(source: Any = None, *, store: Any = None, **options: Any) -> Itemsets | Counts | Summary:
    """Find the frequent itemsets of `source`, or of the saved `store`.

    `source` is a path, several paths, or transactions held in Python. The keywords are the options of
    `oclfim mine`, and one of `min_support`, `min_count` and `top_k` is needed.

    Returns the itemsets. With `count=True` it returns only how many there are of each length. With `output`,
    a path or a binary file, it streams them there and returns the summary.

    >>> list(mine([["tea", "jam"], ["tea"], ["oat"]], min_count=2))
    [(('tea',), 2)]
    """
    refuse_unknown(options, *MINE_OPTIONS)
    output = pick(ResumableOutput, options)
    if output.checkpoint is not None:
        return _with_checkpoints(source, store, output, options)
    with open_ranks(pick(Cluster, options)) as ranks:
        inputs = every_part([*paths_of(source), *paths_of(options.get("weights"))], ranks)
        with _open_output(output, inputs, ranks) as file, open_miner(source, store, options, ranks) as miner:
            collects = ranks.of(0, file is None)
            origin = None
            to_keep = not output.count and (collects or output.named_format == "parquet")
            if to_keep and not holds_subsets(miner.query):
                origin = note_origin(source, store, options, miner.store.catalog, miner.min_count)
            return _deliver(miner, origin, file, output, collects)


@contextlib.contextmanager
def open_miner(source: Any, store: Any, options: Mapping[str, Any], ranks: Ranks = ALONE) -> Iterator[Miner]:
    threshold, query = pick(Threshold, options), pick(Query, options)
    if not threshold.given and (query.top_k is None or query.target == "maximal"):
        raise UsageError("say how frequent an itemset must be: pass --min-support, such as 1%, or --min-count.")
    with open_source(source, store, threshold, options, ranks) as (job, opened):
        yield miner_for(job, opened, query, threshold.count_for(opened.catalog.transactions))


@contextlib.contextmanager
def _open_output(output: ResumableOutput, inputs: list[str], ranks: Ranks) -> Iterator[IO[bytes] | None]:
    if ranks.leads:
        with output.open(inputs) as file:
            yield file
        return
    try:
        yield None
    except BaseException:  # the first rank is about to be killed, and cannot tidy up
        remove_partial_files(output.output)
        raise


def _with_checkpoints(source: Any, store: Any, output: ResumableOutput, options: Mapping[str, Any]) -> Summary:
    from oclfim.write.checkpoint import check_resumable, write_resumably  # slow to import, and seldom needed

    if pick(Cluster, options).mpi:
        raise UsageError("a run with --mpi cannot be resumed. Leave --checkpoint out, or run on one machine.")
    check_resumable(output, source)
    refuse_overwriting(output.output, paths_of(options.get("weights")))
    with open_miner(source, store, options) as miner:
        return summarise(miner.job, miner.store, miner.min_count, write_resumably(miner, source, output))


def _deliver(
    miner: Miner, origin: Origin | None, file: IO[bytes] | None, output: ResumableOutput, collects: bool
) -> Itemsets | Counts | Summary:
    """Only the first rank has a file. The others take part in the same search."""
    if output.count:
        by_length = miner.count()
        counts = Counts(by_length, summarise(miner.job, miner.store, miner.min_count, sum(by_length.values())))
        if file is not None:
            write_counts(file, counts)
        return counts
    if collects:
        return collect(miner, origin)
    if output.sort:
        itemsets = collect(miner, origin)
        blocks = (block for block in itemsets.blocks())
    else:
        itemsets, blocks = as_itemsets(miner, {}, miner.labels, origin), miner.blocks()
    found = 0
    with contextlib.closing(blocks):
        if file is None:
            collections.deque(blocks, maxlen=0)
        else:
            found = write_itemsets(file, blocks, itemsets, output.format_for(itemsets.summary.layout), miner.job)
    return summarise(miner.job, miner.store, miner.min_count, miner.job.ranks.of(0, found))
