"""Forms that look like transactions and are something else. They have no reader, and the refusal names them."""

import re

from oclfim.core.errors import InputError
from oclfim.read.streams.inputs import ENCODING_ADVICE

BINARY = {
    b"ORC\x11": "an ORC file",
    b"Obj\x01": "an Avro file",
    b"SQLite format 3\0": "an SQLite database",
    b"\x89HDF": "an HDF5 file",
    b"FEA1": "a file of Feather's first version",
    b"%PDF-": "a PDF document",
    b"X\n\0\0\0": "a file of R's own",
    b"\x80\x04\x95": "a Python pickle",
    b"\x80\x05\x95": "a Python pickle",
}
# A pattern for the start of the text, the form's name, and the remedy. Patterns are compiled on first use.
# With --layout fimi, only the first is looked for.
STARTS = (
    (rb"\xff\xfe|\xfe\xff|\0?(?:[^\0]\0){3}", "not UTF-8 text, and has the look of UTF-16", ENCODING_ADVICE),
    (rb"```", "inside a Markdown code fence", "Remove the lines of backticks."),
    (rb"(?i)<(?:\?xml|!doctype|html|table)\b", "XML or HTML", "Save the table as CSV."),
    (rb"%%MatrixMarket", "a Matrix Market file", "Pass scipy.io.mmread(path) in Python, or save its rows as baskets."),
    (rb"version https://git-lfs", "a Git LFS pointer in place of the data", "Fetch the file with git lfs pull."),
    (rb".*\|.*\r?\n *\|? *:?-{3,}:? *\|", "a Markdown table", "Save it as CSV."),
    (
        rb"(?i).*\t.*\r?\n(?:(?:[dcst]|discrete|continuous|string|time|basket)[\t\r\n]){2,}(?:[\t\r\n]|class|meta|ignore|weight)",
        "a table of Orange's, whose second and third rows give the types and roles of its columns",
        "Remove those two rows, and pass --layout categorical.",
    ),
)
NUMBERS = rb"\d+(?: \d+)*"
# The same for what most lines look like, and a mark that such lines hold. With --layout fimi, only two.
LINES = (
    (b"-2", rb".* -1 -2", "SPMF's format for sequences", "Put each set on a line of its own, without the -1 and -2."),
    (
        b":",
        NUMBERS + rb":-?[\d.]+:[-\d. ]+(?::[\d ]+)?",
        "SPMF's format for utilities",
        "Remove what follows each line's first colon.",
    ),
    (b"|", NUMBERS + rb"\|\d+", "SPMF's format for timestamps", "Remove what follows the | on each line."),
    (
        b"(",
        rb"(?:\d+\([\d.]+\) ?)+",
        "a format for uncertain items or quantities",
        "Remove the brackets and what is in them.",
    ),
    (
        b":",
        rb"[-+]?[\d.,]+(?:[ \t]+(?:qid|\d+):[-+\d.e]+)+",
        "the LIBSVM or SVMlight format, with a class and then index:value pairs",
        "Pass sklearn.datasets.load_svmlight_file(path)[0] in Python, or save the indices alone.",
    ),
)
CHECKED_LINES = 50


def refuse_foreign_start(name: str, head: bytes, is_fimi: bool) -> None:
    for start, form in BINARY.items():
        if head.startswith(start):
            raise InputError(f"{name}: this is {form}, which oclfim does not read. Save its table as Parquet or CSV.")
    for pattern, form, remedy in () if re.match(rb"[\d ]+[\r\n][^\0]", head) else STARTS[: 1 if is_fimi else None]:
        if re.match(pattern, head[:4096].lstrip(b" \r\n")):
            raise InputError(f"{name}: this is {form}. {remedy}")


def refuse_foreign_lines(name: str, head: bytes, is_fimi: bool) -> None:
    """For text that is about to be read as plain sets. A line of one number fits too many forms to count alone."""
    for mark, pattern, form, remedy in LINES[: 2 if is_fimi else None]:
        if mark in head:
            lines = [line.strip() for line in head.splitlines() if line.strip() and line[:1] not in b"#%@"][
                :CHECKED_LINES
            ]
            fitting = [line for line in lines if len(line) < 4096 and re.fullmatch(pattern, line)]
            if 2 * len(fitting) > len(lines) and any(b" " in line or b"\t" in line for line in fitting):
                raise InputError(f"{name}: this is {form}, and oclfim mines plain sets. {remedy}")
