"""Rewrite a FIMI file in another format or shape, as a process: FORM SOURCE TARGET SEED."""

import sys
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from tools.bench.inputs import UNIVERSAL_ITEMS

ROWS_AT_ONCE = 1 << 20
DISTINCT_TRANSACTIONS = 5000
CLUSTERS = 20
LONG_PREFIX = "department/aisle/shelf/brand/" * 3

Baskets = Any  # an Arrow array with a list of item numbers per transaction


def read_baskets(path: Path) -> Baskets:
    options = csv.ReadOptions(column_names=["line"], block_size=1 << 24)
    lines = csv.read_csv(path, options)["line"].cast(pa.large_string()).combine_chunks()
    return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines)).cast(pa.list_(pa.int32()))


def named(items: Any, prefix: str = "SKU-") -> Any:
    return pc.binary_join_element_wise(prefix, items.cast(pa.string()), "")


def with_items(baskets: Baskets, items: Any) -> Baskets:
    return pa.ListArray.from_arrays(baskets.offsets, items)


def lines(baskets: Baskets, prefix: str = "", separator: str = " ", start: Any = "", end: Any = "") -> Any:
    joined = pc.binary_join(with_items(baskets, named(baskets.values, prefix)), separator)
    return pc.binary_join_element_wise(start, joined, end, "")


def write_lines(texts: Any, path: Path, head: str = "") -> None:
    with pa.output_stream(path) as file:  # compresses if the extension says so
        file.write(head.encode())
        for first in range(0, len(texts), ROWS_AT_ONCE):
            file.write("\n".join([*texts[first : first + ROWS_AT_ONCE].to_pylist(), ""]).encode())


def write_csv(table: Any, path: Path, head: str | None = None) -> None:
    with path.open("wb") as file:
        file.write(f"{head or ','.join(table.column_names)}\n".encode())
        csv.write_csv(table, file, csv.WriteOptions(include_header=False, quoting_style="none"))


def long_table(baskets: Baskets, seed: int) -> Any:
    """A row for each item of each transaction, in random order."""
    rows = pc.list_parent_indices(baskets).to_numpy() << 32 | baskets.values.to_numpy()
    np.random.default_rng(seed).shuffle(rows)
    return pa.table({"order": rows >> 32, "product": named(pa.array(rows.astype(np.int32)))})


def wide_table(baskets: Baskets, absent: str | None, present: str) -> Any:
    items = baskets.values.to_numpy()
    cells = np.zeros((items.max() + 1, len(baskets)), bool)
    cells[items, pc.list_parent_indices(baskets).to_numpy()] = True
    absent = pa.scalar(absent, pa.string())
    return pa.table({f"SKU-{item}": pc.if_else(column, present, absent) for item, column in enumerate(cells)})


def write_arff(baskets: Baskets, path: Path, seed: int) -> None:
    table = wide_table(baskets, "?", "t")
    attributes = (f"@attribute {name} {{t}}" for name in table.column_names)
    write_csv(table, path, "\n".join(["@relation shop", *attributes, "@data"]))


def write_spmf(baskets: Baskets, path: Path, seed: int) -> None:
    names = (f"@ITEM={item}=SKU-{item}\n" for item in np.unique(baskets.values))
    write_lines(lines(baskets), path, "".join(["@CONVERTED_FROM_TEXT\n", *names]))


def write_workbook(baskets: Baskets, path: Path, seed: int) -> None:
    """The least that a reader of xlsx needs, with a basket in each row."""
    opening, closing = '<c t="inlineStr"><is><t>', "</t></is></c>"
    rows = "".join(lines(baskets, "SKU-", closing + opening, f"<row>{opening}", f"{closing}</row>").to_pylist())
    schema = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    link = f'<Relationships><Relationship Id="a" Type="{schema}/%s" Target="%s"/></Relationships>'
    sheets = '<sheets><sheet name="Sales" sheetId="1" r:id="a"/></sheets>'
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
        file.writestr("_rels/.rels", link % ("officeDocument", "xl/workbook.xml"))
        file.writestr("xl/workbook.xml", f'<workbook xmlns:r="{schema}">{sheets}</workbook>')
        file.writestr("xl/_rels/workbook.xml.rels", link % ("worksheet", "worksheets/sheet1.xml"))
        file.writestr("xl/worksheets/sheet1.xml", f"<worksheet><sheetData>{rows}</sheetData></worksheet>")


def with_own_item(baskets: Baskets) -> Any:
    """Each transaction gains an item that is in no other."""
    return lines(baskets, end=named(pa.array(np.arange(len(baskets)) + pc.max(baskets.values).as_py() + 1), " "))


def with_universal_items(baskets: Baskets) -> Any:
    first = pc.max(baskets.values).as_py() + 1
    return lines(baskets, end="".join(f" {first + item}" for item in range(UNIVERSAL_ITEMS)))


def repeated(baskets: Baskets) -> Any:
    return lines(baskets[:DISTINCT_TRANSACTIONS]).take(np.arange(len(baskets)) % DISTINCT_TRANSACTIONS)


def clustered(baskets: Baskets) -> Any:
    """Each stretch of the file has items of its own."""
    items, cluster = baskets.values.to_numpy(), pc.list_parent_indices(baskets).to_numpy() * CLUSTERS // len(baskets)
    return lines(with_items(baskets, pa.array(items + cluster * (items.max() + 1))))


def as_text(spell: Callable[[Baskets], Any]) -> Callable[[Baskets, Path, int], None]:
    return lambda baskets, path, seed: write_lines(spell(baskets), path)


# By the ending of the file's name.
FORMS: dict[str, Callable[[Baskets, Path, int], None]] = {
    "words.txt": as_text(partial(lines, prefix="SKU-")),
    "dat.gz": as_text(lines),
    "spmf.txt": write_spmf,
    "baskets.csv": as_text(partial(lines, prefix="SKU-", separator=",")),
    "jsonl": as_text(partial(lines, prefix="SKU-", separator='", "', start='["', end='"]')),
    "xlsx": write_workbook,
    "long.csv": lambda baskets, path, seed: write_csv(long_table(baskets, seed), path),
    "long.parquet": lambda baskets, path, seed: parquet.write_table(long_table(baskets, seed), path),
    "onehot.csv": lambda baskets, path, seed: write_csv(wide_table(baskets, "0", "1"), path),
    "categorical.csv": lambda baskets, path, seed: write_csv(wide_table(baskets, "?", "bought"), path),
    "arff": write_arff,
    "weights": as_text(lambda baskets: pa.array(np.arange(len(baskets)) % 3).cast(pa.string())),
    "distinct.dat": as_text(with_own_item),
    "long-labels.txt": as_text(partial(lines, prefix=LONG_PREFIX)),
    "identical.dat": as_text(repeated),
    "universal.dat": as_text(with_universal_items),
    "sorted.dat": as_text(lambda baskets: lines(baskets).sort()),
    "clustered.dat": as_text(clustered),
}


def main(form: str, source: str, target: str, seed: str) -> None:
    unfinished = Path(target).with_name(f"partial.{Path(target).name}")
    FORMS[form](read_baskets(Path(source)), unfinished, int(seed))
    unfinished.replace(target)


if __name__ == "__main__":
    main(*sys.argv[1:])
