"""The examples in the manual run, and print what it says.

A page's blocks run in order, in one folder that has `data/` and the reader's files, and share their Python names.

python, pycon   Run as a script, or as a doctest.
sh              Each `oclfim` command must succeed. Other commands are not run.
console         The same after `$ `, and what follows is the standard output, in which `...` stands for any text.

A block that follows the line `<!-- not run -->` is left out.
"""

import doctest
import importlib
import itertools
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from oclfim import cli
from tests.harness import ROOT

PAGES = ["README.md", *(f"docs/{page.name}" for page in sorted(ROOT.glob("docs/*.md")))]
BLOCK = re.compile(r"(?ms)^(<!-- not run -->\n+)?```(\w*)\n(.*?)^```$")
COMMAND = re.compile(r"(?:\.venv/bin/)?oclfim (.*)")
LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def commands(kind, block):
    """The arguments of each `oclfim` command, with the output that the page shows for it."""
    block = block.replace("\\\n", "")
    if kind == "console":
        pairs = [part.split("\n", 1) for part in re.split(r"(?m)^\$ ", block)[1:]]
    else:
        pairs = [(line, "...") for line in block.splitlines()]
    return [(found[1], shown or "...") for line, shown in pairs if (found := COMMAND.match(line))]


def write_readers_files():
    """The files that examples take the reader to have, made from the samples."""
    lines = Path("data/sample.dat").read_text().splitlines(keepends=True)
    Path("monday.dat").write_text("".join(lines[:500]))
    Path("tuesday.dat").write_text("".join(lines[500:1000]))
    shop = pd.read_csv("data/shop.csv").query("Order <= 600")
    shop.groupby("Order")["Product"].agg("|".join).rename("Items").to_csv("orders.csv")
    sales = shop.set_axis(["receipt", "product"], axis=1)
    sales["shop"] = sales.receipt.mod(2).map({0: "Ely", 1: "Rye"})
    sales["date"] = sales.receipt.mod(3).map({0: "2026-12-03", 1: "2026-12-04", 2: "2027-01-02"})
    sales.query("date < '2027'").to_csv("sales.csv", index=False)
    sales.query("date > '2027'").to_csv("today.csv", index=False)
    partitioned = sales.rename(columns={"product": "item"}).assign(store=sales.shop, year=2027)
    partitioned.to_parquet("sales", partition_cols=["year", "store"])
    pd.DataFrame({"age": range(10, 90), "income": range(1000, 9000, 100)}).to_excel("survey.xlsx", index=False)
    requests = pd.DataFrame(
        itertools.product(
            ["ios", "android", "web"], ["4.0", "4.1", "4.2"], ["eu", "us", "asia"], range(20, 80), range(8)
        ),
        columns=["os", "version", "region", "age", "turn"],
    )
    failures = requests.eval(
        "4 * (os == 'ios' and version == '4.2') + 2 * (age >= 65 and region == 'eu') + (age % 3 == 0)"
    )
    requests["status"] = (requests.pop("turn") < failures).map({True: 500, False: 200})
    requests.to_csv("requests.csv", index=False)


def output_of(arguments, capsys):
    if re.search(r" [|<>] |[*$]", arguments):  # needs a shell
        line = f"set -o pipefail; {shlex.quote(sys.executable)} -m oclfim {arguments}"
        return subprocess.run(["bash", "-c", line], check=True, stdout=subprocess.PIPE, text=True).stdout
    capsys.readouterr()
    status, shown = cli.run(shlex.split(arguments, comments=True)), capsys.readouterr()
    assert status == 0, f"oclfim {arguments}\n{shown.err}"
    return shown.out


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    os.symlink(ROOT / "data", "data")
    write_readers_files()
    names = {}
    for left_out, kind, block in BLOCK.findall((ROOT / page).read_text("utf-8")):
        if left_out:
            continue
        if kind == "python":
            exec(compile(block, page, "exec"), names)
        elif kind == "pycon":
            test, faults = doctest.DocTestParser().get_doctest(block, names, page, page, 0), []
            doctest.DocTestRunner(optionflags=LOOSELY).run(test, out=faults.append, clear_globs=False)
            assert not faults, "".join(faults)
            names = test.globs
        elif kind in ("sh", "console"):
            for arguments, shown in commands(kind, block):
                printed = output_of(arguments, capsys)
                assert doctest.OutputChecker().check_output(shown, printed, LOOSELY), f"oclfim {arguments}\n{printed}"


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", BLOCK.sub("", page.read_text("utf-8")))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_examples_in_docstrings_run():
    paths = [path for path in sorted(ROOT.glob("oclfim/**/*.py")) if ">>> " in path.read_text("utf-8")]
    names = [".".join(path.relative_to(ROOT).with_suffix("").parts) for path in paths]
    results = {name: doctest.testmod(importlib.import_module(name)) for name in names}
    assert results
    assert [name for name, result in results.items() if result.failed] == []
