"""Budgets bound the memory that a job takes, and never change its answer."""

import gc
import os
import re
import subprocess
import sys
import weakref

import numpy as np
import pytest

import oclfim
from oclfim.core.sizes import parse_size
from oclfim.core.tuning import Tuning
from oclfim.device import Queue
from oclfim.device.opencl import cl
from oclfim.read.text.vocabulary import Vocabulary
from oclfim.runtime import memory
from oclfim.search.methods import Search
from tests.harness import generate
from tests.oracle import answer, as_dict, fimi_text, make_baskets

MIB = 1 << 20
# Reports the process's own peak: rusage would also count the compiler, which runs apart.
WITH_PEAK = """
import sys
from oclfim import cli
status = cli.run(sys.argv[1:])
print(next(line for line in open("/proc/self/status") if line.startswith("VmHWM")), file=sys.stderr)
sys.exit(status)
"""


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """130 MB of text. Its batches, its chunks and its pairs each outgrow their share of a small budget."""
    path = generate(
        tmp_path_factory.mktemp("large") / "in.dat", *["quest", "-T", "60", "-I", "10", "-N", "4000", "-D", "450K"]
    )
    return path, oclfim.mine(path, min_count=900, count=True)


def peak_of(*arguments, stdin=None, env=None):
    command = [sys.executable, "-c", WITH_PEAK, *map(str, arguments)]
    done = subprocess.run(command, stdin=stdin, capture_output=True, text=True, env=os.environ | (env or {}))
    assert done.returncode == 0, done.stderr
    return int(re.search(r"VmHWM:\s+(\d+)", done.stderr)[1]) * 1024, done.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("options", [["--count"], ["--count", "--method", "levelwise", "--max-length", "3"], []])
@pytest.mark.usefixtures("compiled")
def test_a_pipe_larger_than_the_budget_is_mined_within_it(large, tmp_path, options):
    path, counts = large
    budget = ["--memory", "240M", "--devices", "0", "--temp-dir", tmp_path]
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as pipe:
        peak, output = peak_of("mine", "-", "--min-count", 900, *options, *budget, stdin=pipe.stdout)
    assert peak <= 240 * MIB
    found = int(output.split()[-1]) if options else output.count("\n")
    assert found == sum(number for length, number in counts.items() if length <= 3 or "--max-length" not in options)
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.usefixtures("compiled")
def test_a_store_is_built_and_mined_within_the_budget(large, tmp_path):
    path, counts = large
    options = ["--store", tmp_path / "a", "--store", tmp_path / "b", "--memory", "260M", "--devices", "0"]
    assert peak_of("build", path, *options)[0] <= 260 * MIB
    peak, output = peak_of("mine", "--min-count", 900, "--count", *options)
    assert peak <= 260 * MIB
    assert int(output.split()[-1]) == counts.total


def test_a_budget_with_no_room_for_a_compiler_is_refused_before_one_starts(shell, tmp_path):
    job = "mine", "-", "--min-count", 2, "--count", "--memory", "256M"
    error = shell(*job, stdin=b"1 2\n1\n", env={"XDG_CACHE_HOME": tmp_path}, status=2).stderr
    assert "Run `oclfim devices --compile` once" in error
    assert not list(tmp_path.rglob("*.so"))


@pytest.mark.thorough
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("remedy", ["--compile", "--memory"])
def test_either_remedy_for_that_works(shell, tmp_path, remedy):
    (tmp_path / "in.dat").write_text("1 2\n1\n")
    job, home = ["mine", tmp_path / "in.dat", "--min-count", 2, "--count"], {"XDG_CACHE_HOME": str(tmp_path / "c")}
    least = int(re.search(r"--memory (\d+)M or more", shell(*job, "--memory=230M", env=home, status=2).stderr)[1])
    if remedy == "--compile":
        least = shell("devices", "--compile", env=home) and 230
    peak, output = peak_of(*job, f"--memory={least}M", env=home)
    assert output == "1\t1\ntotal\t1\n"
    assert peak <= 230 * MIB


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_sixty_four_cores_take_little_more_memory_than_two(tmp_path):
    path = generate(tmp_path / "in.dat", "documents", "-D", "100K")
    job = "mine", path, "--min-support", "15%", "--count", "--devices", 0

    def least_peak(units):
        """A run that is the first to need a kernel also builds or loads it, and which it needs depends on the clock."""
        return min(peak_of(*job, "--tuning", f"units={units}") for _ in range(3))

    (few, answer), (many, same) = least_peak(2), least_peak(64)
    assert answer == same
    assert many <= 1.3 * few


@pytest.mark.parametrize("option", ["--memory", "--device-memory"])
def test_a_budget_too_small_is_refused_with_one_that_works(shell, option):
    error = shell("mine", "-", "--min-count", 1, option, "10M", stdin=b"1\n", status=2).stderr
    least = re.search(rf"{option} (\d+M) or more", error)[1]
    assert shell("mine", "-", "--min-count", 1, option, least, stdin=b"1\n").stdout == "1 (1)\n"


