"""Write a long run so that it can be killed and resumed, with no itemset lost or doubled.

The text grows in a hidden file beside the output. Every so often it is flushed to disk, and then its length is
saved with the search's position. A resumed run cuts the text back to that length and goes on from that position.
"""

import contextlib
import io
import os
import time
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import filelock
import numpy as np

from oclfim.core.errors import DiskError, LimitError, UsageError
from oclfim.core.families import Block
from oclfim.runtime.files import check_replaceable, create_like, refuse_overwriting, restrict_like
from oclfim.runtime.reserving import ReservingFile
from oclfim.search import Miner
from oclfim.search.position import Position
from oclfim.write.formats import TEXT_FORMATS
from oclfim.write.identity import identity_of
from oclfim.write.output import ResumableOutput
from oclfim.write.room import Amount
from oclfim.write.text import TextWriter

STATE = "oclfim-checkpoint.npz"
START_OVER = "Empty that folder to start over, or name another."


def check_resumable(output: ResumableOutput, inputs: Sequence[str]) -> None:
    """Refuse, before any reading, what cannot be resumed."""
    refuse_overwriting(output.output, inputs)
    path, format = output.path, output.named_format
    is_file = path is not None and (os.path.isfile(path) or not os.path.exists(path))
    if path is None or not is_file or output.count or output.sort or format not in (None, *TEXT_FORMATS):
        raise UsageError(
            "--checkpoint resumes text that streams to a file. Pass -o FILE, without --count, --sort, Parquet or .xlsx."
        )
    check_replaceable(path)
    if not os.path.isdir(os.path.dirname(os.path.realpath(path))):
        raise UsageError(f"{path}: there is no such folder. Create it, or name another file.")


def write_resumably(
    miner: Miner, inputs: Sequence[str], output: ResumableOutput, how_to_read: Mapping[str, Any] | None
) -> int:
    """Write what earlier runs have not, and return the number of itemsets in the whole file.

    `inputs` are all the files that the job reads. `how_to_read` is None if any of its input comes from elsewhere.
    """
    folder, target = Path(output.checkpoint), Path(os.path.realpath(output.output))
    miner, format = miner.in_stable_order(), output.format_for(miner.store.catalog.layout)
    identity = identity_of(miner, inputs, how_to_read, (target, format))
    partial = target.with_name(f".{target.name[:50]}.{identity[:8]}.part")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder / ".oclfim.lock", timeout=0):
            position, written = _load(folder / STATE, identity, partial)
            with _reopen(partial, target, written.nbytes) as file:
                writer = TextWriter(file, miner.job, output.path, format, output.promise.codec)
                if position is not None:
                    writer.resume(written)
                with contextlib.closing(writer):
                    _write(miner, position, writer, lambda state: _save(folder / STATE, identity, state))
                restrict_like(file.fileno(), target)
            partial.replace(target)
            (folder / STATE).unlink(missing_ok=True)
    except filelock.Timeout:
        raise UsageError(
            f"{folder}: another run is using this checkpoint. Wait for it, or name another folder."
        ) from None
    except LimitError:
        if not (folder / STATE).exists():  # there is nothing to resume
            partial.unlink(missing_ok=True)
        raise
    except OSError as error:
        raise DiskError(
            f"{error.filename or target}: cannot be written: {error.strerror}. "
            "Mend that, and run the same command to resume."
        ) from error
    return writer.rows


def _reopen(partial: Path, target: Path, size: int) -> IO[bytes]:
    """The text so far, cut back to `size`, and no more readable than the output that it will replace."""
    if size:
        descriptor = os.open(partial, os.O_WRONLY | getattr(os, "O_BINARY", 0))
        restrict_like(descriptor, target)
    else:
        partial.unlink(missing_ok=True)
        descriptor = create_like(partial, target)
    os.ftruncate(descriptor, size)
    os.lseek(descriptor, size, os.SEEK_SET)
    return io.BufferedWriter(ReservingFile(descriptor, "w"))


def _write(miner: Miner, position: Position | None, writer: TextWriter, save: Callable[[dict[str, Any]], None]) -> None:
    interval = miner.job.tuning.checkpoint_seconds
    paused_at: Position | None = None

    def until_pause(found: Iterator[Block | Position]) -> Iterator[Block]:
        nonlocal paused_at
        paused_at, deadline = None, time.perf_counter() + interval
        for part in found:
            if isinstance(part, Block):
                yield part
            elif time.perf_counter() >= deadline:
                paused_at = part
                return

    with contextlib.closing(miner.resume(position, interval)) as found:
        while True:
            writer.itemsets(until_pause(found), miner.labels, miner.store.catalog.transactions, miner=miner)
            if paused_at is None:
                writer.finish()
                return
            _sync(writer.file)
            state = {"begun": paused_at.begun, "tasks": paused_at.tasks, "length": paused_at.length}
            save(state | writer.written._asdict())


def _load(path: Path, identity: str, partial: Path) -> tuple[Position | None, Amount]:
    """The position, and how much text lies before it."""
    if not path.exists():
        return None, Amount()
    try:
        with np.load(path) as saved:
            state = dict(saved)
    except (zipfile.BadZipFile, ValueError, EOFError):
        raise UsageError(f"{path.parent}: the checkpoint is damaged. {START_OVER}") from None
    if state["identity"] != identity:
        raise UsageError(f"{path.parent}: the checkpoint is of other options, or the input has changed. {START_OVER}")
    if not partial.exists():  # killed between putting the output in place and removing the checkpoint
        path.unlink()
        return None, Amount()
    if partial.stat().st_size < state["nbytes"]:
        raise UsageError(f"{path.parent}: {partial}, which holds the itemsets so far, has been cut short. {START_OVER}")
    written = Amount(int(state["rows"]), float(state["items"]), int(state["nbytes"]))
    return Position(state["begun"], state["tasks"], int(state["length"])), written


def _save(path: Path, identity: str, state: dict[str, Any]) -> None:
    with open(path.with_suffix(".part"), "wb") as file:
        np.savez(file, identity=identity, **state)
        _sync(file)
    path.with_suffix(".part").replace(path)


def _sync(file: IO[bytes]) -> None:
    file.flush()
    os.fsync(file.fileno())
