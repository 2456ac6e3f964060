"""The benchmark: its bookkeeping on scripted miners, and its commands on the real ones."""

import itertools
import json
import sys
import xml.etree.ElementTree as ET
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from tools.bench import miners, report, results
from tools.bench.__main__ import main
from tools.bench.feature_cases import FEATURES, SHAPES
from tools.bench.miners import Job, Miner
from tools.bench.process import BenchmarkError, run
from tools.bench.race import fastest_peer, finish, output_bytes
from tools.bench.results import Row
from tools.bench.settings import Settings
from tools.bench.timing import Side, alternate

ROOT = Path(__file__).parents[2]
SLOW = pytest.mark.thorough
IMPORT_PANDAS = ("rusket", "rusket-negfin", "mlxtend")
needs_pyfim = pytest.mark.skipif(not miners.PEERS["pyfim"].installed, reason="pyfim is not installed")
JOB = Job(Path("unread.dat"), 1)
# Item 1 is in every transaction, which some peers mishandle.
BASKETS = [(1, 2, 3), (1, 2, 3, 4), (1, 2), (1, 3, 4), (1, 4, 5), (1, 2, 3, 5), (1,)]


@pytest.fixture(autouse=True)
def importable_tools(monkeypatch):
    monkeypatch.chdir(ROOT)


@pytest.fixture
def settings(tmp_path):
    return Settings(cache=tmp_path, scratch=tmp_path, repeats=3, repeat_seconds=600, patience=600)


def scripted(name, script):
    return Miner(name, lambda job: ["sh", "-c", script], lambda job, stdout: int(stdout))


def race_row(case, ours, theirs):
    figures = {"oclfim s": ours, "peer s": theirs, "ratio": theirs / ours, "fastest peer": "lcm"}
    return Row(case, figures, suite="main", task=case, conditions="seed 1")


def test_a_run_reports_its_status_output_and_peak_memory():
    result = run([sys.executable, "-c", "print(len(b'x' * 10**8)); exit('broken')"], time_limit=600)
    assert (result.stdout, result.failure) == ("100000000\n", "failed with status 1 broken")
    assert result.peak_bytes > 10**8


def test_a_run_can_be_fed_by_a_pipe_whose_failure_is_noticed():
    assert run(["cat"], time_limit=600, fed_by=["echo", "1 2"]).stdout == "1 2\n"
    with pytest.raises(BenchmarkError, match="feeds the pipe"):
        run(["cat"], time_limit=600, fed_by=["false"])


def test_a_peer_that_crashes_miscounts_or_lags_never_wins(settings):
    peers = [
        scripted("crashes", "exit 3"),
        scripted("miscounts", "echo 6"),
        scripted("right", "echo 7"),
        scripted("endless", "exec sleep 600"),
    ]
    best, notes = fastest_peer(peers, JOB, 7, 1.0, settings)
    assert best.miner.name == "right"
    assert notes == {"crashes": "failed with status 3", "miscounts": "wrong answer 6", "endless": "slower"}


def test_an_answer_that_no_peer_shares_fails_the_case(settings):
    with pytest.raises(BenchmarkError, match="oclfim found 7, and no peer agrees: other found 6"):
        fastest_peer([scripted("other", "echo 6")], JOB, 7, 1.0, settings)


def test_a_peer_far_slower_than_oclfim_is_stopped_and_gives_a_lower_bound(settings):
    settings, endless = replace(settings, peer_limit=0.5), scripted("endless", "exec sleep 600")
    peer, notes = fastest_peer([endless], JOB, 7, 1.0, settings)
    row = finish("case", Side(scripted("oclfim", "echo 7"), JOB), peer, 7, notes, settings)
    assert "lower bound" in row.figures["notes"] and len(row.times["endless"]) == 1


def test_peers_left_out_for_lack_of_time_are_named(settings):
    peers = [scripted("first", "echo 7"), scripted("second", "exec sleep 600"), scripted("third", "echo 7")]
    assert fastest_peer(peers, JOB, 7, 1.0, replace(settings, patience=0))[1] == {
        "second": "slower",
        "third": "not tried",
    }


def test_sides_take_turns_and_every_count_is_checked(settings, tmp_path):
    log = tmp_path / "log"
    sides = [Side(scripted(name, f"printf {name} >> '{log}'; echo 7"), JOB) for name in "ab"]
    alternate(sides, 7, settings)
    assert log.read_text() == "ababab"
    with pytest.raises(BenchmarkError, match="a found 7"):
        alternate([Side(sides[0].miner, JOB)], 8, settings)


def test_the_size_of_an_output_is_estimated_from_its_lengths(tmp_path):
    (tmp_path / "in.dat").write_text("10 20 30\n")
    assert output_bytes(Job(tmp_path / "in.dat", 5), {1: 2, 2: 1}, 3) == len("10 (5)\n20 (5)\n10 20 (5)\n")


