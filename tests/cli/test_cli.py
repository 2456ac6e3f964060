"""The command line, as a user meets it. Most calls are in this process, as a new one takes far longer."""

import contextlib
import os
import pty
import re
import subprocess
import sys
import termios

import pytest

import oclfim
from oclfim import cli
from tests.harness import FIRST, LATER, MIN_COUNT, command, expected, names_in
from tests.oracle import by_length, fimi_text, frequent, parse_fimi

MINE = f"mine in.dat --min-count {MIN_COUNT}"


@pytest.fixture(autouse=True)
def in_a_folder_with_an_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.dat").write_text(fimi_text(FIRST))


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    def run(line, status=0, config=None, **variables):
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(f"OCLFIM_{name.upper()}", value)
            if config is not None:
                (tmp_path / "conf").write_bytes(config if isinstance(config, bytes) else config.encode())
            returned = cli.run(line.split() + ["--config", "conf"] * (config is not None))
        printed = capsys.readouterr()
        assert returned == status, printed.err
        assert not (status and printed.out)
        return printed

    return run


def test_results_go_to_standard_output_and_one_line_to_standard_error(shell):
    done = shell("mine", "-", "--min-count", MIN_COUNT, stdin=fimi_text(FIRST).encode())
    assert parse_fimi(done.stdout) == expected(FIRST)
    [line] = done.stderr.splitlines()
    assert f"{len(expected(FIRST)):,} itemsets at min count {MIN_COUNT}" in line


def test_build_append_info_and_mine(run, tmp_path):
    (tmp_path / "more.dat").write_text(fimi_text(LATER))
    assert "the store takes" in run("build in.dat --store a --store b").err
    run("build --append --store b --store a more.dat")
    lines = [line.split() for line in run("info --store a --store b --verify").out.splitlines()]
    assert ["transactions", str(len(FIRST + LATER))] in lines
    assert lines[-1] == ["verified", "every", "hash", "matches"]
    assert parse_fimi(run(f"mine --store a --store b --min-count {MIN_COUNT}").out) == expected(FIRST + LATER)
    assert "is missing" in run("info --store a", status=2).err


def test_count_prints_a_line_per_length_and_a_total(run):
    counts = sorted(by_length(expected(FIRST)).items())
    lines = [f"{length}\t{number}" for length, number in [*counts, ("total", len(expected(FIRST)))]]
    assert run(f"{MINE} --count").out.splitlines() == lines


def test_sorted_output_is_the_same_bytes_from_every_method_and_source(run):
    run("build in.dat --store a --store b --tuning chunk_width=128")
    [text] = {
        run(f"mine {source} --min-count {MIN_COUNT} --sort --method {method}").out
        for source in ("in.dat --devices 0", "--store b --store a")
        for method in ("auto", "levelwise", "tid", "deep")
    }
    rows = sorted((len(items), sorted(items), count) for items, count in expected(FIRST).items())
    assert text == "".join(f"{' '.join(map(str, items))} ({count})\n" for _, items, count in rows)


def test_inputs_may_stand_anywhere_and_after_two_dashes(run, tmp_path):
    (tmp_path / "-odd.dat").write_text(fimi_text(LATER))
    text = run(f"mine in.dat --min-count {MIN_COUNT} in.dat --sort -- -odd.dat").out
    assert parse_fimi(text) == expected(FIRST + FIRST + LATER)


def test_a_failed_run_keeps_the_older_output_and_blames_the_input(run, tmp_path):
    (tmp_path / "out").write_text("older")
    assert run("mine in.dat absent.dat --min-count 2 -o out", status=2).err.startswith("oclfim: absent.dat")
    assert (names_in(tmp_path), (tmp_path / "out").read_text()) == (["in.dat", "out"], "older")
    assert run(f"{MINE} -o out").out == ""
    assert parse_fimi((tmp_path / "out").read_text()) == expected(FIRST)


@pytest.mark.parametrize("name", ["in.dat", "./in.dat", "link"])
def test_the_output_may_not_be_the_input(run, tmp_path, name):
    (tmp_path / "link").symlink_to("in.dat")
    assert "would replace this input" in run(f"{MINE} -o {name}", status=2).err
    assert (tmp_path / "in.dat").read_text() == fimi_text(FIRST)


