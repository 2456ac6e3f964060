"""Where output goes. A named file appears whole or not at all."""

import contextlib
import errno
import glob
import io
import os
import re
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator
from typing import IO, Any

from oclfim.core.errors import DiskError, UsageError
from oclfim.runtime.reserving import ReservingFile, widen_pipe

LONGEST_NAME = 255  # bytes; learning this from the final rename would waste the run
PARTIAL = ".{}.{}.part"  # what an output is called until it is whole, where files cannot be nameless
OWN_FILES = "/proc/self/fd"
STORE_FILE = re.compile(r"oclfim-([0-9a-f]{16})(-\d+\.h5|-contents\.h5|\.done)")  # see store/disk/folders.py
ACCESS_LIST = "system.posix_acl_access"
DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)
DESCRIPTOR = re.compile(r"/dev/std(out|err)|/(dev|proc/[^/]+)/fd/\d+")  # a file that somebody else has opened


@contextlib.contextmanager
def open_output(target: Any) -> Iterator[IO[bytes]]:
    """Open a path, `-` for standard output, or a binary file object that the caller keeps."""
    if not isinstance(target, str | os.PathLike):
        name, opener = "the output", _borrowed(target)
    elif target == "-":  # but Path("-") is a file
        name, opener = "standard output", _standard_output()
    else:
        name = os.fspath(target)
        is_special = DESCRIPTOR.fullmatch(name) or (os.path.exists(name) and not os.path.isfile(name))
        opener = _in_place(name) if is_special else _replacing(name)
    try:
        with opener as file:
            yield file
    except OSError as error:
        if isinstance(error, BrokenPipeError) or error.filename is not None:  # a failed write names no file
            raise
        raise _unwritten(name, error) from error


def open_if_named(target: Any, inputs: Iterable[Any]) -> contextlib.AbstractContextManager[IO[bytes] | None]:
    """`open_output` for a job that reads these inputs. Without a target, there is no file."""
    refuse_overwriting(target, inputs)
    return contextlib.nullcontext() if target is None else open_output(target)


def refuse_overwriting(target: Any, inputs: Iterable[Any]) -> None:
    """The itemsets must not take the place of the transactions that they come from."""
    if isinstance(target, str | os.PathLike) and target != "-" and os.path.isfile(target):
        for path in inputs:
            if path != "-" and os.path.exists(path) and os.path.samefile(path, target):
                raise UsageError(f"{os.fspath(target)}: the output would replace this input. Name another output file.")


def check_replaceable(name: str) -> None:
    """Refuse at the start a name that an output must not take, or could not."""
    if not os.path.basename(name):
        raise UsageError(f"--output {name!r} does not name a file. Add the file's name.")
    path = os.path.realpath(name)
    if os.path.exists(path) and not os.access(path, os.W_OK):
        raise UsageError(f"{name}: this file is read-only. Remove it, or name another.")
    file_name = os.path.basename(path)
    if STORE_FILE.fullmatch(file_name):
        raise UsageError(f"{name}: a file of this name is part of a store. Name another output file.")
    if len(os.fsencode(file_name)) > LONGEST_NAME:
        raise UsageError(f"{name}: the file's name is too long. Choose a shorter one.")


def remove_partial_files(target: Any) -> None:
    """Remove what another process has written of this output."""
    if isinstance(target, str | os.PathLike):
        folder, file_name = os.path.split(os.path.realpath(target))
        for name in glob.glob(PARTIAL.format(glob.escape(file_name[:50]), "?" * 8), root_dir=folder):
            _remove(os.path.join(folder, name))


def create_like(path: str | os.PathLike[str], model: str | os.PathLike[str]) -> int:
    """The descriptor of a new file, which is at no moment more readable than `model`, if that exists."""
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
    return _open_like(os.fspath(path), flags, os.fspath(model))


def restrict_like(descriptor: int, model: str | os.PathLike[str]) -> None:
    """Give an open file the group, the access list and the mode of `model`, if that exists."""
    if not hasattr(os, "fchown") or not os.path.exists(model):
        return
    status = os.stat(model)
    mode = stat.S_IMODE(status.st_mode)
    with contextlib.suppress(OSError):  # only root may give a file away
        os.fchown(descriptor, status.st_uid, -1)
    try:
        if os.fstat(descriptor).st_gid != status.st_gid:
            os.fchown(descriptor, -1, status.st_gid)
        _copy_access_list(descriptor, model)
    except OSError:  # the other bits would be for other people than they were
        mode &= stat.S_IRWXU
    with contextlib.suppress(OSError):  # some file systems have no modes
        os.fchmod(descriptor, mode)


