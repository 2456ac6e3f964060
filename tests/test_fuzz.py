"""Damaged files of every kind that oclfim parses give a result or an `oclfim.Error`, soon and in little memory.

`--thorough` adds many more seeds.
"""

import contextlib
import gzip
import json
import random
import resource
import signal

import h5py
import numpy as np
import pyarrow.parquet as pq
import pytest

import oclfim
from oclfim import cli
from oclfim.core.tuning import Tuning
from oclfim.store.disk.shard import table_hash
from tests.harness import built, shards_in
from tests.read.test_tables import ARFF, BASKETS, SAMPLES, as_csv, as_parquet, as_xlsx, reading, stream

SEEDS = pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.thorough) for seed in range(1, 40))])
CASES = 25  # for each seed
MOST_SECONDS, MOST_KIB = 20, 512 << 10  # of processor time, and of growth, for one case
MARKS = [bytes([mark]) for mark in b"\0\t\n\r \"',;|{}[]():#%@=\\?-.0e\xff"]
WORDS = [
    *("\r\n", '""', "\ufeff", "²", "٣", "\u2028", "\x85", "null", "true", "nan", "inf", "-1", "1e999", "\\ud800"),
    *("@data", "@ITEM=", "sep=", "Total", " #SUP: ", "[[", '{"'),
]
TOKENS = [*MARKS, *map(str.encode, WORDS), b"9" * 20, b"9" * 5000, b"[" * 3000, b" " * 3000, b"'" * 999]
VALUES = [None, True, -1, 0, 1, 2.5, 1 << 40, 1 << 70, "", "x", [], [1], ["x"], [[1, 2, 3]], {}, {"x": 1}]


def mutated(data, rng):
    for _ in range(rng.choice([1, 1, 2, 5])):
        start = rng.randint(0, rng.choice([len(data), min(len(data), 40)]))
        end = start + rng.choice([0, 0, 1, 1, 1, 3, 30, len(data)])
        other = rng.randint(0, len(data))
        new = rng.choice(
            [rng.choice(TOKENS)] * 4 + [b"", rng.randbytes(1), data[other : other + 20] * rng.randint(1, 4)]
        )
        data = data[:start] + new + data[end:]
    return data


def flipped(data, rng):
    """Of the same length, so that a binary format's offsets still hold."""
    data = bytearray(data)
    for at in rng.sample([at for at, byte in enumerate(data) if byte], rng.choice([1, 1, 3])):
        data[at] = rng.choice([0, 255, data[at] ^ 1 << rng.randrange(8)])
    return bytes(data)


def mutated_json(value, rng):
    """One part of it, at any depth, dropped or replaced."""
    if not isinstance(value, dict | list) or not value or rng.random() < 0.05:
        return rng.choice(VALUES)
    value, key = value.copy(), rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = mutated_json(value[key], rng)
    if rng.random() < 0.15:
        del value[key]
    return value


@contextlib.contextmanager
def capped(case):
    """Fail the test, and show the case, if the block takes too much time or memory, or raises."""
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    handler = signal.signal(signal.SIGVTALRM, lambda *_: pytest.fail(f"this takes too long: {case!r:.2000}"))
    signal.setitimer(signal.ITIMER_VIRTUAL, MOST_SECONDS)
    try:
        yield
    except Exception as error:
        error.add_note(f"from {case!r:.2000}")
        raise
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, handler)
        assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < MOST_KIB, case


def outcome(case, function, *arguments, **options):
    """The function's result, or None for a refusal."""
    with capped(case), contextlib.suppress(oclfim.Error):
        return function(*arguments, **options)


