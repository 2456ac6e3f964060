"""Make an input, or rewrite FIMI text in another form, as a process: RECIPE SOURCE TRANSACTIONS SEED -o TARGET."""

import gzip
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter
from pyarrow import csv, parquet

from tools.bench.inputs import UNIVERSAL_ITEMS

ROWS_AT_ONCE = 1 << 20
DISTINCT_TRANSACTIONS = 5000
CLUSTERS, SHOPS = 20, 100
LONG_PREFIX = "department/aisle/shelf/brand/" * 3
LOG_FIELDS, LOG_TEMPLATES, LOG_NOISE = 20, 3000, 0.03
REQUEST_FIELDS, REQUEST_VALUES, REQUEST_USERS = 16, 60, 300
PIXELS, BRIGHT, IDX_HEADER_BYTES = 28 * 28, 128, 16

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


def write_sales(baskets: Baskets, path: Path, seed: int) -> None:
    """A long table in the order of its orders, with their shops and a quantity on each row."""
    orders = pc.list_parent_indices(baskets).to_numpy()
    quantities = np.random.default_rng(seed).geometric(0.2, len(orders))
    columns = {"order": orders, "product": named(baskets.values), "shop": orders % SHOPS, "quantity": quantities}
    parquet.write_table(pa.table(columns), path)


def write_item_info(baskets: Baskets, path: Path, seed: int) -> None:
    items = np.unique(baskets.values)
    write_csv(pa.table({"product": named(pa.array(items)), "shelf": named(pa.array(items // 4), "shelf-")}), path)


def write_fields(baskets: Baskets, path: Path, seed: int) -> None:
    """Transactions of one length as a table, with a column for each place."""
    columns = baskets.values.to_numpy().reshape(len(baskets), -1).T
    parquet.write_table(pa.table({f"f{at}": named(pa.array(own), "v") for at, own in enumerate(columns)}), path)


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
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for row, labels in enumerate(with_items(baskets, named(baskets.values)).to_pylist()):
            sheet.write_row(row, 0, labels)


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
    "sales.parquet": write_sales,
    "fields.parquet": write_fields,
    "item_info": write_item_info,
    "arff": write_arff,
    "weights": as_text(lambda baskets: pa.array(np.arange(len(baskets)) % 3).cast(pa.string())),
    "distinct.dat": as_text(with_own_item),
    "long-labels.txt": as_text(partial(lines, prefix=LONG_PREFIX)),
    "identical.dat": as_text(repeated),
    "universal.dat": as_text(with_universal_items),
    "sorted.dat": as_text(lambda baskets: lines(baskets).sort()),
    "clustered.dat": as_text(clustered),
}


def of_sizes(sizes: Any, items: Any) -> Baskets:
    return pa.ListArray.from_arrays(np.append(0, np.cumsum(sizes)).astype(np.int32), items)


def drawn_from(templates: Any, transactions: int, random: np.random.Generator) -> Any:
    """Some templates are far commoner than others."""
    odds = 1 / np.arange(5, len(templates) + 5)
    return templates.astype(np.int32)[random.choice(len(templates), transactions, p=odds / odds.sum())]


def log(_: Path, transactions: int, random: np.random.Generator) -> Baskets:
    """Events of a few thousand templates. Now and then a field takes any value."""
    values = random.choice([2, 3, 4, 6, 12, 40], LOG_FIELDS)
    events = drawn_from(np.minimum(random.geometric(0.55, (LOG_TEMPLATES, LOG_FIELDS)), values), transactions, random)
    for field, first in enumerate(np.cumsum(values) - values):
        noisy = np.flatnonzero(random.random(transactions) < LOG_NOISE)
        events[noisy, field] = 1 + random.integers(values[field], size=len(noisy))
        events[:, field] += first
    return of_sizes(np.full(transactions, LOG_FIELDS), events.ravel())


def requests(_: Path, transactions: int, random: np.random.Generator) -> Baskets:
    """A log whose fields have many values, and whose lines all differ: each has a user and a host, drawn by chance."""
    templates = np.minimum(random.geometric(0.08, (LOG_TEMPLATES, REQUEST_FIELDS)), REQUEST_VALUES) - 1
    users = random.integers(REQUEST_USERS, size=(transactions, 2), dtype=np.int32)
    events = np.hstack((drawn_from(templates, transactions, random), users))
    events += REQUEST_USERS * np.arange(REQUEST_FIELDS + 2, dtype=np.int32)
    return of_sizes(np.full(transactions, REQUEST_FIELDS + 2), events.ravel())


def resampled(source: Path, transactions: int, random: np.random.Generator) -> Baskets:
    baskets = read_baskets(source)
    return baskets.take(random.integers(len(baskets), size=transactions))


def journey(source: Path, *_: Any) -> Baskets:
    """Each basket's products, numbered densely, as some peers size their tables by the greatest number."""
    table = parquet.read_table(source, columns=["basket_id", "product_id"])
    baskets, products = (np.unique(column.to_numpy(), return_inverse=True)[1] for column in table.columns)
    pairs = np.unique(baskets << 32 | products)
    return of_sizes(np.bincount(pairs >> 32), pairs.astype(np.int32))


def fashion(source: Path, *_: Any) -> Baskets:
    """The bright pixels of each training image, and of each test image, whose file lies beside theirs."""
    files = (path.read_bytes() for path in (source, source.with_name(source.name.replace("train", "t10k"))))
    pixels = np.frombuffer(b"".join(gzip.decompress(file)[IDX_HEADER_BYTES:] for file in files), np.uint8)
    bright = pixels.reshape(-1, PIXELS) >= BRIGHT
    return of_sizes(bright.sum(axis=1), bright.nonzero()[1].astype(np.int32))


MAKERS: dict[str, Callable[..., Baskets]] = {
    make.__name__: make for make in (log, requests, resampled, journey, fashion)
}


def main(recipe: str, source: str, transactions: str, seed: str, _: str, target: str) -> None:
    unfinished = Path(target).with_name(f"partial.{Path(target).name}")
    if recipe in MAKERS:
        write_lines(
            lines(MAKERS[recipe](Path(source), int(transactions), np.random.default_rng(int(seed)))), unfinished
        )
    else:
        FORMS[recipe](read_baskets(Path(source)), unfinished, int(seed))
    unfinished.replace(target)


if __name__ == "__main__":
    main(*sys.argv[1:])
