"""`oclfim.subgroups` and `oclfim.Subgroups`."""

import contextlib
import dataclasses
from collections.abc import Iterable
from typing import IO, Any

from oclfim.api.delivery import open_on_first_rank, saving
from oclfim.api.groups.options import GroupChoice
from oclfim.api.named_items import KnownItems
from oclfim.api.populations import check_named, open_population
from oclfim.api.public import takes
from oclfim.api.sources import Inputs, Source
from oclfim.core.errors import StoreError, UsageError
from oclfim.core.options import keywords, one_of, option, pick
from oclfim.core.records import record
from oclfim.core.thresholds import Threshold
from oclfim.discovery.conditions import conditions_of
from oclfim.discovery.options import OutcomeOptions, Ranking
from oclfim.discovery.population import Population
from oclfim.discovery.question import Question
from oclfim.discovery.search import Search
from oclfim.discovery.shortlist import shortlist
from oclfim.discovery.table import SubgroupTable
from oclfim.read import ReadOptions, ReadSettings
from oclfim.runtime.files import open_if_named
from oclfim.runtime.job import Job, Resources
from oclfim.runtime.ranks import Cluster, open_ranks
from oclfim.write.formats import TABLE_FORMATS
from oclfim.write.output import Destination

SUBGROUP_FORMATS = ("table", "html", *TABLE_FORMATS)
PAGE_EXTENSIONS = (".html", ".htm")
LEAST_SIGNIFICANT = 2  # transactions in a subgroup of the default list


@record
class SubgroupOutput(Destination):
    """Where the subgroups go."""

    format: str | None = option(
        None,
        "default: from the file's extension, else csv; with no file, a table in plain words",
        choices=SUBGROUP_FORMATS,
    )

    def __post_init__(self) -> None:
        one_of("format", self.format or "table", SUBGROUP_FORMATS)

    @property
    def for_people(self) -> str | None:
        """The format, if it is one of the two that no writer has."""
        if self.format is None and (self.path or "").lower().endswith(PAGE_EXTENSIONS):
            return "html"
        return self.format if self.format in ("table", "html") else None

    def open(self, inputs: Iterable[str] = ()) -> contextlib.AbstractContextManager[IO[bytes] | None]:
        if self.for_people:
            return open_if_named(self.output, inputs)
        if self.named_format in ("fimi", "spmf"):
            raise UsageError(f"{self.path}: this format has no place for a subgroup's measures. Name it .csv.")
        return super().open(inputs)

    def write(self, file: IO[bytes], table: SubgroupTable, job: Job) -> None:
        if self.for_people == "html":
            from oclfim.reporting.subgroups import page

            file.write(page(table))
        elif self.for_people:
            file.write(f"{table}\n".encode())
        else:
            with self.writer(file, job) as writer:
                writer.table(table.columns(0), [table.columns()], table.labels)


class Subgroups(SubgroupTable):
    """Subgroups, best first. Printing gives a table in plain words, and each row is a `Subgroup`."""

    def save(self, path: Any, format: str | None = None, **resources: Any) -> None:
        """Write a file. Its format follows its extension, which may be .html, and is otherwise CSV."""
        with saving(output := SubgroupOutput(path, format), resources) as (file, job):
            output.write(file, self, job)


@keywords
class SubgroupsKeywords(
    OutcomeOptions, GroupChoice, Ranking, Threshold, SubgroupOutput, ReadOptions, Resources, Cluster, Inputs
): ...


@takes(SubgroupsKeywords)
def subgroups(source: Any = None, **options: Any) -> Subgroups:
    """Find the combinations of items in `source`, or in the saved `store`, that go with an outcome.

    The outcome is an item, a numeric column, an array with a value for each transaction, a SQL condition, or being in
    `source` and not in `against`. Returns the subgroups, best first. With `output`, it also writes them there.

    >>> rows = [["ios", "v4", "crash"]] * 30 + [["ios", "v3"], ["web", "v4"], ["web", "v3"]] * 30
    >>> [(found.items, found.count, found.rate) for found in subgroups(rows, outcome="crash")]
    [(('ios', 'v4'), 30, 1.0)]
    """
    named, wanted, ranking = Source(source, options), pick(OutcomeOptions, options), pick(Ranking, options)
    threshold, output = pick(Threshold, options), pick(SubgroupOutput, options)
    check_named(named, wanted)
    if ranking.direction is None and wanted.outcome is None and wanted.outcome_where is None:
        ranking = dataclasses.replace(ranking, direction="both")
    least = threshold if threshold.given or ranking.unfiltered else Threshold(min_count=LEAST_SIGNIFICANT)
    with (
        open_ranks(pick(Cluster, options)) as ranks,
        open_on_first_rank(output, named.paths, ranks) as file,
        named.job(ranks) as job,
        contextlib.ExitStack() as closer,
    ):
        population = open_population(named, wanted, least, job, closer)
        min_count = _min_count(population, threshold, least, job)
        conditions = conditions_of(population, min_count)
        if ranking.exclude:
            known = KnownItems(lambda: conditions.labels, population.parts[0].store.catalog.settings or ReadSettings())
            conditions = conditions.without(known.resolved(ranking, job.notes).exclude)
        question = Question(job, population, conditions, ranking, min_count)
        result = Subgroups.of(
            question, Search(question, ranking.best).run() if ranking.unfiltered else shortlist(question)
        )
        if file is not None:
            output.write(file, result, job)
        return result


def _min_count(population: Population, given: Threshold, least: Threshold, job: Job) -> int:
    """A saved store may have dropped its rare items, and then describes only subgroups that are not as rare."""
    min_count = least.count_for(population.transactions)
    floor = max(part.store.catalog.floor for part in population.parts)
    if min_count < floor:
        dropped = f"{population.name}: this store dropped the items with a count below {floor:,}"
        if given.given:
            raise StoreError(f"{dropped}. Pass --min-count {floor} or more, or build it again with a lower threshold.")
        job.notes.append(f"{dropped}, so no smaller subgroup is sought.")
    return max(min_count, floor)
