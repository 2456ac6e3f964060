"""Full disks, temporary files, read-only homes, and files that change or are huge."""

import contextlib
import errno
import io
import os
import resource
import shutil
import stat
import types

import numpy as np
import pytest

import oclfim
from oclfim.core.tuning import Tuning
from oclfim.runtime.files import open_output
from oclfim.runtime.scratch import Scratch, Spool
from oclfim.store import DiskChunk
from oclfim.store.disk.shard import ShardWriter
from tests.harness import FIRST, LATER, MIN_COUNT, built, expected, mined, names_in, nothing_leaks, shards_in
from tests.oracle import as_dict, fimi_text, parse_fimi

SPILLING = Tuning(resident=False, chunk_width=128)


@contextlib.contextmanager
def disk_full_at(nbytes):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (nbytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.fixture(params=["nameless", "named"])
def partial_files(request, monkeypatch):
    """Not every system can make a file that has no name."""
    if request.param == "named":
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)


@pytest.mark.parametrize("append", [False, True])
def test_a_disk_that_fills_at_any_point_of_a_build_keeps_the_older_store(tmp_path, append):
    folders = built(tmp_path)
    names, size = names_in(*folders), shards_in(*folders)[0].stat().st_size
    for limit in [*range(0, size, size // 12), size - 200]:
        with (
            nothing_leaks(tmp_path),
            pytest.raises(oclfim.DiskError, match=r"disk\d: cannot write the store.*free space"),
            disk_full_at(limit),
        ):
            oclfim.build(FIRST, store=folders, append=append, force=True, tuning=Tuning(chunk_width=256))
        assert names_in(*folders) == names
    assert mined(folders) == expected(FIRST)


@pytest.mark.parametrize("step", ["fsync", "rename"])
@pytest.mark.parametrize("good_calls", [0, 1])
def test_a_disk_that_fails_just_before_the_commit_keeps_the_older_store(tmp_path, monkeypatch, step, good_calls):
    folders = built(tmp_path)
    names, calls = names_in(*folders), [getattr(os, step)] * good_calls

    def failing(*arguments):
        if not calls:
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        calls.pop()(*arguments)

    monkeypatch.setattr(os, step, failing)
    with pytest.raises(oclfim.DiskError, match="older store is unchanged"):
        oclfim.build(LATER, store=folders)
    assert names_in(*folders) == names


def test_free_space_is_checked_before_shards_are_written(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: types.SimpleNamespace(free=100))
    with pytest.raises(oclfim.DiskError, match=r"needs about .* and 100 bytes is free"):
        built(tmp_path)
    assert names_in(tmp_path / "disk0") == []


def test_a_full_disk_keeps_the_older_output(tmp_path, partial_files):
    output = tmp_path / "out"
    oclfim.mine(FIRST, min_count=MIN_COUNT, output=output, format="fimi")
    older = output.read_bytes()
    for limit in (0, 1000, len(older) - 1):
        with nothing_leaks(tmp_path), pytest.raises(oclfim.DiskError, match="out: cannot be"), disk_full_at(limit):
            oclfim.mine(FIRST, min_count=MIN_COUNT, output=output, format="fimi")
        assert (names_in(tmp_path), output.read_bytes()) == (["out"], older)


def test_output_keeps_the_mode_and_the_link_of_the_file_it_replaces(tmp_path, partial_files):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    oclfim.mine(FIRST, min_count=MIN_COUNT, output=tmp_path / "link", format="fimi")
    assert (tmp_path / "link").is_symlink()
    assert stat.S_IMODE((tmp_path / "real").stat().st_mode) == 0o600
    assert parse_fimi((tmp_path / "real").read_text()) == expected(FIRST)
    assert names_in(tmp_path) == ["link", "real"]


def test_an_output_that_cannot_work_is_refused_before_the_run(tmp_path):
    for target in (tmp_path, tmp_path / "no" / "out", f"{tmp_path}/new/", "", tmp_path / ("x" * 300), io.StringIO(), 3):
        with pytest.raises(oclfim.UsageError), open_output(target):
            pytest.fail("the run began")
    assert names_in(tmp_path) == []


def test_a_raw_file_that_takes_a_little_at_a_time_gets_everything():
    class Trickle(io.RawIOBase):
        taken = b""

        def write(self, data):
            self.taken += bytes(data[:100])
            return min(len(data), 100)

    oclfim.mine(FIRST, min_count=MIN_COUNT, output=(file := Trickle()), format="fimi")
    assert parse_fimi(file.taken.decode()) == expected(FIRST)
    assert not file.closed


def test_a_full_temporary_folder_is_named(tmp_path):
    oclfim.mine(FIRST, min_count=MIN_COUNT, tuning=SPILLING)  # the kernels' cache needs the disk too
    with nothing_leaks(tmp_path), pytest.raises(oclfim.DiskError, match="--temp-dir") as error, disk_full_at(1000):
        oclfim.mine(FIRST, min_count=MIN_COUNT, temp_dir=tmp_path, tuning=SPILLING)
    assert str(tmp_path) in str(error.value)


def test_temporary_files_are_private_and_gone_afterwards(tmp_path, monkeypatch):
    seen, load = set(), DiskChunk.load

    def watching(chunk, *arguments):
        status = os.fstat(descriptor := chunk.file.file.fileno())
        folder = os.path.dirname(os.readlink(f"/proc/self/fd/{descriptor}"))
        seen.add((folder, status.st_nlink, status.st_mode & 0o077))
        return load(chunk, *arguments)

    monkeypatch.setattr(DiskChunk, "load", watching)
    with nothing_leaks(tmp_path):
        assert as_dict(oclfim.mine(FIRST, min_count=MIN_COUNT, temp_dir=tmp_path, tuning=SPILLING)) == expected(FIRST)
    assert seen == {(str(tmp_path), 0, 0)}
    with pytest.raises(oclfim.UsageError, match="is not a folder"):
        oclfim.mine(FIRST, min_count=MIN_COUNT, temp_dir=tmp_path / "absent")


def test_a_spool_can_grow_after_a_reading_that_stopped_early(tmp_path):
    with contextlib.closing(Scratch(tmp_path)) as scratch:
        spool = Spool(scratch, None)
        for number in range(4):
            spool.append(np.full((2, 3), number), np.empty(0))
            next(spool.records())
        assert [table.tolist() for table, _ in spool.records()] == [[[number] * 3] * 2 for number in range(4)]


def test_an_input_that_changes_between_passes_does_not_change_the_answer(tmp_path, monkeypatch):
    path, load = tmp_path / "in.dat", DiskChunk.load
    path.write_text(fimi_text(FIRST))
    monkeypatch.setattr(DiskChunk, "load", lambda *where: (path.write_text(fimi_text(LATER)), load(*where))[1])
    assert as_dict(oclfim.mine(path, min_count=MIN_COUNT, tuning=SPILLING)) == expected(FIRST)


def test_a_shard_that_is_cut_short_during_a_run_is_named(tmp_path, monkeypatch):
    folders, load = built(tmp_path), DiskChunk.load
    monkeypatch.setattr(DiskChunk, "load", lambda *where: (os.truncate(where[0].file.name, 100), load(*where))[1])
    with nothing_leaks(tmp_path), pytest.raises(oclfim.StoreError, match=r"\.h5: chunk \d is damaged"):
        mined(folders)


def test_a_store_is_read_where_the_system_has_no_preadv(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "preadv")
    assert mined(built(tmp_path)) == expected(FIRST)


def test_a_chunk_may_lie_beyond_4_gib(tmp_path, monkeypatch):
    add = ShardWriter.add

    def after_a_hole(writer, number, chunk):
        if number == 1:  # one byte makes HDF5 reserve it all, and the file stays sparse
            writer._hdf5.create_dataset("hole", (5 << 30,), np.uint8, fill_time="never")[0] = 0
        add(writer, number, chunk)

    monkeypatch.setattr(ShardWriter, "add", after_a_hole)
    [folder] = built(tmp_path, [[*basket, 99] for basket in FIRST], shards=1)
    try:
        monkeypatch.undo()
        offsets, preadv = [], os.preadv
        monkeypatch.setattr(os, "preadv", lambda *where: (offsets.append(where[2]), preadv(*where))[1])
        assert oclfim.info(folder, verify=True).nbytes > 5 << 30
        assert mined(folder) == expected([[*basket, 99] for basket in FIRST])
        assert max(offsets) > 1 << 32
    finally:
        shutil.rmtree(folder)
