"""With a large GPU's shape, data stays on the device and kernels fill it. These are counts, so any device will do."""

import contextlib
import math

import pytest

import oclfim
from oclfim.core.sizes import MIB
from oclfim.core.thresholds import Threshold
from oclfim.core.tuning import Tuning
from oclfim.device import open_devices
from oclfim.read import ReadOptions, read
from oclfim.runtime.job import Resources, open_job
from oclfim.search import Miner, Query
from oclfim.store import build_in_memory
from tests.harness import generate
from tests.oracle import frequent, make_baskets

# A launch does about as much work here as one does on an H100, and takes far longer.
LARGE_GPU = {"tuning": Tuning(profile="gpu", copy=True, units=132, launch_work=300_000), "devices": 0, "profile": True}
FULL = 100_000  # work-items


def moved(profile):
    """The bytes up and the bytes down."""
    traffic = [each for phase in profile.phases.values() for each in phase.traffic.values()]
    return sum(each.sent for each in traffic), sum(each.received for each in traffic)


def narrow_kernels(profile):
    launches = [pair for phase in profile.phases.values() for pair in phase.kernels.items()]
    return {name for name, _ in launches} - {name for name, runs in launches if runs.widest >= FULL}


def test_documents_go_up_once_and_hardly_come_down(tmp_path):
    path = generate(tmp_path / "in.dat", "documents", "-D", "500K")
    profile = oclfim.mine(path, min_support=0.2, count=True, **LARGE_GPU).summary.profile
    (up, down), size = moved(profile), path.stat().st_size
    assert up <= 1.2 * size
    assert down <= 0.1 * size
    assert profile.phases["read"].traffic[0].waits <= math.ceil(size / (8 * MIB)) + 3  # the census ends with some
    assert not narrow_kernels(profile) & {"measure", "parse", "count_codes", "stage", "group_entries", "search"}


def test_many_projections_stay_on_the_device(tmp_path):
    path = generate(tmp_path / "in.dat", "quest", "-T", "40", "-I", "10", "-N", "1000", "-D", "100K")
    counts = oclfim.mine(path, min_count=100, count=True, **LARGE_GPU)
    (up, down), size = moved(counts.summary.profile), path.stat().st_size
    assert counts == oclfim.mine(path, min_count=100, count=True)
    assert up <= 2 * size
    assert down <= size
    assert not narrow_kernels(counts.summary.profile) & {"fill_block", "spread_entries", "gather_by_walking"}


def test_a_listed_search_reads_back_little_more_than_its_families():
    baskets = [[item for item in range(20) if item != absent] for absent in range(20)]
    with open_job(Resources(**LARGE_GPU)) as job:
        store = build_in_memory(read(baskets, ReadOptions(), job), Threshold(), job)
        with contextlib.closing(Miner(job, store, Query(method="deep"), 1).blocks()) as blocks:
            sizes = [(len(block), block.items.nbytes) for block in blocks]
    assert sum(families for families, _ in sizes) == 2**20 - 2
    family_bytes = sum(8 * families + item_bytes for families, item_bytes in sizes)
    assert job.monitor.profile.phases["search"].traffic[0].received <= 1.2 * family_bytes


@pytest.mark.parametrize("line", ["bytes to it", "waits", "most work-items"])
def test_the_profile_shows_them(line):
    assert line in str(oclfim.mine([[1, 2]], min_count=1, profile=True).summary.profile)


def test_a_block_of_known_words_takes_one_wait(tmp_path):
    path = tmp_path / "in.dat"
    path.write_text("tea jam a-label-of-many-bytes 7\n" * 20_000)
    tuning = Tuning(profile="gpu", copy=True, block_bytes=1 << 14)
    counts = oclfim.mine(path, min_count=2, count=True, devices=0, profile=True, tuning=tuning)
    assert counts.total == 15
    assert counts.summary.profile.phases["read"].traffic[0].waits <= path.stat().st_size // tuning.block_bytes + 12


@pytest.mark.pocl
@pytest.mark.parametrize("last_line", ["1 2", "1\u00a0tea 2"])
def test_devices_parse_in_turn_and_each_builds_from_its_own_codes(monkeypatch, tmp_path, last_line):
    tuning, path = Tuning(profile="gpu", copy=True, block_bytes=1 << 15), tmp_path / "in.dat"
    first, second = open_devices("0,1", tuning)
    monkeypatch.setattr(second, "rates", first.rates)
    baskets = make_baskets(1, 300, 9, 5) * 200 + [last_line.split()] * 3
    path.write_text("".join(" ".join(map(str, basket)) + "\n" for basket in baskets[:-3]) + f"{last_line}\n" * 3)
    found = oclfim.mine(path, min_count=3, max_length=2, devices="0,1", profile=True, tuning=tuning)
    expected = frequent([list(map(str, basket)) for basket in baskets], 3)
    assert {frozenset(map(str, items)): count for items, count in found} == {
        items: count for items, count in expected.items() if len(items) <= 2
    }
    read, build = (found.summary.profile.phases[name].traffic for name in ("read", "build"))
    for index in (0, 1):
        assert read[index].sent >= 0.4 * path.stat().st_size
        assert 0 < build[index].received <= 2 * len(baskets)  # its chunks, and no codes on their way to the other


@pytest.mark.pocl
def test_a_block_that_is_parsed_again_for_its_words_leaves_the_next_one_whole(monkeypatch, tmp_path):
    """The third block has far more tokens than was guessed, so its codes are written after the second's are."""
    tuning, path = Tuning(block_bytes=4096), tmp_path / "in.dat"
    first, second = open_devices("0,1", tuning)
    monkeypatch.setattr(second, "rates", first.rates)
    path.write_text("1234567\n" * 700 + "tea    \n" + "1234567\n" * 323 + "1 2\n" * 1024 + "1234567\n" * 512)
    found = oclfim.mine(path, min_count=1, max_length=1, layout="fimi", devices="0,1", tuning=tuning)
    assert dict(found) == {("1",): 1024, ("2",): 1024, ("1234567",): 1535, ("tea",): 1}
