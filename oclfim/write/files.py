"""Where output goes. A named file appears whole or not at all."""

import contextlib
import os
import stat
import sys
from collections.abc import Iterator
from typing import IO, Any

from oclfim.errors import DiskError, UsageError


@contextlib.contextmanager
def open_output(target: Any) -> Iterator[IO[bytes]]:
    """Open a path, `-` for standard output, or a binary file object that the caller keeps."""
    if target == "-":
        sys.stdout.flush()
        target, name = sys.stdout.buffer, "standard output"
    else:
        name = os.fspath(target) if isinstance(target, str | os.PathLike) else "the output"
    try:
        if not isinstance(target, str | os.PathLike):
            yield target
            target.flush()
        elif os.path.exists(name) and not os.path.isfile(name):  # a device or a named pipe cannot be replaced
            with _create(name, name) as file:
                yield file
        else:
            with _replacing(name) as file:
                yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DiskError(
            f"{name}: cannot be written: {error.strerror or error}. Check the disk's free space."
        ) from error


@contextlib.contextmanager
def _replacing(name: str) -> Iterator[IO[bytes]]:
    path = os.path.realpath(name)
    partial = os.path.join(os.path.dirname(path), f".{os.path.basename(path)[:100]}.{os.urandom(4).hex()}.part")
    try:
        with _create(partial, name) as file:
            if os.path.exists(path):
                os.chmod(partial, stat.S_IMODE(os.stat(path).st_mode))
            yield file
        os.replace(partial, path)
    finally:
        with contextlib.suppress(OSError):
            os.unlink(partial)


def _create(path: str, name: str) -> IO[bytes]:
    try:
        return open(path, "wb")
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError) as error:
        raise UsageError(
            f"{name}: cannot be written: {error.strerror}. Name a file in a folder that you can write to."
        ) from None
