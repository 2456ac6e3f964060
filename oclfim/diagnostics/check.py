"""Small jobs with known answers, which between them run every kernel."""

import collections
import dataclasses
import functools
import io
import itertools
import json
import random
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oclfim.api.matching import match
from oclfim.api.mining import mine
from oclfim.api.rules import rules
from oclfim.api.saving import load
from oclfim.api.subgroups import subgroups
from oclfim.core.tuning import MAX_CHUNK_WIDTH, Tuning

Answer = dict[Any, int]
Options = Mapping[str, Any]


@dataclass(frozen=True)
class Data:
    """Transactions, and their frequent itemsets by brute force."""

    transactions: list[list[str]]
    min_count: int
    weights: list[int] | None = None

    @property
    def options(self) -> Options:
        return {"min_count": self.min_count} | ({"weights": self.weights} if self.weights else {})

    @functools.cached_property
    def frequent(self) -> Answer:
        distinct, counts = collections.Counter[frozenset[str]](), collections.Counter[frozenset[str]]()
        for transaction, weight in zip(self.transactions, self.weights or itertools.repeat(1), strict=False):
            distinct[frozenset(transaction)] += weight
        for items, weight in distinct.items():
            counts.update(dict.fromkeys(_subsets(items, len(items)), weight))
        return {itemset: count for itemset, count in counts.items() if count >= self.min_count}

    def answer(self, target: str) -> Answer:
        covered = {
            itemset - {item}
            for itemset, count in self.frequent.items()
            for item in itemset
            if target == "maximal" or (target == "closed" and self.frequent.get(itemset - {item}) == count)
        }
        if target == "generators":
            counts: Answer = self.frequent | {frozenset(): sum(self.weights or [len(self.transactions)])}
            covered = {items for items in self.frequent for item in items if counts[items - {item}] == counts[items]}
        return {itemset: count for itemset, count in self.frequent.items() if itemset not in covered}

    def rules(self, longest_consequent: int, drop_redundant: bool = False) -> Answer:
        """Those with a confidence of a half or more."""
        return {
            (itemset - right, right): count
            for itemset, count in self.frequent.items()
            for right in _subsets(itemset, min(longest_consequent, len(itemset) - 1))
            if 2 * count >= self.frequent[itemset - right]
            and not (drop_redundant and self._redundant(itemset - right, right))
        }

    def _redundant(self, left: frozenset[str], right: frozenset[str]) -> bool:
        counts = self.frequent
        parts = _subsets(left, len(left) - 1)
        return any(counts[part | right] * counts[left] >= counts[left | right] * counts[part] for part in parts)


@dataclass(frozen=True)
class Check:
    name: str
    agrees: Callable[[Data, Options], bool]
    data: Data
    options: Options = dataclasses.field(default_factory=dict)
    tuning: Options = dataclasses.field(default_factory=dict)

    def problem(self, device: int, tuning: Tuning) -> str:
        """Empty if the device gives the known answer."""
        how = {"devices": device, "progress": False, "tuning": dataclasses.replace(tuning, **self.tuning)}
        try:
            return "" if self.agrees(self.data, {**self.data.options, **self.options, **how}) else "wrong answer"
        except Exception as error:  # a wrong result can break the host in any way
            return f"{type(error).__name__}: {error}"


def first_use_checks() -> list[Check]:
    """The whole pipeline, from text to text. The first fills a chunk, so that kernels loop as long as they ever do."""
    plain = _samples()[0]
    repeats = MAX_CHUNK_WIDTH // len(plain.transactions) + 20
    large = Data(plain.transactions * repeats, plain.min_count * repeats)
    return [Check("two full queues", _from_file, large, {"method": "deep"}), *checks()[:4]]


