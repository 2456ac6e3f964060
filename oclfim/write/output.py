"""Where the results of a job go, and in which format."""

import contextlib
import dataclasses
import os
from collections.abc import Iterable, Iterator
from typing import IO, Any, Self

from oclfim.core.errors import UsageError
from oclfim.core.options import one_of, option
from oclfim.core.records import record
from oclfim.read.parts import RANK
from oclfim.runtime.files import open_if_named
from oclfim.runtime.job import Job
from oclfim.write.formats import FORMATS, NO_TABLES, TABLE_FORMATS, Promise, promise_of
from oclfim.write.writer import Writer


@record
class Destination:
    """Where the results go."""

    output: Any = option(
        None,
        "write to this file, which appears only when it is whole; .gz or .zst compresses text",
        "-o",
        metavar="FILE",
    )
    format: str | None = option(
        None, "default: from the file's extension; else fimi for FIMI input and csv for the rest", choices=FORMATS
    )

    def __post_init__(self) -> None:
        one_of("format", self.format or "fimi", FORMATS)

    @property
    def path(self) -> str | None:
        """The name of the output, if it has one."""
        return os.fspath(self.output) if isinstance(self.output, str | os.PathLike) and self.output != "-" else None

    @property
    def promise(self) -> Promise:
        return promise_of(self.path or "", self.format)

    @property
    def named_format(self) -> str | None:
        """The format that the option or the file's name asks for."""
        return self.promise.format

    def format_for(self, layout: str) -> str:
        """The format for the itemsets or the rules of an input with this layout."""
        return self.named_format or ("fimi" if layout == "fimi" else "csv")

    @property
    def is_in_parts(self) -> bool:
        """Whether the name asks each rank of a job to write its own part."""
        return RANK in (self.path or "")

    def part_of(self, rank: int) -> Self:
        return dataclasses.replace(self, output=(self.path or "").replace(RANK, str(rank)))

    def open(self, inputs: Iterable[str] = ()) -> contextlib.AbstractContextManager[IO[bytes] | None]:
        """The file, or None if the results go to the caller. It may not take the place of one of the inputs."""
        promise_of(self.path or "", self.format)  # refuses a name that cannot be honoured
        return open_if_named(self.output, inputs)

    @contextlib.contextmanager
    def writer(self, file: IO[bytes], job: Job, default: str = "csv") -> Iterator[Writer]:
        """A writer on the opened file, which it completes at the end of the block."""
        promise = self.promise
        writer: Writer
        if (format := promise.format or default) == "parquet":
            from oclfim.write.parquet import ParquetWriter  # a job pays only for the import of its own format

            writer = ParquetWriter(file, job, self.path)
        elif format == "xlsx":
            from oclfim.write.workbook import WorkbookWriter

            writer = WorkbookWriter(file, job, self.path)
        else:
            from oclfim.write.text import TextWriter

            writer = TextWriter(file, job, self.path, format, promise.codec, plain_counts=promise.format is None)
        with contextlib.closing(writer):
            yield writer
            writer.finish()


@record
class TableDestination(Destination):
    """Where the results go."""

    format: str | None = option(None, "default: from the file's extension, else csv", choices=TABLE_FORMATS)

    def __post_init__(self) -> None:
        if self.named_format in FORMATS and self.named_format not in TABLE_FORMATS:
            raise UsageError(NO_TABLES)
        one_of("format", self.format or "csv", TABLE_FORMATS)


@record
class Output(Destination):
    """Where the results go."""

    sort: bool = option(False, "write shortest first, then by label; this holds all the results in memory")
    count: bool = option(False, "only count the results of each length")


@record
class ResumableOutput(Output):
    """Where the itemsets go."""

    checkpoint: Any = option(
        None, "save progress in this folder, so that the same command resumes a killed run", metavar="DIR"
    )
