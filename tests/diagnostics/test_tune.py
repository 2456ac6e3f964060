"""`oclfim tune` keeps what is clearly faster and gives the right answer, and later jobs use it."""

import re

import pytest

import oclfim
from oclfim import cli
from oclfim.core.tuning import Tuning
from oclfim.device import cache, discover, open_devices
from oclfim.device.shape import CPU, GPU
from oclfim.diagnostics import tune
from oclfim.store.builder import Builder
from tests.oracle import as_dict, frequent, make_baskets


@pytest.fixture(autouse=True)
def own_sizes(tmp_path, monkeypatch):
    """Sizes are saved in the test's folder, and built programs stay in the usual cache."""
    usual = cache._path
    monkeypatch.setattr(
        cache, "_path", lambda key: (tmp_path if key.startswith("tuned") else cache.folder()) / usual(key).name
    )
    monkeypatch.setattr(discover, "_opened", {})
    monkeypatch.setattr(tune, "TRANSACTIONS", 2000)
    monkeypatch.setattr(tune, "PAIR_SECONDS", 0)


def pretend(monkeypatch, seconds, answer=lambda sizes: "right"):
    monkeypatch.setattr(tune.Tuner, "_time", lambda _, job, sizes, only_pairs: (seconds(sizes), answer(sizes)))


def tuned(*arguments):
    assert cli.run(["tune", "--devices=0", *arguments]) == 0
    shape = open_devices(0)[0].shape
    return {name: getattr(shape, name) for name in tune.CANDIDATES if getattr(shape, name) != getattr(CPU, name)}


def test_every_size_is_timed_on_the_device_and_gives_the_same_answer(capsys, monkeypatch):
    monkeypatch.setattr(tune, "ROUNDS", 1)
    tuned()
    report = capsys.readouterr().out
    timed = re.findall(r"(\w+)=\d+: [\d.]+ of the time", report)
    assert timed == [name for name, values in tune.CANDIDATES.items() if name != "group" for _ in values[1:]]
    assert "FAILED" not in report


def test_the_best_sizes_serve_later_jobs_until_a_reset(monkeypatch):
    gains = {("tile_rows", 32): 0.8, ("tile_rows", 64): 0.9, ("tile_lanes", 128): 0.9, ("chunk_width", 16384): 0.9}
    pretend(monkeypatch, lambda sizes: 10 + sum(gains.get(size, 1) * 10 - 10 for size in sizes.items()))
    assert tuned() == {"tile_rows": 32, "tile_lanes": 128, "chunk_width": 16384}

    widths, make = [], Builder._chunk
    monkeypatch.setattr(Builder, "_chunk", lambda self, width, *rest: widths.append(width) or make(self, width, *rest))
    baskets = make_baskets(3, 20_000, 70, longest=4)
    found = oclfim.mine(baskets, min_count=20, method="levelwise", devices=0, tuning=Tuning(pairs="product"))
    assert as_dict(found) == frequent(baskets, 20)
    assert (len(widths), widths[0]) == (2, 16384)
    assert open_devices(0, Tuning(tuned=False))[0].shape.tile_rows == CPU.tile_rows
    assert tuned("--reset") == {}


def test_a_small_gain_leaves_the_defaults(monkeypatch):
    pretend(monkeypatch, lambda sizes: 0.97 if sizes["tile_rows"] == 64 else 1)
    assert tuned() == {}


def test_a_gain_that_does_not_repeat_leaves_the_defaults(monkeypatch):
    times = iter([0.5, 0.5, 0.5, 0.5, 1.01, 0.5])
    pretend(monkeypatch, lambda sizes: next(times) if sizes["tile_rows"] == 64 else 1)
    assert tuned() == {}


def test_a_fast_size_with_a_wrong_answer_is_reported_and_not_kept(monkeypatch, capsys):
    pretend(monkeypatch, lambda sizes: 0.1 if sizes["tile_rows"] == 64 else 1, lambda sizes: sizes["tile_rows"] == 64)
    assert tuned() == {}
    assert "tile_rows=64: FAILED: wrong answer" in capsys.readouterr().out


def test_sizes_that_cannot_be_saved_are_an_error(monkeypatch, capsys):
    monkeypatch.setattr(cache, "lasts", lambda: False)
    assert cli.run(["tune", "--reset"]) == 1
    assert "XDG_CACHE_HOME" in capsys.readouterr().err


@pytest.mark.thorough
def test_another_group_is_kept_only_if_every_kernel_works_with_it(monkeypatch):
    pretend(monkeypatch, lambda sizes: 0.5 if sizes["group"] == 32 else 1)
    as_gpu = Tuning(profile="gpu")
    tuner = tune.Tuner(0, as_gpu)
    assert [(trial.name, trial.value) for trial in tuner.trials() if trial.wins] == [("group", 32)]
    tuner.save()
    assert vars(open_devices(0, as_gpu)[0].shape) == vars(GPU) | {"group": 32}

    monkeypatch.setattr("oclfim.diagnostics.check.Check.problem", lambda *_: "wrong answer")
    assert not any(trial.wins for trial in tune.Tuner(0, as_gpu).trials())
