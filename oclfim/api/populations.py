"""From the ways to name an outcome to the transactions among which `oclfim.subgroups` searches."""

import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from oclfim.api.groups.options import GroupChoice
from oclfim.api.sources import Source
from oclfim.core.arrays import Vector
from oclfim.core.errors import InputError, UsageError
from oclfim.core.labels import label_texts
from oclfim.core.options import pick
from oclfim.core.thresholds import Threshold
from oclfim.discovery import population
from oclfim.discovery.digits import OUTCOME, Recording
from oclfim.discovery.options import OutcomeOptions, Ranking
from oclfim.discovery.population import Population
from oclfim.discovery.ranges import choose_edges
from oclfim.read import Batch, Cases, Condition, Equals, Number, Reading
from oclfim.read.facts import UNKNOWN, ColumnFact, Span
from oclfim.read.parts import RANK, own_paths
from oclfim.read.weights import aligned
from oclfim.results.origin import paths_of
from oclfim.runtime.job import Job
from oclfim.store import build_in_memory

WAYS = (
    "pass --outcome with an item such as status=error or with a numeric column, "
    '--outcome-where with a condition such as "status >= 500", or --against with another input'
)


def check_named(source: Source, wanted: OutcomeOptions) -> None:
    """Refuse what cannot work before anything is read."""
    is_store, group = source.store is not None, source.options.get("group")
    if group is not None and not is_store:
        raise UsageError("--group chooses among the groups of a --store. For an input, pass --outcome-where.")
    if not wanted.given and group is None and source.named:
        raise UsageError(f"say what to explain: {'pass --outcome with an item, or --group' if is_store else WAYS}.")
    if is_store and (wanted.outcome_where is not None or _is_array(wanted.outcome)):
        raise UsageError(
            "a store holds only items, so it has no rows for a condition or an array. "
            "Pass --outcome with one of its items, or name the table itself."
        )
    if is_store and wanted.against is not None and group is None:
        raise UsageError("with a --store, --against names groups. Pass --group for those to compare with them.")
    if wanted.against is not None and source.options.get("weights") is not None:
        raise UsageError("--weights cannot serve two inputs. Put the weights in a column, and pass --weight-column.")
    if _is_array(wanted.outcome) and source.options.get("mpi"):
        raise UsageError("ranks cannot share an array of outcomes. Save them as a column, and pass its name.")


def open_population(
    source: Source, wanted: OutcomeOptions, threshold: Threshold, job: Job, closer: contextlib.ExitStack
) -> Population:
    """Items below the threshold may be dropped."""
    if source.store is not None:
        opened = _of_store(source, wanted, job, closer)
    else:
        cutter = _Cutter(job, is_shared=any(RANK in path for path in paths_of(source.given)))
        cases = Cases(cutter.edges, pick(Ranking, source.options).category_column, cutter.spans)
        if wanted.against is not None:
            opened = _of_two_inputs(source, wanted.against, cases, cutter, job)
        else:
            opened = _of_input(source, wanted, cases, threshold, job)
        opened = dataclasses.replace(opened, cut_by_us=cutter.cut_by_us())
    source.agree(job, opened.parts[0].store)
    return opened


class _Cutter:
    """Chooses the edges of numeric columns, alike on every rank if each reads its own part."""

    def __init__(self, job: Job, is_shared: bool) -> None:
        self._ranks, self._is_shared = job.ranks, is_shared
        self._columns: list[str] = []
        self.spans: dict[str, Span] = {}  # which the reader fills in

    def edges(self, samples: Mapping[str, Vector]) -> dict[str, list[float]]:
        if self._is_shared:
            everyones = self._ranks.all(samples)
            if odd := set().union(*everyones) - set(everyones[0]).intersection(*everyones):
                raise UsageError(
                    f"column {min(odd)} has many different numbers in some parts, and few in others. "
                    f"Give it edges, as in --bins {min(odd)}=10,20."
                )
            samples = {name: np.sort(np.concatenate([own[name] for own in everyones])) for name in samples}
        self._columns = list(samples)
        return choose_edges(samples, [name for name, span in self.spans.items() if span.zone])

    def cut_by_us(self, spans: Mapping[str, Span] | None = None) -> dict[str, Span]:
        """The columns whose edges it chose, with their spans on all ranks: in the first input, or in another."""
        everyones = self._ranks.all(self.spans if spans is None else spans)
        return {
            name: functools.reduce(Span.joined, (own.get(name, Span()) for own in everyones))
            for name in self._ranks.of(0, self._columns)
        }


