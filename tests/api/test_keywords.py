"""The public functions show their keywords, and the shell has the same."""

import inspect
import pydoc
import re
import subprocess
import sys

import pytest

import oclfim
from oclfim import cli
from tests.harness import ROOT

JOBS = ["mine", "rules", "report", "preview", "support", "recommend", "evaluate", "match", "build"]


@pytest.mark.parametrize("name", JOBS)
def test_help_shows_every_option_of_the_command(capsys, name):
    assert cli.run([name, "--help"]) == 0
    flags = set(re.findall(r"(?m)^  (?:-\w(?: \S+)?, )?--([\w-]+)", capsys.readouterr().out)) - {"help", "config"}
    function = getattr(oclfim, name)
    assert {flag.replace("-", "_") for flag in flags} == set(inspect.signature(function).parameters) - {"source"}
    assert "memory: bound on the memory" in pydoc.render_doc(function, renderer=pydoc.plaintext)
    with pytest.raises(oclfim.UsageError, match="Did you mean memory"):
        function([["tea"]], memroy="1G")


@pytest.mark.thorough
def test_a_type_checker_knows_the_keywords_and_the_results(tmp_path):
    (tmp_path / "use.py").write_text(
        "import oclfim\n"
        "found: oclfim.Itemsets = oclfim.mine('in.dat', min_count=2)\n"
        "total: int = oclfim.rules('in.dat', min_count=2, count=True).total\n"
        "oclfim.preview('in.dat', min_cont=2)\n"
    )
    done = subprocess.run([sys.executable, "-m", "mypy", tmp_path / "use.py"], cwd=ROOT, capture_output=True, text=True)
    [error] = [line for line in done.stdout.splitlines() if "use.py" in line and "error" in line]
    assert 'did you mean "min_count"' in error
