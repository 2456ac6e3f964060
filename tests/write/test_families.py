"""Families give the same itemsets through every encoder, as other programs read them."""

import contextlib
import itertools
import random

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from oclfim.core.arrays import offsets_of
from oclfim.core.families import Block
from oclfim.core.labels import as_objects
from oclfim.core.tuning import Tuning
from oclfim.runtime.job import Resources, open_job
from oclfim.write import zstd_frames
from oclfim.write.output import Destination

CPU, GPU = Tuning("cpu", block_bytes=40_000), Tuning("gpu", copy=True, block_bytes=40_000)
TOTAL = 10**12


def random_block(rng, labels, families, longest=12):
    """The block, and its itemsets."""
    lists, counts, rows = [], [], []
    for _ in range(families):
        items = sorted(rng.sample(range(len(labels)), rng.randint(1, min(longest, len(labels)))))
        optional = rng.sample(items, min(len(items) - 1, rng.choice([0, 0, 1, 2, 3, 4, 5, 8])))
        lists.append([2 * item + (item in optional) for item in items])
        counts.append(rng.choice([rng.randrange(1, 9), rng.randrange(1, TOTAL)]))
        for size in range(len(optional) + 1):
            for dropped in itertools.combinations(optional, size):
                rows.append(([labels[item] for item in items if item not in dropped], counts[-1]))
    items = np.array([item for own in lists for item in own], np.uint32)
    return Block(offsets_of(list(map(len, lists))), items, np.array(counts)), rows


@contextlib.contextmanager
def writing(path, tuning, profile=False):
    destination, resources = Destination(path), Resources(tuning=tuning, profile=profile)
    with open_job(resources) as job, destination.open() as file, destination.writer(file, job) as writer:
        yield writer


@pytest.mark.parametrize("tuning", [CPU, GPU])
@pytest.mark.parametrize("width", [1, 12, 40, 200])
def test_lines_are_those_of_the_families(tmp_path, tuning, width):
    labels = [f"{'x' * (item * 7 % width)}{item}" for item in range(30)]
    block, rows = random_block(random.Random(width), labels, 60)
    with writing(tmp_path / "out.fimi", tuning) as writer:
        assert writer.itemsets([block], as_objects(labels), TOTAL) == len(rows)
    expected = [f"{' '.join(items)} ({count})" for items, count in rows]
    assert sorted((tmp_path / "out.fimi").read_text().splitlines()) == sorted(expected)


@pytest.mark.parametrize("format", ["fimi", "spmf", "csv", "jsonl"])
@pytest.mark.parametrize(("labels", "block_bytes"), [(range(9), 30_000), (range(7, 4000, 199), 600_000)])
@pytest.mark.parametrize("group", [None, "a"])
def test_frames_from_the_kernel_unpack_to_the_plain_text(tmp_path, monkeypatch, format, labels, block_bytes, group):
    block, _ = random_block(random.Random(1), labels, 2500)
    packed, calls = zstd_frames.packed, []
    monkeypatch.setattr(zstd_frames, "packed", lambda *arguments: calls.append(1) or packed(*arguments))
    for name in (f"out.{format}", f"out.{format}.zst"):
        with writing(tmp_path / name, Tuning("cpu", block_bytes=block_bytes)) as writer:
            writer.itemsets([block], np.array(labels), TOTAL, group)
    plain, path = (tmp_path / f"out.{format}").read_bytes(), tmp_path / f"out.{format}.zst"
    assert calls
    assert pa.input_stream(path).read() == plain
    assert path.stat().st_size < len(plain) / 2


