"""The options that say how an input is read."""

import codecs
import itertools
import math
import re
from typing import Any

from oclfim.core.errors import UsageError
from oclfim.core.labels import as_labels, text_of
from oclfim.core.options import flag, one_of, option, settle, whole_number
from oclfim.core.records import record

LAYOUTS = ("fimi", "baskets", "long", "onehot", "categorical")
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
REPEATED = {"action": "append", "metavar": "COLUMN"}
# The options that only a table can honour.
TABLE_OPTIONS = (
    "id_column",
    "item_column",
    "ignore_column",
    "weight_column",
    "item_separator",
    "separator",
    "bins",
    "where",
    "prefix_columns",
)
DATE_ORDERS = ("dmy", "mdy")

Bins = dict[Any, int | tuple[float, ...]]  # per column, or under None for all: how many bins, or their edges


@record
class ReadOptions:
    """How the input is read."""

    layout: str | None = option(None, "how the input holds transactions (default: whichever is clear)", choices=LAYOUTS)
    id_column: Any = option(None, "the column that says which transaction a row is in; repeat, or list a,b", **REPEATED)
    item_column: Any = option(None, "the column that holds the items; repeat, or list a,b", **REPEATED)
    ignore_column: Any = option(None, "a column that holds no items; repeat, or list a,b", **REPEATED)
    header: bool | None = option(None, "whether the table starts with column names", action="boolean")
    column_names: Any = option(None, "names for the columns of a table or matrix that has none", metavar="A,B,...")
    skip_rows: Any = option(None, "rows above the table (default: those that are clearly a title)", metavar="N")
    separator: str | None = option(None, "the character between cells, or tab or space", metavar="CHAR")
    item_separator: str | None = option(None, "the text between several items in one cell", metavar="TEXT")
    prefix_columns: bool | None = option(
        None, "whether items from several columns are labelled column=value", action="boolean"
    )
    sheet: Any = option(None, "the sheet of a workbook, by name or number", metavar="NAME")
    encoding: str | None = option(None, "the encoding of text, such as cp1252 (default: UTF-8)", metavar="NAME")
    missing: Any = option(None, "a value that means absent; repeat for several", action="append", metavar="TEXT")
    ignore_case: bool = option(False, "make one item of labels that differ only in letter case")
    bins: Any = option(
        None, "cut numeric columns into ranges: 4 for all, or age=4, or age=18,65", action="append", metavar="BINS"
    )
    decimal: str | None = option(None, "the decimal mark of numbers such as 1,234: . or ,", metavar="MARK")
    date_order: str | None = option(None, "whether 01/02/2027 has its day or its month first", choices=DATE_ORDERS)
    where: str | None = option(None, "keep the rows of a table that meet this SQL condition", metavar="SQL")
    max_transaction_size: Any = option(None, "leave out the transactions that have more items", metavar="N")
    item_info: Any = option(None, "a table of the items, whose first column holds their labels", metavar="FILE")
    show: Any = option(None, "the column of --item-info to print in place of each label", metavar="COLUMN")
    level: Any = option(None, "a column of --item-info to mine in place of the labels; repeat, or list a,b", **REPEATED)
    keep_empty: bool = option(False, "count blank lines as transactions with no items")
    keep_labels: bool = option(False, "take every cell for an item as it stands, however odd it looks")
    keep_totals: bool = option(False, "read a last row such as Total,12,5 as data")
    skip_missing_keys: bool = option(False, "skip the rows of a long table whose id is blank")
    weights: Any = option(None, "a file with a whole number per transaction: how often it counts", metavar="FILE")
    weight_column: Any = option(None, "the column that says how often a transaction counts", metavar="COLUMN")

    def __post_init__(self) -> None:
        one_of("layout", self.layout or "fimi", LAYOUTS)
        for name in ("id_column", "item_column", "ignore_column", "missing", "level"):
            settle(self, **{name: as_labels(getattr(self, name))})
        if self.column_names is not None:
            names = self.column_names
            settle(self, column_names=tuple(map(str.strip, names.split(",")) if isinstance(names, str) else names))
        if self.skip_rows is not None:
            settle(self, skip_rows=whole_number("skip_rows", self.skip_rows, 0))
        if self.max_transaction_size is not None:
            settle(self, max_transaction_size=whole_number("max_transaction_size", self.max_transaction_size))
        one_of("date_order", self.date_order or "dmy", DATE_ORDERS)
        if self.decimal not in (None, ".", ","):
            raise UsageError(f"--decimal must be '.' or ',', and not {self.decimal!r}.")
        if self.bins is not None:
            settle(self, bins=_parse_bins(self.bins))
        self._check_text()
        if self.weights is not None and self.weight_column is not None:
            raise UsageError("pass either --weights or --weight-column, and not both.")
        if self.where is not None and (not isinstance(self.where, str) or not self.where.strip()):
            raise UsageError(f'--where must be a SQL condition, such as "Quantity > 0", and not {self.where!r:.60}.')
        if self.weights is not None and self.where is not None:
            raise UsageError("--weights cannot follow the rows that --where keeps. Pass --weight-column instead.")
        if self.bins and self.layout not in (None, "categorical"):
            raise UsageError(f"--bins is for a categorical table, and not for --layout {self.layout}. Leave one out.")

    @property
    def chooses_edges(self) -> bool:
        """Whether the edges of some bins come from the data, so that another input would get other items."""
        return any(isinstance(cuts, int) for cuts in (self.bins or {}).values())

    @property
    def missing_texts(self) -> tuple[str, ...]:
        """How a cell may spell the values of --missing: -1.0 as that and as -1."""
        return tuple(dict.fromkeys(text_of(spelled) for value in self.missing for spelled in (value, str(value))))

    @property
    def has_table_options(self) -> bool:
        return any(getattr(self, name) not in (None, ()) for name in TABLE_OPTIONS)

    @property
    def describes_items(self) -> bool:
        return self.item_info is not None or self.show is not None or bool(self.level)

    def names_for(self, width: int, table: str) -> list[Any] | None:
        if self.column_names is not None and len(self.column_names) != width:
            raise UsageError(
                f"{table} has {width} columns, and --column-names has {len(self.column_names)}. Name each column."
            )
        return None if self.column_names is None else list(self.column_names)

    def refuse_table_options(self, what: str) -> None:
        for name in TABLE_OPTIONS:
            if getattr(self, name) not in (None, ()):
                raise UsageError(f"{flag(name)} is for a table, and the input is {what}. Leave it out.")

    def _check_text(self) -> None:
        for name in ("separator", "item_separator", "missing", "where"):
            for text in as_labels(getattr(self, name)):
                if isinstance(text, str) and re.search("[\ud800-\udfff]", text):  # how Python holds stray bytes
                    raise UsageError(f"{flag(name)} must be UTF-8 text, and not {text!a}.")
        if self.separator is not None:
            separator = SEPARATOR_NAMES.get(self.separator, self.separator)
            if len(separator.encode()) != 1 or separator in '"\r\n\0':
                raise UsageError(f"--separator must be one ASCII character, tab or space, and not {self.separator!r}.")
            settle(self, separator=separator)
        if self.item_separator is not None:
            settle(self, item_separator=SEPARATOR_NAMES.get(self.item_separator, self.item_separator) or " ")
        if self.encoding is not None:
            try:
                "".encode(self.encoding)
            except (LookupError, ValueError):
                raise UsageError(f"there is no --encoding {self.encoding}. Try cp1252, latin-1 or utf-16.") from None
            settle(self, encoding=codecs.lookup(self.encoding).name)


def _parse_bins(given: Any) -> Bins:
    """From `4`, `age=4` and `age=18,65`, or from a dict such as `{"age": [18, 65]}`."""
    if not isinstance(given, dict):
        parts = (str(text).rpartition("=") for text in as_labels(given))
        given = {name or None: cuts.strip(",").split(",") if "," in cuts else cuts for name, _, cuts in parts}
    bins: Bins = {}
    for name, cuts in given.items():
        if isinstance(cuts, str) or not hasattr(cuts, "__len__"):
            bins[name] = whole_number("bins", cuts, 2)
            continue
        try:
            edges = tuple(map(float, cuts))
        except (TypeError, ValueError):
            edges = ()
        if not edges or not all(low < high for low, high in itertools.pairwise((-math.inf, *edges, math.inf))):
            raise UsageError(f"the edges of --bins must be rising numbers, as in age=18,65, and not {cuts!r}.")
        bins[name] = edges
    return bins