def checks() -> list[Check]:
    plain, small, weighted, dense, long, broad = _samples()
    squeezed = Data(dense.transactions, 170, [(1, 2, 5)[number % 3] for number in range(len(dense.transactions))])
    deep, levels = {"method": "deep"}, {"method": "levelwise"}
    return [
        Check("reading and writing text", _from_file, plain, levels, {"pairs": "product", "chunk_width": 128}),
        Check(
            "pairs by tally, then TID lists", _listed, plain, {"method": "tid"}, {"pairs": "tally", "maker": "parts"}
        ),
        Check("deep, gathered by walking", _listed, plain, deep, {"pairs": "walk", "gather": "walk"}),
        Check("deep, in short launches", _counted, plain, deep, {"gather": "squeeze", "launch_work": 50}),
        Check("deep, gathered late", _listed, plain, deep | {"target": "closed"}, {"gather": "late"}),
        Check("deep, on dense data", _counted, dense, deep),
        Check("deep, on long rows", _counted, long, deep),
        Check("deep, with many columns", _listed, broad, deep | {"target": "closed"}),
        Check("closed itemsets", _listed, dense, deep | {"target": "closed"}),
        Check("maximal itemsets", _listed, dense, deep | {"target": "maximal"}),
        Check("weights, level by level", _listed, weighted, levels, {"pairs": "tally"}),
        Check("weights, on TID lists", _listed, weighted, {"method": "tid"}, {"pairs": "walk"}),
        Check("weights, deep", _listed, weighted, deep, {"pairs": "product"}),
        Check("weights, squeezed", _counted, squeezed, deep),
        Check("generators, depth first", _listed, dense, deep | {"target": "generators"}),
        Check("merged transactions", _counted, long, deep, {"merge": "always"}),
        Check("merged lists", _listed, plain, levels, {"merge": "always", "merge_by": "lists"}),
        Check("repeated lines", _from_file, long, levels, {"merge": "always"}),
        Check("items that are twins", _twins, Data([[str(item) for item in range(200)]] * 2 + [["rare"]], 2)),
        Check("rules", _rules, small, {"max_consequent": 9}),
        Check("rules that are not redundant", _rules, small, {"max_consequent": 9, "drop_redundant": True}),
        Check("rules with weights and one consequent", _rules, weighted, {"max_consequent": 1}),
        Check("rules as JSON, with their measures", _rules_as_json, small),
        Check("recommendations", _recommended, small),
        Check("subgroups with a high rate", functools.partial(_subgroups, 1), small),
        Check("subgroups with a high mean", functools.partial(_subgroups, 2.5), small),
        Check("matches", _matched, small),
        Check("itemsets as Parquet", functools.partial(_saved, "x.parquet"), small),
        Check(
            "itemsets as Zstandard",
            functools.partial(_saved, "x.fimi.zst"),
            Data([dense.transactions[0][:9]] * 2, 2),
            deep,
            {"block_bytes": 4096},
        ),
    ]


def _samples() -> tuple[Data, ...]:
    rng = random.Random(1)
    # Words and numbers; common enough to be bitmaps, and rare enough to be TID lists.
    common, rare = ["7", "tea", "a-label-of-many-bytes", "12", "300"], [str(item) for item in range(1000, 1012)]
    plain = [[*rng.sample(common, rng.randint(1, 3)), rng.choice(rare)] for _ in range(150)]
    plain += [[*rare[:2], "jam", "7"]] * 5
    few = plain[-40:]
    weights = rng.choices([1, 1 << 33], k=len(few))
    # Few transactions tell the itemsets of one prefix apart, so the deep search squeezes its rows.
    items = [str(item) for item in range(12)]
    dense = [items] * 70 + [rng.sample(items, 5) for _ in range(40)]
    long = [items[:3]] * 1024 + [rng.sample(items[:3], 2) for _ in range(30)]
    # The commonest item has so many guards that a GPU's whole team picks its columns.
    broad = [["7", str(item), str(item + 1)] for item in range(100, 150)]
    return Data(plain, 4), Data(few, 4), Data(few, 2 << 33, weights), Data(dense, 73), Data(long, 2), Data(broad, 1)


def _subsets(items: frozenset[str], longest: int) -> Iterator[frozenset[str]]:
    return (frozenset(some) for size in range(1, longest + 1) for some in itertools.combinations(items, size))


def _same(found: Iterable[tuple[Any, int]], known: Answer) -> bool:
    return collections.Counter(found) == collections.Counter(known.items())


