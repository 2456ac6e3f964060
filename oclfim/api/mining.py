"""`oclfim.mine`."""

from typing import Any

from oclfim.api.collect import MinedItemsets
from oclfim.api.delivery import deliver, open_on_first_rank
from oclfim.api.groups.options import Grouping, by_group
from oclfim.api.itemsets import Itemsets
from oclfim.api.origins import note_origin
from oclfim.api.public import delivers
from oclfim.api.sources import Inputs, Source, summarise
from oclfim.core.errors import UsageError
from oclfim.core.options import keywords, pick
from oclfim.core.thresholds import Threshold
from oclfim.read import ReadOptions
from oclfim.results import Summary
from oclfim.runtime.job import Resources
from oclfim.runtime.ranks import Cluster, open_ranks
from oclfim.search import Query
from oclfim.write.output import ResumableOutput


@keywords
class MineKeywords(Threshold, Query, ResumableOutput, Grouping, ReadOptions, Resources, Cluster, Inputs): ...


@delivers(MineKeywords, Itemsets, Summary)
def mine(source: Any = None, **options: Any) -> Any:
    """Find the frequent itemsets of `source`, or of the saved `store`.

    `source` is a path, several paths, or transactions held in Python. The keywords are the options of
    `oclfim mine`, and one of `min_support`, `min_count` and `top_k` is needed.

    Returns the itemsets. With `count=True` it returns only how many there are of each length. With `output`,
    a path or a binary file, it streams them there and returns the summary. With `group_by` or `each_group`, the
    itemsets or their numbers come as a `Grouped`.

    >>> list(mine([["tea", "jam"], ["tea"], ["oat"]], min_count=2))
    [(('tea',), 2)]
    """
    named, output = Source(source, options), pick(ResumableOutput, options)
    if by_group(options):
        from oclfim.api.groups import answers  # a job without groups does not pay for this import

        return answers.mine(named, output)
    if output.checkpoint is not None:
        return _with_checkpoints(named, output)
    with (
        open_ranks(pick(Cluster, options)) as ranks,
        open_on_first_rank(output, named.paths, ranks) as file,
        named.miner(ranks) as miner,
    ):
        is_kept = (
            not output.count
            and not output.is_in_parts
            and (ranks.of(0, file is None) or output.named_format in ("parquet", "xlsx"))
        )
        lacks_subsets = is_kept and not miner.query.holds_subsets
        origin = note_origin(named, miner.store.catalog, miner.min_count) if lacks_subsets else None
        return deliver(MinedItemsets(miner, origin), output, file)


def _with_checkpoints(source: Source, output: ResumableOutput) -> Summary:
    from oclfim.write.checkpoint import check_resumable, write_resumably  # slow to import, and seldom needed

    if pick(Cluster, source.options).mpi or output.is_in_parts:
        raise UsageError("a run with --mpi cannot be resumed. Leave --checkpoint out, or run on one machine.")
    check_resumable(output, source.paths)
    with source.miner() as miner:
        written = write_resumably(miner, source.paths, output, source.read_keywords if source.is_in_files else None)
        return summarise(miner.job, miner.store, miner.min_count, written)