FEW = BASKETS[:8]
TEXTS = {name: (as_csv(rows[:12]), options) for name, (rows, options, *_) in SAMPLES.items()} | {
    "fimi": ("1 2 3\n2 30\n\n4000000000 1\n" * 2, {}),
    "words": ("tea jam\ncrème tea\noat\n" * 2, {}),
    "spmf": ("@CONVERTED_FROM_TEXT\n@ITEM=1=tea\n@ITEM=2=whole milk\n1 2\n# note\n2 3\n", {}),
    "arff": (ARFF + "t,'a, b'\n% no row\n?, 'it\\'s'\n" * 3, {}),
    "sparse arff": (ARFF + "{0 t, 1 'a, b'}\n{1 \"it's\"}\n{}\n" * 3, {}),
    "json lists": ("\n".join(map(json.dumps, FEW)), {}),
    "json objects": ("\n".join(json.dumps({"id": n, "items": basket}) for n, basket in enumerate(FEW)), {}),
    "json document": (json.dumps([{"tea": n % 2, "jam": n > 2} for n in range(6)], indent=1), {}),
    "bins": ("age,sex\n" + "".join(f"{n * 7.5},m\n" for n in range(9)), {"bins": "age=3"}),
    "where": (
        "id,item,n,day\n1,tea,2,2027-01-02\n2,jam,-1,2027-03-04 08:00\n",
        {"id_column": 1, "item_column": 2, "where": "n > 0 OR day > '2027-02-01'"},
    ),
    "printed lists": ("".join(f"{basket}\n" for basket in FEW), {}),
    "nested": ('{"a": {"b": 1}, "tags": ["x"], "c": [{"d": 2}]}\n{"a": null, "e": true}\n', {"layout": "categorical"}),
    "packed": ("id,items,n\n1,tea|jam,2\n2,tea,1\n", {"item_column": 2, "item_separator": "|", "weight_column": 3}),
}
BINARIES = {
    "gzip": gzip.compress(b"tea jam\ntea\n" * 9, mtime=0),
    "xlsx": as_xlsx(FEW),
    "parquet": as_parquet({"id": range(len(FEW)), "items": FEW}),
}


@SEEDS
@pytest.mark.parametrize("name", TEXTS)
def test_damaged_text_is_refused_or_reads_the_same_in_blocks_of_any_size(name, seed):
    rng, (text, options) = random.Random(f"{name}{seed}"), TEXTS[name]
    for _ in range(CASES):
        data = mutated(text.encode(), rng)
        whole, pieces = (
            outcome(data, reading, stream(data), tuning, **options) for tuning in (None, Tuning(block_bytes=160))
        )
        assert (whole and whole[:3]) == (pieces and pieces[:3]), data


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (ARFF + "{" + "9" * 5000 + " t}\n", {}, "line 7: .* is not an attribute's number"),
        (ARFF + "t,'a, b'\n" + "1" * 100_000 + "\n", {}, "line 8: the row has 1 values for the 2"),
        (ARFF + "'" + "\\'" * 60_000 + "\n", {}, "line 7"),
        ("@relation r\n@data\nt\n", {}, "no @attribute"),
        ("".join(f"{'9' * 5000}{n},tea\n" for n in range(5)), {}, "one item per row"),
        ('["tea"]\n["jam", ["oat"]]\n', {}, "line 2: an item must be a label"),
        ("a,b\n1,2\n", {"id_column": "9" * 5000}, "no column 999"),
        ("a,b\n", {"encoding": "undefined"}, "no --encoding"),
        ("a,b\n", {"item_separator": "\udcff"}, "must be UTF-8"),
    ],
    ids=lambda value: ascii(value)[-24:],
)
def test_extreme_input_is_refused_soon(text, options, message):
    with capped(text), pytest.raises(oclfim.Error, match=message):
        reading(stream(text), **options)


@SEEDS
@pytest.mark.parametrize("name", BINARIES)
def test_a_damaged_binary_file_is_refused_or_read(name, seed):
    rng = random.Random(f"{name}{seed}")
    cases = [flipped(BINARIES[name], rng) for _ in range(CASES)]
    assert None in [outcome(data, reading, stream(data)) for data in cases]


@SEEDS
def test_damaged_weights_are_refused_or_are_the_numbers_that_python_sees(seed):
    rng = random.Random(seed)
    for _ in range(CASES):
        data = mutated(b"1\n20\n3.0\n", rng)
        if found := outcome(data, reading, [["tea"]] * 3, weights=stream(data)):
            assert found.baskets.total() == pytest.approx(sum(map(float, data.decode("utf-8-sig").split()))), data


