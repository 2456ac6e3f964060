"""A whole level, kept in parts so that it can be larger than memory."""

from collections.abc import Iterator

from oclfim.runtime.job import Job
from oclfim.runtime.scratch import Spool
from oclfim.search.level import Level

PARTS_PER_PIECE = 16  # of work; a part's candidates and lookup tables take several times what it does


class SpooledLevel:
    """It is read in parts that hold whole prefix classes, and spills to disk when the budget cannot spare it."""

    def __init__(self, job: Job, length: int) -> None:
        self.job, self.length, self.size = job, length, 0
        self._spool = Spool(job.scratch, job.budget if job.tuning.resident else None)
        self._part_bytes = job.work_bytes // PARTS_PER_PIECE

    def append(self, part: Level) -> None:
        if len(part):
            self._spool.append(part.rows, part.counts)
            self.size += len(part)

    def __iter__(self) -> Iterator[Level]:
        """Small parts are joined, as each one costs a pass. So is a class that was appended in several."""
        parts: list[Level] = []
        nbytes = 0
        for rows, counts in self._spool.records():
            if parts and nbytes + rows.nbytes + counts.nbytes > self._part_bytes:
                ready = Level.joined(parts)
                goes_on = (ready.rows[-1, :-1] == rows[0, :-1]).all()
                end = int(ready.class_offsets[-2]) if goes_on else len(ready)
                if end:
                    yield ready[:end]
                parts, nbytes = [ready[end:]] if goes_on else [], 0
            parts.append(Level(rows, counts))
            nbytes += rows.nbytes + counts.nbytes
        if parts:
            yield Level.joined(parts)

    def spill(self) -> None:
        self._spool.spill()

    def close(self) -> None:
        self._spool.close()