def brute_force_total(target):
    subsets = (subset for items in BASKETS for n in range(1, 5) for subset in itertools.combinations(items, n))
    counts = {frozenset(subset): count for subset, count in Counter(subsets).items() if count >= 2}
    if target == "rules":
        rules = [(items - {item}, count) for items, count in counts.items() if len(items) > 1 for item in items]
        return sum(100 * count >= miners.CONFIDENCE_PERCENT * counts[left] for left, count in rules)
    above = [[counts[other] == count for other in counts if other > items] for items, count in counts.items()]
    return sum({"all": True, "closed": not any(same), "maximal": not same}[target] for same in above)


@pytest.mark.parametrize("written", [pytest.param(False, id="counted"), pytest.param(True, id="written", marks=SLOW)])
@pytest.mark.parametrize(
    ("miner", "target"),
    [
        pytest.param(miner, target, id=f"{miner.name}-{target}", marks=[SLOW] if miner.name in IMPORT_PANDAS else [])
        for miner in [miners.oclfim(), *miners.PEERS.values()]
        for target in miner.targets
        if miner.installed
    ],
)
def test_every_installed_miner_is_asked_the_same_question(miner, target, written, tmp_path):
    path = tmp_path / "in.dat"
    path.write_text("".join(" ".join(map(str, items)) + "\n" for items in BASKETS))
    side = Side(miner, Job(path, 2, target, universal_items=1, output=tmp_path / "out.txt" if written else None))
    assert side.total(side.attempt(600)) == brute_force_total(target)


def test_the_geometric_mean_leaves_out_cases_that_a_peer_finishes_within_a_second():
    text = report.markdown([race_row("a", 1.0, 2.0), race_row("b", 1.0, 8.0), race_row("c", 0.25, 0.125)])
    assert "| b | 1.00 | 8.00 | 8.00 | lcm |" in text
    assert "(2 of 3 cases), the geometric mean of the ratios is 4.00 and the least 2.00" in text


def test_a_new_measurement_replaces_only_its_own_case(tmp_path):
    path = tmp_path / "results.json"
    failed = replace(race_row("a", 1.0, 2.0), case="a failed", figures={"failure": "crashed"})
    other_seed = replace(race_row("a", 1.0, 4.0), conditions="seed 2")
    for row in (failed, race_row("b", 1.0, 2.0), other_seed, race_row("a", 1.0, 3.0)):
        results.add([row], path)
    assert results.load(path) == [race_row("a", 1.0, 3.0), race_row("b", 1.0, 2.0), other_seed]


def test_saved_results_become_a_table_and_a_chart(tmp_path):
    results.add([race_row("chess 960", 0.5, 2.0)], tmp_path / "results.json")
    outputs = ["--markdown", str(tmp_path / "table.md"), "--chart", str(tmp_path / "chart.svg")]
    assert main(["report", str(tmp_path / "results.json"), *outputs]) == 0
    assert "| chess 960 | 0.500 | 2.00 | 4.00 | lcm |" in (tmp_path / "table.md").read_text()
    assert {"chess 960", "4.00x lcm"} <= set(ET.parse(tmp_path / "chart.svg").getroot().itertext())


def test_a_case_whose_public_file_is_absent_is_skipped(tmp_path, capsys):
    assert main(["run", "main", "--cases", "chess 1918", "--datasets", str(tmp_path), "--cache", str(tmp_path)]) == 0
    assert "chess 1918: skipped" in capsys.readouterr().err


@needs_pyfim
def test_a_suite_runs_from_the_generator_to_the_saved_rows(tmp_path):
    files = ["--cache", str(tmp_path), "--results", str(tmp_path / "results.json")]
    small = ["--size", "0.002", "--shift", "3", "--repeats", "1"]
    assert main(["run", "main", "--cases", "documents 50000", "--peers", "pyfim", *small, *files]) == 0
    counted, written = json.loads((tmp_path / "results.json").read_text())
    assert (counted["case"], written["case"]) == ("documents 300 counted", "documents 300 written")
    assert counted["figures"]["found"] == written["figures"]["found"] > 0
    assert counted["figures"]["fastest peer"] == "pyfim"


@needs_pyfim
@pytest.mark.parametrize(
    "name", [pytest.param(case.name, marks=[] if case.name == "list" else [SLOW]) for case in [*FEATURES, *SHAPES]]
)
def test_a_feature_is_timed_at_each_size_and_agrees_with_its_peers(name, tmp_path_factory, capsys):
    cache = tmp_path_factory.getbasetemp() / "benchmark"
    assert main(["run", "features", "shapes", "--cases", name, "--size", "0.001", "--cache", str(cache)]) == 0
    assert "| case | via | found | small s | large s | 10x s |" in capsys.readouterr().out
