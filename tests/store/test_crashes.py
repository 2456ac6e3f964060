"""kill -9, signals and other processes: a store or an output file changes whole or not at all."""

import concurrent.futures
import os
import random
import shutil
import signal
import threading

import pytest

import oclfim
from oclfim import cli
from oclfim.core.tuning import Tuning
from oclfim.store.disk import changing
from oclfim.store.disk import folders as store_folders
from tests.harness import FIRST, LATER, MIN_COUNT, built, command, expected, mined, names_in, open_files, shards_in
from tests.oracle import fimi_text, parse_fimi

# For each change: what the store holds before, and what it holds after.
CHANGES = {"build": ([], LATER), "rebuild": ([FIRST, FIRST], LATER), "append": ([FIRST, FIRST], FIRST + FIRST + LATER)}
# These start from a store whose groups "old" and "kept" share a chunk.
CHANGES |= {"drop": ([FIRST, FIRST[:99]], FIRST[:99]), "replace": ([FIRST, FIRST[:99]], FIRST[:99] + LATER)}
CHANGES["compact"] = [FIRST[:20]] * 3, FIRST[:20] * 3 + LATER
OPTIONS = {
    "rebuild": ["--force"],
    "append": ["--append"],
    "compact": ["--append"],
    "replace": ["--replace", "--group=old"],
}

# A moment is a number of Python calls, on any thread, and so does not depend on the machine's speed.
KILL_AT_CALL = """
import atexit, itertools, os, sys, threading
import oclfim.api.mining, oclfim.api.stores, oclfim.cli.jobs, oclfim.cli.stores
calls = itertools.count()
def count(frame, event, _):
    if event == "call" and next(calls) == {moment}:
        os.kill(os.getpid(), 9)
atexit.register(lambda: print(next(calls)))
threading.setprofile(count)
sys.setprofile(count)
"""
SIGNAL_IN = """
import os, signal, {module}
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored
signal.signal(signal.SIGHUP, signal.SIG_DFL)
original = {module}.{function}
def signalling(*arguments, **keywords):
    {module}.{function} = original
    os.kill(os.getpid(), {number})
    return original(*arguments, **keywords)
{module}.{function} = signalling
"""


def prepare(parent, change):
    before, _ = CHANGES[change]
    folders = [parent / "disk0", parent / "disk1"]
    if change in ("drop", "replace"):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(changing, "MOST_SMALL_LAYERS", 1)
            for group, baskets in zip(("old", "kept"), before, strict=True):
                oclfim.build(baskets, store=folders, group=group, append=True)
    elif before:
        built(parent, *before)
    return folders


def state(folders, change):
    """Whether the store is as "before" or as "after". Either way, the next change works and tidies up."""
    before, after = CHANGES[change]
    try:
        transactions = oclfim.info(folders, verify=True).transactions
    except oclfim.StoreError:
        assert not before
        found = "before"
        oclfim.build(LATER, store=folders)
    else:
        found = "after" if transactions == len(after) else "before"
        baskets = after if found == "after" else [basket for part in before for basket in part]
        assert mined(folders) == expected(baskets)
        oclfim.build([[1]], store=folders, append=True)
        assert mined(folders) == expected([*baskets, [1]])
    info = oclfim.info(folders)
    assert names_in(*folders) == sorted([*map(os.path.basename, info.files), *[f"oclfim-{info.build}.done"] * 2])
    return found


def build_command(parent, change):
    (parent / "in.dat").write_text(fimi_text(LATER))
    stores = ["--store", parent / "disk0", "--store", parent / "disk1"]
    if change == "drop":
        return "drop", *stores, "--group=old"
    return "build", parent / "in.dat", *stores, "--tuning=chunk_width=128", *OPTIONS.get(change, [])


@pytest.mark.parametrize("change", CHANGES)
def test_a_crash_before_any_rename_or_removal_leaves_a_whole_store(tmp_path, monkeypatch, change):
    (tmp_path / "live").mkdir()
    folders, crashes = prepare(tmp_path / "live", change), []

    def crashing_before(step):
        def call(path, *arguments, **keywords):
            if str(path).startswith(str(tmp_path / "live")):
                crashes.append(shutil.copytree(tmp_path / "live", tmp_path / str(len(crashes))))
            return step(path, *arguments, **keywords)

        return call

    with monkeypatch.context() as patch:
        for step in ("rename", "unlink"):
            patch.setattr(os, step, crashing_before(getattr(os, step)))
        assert cli.run(list(map(str, build_command(tmp_path / "live", change)))) == 0
    states = [state([crash / folder.name for folder in folders], change) for crash in crashes]
    assert states == sorted(states, reverse=True)
    assert set(states) == {"before", "after"}


