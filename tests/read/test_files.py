"""FIMI and SPMF text, and the ways in which bytes arrive."""

import bz2
import gzip
import io
import lzma
import os
import signal
import subprocess
import sys
import threading
import zipfile

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import oclfim
from oclfim.core.tuning import Tuning
from oclfim.store.census import Census
from tests.read.test_tables import as_parquet, bag, reading, stream

PROFILES = pytest.mark.parametrize("profile", ["cpu", "gpu"])
EDGES = [0, 9, 99_999_999, 100_000_000, *((1 << bits) + step for bits in (23, 31, 32, 63) for step in (-1, 0))]
NUMBERS = st.one_of(st.integers(0, 30), st.sampled_from(EDGES[:-1]), st.integers(0, (1 << 63) - 1)).map(str)
WORDS = st.one_of(
    NUMBERS,
    st.sampled_from(["007", "00", "-1", "1e3", "1.5", "NA", str(1 << 63), "9" * 30, "x" * 63, "x" * 64, "x" * 300]),
    st.text("ab1é茶,", min_size=1, max_size=18),
)


@st.composite
def texts(draw, tokens):
    spaces = st.text(" \t\v\f\xa0\u3000", min_size=1, max_size=3) | st.just(" ")
    lines = [
        draw(st.just("") | spaces)
        + "".join(token + draw(spaces) for token in draw(st.lists(tokens, max_size=8)))[
            : draw(st.sampled_from([None, -1]))
        ]
        + draw(st.sampled_from(["\n", "\r\n", "\r"]))
        for _ in range(draw(st.integers(1, 12)))
    ]
    return "".join(lines) + draw(st.just("") | tokens)


def tokenized(text, keep_empty):
    lines = [line.decode().split() for line in text.encode().splitlines()]
    tokens = {token for line in lines for token in line}
    is_numbers = all(token.isdigit() and str(int(token)) == token and int(token) < 1 << 63 for token in tokens)
    kept = [list(map(int, line)) if is_numbers else line for line in lines if line or keep_empty]
    return bag(kept), "fimi", len(lines) - len(kept)


@PROFILES
@given(texts(NUMBERS) | texts(WORDS), st.sampled_from([0, 1, 7, 64, 300]), st.booleans(), st.booleans())
def test_fimi_text_reads_as_a_plain_tokenizer_reads_it(profile, text, block_bytes, keep_empty, has_mark):
    source, tuning = stream("\ufeff" * has_mark + text), Tuning(profile=profile, block_bytes=block_bytes)
    assert reading(source, tuning, layout="fimi", keep_empty=keep_empty)[:3] == tokenized(text, keep_empty)


@PROFILES
@pytest.mark.parametrize("block_bytes", [0, 16])
@pytest.mark.parametrize("bad", [b"\xff", b"\x00", b"caf\xe9", b"\xe8\x8c"])
def test_a_bad_byte_is_named_with_its_file_and_line(profile, block_bytes, bad):
    source = stream(b"1 2\r\n\n3\r" * 20 + b"4 " + bad + b" 5\n6\n", "shop.dat")
    with pytest.raises(oclfim.InputError, match=r"shop\.dat, line 61: byte 0x.*--encoding"):
        reading(source, Tuning(profile=profile, block_bytes=block_bytes))


@pytest.mark.parametrize(
    ("name", "text", "baskets"),
    [
        ("a", "1\t2\t3\n4 5\n", [[1, 2, 3], [4, 5]]),
        ("a.csv", "1 2 3\n4\n", [[1, 2, 3], [4]]),
        ("a.dat", "tea\tjam oat\n", [["tea", "jam", "oat"]]),
        ("a", "#tea #jam\n@ann [x]\n", [["#tea", "#jam"], ["@ann", "[x]"]]),
        ("a", "# shop, 2024\n1 2\n% more\n3\n", [[1, 2], [3]]),
        ("a", "# shop\ntea jam\n", [["tea", "jam"]]),
        (
            "a",
            "@CONVERTED_FROM_TEXT\r\n@ITEM=1=salt, fine\r\n1\r\n@ITEM=2=a=b\r\n1 2 3",
            [["salt, fine"], ["salt, fine", "a=b", "3"]],
        ),
    ],
)
def test_fimi_and_spmf_are_told_from_tables(name, text, baskets):
    for keep_empty in (False, True):
        assert reading(stream(text, name), keep_empty=keep_empty)[:2] == (bag(baskets), "fimi")


def test_fimi_honours_missing_and_skip_rows():
    assert reading(stream("my shop\n1 ? 2\n?\n"), missing="?", skip_rows=1).baskets == bag([[1, 2], []])


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["1 -1 2 -1 -2\n"], "sequences"),
        (["1 2:10:3 7\n"], "utilities"),
        (["@ITEM=1=tea\n1\n", "@ITEM=1=jam\n1\n"], "at odds"),
        (["1 2\n", "tea,jam\n1,0\n"], "one file reads as fimi, and another as onehot"),
    ],
)
def test_what_would_be_misread_is_refused(texts, message):
    with pytest.raises(oclfim.InputError, match=message):
        reading(list(map(stream, texts)))


