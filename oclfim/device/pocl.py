"""PoCL's own cache. It trusts the libraries in there, and aborts the process on one that a crash or a full disk cut."""

import contextlib
import functools
import os
import re
import shutil
import struct
from collections.abc import Iterator
from pathlib import Path

from oclfim.device.opencl import cl

PROGRAM_FOLDER = re.compile(rb"[A-P]{2}/[A-P]{30,}")  # as the head of a program's binary names it
ELF_HEAD = struct.Struct("=4s36xQ10xHH2x")  # the mark, and the place, the size and the number of section headers


def remove_damaged_files(device: cl.Device, binary: bytes | None = None) -> None:
    """Look at the folder of this binary, or at every program's. PoCL writes again what it finds missing."""
    if "PoCL" not in device.platform.version:
        return
    named = PROGRAM_FOLDER.search(binary[:256]) if binary else None
    root = _folder()
    for program in [root / named[0].decode()] if named else _unchecked(root):
        with contextlib.suppress(OSError):  # another process is at work in there
            if any(map(_is_cut, program.glob("*/*/*.so"))):
                shutil.rmtree(program)


@functools.cache
def _unchecked(root: Path) -> Iterator[Path]:
    """Every program's folder, once in a process: the iterator is spent after that."""
    return iter(list(root.glob("??/*")))


def _folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("POCL_CACHE_DIR") or os.path.join(home, "pocl", "kcache"))


def _is_cut(library: Path) -> bool:
    """Section headers come last in an ELF file. Other systems' libraries are only checked for being empty."""
    with library.open("rb") as file:
        head, size = file.read(ELF_HEAD.size), file.seek(0, os.SEEK_END)
    if len(head) < ELF_HEAD.size or not any(head):
        return True
    mark, start, entry_size, entries = ELF_HEAD.unpack(head)
    return mark == b"\x7fELF" and size < start + entry_size * entries
