"""What a file's name promises: a format, and perhaps a compression."""

import os
from typing import NamedTuple

from oclfim.core.errors import UsageError

TEXT_FORMATS = ("fimi", "spmf", "csv", "tsv", "jsonl", "json")
FORMATS = (*TEXT_FORMATS, "parquet", "xlsx")
TABLE_FORMATS = tuple(name for name in FORMATS if name not in ("fimi", "spmf"))  # which take any columns
NO_TABLES = "fimi and spmf hold only itemsets and rules. Choose another format, such as csv."
EXTENSIONS = {name: name for name in FORMATS} | {"dat": "fimi", "ndjson": "jsonl", "pq": "parquet", "tab": "tsv"}
CODECS = {"gz": "gzip", "gzip": "gzip", "zst": "zstd", "zstd": "zstd"}

# Other programs would open a file with one of these extensions as something that it is not.
_FOREIGN = {
    "use .gz or .zst": "7z br bz2 lz lz4 lzma rar snappy tar tbz2 tgz txz xz z zip",
    "use .xlsx": "fods numbers ods xls xlsb xlsm xltx",
    "run `oclfim report` for a web page": "htm html xhtml",
    "use .parquet": "accdb arrow arrows avro db dbf dta duckdb feather h5 hdf hdf5 ipc mat mdb msgpack nc npy npz orc "
    "pickle pkl rda rdata rds sas7bdat sav sqlite sqlite3",
    "use .csv or .json": "arff doc docx geojson gif ipynb jpeg jpg md odt pdf pmml png ppt pptx rtf sql svg tex toml "
    "xml yaml yml",
}
FOREIGN = {extension: remedy for remedy, extensions in _FOREIGN.items() for extension in extensions.split()}


class Promise(NamedTuple):
    """What a name, or the option beside it, asks for. Either may be left open."""

    format: str | None
    codec: str | None


def promise_of(name: str, format: str | None) -> Promise:
    """`format` is the option, which overrides the extension. A name that cannot be honoured is refused."""
    stem, extension = os.path.splitext(name.lower())
    if codec := CODECS.get(extension[1:]):
        extension = os.path.splitext(stem)[1]
    if not format and (remedy := FOREIGN.get(extension[1:])):
        raise UsageError(
            f"{name}: oclfim does not write {extension} files; {remedy}. "
            f"It writes {', '.join('.' + known for known in FORMATS)}, and .gz or .zst after any that is text."
        )
    format = format or EXTENSIONS.get(extension[1:])
    if codec and format not in (None, *TEXT_FORMATS):
        raise UsageError(f"{name}: {format} is compressed already, and only text can be. Drop the last extension.")
    return Promise(format, codec)