def _copy_access_list(descriptor: int, model: str | os.PathLike[str]) -> None:
    """A new file may have inherited a list from its folder, which the model lacks."""
    if not hasattr(os, "getxattr"):
        return
    try:
        os.setxattr(descriptor, ACCESS_LIST, os.getxattr(model, ACCESS_LIST))
    except OSError as error:
        if error.errno not in (errno.ENODATA, errno.ENOTSUP):
            raise
        with contextlib.suppress(OSError):
            os.removexattr(descriptor, ACCESS_LIST)


@contextlib.contextmanager
def _standard_output() -> Iterator[IO[bytes]]:
    if not hasattr(sys.stdout, "buffer"):
        raise UsageError("standard output is closed, or takes only text. Name a file with --output.")
    sys.stdout.flush()
    widen_pipe(sys.stdout)
    with _borrowed(sys.stdout.buffer) as file:
        yield file


@contextlib.contextmanager
def _borrowed(file: Any) -> Iterator[IO[bytes]]:
    if isinstance(file, io.TextIOBase) or not hasattr(file, "write"):
        raise UsageError(f'--output must be a path, or a file opened with "wb", and not a {type(file).__name__}.')
    # A raw file, as standard output is under PYTHONUNBUFFERED, may take part of a write and not complain.
    buffered = io.BufferedWriter(_Lent(file)) if isinstance(file, io.RawIOBase) else file
    try:
        yield buffered
        buffered.flush()
    finally:
        if buffered is not file:
            buffered.raw.close()  # drops what a failure left in the buffer


class _Lent(io.RawIOBase):
    """A raw file that stays open when this view of it is closed."""

    def __init__(self, file: io.RawIOBase) -> None:
        self._file = file

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int | None:
        return self._file.write(data)


@contextlib.contextmanager
def _in_place(name: str) -> Iterator[IO[bytes]]:
    """A device, a named pipe or an open descriptor cannot be replaced."""
    with _naming(name):
        file = open(name, "ab")  # noqa: SIM115
    with file:
        widen_pipe(file)
        yield file


@contextlib.contextmanager
def _replacing(name: str) -> Iterator[IO[bytes]]:
    check_replaceable(name)
    path = os.path.realpath(name)
    folder, file_name = os.path.split(path)
    partial = os.path.join(folder, PARTIAL.format(file_name[:50], os.urandom(4).hex()))
    with contextlib.ExitStack() as closer:
        closer.callback(_remove, partial)
        with _naming(name):
            nameless = _nameless(folder, path)
            descriptor = create_like(partial, path) if nameless is None else nameless
        with contextlib.ExitStack() as until_whole:
            until_whole.callback(os.close, descriptor)
            with io.BufferedWriter(ReservingFile(descriptor, "w", closefd=False)) as file:
                yield file
            if nameless is not None:
                with _naming(name):
                    _give_name(nameless, partial, path)
        with _naming(name):
            os.replace(partial, path)


def _nameless(folder: str, replaced: str) -> int | None:
    """A file with no name yet, where the system has them. Not even kill -9 leaves one behind."""
    if hasattr(os, "O_TMPFILE") and os.path.isdir(OWN_FILES):
        with contextlib.suppress(OSError):
            return _open_like(folder, os.O_TMPFILE | os.O_RDWR, replaced)
    return None


def _open_like(path: str, flags: int, model: str) -> int:
    descriptor = os.open(path, flags, 0o600 if os.path.exists(model) else 0o666)
    restrict_like(descriptor, model)
    return descriptor


def _give_name(descriptor: int, path: str, replaced: str) -> None:
    link = f"{OWN_FILES}/{descriptor}"
    try:
        os.link(link, path, src_dir_fd=descriptor)  # unused, but only with it does Python follow the link
    except OSError:  # some sandboxes forbid it
        with open(link, "rb") as source, open(create_like(path, replaced), "wb") as copy:
            shutil.copyfileobj(source, copy)


def _remove(path: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(path)


@contextlib.contextmanager
def _naming(name: str) -> Iterator[None]:
    """Blame the name that the user gave, and not a temporary one."""
    try:
        yield
    except OSError as error:
        if error.errno in DISK_FAULTS:
            raise _unwritten(name, error) from error
        raise UsageError(
            f"{name}: cannot be written: {error.strerror}. Name a file in a folder that you can write to."
        ) from None


def _unwritten(name: str, error: OSError) -> DiskError:
    return DiskError(f"{name}: cannot be written: {error.strerror or error}. Check the disk's free space.")
