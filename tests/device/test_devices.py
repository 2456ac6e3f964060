"""Finding and choosing devices, and the cache of their programs."""

import concurrent.futures
import contextlib
import os
import shutil
import types

import numpy as np
import pytest

import oclfim
from oclfim import cli
from oclfim.core.tuning import Tuning
from oclfim.device import Queue, cache, discover, hardware, open_devices, opencl, verdicts
from oclfim.device.opencl import cl
from oclfim.device.verdicts import Verdict
from oclfim.diagnostics import first_use
from tests.harness import FIRST, MIN_COUNT, built, expected, mined, names_in, python
from tests.oracle import as_dict, fimi_text, frequent


@pytest.mark.pocl
def test_devices_lists_each_with_its_self_test(capsys):
    assert cli.run(["devices"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[0] for line in lines] == [str(index) for index in range(len(lines))]
    assert sum("self-test ok" in line for line in lines) >= 2


@pytest.fixture
def examiner(monkeypatch, tmp_path):
    """Forget every verdict, and let the test give them."""
    monkeypatch.setattr(discover, "_opened", {})
    monkeypatch.setattr(verdicts, "_known", {})
    usual = cache._path
    monkeypatch.setattr(cache, "_path", lambda key: tmp_path / usual(key).name if "verdict" in key[:7] else usual(key))
    return lambda examine: monkeypatch.setattr(verdicts, "examine", examine)


def test_devices_says_why_each_failed_when_none_works(examiner, capsys):
    examiner(lambda *_: Verdict("it miscounted"))
    assert cli.run(["devices"]) == 1
    listing, error = capsys.readouterr()
    assert "self-test FAILED: it miscounted" in listing
    assert "install PoCL" in error


@pytest.mark.parametrize("arguments", [["devices"], ["mine", "-", "--min-count=1"]])
@pytest.mark.pocl
def test_with_no_device_the_error_says_what_to_install(shell, tmp_path, arguments):
    done = shell(*arguments, status=1, stdin=b"1 2\n", env={"OCL_ICD_VENDORS": tmp_path, "POCL_DEVICES": "none"})
    assert "no working OpenCL device" in done.stderr
    assert "install PoCL: " in done.stderr


@pytest.mark.parametrize(("choice", "count"), [(0, 1), ("1", 1), ("0, 1", 2), ("1,1", 1), ([1, 0], 2), (range(2), 2)])
@pytest.mark.pocl
def test_devices_are_chosen_by_index(choice, count):
    assert len(set(open_devices(choice))) == count


def test_devices_are_chosen_by_kind(monkeypatch):
    assert set(open_devices(" CPU ")) <= set(open_devices("all")) >= set(open_devices())
    monkeypatch.setattr(hardware, "kind", lambda _: "cpu")
    with pytest.raises(oclfim.DeviceError, match=r"no working OpenCL GPU device was found\.\nLeave --devices out"):
        open_devices("gpu")


@pytest.mark.parametrize("choice", ["99", -1, "", "0,", "fast", "0,gpu", [], 0.5, True])
@pytest.mark.pocl
def test_a_choice_that_names_no_device_lists_the_choices(choice):
    with pytest.raises(oclfim.UsageError, match="gpu, cpu, all, or some of these indices: 0, 1"):
        open_devices(choice)


@pytest.mark.pocl
def test_a_device_that_fails_its_self_test_is_passed_over(examiner, monkeypatch):
    monkeypatch.setattr(verdicts, "_key", lambda handle, _: f"verdict {handle.int_ptr}")
    examiner(lambda index, _: Verdict("it miscounted bits" * index))
    assert [device.index for device in open_devices()] == [0]
    with pytest.raises(oclfim.DeviceError, match="does not work: it miscounted bits"):
        open_devices(1)


def test_a_device_that_once_failed_gets_another_chance_when_no_other_works(examiner):
    examiner(lambda *_: Verdict("it was busy"))
    with pytest.raises(oclfim.DeviceError, match="it was busy"):
        open_devices()
    examiner(lambda *_: Verdict())
    assert open_devices()


def test_a_compiler_that_aborts_on_the_cpu_s_own_instructions_leaves_the_portable_ones(examiner, monkeypatch, tmp_path):
    (tmp_path / "aborting.py").write_text(
        "import os\nfrom oclfim.device.verdicts import Verdict\n"
        "def answer(index, instructions): return os.abort() if instructions else Verdict().as_json()"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(verdicts, "EXAMINER", "aborting")
    assert "ended a process with status -6" in verdicts.examine(0, ("HAS_AVX2",)).problem
    assert open_devices(0)[0].shape.instructions == ()


def test_a_first_use_notices_a_device_that_passes_the_self_test_and_loses_work(monkeypatch):
    run = Queue.run
    monkeypatch.setattr(discover, "_opened", {})
    monkeypatch.setattr(Queue, "run", lambda queue, kernel, *rest: kernel.name == "tally" or run(queue, kernel, *rest))
    verdict = first_use.answer(0, list(open_devices(0)[0].shape.instructions))
    assert "wrong answer" in Verdict.of_json(verdict).problem


@pytest.mark.parametrize("lost", ["count_first_row", "as_bitmaps"])
def test_a_pass_whose_known_count_is_wrong_gives_an_error_and_no_answer(monkeypatch, lost):
    def faulty(queue, kernel, *rest):
        if kernel.name == lost == "as_bitmaps":
            queue.write(rest[-1], np.full(rest[-1].size, 0x1111111111111111, np.uint64))
        return kernel.name == lost or run(queue, kernel, *rest)

    run = Queue.run
    monkeypatch.setattr(Queue, "run", faulty)
    with pytest.raises(oclfim.DeviceError, match="got a count wrong whose answer is known"):
        oclfim.mine(FIRST, min_count=MIN_COUNT, tuning=Tuning(pairs="product"))


def handle(platform, kind, vendor=1, address=None):
    topology = types.SimpleNamespace(bus=address, device=0)
    extensions = "cl_amd_device_attribute_query" * (address is not None)
    return types.SimpleNamespace(
        platform=platform, type=kind, vendor_id=vendor, extensions=extensions, topology_amd=topology
    )


def test_hardware_is_used_once_however_many_runtimes_offer_it(monkeypatch):
    gpu, cpu, accelerator = cl.device_type.GPU, cl.device_type.CPU, cl.device_type.ACCELERATOR
    listed = [
        handle("FPGA emulator", accelerator),
        handle("ROCm", gpu, address=3),
        handle("ROCm", gpu, address=4),
        handle("Mesa", gpu, address=4),
        handle("Mesa", gpu, address=5),
        handle("Clover", gpu),
        handle("Another maker", gpu, vendor=2),
        handle("PoCL", cpu),
        handle("Intel", cpu, vendor=3),
    ]
    monkeypatch.setattr(discover, "_handles", lambda: listed)
    monkeypatch.setattr(discover, "_verdict", lambda _: Verdict())
    assert discover._chosen("all") == [1, 2, 4, 6, 7]


def test_a_container_with_nvidia_s_library_and_no_icd_file_finds_its_card(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(opencl, "VENDORS", tmp_path)
    monkeypatch.setattr(opencl, "NVIDIA_FILES", [tmp_path / "nvidiactl"])
    for name, is_added in (("pocl.icd", False), ("nvidiactl", True), ("nvidia.icd", False)):
        (tmp_path / name).touch()
        assert ("libnvidia-opencl.so.1" in opencl.unlisted_runtimes()) == is_added


@pytest.mark.parametrize("code", ["OUT_OF_HOST_MEMORY", "OUT_OF_RESOURCES"])
@pytest.mark.parametrize("failures", [2, 1000])
def test_a_card_that_says_it_is_full_as_intel_s_do_gets_smaller_work_but_not_for_ever(monkeypatch, code, failures):
    def launch(queue, kernel, *sizes):
        if kernel.function_name == "search" and (refused.append(1) or len(refused) <= failures):
            raise cl.RuntimeError(cl._cl._ErrorRecord(msg="", code=getattr(cl.status_code, code), routine=""))
        return real(queue, kernel, *sizes)

    refused, real = [], cl.enqueue_nd_range_kernel
    monkeypatch.setattr(cl, "enqueue_nd_range_kernel", launch)
    with pytest.raises(oclfim.DeviceError, match="may have hung") if failures > 9 else contextlib.nullcontext():
        assert as_dict(oclfim.mine(FIRST, min_count=MIN_COUNT, method="deep", devices=0)) == expected(FIRST)
    assert len(refused) < 20


@pytest.mark.pocl
def test_libraries_that_were_cut_short_in_pocl_s_cache_are_written_again(shell, tmp_path):
    def count():
        how = {"stdin": b"1 2\n1 2\n", "env": {"POCL_CACHE_DIR": tmp_path}}
        return shell("mine", "-", "--min-count=2", "--count", **how).stdout

    assert count().endswith("total\t3\n")
    libraries = list(tmp_path.rglob("*.so"))
    assert libraries
    for number, library in enumerate(libraries):
        os.truncate(library, number % 2 * library.stat().st_size // 2)
    assert count().endswith("total\t3\n")


def test_a_damaged_cache_entry_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "folder", lambda: tmp_path)
    cache.save("key", b"binary")
    assert cache.load("key") == b"binary"
    [entry] = tmp_path.iterdir()
    for damaged in (entry.read_bytes()[:-1], entry.read_bytes()[:-1] + b"?", b""):
        entry.write_bytes(damaged)
        assert cache.load("key") is None


def test_a_home_that_cannot_be_written_to_works_and_leaves_nothing(shell, tmp_path, monkeypatch):
    for name in ("XDG_CACHE_HOME", "POCL_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "in.dat").write_text("1 2\n1\n")
    homeless = {"HOME": tmp_path / "in.dat" / "home", "TMPDIR": tmp_path}
    done = shell("mine", "in.dat", "--min-count=2", "--count", "--devices=0", env=homeless)
    assert (done.stdout, len(done.stderr.splitlines())) == ("1\t1\ntotal\t1\n", 1)
    assert names_in(tmp_path) == ["in.dat"]


def test_a_full_home_gives_way_to_a_private_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"XDG_CACHE_HOME": str(tmp_path)})
    assert cache.folder.__wrapped__() == tmp_path / "oclfim"
    monkeypatch.setattr(shutil, "disk_usage", lambda _: types.SimpleNamespace(free=0))
    private = cache.folder.__wrapped__()
    assert (private.is_relative_to(tmp_path), private.stat().st_mode & 0o077) == (False, 0)
    assert os.environ["POCL_CACHE_DIR"] == str(private)


def test_several_threads_may_mine_at_once(tmp_path):
    (tmp_path / "in.dat").write_text(fimi_text(FIRST))

    def job(number):
        method = ["auto", "levelwise", "tid", "deep"][number % 4]
        assert mined(built(tmp_path / str(number)), method=method) == expected(FIRST)
        return as_dict(oclfim.mine(tmp_path / "in.dat", min_count=MIN_COUNT + number, method=method))

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(job, range(8))) == [frequent(FIRST, MIN_COUNT + number) for number in range(8)]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_a_forked_child_gets_an_error_and_does_not_hang():
    code = """
import os, signal, oclfim
oclfim.mine([[1, 2]], min_count=1)
if os.fork() == 0:
    signal.alarm(60)
    for use in (lambda: oclfim.mine([[1, 2]], min_count=1), oclfim.list_devices):
        try:
            use()
        except oclfim.DeviceError as error:
            print(error, flush=True)
    os._exit(0)
os.wait()
print(len(oclfim.mine([[1, 2]], min_count=1)))
"""
    with python(code) as child:
        *errors, in_parent = child.communicate()[0].decode().splitlines()
    assert ['get_context("spawn")' in error for error in errors] == [True, True]
    assert in_parent == "3"
