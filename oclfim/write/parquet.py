"""Write results as Parquet, a row group at a time, with a note of what they are."""

import json
from collections.abc import Callable, Iterable
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from oclfim.core.labels import Labels
from oclfim.results.frames import Columns, arrow_labels, arrow_table, arrow_texts, plain_type
from oclfim.write.loading import NOTE_KEY
from oclfim.write.spelling import as_literals


def write_parquet(
    file: IO[bytes],
    empty: Columns,
    parts: Iterable[Columns],
    labels: Labels,
    group_bytes: int,
    note: Callable[[int], dict[str, Any]],
) -> int:
    """Return the number of rows. `empty` gives the columns their types, and `note` is given the number of rows."""
    literal = plain_type(labels) is None
    values = arrow_texts(as_literals(labels)) if literal else arrow_labels(labels)
    rows, waiting = 0, []
    with pq.ParquetWriter(file, arrow_table(empty, values).schema, write_page_checksum=True) as writer:
        for part in parts:
            waiting.append(arrow_table(part, values))
            rows += len(waiting[-1])
            if sum(table.nbytes for table in waiting) >= group_bytes:
                writer.write_table(pa.concat_tables(waiting))
                waiting.clear()
        if waiting:
            writer.write_table(pa.concat_tables(waiting))
        writer.add_key_value_metadata({NOTE_KEY: json.dumps(note(rows) | {"literal_labels": literal})})
    return rows