def _of_input(source: Source, wanted: OutcomeOptions, cases: Cases, threshold: Threshold, job: Job) -> Population:
    outcome = wanted.outcome
    if _is_array(outcome):
        name, values = getattr(outcome, "name", None), _as_floats(aligned(outcome, source.given, "outcome"))
        reading, name = source.read(job, cases=cases), "" if name is None else str(name)
        opened = _recorded(reading, _with_array(reading, values), name or "the outcome", threshold, job)
        if not name or not opened.items_of(name, label_texts(opened.parts[0].labels)):
            return opened
        job.notes.append(f"column {name} is left out, as the outcome has its name. To keep it, rename the outcome.")
        return dataclasses.replace(opened, unused=[name])
    facts: dict[str, ColumnFact]
    if wanted.outcome_where is not None:
        name, facts = wanted.outcome_where, {"truth": Condition(wanted.outcome_where)}
    else:
        # Until the input is open, nobody knows if this is a column, a value of a column, or an item of a basket.
        name, (column, equals, value) = str(outcome), str(outcome).partition("=")
        facts = {"number": Number(outcome, optional=True)}
        if equals:
            facts["truth"] = Equals(column.strip(), value.strip(), optional=True)
    reading = source.read(job, facts=facts, cases=cases)
    batches = iter(reading.batches)
    first = list(itertools.islice(batches, 1))
    reading.batches = itertools.chain(first, batches)
    if not any(job.ranks.all(bool(first and first[0].facts))):
        return population.holding(build_in_memory(reading, Threshold(), job), outcome, job)
    return _recorded(reading, (_with_fact(batch, name, reading) for batch in reading.batches), name, threshold, job)


def _recorded(reading: Reading, batches: Iterable[Batch], name: str, threshold: Threshold, job: Job) -> Population:
    recording = Recording(reading, batches, name, job)
    return population.recorded(build_in_memory(recording.reading, threshold, job), recording, name)


def _with_fact(batch: Batch, name: str, reading: Reading) -> Batch:
    if "number" in batch.facts:
        values = batch.facts["number"]
    elif "truth" in batch.facts:
        values = np.where(batch.facts["truth"] == UNKNOWN, np.nan, batch.facts["truth"].astype(np.float64))
    else:
        raise InputError(f"{reading.name}: only some of the inputs have the column of {name}. Leave the others out.")
    return dataclasses.replace(batch, facts={OUTCOME: values})


def _is_array(outcome: Any) -> bool:
    return isinstance(outcome, Iterable) and not isinstance(outcome, str | bytes)


def _as_floats(outcome: Any) -> Vector:
    """With NaN for None and for the missing values of pandas, Polars and Arrow."""
    if isinstance(outcome, Mapping | set | frozenset):
        raise UsageError("an outcome must be an item, a column, or a sequence with a value for each transaction.")
    if hasattr(outcome, "isna") and hasattr(outcome, "dtype"):  # pandas has a missing value that is no number
        outcome = outcome.to_numpy(np.float64 if outcome.dtype.kind in "biuf" else object, na_value=np.nan)
    elif hasattr(outcome, "filled"):  # a masked array
        outcome = outcome.astype(np.float64).filled(np.nan)
    values = np.asarray(outcome) if hasattr(outcome, "__array__") else np.fromiter(outcome, object)
    if values.ndim != 1:
        raise UsageError(f"the outcome must have one dimension, and not the shape {values.shape}.")
    with contextlib.suppress(TypeError, ValueError):
        if values.dtype.kind in "biufO":
            return values.astype(np.float64, copy=False)
    raise UsageError(
        "the outcome must hold numbers, or True and False, with None or NaN for no value. "
        'To ask about one value of a text column, pass a comparison such as `status == "error"`.'
    )


