"""Work follows each device's speed, and a slow device adds at most a tenth to the time.

The test devices share the same cores, so their speeds are simulated: the real rules of sharing run on a made-up clock.
"""

import dataclasses
import heapq
import types

import numpy as np
import pytest

import oclfim
from oclfim.device import Queue, open_devices
from oclfim.device.verdicts import Rates
from oclfim.search.deep.tasks import Pool, whole_projections
from oclfim.stream import Feed
from tests.harness import FIRST, MIN_COUNT, NARROW, expected
from tests.oracle import as_dict

QUEUES = 2


def simulated_pass(speeds, chunks):
    """The time of a pass, and each device's chunks. At a tie the slowest chooses first, which is the worst case."""
    devices = [types.SimpleNamespace(rates=Rates(speed, speed)) for speed in speeds]
    feed = types.SimpleNamespace(job=types.SimpleNamespace(devices=devices))
    taken, done = [0] * len(speeds), [0] * len(speeds)
    events, now = sorted((0.0, speed, number) for number, speed in enumerate(speeds)), 0.0
    while events:
        now, speed, number = heapq.heappop(events)
        done[number] += now > 0
        while (left := chunks - sum(taken)) and (in_flight := taken[number] - done[number]) < QUEUES:
            if not Feed.worth_taking(feed, devices[number], in_flight, left):
                break
            taken[number] += 1
            heapq.heappush(events, (taken[number] / speed, speed, number))
    assert sum(taken) == chunks
    return now, taken


@pytest.mark.parametrize("fast", [[1.0], [1.0, 0.98], [1.0, 0.99, 0.98, 0.97]])
def test_adding_a_slow_device_never_costs_a_tenth_of_a_pass(fast):
    for chunks in (*range(1, 40), 200):
        alone, _ = simulated_pass(fast, chunks)
        for slow in (0.9, 0.7, 0.5, 0.3, 0.2, 0.1, 0.03, 0.01):
            assert simulated_pass([*fast, slow], chunks)[0] <= 1.1 * alone, (chunks, slow)


@pytest.mark.parametrize("speeds", [[1, 0.5], [0.1, 1], [1, 0.3, 0.05], [1 - n / 100 for n in range(8)]])
def test_chunks_are_shared_by_speed(speeds):
    seconds, taken = simulated_pass(speeds, 400)
    assert taken == pytest.approx([400 * speed / sum(speeds) for speed in speeds], abs=2)
    assert seconds <= 1.05 * 400 / sum(speeds)


def test_tasks_of_the_deep_search_are_shared_by_speed():
    pool = Pool(whole_projections(np.arange(1000)), [1.0, 9.0], seconds=60)
    slow, fast = pool.take(0, teams=1), pool.take(1, teams=1)
    assert (len(slow), len(fast)) == (100, 900)
    assert sorted([*slow[:, 0], *fast[:, 0]]) == list(range(1000))


@pytest.mark.parametrize(("method", "slowness"), [("levelwise", 10), ("deep", 100)])
@pytest.mark.pocl
def test_a_device_too_slow_to_help_gets_no_work_even_when_it_is_named_first(monkeypatch, method, slowness):
    slow, fast = open_devices("0,1")
    monkeypatch.setattr(slow, "rates", dataclasses.replace(fast.rates, words=fast.rates.words / slowness))
    used, run = set(), Queue.run
    monkeypatch.setattr(Queue, "run", lambda queue, *arguments: used.add(queue.device) or run(queue, *arguments))
    options = {"method": method, "devices": "0,1", "tuning": dataclasses.replace(NARROW, pairs="product")}
    assert as_dict(oclfim.mine(FIRST, min_count=MIN_COUNT, **options)) == expected(FIRST)
    assert used == {fast}
