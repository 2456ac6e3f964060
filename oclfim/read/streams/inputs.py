"""Opening a file, a pipe or a file object: its bytes, unpacked, read once and in order."""

import codecs
import contextlib
import functools
import importlib
import io
import itertools
import os
import re
import stat
import sys
import weakref
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from oclfim.core.arrays import ceil_div
from oclfim.core.errors import Error, InputError
from oclfim.read.libraries import make_room_for
from oclfim.runtime.job import Job
from oclfim.runtime.pool import Pool

PIECE = 1 << 20
READERS = 4  # threads for one large read
MAGIC_BYTES = 16
HEAD_BYTES = 1 << 16  # from which the format is told
PYTHON_CODECS = {b"\x1f\x8b": "gzip", b"\xfd7zXZ\0": "lzma"} | {b"BZh%d1AY&SY" % n: "bz2" for n in range(1, 10)}
ARROW_CODECS = {b"\x28\xb5\x2f\xfd": "zstd", b"\x04\x22\x4d\x18": "lz4"}
ENCODING_ADVICE = "Save the file as UTF-8, or name its encoding, as in --encoding cp1252 or --encoding utf-16."
WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


class Input(io.RawIOBase):
    """A stream that can be looked into before it is read, and whose failures are InputErrors.

    It holds no lock and nobody closes it, so a thread that is blocked on a pipe never holds up the job's end.
    """

    def __init__(self, name: str, stream: Any, size: int | None = None) -> None:
        self.name = name
        self.size = size  # None unless the stream is a whole file that can seek
        self.line = 1  # that the unread text starts on, until a reader takes over
        self.workbook: IO[bytes] | None = None
        self._stream = stream
        self._ahead = bytearray()
        self._ended = False  # a terminal gives its end only once
        self._left: int | None = None  # bytes, where only a part is read
        self._stamp = None if size is None else _stamp(stream)

    def readable(self) -> bool:
        return True

    def peek(self, size: int) -> bytes:
        while len(self._ahead) < size and not self._ended:
            piece = bytearray(min(PIECE, size - len(self._ahead)))
            self._ahead += piece[: self._receive(piece)]
        return bytes(self._ahead[:size])

    def skip(self, size: int) -> None:
        """Drop bytes that have been peeked at."""
        self.line += count_lines(bytes(self._ahead[:size]))
        del self._ahead[:size]

    def skip_lines(self, number: int) -> None:
        end = self.line + number
        while self.line < end and (head := self.peek(PIECE)):
            self.skip(sum(map(len, head[: after_last_line(head) or None].splitlines(keepends=True)[: end - self.line])))

    def take(self, size: int) -> bytes:
        """The next `size` bytes, or fewer at the end."""
        buffer = memoryview(bytearray(size))
        filled = 0
        while filled < size and (received := self.readinto(buffer[filled:])):
            filled += received
        return bytes(buffer[:filled])

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer)
        if not self._ahead:
            return 0 if self._ended else self._receive(view)
        size = min(len(view), len(self._ahead))
        view[:size] = self._ahead[:size]
        del self._ahead[:size]
        return size

    def whole(self, job: Job) -> IO[bytes]:
        """The bytes as a file that can seek, which for a pipe is a temporary copy."""
        file = self._stream
        if self.size is None:
            file = job.scratch.file()
            with job.scratch.errors():
                file.writelines(iter(lambda: self.take(PIECE), b""))
                file.flush()
        file.seek(0)
        return file

    def keep_part(self, part: int, parts: int) -> None:
        """Leave only one of some nearly equal parts of the unread lines, which must be of a file that can seek."""
        assert self.size is not None
        start, size = self._stream.tell() - len(self._ahead), self.size
        first, end = (self._line_start(start + (size - start) * n // parts) if n else start for n in (part, part + 1))
        self._stream.seek(first)
        self._ahead.clear()
        self._ended, self._left, self.size = False, end - first, end - first

    def _line_start(self, after: int) -> int:
        self._stream.seek(after)
        while piece := self._stream.read(PIECE):
            if found := re.search(rb"[\r\n]", piece):
                self._stream.seek(after + found.start())
                return after + found.end() + (self._stream.read(2) == b"\r\n")
            after += len(piece)
        return after

    def _receive(self, buffer: Any) -> int:
        with damage_errors(self.name):
            view = memoryview(buffer)[: self._left]
            is_large = self.size is not None and len(view) >= READERS * PIECE and _has_spare_cores()
            size = _read_in_parts(self._stream, view) if is_large else self._stream.readinto(view)
        if self._left is not None:
            self._left -= size
        self._ended = not size
        if self._stamp is not None and _stamp(self._stream) != self._stamp:
            raise InputError(f"{self.name}: changed while it was read. Wait until it is whole, or mine a copy.")
        return size


@functools.cache
def _has_spare_cores() -> bool:
    return hasattr(os, "preadv") and hasattr(os, "sched_getaffinity") and len(os.sched_getaffinity(0)) >= 2 * READERS


def _read_in_parts(file: Any, view: memoryview) -> int:
    """As `readinto`, on several threads, as one core copies from the page cache more slowly than a GPU parses."""
    start, step = file.tell(), ceil_div(len(view), READERS)
    with Pool(READERS) as pool:
        sizes = list(
            pool.map(lambda at: os.preadv(file.fileno(), [view[at : at + step]], start + at), range(0, len(view), step))
        )
    whole = list(itertools.takewhile(step.__eq__, sizes))  # nothing counts that follows a short part
    return int(file.seek(start + sum(sizes[: len(whole) + 1])) - start)


def _stamp(file: Any) -> tuple[int, int]:
    status = os.fstat(file.fileno())
    return status.st_size, status.st_mtime_ns


class Pieces(io.RawIOBase):
    """A stream of the bytes that an iterator yields."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces = filter(None, pieces)
        self._piece = io.BytesIO()

    def readinto(self, buffer: Any) -> int:
        if size := self._piece.readinto(buffer):
            return size
        self._piece = io.BytesIO(next(self._pieces, b""))
        return self._piece.readinto(buffer)


@contextlib.contextmanager
def damage_errors(name: str) -> Iterator[None]:
    """Around a call to a library that reads a format; each has exceptions of its own for a damaged file."""
    try:
        yield
    except (Error, MemoryError):
        raise
    except Exception as error:
        cause = str(getattr(error, "strerror", None) or error).strip().rstrip(".")
        raise InputError(
            f"{name}: cannot read it: {cause}. If it is cut short or damaged, copy or export it again."
        ) from error


def name_of(source: Any) -> str:
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    if not isinstance(name, str | os.PathLike):
        return "the stream"
    return "standard input" if name == "-" else os.fsdecode(name)


def open_input(source: Any, job: Job) -> Input:
    """Open a path, `-` or a file object, and undo its compression, which its first bytes tell."""
    opened = _open(source)
    while not opened.workbook and (unpacked := _unpack(opened, job)):
        opened = Input(opened.name, unpacked)
    return opened


def as_utf8(opened: Input, encoding: str | None) -> Input:
    """The input's text in UTF-8, from after any byte-order mark."""
    if encoding not in (None, "utf-8"):
        opened = Input(opened.name, Pieces(_recoded(opened, str(encoding))))
    if opened.peek(3) == codecs.BOM_UTF8:
        opened.skip(3)
    return opened


def count_lines(text: bytes) -> int:
    newlines = int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))  # faster than bytes.count
    return newlines + (text.count(b"\r") - text.count(b"\r\n") if b"\r" in text else 0)