def _with_array(reading: Reading, values: Vector) -> Iterator[Batch]:
    """Give the n-th transaction the n-th value, as weights are given."""
    transactions = 0
    for batch in reading.batches:
        if reading.layout == "long":
            raise UsageError("the transactions of a long table have no order for an array. Pass a column's name.")
        transactions += len(batch)
        if transactions <= len(values):
            yield dataclasses.replace(batch, facts={OUTCOME: values[transactions - len(batch) : transactions]})
    if transactions != len(values):
        raise InputError(
            f"there are {len(values):,} outcomes for the {transactions:,} transactions of {reading.name}. Give one for "
            "each. Rows that are skipped or filtered out take none; to leave a row out, make its outcome NaN."
        )


def _of_two_inputs(source: Source, against: Any, cases: Cases, cutter: _Cutter, job: Job) -> Population:
    """The second is read like the first, and so has the same bins. An item that is rare in one may matter."""
    reading = source.read(job, cases=cases)
    first = build_in_memory(reading, Threshold(), job)
    spans = {name: Span(zone=span.zone) for name, span in cutter.spans.items()}
    other = Source(against, source.options).read(job, like=reading.settings, cases=cases._replace(spans=spans))
    second = build_in_memory(other, Threshold(), job)
    if len({"baskets" if own.layout == "fimi" else own.layout for own in (reading, other)}) > 1:
        raise InputError(
            f"{reading.name} reads as {reading.layout}, and {other.name} as {other.layout}, so their items differ. "
            "Compare two inputs of one kind, or pass --layout."
        )
    names = (reading.name, other.name) if reading.name != other.name else ("the first input", "the second")
    ours, theirs = cutter.cut_by_us(), cutter.cut_by_us(spans)
    apart = [name for name, span in ours.items() if _lie_apart(span, theirs[name])]
    job.notes += [
        f"column {name} is left out: its ranges in the two inputs do not overlap, so it alone tells them apart."
        for name in apart
    ]
    return dataclasses.replace(population.compared(first, second, names), unused=apart)


def _lie_apart(first: Span, second: Span) -> bool:
    return second.low <= second.high and (first.high < second.low or second.high < first.low)


def _of_store(source: Source, wanted: OutcomeOptions, job: Job, closer: contextlib.ExitStack) -> Population:
    if wanted.outcome is not None:
        return population.holding(source.saved(Threshold(), job, closer), wanted.outcome, job)
    from oclfim.api.stores import open_saved  # h5py is slow to import, and only saved stores need it

    chosen, against = pick(GroupChoice, source.options).group, GroupChoice(wanted.against).group
    first = source.saved(Threshold(), job, closer)
    own = set(_group_names(source.store, chosen, job))
    others = [name for name in _group_names(source.store, against or ["*"], job) if name not in own]
    if not others:
        raise UsageError(
            f"{first.catalog.name}: --group leaves no other group to compare with. Choose fewer, or pass --outcome."
        )
    second = open_saved(source.store, others, Threshold(), job, closer)
    return population.compared(first, second, (", ".join(chosen), ", ".join(against or ["the rest"])))


def _group_names(store: Any, patterns: Sequence[str], job: Job) -> list[str]:
    """Of the groups that the patterns choose, on any rank."""
    from oclfim.store.disk.folders import as_folders
    from oclfim.store.disk.saved import open_store

    own = own_paths(as_folders(store), job.ranks) if job.ranks.comm else []
    with open_store(as_folders(own or store)) as saved:
        saved.groups.check_named(patterns, job.ranks)
        names = [saved.groups.names[number] for number in saved.groups.matching(patterns)]
    return sorted(set().union(*job.ranks.all(names)))
