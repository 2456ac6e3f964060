"""The ring and the threads: they overlap, share work, end cleanly, and count past 2^32."""

import collections
import contextlib
import dataclasses
import errno
import io
import itertools
import os
import threading

import numpy as np
import pytest

import oclfim
from oclfim.core.thresholds import Threshold
from oclfim.core.tuning import Tuning
from oclfim.device import Queue
from oclfim.device.opencl import cl
from oclfim.read import ReadOptions, read
from oclfim.runtime.job import Resources, open_job
from oclfim.runtime.threads import merged
from oclfim.search import Miner, Query
from oclfim.store import Store, build_in_memory
from oclfim.store.disk.saved import open_store
from oclfim.stream import Feed
from oclfim.stream.ring import Ring
from tests.harness import FIRST, MIN_COUNT, expected, mined, nothing_leaks
from tests.oracle import frequent

PATIENCE = 60  # seconds; only a failing test waits for it


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folders = [tmp_path_factory.mktemp("store") / disk for disk in "ab"]
    oclfim.build(FIRST, store=folders, tuning=Tuning(chunk_width=64))
    return folders


def failing_on_call(number, function, error):
    calls = itertools.count()

    def call(*arguments, **keywords):
        if next(calls) == number:
            raise error
        return function(*arguments, **keywords)

    return call


def test_every_disk_is_read_at_once_and_ahead_of_the_devices(store):
    both_disks, loaded = threading.Barrier(2), threading.Semaphore(0)

    def load(chunk, slot):
        if chunk.number == 0:
            both_disks.wait(PATIENCE)
        loaded.release()
        return chunk.load(None, slot)

    with open_store(store) as saved:
        chunks = [saved.chunks[number] for number in (0, 1, 2, 3)]
        slots = [np.empty(max(chunk.nbytes for chunk in chunks), np.uint8) for _ in range(3)]
        with contextlib.closing(Ring(chunks, slots, load, read_ahead=True)) as ring:
            assert all(loaded.acquire(timeout=PATIENCE) for _ in slots)
            taken = [ring.take(wait=True) for _ in slots]
            assert ring.take(wait=False) is None
            ring.release(taken[0])
            assert sorted(filled.number for filled in [*taken, ring.take(wait=True)]) == [0, 1, 2, 3]
            assert ring.take(wait=True) is None


@pytest.mark.parametrize("devices", ["0", "all"])
@pytest.mark.parametrize("ring", [{"ring_size": 1}, {}, {"async_reads": False}], ids=str)
@pytest.mark.parametrize(
    ("owner", "function", "error", "reported"),
    [
        (os, "preadv", OSError(errno.EIO, "Input/output error"), oclfim.DiskError),
        (Queue, "run", cl.RuntimeError("clEnqueueNDRangeKernel failed"), oclfim.DeviceError),
        (Ring, "release", KeyboardInterrupt(), KeyboardInterrupt),
    ],
    ids=["disk", "device", "interrupt"],
)
def test_a_failure_on_any_thread_ends_the_run_cleanly(
    store, monkeypatch, devices, ring, owner, function, error, reported
):
    how = {"devices": devices, "tuning": Tuning(resident=False, **ring)}
    for call, method in zip((0, 1, 9, 30), ("auto", "tid", "deep", "levelwise"), strict=True):
        with monkeypatch.context() as patch, nothing_leaks(store[0].parent), pytest.raises(reported):
            patch.setattr(owner, function, failing_on_call(call, getattr(owner, function), error))
            oclfim.mine(store=store, min_count=MIN_COUNT, output=io.BytesIO(), method=method, **how)
    assert mined(store, **how) == expected(FIRST)