def test_an_open_descriptor_is_written_to_and_not_replaced(run, tmp_path):
    with open("log", "a") as log:
        print("9999 (1)", file=log, flush=True)
        run(f"{MINE} -o /dev/fd/{log.fileno()}")
    assert parse_fimi((tmp_path / "log").read_text()) == expected(FIRST) | {frozenset([9999]): 1}


@pytest.mark.parametrize("line", [MINE, f"{MINE} --count", f"{MINE} -o /dev/full", "--version"])
def test_a_full_standard_output_is_a_failure(run, line):
    with contextlib.suppress(OSError), open("/dev/full", "w") as full, contextlib.redirect_stdout(full):
        message = run(line, status=1).err
    assert "No space left" in message


def test_a_closed_standard_error_changes_nothing_and_a_closed_standard_output_is_refused(run):
    with contextlib.redirect_stderr(None):
        assert parse_fimi(run(MINE).out) == expected(FIRST)
    with contextlib.redirect_stdout(None):
        assert "standard output is closed" in run(MINE, status=2).err


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_head_ends_an_endless_run_quietly(tmp_path, unbuffered):
    (tmp_path / "in.dat").write_text(fimi_text([range(60)] * 2))
    with command("mine", "in.dat", "--min-count=1", env={"PYTHONUNBUFFERED": unbuffered}) as child:
        try:
            assert child.stdout.readline().endswith(b"(2)\n")
            child.stdout.close()
            assert (child.wait(60), child.stderr.read()) == (0, b"")
        finally:
            child.kill()


@pytest.mark.parametrize(
    ("line", "config", "variables", "min_count"),
    [
        ("", "min-count = 50", {}, 50),
        ("", "\ufeff# a comment\r\n[mine]\r\nmin_count: 50  # why\r\n", {}, 50),
        ("", "min-count = 50", {"min_count": "60"}, 60),
        ("", "min-count = 50", {"min_count": ""}, 50),
        ("--min-count=70", "min-count = 50", {"min_count": "60"}, 70),
        ("", "min-support = 1%", {"min_count": "60"}, 60),
        ("", "min-count = 50", {"min_support": "100%"}, len(FIRST)),
        ("--min-count 70", "min-support = 1%", {"min_support": "2%"}, 70),
        ("--min-count 70", "store = a", {"store": "b"}, 70),
    ],
)
def test_the_command_line_wins_over_variables_and_they_over_the_file(run, line, config, variables, min_count):
    assert parse_fimi(run(f"mine in.dat {line}", config=config, **variables).out) == frequent(FIRST, min_count)


def test_a_variable_may_name_the_file(run, tmp_path, monkeypatch):
    (tmp_path / "settings").write_text("count")
    monkeypatch.setenv("OCLFIM_CONFIG", "settings")
    assert "total" in run(MINE).out


@pytest.mark.parametrize(
    ("config", "variables", "on"),
    [("count", {}, True), ("count = no", {}, False), ("", {"count": "1"}, True), ("count", {"count": "false"}, False)],
)
def test_switches_come_from_files_and_variables(run, config, variables, on):
    assert ("total" in run(MINE, config=config, **variables).out) == on


def test_several_folders_come_from_files_and_variables(run):
    run("build in.dat", config="store = a\nstore = b")
    assert len(oclfim.info(["a", "b"]).files) == 3  # a shard in each, and the table of contents
    described = run("info --store a --store b", store="elsewhere").out
    assert run("info", config="store = [a, b]").out == run("info", store="[a, b]").out == described


@pytest.mark.parametrize(
    ("line", "how", "message"),
    [
        ("", {}, "name a command"),
        ("dig", {}, "no command 'dig'"),
        ("mine in.dat", {}, "pass --min-support"),
        ("mine --min-count 2", {}, "--store"),
        (f"{MINE} --store a", {}, "not both"),
        (f"{MINE} --min-support 1%", {}, "not both"),
        ("mine in.dat --min-support 1", {}, "1% or 100%"),
        ("mine in.dat --min_support=1%", {}, "Did you mean --min-support?"),
        (f"{MINE} --max-length", {}, "--max-length"),
        (f"{MINE} -o no/out", {}, "no/out: cannot be written"),
        (f"{MINE} --config absent", {}, "absent"),
        (f"{MINE} --config .", {}, "config file"),
        (MINE, {"config": "sort\nmax-lenth = 2"}, "conf, line 2: `oclfim mine` has no option --max-lenth. Did you"),
        (MINE, {"config": "= 2"}, "conf, line 1"),
        (MINE, {"config": "sort".encode("utf-16")}, "conf, line 1"),
        (MINE, {"config": "max-length = [1, 2]"}, "max-length"),
        (MINE, {"count": "perhaps"}, "OCLFIM_COUNT"),
        (MINE, {"method": "fast"}, "levelwise"),
        (MINE, {"memory": "lots"}, "--memory must be a size"),
        ("build --store a", {}, "name the input"),
        ("build in.dat", {}, "--store"),
        ("build in.dat --store in.dat", {}, "this is a file"),
        ("build in.dat --store in.dat/a", {}, "in.dat/a"),
        ("info --store a extra", {}, "extra"),
    ],
)
def test_bad_usage_is_explained(run, line, how, message):
    assert message in run(line, status=2, **how).err