def after_last_line(text: bytes) -> int:
    """The length of the whole lines. A final CR does not end one yet, as its LF may come next."""
    newline = text.rfind(b"\n")
    return max(newline, text.rfind(b"\r", newline + 1, -1)) + 1


def checked(text: bytes, name: str, line: int = 1) -> bytes:
    try:
        if not text.isascii():
            text.decode()
    except UnicodeDecodeError as error:
        raise bad_byte(name, line + count_lines(text[: error.start]), error, "UTF-8") from None
    return text


def bad_byte(name: str, line: int, error: UnicodeDecodeError, encoding: str) -> InputError:
    return InputError(
        f"{name}, line {line}: byte 0x{error.object[error.start]:02x} is not part of {encoding} text. "
        + ENCODING_ADVICE
    )


def _recoded(opened: Input, encoding: str) -> Iterator[bytes]:
    if encoding == "utf-16" and (start := opened.peek(2)) not in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        encoding = "utf-16-be" if start[:1] == b"\0" else "utf-16-le"  # Python's decoder insists on a mark
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    piece = b"."
    while piece:
        piece = opened.take(PIECE)
        try:
            text = decoder.decode(piece, final=not piece).encode()
        except UnicodeDecodeError as error:
            before = error.object[: error.start].decode(encoding, "replace")
            raise bad_byte(opened.name, line + count_lines(before.encode()), error, encoding) from None
        except UnicodeError as error:
            raise InputError(f"{opened.name}: this is not {encoding} text: {error}. {ENCODING_ADVICE}") from None
        line += count_lines(text)
        yield text


