"""Titles above transactions that have no header. Only a guess can tell one from a basket of rare items."""

import re

from oclfim.core.errors import InputError
from oclfim.read.text.spmf import NUMBERS

LEAST_ROWS = 5  # below a title, for it to stand out from them
WORDED_LINES = rb"(?:[^\r\nA-Za-z]*[A-Za-z][^\r\n]*(?:\r\n|\r|\n)){1,5}"


def ask_title(place: str, text: str, above: int, through: int) -> InputError:
    """`above` and `through` count the rows before the title, and those up to the data."""
    return InputError(
        f"{place}: {text!r:.80} could be a title or a transaction. "
        f"Pass --skip-rows {through} if it is a title, or --skip-rows {above}."
    )


def refuse_fimi_title(name: str, head: bytes) -> None:
    """Words above nothing but numbers, or words that never recur above the only blank line."""
    if not head[:1].isalpha() or not (found := re.match(WORDED_LINES, head[:1024])):
        return
    lines = head.rstrip().splitlines()
    size, rest = len(found[0].splitlines()), head[found.end() :]
    if rest.translate(None, NUMBERS):
        gaps = [number for number, line in enumerate(lines) if not line.strip()]
        if gaps != [1] or not set(lines[0].split()).isdisjoint(b" ".join(lines[1:]).split()):
            return
        size = 1
    size += len(lines) > size and not lines[size].strip()
    if len(lines) - size >= LEAST_ROWS:
        raise ask_title(f"{name}, line 1", lines[0].decode(errors="replace"), 0, size)
