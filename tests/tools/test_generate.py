"""The generator of synthetic transactions."""

import csv
import re
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pytest

from oclfim.core.tuning import Tuning
from oclfim.device import open_devices
from tools.generator.__main__ import main
from tools.generator.documents import Documents
from tools.generator.driver import generate
from tools.generator.quest import Quest
from tools.generator.tables import MAX_ITEMS, Model, alias_table, group_table

ROOT = Path(__file__).parents[2]
MODELS = pytest.mark.parametrize("settings", [Quest(), Documents()], ids=["quest", "documents"])


def text_of(model, transactions, seed=1, **tuning):
    device = open_devices(None, Tuning(**tuning))[0]
    return b"".join(map(bytes, generate(model, transactions, seed, device)))


def baskets_of(settings, transactions):
    return [list(map(int, line.split())) for line in text_of(settings.model(1), transactions).splitlines()]


@MODELS
def test_lines_hold_ascending_distinct_ids_in_plain_decimal(settings):
    model = settings.model(1)
    text = text_of(model, 8000)
    baskets = [sorted(set(map(int, line.split()))) for line in text.splitlines()]
    assert len(baskets) == 8000
    assert text.decode() == "".join(" ".join(map(str, basket)) + "\n" for basket in baskets)
    assert all(0 < len(basket) <= model.longest and basket[-1] < model.items for basket in baskets)


def test_ids_of_every_width_are_written_exactly():
    items = [0, *(10**power + step for power in range(1, 7) for step in (-1, 0)), 1_234_567, MAX_ITEMS - 1]
    always_one, always_zero = alias_table(np.array([0.0, 1.0])), alias_table(np.array([1.0]))
    arguments = [*always_one, *always_zero, *group_table([np.array(items)]), np.zeros(1, np.uint32)]
    text = text_of(Model("quest", arguments, MAX_ITEMS, len(items)), 2)
    assert text.decode() == 2 * (" ".join(map(str, items)) + "\n")


@MODELS
def test_every_device_profile_writes_the_same_bytes(settings):
    # Enough for the profiles to cut the work into launches differently.
    model, transactions = settings.model(1), 8000 if isinstance(settings, Documents) else 150_000
    assert text_of(model, transactions, profile="cpu") == text_of(model, transactions, profile="gpu", copy=True)


def test_a_smaller_set_is_the_start_of_a_larger_one_and_seeds_differ():
    model = Quest().model(1)
    assert text_of(model, 20_000).startswith(text_of(model, 7000))
    assert text_of(model, 100, seed=1) != text_of(model, 100, seed=2)


def test_blocks_do_not_repeat_each_other():
    lines = text_of(Documents().model(1), 12_000).splitlines()
    assert len(set(lines)) == len(lines)


def test_quest_baskets_have_the_asked_mean_length():
    assert np.mean([len(basket) for basket in baskets_of(Quest(40, 10), 5000)]) == pytest.approx(40, rel=0.05)


def test_documents_are_shaped_like_webdocs():
    documents = baskets_of(Documents(), 5000)
    lengths = [len(words) for words in documents]
    counts = Counter(word for words in documents for word in words)
    assert np.mean(lengths) == pytest.approx(177, rel=0.03)
    assert np.median(lengths) < np.mean(lengths) < max(lengths) / 4
    assert 220 < sum(count >= 500 for count in counts.values()) < 280


def test_an_alias_table_keeps_its_weights():
    weights = np.random.default_rng(0).exponential(size=50)
    table, rows = alias_table(weights)
    kept = table[:, 0] / 2**32
    assert (kept + np.bincount(table[:, 1], 1 - kept, rows)) / rows == pytest.approx(weights / weights.sum(), abs=1e-5)


@pytest.mark.parametrize("name", ["sample.dat", "shop.csv"])
def test_the_documented_command_makes_the_sample(name, tmp_path):
    command = re.search(rf"\| {name} .*`tools/generate (.*)`", (ROOT / "data/README.md").read_text())[1]
    assert main([*command.split(), "-o", str(tmp_path / name)]) == 0
    assert (tmp_path / name).read_bytes() == (ROOT / "data" / name).read_bytes()


def test_the_shop_sells_tonic_water_with_gin():
    orders = defaultdict(set)
    with (ROOT / "data/shop.csv").open() as file:
        for row in csv.DictReader(file):
            orders[row["Product"]].add(row["Order"])
    assert len(set.union(*orders.values())) == 3000
    assert len(orders["gin"] & orders["tonic water"]) > 0.75 * len(orders["gin"])


@pytest.mark.parametrize("options", ["-D 0", "-D many", "-D 1.5", "-D nan", "-D 5 -N 20M", "-D 5 --corruption 2"])
def test_a_number_out_of_range_is_refused(options, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["quest", *options.split()])
    assert f"{options.split()[-1]} is not a" in capsys.readouterr().err


def test_a_closed_pipe_ends_an_endless_run_quietly():
    command = [sys.executable, "-m", "tools.generator", "quest", "-D", "1000G"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().endswith(b"\n")
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 0
