"""A run that is stopped and resumed, any number of times, writes each itemset once."""

import json
import os
import random
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import oclfim
from oclfim.core.tuning import Tuning
from oclfim.write import checkpoint
from tests.oracle import answer, fimi_text, parse_fimi

rng = random.Random(3)
BASKETS = [[item for item in range(13) if rng.random() < 0.7] + [20 + rng.randrange(9)] for _ in range(120)] * 6


@pytest.fixture
def files(tmp_path):
    (tmp_path / "in.dat").write_text(fimi_text(BASKETS))
    return {"source": tmp_path / "in.dat", "output": tmp_path / "out.txt", "checkpoint": tmp_path / "saved"}


def interrupt_at_save(monkeypatch, number):
    """Stop just before a save, when the text is furthest ahead of the checkpoint."""
    saves, save = iter(range(number)), checkpoint._save

    def failing(*arguments):
        if next(saves, None) is None:
            raise KeyboardInterrupt
        save(*arguments)

    monkeypatch.setattr(checkpoint, "_save", failing)


@pytest.mark.parametrize(
    "query",
    [{}, {"target": "closed"}, {"target": "maximal"}, {"target": "generators"}, {"require": [1], "max_length": 6}],
)
@pytest.mark.parametrize("method", ["auto", "levelwise"])
def test_resuming_on_other_devices_and_kernels_loses_and_doubles_nothing(files, monkeypatch, method, query):
    rng, runs = random.Random(1), 0
    while True:
        runs += 1
        pairs, profile = rng.choice(["walk", "tally", "product"]), rng.choice(["cpu", "gpu"])
        tuning = Tuning(profile, copy=profile == "gpu", pairs=pairs, launch_work=40, checkpoint_seconds=0)
        with monkeypatch.context() as patch:
            interrupt_at_save(patch, runs + 1)
            try:
                how = {"method": method, "devices": rng.choice(["0", "all"]), "tuning": tuning}
                summary = oclfim.mine(**files, min_count=36, **query, **how)
                break
            except KeyboardInterrupt:
                assert not files["output"].exists()
    expected = answer(BASKETS, 36, **query)
    assert runs > 1
    assert parse_fimi(files["output"].read_text()) == expected
    assert summary.itemsets == len(expected)
    assert not list(files["checkpoint"].glob("*.npz"))
    assert not list(files["output"].parent.glob(".*.part"))


def test_projections_too_large_for_memory_resume_too(files, monkeypatch):
    tuning = Tuning(work_bytes=1500, checkpoint_seconds=0)
    for saves in (3, 6, 9):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            interrupt_at_save(patch, saves if saves < 9 else 0)
            oclfim.mine(**files, min_count=120, method="deep", tuning=tuning)
    oclfim.mine(**files, min_count=120, method="deep", tuning=tuning)
    assert parse_fimi(files["output"].read_text()) == answer(BASKETS, 120)


def test_a_run_survives_kill_9(files):
    command = [sys.executable, "-m", "oclfim", "mine", files["source"], "--min-count", "12", "-o", files["output"]]
    command += [
        "--format",
        "csv",
        "--checkpoint",
        files["checkpoint"],
        "--tuning",
        "launch_work=20,checkpoint_seconds=0",
    ]
    state, rng = files["checkpoint"] / checkpoint.STATE, random.Random(2)
    for _ in range(3):
        before = state.exists() and state.stat().st_mtime_ns
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None and (state.exists() and state.stat().st_mtime_ns) == before:
                time.sleep(0.001)
            time.sleep(rng.random() / 200)
            process.send_signal(signal.SIGKILL)
    subprocess.run(command, check=True, capture_output=True)
    whole = files["output"].with_name("whole.csv")
    oclfim.mine(files["source"], min_count=12, output=whole)
    assert sorted(files["output"].read_text().splitlines()) == sorted(whole.read_text().splitlines())


@pytest.mark.parametrize("change", ["threshold", "input", "state", "text"])
def test_a_checkpoint_that_does_not_fit_is_refused(files, monkeypatch, change):
    options = {"min_count": 36, "tuning": Tuning(launch_work=40, checkpoint_seconds=0)}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt_at_save(patch, 2)
        oclfim.mine(**files, **options)
    if change == "threshold":
        options["min_count"] = 37
    elif change == "input":
        files["source"].write_text(fimi_text(BASKETS[1:]))
    else:
        os.truncate(
            files["checkpoint"] / checkpoint.STATE
            if change == "state"
            else next(files["output"].parent.glob(".*.part")),
            9,
        )
    with pytest.raises(oclfim.UsageError, match="start over"):
        oclfim.mine(**files, **options)


@pytest.mark.parametrize(
    "option", [{"output": "-"}, {"count": True}, {"sort": True}, {"format": "parquet"}, {"format": "xlsx"}]
)
def test_only_streamed_text_can_be_resumed(files, option):
    with pytest.raises(oclfim.UsageError, match="-o FILE"):
        oclfim.mine(**(files | option), min_count=36)


def stop_once(monkeypatch, **options):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt_at_save(patch, 2)
        oclfim.mine(**options)


@pytest.mark.parametrize("held_in", ["file", "array", "lists"])
def test_a_resume_is_refused_after_a_change_that_keeps_every_count(files, monkeypatch, tmp_path, held_in):
    rows = [*BASKETS * 2, [1, 2], [3, 4], [1, 3], [2, 4]]
    files["source"].write_text(fimi_text(rows))
    options = files | {"min_count": 72, "tuning": Tuning(launch_work=40, checkpoint_seconds=0)}

    def with_weights(last):
        weights = np.array([1] * (len(rows) - 4) + last)
        if held_in != "file":
            return {"weights": weights} | ({"source": rows} if held_in == "lists" else {})
        (tmp_path / "weights").write_text("".join(f"{weight}\n" for weight in weights))
        os.utime(tmp_path / "weights", (1, 1))
        return {"weights": tmp_path / "weights"}

    stop_once(monkeypatch, **options | with_weights([2, 2, 1, 1]))
    with pytest.raises(oclfim.UsageError, match="input has changed"):
        oclfim.mine(**options | with_weights([1, 1, 2, 2]))
    summary = oclfim.mine(**options | with_weights([2, 2, 1, 1]))
    assert summary.itemsets == len(answer([*rows, [1, 2], [3, 4]], 72))


@pytest.mark.parametrize("name", ["out.json", "out.csv.gz", "out.tsv.zst"])
def test_other_text_resumes_and_stays_as_private_as_the_file_that_it_replaces(files, monkeypatch, name):
    path = files["output"] = files["output"].with_name(name)
    path.touch(0o600)
    options = files | {"min_count": 36, "tuning": Tuning(launch_work=40, checkpoint_seconds=0)}
    stop_once(monkeypatch, **options)
    [partial] = path.parent.glob(".*.part")
    assert partial.stat().st_mode & 0o777 == 0o600
    oclfim.mine(**options)
    assert path.stat().st_mode & 0o777 == 0o600
    assert len(oclfim.load(path)) == len(answer(BASKETS, 36))
    if name.endswith("json"):
        assert len(json.loads(path.read_text())) == len(answer(BASKETS, 36))