def test_device_memory_bounds_the_buffers_on_a_device(large, monkeypatch):
    path, counts = large
    live, empty = {"now": 0, "peak": 0}, Queue.empty

    def counted(queue, size, dtype):
        array, nbytes = empty(queue, size, dtype), int(size) * np.dtype(dtype).itemsize
        live["now"] += nbytes
        live["peak"] = max(live.values())
        weakref.finalize(array, lambda: live.update(now=live["now"] - nbytes))
        return array

    gc.collect()
    monkeypatch.setattr(Queue, "empty", counted)
    assert (
        oclfim.mine(path, min_count=900, count=True, device_memory="64M", devices=0, tuning=Tuning(copy=True)) == counts
    )
    assert 8 * MIB < live["peak"] <= 64 * MIB


@pytest.mark.parametrize("target", ["all", "closed"])
def test_a_failed_allocation_shrinks_the_work(monkeypatch, method, target):
    baskets = [basket for seed in range(12) for basket in make_baskets(seed, 150, 600)]
    failures, empty = [], Queue.empty

    def limited(queue, size, dtype):
        if size * np.dtype(dtype).itemsize > 500_000 and building_is_over:
            failures.append(size)
            raise cl.MemoryError(
                cl._cl._ErrorRecord(msg="", code=cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE, routine="")
            )
        return empty(queue, size, dtype)

    def run(search):
        building_is_over.append(True)
        return original(search)

    building_is_over, original = [], Search.run
    monkeypatch.setattr(Queue, "empty", limited)
    monkeypatch.setattr(Search, "run", run)
    found = oclfim.mine(
        baskets, min_count=2, target=target, method=method, tuning=Tuning(copy=True, work_bytes=32 * MIB)
    )
    assert failures
    assert as_dict(found) == answer(baskets, 2, target=target)


@pytest.mark.parametrize(
    ("text", "size"), [("512M", 512 * MIB), ("1.5 GB", 1536 * MIB), ("2gib", 2 << 30), (4096, 4096)]
)
def test_sizes_as_people_write_them(text, size):
    assert parse_size("memory", text) == size


def test_the_default_budget_respects_control_groups(tmp_path):
    (tmp_path / "cgroup").write_text("0::/jobs/mine\n4:memory:/old\n3:cpu:/other\n")
    files = {"jobs/memory.max": "1000", "jobs/mine/memory.max": "max", "memory/old/memory.limit_in_bytes": "2000"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert sorted(memory._cgroup_limits(tmp_path / "cgroup", tmp_path)) == [1000, 2000]


@pytest.fixture
def crowded(monkeypatch):
    """A vocabulary that has no room for more than its first few words."""
    monkeypatch.setattr(Vocabulary, "crowded", property(lambda vocabulary: vocabulary._words > 20))


@pytest.mark.parametrize("label", ["word{}", "{}000000000", "é{}"])
@pytest.mark.parametrize("threshold", [{"min_count": 3}, {"min_support": "0.1%"}])
def test_rare_words_are_dropped_when_the_vocabulary_is_crowded(crowded, tmp_path, label, threshold):
    rare = [[1000 + number, 2000 + number // 2, 3000 + number // 3] for number in range(1000)]
    baskets = [[label.format(item + 1) for item in basket] for basket in rare + make_baskets(1, 2000, 30) if basket]
    (tmp_path / "a.dat").write_text(fimi_text(baskets[:500]) + "\n")
    (tmp_path / "b.dat").write_text(fimi_text(baskets[500:]).replace(" ", "\xa0" if label[0] == "é" else " "))
    files, how = [tmp_path / "a.dat", tmp_path / "b.dat"], {"tuning": Tuning(block_bytes=2000), **threshold}
    found = oclfim.mine(files, **how)
    kind = int if label[0] == "{" else str
    assert as_dict(found) == answer([list(map(kind, basket)) for basket in baskets], 3)
    assert (found.summary.transactions, found.summary.skipped) == (len(baskets), 1)
    assert oclfim.build(files, store=tmp_path / "store", **how).min_count == 3


@pytest.mark.parametrize(("late", "label"), [("tea", "7"), ("007", "7"), (str(1 << 63), "7"), (str((1 << 63) - 1), 7)])
def test_a_dropped_word_still_decides_whether_labels_are_text(crowded, tmp_path, late, label):
    (tmp_path / "in.dat").write_text("".join(f"7 {10**9 + number}\n" for number in range(999)) + f"7 {late}\n")
    assert list(oclfim.mine(tmp_path / "in.dat", min_count=9, tuning=Tuning(block_bytes=2000))) == [((label,), 1000)]


def test_a_bad_byte_in_a_dropped_word_is_still_named(crowded, tmp_path):
    (tmp_path / "in.dat").write_bytes(b"".join(b"w%d\n" % number for number in range(99999)) + b"caf\xe9\n")
    with pytest.raises(oclfim.InputError, match="line 100000"):
        oclfim.mine(tmp_path / "in.dat", min_count=9, tuning=Tuning(block_bytes=20000))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.usefixtures("compiled")
def test_millions_of_distinct_words_fit_a_small_budget(tmp_path):
    (tmp_path / "in.dat").write_text("".join(map("tea user{0} visit{0} jam{0:.0e}\n".format, range(1_500_000))))
    options = ["--min-support", "30%", "--format", "fimi", "--sort", "--memory", "240M", "--devices", "0"]
    peak, output = peak_of("mine", tmp_path / "in.dat", *options)
    assert output == "jam1e+06 (550000)\ntea (1500000)\njam1e+06 tea (550000)\n"
    assert peak <= 240 * MIB