def killed_runs(start):
    """Yield after a whole run, and after each of a few that are killed. Most of a run's calls are its start-up."""
    with start(KILL_AT_CALL.format(moment=-1)) as whole:
        calls = int(whole.communicate()[0])
    assert whole.returncode == 0
    yield
    for share in random.Random(0).sample(range(30, 100), 3):
        with start(KILL_AT_CALL.format(moment=calls * share // 100)) as child:
            child.communicate()
        assert child.returncode in (0, -9)
        yield


@pytest.mark.parametrize(
    "change", [pytest.param(own, marks=[pytest.mark.thorough] * (own not in ("append", "replace"))) for own in CHANGES]
)
def test_kill_9_during_a_change_leaves_a_whole_store(tmp_path, change):
    def start(before):
        for folder in tmp_path.glob("disk*"):
            shutil.rmtree(folder)
        prepare(tmp_path, change)
        return command(*build_command(tmp_path, change), before=before)

    (tmp_path / "warm.dat").write_text("1 2\n")
    oclfim.mine(tmp_path / "warm.dat", min_count=1)  # a kernel's first build would add to the calls
    states = [state([tmp_path / "disk0", tmp_path / "disk1"], change) for _ in killed_runs(start)]
    assert set(states) == {"before", "after"}


def test_kill_9_during_a_run_leaves_the_older_output_and_no_temporary_file(tmp_path):
    (tmp_path / "in.dat").write_text(fimi_text(FIRST))
    output, options = tmp_path / "out", ["--temp-dir", tmp_path, "--tuning=resident=0,chunk_width=128"]

    def start(before):
        output.write_text("older")
        return command("mine", tmp_path / "in.dat", "--min-count", MIN_COUNT, "-o", output, *options, before=before)

    for _ in killed_runs(start):
        assert output.read_text() == "older" or parse_fimi(output.read_text()) == expected(FIRST)
        assert [name for name in names_in(tmp_path) if not name.endswith(".part")] == ["in.dat", "out"]


@pytest.mark.parametrize(
    ("module", "function", "number"),
    [
        ("oclfim.runtime.placement", "open_devices", signal.SIGINT),
        ("oclfim.store.census", "Census._add", signal.SIGTERM),
        ("oclfim.store.builder", "Builder._chunk", signal.SIGINT),
        ("oclfim.store.pages", "DiskChunk.load", signal.SIGINT),
        ("oclfim.stream.ring", "Ring.release", signal.SIGTERM),
        ("os", "replace", signal.SIGHUP),
    ],
)
def test_a_signal_in_any_phase_of_a_run_keeps_the_older_output(tmp_path, module, function, number):
    (tmp_path / "in.dat").write_text(fimi_text(FIRST))
    (tmp_path / "out").write_text("older")
    arguments = "mine", "in.dat", "--min-count=2", "-o", "out", "--temp-dir=.", "--tuning=resident=0,chunk_width=128"
    before = SIGNAL_IN.format(module=module, function=function, number=int(number))
    with command(*arguments, before=before, cwd=tmp_path) as child:
        assert len(child.communicate()[1].splitlines()) == 1
    assert child.returncode == 128 + number
    assert names_in(tmp_path) == ["in.dat", "out"]
    assert (tmp_path / "out").read_text() == "older"


@pytest.mark.parametrize(("module", "function"), [("oclfim.store.disk.shard", "_Unfailing.write"), ("os", "fsync")])
def test_ctrl_c_while_shards_are_written_keeps_the_older_store(tmp_path, module, function):
    folders = prepare(tmp_path, "rebuild")
    names, before = names_in(*folders), SIGNAL_IN.format(module=module, function=function, number=int(signal.SIGINT))
    with command(*build_command(tmp_path, "rebuild"), before=before) as child:
        assert child.communicate()[1] == b"oclfim: interrupted.\n"
    assert child.returncode == 130
    assert names_in(*folders) == names


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_run_that_waits_on_a_pipe_can_be_stopped_and_leaves_nothing(tmp_path, number):
    with command("mine", "-", "--min-count=2", "-o", tmp_path / "out") as child:
        child.stdin.write(b"1 2 3\n" * 100_000)  # more than a pipe holds, so the child is reading when this returns
        child.stdin.flush()
        assert any(target.startswith(str(tmp_path)) for target in open_files(child.pid))
        child.send_signal(number)
        assert child.wait(20) == (143 if number == signal.SIGTERM else -9)
    assert names_in(tmp_path) == []


def test_a_second_build_is_refused_and_mining_goes_on_while_one_is_under_way(tmp_path):
    folders = built(tmp_path)
    reading, go_on = threading.Event(), threading.Event()

    def baskets():
        yield from FIRST * 100  # past whatever a reader looks at before the lock is taken
        reading.set()
        go_on.wait()
        yield from LATER

    with concurrent.futures.ThreadPoolExecutor() as pool:
        first = pool.submit(oclfim.build, baskets(), store=folders, append=True)
        try:
            assert reading.wait(60)
            for append in (False, True):
                with pytest.raises(oclfim.StoreError, match="another build is writing here"):
                    oclfim.build(FIRST, store=folders[::-1], append=append)
            assert mined(folders) == expected(FIRST)
        finally:
            go_on.set()
        assert first.result().appends == 1
    assert mined(folders) == expected(FIRST * 101 + LATER)


@pytest.mark.parametrize("change", ["rebuild", "append", "drop", "replace"])
def test_a_run_that_has_opened_a_store_is_not_disturbed_by_a_change(tmp_path, monkeypatch, change):
    folders, load, (before, after) = prepare(tmp_path, change), oclfim.store.DiskChunk.load, CHANGES[change]
    changes = [lambda: cli.run(list(map(str, build_command(tmp_path, change))))]
    monkeypatch.setattr(oclfim.store.DiskChunk, "load", lambda *where: (changes and changes.pop()(), load(*where))[1])
    assert mined(folders, tuning=Tuning(resident=False, async_reads=False)) == expected(before[0] + before[1])
    assert mined(folders) == expected(after)


@pytest.mark.parametrize("append", [False, True])
@pytest.mark.parametrize("listed_first", [0, 1, 2])
def test_a_store_that_changes_while_it_is_listed_opens_whole(tmp_path, monkeypatch, append, listed_first):
    folders, listing = built(tmp_path), store_folders.store_files

    def torn_listing(folders):
        monkeypatch.undo()
        early = listing(folders[:listed_first])
        oclfim.build(LATER, store=folders, append=append)
        return early + listing(folders[listed_first:])

    monkeypatch.setattr(store_folders, "store_files", torn_listing)
    assert mined(folders) in (expected(FIRST), expected(FIRST + LATER if append else LATER))
    assert len(shards_in(*folders)) == (4 if append else 2)
