"""Lines of FIMI text that repeat are held back and given a weight, and nothing that a user sees changes."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import oclfim
from oclfim.read.text import repeats
from oclfim.runtime.job import Job

LINES = ["1 2 3", "1 2 3 ", "1 2", "tea 2", "", "  ", "\u00a0", "3 3 7", "7 " * 40 + "9", "é 1", "5 " * 1100 + "6"]


@pytest.fixture(autouse=True)
def one_device(monkeypatch):
    """Several devices parse in turn, and hold nothing back."""
    monkeypatch.setattr(Job, "loaders", property(lambda job: job.devices[:1]))


@pytest.fixture
def held(monkeypatch):
    """The weights of the lines that were held back."""
    weights, held_lines = [], repeats.Repeats.held_lines

    def noting(self):
        for text, size, own in held_lines(self):
            weights.extend(own.tolist())
            yield text, size, own

    monkeypatch.setattr(repeats.Repeats, "held_lines", noting)
    return weights


def outcome(paths, merge, block_bytes=512, **options):
    found = oclfim.mine(paths, min_count=2, tuning=f"merge={merge},block_bytes={block_bytes}", **options)
    return sorted(found), found.summary.transactions, found.summary.skipped


@given(
    kinds=st.lists(st.sampled_from(LINES), max_size=6),
    ends=st.lists(st.sampled_from(["\n", "\r\n", "\r"]), min_size=1, max_size=2),
    block_bytes=st.sampled_from([100, 700, 1 << 16]),
    keep_empty=st.booleans(),
)
def test_the_answer_is_that_of_reading_every_line(tmp_path_factory, kinds, ends, block_bytes, keep_empty):
    rng, path = random.Random(1), tmp_path_factory.mktemp("repeats") / "log.dat"
    path.write_bytes("".join(rng.choice([*kinds, "1 4"]) + rng.choice(ends) for _ in range(200)).encode())
    options = {"block_bytes": block_bytes, "keep_empty": keep_empty, "layout": "fimi"}
    assert outcome([path, path], "always", **options) == outcome([path, path], "never", **options)


def test_an_error_names_its_line_among_those_that_were_held_back(tmp_path, held):
    (tmp_path / "a.dat").write_bytes(b"1 2\n" * 900)
    (tmp_path / "b.dat").write_bytes(b"1 2\n\n3 4\n" * 9000 + b"5 \xff\n" + b"1 2\n" * 9)
    with pytest.raises(oclfim.InputError, match=r"b\.dat, line 27001:"):
        outcome([tmp_path / "a.dat", tmp_path / "b.dat"], "always", block_bytes=5000, layout="fimi")


def test_the_longest_transactions_keep_their_numbers(tmp_path, held):
    (path := tmp_path / "log.dat").write_text("1 2\n\n3 4\n" * 300 + "1 2 3 4 5\n" + "1 2\n1 2 3\n" * 300)
    longest = oclfim.preview(path, layout="fimi", tuning="merge=always,block_bytes=512").long_transactions
    assert held
    assert longest[0] == (5, 601)
    assert [size for size, _ in longest] == [5, 3, 3, 3, 3]


@pytest.mark.parametrize(("kinds", "is_held"), [(50, True), (10**6, False)])
def test_only_an_input_that_repeats_is_given_weights(tmp_path, held, kinds, is_held):
    rng, path = random.Random(2), tmp_path / "log.dat"
    numbers = [7 if rng.random() < 0.1 else rng.randrange(kinds) for _ in range(20_000)]
    path.write_text("".join(f"{number % 5} 9 {10 + number}\n" for number in numbers))
    assert outcome(path, "", 20_000) == outcome(path, "never")
    assert bool(held) == is_held


def test_lines_that_find_the_table_full_are_all_read(tmp_path, held):
    (path := tmp_path / "log.dat").write_text("".join(f"{n % 3} {10 + n}\n" for n in range(300_000)) + "1 2\n" * 50)
    found = oclfim.mine(path, min_count=50, layout="fimi", tuning="merge=always")
    assert sorted(found) == [((0,), 100_000), ((1,), 100_050), ((1, 2), 50), ((2,), 100_050)]


def test_transactions_that_are_matched_keep_their_order(tmp_path, held):
    (path := tmp_path / "log.dat").write_text("1 2\n3\n" * 40)
    rules = oclfim.rules(path, min_count=2, min_confidence=0.5, tuning="merge=always")
    assert held
    held.clear()
    matched = [oclfim.match(path, rules=rules, tuning=f"merge={merge}").to_pandas() for merge in ("always", "never")]
    assert len(matched[0])
    assert matched[0].equals(matched[1])
    assert not held