def loaded(path, **options):
    itemsets = oclfim.load(path, **options)
    return list(itemsets), repr(itemsets), len(itemsets.rules())


@pytest.fixture(scope="module")
def itemsets(tmp_path_factory):
    path = tmp_path_factory.mktemp("fuzz") / "baskets.csv"
    path.write_text(as_csv(BASKETS), "utf-8")
    return oclfim.mine(path, min_count=7, target="closed")


@SEEDS
@pytest.mark.parametrize("format", ["fimi", "spmf", "csv", "jsonl", "parquet"])
def test_damaged_itemsets_are_refused_or_loaded_with_possible_counts(itemsets, tmp_path, format, seed):
    rng, path = random.Random(f"{format}{seed}"), tmp_path / "saved"
    itemsets.save(path, format)
    clean = path.read_bytes()
    for _ in range(CASES):
        path.write_bytes(data := (flipped if format == "parquet" else mutated)(clean, rng))
        found = outcome(data, loaded, path, transactions=30 if format in ("fimi", "spmf") else None)
        assert all(items and count >= 0 for items, count in (found[0] if found else ())), data


@SEEDS
def test_a_wrong_note_in_saved_itemsets_is_refused_or_changes_no_itemset(itemsets, tmp_path, seed):
    rng, path = random.Random(seed), tmp_path / "saved.parquet"
    itemsets.save(path)
    table, note = pq.read_table(path), json.loads(pq.read_metadata(path).metadata[b"oclfim"])
    for _ in range(CASES):
        wrong = json.dumps(mutated_json(note, rng))
        pq.write_table(table.replace_schema_metadata({"oclfim": wrong}), path)
        found = outcome(wrong, loaded, path)
        assert found is None or found[0] == list(itemsets), wrong


@SEEDS
def test_a_damaged_config_file_is_refused_or_obeyed(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_text("id,item\n1,tea\n1,jam\n2,tea\n")
    lines = [
        *("min-support = 50%", "min-confidence: 1/2", "max-length 3", "missing = [?, -]", "sort = true", "[part]"),
        *("memory = 2G", "devices = 0", "by = lift", "min-lift = 0.5", "encoding = latin-1", "separator = ,"),
        *("skip-rows = 0", "best = 5", "measures = lift,zhang", "header = true", "exclude = oat", "# note"),
    ]
    for _ in range(CASES):
        data = b"min-support = 1%\nlayout = long\n" + mutated(rng.choice(lines).encode() + b"\n", rng)
        (tmp_path / "config").write_bytes(data)
        assert outcome(data, cli.run, ["rules", "in.csv", "--config", "config", "-o", "out"]) in (0, 2), data


def opened(folders):
    str(oclfim.info(store=folders, verify=True))
    return list(oclfim.mine(store=folders, min_count=5))


@pytest.fixture
def store(tmp_path):
    return built(tmp_path, BASKETS, FEW)


@SEEDS
def test_a_damaged_store_is_refused_or_gives_the_same_itemsets(store, seed):
    rng, clean = random.Random(seed), opened(store)
    for number in range(CASES):
        shard = rng.choice(shards_in(*store))
        data = shard.read_bytes()
        shard.write_bytes(rng.choice([flipped, flipped, mutated])(data, rng))
        assert outcome((seed, number), opened, store) in (None, clean)
        shard.write_bytes(data)


@SEEDS
def test_a_wrong_manifest_with_the_right_hash_is_refused_or_changes_no_count(store, seed):
    rng, clean = random.Random(seed), opened(store)
    for _ in range(CASES):
        shard = rng.choice(shards_in(*store))
        data = shard.read_bytes()
        with h5py.File(shard, "r+") as file:
            wrong = json.dumps(mutated_json(json.loads(file.pop("manifest")[()].tobytes()), rng))
            file["manifest"] = encoded = np.frombuffer(wrong.encode(), np.uint8)
            file.attrs["manifest_hash"] = np.bytes_(table_hash(encoded))
        assert outcome(wrong, opened, store) in (None, clean), wrong
        shard.write_bytes(data)