@pytest.mark.parametrize("name", cli.COMMANDS)
def test_every_command_has_help(run, name):
    assert name in run("--help").out
    text = run(f"{name} --help").out
    assert text.startswith(f"usage: oclfim {name}")
    assert "--config" in text
    assert "--tuning" not in text


def test_version(run):
    assert run("--version").out == f"oclfim {oclfim.__version__}\n"


def test_profile_reports_each_phase(run):
    heading, *rows = run(f"{MINE} --profile --method levelwise").err.split("\n\n")[0].splitlines()
    assert {"seconds", "kernels", "overlap"} <= set(heading.split())
    assert {"read", "build", "level 2", "level 3"} <= {row[:10].strip() for row in rows}
    assert "overlap" in run("build in.dat --store a --profile").err
    assert "overlap" not in run(MINE).err


@pytest.mark.parametrize(
    ("terminal", "option", "shown"),
    [(True, "", True), (False, "", False), (True, "--no-progress", False), (False, "--progress", True)],
)
def test_a_progress_bar_shows_on_a_terminal(run, monkeypatch, terminal, option, shown):
    monkeypatch.setattr("oclfim.core.monitor.BAR_DELAY", 0)
    reader, writer = pty.openpty() if terminal else os.pipe()
    if terminal:
        termios.tcsetwinsize(writer, (24, 80))
    with open(writer, "w") as stream, contextlib.redirect_stderr(stream), open(reader, "rb", buffering=0) as screen:
        assert parse_fimi(run(f"{MINE} {option}").out) == expected(FIRST)
        seen = b""
        while b"itemsets at" not in seen:
            seen += screen.read(1 << 16)
    assert (b"reading" in seen) == shown


def test_an_interrupt_that_python_drops_or_a_library_disguises_still_stops_the_run():
    for mishap in (
        "class Lossy:\n def __del__(self): signal.raise_signal(15)\ndef dispatch(_): Lossy(); time.sleep(60); return 0",
        "def dispatch(_):\n try: signal.raise_signal(15)\n except BaseException: raise ImportError from None",
    ):
        code = f"import signal, time\nfrom oclfim import cli\n{mishap}\ncli._dispatch = dispatch\ncli.main()"
        done = subprocess.run([sys.executable, "-c", code], capture_output=True)
        assert (done.returncode, done.stderr) == (143, b"oclfim: terminated.\n")


@pytest.mark.parametrize("command", ["mine", "rules"])
def test_the_output_may_not_replace_the_weights(shell, tmp_path, command):
    (tmp_path / "weights.txt").write_text("3\n")
    options = "--min-count", 1, "--weights", "weights.txt", "-o", "weights.txt"
    assert "would replace" in shell(command, "-", *options, stdin=b"1 2\n", status=2).stderr
    assert (tmp_path / "weights.txt").read_text() == "3\n"


def test_a_repeated_condition_adds_up_and_a_repeated_grouping_is_refused(run, tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n1,1\n1,2\n2,1\n2,2\n1,1\n")
    job = "mine t.csv --layout categorical --min-count 1 --count"
    assert "2 transactions" in run(f"{job} --where a=1 --where b=1").err
    assert "--group-by takes one value" in run(f"{job} --group-by a --group-by b", status=2).err


@pytest.mark.parametrize(("name", "first"), [("recommend", "--rules"), ("mine", "--min-support"), ("drop", "--group")])
def test_help_leads_with_an_example_and_the_options_that_most_people_need(run, name, first):
    before, after = run(f"{name} --help").out.split("what most people need:")
    assert f"For example:\n\n  oclfim {name} " in before
    assert re.search(r"\n  (--[\w-]+)", after)[1] == first