def _lines(write: Callable[..., object]) -> list[tuple[str, int]]:
    """The items and the count on each line of the fimi format."""
    text = io.BytesIO()
    write(output=text, format="fimi")
    lines = [line.partition(" (") for line in text.getvalue().decode().splitlines()]
    counts = [rest.rstrip(")").partition(",")[0] for *_, rest in lines]
    return [(line[0], int(count) if count.isdecimal() else -1) for line, count in zip(lines, counts, strict=True)]


def _listed(data: Data, options: Options) -> bool:
    found: Any = mine(data.transactions, **options)
    return _same(((frozenset(items), count) for items, count in found), data.answer(options.get("target", "all")))


def _counted(data: Data, options: Options) -> bool:
    return dict(mine(data.transactions, count=True, **options)) == collections.Counter(map(len, data.frequent))


def _from_file(data: Data, options: Options) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "check.dat")
        path.write_text("".join(" ".join(transaction) + " none\n" for transaction in data.transactions))
        lines = _lines(functools.partial(mine, path, missing=["none"], **options))
    return _same(((frozenset(items.split()), count) for items, count in lines), data.frequent)


def _rules(data: Data, options: Options) -> bool:
    run = functools.partial(rules, data.transactions, min_confidence=0.5, **options)
    known = data.rules(options["max_consequent"], options.get("drop_redundant", False))
    found = ((tuple(frozenset(side.split()) for side in rule.split("->")), count) for rule, count in _lines(run))
    return _same(found, known) and sum(dict(run(count=True)).values()) == len(known)


def _rules_as_json(data: Data, options: Options) -> bool:
    text = io.BytesIO()
    rules(data.transactions, output=text, format="jsonl", min_confidence=0.5, max_consequent=1, **options)
    found = (
        ((frozenset(rule["antecedent"]), frozenset(rule["consequent"]), rule["confidence"]), rule["count"])
        for rule in map(json.loads, text.getvalue().splitlines())
    )
    return _same(found, {(*rule, count / data.frequent[rule[0]]): count for rule, count in data.rules(1).items()})


def _recommended(data: Data, options: Options) -> bool:
    baskets, resources = data.transactions[:20], _resources(options)
    found: Any = rules(data.transactions, min_confidence=0.5, max_consequent=1, **options)
    known = [{item for left, [item] in data.rules(1) if left <= set(basket)} - set(basket) for basket in baskets]
    return [{item for item, *_ in suggestions} for suggestions in found.recommend(baskets, 9, **resources)] == known


def _matched(data: Data, options: Options) -> bool:
    baskets, resources = data.transactions[:20], _resources(options)
    found: Any = match(baskets, list(map(sorted, data.frequent)), **resources)
    rows = found.to_arrow().to_pydict()
    known = {
        (number, items): 1 for number, basket in enumerate(baskets) for items in data.frequent if items <= set(basket)
    }
    return _same(
        (((number, frozenset(items)), 1) for number, items in zip(rows["id"], rows["items"], strict=True)), known
    )


def _saved(name: str, data: Data, options: Options) -> bool:
    """The formats that kernels encode are read back by libraries."""
    with tempfile.TemporaryDirectory() as folder:
        mine(data.transactions, output=Path(folder, name), **options)
        found: Any = load(Path(folder, name), transactions=len(data.transactions))
    return _same(((frozenset(map(str, items)), count) for items, count in found), data.frequent)


def _twins(data: Data, options: Options) -> bool:
    """Too many subsets for brute force, and one closed itemset."""
    found: Any = mine(data.transactions, target="closed", **options)
    return [(set(items), count) for items, count in found] == [(set(data.transactions[0]), 2)]


def _subgroups(high: float, _: Data, options: Options) -> bool:
    rows = [["a", "b"]] * 60 + [["c", "d"]] * 60 + [["a", "c"], ["b", "d"], ["a", "d"], ["b", "c"]] * 100
    found: Any = subgroups(rows, outcome=[high] * 120 + [0] * 400, **_resources(options))
    return [(each.items, each.count, each.level) for each in found] == [(("a", "b"), 60, high), (("c", "d"), 60, high)]


def _resources(options: Options) -> dict[str, Any]:
    return {name: options[name] for name in ("devices", "progress", "tuning")}
