"""Write a long run so that it can be killed and resumed, with no itemset lost or doubled.

The text grows in a hidden file beside the output. Every so often it is flushed to disk, and then its length is
saved with the search's position. A resumed run cuts the text back to that length and goes on from that position.
"""

import contextlib
import dataclasses
import io
import os
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import filelock
import numpy as np
import xxhash

import oclfim
from oclfim.core.errors import DiskError, UsageError
from oclfim.core.labels import label_texts, pack
from oclfim.results import Block
from oclfim.results.origin import paths_of, stamp
from oclfim.runtime.files import refuse_overwriting
from oclfim.runtime.reserving import ReservingFile
from oclfim.search import Miner
from oclfim.search.position import Position
from oclfim.write.output import ResumableOutput, write_texts
from oclfim.write.styles import STYLES
from oclfim.write.text import TextWriter

STATE = "oclfim-checkpoint.npz"
START_OVER = "Empty that folder to start over, or name another."


def check_resumable(output: ResumableOutput, source: Any) -> None:
    target = output.output
    refuse_overwriting(target, paths_of(source))
    is_file = (
        isinstance(target, str | os.PathLike)
        and target != "-"
        and (os.path.isfile(target) or not os.path.exists(target))
    )
    if not is_file or output.count or output.sort or output.named_format == "parquet":
        raise UsageError(
            "--checkpoint resumes text that streams to a file. Pass -o FILE, without --count, --sort or Parquet."
        )
    if not os.path.isdir(os.path.dirname(os.path.realpath(target))):
        raise UsageError(f"{os.fspath(target)}: there is no such folder. Create it, or name another file.")


def write_resumably(miner: Miner, source: Any, output: ResumableOutput) -> int:
    """Write what earlier runs have not, and return the number of itemsets in the whole file."""
    folder, target = Path(output.checkpoint), Path(os.path.realpath(output.output))
    miner, format = miner.in_stable_order(), output.format_for(miner.store.catalog.layout)
    identity = _identity(miner, source, target, format)
    partial = target.with_name(f".{target.name[:50]}.{identity[:8]}.part")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder / ".oclfim.lock", timeout=0):
            position, size, lines = _load(folder / STATE, identity, partial)
            with io.BufferedWriter(ReservingFile(partial, "a")) as file:
                file.truncate(size)
                file.seek(size)
                lines = _write(
                    miner, position, lines, format, file, lambda **state: _save(folder / STATE, identity, state)
                )
            partial.replace(target)
            (folder / STATE).unlink(missing_ok=True)
    except filelock.Timeout:
        raise UsageError(
            f"{folder}: another run is using this checkpoint. Wait for it, or name another folder."
        ) from None
    except OSError as error:
        raise DiskError(
            f"{error.filename or target}: cannot be written: {error.strerror}. "
            "Mend that, and run the same command to resume."
        ) from error
    return lines


def _write(miner: Miner, position: Position | None, lines: int, format: str, file: IO[bytes], save: Any) -> int:
    job, interval = miner.job, miner.job.tuning.checkpoint_seconds
    if position is None:
        file.write(STYLES[format].header.encode())
    style = dataclasses.replace(STYLES[format], header="")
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

    writer = TextWriter(job, style, miner.labels, miner.store.catalog.transactions)
    with contextlib.closing(miner.resume(position, interval)) as found:
        while True:
            write_texts(file, writer.texts(until_pause(found)), job)
            if paused_at is None:
                file.flush()
                return lines + writer.lines
            _sync(file)
            state = {"begun": paused_at.begun, "tasks": paused_at.tasks, "length": paused_at.length}
            save(**state, size=file.tell(), lines=lines + writer.lines)


def _identity(miner: Miner, source: Any, target: Path, format: str) -> str:
    """A hash of the question and of the data. Devices and memory may change between runs."""
    catalog = miner.store.catalog
    stamps = [stamp(path) for path in paths_of(source) if path != "-" and os.path.isfile(path)]
    digest = xxhash.xxh3_128(repr((oclfim.__version__, miner.query, miner.min_count, target, format, stamps)).encode())
    for part in (*pack(label_texts(miner.labels)), catalog.counts[miner.items], np.array([catalog.transactions])):
        digest.update(part.tobytes())
    return digest.hexdigest()


def _load(path: Path, identity: str, partial: Path) -> tuple[Position | None, int, int]:
    """The position, and the bytes and the lines of text before it."""
    if not path.exists():
        return None, 0, 0
    try:
        with np.load(path) as saved:
            state = dict(saved)
    except (zipfile.BadZipFile, ValueError, EOFError):
        raise UsageError(f"{path.parent}: the checkpoint is damaged. {START_OVER}") from None
    if state["identity"] != identity:
        raise UsageError(f"{path.parent}: the checkpoint is of other options, or the input has changed. {START_OVER}")
    if not partial.exists():  # killed between putting the output in place and removing the checkpoint
        path.unlink()
        return None, 0, 0
    if partial.stat().st_size < state["size"]:
        raise UsageError(f"{path.parent}: {partial}, which holds the itemsets so far, has been cut short. {START_OVER}")
    return Position(state["begun"], state["tasks"], int(state["length"])), int(state["size"]), int(state["lines"])


def _save(path: Path, identity: str, state: dict[str, Any]) -> None:
    with open(path.with_suffix(".part"), "wb") as file:
        np.savez(file, identity=identity, **state)
        _sync(file)
    path.with_suffix(".part").replace(path)


def _sync(file: IO[bytes]) -> None:
    file.flush()
    os.fsync(file.fileno())