@pytest.mark.parametrize(
    ("error", "reported"),
    [(OSError(errno.ENOSPC, "No space"), oclfim.DiskError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failing_writer_ends_an_endless_search(tmp_path, method, error, reported):
    class Failing(io.BytesIO):
        write = failing_on_call(3, io.BytesIO.write, error)

    baskets = [[item for item in range(40) if item != absent] for absent in range(40)]
    with nothing_leaks(tmp_path), pytest.raises(reported):
        oclfim.mine(baskets, min_count=1, output=Failing(), format="fimi", method=method, temp_dir=tmp_path)


def test_a_source_that_fails_keeps_the_older_store(tmp_path):
    def baskets():
        yield from FIRST
        raise ZeroDivisionError

    oclfim.build(FIRST, store=tmp_path)
    with nothing_leaks(tmp_path), pytest.raises(ZeroDivisionError):
        oclfim.build(baskets(), store=tmp_path)
    assert mined(tmp_path) == expected(FIRST)


@pytest.mark.pocl
def test_an_interrupt_while_threads_start_leaves_none(store, monkeypatch):
    for call in range(5):
        with monkeypatch.context() as patch, nothing_leaks(store[0].parent), pytest.raises(KeyboardInterrupt):
            patch.setattr(threading.Thread, "start", failing_on_call(call, threading.Thread.start, KeyboardInterrupt()))
            mined(store, devices="0,1", method="levelwise", tuning=Tuning(resident=False))


def test_closing_a_merge_closes_its_sources():
    closed = []

    def source(name):
        try:
            yield from itertools.count()
        finally:
            closed.append(name)

    with contextlib.closing(merged([source("a"), source("b")])) as values:
        next(values)
    assert sorted(closed) == ["a", "b"]


@pytest.mark.pocl
def test_a_stalled_device_holds_up_only_the_chunk_that_it_has(store, monkeypatch):
    taken, stalled, rest_taken = collections.Counter(), threading.Event(), threading.Event()
    with open_job(Resources(devices="0,1")) as job, open_store(store) as saved:
        slow, fast = job.devices
        monkeypatch.setattr(slow, "rates", fast.rates)  # nothing foretells the stall

        def add(turn):
            taken[turn.queue.device] += 1
            if turn.queue.device is slow:
                stalled.set()
            if taken.total() == len(saved.chunks):
                rest_taken.set()
            assert (rest_taken if turn.queue.device is slow else stalled).wait(PATIENCE)

        Feed(job, saved, np.arange(5)).sum("pass", np.arange(5), 1, np.uint32, lambda _: add)
        assert (taken[slow], taken[fast]) == (1, len(saved.chunks) - 1)


@pytest.mark.pocl
def test_a_device_known_to_be_far_slower_leaves_a_short_pass_to_the_other(store, monkeypatch):
    with open_job(Resources(devices="0,1")) as job, open_store(store) as saved:
        (slow, fast), takers = job.devices, []
        monkeypatch.setattr(slow, "rates", dataclasses.replace(fast.rates, words=fast.rates.words / 1000))
        driver = lambda queue: lambda turn: takers.append(queue.device)  # noqa: E731
        Feed(job, saved, np.arange(5)).sum("pass", np.arange(5), 1, np.uint32, driver)
        assert takers == [fast] * len(saved.chunks)


@pytest.mark.thorough
def test_counts_are_right_past_2_to_the_32_transactions():
    baskets, repeats = [[0, 1]] * 65535 + [[0]], 65540  # two items, as each pass takes seconds
    with open_job(Resources(devices="0")) as job:
        one = build_in_memory(read(baskets, ReadOptions(), job), Threshold(), job)
        totals = {name: getattr(one.catalog, name) * repeats for name in ("transactions", "counts", "entries")}
        store = Store(dataclasses.replace(one.catalog, **totals), list(one.chunks) * repeats)
        miner = Miner(job, store, Query(), 1 << 32)
        labels = store.catalog.labels(miner.items)
        found = {
            frozenset(labels[items]): count
            for block in miner.blocks()
            for table, counts in block.tables().values()
            for items, count in zip(table, counts.tolist(), strict=True)
        }
    assert found == {itemset: count * repeats for itemset, count in frequent(baskets, 1).items()}