def _open(source: Any) -> Input:
    name = name_of(source)
    if not isinstance(source, str | os.PathLike):
        if isinstance(source, io.TextIOBase):
            return Input(name, Pieces(map(str.encode, iter(lambda: source.read(PIECE), ""))))
        return Input(name, source if hasattr(source, "readinto") else Pieces(iter(lambda: source.read(PIECE), b"")))
    if source == "-":
        if sys.stdin is None:
            raise InputError("standard input is closed. Pipe the transactions in, or name a file.")
        return Input(name, getattr(sys.stdin.buffer, "raw", sys.stdin.buffer))
    try:
        file = io.FileIO(source)
    except (OSError, ValueError) as error:
        raise InputError(f"{name[:200]}: {_why_not(error)}") from None
    status = os.fstat(file.fileno())
    opened = Input(name, file, status.st_size if stat.S_ISREG(status.st_mode) else None)
    weakref.finalize(opened, file.close)
    return opened


def _why_not(error: Exception) -> str:
    if isinstance(error, FileNotFoundError):
        return "there is no such file. Check the path."
    return f"cannot open it: {getattr(error, 'strerror', error)}. Check the path and its permissions."


def _unpack(opened: Input, job: Job) -> Any:
    """A stream of what is packed in the input, or None if it is not packed."""
    magic = opened.peek(MAGIC_BYTES)
    for start, module in PYTHON_CODECS.items():
        if magic.startswith(start):
            return importlib.import_module(module).open(opened)
    if magic[:4] in ARROW_CODECS:
        make_room_for("pyarrow", job)
        import pyarrow as pa

        return pa.CompressedInputStream(opened, ARROW_CODECS[magic[:4]])
    if magic.startswith(b"\xd0\xcf\x11\xe0"):
        opened.workbook = opened.whole(job)
    return _only_member(opened, job) if magic.startswith(b"PK\x03\x04") else None


def _only_member(opened: Input, job: Job) -> Any:
    import zipfile

    file = opened.whole(job)
    with damage_errors(opened.name):
        archive = zipfile.ZipFile(file)
        if WORKBOOK_MEMBERS & set(archive.namelist()):
            file.seek(0)
            opened.workbook = file
            return None
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
        if len(names) != 1:
            raise InputError(
                f"{opened.name}: the archive holds {len(names)} files: {', '.join(names[:8])}. "
                "Unzip it, and name those to mine."
            )
        member: Any = archive.open(names[0])
    member.archive_input = opened  # whose end closes the file
    return member
