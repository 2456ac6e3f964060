"""A short job stays on the CPU, and a long one moves to the GPUs. PoCL's second device plays the GPU."""

import dataclasses
import io

import pytest

import oclfim
from oclfim.core.tuning import Tuning
from oclfim.device import Queue, discover, hardware, open_devices
from oclfim.runtime import placement
from oclfim.runtime.job import Resources, open_job
from tests.harness import FIRST, MIN_COUNT, expected
from tests.oracle import as_dict, fimi_text, parse_fimi

pytestmark = pytest.mark.pocl


@pytest.fixture
def kernels_on(monkeypatch):
    """The kernels that each device runs, once device 1 is a GPU of so many times the CPU's speed."""

    def with_gpu(speed):
        verdict, second, used, run = discover._verdict(0), discover._handles()[1], {0: set(), 1: set()}, Queue.run
        faster = dataclasses.replace(
            verdict, rates=dataclasses.replace(verdict.rates, words=speed * verdict.rates.words)
        )
        monkeypatch.setattr(hardware, "kind", lambda handle: "gpu" if handle == second else "cpu")
        monkeypatch.setattr(discover, "_verdict", lambda index: faster if index else verdict)
        monkeypatch.setattr(discover, "_opened", {})
        monkeypatch.setattr(
            Queue, "run", lambda on, kernel, *rest: used[on.device.index].add(kernel.name) or run(on, kernel, *rest)
        )
        return used

    return with_gpu


def test_a_short_job_opens_no_gpu(kernels_on, monkeypatch):
    kernels_on(50)
    monkeypatch.setattr(placement, "OPENING_SECONDS", 60)
    assert as_dict(oclfim.mine(FIRST, min_count=MIN_COUNT)) == expected(FIRST)
    assert [device.index for device in discover._opened.values()] == [0]


@pytest.mark.parametrize("calls", [0, 1, 2, 3, 5])
def test_a_job_may_move_at_any_step_and_still_spells_its_text_on_the_cpu(kernels_on, monkeypatch, tmp_path, calls):
    used, expect, text = kernels_on(50), placement.Placement.expect, io.BytesIO()
    monkeypatch.setattr(placement, "OPENING_SECONDS", calls * 1e-9 + 1e-10)
    monkeypatch.setattr(placement.Placement, "expect", lambda own, _: expect(own, 1e-9))
    (tmp_path / "in.dat").write_text(fimi_text(FIRST))
    oclfim.mine(tmp_path / "in.dat", min_count=MIN_COUNT, output=text, method="deep", tuning=Tuning(launch_work=20))
    assert parse_fimi(text.getvalue().decode()) == expected(FIRST)
    assert "search" in used[1]
    assert ("parse" in used[1], "search" in used[0]) == (calls == 0, calls > 2)
    assert "write_families" in used[0] - used[1]


def test_a_gpu_that_is_slower_than_the_cpu_is_used_only_on_request(kernels_on, monkeypatch):
    used = kernels_on(0.5)
    monkeypatch.setattr(placement, "OPENING_SECONDS", 0)
    oclfim.mine(FIRST, min_count=MIN_COUNT)
    assert not used[1]
    oclfim.mine(FIRST, min_count=MIN_COUNT, devices="gpu")
    assert used[1]


def test_a_weak_device_with_little_memory_does_not_shrink_the_budget(monkeypatch):
    large, weak = open_devices("0,1")
    monkeypatch.setattr(weak, "rates", dataclasses.replace(large.rates, words=large.rates.words / 5))
    monkeypatch.setattr(weak, "_memory", 1 << 28)
    with open_job(Resources(devices="0,1")) as job:
        assert (job.devices, job.device_budget.total) == ([large], large.usable_memory(None))
