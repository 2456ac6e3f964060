"""What SPMF adds to FIMI text: comment lines, and `@ITEM=number=name` lines that name the items."""

import re
from collections.abc import Iterator
from typing import IO, Any

from oclfim.core.errors import InputError
from oclfim.core.labels import Labels, as_objects, label_texts
from oclfim.read.streams.inputs import HEAD_BYTES, Input, Pieces, checked
from oclfim.read.streams.lines import line_blocks
from oclfim.runtime.job import Job

NUMBERS = b"0123456789 \t\r\n\v\f"
# Patterns are compiled on first use.
COMMENT = rb"(?<![^\r\n])[#%@][^\r\n]*"
HEADING = rb"\A(?:# [^\r\n]*(?:\r\n?|\n))*"


class Spmf:
    """Takes the lines that are not transactions out of any number of files, and keeps the names that they give."""

    def __init__(self, keep_empty: bool) -> None:
        self._keep_empty = keep_empty
        self._names: dict[str, str] = {}
        self._numbers: dict[str, str] = {}

    @staticmethod
    def recognises(head: bytes) -> bool:
        """Among words, `#tea` and `@tea` are labels. Only among numbers do they start a comment."""
        if not any(mark in head for mark in b"#%@"):
            return False
        if head.startswith((b"@CONVERTED_FROM", b"@ITEM=")):
            return True
        rest = re.sub(COMMENT, b"", head)
        return bool(rest.strip()) and not rest.translate(None, NUMBERS)

    def transactions(self, opened: Input, job: Job) -> tuple[IO[bytes], str, int]:
        """The file's FIMI text, its name, and the number of its first line."""
        stream: Any = opened
        head = opened.peek(HEAD_BYTES)
        if self.recognises(head):
            stream = Pieces(self._without_comments(opened, job))
        elif head.startswith(b"# "):
            opened.skip(len(checked(re.findall(HEADING, head)[0], opened.name, opened.line)))
            job.notes.append(f"{opened.name}: the lines at the top that start with '# ' are comments, and are skipped.")
        return stream, opened.name, opened.line

    def named(self, labels: Labels) -> Labels:
        if not self._names:
            return labels
        texts = label_texts(labels)
        return as_objects(map(self._names.get, texts, texts))

    def _without_comments(self, opened: Input, job: Job) -> Iterator[bytes]:
        # A comment leaves a blank line, so that errors name the right line, unless blank lines count.
        comment = re.compile(COMMENT + (rb"(?:\r\n?|\n)" if self._keep_empty else b""))
        for block, _ in line_blocks(opened, job):
            for number, name in re.findall(rb"(?<![^\r\n])@ITEM=(\d+)=([^\r\n]*)", block) if b"@" in block else ():
                self._learn(opened.name, number.decode(), name.decode().strip() or number.decode())
            yield comment.sub(b"", block) if any(mark in block for mark in b"#%@") else block

    def _learn(self, file: str, number: str, name: str) -> None:
        if self._names.setdefault(number, name) != name or self._numbers.setdefault(name, number) != number:
            raise InputError(
                f"{file}: @ITEM={number}={name} is at odds with an earlier @ITEM line. "
                "Give each number one name and each name one number, in all the files."
            )
