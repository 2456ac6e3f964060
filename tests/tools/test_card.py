"""tools/gpu writes what its steps found, failures too, and keeps the rows of other devices."""

import dataclasses

import pytest

from oclfim.device import list_devices
from tools.bench import results
from tools.bench.results import Row
from tools.bench.suites import SUITES
from tools.card import trial
from tools.card.__main__ import main

PAGE = "before\n<!-- trials -->\n| device | checks |\n| --- | --- |\n| Another card | passed |\n<!-- end -->\nafter\n"


@pytest.fixture
def page(tmp_path, monkeypatch):
    reports = [dataclasses.replace(report, kind="cpu", terabits_per_second=4.0) for report in list_devices()]
    monkeypatch.setattr(trial, "list_devices", lambda: reports)
    (tmp_path / "page.md").write_text(PAGE)
    return tmp_path / "page.md"


def test_a_second_trial_replaces_the_first_and_a_failure_shows(page, monkeypatch):
    def step(module, *arguments):
        if module == "tools.bench":
            rows = [Row("", {"kernel Tbit/s": 3.0}, task="pairs"), Row("", {"ratio": 21.0}, task="Q-Scale 10000")]
            results.add(rows, type(page)(arguments[-1].removeprefix("--results=")))
        return module != failing

    monkeypatch.setattr(trial, "_passes", step)
    for failing, status, verdicts in ((None, 0, "passed | passed | passed"), ("pytest", 1, "passed | FAILED | passed")):
        assert main(["--cpu", f"--page={page}"]) == status, failing
        before, _, _, _, other, own, _, after = page.read_text().splitlines()
        assert (before, other, after) == ("before", "| Another card | passed |", "after")
        assert verdicts in own
        assert own.endswith("| 4.00 | 3.00 | 0.750 | - | - | 21.00 |")


def test_a_cpu_does_not_pass_for_a_gpu(page, capsys):
    assert main([f"--page={page}"]) == 1
    assert "Pass --cpu" in capsys.readouterr().err
    assert page.read_text() == PAGE


def test_the_cases_and_tests_that_a_trial_names_exist():
    assert set(trial.CASES) <= {task.name for suite in ("kernels", "main") for task in SUITES[suite]}
    assert all((trial.ROOT / test).exists() for test in trial.TESTS)