def zipped(*contents):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, content in enumerate(contents):
            archive.writestr(f"folder/{number}", content)
    return file.getvalue()


PACKERS = {
    "gzip": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zstd": lambda content: pa.compress(content, "zstd", asbytes=True),
    "lz4": lambda content: pa.compress(content, "lz4", asbytes=True),
    "zip": zipped,
}
TEXTS = [b"tea jam\ntea\n" * 9000, b"tea,jam\ntea\n" * 9000]
BASKETS = bag([["tea", "jam"], ["tea"]] * 9000)


@pytest.mark.parametrize("packer", PACKERS)
def test_compression_is_told_from_the_first_bytes_and_a_cut_file_is_an_error(packer, tmp_path):
    for text in TEXTS:
        packed = PACKERS[packer](text)
        (tmp_path / "shop").write_bytes(packed)
        assert reading(tmp_path / "shop").baskets == BASKETS
        with pytest.raises(oclfim.InputError, match=r"cut: .*cut short"):
            reading(stream(packed[:-7], "cut"))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes")
@pytest.mark.parametrize(
    "content", [TEXTS[0], zipped(TEXTS[1]), as_parquet({"items": [["tea", "jam"], ["tea"]] * 90})], ids=len
)
def test_a_named_pipe_is_as_good_as_a_file(content, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=(content,), daemon=True).start()
    assert reading(tmp_path / "pipe").baskets == reading(stream(content)).baskets


def test_several_files_share_their_labels(tmp_path):
    for name, text in {"a": "1 2", "b": "", "c": "2,tea\ntea\n"}.items():
        (tmp_path / name).write_text(text)
    found = reading([str(tmp_path / "a"), tmp_path / "b", io.StringIO("tea 1"), tmp_path / "c"])
    assert found.baskets == bag([["1", "2"], ["tea", "1"], ["2", "tea"], ["tea"]])


def test_what_cannot_be_opened_is_named(tmp_path):
    for source, message in (
        (tmp_path / "no", "no such file"),
        (tmp_path, "no files in it"),
        (stream(zipped("1", "2")), "2 files"),
    ):
        with pytest.raises(oclfim.InputError, match=message):
            reading(source)


def test_standard_input_may_be_compressed(shell):
    done = shell("mine", "-", "--min-count", 2, "--keep-empty", stdin=gzip.compress(b"1 2\n\n1"))
    assert (done.stdout, "3 transactions" in done.stderr) == ("1 (2)\n", True)


@pytest.mark.parametrize("text", TEXTS, ids=["fimi", "csv"])
def test_ctrl_c_ends_a_run_that_waits_for_standard_input(text):
    command = [sys.executable, "-m", "oclfim", "mine", "-", "--min-count", "1"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(text * 10)  # returns only once the reader has taken most of it
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130


@pytest.mark.parametrize(("text", "slow"), [("1 2\n", {"pyarrow", "pandas", "gzip"}), ("tea,jam\ntea\n", {"pandas"})])
def test_a_small_file_imports_nothing_slow(text, slow):
    code = "import oclfim, sys; oclfim.mine('-', min_count=1); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], input=text, capture_output=True, text=True, check=True)
    assert not slow & set(done.stdout.split())


def test_a_file_that_changes_while_it_is_read_is_refused(tmp_path, monkeypatch):
    path, add = tmp_path / "in.dat", Census._add
    path.write_text("1 2\n" * 100_000)

    def rewrite_and_add(census, batch):
        path.write_text("3 4\n" * 100_001)
        add(census, batch)

    monkeypatch.setattr(Census, "_add", rewrite_and_add)
    with pytest.raises(oclfim.InputError, match=r"in\.dat: changed while it was read"):
        oclfim.mine(path, min_count=1, tuning=Tuning(block_bytes=5000))


@pytest.mark.parametrize("lines", [1, 150, 1000])
def test_a_file_reads_the_same_on_several_threads(lines, tmp_path, monkeypatch):
    monkeypatch.setattr("oclfim.read.streams.inputs._has_spare_cores", lambda: True)
    monkeypatch.setattr("oclfim.read.streams.inputs.PIECE", 101)
    baskets = [[number, 7, 10**6 + number] for number in range(8, 8 + 20 * lines)]
    (tmp_path / "in.dat").write_text("".join("{} {} {}\n".format(*basket) for basket in baskets))
    assert reading(tmp_path / "in.dat", Tuning(block_bytes=5003)).baskets == bag(baskets)
