"""The tables that this tool keeps in a page of the docs. Each lies between `<!-- NAME -->` and `<!-- end -->`."""

import re
from collections.abc import Sequence
from pathlib import Path

from tools.bench import report
from tools.bench.process import BenchmarkError
from tools.bench.results import Row


def place(page: Path, name: str) -> re.Match[str]:
    found = re.search(rf"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", page.read_text("utf-8"), re.DOTALL)
    if not found:
        raise BenchmarkError(f"{page} has no place for the table. Add the lines <!-- {name} --> and <!-- end -->.")
    return found


def write(page: Path, name: str, heading: str, rows: Sequence[Row], keep_others: bool) -> str:
    """Return the new table. `heading` names its first column, which tells rows apart."""
    old = place(page, name)
    lines = report.table(rows).replace("case", heading, 1).splitlines()
    if keep_others:
        fresh = {line.split(" | ")[0] for line in lines}
        lines[2:2] = [line for line in old[0].splitlines()[2:] if line.split(" | ")[0] not in fresh]
    table = "\n".join(lines) + "\n"
    page.write_text(old.string[: old.start()] + table + old.string[old.end() :], "utf-8")
    return table