@pytest.mark.parametrize("block_bytes", [2000, 1 << 20])
def test_counts_that_come_again_in_later_blocks_and_groups_get_their_own_support(tmp_path, block_bytes):
    rng, labels, expected = random.Random(5), np.arange(3), []
    with writing(tmp_path / "out.csv", Tuning("cpu", block_bytes=block_bytes)) as writer:
        for group, total, size in [("a", 500, 9000), ("b", 500, 9000), ("c", 700, 5), ("d", 800, 5), ("e", 800, 9000)]:
            counts = [rng.choices(range(1, top), k=size) for top in (40, 300, 100)]
            blocks = [Block.of_table(np.ones((size, 1)), np.array(own)) for own in counts]
            writer.itemsets(blocks, labels, total, group)
            expected += [f'{group},"{{1}}",{count},{count / total}' for own in counts for count in own]
    assert (tmp_path / "out.csv").read_text().splitlines()[1:] == expected


def test_lines_that_share_nothing_are_packed_too(tmp_path):
    """Runs of literals then pass the lengths that have a table."""
    rng, labels = random.Random(2), np.arange(100_000, 999_999, 7)
    items = np.sort(np.array([rng.sample(range(len(labels)), 3) for _ in range(9000)]), axis=1) * 2
    plain, dense = Block.of_table(items // 2, np.arange(1, 9001)), Block.of_table(np.arange(9)[None], np.array([5]))
    dense.items[1:] |= 1
    lists = [plain, *[dense] * 80]
    block = Block(
        offsets_of(np.concatenate([own.sizes for own in lists])),
        np.concatenate([own.items for own in lists]),
        np.concatenate([own.counts for own in lists]),
    )
    for name in ("out.fimi", "out.fimi.zst"):
        with writing(tmp_path / name, Tuning("cpu", block_bytes=1 << 20), profile=True) as writer:
            writer.itemsets([block], labels, TOTAL)
    assert "pack_families" in writer.job.monitor.profile.phases["format"].kernels
    assert pa.input_stream(tmp_path / "out.fimi.zst").read() == (tmp_path / "out.fimi").read_bytes()


@pytest.mark.parametrize("tuning", [CPU, GPU])
@pytest.mark.parametrize(
    "labels", [["tea"], ["", "é", *"abcdefghijklm"], list(range(-5, 300)), [0.5 * k for k in range(70_000)]]
)
def test_parquet_is_read_by_three_other_programs(tmp_path, tuning, labels):
    rng, rows, path, given = random.Random(3), [], tmp_path / "out.parquet", as_objects(labels)
    with writing(path, tuning) as writer:
        for number, families in enumerate([2, 0, 300, 1, 5, 3]):
            block, own = random_block(rng, labels, families)
            group, total = f"g{number}", TOTAL + number
            assert writer.itemsets([block], given, total, group) == len(own)
            rows += [(group, items, count, count / total) for items, count in own]
    tables = pq.read_table(path, page_checksum_verification=True).to_pylist(), pl.read_parquet(path).to_dicts()
    for found in (
        *([tuple(row.values()) for row in table] for table in tables),
        duckdb.read_parquet(str(path)).fetchall(),
    ):
        assert [row[0] for row in found] == [row[0] for row in rows]
        assert sorted(found) == sorted(rows)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_small_groups_share_their_launches(tmp_path, name):
    rng, labels = random.Random(4), np.arange(9)
    with writing(tmp_path / name, Tuning(), profile=True) as writer:
        for group in range(300):
            writer.itemsets([random_block(rng, labels, 3, 4)[0]], labels, TOTAL, str(group))
    assert writer.job.monitor.profile.phases["format"].kernels["write_families"].number == 1


def test_a_gpu_spells_with_many_work_items_and_few_waits(tmp_path):
    block = Block.of_table(np.arange(60_000).reshape(-1, 3) % 997, np.arange(20_000) + TOTAL)
    with writing(tmp_path / "out.jsonl", Tuning("gpu", copy=True), profile=True) as writer:
        writer.itemsets([block], np.arange(997), 2 * TOTAL)
    phase, size = writer.job.monitor.profile.phases["format"], (tmp_path / "out.jsonl").stat().st_size
    [traffic] = phase.traffic.values()
    assert phase.kernels["write_families"].widest >= max(100_000, size // 16)
    assert (traffic.waits, traffic.received) == (2, size + 10 * len(block))
