"""Finding and choosing devices, and the cache of their programs."""

import concurrent.futures
import os
import shutil
import types

import pytest

import oclfim
from oclfim import cli
from oclfim.device import cache, discover, open_devices
from tests.harness import FIRST, MIN_COUNT, built, command, expected, mined, names_in, python
from tests.oracle import as_dict, fimi_text, frequent


@pytest.mark.pocl
def test_devices_lists_each_with_its_self_test(capsys):
    assert cli.run(["devices"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[0] for line in lines] == [str(index) for index in range(len(lines))]
    assert sum("self-test ok" in line for line in lines) >= 2


def test_devices_says_why_each_failed_when_none_works():
    before = "import oclfim.device.discover as d\ndef fail(_): raise d.DeviceError('it miscounted')\nd.self_test = fail"
    with command("devices", before=before, env={"PYTHONUNBUFFERED": ""}) as child:
        listing, error = child.communicate()
    assert child.returncode == 1
    assert b"self-test FAILED: it miscounted" in listing
    assert b"install PoCL" in error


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
    monkeypatch.setattr(discover, "_kind", lambda _: "cpu")
    with pytest.raises(oclfim.DeviceError, match=r"no working OpenCL GPU device was found\.\nLeave --devices out"):
        open_devices("gpu")


@pytest.mark.parametrize("choice", ["99", -1, "", "0,", "fast", "0,gpu", [], 0.5, True])
@pytest.mark.pocl
def test_a_choice_that_names_no_device_lists_the_choices(choice):
    with pytest.raises(oclfim.UsageError, match="gpu, cpu, all, or some of these indices: 0, 1"):
        open_devices(choice)


@pytest.mark.pocl
def test_a_device_that_fails_its_self_test_is_passed_over(monkeypatch):
    good, *others = open_devices("cpu")

    def self_test(device):
        if device.context.devices != good.context.devices:
            raise oclfim.DeviceError("it miscounted bits")
        return good.rates

    monkeypatch.setattr(discover, "self_test", self_test)
    monkeypatch.setattr(discover, "_opened", {})
    monkeypatch.setattr(cache, "load", lambda _: None)
    monkeypatch.setattr(cache, "save", lambda *_: None)
    assert len(others) >= 1
    assert len(open_devices()) == 1
    broken = [report for report in oclfim.list_devices() if report.problem]
    with pytest.raises(oclfim.DeviceError, match="does not work: it miscounted bits"):
        open_devices(broken[0].index)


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
